"""The journal: one SQLite file that keeps every verdict and event, and is the outbox too.

In: the loop's `intake` feeds the queue of the `writer`, whose thread commits `changes` and `labels` to the
`file`. `retention` keeps that within its size, and `recovery` saves a damaged one.
Out: the `reader` answers a `query`, an `audit` and the publisher, and `export` writes CSV from it.
"""

from crimpwatch_edge.journal.database import FILE_NAME
from crimpwatch_edge.journal.entries import CrimpEntry, JournalError, JournalSettings
from crimpwatch_edge.journal.query import Query
from crimpwatch_edge.journal.reader import JournalReader
from crimpwatch_edge.journal.writer import Journal

__all__ = ["FILE_NAME", "CrimpEntry", "Journal", "JournalError", "JournalReader", "JournalSettings", "Query"]

"""The journal: one SQLite file that keeps every verdict and event, and is the outbox too."""

from crimpwatch_edge.journal.database import FILE_NAME
from crimpwatch_edge.journal.entries import CrimpEntry, JournalError, JournalSettings
from crimpwatch_edge.journal.query import Query
from crimpwatch_edge.journal.reader import JournalReader
from crimpwatch_edge.journal.writer import Journal

__all__ = ["FILE_NAME", "CrimpEntry", "Journal", "JournalError", "JournalReader", "JournalSettings", "Query"]

"""A small file beside the journal that says how far it had got, so that a loss of its end is noticed."""

import sqlite3
from pathlib import Path

import msgspec

from crimpwatch_edge.journal import database
from crimpwatch_edge.journal.database import OWNER_ONLY, Counters, value
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.files import replacing

FILE_NAME = "journal.bookmark"
EVERY = 1000
"""It is written again after so many crimps or events, and not for each, which would wear the card."""
MAX_BEHIND = 2 * EVERY
"""So no number given out lies further beyond it than this: one write adds fewer than EVERY."""


class Bookmark(msgspec.Struct, frozen=True):
    id: str
    counters: Counters
    exact: bool
    """Whether nothing was written after it."""
    format: int
    schema: list[tuple[str, str, str, int, str | None]]
    """The rows of sqlite_master. With them the tables can be found when the journal's first page is lost."""

    @classmethod
    def of(cls, db: sqlite3.Connection, journal_id: str) -> "Bookmark":
        schema = db.execute("SELECT * FROM sqlite_master").fetchall()
        return cls(journal_id, database.counters(db), True, value(db, "PRAGMA user_version"), schema)

    @property
    def ceiling(self) -> Counters:
        """No number above these was given out."""
        return Counters(*(last + (0 if self.exact else MAX_BEHIND) for last in self.counters))

    def is_ahead_of(self, counters: Counters) -> bool:
        return self.counters.seq > counters.seq or self.counters.event > counters.event


def read(directory: Path) -> Bookmark | None:
    try:
        return msgspec.json.decode((directory / FILE_NAME).read_bytes(), type=Bookmark)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return None  # A sound journal does without it, and writes it again.


def write(directory: Path, bookmark: Bookmark) -> None:
    """On a full disk the journal goes on in the pages that it has. A stale bookmark would mislead."""
    path = directory / FILE_NAME
    try:
        with replacing(path) as scratch:
            scratch.chmod(OWNER_ONLY)
            scratch.write_bytes(msgspec.json.encode(bookmark))
    except InputError:
        path.unlink(missing_ok=True)

"""Creating and opening the journal's file, and bringing an older format up to date."""

import sqlite3
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from json import JSONDecodeError
from pathlib import Path
from typing import NamedTuple

from crimpwatch_shared.errors import InputError

FILE_NAME = "journal.sqlite"
DAMAGE_FLAG = "damage-found."
FORMAT = 2
APPLICATION_ID = int.from_bytes(b"CRMP")
PAGE_BYTES = 4096
CACHE_KIB = 256
"""Of each connection, in place of SQLite's 2,000. The kernel caches the file too, in memory it can free."""
LARGEST_INTEGER = 2**63 - 1
OWNER_ONLY = 0o600
"""A journal holds orders, names and the hashes of PINs. SQLite gives its log the same permissions."""

_FORMAT_1_AS_2 = """
    CREATE TEMP TABLE acknowledgements (seq INTEGER PRIMARY KEY, word TEXT, user TEXT);
    CREATE TEMP TABLE voided (setup INTEGER PRIMARY KEY);"""
"""A reader may not migrate the file, so it gets empty stand-ins for the tables that it reads."""
_GARBLED_TEXT = ("malformed JSON", "Could not decode")
"""How two errors begin that have no result code of their own."""
_PRIMARY_CODE = 0xFF
"""The part of an SQLite result code that gives its kind."""


class DamagedError(InputError):
    """A part of the journal cannot be read, or is not what was written."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path}: the journal is damaged ({cause}). An agent that runs on it saves the rest."
        )
        self.cause = str(cause)


class GarbledError(sqlite3.DatabaseError):
    """SQLite read it without complaint, but it is not what was written."""


class Counters(NamedTuple):
    """The last number given out of each kind. None of them is ever given again."""

    seq: int = 0
    event: int = 0
    position: int = 0
    """In the outbox."""


def open_file(path: Path, options: str) -> sqlite3.Connection:
    """A connection that one thread at a time may use. `options` are those of an SQLite URI."""
    uri = f"{path.absolute().as_uri()}?{options}"
    db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
    db.create_function("crc32", 1, zlib.crc32, deterministic=True)
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    return db


def create(path: Path, version: int = FORMAT) -> sqlite3.Connection:
    """The empty tables of a format, in a new file."""
    # The systemd unit's state directory is open to the agent's group alone, whose members may export.
    for_group = path.parent.stat().st_mode & (stat.S_IRGRP | stat.S_IRWXO) == stat.S_IRGRP
    path.touch(OWNER_ONLY | stat.S_IRGRP * for_group, exist_ok=False)
    db = open_file(path, "mode=rw")
    db.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA application_id = {APPLICATION_ID}")
    migrate(db, version)
    return db


def migrate(db: sqlite3.Connection, version: int = FORMAT) -> None:
    for step in range(value(db, "PRAGMA user_version") + 1, version + 1):
        script = (Path(__file__).with_name("formats") / f"{step}.sql").read_text("utf-8")
        db.executescript(f"BEGIN; {script}\nPRAGMA user_version = {step}; COMMIT;")


def connect(path: Path, *, write: bool) -> sqlite3.Connection:
    if not path.is_file():
        raise InputError(f"{path}: there is no journal here. Give the agent's state directory.")
    with explained(path), ExitStack() as on_failure:
        if path.stat().st_size < PAGE_BYTES:
            raise DamagedError(path, "it was cut to nothing")
        db = open_file(path, "mode=rw" if write else "mode=ro")
        on_failure.callback(db.close)
        check_format(db, path)
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        if write:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA secure_delete = OFF")  # zeroing freed pages would wear the card
            migrate(db)
        elif value(db, "PRAGMA user_version") == 1:
            db.executescript(_FORMAT_1_AS_2)
        on_failure.pop_all()
        return db


def is_damage(error: Exception) -> bool:
    """Whether the error comes of what the file holds, and not of a disk that is full, busy or read-only."""
    code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE
    garbled = isinstance(error, GarbledError | JSONDecodeError) or str(error).startswith(_GARBLED_TEXT)
    return garbled or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns a failure to read or write the journal into an InputError, and damage into a DamagedError."""
    try:
        yield
    except (sqlite3.Error, OSError, JSONDecodeError) as error:
        if is_damage(error):
            raise DamagedError(path, error) from error
        raise InputError(f"{path}: {error}. Check the disk's free space and who may write there.") from error


def damage_flag(path: Path, inode: int) -> Path:
    """A reader that meets damage leaves this file for the writer. The inode tells which journal it read."""
    return path.with_name(f"{DAMAGE_FLAG}{inode}")


def value(db: sqlite3.Connection, sql: str, *parameters: object) -> int:
    """The one number that a query yields; 0 if it yields none."""
    row = db.execute(sql, parameters).fetchone()
    return (row and row[0]) or 0


def sqlite_integer(number: int) -> int:
    return max(0, min(number, LARGEST_INTEGER))


def span_of_crimp(columns: str, seq: str = "seq") -> str:
    """SQL for these columns of the span that a crimp belongs to."""
    return f"(SELECT {columns} FROM spans WHERE first_seq <= {seq} ORDER BY first_seq DESC LIMIT 1)"


def last_seq(db: sqlite3.Connection) -> int:
    """Of the newest crimp."""
    return value(db, "SELECT last_seq FROM spans ORDER BY first_seq DESC LIMIT 1")


def counters(db: sqlite3.Connection) -> Counters:
    given = dict(db.execute("SELECT name, seq FROM sqlite_sequence"))
    seq = max(last_seq(db), value(db, "SELECT skipped_to FROM journal"))
    return Counters(seq, given.get("events", 0), given.get("outbox", 0))


@contextmanager
def transaction(db: sqlite3.Connection, *, sync: bool) -> Iterator[None]:
    """Without `sync`, a power cut may undo the transaction, whole."""
    db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def check_format(db: sqlite3.Connection, path: Path) -> None:
    if value(db, "PRAGMA application_id") != APPLICATION_ID:
        raise InputError(f"{path}: this is not a crimpwatch journal. Choose another state directory.")
    if (found := value(db, "PRAGMA user_version")) > FORMAT:
        raise InputError(
            f"{path}: the journal has format {found}, and this release reads up to {FORMAT}. "
            "Upgrade crimpwatch."
        )

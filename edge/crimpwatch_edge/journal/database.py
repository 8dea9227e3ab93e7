"""Opening the journal's file, and the version of its format."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crimpwatch_shared.errors import InputError

FILE_NAME = "journal.sqlite"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"CRMP")
PAGE_BYTES = 4096


def connect(path: Path, *, write: bool) -> sqlite3.Connection:
    """Open a journal, which a writer creates if need be. One thread at a time may use it."""
    if not write and not path.is_file():
        raise InputError(f"{path}: there is no journal here. Give the agent's state directory.")
    try:
        with ExitStack() as on_failure:
            uri = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
            db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
            on_failure.callback(db.close)
            if write and not value(db, "SELECT count(*) FROM sqlite_master"):
                _create(db)
            _check_format(db, path)
            if write:
                db.execute("PRAGMA journal_mode = WAL")
                db.execute("PRAGMA secure_delete = OFF")  # zeroing freed pages would wear the card
            on_failure.pop_all()
            return db
    except sqlite3.Error as error:
        raise unusable(path, error) from error


def unusable(path: Path, error: sqlite3.Error) -> InputError:
    if isinstance(error, sqlite3.OperationalError):
        return InputError(f"{path}: {error}. Check the disk's free space and who may write there.")
    return InputError(f"{path}: the journal is damaged ({error}). Move it away to begin a new one.")


def value(db: sqlite3.Connection, sql: str, *parameters: object) -> int:
    """The one number that a query yields; 0 if it yields none."""
    row = db.execute(sql, parameters).fetchone()
    return (row and row[0]) or 0


def last_seq(db: sqlite3.Connection) -> int:
    return value(db, "SELECT last_seq FROM spans ORDER BY first_seq DESC LIMIT 1")


@contextmanager
def transaction(db: sqlite3.Connection, *, sync: bool) -> Iterator[None]:
    """Without `sync`, a power cut may undo the transaction, whole."""
    db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _create(db: sqlite3.Connection) -> None:
    db.executescript(f"""
        PRAGMA page_size = {PAGE_BYTES};
        BEGIN;
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = {FORMAT};
        {Path(__file__).with_name("tables.sql").read_text("utf-8")}
        INSERT INTO journal (id) VALUES ('{uuid.uuid4().hex}');
        COMMIT;
    """)


def _check_format(db: sqlite3.Connection, path: Path) -> None:
    if value(db, "PRAGMA application_id") != APPLICATION_ID:
        raise InputError(f"{path}: this is not a crimpwatch journal. Choose another state directory.")
    if (found := value(db, "PRAGMA user_version")) > FORMAT:
        raise InputError(
            f"{path}: the journal has format {found}, and this release reads up to {FORMAT}. "
            "Upgrade crimpwatch."
        )

"""Opens a record: a new one gets its tables, and one of an earlier format is brought up to date."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect, select, text

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.database import Database, chunks
from crimpwatch_plant.record.messages import read_again
from crimpwatch_plant.record.store import index, now_ms, set_aside
from crimpwatch_shared.errors import InputError

FORMAT_1_TABLES = {"messages", "conflicts", "gaps"}
UPGRADE_BATCH = 5000
"""Messages in memory at once, while an old record is indexed."""

log = logging.getLogger(__name__)


@contextmanager
def open_record(address: str | Path, *, create: bool = False) -> Iterator[Database]:
    """`address` is a SQLite file's path, or a postgresql:// URL."""
    with closing(Database(address)) as database:
        found = None
        if create or not database.path or database.path.exists():  # SQLite would make the file
            with database.reading() as connection:
                found = _format(connection, database.name)
        if found is None and not create:
            raise InputError(f"{database.name}: there is no record here. `crimpwatch-plant serve` makes one.")
        if found != tables.FORMAT:
            with database.writing() as connection:
                _bring_up_to_date(connection, database.name)
        yield database


def _format(connection: Connection, name: str) -> int | None:
    present = set(inspect(connection).get_table_names())
    if present >= {"recorder", "messages"}:
        found: int = connection.execute(select(tables.recorder.c.format)).scalar_one()
        if found > tables.FORMAT:
            raise InputError(f"{name}: a newer crimpwatch wrote this record. Upgrade this one.")
        return found
    if present & set(tables.metadata.tables) == FORMAT_1_TABLES:
        return 1
    if taken := sorted(present & set(tables.metadata.tables)):
        raise InputError(f'{name}: it is no record, and has a table "{taken[0]}". Give another database.')
    return None


def _bring_up_to_date(connection: Connection, name: str) -> None:
    """In one transaction, so that an upgrade that is cut short leaves the old record as it was."""
    found = _format(connection, name)
    if connection.dialect.name == "postgresql" and connection.scalar(text("SHOW server_encoding")) != "UTF8":
        raise InputError(f"{name}: it cannot hold names in every script. Create it with the encoding UTF8.")
    if found == tables.FORMAT:
        return  # another process was first
    if found == 1:
        log.info("%s is a record of release 0.1.0. Indexing it, once...", name)
        tables.gaps.drop(connection)  # found again below, now with their ends
    tables.metadata.create_all(connection)
    connection.execute(tables.recorder.insert().values(format=tables.FORMAT))
    for batch in chunks(connection.execute(select(tables.messages)), UPGRADE_BATCH):
        received, unreadable = read_again(batch)
        index(connection, received, heard_ms=None)
        set_aside(connection, unreadable, now_ms())

"""Opens a record: a new one gets its tables, and one of an earlier format is brought up to date."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET, structs
from sqlalchemy import Connection, inspect, select, text
from sqlalchemy.schema import CreateColumn

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.branches import branch_off, other_crimps
from crimpwatch_plant.record.database import Database, chunks, look_up, write
from crimpwatch_plant.record.gaps import update_gaps
from crimpwatch_plant.record.marks import update_marks
from crimpwatch_plant.record.messages import Arrival, Received, read_again, sort_out
from crimpwatch_plant.record.parts import update_parts
from crimpwatch_plant.record.store import index, now_ms, set_aside
from crimpwatch_plant.record.subgroups import mark_held
from crimpwatch_plant.record.unpassed import LATEST_STROKES, update_unpassed
from crimpwatch_plant.record.vouches import Vouch, update_vouches
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.messages import MAX_NAME, message_id

FORMAT_1_TABLES = {"messages", "conflicts", "gaps"}
UPGRADE_BATCH = 5000
"""Messages in memory at once, while an old record is indexed."""

log = logging.getLogger(__name__)


@contextmanager
def open_record(address: str | Path, *, create: bool = False) -> Iterator[Database]:
    """`address` is a SQLite file's path, or a postgresql:// URL."""
    with closing(Database(address)) as database:
        found, has_parts = None, False
        if create or not database.path or database.path.exists():  # SQLite would make the file
            with database.reading() as connection:
                found = _format(connection, database.name)
                has_parts = inspect(connection).has_table(tables.parts.name)
        if found is None and not create:
            raise InputError(f"{database.name}: there is no record here. `crimpwatch-plant serve` makes one.")
        if found != tables.FORMAT or not has_parts:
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
        if not inspect(connection).has_table(tables.parts.name):  # Else another process was first.
            tables.parts.create(connection)
            _index_parts(connection)
        return
    if found == 1:
        log.info("%s is a record of release 0.1.0. Indexing it, once...", name)
        tables.gaps.drop(connection)  # found again below, now with their ends
    tables.metadata.create_all(connection)
    if found == 2:
        for column in (
            *tables.recorder.c["caught_up_ms", "away"],
            *tables.subgroups.c["scaled", "newtons_sum"],
        ):
            connection.exec_driver_sql(
                f"ALTER TABLE {column.table.name} ADD COLUMN {CreateColumn(column).compile(connection)}"
            )
        connection.execute(tables.recorder.update().values(format=tables.FORMAT))
        _index_events_again(connection)
        _index_verdicts_again(connection)
        _index_parts(connection)
    else:
        connection.execute(tables.recorder.insert().values(format=tables.FORMAT))
        for batch in chunks(connection.execute(select(tables.messages)), UPGRADE_BATCH):
            received, unreadable = read_again(batch)
            index(connection, received, heard_ms=None)
            set_aside(connection, unreadable, now_ms())
    _find_vouches(connection)
    _index_conflicts(connection)


def _index_events_again(connection: Connection) -> None:
    """Format 2 gave no release to a reject that was held across its press's upgrade.

    And it took the numbers that a renewed journal had inherited for a gap.
    """
    those = select(*tables.events.primary_key).where(tables.events.c.kind.in_(["acknowledge", "renewed"]))
    names = [message_id(row.journal, "event", row.number) for row in connection.execute(those)]
    for batch in chunks(look_up(connection, tables.messages.c.id, names), UPGRADE_BATCH):
        received, _ = read_again(batch)
        update_gaps(connection, [message for message in received if message.content.kind == "renewed"])
        update_marks(connection, received)


def _index_verdicts_again(connection: Connection) -> None:
    """Format 2 stored what a newer press said of held crimps, and passed over it. It had no `unpassed`."""
    for end in connection.execute(select(tables.sequences).filter_by(topic="verdict")).all():
        verdicts = _verdicts_up_to(connection, end.journal, end.highest, LATEST_STROKES)
        update_unpassed(connection, (message.content for message in verdicts))
    for verdicts in _verdicts_with(connection, "held"):
        mark_held(connection, verdicts)


def _index_parts(connection: Connection) -> None:
    """Format 2 had no `parts`, and nor had the first records of format 3."""
    for verdicts in _verdicts_with(connection, "part"):
        update_parts(connection, verdicts)
    for batch in chunks(connection.execute(select(tables.branches).filter_by(topic="verdict")).all()):
        update_parts(connection, other_crimps(connection, read_again(batch)[0]))


def _verdicts_with(connection: Connection, field: str) -> Iterator[list[Received]]:
    """In batches, each journal's back to where its press began to send this field.

    A search of all verdicts could take longer than PostgreSQL is waited for.
    """
    for end in connection.execute(select(tables.sequences).filter_by(topic="verdict")).all():
        verdicts = _verdicts_up_to(connection, end.journal, end.highest, LATEST_STROKES)
        while any(getattr(message.content, field) is not UNSET for message in verdicts):
            yield verdicts
            verdicts = _verdicts_up_to(connection, end.journal, verdicts[-1].content.seq - 1, UPGRADE_BATCH)


def _verdicts_up_to(connection: Connection, journal: str, last_seq: int, count: int) -> list[Received]:
    """The newest first."""
    seq = tables.messages.c.seq
    query = select(tables.messages).filter_by(journal=journal).where(seq <= last_seq)
    return read_again(connection.execute(query.order_by(seq.desc()).limit(count)))[0]


def _find_vouches(connection: Connection) -> None:
    """Format 2 kept each station's last status. Its earlier journals, and those of format 1, have none."""
    for row in connection.execute(select(tables.stations).where(tables.stations.c.status.is_not(None))).all():
        last, _ = sort_out([Arrival(f"crimpwatch/{row.station}/status", row.status.encode())])
        update_vouches(connection, last, row.heard_ms, prompt=False)
        retired_ms = row.heard_ms if row.retired else None
        of_station = tables.vouches.update().filter_by(station=row.station)
        connection.execute(of_station.values(state=row.state, retired_ms=retired_ms))
    vouched = {(row.station, row.journal) for row in connection.execute(select(tables.vouches))}
    ends = connection.execute(select(tables.sequences)).all()
    names = [message_id(end.journal, end.topic, end.highest) for end in ends]
    newest, _ = read_again(look_up(connection, tables.messages.c.id, names))
    heard = {m.content.journal: m.content.time_ms for m in sorted(newest, key=lambda m: m.content.time_ms)}
    for station, journal in {(end.station, end.journal) for end in ends} - vouched:
        vouch = Vouch(station, journal, heard.get(journal, 0), heard.get(journal, 0))
        write(connection, tables.vouches, [structs.asdict(vouch)])


def _index_conflicts(connection: Connection) -> None:
    """Earlier formats kept no topic with them, so the station is the one that the message names."""
    for batch in chunks(connection.execute(select(tables.conflicts)).all(), UPGRADE_BATCH):
        firsts = {row.id: row for row in look_up(connection, tables.messages.c.id, {row.id for row in batch})}
        received, _ = sort_out(
            Arrival(f"crimpwatch/{first.station}/{first.topic}", row.payload.encode())
            for row in batch
            if (first := firsts.get(row.id))
        )
        named = [
            replace(m, station=m.content.station) if _is_name(m.content.station) else m for m in received
        ]
        kept = [branched for message in named for branched in branch_off(connection, message)]
        index(connection, other_crimps(connection, kept), None)


def _is_name(text: str) -> bool:
    return 0 < len(text) <= MAX_NAME and text.isprintable() and "/" not in text

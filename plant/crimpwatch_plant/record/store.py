"""Stores a batch of messages, each once, in one transaction."""

import logging
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, func, select

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.branches import content_of, keep_conflict, other_crimps, store_curves
from crimpwatch_plant.record.database import Database, look_up, write
from crimpwatch_plant.record.events import update_events
from crimpwatch_plant.record.gaps import update_gaps
from crimpwatch_plant.record.marks import update_marks
from crimpwatch_plant.record.messages import NUMBERED, Arrival, Received, sort_out
from crimpwatch_plant.record.parts import update_parts
from crimpwatch_plant.record.stations import update_stations
from crimpwatch_plant.record.subgroups import update_subgroups
from crimpwatch_plant.record.unpassed import update_unpassed
from crimpwatch_plant.record.vouches import update_vouches

SET_ASIDE_KEPT = 10_000
"""Only the latest are kept, so that a stream of rubbish cannot fill the disk."""

log = logging.getLogger(__name__)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def store(
    database: Database, arrivals: Iterable[Arrival], heard_ms: int | None = None, *, prompt: bool = True
) -> None:
    """When this returns the messages are on disk, and may be acknowledged.

    `prompt` says that they did not wait at the broker, so that a status shows its press's clock.
    """
    heard_ms = heard_ms or now_ms()
    received, unreadable = sort_out(arrivals)
    with database.writing() as connection:
        received = _by_maker(connection, received)
        update_vouches(connection, received, heard_ms, prompt)
        new = _store_new(connection, received)
        store_curves(connection, received)
        index(connection, new, heard_ms)
        set_aside(connection, unreadable, heard_ms)


def index(connection: Connection, new: Sequence[Received], heard_ms: int | None) -> None:
    """Bring the derived tables up to date with messages that they have not seen."""
    update_gaps(connection, new)
    verdicts = [message for message in new if message.topic == "verdict"]
    update_subgroups(connection, verdicts)
    update_unpassed(connection, (message.content for message in verdicts))
    update_parts(connection, verdicts)
    update_events(connection, [message for message in new if message.topic == "event"])
    update_marks(connection, new)
    update_stations(connection, new, heard_ms)


def set_aside(connection: Connection, unreadable: Sequence[dict[str, Any]], time_ms: int) -> None:
    if not unreadable:
        return
    first, table = unreadable[0], tables.set_aside
    log.warning("%d unreadable, and set aside: on %r, %s", len(unreadable), first["topic"], first["reason"])
    write(connection, table, [row | {"time_ms": time_ms} for row in unreadable])
    newest = select(func.max(table.c.number)).scalar_subquery()
    connection.execute(table.delete().where(table.c.number <= newest - SET_ASIDE_KEPT))


def _store_new(connection: Connection, received: Sequence[Received]) -> list[Received]:
    """Store the verdicts and events that have not come before. Returns all but the repeats, in order."""
    ids = [message.id for message in received if message.topic in NUMBERED]
    known = {row.id: row.payload for row in look_up(connection, tables.messages.c.id, ids)}
    new, branched, rows = [], [], []
    for message in received:
        content = message.content
        if message.topic in NUMBERED:
            if message.id in known:
                stored = known[message.id]
                if stored != message.payload and content_of(stored) != content_of(message.payload):
                    branched += keep_conflict(connection, message)
                continue
            known[message.id] = message.payload
            where = {"topic": message.topic, "station": message.station, "journal": content.journal}
            seq = content.seq if message.topic == "verdict" else None
            rows.append({"id": message.id, **where, "seq": seq, "payload": message.payload})
        new.append(message)
    write(connection, tables.messages, rows)
    return new + other_crimps(connection, branched)


def _by_maker(connection: Connection, received: list[Received]) -> list[Received]:
    """A clone sends what its original had not yet sent. That stays the original's, if the record knows it."""

    def inherited(message: Received) -> bool:
        return message.topic != "status" and message.content.station not in ("", message.station)

    journals = {message.content.journal for message in received if inherited(message)}
    if not journals:
        return received
    known = {(row.station, row.journal) for row in look_up(connection, tables.vouches.c.journal, journals)}
    known |= {(message.station, message.content.journal) for message in received}
    return [
        replace(message, station=message.content.station)
        if inherited(message) and (message.content.station, message.content.journal) in known
        else message
        for message in received
    ]

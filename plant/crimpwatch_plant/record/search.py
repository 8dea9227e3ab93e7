"""Finds a filter's crimps, as subgroups: it does not read their verdicts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Select, select, tuple_

from crimpwatch_plant.record.branches import branched, table_of, trunk_of
from crimpwatch_plant.record.database import chunks
from crimpwatch_plant.record.events import read_events
from crimpwatch_plant.record.messages import MINUTE_MS, read_again
from crimpwatch_plant.record.parts import part_tag, verdicts_of_part
from crimpwatch_plant.record.renewals import later_ids
from crimpwatch_plant.record.subgroups import (
    Subgroup,
    grouped,
    read_subgroups,
    stretches,
    summarise,
    tag_value,
)
from crimpwatch_plant.record.tables import events, origins, parts, stations, subgroups, tags
from crimpwatch_plant.record.tools import settings_reader, tools_in, with_tools
from crimpwatch_shared.record.crimps import RecordedCrimp
from crimpwatch_shared.record.events import Shift
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.words import RefusalError

TAGS = ("order", "job", "lot")
MAX_SUBGROUPS = 1_000_000
"""Of one report: some 20 million crimps, which take about half a gigabyte of memory."""


@dataclass(slots=True)
class SeqRange:
    """Consecutive crimps of one press, job, order, lots and tool."""

    station: str
    journal: str
    job: str
    order: str
    traced: dict[str, str]
    """The lots and the tool, by their names in the context."""
    first_seq: int
    last_seq: int
    first_ms: int
    last_ms: int


def find(connection: Connection, wanted: Filter) -> list[Subgroup]:
    """By station and journal, and in each in the order of production.

    It goes by presses, order, job, lot, part, tool, whole minutes or a shift.
    For the rest, ask `wanted.matches`.
    """
    _check_stations(connection, wanted)
    if wanted.shift:
        found = _of_shift(connection, wanted.shift)
    else:
        found = (_of_part if wanted.part else _stored)(connection, by_whole_minutes(wanted))
    if not found and wanted.given():
        if wanted.since_ms is None and wanted.until_ms is None:
            raise RefusalError(
                "no_crimps", "The record has no crimp of {named}. Check what you gave.", named=wanted.given()
            )
        raise RefusalError("no_crimps", "The record has no such crimp at those times. Check what you gave.")
    return sorted(found, key=lambda s: (s.origin.station, s.origin.journal, s.base_seq, s.members))


def seq_ranges(found: Iterable[Subgroup]) -> list[SeqRange]:
    ranges = []
    groups = grouped(found, lambda o: (o.station, o.journal, o.job, o.order, o.traced))
    for (station, journal, job, order, traced), alike in groups.items():
        common = station, journal, job, order, dict(traced)
        pieces = (
            (seqs[0], seqs[-1], s.first_ms, s.last_ms)
            for s in alike
            for seqs in stretches(s.base_seq, s.members)
        )
        current = None
        for first, last, first_ms, last_ms in sorted(pieces):
            if current and first == current.last_seq + 1:
                current.last_seq, current.last_ms = last, last_ms
            else:
                ranges.append(current := SeqRange(*common, first, last, first_ms, last_ms))
    return sorted(ranges, key=lambda r: (r.station, r.journal, r.first_seq))


def origins_of(wanted: Filter) -> Select[Any]:
    """The ids of the origins of its presses, order, job and lot, in the set-ups that made its part."""
    query = select(origins.c.id)
    for name in TAGS:
        if (text := getattr(wanted, name)) is not None:
            tagged = select(tags.c.origin).filter_by(name=name, value=tag_value(text))
            query = query.where(origins.c.id.in_(tagged))
    if wanted.part:
        made_in = select(parts.c.journal, parts.c.setup).filter_by(part_tag=part_tag(wanted.part))
        query = query.where(tuple_(origins.c.journal, origins.c.setup).in_(made_in))
    return query.where(origins.c.station.in_(wanted.stations)) if wanted.stations else query


def by_whole_minutes(wanted: Filter) -> Filter:
    """With its times widened to those of subgroups."""
    since, until = wanted.since_ms, wanted.until_ms
    return replace(
        wanted, since_ms=since and since - since % MINUTE_MS, until_ms=until and until + -until % MINUTE_MS
    )


def without_tool(connection: Connection, wanted: Filter) -> list[tuple[str, str]]:
    """The presses and jobs whose crimps a search by tool passes over, only because they name none."""
    if wanted.tool is None:
        return []
    tools = with_tools(
        connection, _of_any_tool(by_whole_minutes(wanted)).with_only_columns(subgroups.c.origin)
    )
    return sorted({(row.station, row.job) for row, named in tools if not named})


def _check_stations(connection: Connection, wanted: Filter) -> None:
    """A slip in one of several names would leave that press out in silence."""
    if not wanted.stations:
        return
    known = {*connection.scalars(select(stations.c.station))}
    for name in wanted.stations:
        if name not in known:
            raise RefusalError(
                "no_crimps",
                "The record has no press {given}. It has: {known}.",
                given=repr(name),
                known=sorted(known),
            )


def _of_any_tool(wanted: Filter) -> Select[Any]:
    query = select(subgroups).where(subgroups.c.origin.in_(origins_of(wanted)))
    if wanted.since_ms is not None:
        query = query.where(subgroups.c.minute >= wanted.since_ms // MINUTE_MS)
    if wanted.until_ms is not None:
        query = query.where(subgroups.c.minute < wanted.until_ms // MINUTE_MS)
    return query


def _stored(connection: Connection, wanted: Filter) -> list[Subgroup]:
    queries = [query := _of_any_tool(wanted)]
    if wanted.tool is not None:
        tools = with_tools(connection, origins_of(wanted))
        ids = [row.id for row, named in tools if tag_value(wanted.tool) in named]
        queries = [query.where(subgroups.c.origin.in_(some)) for some in chunks(ids)]
    found: list[Subgroup] = []
    for query in queries:
        if connection.execute(query.offset(MAX_SUBGROUPS - len(found)).limit(1)).first():
            raise RefusalError(
                "too_many_crimps", "That is too many crimps for one report. Narrow it, by order or by time."
            )
        found += read_subgroups(connection, query)
    return found


def _of_part(connection: Connection, wanted: Filter) -> list[Subgroup]:
    """A part's crimps lie inside stored subgroups, so its own are made from its verdicts."""
    unmarked, content = replace(wanted, label=None, verdict=None), settings_reader(connection)
    found = summarise(
        message
        for message in verdicts_of_part(connection, wanted.part or "")
        if unmarked.matches(RecordedCrimp(message.station, message.content))
    )
    if wanted.tool is None:
        return found
    tool = tag_value(wanted.tool)
    return [s for s in found if tool in tools_in(dict(s.origin.context), content(s.origin.settings))]


def _of_shift(connection: Connection, event_id: str) -> list[Subgroup]:
    """A shift begins and ends inside stored subgroups, so its own are made from its verdicts."""
    shifts = read_events(connection, table_of(event_id).c.id == event_id, events.c.kind == "shift")
    if not shifts:
        raise RefusalError(
            "no_crimps",
            "The record has no process shift {given}. Give the id of a `shift` event.",
            given=repr(event_id),
        )
    _, shift = shifts[0]
    assert isinstance(shift.event, Shift)
    first, last = shift.event.first_seq or 0, shift.event.last_seq or 0
    trunk, verdicts = trunk_of(shift.journal), []
    earlier = [old for old, ids in later_ids(connection).items() if trunk in ids]
    # Of several crimps with one id, each is suspect.
    for journal in (*earlier, trunk, *branched(connection, trunk)):
        table = table_of(journal)
        query = (
            select(table).filter_by(journal=journal, topic="verdict").where(table.c.seq.between(first, last))
        )
        verdicts += read_again(connection.execute(query))[0]
    return summarise(verdicts)

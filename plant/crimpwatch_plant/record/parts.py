"""The crimps that have a part's id, indexed by it and by their order. Those with none have no row."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, exists, func, select

from crimpwatch_plant.record.batches import JOURNALS, Batch, Numbers, among, batches
from crimpwatch_plant.record.branches import table_of
from crimpwatch_plant.record.database import chunks, write
from crimpwatch_plant.record.messages import Received, read_again
from crimpwatch_plant.record.subgroups import SIZE, Subgroup, grouped, tag_value
from crimpwatch_plant.record.tables import marks, parts
from crimpwatch_shared.messages import VerdictMessage

TAG_CHARACTERS = 100
"""A press sends up to 40 bytes. Of a longer id, PostgreSQL can still index this much beside any order."""


class PartRow(NamedTuple):
    order_tag: str
    part: str
    time_ms: int
    station: str
    journal: str
    seq: int
    setup: int
    spotless: bool
    """It passed, and has no mark: no label, release or hold."""


_MARKED = exists().where(marks.c.journal == parts.c.journal, marks.c.seq == parts.c.seq)
_ROWS = select(*parts.c[PartRow._fields[:-1]], parts.c.passed & ~_MARKED)


def part_tag(part: str) -> str:
    """An id is found in any letter case, as an order is."""
    return part.strip().casefold()[:TAG_CHARACTERS]


def order_of(verdict: VerdictMessage) -> str:
    return next((text for name, text in sorted(verdict.context.items()) if name.lower() == "order"), "")


def update_parts(connection: Connection, verdicts: Iterable[Received]) -> None:
    """Each verdict must come here once only."""
    rows = [
        {"journal": verdict.journal, "seq": verdict.seq, "station": message.station, "setup": verdict.setup}
        | {
            "part": verdict.part,
            "part_tag": part_tag(verdict.part),
            "order_tag": tag_value(order_of(verdict)),
        }
        | {"time_ms": verdict.time_ms, "passed": verdict.kind == "ok"}
        for message in verdicts
        if (verdict := message.content).part
    ]
    write(connection, parts, rows)


def verdicts_of_part(connection: Connection, part: str) -> Iterator[Received]:
    """Of all orders, and in any letter case."""
    found = connection.execute(select(parts.c.journal, parts.c.seq).filter_by(part_tag=part_tag(part)))
    for batch in batches(by_journal((row.journal, row.seq) for row in found)):
        for table in set(map(table_of, batch)):
            yield from read_again(connection.execute(select(table).where(among(table.c.seq, batch))))[0]


def by_journal(crimps: Iterable[tuple[str, int]]) -> list[Numbers]:
    """From each crimp's journal and seq."""
    seqs: dict[str, set[int]] = {}
    for journal, seq in crimps:
        seqs.setdefault(journal, set()).add(seq)
    return [(journal, sorted(some)) for journal, some in seqs.items()]


def with_parts(connection: Connection, subgroups: Sequence[Subgroup]) -> Iterator[tuple[str, list[Subgroup]]]:
    """Each journal that has a part between the first and the last of its subgroups, with those."""
    for some in chunks(grouped(subgroups, lambda origin: origin.journal).items(), JOURNALS):
        spans: dict[str, object] = {}
        for n, (journal, alike) in enumerate(some):
            bases = [subgroup.base_seq for subgroup in alike]
            spans |= {f"journal{n}": journal, f"first{n}": min(bases), f"last{n}": max(bases) + SIZE - 1}
        firsts = connection.execute(_first_parts(len(some)), spans).one()
        yield from compress(some, firsts)


@cache
def _first_parts(journals: int) -> Select[Any]:
    """One step in the index for each journal. An id that each order gives again spans millions of rows."""
    return select(
        *(
            select(func.min(parts.c.seq))
            .filter_by(journal=bindparam(f"journal{n}"))
            .where(parts.c.seq.between(bindparam(f"first{n}"), bindparam(f"last{n}")))
            .scalar_subquery()
            for n in range(journals)
        )
    )


def namesakes(connection: Connection, batch: Batch) -> list[list[PartRow]]:
    """For each order and exact id among these crimps, all the crimps that have it, at any press or time."""
    names = parts.c["part_tag", "order_tag", "part"]
    wanted = select(*names).where(among(parts.c.seq, batch)).distinct().subquery()
    query = _ROWS.where(*(name == wanted.c[name.name] for name in names))
    found: dict[tuple[str, str], list[PartRow]] = {}
    for row in map(PartRow._make, connection.execute(query).all()):
        found.setdefault((row.order_tag, row.part), []).append(row)
    return list(found.values())

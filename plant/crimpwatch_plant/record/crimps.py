"""Single crimps from the record, each with its label, its release and its curve."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.database import chunks, look_up
from crimpwatch_plant.record.messages import Curve, Verdict, decode


@dataclass(frozen=True)
class Mark:
    """What a person said of a crimp."""

    word: str | None
    person: str | None
    time_ms: int


@dataclass(frozen=True)
class RecordedCrimp:
    station: str
    verdict: Verdict
    label: Mark | None
    """From an inspection."""
    release: Mark | None
    """The acknowledgement that released the press, with the operator's word: `scrap` or `good`."""
    curve: Curve | None


def read_crimps(
    connection: Connection, journal: str, seqs: Iterable[int], *, curves: bool = False
) -> Iterator[RecordedCrimp]:
    """In the order of `seqs`, without those whose verdict the record lacks."""
    for some in chunks(seqs):
        stored = {row.seq: row for row in look_up(connection, tables.messages.c.seq, some, journal=journal)}
        marks = look_up(connection, tables.marks.c.seq, some, journal=journal)
        said = {(row.seq, row.kind): Mark(row.word, row.person, row.time_ms) for row in marks}
        drawings = look_up(connection, tables.curves.c.seq, some if curves else [], journal=journal)
        drawn = {row.seq: decode(row.payload, Curve) for row in drawings}
        for seq in filter(stored.__contains__, some):
            label = said.get((seq, "label"))
            yield RecordedCrimp(
                stored[seq].station,
                decode(stored[seq].payload, Verdict),
                label if label and label.word else None,  # an empty label takes one back
                said.get((seq, "acknowledge")),
                drawn.get(seq),
            )

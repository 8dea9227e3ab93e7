"""A report's leads, and which are good. A lead is the crimps of one order that have exactly the same id.

Each is judged by all its ends, also those that the report leaves out.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

from sqlalchemy import Connection

from crimpwatch_plant.record.crimps import read_crimps
from crimpwatch_plant.record.database import IN_LIMIT, chunks
from crimpwatch_plant.record.parts import PartRow, by_journal, namesakes, order_of, with_parts
from crimpwatch_plant.record.search import SeqRange
from crimpwatch_plant.record.subgroups import SIZE, Subgroup, stretches, tag_value
from crimpwatch_plant.record.voids import read_voids
from crimpwatch_plant.report.notices import Covered
from crimpwatch_shared.record.crimps import NO_MARK, RecordedCrimp, Withdrawal, withdrawal
from crimpwatch_shared.report.locale import Locale

TOGETHER_MS = 3_600_000
"""A machine makes both ends within seconds, unless it stops between them, as for a reject or a break."""
MAX_ENDS = 10
"""Listed of one lead. A PLC that never changes the id gives it thousands."""

Fault = Literal["repeated", "nok", "undecided", "teach", "challenge", Withdrawal, "held", "one_end", "apart"]
FAULTS: tuple[Fault, ...] = get_args(Fault)
"""Why a lead is not good. It has only the first that applies to it."""


@dataclass(frozen=True)
class End:
    station: str
    journal: str
    seq: int
    time_ms: int
    job: str
    order: str
    verdict: str
    """Or `challenge`."""
    defect: str | None
    fate: Withdrawal | Literal["held"] | None


@dataclass(frozen=True)
class Lead:
    part: str
    good: bool
    fault: Fault | None
    crimps: int
    ends: list[End]
    """The first `MAX_ENDS` of its crimps."""


@dataclass(frozen=True)
class Leads:
    total: int
    good: int
    not_good: dict[Fault, int]
    listed: list[Lead]
    """Those that are not good, up to a limit. In a report on a part, the good ones too."""
    faults: dict[tuple[str, str], Fault]
    """Of all that are not good, by the order's tag and the id."""
    other_ends: list[SeqRange]
    """For each journal, from the first to the last end that lies outside the report."""

    def state_of(self, crimp: RecordedCrimp) -> str:
        """For one of the report's crimps: `good`, its lead's fault, or nothing if it has no part."""
        verdict = crimp.verdict
        return self.faults.get((tag_value(order_of(verdict)), verdict.part), "good") if verdict.part else ""

    def lines(self, locale: Locale) -> list[str]:
        t = locale.words.text
        if self.total > 1 or not self.listed:
            return [t("Good leads: {good:,} of {total:,}.", good=self.good, total=self.total)]
        (lead,) = self.listed
        if lead.fault:
            return [t("Lead {part} is not good: {lead_fault}.", part=lead.part, lead_fault=lead.fault)]
        return [t("Lead {part} is good.", part=lead.part)]


def count_leads(
    connection: Connection, subgroups: Sequence[Subgroup], covered: Covered, limit: int, *, list_good: bool
) -> Leads | None:
    """Those with an end among the subgroups' crimps, which are the `covered` ones. It lists up to `limit`."""
    total, void = 0, None
    listed: list[Lead] = []
    faults: dict[tuple[str, str], Fault] = {}
    other_ends: dict[str, SeqRange] = {}
    for found in _leads(connection, subgroups):
        total += len(found)
        void = read_voids(connection) if void is None else void
        unclear = sorted(
            (sorted(rows) for rows in found if list_good or not _is_plainly_good(rows, void)),
            key=lambda rows: rows[0].time_ms,
        )
        for rows, lead in zip(unclear, _judged(connection, unclear), strict=True):
            if lead.fault:
                faults[rows[0].order_tag, lead.part] = lead.fault
            if (lead.fault or list_good) and len(listed) < limit:
                listed.append(lead)
        for row in (row for rows in found for row in rows if not covered.has(row.journal, row.seq)):
            _widen(other_ends, row)
    if not total:
        return None
    counts = Counter(faults.values())
    not_good = {fault: counts[fault] for fault in FAULTS if counts[fault]}
    listed.sort(key=lambda lead: lead.ends[0].time_ms)
    return Leads(total, total - len(faults), not_good, listed, faults, list(other_ends.values()))


def fault_of(ends: Sequence[End]) -> Fault | None:
    """None for a good lead."""
    if len(ends) > 2 or len({end.station for end in ends}) < len(ends):
        return "repeated"  # Which of them belong together cannot be told.
    if own := [cast(Fault, f) for end in ends if (f := end.fate if end.verdict == "ok" else end.verdict)]:
        return min(own, key=FAULTS.index)
    if len(ends) < 2:
        return "one_end"
    # They may be of two leads that had this id, and that each lack an end.
    return "apart" if abs(ends[0].time_ms - ends[1].time_ms) > TOGETHER_MS else None


def _leads(connection: Connection, subgroups: Sequence[Subgroup]) -> Iterator[list[list[PartRow]]]:
    """Each lead once, as its crimps. They come some at a time: a report may have millions."""
    seen: dict[tuple[str, int], int] = defaultdict(int)  # masks, by journal and `base_seq`
    for journal, alike in with_parts(connection, subgroups):
        for some in chunks(alike, IN_LIMIT // SIZE):
            masks = ((s.base_seq, s.members & ~seen[journal, s.base_seq]) for s in some)
            seqs = sorted(seq for mask in masks for stretch in stretches(*mask) for seq in stretch)
            if seqs and (found := namesakes(connection, {journal: seqs})):
                for row in (row for rows in found for row in rows):
                    seen[row.journal, row.seq - row.seq % SIZE] |= 1 << row.seq % SIZE
                yield found


def _is_plainly_good(rows: Sequence[PartRow], void: Container[tuple[str, int]]) -> bool:
    """As most are, so that their verdicts need not be read."""
    if len(rows) != 2:
        return False
    one, other = rows
    stands = (one.journal, one.setup) not in void and (other.journal, other.setup) not in void
    together = one.station != other.station and abs(one.time_ms - other.time_ms) <= TOGETHER_MS
    return one.spotless and other.spotless and stands and together


def _judged(connection: Connection, leads: Sequence[list[PartRow]]) -> Iterator[Lead]:
    if not leads:
        return
    crimps = read_crimps(
        connection, by_journal((r.journal, r.seq) for rows in leads for r in rows[:MAX_ENDS])
    )
    known = {(crimp.verdict.journal, crimp.verdict.seq): _end(crimp) for crimp in crimps}
    for rows in leads:
        fault = fault_of(ends := [known[row.journal, row.seq] for row in rows[:MAX_ENDS]])
        yield Lead(rows[0].part, not fault, fault, len(rows), ends)


def _end(crimp: RecordedCrimp) -> End:
    verdict, label, release = crimp.verdict, crimp.label or NO_MARK, crimp.release or NO_MARK
    fate = withdrawal(label.word, release.word, crimp.voided)
    return End(
        *(crimp.station, verdict.journal, verdict.seq, verdict.time_ms, verdict.job, order_of(verdict)),
        *(verdict.kind, verdict.defect, fate or ("held" if verdict.held else None)),
    )


def _widen(spans: dict[str, SeqRange], row: PartRow) -> None:
    if not (span := spans.get(row.journal)):
        at = row.seq, row.seq, row.time_ms, row.time_ms
        span = spans[row.journal] = SeqRange(row.station, row.journal, "", "", {}, *at)
    span.first_seq, span.last_seq = min(span.first_seq, row.seq), max(span.last_seq, row.seq)
    span.first_ms, span.last_ms = min(span.first_ms, row.time_ms), max(span.last_ms, row.time_ms)

"""Crimps as CSV: verdicts for a spreadsheet, and curves to train on.

A press and the plant give the same rows. They are written as they are read, so a long export takes no
more memory than a short one.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from itertools import chain, groupby, repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, Struct
from msgspec.structs import astuple

from crimpwatch_shared.messages import SAMPLE_DIGITS, Measures
from crimpwatch_shared.record.crimps import NO_MARK, LabelSource, RecordedCrimp
from crimpwatch_shared.spreadsheet import (
    cached_cells,
    cells,
    number_cells,
    sample_cells,
    significant,
    write_lines,
)
from crimpwatch_shared.times import local_time
from crimpwatch_shared.verdict import Outcome

VERDICT_COLUMNS = (
    *("seq", "local_time", "time", "clock_synced", "station", "job", "setup", "verdict", "defect"),
    *("score", "reasons", "label", "model", "simulated", "time_zone", "utc_offset"),
    *("peak", "work", "peak_percent", "work_percent", "settings", "challenge", "voided"),
    *("acknowledged_as", "acknowledged_by", "shadow_model", "shadow_verdict", "shadow_defect", "journal"),
    *("held", "newtons_per_unit", "peak_newtons", "monitor", "part"),
)
CURVE_COLUMNS = (
    "station",
    "journal",
    "seq",
    "time",
    "job",
    "setup",
    "verdict",
    "monitor",
    "part",
    "label",
    "label_source",
    "simulated",
)
MAX_STRETCH = 10
"""A stroke this many times as long as its teach-in's was turned by hand, and would widen every row."""
_SOURCES = {
    LabelSource.PERSON: "labelled by a person",
    LabelSource.CHALLENGE: "challenges",
    LabelSource.OPERATOR: "on an acknowledgement's word",
    LabelSource.MONITOR: "presumed good on crimpwatch's word",
    LabelSource.NOBODY: "rejects without a label",
}
_REPEATED = attrgetter(
    *("station", "label", "release", "voided", "verdict.journal", "verdict.clock_synced", "verdict.job"),
    *("verdict.setup", "verdict.context", "verdict.verdict", "verdict.defect", "verdict.reasons"),
    *("verdict.model", "verdict.simulated", "verdict.settings", "verdict.challenge", "verdict.shadow"),
    *("verdict.held", "verdict.monitor"),
)
"""What most crimps share with the one before. Its cells are spelt only when it changes."""

Progress = Callable[[Iterable[str], int], Iterable[str]]
"""Given a file's lines and their number, it passes them on, and may show how far they have come."""


def quietly(lines: Iterable[str], total: int) -> Iterable[str]:
    return lines


class StoredCurve(Struct, gc=False):
    """A crimp's kept samples. Finding the longest row needs only their number and rate."""

    length: int
    rate_hz: float | None
    load: Callable[[], tuple[RecordedCrimp, np.ndarray]]


class SetupCurves(NamedTuple):
    """Of a set-up that is not void, oldest first."""

    teach_in: Sequence[StoredCurve | None]
    """All of it, whatever the filter, since the others mean nothing without it. None for a lost curve."""
    judged: Iterable[StoredCurve]


def write_verdicts(
    output: Path,
    crimps: Iterable[RecordedCrimp],
    total: int,
    context_names: Iterable[str],
    zone: tzinfo | None,
    progress: Progress = quietly,
    completeness: str | None = None,
    lead: Callable[[RecordedCrimp], str] | None = None,
) -> str:
    """A row for each crimp, with a column for each name in their contexts. Returns a summary.

    A report's `completeness` is the first cell of the first row. So it is seen first, and is no row itself.
    Its `lead` gives the cell of that name, after `part`.
    """
    names, counts = sorted(context_names), dict.fromkeys(Outcome, 0)
    unmeasured = Measures()

    def lines() -> Iterator[str]:
        minute = local = zoned = ""
        for _, alike in groupby(crimps, _REPEATED):
            made = judged = fate = monitor = context = ""
            for crimp in alike:
                if not made:
                    made, judged, fate, monitor = _repeated_cells(crimp)
                    context = "".join(f",{cells(crimp.verdict.context.get(name))}" for name in names)
                verdict, time = crimp.verdict, crimp.verdict.time
                counts[verdict.verdict] += 1
                if time[:16] != minute:  # as in 2027-01-04T06:00. A zone leaves the seconds as they are.
                    local, *of_zone = local_time(minute := time[:16], zone)
                    zoned = cells(*of_zone)
                numbers = number_cells(verdict.score, *astuple(verdict.measures or unmeasured))
                score, _, forces = numbers.partition(",")
                newtons = number_cells(verdict.newtons_per_unit or None, verdict.peak_newtons or None)
                part = cells(verdict.part) if verdict.part else ""
                if lead:
                    part += f",{lead(crimp)}"
                yield (  # in the order of VERDICT_COLUMNS
                    f"{verdict.seq},{local}{time[16:19]},{time},{made},{score},{judged},{zoned},{forces},"
                    f"{fate},{newtons},{monitor},{part}{context}"
                )

    header, rows = [*VERDICT_COLUMNS, *(f"context_{name}" for name in names)], progress(lines(), total)
    if lead:
        header.insert(len(VERDICT_COLUMNS), "lead")
    if completeness is not None:
        header.insert(0, "completeness")
        rows = map(",".join, zip(chain([cells(completeness)], repeat("")), rows, strict=False))
    write_lines(output, header, rows)
    shares = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    return f"{output}: {sum(counts.values()):,} verdicts: {shares}."


def _repeated_cells(crimp: RecordedCrimp) -> tuple[str, str, str, str]:
    """The stretches of a verdict's row that depend on nothing but `_REPEATED`."""
    verdict, label, release = crimp.verdict, crimp.label or NO_MARK, crimp.release or NO_MARK
    shadow = verdict.shadow
    return (
        cells(
            verdict.clock_synced, crimp.station, verdict.job, verdict.setup, verdict.verdict, verdict.defect
        ),
        cells("; ".join(verdict.reasons), label.word, verdict.model, verdict.simulated),
        cells(
            *(
                verdict.settings or None,
                verdict.challenge or None,
                crimp.voided,
                release.word,
                release.person,
            ),
            *((shadow.model, shadow.verdict, shadow.defect) if shadow else (None, None, None)),
            *(verdict.journal, None if verdict.held is UNSET else verdict.held),
        ),
        cells(verdict.monitor) if verdict.monitor else "",
    )


class CurveLayout(NamedTuple):
    """The columns before the samples, and how a crimp fills them, given its label and whose word that is."""

    columns: Sequence[str]
    spell: Callable[[RecordedCrimp, str, LabelSource], str]
    label: Callable[[RecordedCrimp], tuple[str, LabelSource]] = RecordedCrimp.training_label


def _traceable_cells(crimp: RecordedCrimp, label: str, source: LabelSource) -> str:
    verdict = crimp.verdict
    where = cached_cells(crimp.station, verdict.journal)
    what = cached_cells(verdict.job, verdict.setup, verdict.verdict, verdict.monitor or None)
    part = cells(verdict.part) if verdict.part else ""
    labelled = cached_cells(label, source, verdict.simulated)
    return f"{where},{verdict.seq},{verdict.time},{what},{part},{labelled}"


TRACEABLE = CurveLayout(CURVE_COLUMNS, _traceable_cells)


def write_curves(
    output: Path,
    setups: Callable[[], Iterable[SetupCurves]],
    progress: Progress = quietly,
    layout: CurveLayout = TRACEABLE,
) -> str | None:
    """As `crimpwatch train` reads them. Returns a summary, or None if no crimp is fit and no file is made.

    The set-ups are read twice, first for the longest row.
    """
    lengths = Counter(length for _, _, length in _rows(setups()))
    if not lengths:
        return None
    width, sources, outcomes = max(lengths), Counter[LabelSource](), Counter[Outcome]()
    places = np.arange(width, dtype=float)

    def lines() -> Iterator[str]:
        for curve, step, length in _rows(setups()):
            crimp, samples = curve.load()
            # A row can outgrow the first reading's width only if a running press has changed the set-up.
            if length > width or not np.isfinite(samples).all():
                continue
            # The plant has the samples as their message rounded them, so the press's are rounded alike.
            samples = significant(samples, SAMPLE_DIGITS)
            if step != 1:
                samples = np.interp(places[:length] * step, np.arange(len(samples), dtype=float), samples)
            verdict, (label, source) = crimp.verdict, layout.label(crimp)
            sources[source] += 1
            outcomes[verdict.verdict] += 1
            padding = "," * (width - length)
            yield f"{layout.spell(crimp, label, source)},{sample_cells(samples)}{padding}"

    header = [*layout.columns, *(f"s{number + 1}" for number in range(width))]
    write_lines(output, header, progress(lines(), lengths.total()))
    shares = ", ".join(
        f"{sources[source]:,} {words}" for source, words in _SOURCES.items() if sources[source]
    )
    teach = outcomes[Outcome.TEACH]
    return f"{output}: {outcomes.total() - teach:,} judged crimps, and {teach:,} to teach: {shares}."


def _rows(setups: Iterable[SetupCurves]) -> Iterator[tuple[StoredCurve, float, int]]:
    """Each curve, the step at which it is resampled, and its length then.

    A press thins each stroke to fit its journal, but a file counts time in samples. So all of a set-up's
    come at the rate of its first. A teach-in that no judged crimp follows is left out: it was refused or
    given up, and may hold defects.
    """
    for teach_in, judged in setups:
        first = teach_in[0] if teach_in else None
        waiting = [row for curve in teach_in if first and curve and (row := _resampled(curve, first))]
        if len(waiting) < len(teach_in):
            continue
        for curve in judged:
            first = first or curve
            if row := _resampled(curve, first):
                yield from waiting
                waiting = []
                yield row


def _resampled(curve: StoredCurve, first: StoredCurve) -> tuple[StoredCurve, float, int] | None:
    step = curve.rate_hz / first.rate_hz if curve.rate_hz and first.rate_hz else 1
    if not step < curve.length < MAX_STRETCH * first.length * step:
        return None
    return curve, step, int((curve.length - 1) / step) + 1

"""A crimp against the limits of the reference, the tolerances and a model, and the verdict that follows."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct

from crimpwatch_shared.judge import reasons
from crimpwatch_shared.judge.reference import Comparison, Reference
from crimpwatch_shared.model.guard import Guard, Opinion
from crimpwatch_shared.trace import faults
from crimpwatch_shared.verdict import UNKNOWN, Notice, Outcome, Reason, Verdict

# A reject's score must stay above a half when a message rounds it.
_LEAST_REJECT_SCORE = 0.5001
_OK, _NOK = Outcome.OK, Outcome.NOK  # Looking up an enum's member is slow.


class Weighed(Struct, eq=False, gc=False):
    seen: Comparison
    opinion: Opinion | None
    used: float
    """The largest share of any limit that the crimp takes up. Over 1 rejects it."""
    stop: Notice | None = None
    """Why it is rejected for the sake of the crimps before it."""


class Scales(Struct, frozen=True):
    """What a crimp is weighed against. Nothing here learns."""

    reference: Reference
    guard: Guard | None
    limit: float
    """In spreads of the reference."""
    tolerances: tuple[float, float]

    def measure(self, vectors: np.ndarray) -> Iterator[tuple[Comparison, Any]]:
        """What `weigh` needs of each crimp. It holds until something is learnt."""
        measured = self.guard.measure(vectors) if self.guard else repeat(None)
        return zip(self.reference.compare(vectors), measured, strict=False)

    def weigh(self, seen: Comparison, measured: Any, tightened: int | None = None) -> Weighed:
        opinion = self.guard.weigh(measured, tightened) if self.guard else None
        by_reference, by_model = seen.worst_z / self.limit, opinion.used if opinion else 0.0
        by_tolerances = seen.measures.tolerance_used(self.tolerances) if seen.measures else 0.0
        is_finite = by_reference + by_model + by_tolerances < math.inf
        return Weighed(seen, opinion, max(by_reference, by_model, by_tolerances) if is_finite else math.nan)

    def weigh_one(self, vector: np.ndarray) -> Weighed:
        return self.weigh(*next(self.measure(vector[None])))

    def verdicts(self, crimps: Sequence[Weighed]) -> list[Verdict]:
        """The model names all the rejects at once, which takes little longer than naming one."""
        rejects = [crimp.opinion for crimp in crimps if crimp.used > 1 and crimp.opinion]
        defects = iter(self.guard.name(rejects) if self.guard and rejects else ())
        return [self._verdict(crimp, next(defects, None) if crimp.used > 1 else None) for crimp in crimps]

    def _verdict(self, crimp: Weighed, defect: str | None) -> Verdict:
        seen, score = crimp.seen, crimp.used / (crimp.used + 1)
        curve = self.reference.form.curve(seen.vector)
        if (stop := crimp.stop) and stop.reason:
            defect = stop.reason.values.get("defect", UNKNOWN)
            causes, zone = (stop.reason,), reasons.worst_zone(seen)
            return Verdict(_NOK, defect, _LEAST_REJECT_SCORE, causes, zone, curve, (stop,), seen.measures)
        if crimp.used <= 1:
            return Verdict(_OK, None, score, (), None, curve, (), seen.measures)
        if math.isnan(score):
            return Verdict(Outcome.UNDECIDED, reasons=(faults.NON_FINITE,))
        score, why, zone = max(score, _LEAST_REJECT_SCORE), self._why(seen, defect), reasons.worst_zone(seen)
        return Verdict(_NOK, defect or UNKNOWN, score, why, zone, curve, (), seen.measures)

    def _why(self, seen: Comparison, defect: str | None) -> tuple[Reason, ...]:
        found = reasons.of_residuals(seen, self.reference.form.checks, self.limit)
        if seen.measures and seen.measures.tolerance_used(self.tolerances) > 1:
            found += reasons.of_tolerances(seen.measures, self.tolerances)
        return (*found, reasons.of_defect(defect)) if defect else tuple(found)

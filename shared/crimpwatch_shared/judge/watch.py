"""Judging in a set-up that has its reference: the limits, the tolerances, shifts, and what is learnt."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from crimpwatch_shared.budget import CLEARLY_GOOD_Z, LIMIT_SCORE, score, z_limit
from crimpwatch_shared.features import STRAND_DIP, flank_dip
from crimpwatch_shared.judge import reasons
from crimpwatch_shared.judge.reference import Comparison, Reference
from crimpwatch_shared.judge.sensitivity import RUN_LEANING, Sensitivity
from crimpwatch_shared.judge.shift import Evidence, ShiftWatch
from crimpwatch_shared.model.guard import Guard, Opinion
from crimpwatch_shared.trace import faults
from crimpwatch_shared.verdict import UNKNOWN, Notice, Outcome, Verdict

# Crimps are learnt a few at a time. That is cheaper, and a run can still be dropped when it shows itself.
_MOST_UNLEARNT = 8
# So many crimps are measured at once. What was measured past one that causes learning is measured again.
_MEASURED_AHEAD = 32
# With no filter for strands, leaning is measured as if the flank had a limit of its own, of so many spreads.
_FLANK_LIMIT = 4.5
# A reject's score must stay above the limit when a message rounds it.
_LEAST_REJECT_SCORE = 0.5001


class Weighed(msgspec.Struct, eq=False):
    seen: Comparison
    opinion: Opinion | None
    score: float
    """The worst of the tolerances, the reference and the model; a half is the limit."""
    stop: Notice | None = None
    """Why the crimp is rejected for the sake of those before it."""


class Watch:
    def __init__(
        self,
        reference: Reference,
        guard: Guard | None,
        rate: float,
        tolerances: tuple[float, float],
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        self.reference, self.guard, self._tolerances = reference, guard, tolerances
        self.limit = max(z_limit(rate, len(reference.spread)), guard.reference_limit if guard else 0)
        """In spreads of the reference."""
        self._checks = () if self._model_sees_strands() else reference.form.falls_with_strands
        self._defects = (*(guard.defects if guard else ()), *(UNKNOWN for _ in self._checks))
        self._model_defects, stored = len(self._defects) - len(self._checks), stored or {}
        evidence = msgspec.convert(stored.get("evidence", ()), list[Evidence])
        self._shifts = ShiftWatch(
            evidence if len(evidence) == len(self._defects) else [Evidence() for _ in self._defects]
        )
        self._unlearnt = [np.array(vector) for vector in stored.get("batch", ())]
        self._sensitivity: Sensitivity | None = None
        self.learnt: np.ndarray | None = None
        """The crimps that the latest verdict caused to be learnt."""

    def __call__(self, vectors: np.ndarray) -> list[Verdict]:
        """The verdicts on the set-up's next crimps."""
        crimps: list[Weighed] = []
        while len(crimps) < len(vectors):
            for seen, measured in self._measure(vectors[len(crimps) :][:_MEASURED_AHEAD], self.guard):
                crimps.append(self._take(seen, measured))
                if self.learnt is not None:
                    break
        return self.verdicts(crimps, self.guard)

    def skip(self) -> None:
        """A stroke came that could not be judged."""
        self._shifts.skip()

    def weigh(self, vectors: np.ndarray, guard: Guard | None) -> Weighed:
        """One crimp by itself."""
        return self._weigh(*next(self._measure(vectors, guard)), guard, None)

    def verdicts(self, crimps: Sequence[Weighed], guard: Guard | None) -> list[Verdict]:
        rejects = [crimp.opinion for crimp in crimps if crimp.score > LIMIT_SCORE and crimp.opinion]
        defects = iter(guard.name(rejects) if guard and rejects else ())
        return [
            self._verdict(crimp, next(defects, None) if crimp.score > LIMIT_SCORE else None)
            for crimp in crimps
        ]

    @property
    def sensitivity(self) -> Sensitivity | None:
        """As it is after the teach-in or a restart, and again once the spread has doubled its crimps."""
        level = self.reference.form.curve(self.reference.level)
        if self._sensitivity is None and level is not None:
            self._sensitivity = Sensitivity.of(
                level,
                rejects=lambda curve: self.weigh(curve[None], self.guard).score > LIMIT_SCORE,
                leans=lambda curve: max(self._leanings(self.weigh(curve[None], self.guard))) > RUN_LEANING,
            )
        return self._sensitivity

    def as_dict(self) -> dict[str, Any]:
        return {
            "evidence": msgspec.to_builtins(self._shifts.evidence),
            "batch": [vector.tolist() for vector in self._unlearnt],
        }

    def _weigh(self, seen: Comparison, measured: Any, guard: Guard | None, tightened: int | None) -> Weighed:
        opinion = guard.weigh(measured, tightened) if guard else None
        by_reference = score(seen.worst_z, self.limit)
        by_tolerances = score(seen.measures.tolerance_used(self._tolerances), 1) if seen.measures else 0.0
        by_model = opinion.score if opinion else 0.0
        is_finite = not math.isnan(by_reference + by_tolerances + by_model)
        return Weighed(seen, opinion, max(by_reference, by_tolerances, by_model) if is_finite else math.nan)

    def _measure(self, vectors: np.ndarray, guard: Guard | None) -> Iterator[tuple[Comparison, Any]]:
        measured = guard.measure(vectors) if guard else repeat(None)
        return zip(self.reference.compare(vectors), measured, strict=False)

    def _take(self, seen: Comparison, measured: Any) -> Weighed:
        """Weigh the next crimp, add it to the evidence of shifts, and learn from it if it is clearly good."""
        running, self.learnt = self._shifts.running, None
        tightened = None if running is None or running >= self._model_defects else running
        crimp = self._weigh(seen, measured, self.guard, tightened)
        if math.isnan(crimp.score):
            self.skip()
            return crimp
        passed = crimp.score <= LIMIT_SCORE
        shifted = self._shifts.add(self._leanings(crimp), passed=passed)
        if shifted is not None:
            suspects = self._shifts.evidence[shifted].strokes
            reason = reasons.of_shift(self._defects[shifted], suspects)
            crimp.stop = Notice("shift", reason.sentence, reason, suspects)
        elif self._shifts.paused:
            del self._unlearnt[-1:]  # The crimps that began the run may still wait to be learnt.
        elif passed and self._is_clearly_good(crimp) and self._learn(seen.vector):
            crimp.stop = Notice("tool_wear", reasons.DRIFT.sentence, reasons.DRIFT, 1)
        return crimp

    def _verdict(self, crimp: Weighed, defect: str | None) -> Verdict:
        """`defect` is the model's name for a reject."""
        seen, stop, curve = crimp.seen, crimp.stop, self.reference.form.curve(crimp.seen.vector)
        if stop and stop.reason:
            defect, zone = stop.reason.values.get("defect", UNKNOWN), reasons.worst_zone(seen)
            return Verdict(
                Outcome.NOK, defect, _LEAST_REJECT_SCORE, (stop.reason,), zone, curve, (stop,), seen.measures
            )
        if crimp.score <= LIMIT_SCORE:
            return Verdict(Outcome.OK, None, crimp.score, (), None, curve, (), seen.measures)
        if math.isnan(crimp.score):
            return Verdict(Outcome.UNDECIDED, reasons=(faults.NON_FINITE,))
        found = reasons.of_residuals(seen, self.reference.form.checks, self.limit)
        if seen.measures:
            found += reasons.of_tolerances(seen.measures, self._tolerances)
        if defect:
            found.append(reasons.of_defect(defect))
        worst, zone = max(_LEAST_REJECT_SCORE, crimp.score), reasons.worst_zone(seen)
        return Verdict(Outcome.NOK, defect or UNKNOWN, worst, tuple(found), zone, curve, (), seen.measures)

    def _model_sees_strands(self) -> bool:
        """Whether a dip in the flank is like any defect that the model watches."""
        guard, level = self.guard, self.reference.form.curve(self.reference.level)
        if guard is None or level is None or not guard.defects:
            return False
        (measured,) = guard.measure((level - STRAND_DIP * flank_dip(level))[None])
        return guard.name([guard.weigh(measured, None)]) != [UNKNOWN]

    def _leanings(self, weighed: Weighed) -> list[float]:
        """Toward each defect that the model knows, and toward missing strands if those are not among them."""
        known = weighed.opinion.leanings if weighed.opinion else []
        if not self._checks:
            return known
        return known + [-weighed.seen.z_scores.item(index) / _FLANK_LIMIT for index in self._checks]

    def _is_clearly_good(self, weighed: Weighed) -> bool:
        doubted = weighed.opinion is not None and weighed.opinion.doubted
        return not doubted and weighed.seen.worst_z <= CLEARLY_GOOD_Z

    def _learn(self, vector: np.ndarray) -> bool:
        """Returns whether the reference has just drifted to its bound."""
        reference = self.reference
        if reference.worn:
            return False
        self._unlearnt.append(vector)
        if len(self._unlearnt) < learnt_at_once(reference):
            return False
        self.learnt, self._unlearnt, followed = np.array(self._unlearnt), [], reference.followed
        reference.follow(self.learnt, self._tolerances)
        if self.guard:
            self.guard.learn(self.learnt, reference.level, reference.level_crimps)
            reference.worn |= self.guard.has_drifted()
        if followed.bit_length() < reference.followed.bit_length():
            self._sensitivity = None
        return reference.worn


def learnt_at_once(reference: Reference) -> int:
    """A young reference has the most to learn, and so learns soonest."""
    return min(2 + reference.followed // 4, _MOST_UNLEARNT)

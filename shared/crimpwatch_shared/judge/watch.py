"""Judging in a set-up that has its reference, crimp after crimp: shifts, and what is learnt."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from crimpwatch_shared.budget import CLEARLY_GOOD_Z, z_limit
from crimpwatch_shared.features import STRAND_DIP, flank_dip
from crimpwatch_shared.judge import reasons
from crimpwatch_shared.judge.reference import Reference
from crimpwatch_shared.judge.sensitivity import Sensitivity
from crimpwatch_shared.judge.shift import Evidence, ShiftWatch
from crimpwatch_shared.judge.weighing import Scales, Weighed
from crimpwatch_shared.model.guard import Guard
from crimpwatch_shared.verdict import UNKNOWN, Notice, Verdict

# With no filter for strands, leaning is measured as if the flank had a limit of its own, of so many spreads.
_FLANK_LIMIT = 4.5


class Watch:
    def __init__(
        self,
        reference: Reference,
        guard: Guard | None,
        rate: float,
        tolerances: tuple[float, float],
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        self.reference, self.guard = reference, guard
        limit = max(z_limit(rate, len(reference.spread)), guard.reference_limit if guard else 0)
        self.scales = Scales(reference, guard, limit, tolerances)
        self._checks = () if self._model_sees_strands() else reference.form.falls_with_strands
        self._defects = (*(guard.defects if guard else ()), *(UNKNOWN for _ in self._checks))
        stored = stored or {}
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
        for seen, measured in self.reference.in_turn(vectors, self.scales.measure):
            crimps.append(crimp := self.scales.weigh(seen, measured, self._shifts.running))
            self._take(crimp)
        return self.scales.verdicts(crimps)

    def skip(self) -> None:
        """A stroke came that could not be judged."""
        self._shifts.skip()

    @property
    def sensitivity(self) -> Sensitivity | None:
        """As it is after the teach-in or a restart, and again once the spread has doubled its crimps."""
        if self._sensitivity is None and self.reference.form.curve(self.reference.level) is not None:
            self._sensitivity = Sensitivity.of(self.scales, self._leanings)
        return self._sensitivity

    def as_dict(self) -> dict[str, Any]:
        return {
            "evidence": msgspec.to_builtins(self._shifts.evidence),
            "batch": [vector.tolist() for vector in self._unlearnt],
        }

    def _take(self, crimp: Weighed) -> None:
        """Add the crimp to the evidence of shifts, and learn from it if it is clearly good."""
        self.learnt, passed = None, crimp.used <= 1
        if math.isnan(crimp.used):
            self.skip()
        elif (shifted := self._shifts.add(self._leanings(crimp), passed=passed)) is not None:
            suspects = self._shifts.evidence[shifted].strokes
            reason = reasons.of_shift(self._defects[shifted], suspects)
            crimp.stop = Notice("shift", reason.sentence, reason, suspects)
        elif self._shifts.paused:
            del self._unlearnt[-1:]  # The crimps that began the run may still wait to be learnt.
        elif passed and self._is_clearly_good(crimp) and self._learn(crimp.seen.vector):
            crimp.stop = Notice("tool_wear", reasons.DRIFT.sentence, reasons.DRIFT, 1)

    def _model_sees_strands(self) -> bool:
        """Whether a dip in the flank is like any defect that the model watches."""
        guard, level = self.guard, self.reference.form.curve(self.reference.level)
        if guard is None or level is None or not guard.defects:
            return False
        opinion = self.scales.weigh_one(level - STRAND_DIP * flank_dip(level)).opinion
        return opinion is not None and guard.name([opinion]) != [UNKNOWN]

    def _leanings(self, weighed: Weighed) -> list[float]:
        """Toward each defect that the model knows, and toward missing strands if those are not among them."""
        known = weighed.opinion.leanings if weighed.opinion else []
        if not self._checks:
            return known
        sizes, residuals = weighed.seen.z_sizes, weighed.seen.residuals
        return known + [
            math.copysign(sizes[index] / _FLANK_LIMIT, -residuals[index]) for index in self._checks
        ]

    def _is_clearly_good(self, weighed: Weighed) -> bool:
        doubted = weighed.opinion is not None and weighed.opinion.doubted
        return not doubted and weighed.seen.worst_z <= CLEARLY_GOOD_Z

    def _learn(self, vector: np.ndarray) -> bool:
        """Returns whether the reference has just drifted to its bound."""
        reference = self.reference
        if reference.worn:
            return False
        self._unlearnt.append(vector)
        if len(self._unlearnt) < reference.learnt_at_once:
            return False
        self.learnt, self._unlearnt, followed = np.array(self._unlearnt), [], reference.followed
        reference.follow(self.learnt, self.scales.tolerances)
        if self.guard:
            self.guard.learn(self.learnt, reference.level, reference.level_crimps)
            reference.worn |= self.guard.has_drifted()
        if followed.bit_length() < reference.followed.bit_length():
            self._sensitivity = None
        return reference.worn

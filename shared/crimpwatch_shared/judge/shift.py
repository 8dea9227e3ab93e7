"""Watches for a run of crimps that lean toward a defect by too little to reject any one of them.

It is Page's CUSUM, one for each defect: every crimp adds what its leaning has above a slack. A leaning
is 0 for a crimp at the level, and 1 for a crimp at the limit.
"""

from collections.abc import Sequence

import msgspec

SLACK = 0.4
"""About half of what one missing strand gives, and more than the level of good crimps usually wanders."""
# From the first sum on nothing is learnt. From the second the defect is taken to be running: stripping
# blades cut strands in runs. At the third a shift is raised, after some five crimps that lack a strand.
# One crimp adds at most 1 - SLACK, so a lone defect is no run.
_PAUSE, _RUNNING, _SHIFT = 0.5, 1.0, 2.0
# A crimp on the good side of the level brings the sum down to this, which ends a run at once.
_RECOVERING = 0.75
# Rejects are dealt with one by one. A shift needs so many crimps that leaned and yet passed.
_LEAST_PASSED = 3
# A shift that goes on is raised again after so many more of those.
_REMINDER = 100


class Evidence(msgspec.Struct):
    """That the crimps lean toward one defect."""

    total: float = 0.0
    strokes: int = 0
    """Since the total was last zero: these are the suspects."""
    passed: int = 0
    due: int = _LEAST_PASSED


class ShiftWatch:
    def __init__(self, evidence: list[Evidence]) -> None:
        self.evidence = evidence
        self._take_stock()

    def add(self, leanings: Sequence[float], *, passed: bool) -> int | None:
        """Take one crimp's leaning toward each defect. Returns the defect's index, if it raises a shift."""
        worst = max(leanings) if leanings else 0
        if worst <= SLACK and self._calm:
            return None
        raised = None
        for index, (evidence, leaning) in enumerate(zip(self.evidence, leanings, strict=True)):
            if leaning <= SLACK and not evidence.total:
                continue
            if passed or leaning == worst:  # A gross defect leans toward others too, but counts as its own.
                total = evidence.total + min(leaning, 1) - SLACK
                evidence.total = min(total, _SHIFT if leaning > 0 else _RECOVERING)
            if evidence.total <= 0:
                self.evidence[index] = Evidence()
                continue
            evidence.strokes += 1
            if passed and leaning > SLACK:
                evidence.passed += 1
                if evidence.total >= _SHIFT and evidence.passed >= evidence.due:
                    evidence.due, raised = evidence.passed + _REMINDER, index
        self._take_stock()
        return raised

    def skip(self) -> None:
        """Count a stroke that could not be judged among the suspects."""
        for evidence in self.evidence:
            evidence.strokes += bool(evidence.strokes)

    def _take_stock(self) -> None:
        highest, strongest = 0.0, None
        for index, evidence in enumerate(self.evidence):
            if evidence.total > highest:
                highest, strongest = evidence.total, index
        self._calm = not highest
        self.paused = highest >= _PAUSE
        """Whether the latest crimps may be a run of defects, from which nothing should be learnt."""
        self.running = strongest if highest >= _RUNNING else None
        """The index of the defect that is being made just now, if any."""

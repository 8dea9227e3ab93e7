"""What the report shows of curves: each against the teach-in of its own set-up."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from crimpwatch_shared.judge import Judge
from crimpwatch_trainer.evaluation.scorecard import Scorecard

_CURVES_A_CLASS = 40
"""More would only blacken the chart."""
_HEADROOM_CRIMPS = 2_000
"""Plenty for a median, and judged in a moment."""
_EMPTY_LABEL = re.compile(r"empty|(no|without|missing)[\W_]*(wire|conductor)$", re.IGNORECASE)
_EMPTY_PEAK = 0.5
"""Where no class is named as empty, a bad crimp under this share of the usual peak is taken for it."""


@dataclass(frozen=True)
class Overlay:
    """Curves and their set-up's reference, as shares of the reference's peak."""

    setup: int
    curves: np.ndarray
    low: np.ndarray
    level: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Headroom:
    share: float
    crimps: int
    labelled: bool
    """False where the crimps only look empty."""
    least: float = 0.35
    """With less, no force monitor sees missing strands."""


@dataclass(frozen=True)
class CurveEvidence:
    scorecard: Scorecard

    def of_class(self, label: str) -> Overlay | None:
        """An even sample, from the set-up that has most of the class."""
        indices = self.scorecard.indices[self.scorecard.labels == label]
        setups = self.scorecard.crimps.setups[indices]
        samples = (
            _evenly(indices[setups == setup], _CURVES_A_CLASS) for setup, _ in Counter(setups).most_common()
        )
        return next(filter(None, map(self._overlay, samples)), None)

    def of_crimp(self, at: int) -> Overlay | None:
        return self._overlay(self.scorecard.indices[[at]])

    def headroom(self) -> Headroom | None:
        """The share of peak force that a crimp without wire loses, if there are such crimps."""
        card = self.scorecard
        named = [label for label in set(card.labels[card.bad]) if _EMPTY_LABEL.search(label)]
        indices = _evenly(card.indices[np.isin(card.labels, named) if named else card.bad], _HEADROOM_CRIMPS)
        setups, peaks = card.crimps.setups[indices], list[float]()
        for setup in np.unique(setups):
            if found := self._overlay(indices[setups == setup]):
                peaks += [peak for peak in found.curves.max(axis=1) if named or peak < _EMPTY_PEAK]
        return Headroom(1 - float(np.median(peaks)), len(peaks), bool(named)) if peaks else None

    def _overlay(self, indices: np.ndarray) -> Overlay | None:
        """Of these crimps of one set-up; None if its teach-in is refused or none of them has a curve."""
        crimps, judge = self.scorecard.crimps, Judge()
        setup = int(crimps.setups[indices[0]])
        for stroke in crimps.rows[self.scorecard.teach & (crimps.setups == setup)]:
            judge(stroke)
        band = judge.band()
        curves = [verdict.curve for verdict in map(judge, crimps.rows[indices]) if verdict.curve is not None]
        if band is None or not curves:
            return None
        peak = band[1].max()
        return Overlay(setup, np.array(curves) / peak, *(line / peak for line in band))


def _evenly(indices: np.ndarray, most: int) -> np.ndarray:
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).astype(int)]

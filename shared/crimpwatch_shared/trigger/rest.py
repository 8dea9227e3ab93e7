"""Following the signal between strokes, to keep its baseline, its noise and its droop up to date."""

import math
from collections import deque
from dataclasses import replace
from statistics import median_low

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crimpwatch_shared.trigger import baseline
from crimpwatch_shared.trigger.baseline import Baseline, deviation
from crimpwatch_shared.trigger.excursion import Shape
from crimpwatch_shared.trigger.tape import Ticks

OLDEST_S = 1.2
"""A quick press leaves little rest, so a fit gathers it from several cycles, as far back as this."""
_FIT_S = 0.25
"""The rest that a fit takes: enough to predict the hum's phase to the end of a stroke."""
_FIT_SPANS = 2.5
"""On a slow press it takes more, so that a blip is still a small part of it."""
_SHORTEST_FIT_S = 0.1
"""With less, a fit has no slope, so the earlier baseline is the better one."""
_MOST_STRETCHES = 20
"""Of rest, within OLDEST_S: strokes and blips lie 60 ms or more apart."""
_POOR_FIT = 3
"""A fit that leaves this many times the noise has taken force for rest."""
_SHORTEST_SIDE_S = 0.02
"""Droop is measured from the rest before and after a stroke, and needs this much of each."""
_NOISE_REACH = 4
"""In standard deviations: noise that has been through a median does not go so far."""
_HUM_LEFT = 0.3
"""Mains frequency wanders, so predicted hum drifts out of phase, and may leave this share of itself."""
_ROUNDING = 1e-12
"""As a share of the level: what arithmetic alone adds to a signal that has no noise."""
_RECENT_FITS = 5
"""The noise is the median of so many fits, so that one which took in a blip does not move it."""
_SEED_SHARE, _SHORTEST_SEED = 0.1, 4
"""Listening starts from a stretch of this share of what was heard, and of enough ticks to have a spread."""
_WIDENINGS = 2
"""It is then fitted again so often. Each fit predicts further, and so recognises more of the rest."""
_AS_QUIET = 1.3
"""Two measures of the same noise differ by less than this factor."""
_LEAD_SPANS, _LEAD_S = 0.4, 0.02
"""A little force lies this far before a stroke's start, which is therefore no rest."""
_LEAD_PAUSES = 0.35
"""On a quick press the lead is cut to this share of the pause, so that some rest is left."""


class Rest:
    baseline: Baseline
    noise: float
    unsteadiness: float
    """How far from the baseline the signal may go with no force."""

    def __init__(self, ticks: Ticks, begin: int, end: int, droop: float) -> None:
        """Finds the rest among the ticks from `begin` to `end`, which may well begin with a stroke."""
        self._ticks = ticks
        self.since = begin
        """The first tick of the present stretch of rest."""
        self._earlier: deque[range] = deque(maxlen=_MOST_STRETCHES)
        self._misses: deque[float] = deque(maxlen=_RECENT_FITS)

        seed = _first_quiet_stretch(ticks.values[begin:end])
        self._adopt(baseline.fit(ticks, begin + np.flatnonzero(seed), droop, None))
        for _ in range(_WIDENINGS):
            loud = np.abs(self.baseline.forces(ticks, begin, end)) > self.unsteadiness
            reach = ticks.count(_LEAD_S)
            near_force = np.convolve(loud, np.ones(2 * reach + 1))[reach:-reach] > 2 * ticks.median_reach
            at_rest = begin + np.flatnonzero(seed | ~near_force)
            self._misses.clear()
            self._adopt(baseline.fit(ticks, at_rest, droop, self.baseline.hum))

    def end_before(self, start: int, span: float) -> int:
        """Where the rest ends, if a stroke of this span starts at the tick `start`."""
        lead = max(_LEAD_SPANS * span, _LEAD_S * self._ticks.hz)
        return start - math.ceil(min(lead, _LEAD_PAUSES * max(0, start - self.since)))

    def interrupt(self, shape: Shape) -> None:
        self._earlier.append(range(self.since, self.end_before(shape.onset, shape.outline.span)))
        self.since = shape.tail_end

    def step(self, now: int, height: float) -> None:
        """The level has moved by `height` and stays there, so earlier rest says nothing any more."""
        self.baseline = replace(self.baseline, level=self.baseline.level + height)
        self._earlier.clear()
        self.since = now

    def still_fits(self, end: int) -> bool:
        """Whether the baseline is recent, and predicted the latest rest about as well as a new fit would."""
        begin = end - self._ticks.count(_FIT_S)
        if begin < self.since or end - self.baseline.origin > OLDEST_S * self._ticks.hz:
            return False
        misses = self.baseline.forces(self._ticks, begin, end)
        return (
            1 / _AS_QUIET < math.sqrt(misses.dot(misses) / len(misses)) / (self.noise or math.inf) < _AS_QUIET
        )

    def refit(self, end: int, droop: float, span: float) -> None:
        """Fit the latest rest before the tick `end`, if there is enough, for strokes of this span."""
        at_rest = self._latest(end, span)
        needed_s = _SHORTEST_FIT_S if droop == self.baseline.droop else _SHORTEST_SIDE_S
        if len(at_rest) >= self._ticks.count(needed_s):
            misses = self._forces(at_rest)
            fitted = baseline.fit(self._ticks, at_rest, droop, self.baseline.hum, _ordinary(misses))
            self._adopt(fitted, deviation(np.abs(misses)) if droop == self.baseline.droop else 0.0)

    def measure_droop(self, stroke: Shape, begin: int, end: int) -> float | None:
        """From the rest before a stroke and the ticks from `begin` to `end`, if those too are rest."""
        before = self._latest(self.end_before(stroke.onset, stroke.outline.span), stroke.outline.span)
        sides = (
            before[before >= end - self._ticks.count(OLDEST_S)],
            np.arange(max(begin, stroke.tail_end), end),
        )
        if min(map(len, sides)) < self._ticks.count(_SHORTEST_SIDE_S):
            return None
        trusted = np.concatenate([_ordinary(self._forces(side)) for side in sides])
        fitted = baseline.fit(self._ticks, np.concatenate(sides), None, self.baseline.hum, trusted)
        left = np.abs(fitted.forces(self._ticks, sides[1].item(0), end))
        return fitted.droop if max(fitted.noise, deviation(left)) <= _POOR_FIT * self.noise else None

    def _adopt(self, fitted: Baseline, miss: float = 0.0) -> None:
        """`miss` is how far the baseline before it was from the same ticks, which takes in any wandering."""
        self.baseline = fitted
        self._misses.append(max(miss, fitted.noise, _ROUNDING * abs(fitted.level)))
        self.noise = median_low(self._misses)
        hum = fitted.hum.amplitude if fitted.hum else 0
        self.unsteadiness = _NOISE_REACH * self.noise + _HUM_LEFT * hum

    def _latest(self, end: int, span: float) -> np.ndarray:
        oldest, stretches = end - self._ticks.count(OLDEST_S), [*self._earlier, range(self.since, end)]
        recent = [np.arange(max(oldest, r.start), min(end, r.stop)) for r in stretches if r.stop > oldest]
        return np.concatenate(recent)[-max(self._ticks.count(_FIT_S), int(_FIT_SPANS * span)) :]

    def _forces(self, at_rest: np.ndarray) -> np.ndarray:
        first = at_rest.item(0)
        return self.baseline.forces(self._ticks, first, at_rest.item(-1) + 1)[at_rest - first]


def _first_quiet_stretch(heard: np.ndarray) -> np.ndarray:
    """A mask. The first is taken, since droop has not yet moved the level there."""
    length = max(_SHORTEST_SEED, int(_SEED_SHARE * len(heard)))
    stretches = sliding_window_view(heard, length)
    spreads = np.abs(stretches - np.sort(stretches)[:, length // 2, None]).mean(axis=1)
    first = int(np.argmax(spreads <= _AS_QUIET * spreads.min()))
    return (np.arange(len(heard)) - first) // length == 0


def _ordinary(misses: np.ndarray) -> np.ndarray:
    """Which ticks the earlier baseline missed by about as much as most: those that hold no blip."""
    errors = np.abs(misses - middle(misses))
    return errors <= _NOISE_REACH * deviation(errors)


def middle(values: np.ndarray) -> float:
    """A median, several times as quick as numpy's, which also loads its masked arrays."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])

"""What the sensor would read with no force on it: a level, its drift, droop and mains hum.

A charge amplifier leaks, so its output sinks in proportion to all that it has put out so far: that is
droop. Between strokes the signal is therefore

    level + slope * time - droop * (running sum of the signal) + hum

which is linear in its unknowns, and is fitted by least squares. Time is counted in ticks throughout.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from crimpwatch_shared.trigger.tape import Ticks

MAINS_HZ = (50.0, 60.0)
_HARMONICS = 3
"""Rectifiers add the second, and transformers and motors the third."""
_HIGHEST_HARMONIC = 0.45
"""As a share of the tick rate. Nearer to a half, a wave's cosine and sine cannot be told apart."""
_MAINS_WANDER = 0.02
"""Public grids stay within 1% of their frequency, and generators within about 2%."""
_SHORTEST_FOR_HUM_S = 0.04
"""Two cycles of the mains: hum cannot be told from drift in less."""
_SHORTEST_FOR_TRENDS_S = 0.1
"""A slope, or a change of the hum's frequency, taken from less would be mostly noise."""
_CLEAR_HUM = 5
"""In standard errors. Taking off a hum that is not clearly there would put one in."""
_OUTLIER = 3.5
"""In standard deviations. Spikes and small blips lie beyond it, and are left out of the fit."""
_TRIMMING_ROUNDS = 5
"""At most, which bounds the time of a fit that does not settle."""
_AHEAD_S = 0.5
"""The baseline is worked out so far ahead at once, as each call to numpy costs more than its arithmetic."""
_SETTLED = 0.01
"""Trimming stops once it changes no more than this share of the ticks."""
_COLOURED = 1.3
"""Hum that the fit lacks leaves a residual that is this much wider than its steps from tick to tick."""
_COARSE_HZ = 10 * max(MAINS_HZ)
"""With under ten ticks in a cycle, the steps of hum are as wide as those of noise, and cannot show it."""
_TAME_PERCENT, _TAME_DEVIATIONS = 70, 1.04
"""So much of normal noise stays within so many standard deviations."""
_RIDGE, _LEAST_RIDGE = 1e-13, 1e-300
"""Just enough to keep the equations solvable where a column repeats another, or is empty."""


@dataclass(frozen=True, eq=False)
class Hum:
    turn: float
    """Radians a tick."""
    origin: float
    phasors: np.ndarray
    """Each harmonic's amplitude and phase at the tick `origin`."""

    @property
    def amplitude(self) -> float:
        return sum(map(abs, self.phasors.tolist()))

    def over(self, begin: int, end: int, samples_per_tick: int = 1) -> np.ndarray:
        """The hum in these ticks, or in each of their samples."""
        turns = 1j * self.turn * np.arange(1, len(self.phasors) + 1)
        in_ticks = np.exp((np.arange(begin, end) - self.origin)[:, None] * turns)
        if samples_per_tick == 1:
            return (in_ticks @ self.phasors).real
        within = np.exp(turns[:, None] * ((np.arange(samples_per_tick) + 0.5) / samples_per_tick - 0.5))
        # A tick is a mean, which is a little smaller than the wave in its middle.
        return (in_ticks @ (within * (self.phasors / within.mean(axis=1))[:, None])).real.ravel()


@dataclass(eq=False)
class Baseline:
    origin: float
    level: float
    slope: float
    droop: float
    """One over the amplifier's time constant."""
    hum: Hum | None
    noise: float
    """The standard deviation of what the fit leaves."""
    _predicted: np.ndarray = field(default_factory=lambda: np.empty(0), init=False)
    """All but the droop, which depends on the signal still to come."""
    _predicted_from: int = field(default=0, init=False)

    def levels(self, ticks: Ticks, begin: int, end: int) -> np.ndarray:
        """The baseline without its hum."""
        levels = self._trend(begin, end)
        return levels - self.droop * ticks.sums[begin:end] if self.droop else levels

    def forces(self, ticks: Ticks, begin: int, end: int) -> np.ndarray:
        """How far the signal is from the baseline, with the sensor's own polarity."""
        if begin < self._predicted_from or end > self._predicted_from + len(self._predicted):
            ahead = end + ticks.count(_AHEAD_S)
            hum = self.hum.over(begin, ahead) if self.hum else 0
            self._predicted, self._predicted_from = self._trend(begin, ahead) + hum, begin
        first = begin - self._predicted_from
        forces = ticks.values[begin:end] - self._predicted[first : first + end - begin]
        return forces + self.droop * ticks.sums[begin:end] if self.droop else forces

    def _trend(self, begin: int, end: int) -> np.ndarray:
        return self.level + self.slope * (np.arange(begin, end) - self.origin)


def fit(
    ticks: Ticks,
    at_rest: np.ndarray,
    droop: float | None,
    earlier: Hum | None,
    trusted: np.ndarray | None = None,
) -> Baseline:
    """The baseline of the ticks numbered `at_rest`, of which the first fit uses those that are `trusted`.

    With a `droop` of None, that is fitted too, which takes rest on both sides of a stroke.
    """
    trusted = np.ones(len(at_rest), bool) if trusted is None else trusted
    best, steps = _fit_at(ticks, at_rest, droop, earlier.turn if earlier else 0.0, trusted)
    if best.noise > _COLOURED * steps or (not best.hum and ticks.hz < _COARSE_HZ):
        others = [_fit_at(ticks, at_rest, droop, turn, trusted)[0] for turn in _mains_turns(ticks.hz)]
        best = min([best, *others], key=lambda baseline: baseline.noise)
    return best


def deviation(errors: np.ndarray) -> float:
    """The standard deviation of noise with these sizes, even if a quarter of them are wild."""
    rank = len(errors) * _TAME_PERCENT // 100
    return float(np.partition(errors, rank)[rank]) / _TAME_DEVIATIONS


def _mains_turns(tick_hz: float) -> list[float]:
    return [2 * math.pi * hz / tick_hz for hz in MAINS_HZ]


def _fit_at(
    ticks: Ticks, at_rest: np.ndarray, droop: float | None, turn: float, trusted: np.ndarray
) -> tuple[Baseline, float]:
    """With hum of about `turn` radians a tick, or none for 0. Also gives the noise from tick to tick."""
    first, end = at_rest.item(0), at_rest.item(-1) + 1
    values, sums = ticks.values[first:end][at_rest - first], ticks.sums[first:end][at_rest - first]
    origin = float(np.add.reduce(at_rest)) / len(at_rest)
    times, long_enough = at_rest - origin, end - first >= _SHORTEST_FOR_TRENDS_S * ticks.hz
    has_hum = turn and len(at_rest) >= _SHORTEST_FOR_HUM_S * ticks.hz
    orders = min(_HARMONICS, int(2 * math.pi * _HIGHEST_HARMONIC / turn)) if has_hum else 0

    # Level, slope and droop; then a cosine and a sine for the frequency's error, and for each harmonic.
    # A column of zeros leaves its term out.
    columns = np.zeros((len(at_rest), 3 + 2 * (1 + orders)))
    columns[:, 0] = 1
    if long_enough or droop != 0:
        columns[:, 1] = times
    if droop is None:
        columns[:, 2] = sums[0] - sums
    if orders:
        waves = columns[:, 3:].view(complex)
        waves[:, 1:] = np.exp(times[:, None] * (-1j * turn * np.arange(1, orders + 1)))
        if long_enough:  # A wave whose phase moves along the window is one of another frequency.
            waves[:, 0] = times * waves[:, 1]

    targets = values - values[0] + (droop or 0.0) * (sums - sums[0])
    terms, residuals, noise = _trimmed_least_squares(columns, targets, trusted)
    droop = terms.item(2) if droop is None else droop
    level = values.item(0) + terms.item(0) + droop * sums.item(0)
    hum = _hum(terms[3:].view(complex), turn, origin, noise * math.sqrt(2 / len(at_rest)), ticks.hz)
    steps = deviation(np.abs(residuals[1:] - residuals[:-1])) / math.sqrt(2)
    return Baseline(origin, level, terms.item(1), droop, hum, noise), steps


def _hum(terms: np.ndarray, turn: float, origin: float, standard_error: float, hz: float) -> Hum | None:
    """`terms` are the fundamental's change a tick, and then each harmonic's phasor."""
    phasors = np.where(np.abs(terms[1:]) > _CLEAR_HUM * standard_error, terms[1:], 0)
    if not phasors.any():
        return None
    if phasors[0]:
        mains = min(_mains_turns(hz), key=lambda near: abs(near - turn))
        turn += float((terms[0] / phasors[0]).imag)
        turn = min(max(turn, (1 - _MAINS_WANDER) * mains), (1 + _MAINS_WANDER) * mains)
    return Hum(turn, origin, phasors)


def _trimmed_least_squares(
    columns: np.ndarray, targets: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The terms, the residuals and the noise of a fit that outliers do not pull."""
    for _ in range(_TRIMMING_ROUNDS):
        weighted = columns.T * kept
        products = weighted @ columns
        products.flat[:: len(products) + 1] = products.diagonal() * (1 + _RIDGE) + _LEAST_RIDGE
        terms = np.linalg.solve(products, weighted @ targets)
        residuals = targets - columns @ terms
        errors = np.abs(residuals)
        noise = deviation(errors)
        inliers = errors <= _OUTLIER * noise
        if np.count_nonzero(inliers != kept) <= _SETTLED * len(kept):
            break
        kept = inliers
    return terms, residuals, noise

"""A made-up press, for the demo and for tests.

Its curves are drawn and follow from no physics. Missing strands and insulation have the size and shape that
they have in real crimps; the other defects are guesses. They prove no accuracy, and
nothing shows that a real press would feel oxidation at all.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from crimpwatch_shared.features import STRAND_DIP, flank_dip
from crimpwatch_shared.playback import play

GOOD = "ok"
DEFECTS = ("deformed", "too_deep", "too_shallow", "oxidised", "missing_strand", "insulation", "no_wire")
SAMPLES = 200
OPENING = 10
"""The good crimps that open each set-up: enough for a teach-in, with some to spare."""

_TIME = np.linspace(0, 1, SAMPLES)
# The humps that make up a good stroke, as shares of its time: where each is highest, and how far it reaches.
_BOTTOM, _TERMINAL_REACH, _WIRE_REACH = 0.66, 0.16, 0.23
_WINGS_AT, _WINGS_REACH = 0.17, 0.07
# The frame lets go more abruptly than a bell curve, whose power is 2.
_RELEASE_POWER = 2.6
# A press drifts slowly: each crimp keeps this share of the drift so far, and adds a step of this deviation.
_DRIFT_KEPT, _DRIFT_STEP = 0.998, 0.0006
# Deviations from one crimp to the next: of the stroke's timing, and of a sample as a share of the peak.
_JITTER, _NOISE = 0.004, 0.001


class Press:
    """One set-up of the press. The seed sets its level and shape, and everything that follows."""

    def __init__(self, seed: int | np.random.SeedSequence = 0) -> None:
        self._random = np.random.default_rng(seed)
        # Volts at the peak, then the wings' force and the wire's share of the peak.
        spread = self._random.lognormal(0, [0.06, 0.04, 0.02])
        self._level, self._wings, self._wire = spread * [4.0, 0.1, 0.55]
        self._drift = 0.0

    def crimp(self, label: str = GOOD, severity: float | None = None) -> np.ndarray:
        """The next crimp, in volts. `severity` runs from 0, slight, to 1, gross; by default it is drawn."""
        if label != GOOD and label not in DEFECTS:
            raise ValueError(f"the simulator knows no defect {label!r}; it knows {', '.join(DEFECTS)}")
        random = self._random
        severity = random.uniform() if severity is None else severity
        self._drift = _DRIFT_KEPT * self._drift + random.normal(0, _DRIFT_STEP)
        level, wings, wire, rise, speed = random.lognormal(0, [0.006, 0.02, 0.01, 0.006, 0.002])
        time = _BOTTOM + (_TIME - _BOTTOM + random.normal(0, _JITTER)) * speed
        wings, wire, depth, dip = wings * self._wings, wire * self._wire, 1.0, 0.0
        extra = np.zeros(SAMPLES)

        def between(slight: float, gross: float) -> float:
            return slight + severity * (gross - slight)

        match label:
            case "missing_strand":  # one strand, or two when gross
                dip = STRAND_DIP * between(1, 2)
            case "no_wire":
                wire = 0.0
            case "too_deep":
                depth, rise = between(1.08, 1.25), rise * between(1.02, 1.06)
            case "too_shallow":
                depth = between(0.91, 0.75)
            case "insulation":  # resists early, then flows away
                extra = between(0.07, 0.18) * _hump(time, random.normal(0.41, 0.015), 0.09)
                wire *= between(0.94, 0.72)
            case "deformed":  # a bent wing rolls in badly, then buckles
                wings *= between(0.65, 0.3)
                extra = -between(0.07, 0.2) * _hump(time, random.normal(0.52, 0.02), 0.05)
            case "oxidised":  # more friction wherever metal slides
                wings *= between(1.3, 1.7)
                extra = between(0.05, 0.12) * _hump(time, 0.5, 0.1) * (1 + 0.3 * np.sin(90 * time))

        spring_back = np.exp(-(np.abs((time - _BOTTOM) / _TERMINAL_REACH) ** _RELEASE_POWER))
        terminal = np.where(time < _BOTTOM, _hump(time, _BOTTOM, _TERMINAL_REACH), spring_back) * (
            1 - self._wire
        )
        strands = np.where(time < _BOTTOM, _hump(time, _BOTTOM, _WIRE_REACH * rise), spring_back) * wire
        force = wings * _hump(time, _WINGS_AT, _WINGS_REACH) + depth * (terminal + strands) + extra
        if dip:
            force -= dip * flank_dip(force)
        return self._level * (level * (1 + self._drift) * force + random.normal(0, _NOISE, SAMPLES))

    def run(self, defect_share: float, defects: Sequence[str] = DEFECTS) -> Iterator[tuple[np.ndarray, str]]:
        """Crimps and their labels without end, the first `OPENING` of them good."""
        for _ in range(OPENING):
            yield self.crimp(), GOOD
        while True:
            bad = len(defects) > 0 and self._random.uniform() < defect_share
            label = defects[int(self._random.integers(len(defects)))] if bad else GOOD
            yield self.crimp(label), label


def labelled(
    count: int,
    seed: int = 0,
    *,
    defect_share: float = 0.35,
    defects: Sequence[str] = DEFECTS,
    setups: int | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`count` crimps in order: their samples [count, SAMPLES], labels, and set-ups counted from 1.

    By default there is a set-up for each 100 crimps, and at most 50.
    """
    setups = min(50, max(1, count // 100)) if setups is None else setups
    numbers = np.arange(count) * setups // max(count, 1) + 1
    runs = [Press(child).run(defect_share, defects) for child in np.random.SeedSequence(seed).spawn(setups)]
    rows, labels = np.empty((count, SAMPLES)), []
    for index, number in enumerate(numbers):
        rows[index], label = next(runs[number - 1])
        labels.append(label)
    return rows, np.array(labels, dtype=str), numbers


def stream(
    rate_hz: float, seed: int = 0, *, defect_share: float = 0.1, period_ms: float = 1000
) -> Iterator[np.ndarray]:
    """The sensor of one set-up without end: a float32 chunk of `period_ms` for each crimp."""
    crimps = (samples for samples, _ in Press(seed).run(defect_share))
    return play(crimps, rate_hz, period_ms=period_ms, seed=seed)


def _hump(time: np.ndarray, centre: float, reach: float) -> np.ndarray:
    return np.exp(-(((time - centre) / reach) ** 2))

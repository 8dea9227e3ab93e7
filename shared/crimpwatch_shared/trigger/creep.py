"""Noticing a stroke so slow that the baseline follows it, as when a setter turns the press by hand."""

import math

import numpy as np

from crimpwatch_shared.trigger.rest import Rest, middle
from crimpwatch_shared.trigger.tape import Ticks

_DRIFT_PER_S = 0.01
"""As a share of the usual height. Warming up moves a sensor far more slowly; a hand, faster."""
_STROKE = 0.06
"""The level must get this far from where it rested: half the height of an empty stroke."""
_BACK, _BACK_S = 0.03, 0.4
"""The stroke is over once the level has been so near to where it rested, for so long."""
_STEP_S = 3.0
"""A level that stays somewhere else for this long is the new rest. The top of a turn does not last so."""
_MOTOR = 0.5
"""No hand swings the force by this share in a tenth of a second: the press is running again."""
LEVEL_S = 0.1
"""The level is a median over this long: whole cycles of both 50 and 60 Hz, so that hum does not move it."""
_BEFORE_REST, _BEFORE_MOTOR = 2, 3
"""Listening goes back by so many LEVEL_S: into known rest, or to before the stroke that showed the motor."""


class Creep:
    """Compares the level with where the signal has rested since the last stroke."""

    def __init__(self, ticks: Ticks) -> None:
        self._ticks = ticks
        self._resting: float | None = None
        self._recovery = self._droop = self._tick = self._leaked = 0.0

    def has_begun(self, rest: Rest, now: int, height: float) -> bool:
        """Follow the level up to the tick `now`. `height` is the usual stroke's."""
        begin = max(now - self._ticks.count(LEVEL_S), min(rest.since, now - 1))
        values, baseline = self._ticks.values[begin:now], rest.baseline
        level = middle(values - baseline.hum.over(begin, now) if baseline.hum else values)
        tick = (begin + now) / 2
        if self._resting is None:
            self._resting, self._tick, self._droop = level, tick, baseline.droop
            if baseline.droop:  # The sensor is recovering from the last stroke, at a rate that dies away.
                self._recovery = baseline.slope / baseline.droop - (level - self._ticks.zero)
        elapsed = max(0.0, tick - self._tick)
        drift = _DRIFT_PER_S * height * elapsed / self._ticks.hz
        resting = self.resting_at(tick)
        self._resting = min(max(level, resting - drift), resting + drift)
        away = level - self._resting
        # A sensor that droops shows little of a slow force: what has leaked away is added back.
        goes_on = away and away * self._leaked >= 0
        self._leaked = self._leaked + self._droop * elapsed * away if goes_on else 0.0
        return abs(away + self._leaked) > _STROKE * height

    def resting_at(self, tick: float) -> float:
        """Where the signal would be by now, had it been left at rest. Not a number if that is not known."""
        if self._resting is None:
            return math.nan
        recovered = -self._recovery * math.expm1(-self._droop * max(0.0, tick - self._tick))
        self._resting, self._recovery, self._tick = (
            self._resting + recovered,
            self._recovery - recovered,
            tick,
        )
        return self._resting


class SlowStroke:
    """One that has been rejected already. Nothing is looked for until it is over."""

    def __init__(self, ticks: Ticks, creep: Creep, start: int, height: float) -> None:
        self._ticks, self._creep, self._height = ticks, creep, height
        self._steady_level, self._steady_since = math.inf, start

    def rest_begins(self, now: int) -> int | None:
        """Looks at the ticks before `now`. Once the stroke is over, gives the tick to go on from."""
        look = self._ticks.count(LEVEL_S)
        values = self._ticks.values[now - look : now]
        if np.ptp(values) > _MOTOR * self._height:
            return max(self._steady_since, now - _BEFORE_MOTOR * look)
        level = middle(values)
        if abs(level - self._steady_level) > _BACK * self._height:
            self._steady_level, self._steady_since = level, now - look
        is_back = abs(level - self._creep.resting_at(now - look / 2)) <= _BACK * self._height
        needed_s = _BACK_S if is_back else _STEP_S
        return now - _BEFORE_REST * look if now - self._steady_since >= needed_s * self._ticks.hz else None

"""Which part of the signal is handed over as a stroke, and what is taken off it."""

import math
from dataclasses import dataclass

import numpy as np

from crimpwatch_shared.trigger.baseline import Hum
from crimpwatch_shared.trigger.excursion import TAIL_SPANS, Outline, Shape
from crimpwatch_shared.trigger.rest import Rest
from crimpwatch_shared.trigger.tape import Ticks
from crimpwatch_shared.verdict import Reason

_SHORTEST_LEAD_S, LONGEST_LEAD_S = 0.01, 0.6
"""A window begins with some rest: enough to measure a level, and little enough to keep in memory."""
_LEAD_SPANS = 0.5
"""Between those, at least this share of the stroke's span."""
_CURVE_WIDTHS = 3
"""A curve begins about so many widths before the stroke's end."""
_WINDOW_WIDTHS = 4
"""One more gives the rest that the curve is measured from."""
_BODY = 0.25
"""A stroke's width is measured above this share of its height, so all of that belongs to it."""
_COARSE_SAMPLES = 72
"""A stroke of fewer samples bends so sharply at its end that, cut there, it would seem to have a spike."""
_FAINT_HUM = 0.0005
"""As a share of the stroke's height. Less is not worth taking off."""


@dataclass(frozen=True, eq=False)
class Window:
    """The ticks from `begin` up to `end` hold a stroke. `begin` is negative if the signal began too late."""

    begin: int
    end: float
    fault: Reason | None = None
    hum: Hum | None = None
    sag: np.ndarray | None = None
    """How far droop has moved the baseline at the end of each tick."""
    blips: np.ndarray | None = None
    """The ticks of the lead, counted from its first, that hold force which is not the stroke's."""
    rest_level: float = 0.0

    @property
    def restores(self) -> bool:
        return self.hum is not None or self.sag is not None or self.blips is not None

    def restore(self, samples: np.ndarray, samples_per_tick: int) -> None:
        """Take hum, droop and blips off the window's samples."""
        first, count = max(0, self.begin), len(samples)
        if self.hum:
            samples -= self.hum.over(first, math.ceil(self.end), samples_per_tick)[:count]
        if self.sag is not None:
            samples -= np.interp(
                np.arange(count), samples_per_tick * np.arange(1, len(self.sag) + 1), self.sag
            )
        if self.blips is not None:
            samples[self.blips[:, None] * samples_per_tick + np.arange(samples_per_tick)] = self.rest_level


def tail_ticks(span: float, ticks: Ticks) -> int:
    """For how long after its release a stroke of this span is waited for."""
    return math.ceil(TAIL_SPANS * span) if span * ticks.samples_per_tick < _COARSE_SAMPLES else 0


def around(
    shape: Shape,
    usual: Outline | None,
    ticks: Ticks,
    rest: Rest,
    earliest: float,
    now: int,
    fault: Reason | None,
) -> Window:
    """The window of a stroke, between the ticks `earliest` and `now`."""
    width, baseline = _time_scale(shape, usual), rest.baseline
    lead = max(ticks.count(_SHORTEST_LEAD_S), _LEAD_SPANS * shape.outline.span)
    begin = min(shape.begin - lead, shape.end - _WINDOW_WIDTHS * width)
    begin = int(max(begin, shape.begin - ticks.count(LONGEST_LEAD_S), min(earliest, shape.begin)))
    # The median needed these further ticks to see the release, so they cost no time.
    end = min(shape.end + 0.5 + tail_ticks(shape.outline.span, ticks), now) + ticks.median_reach
    first, levels = max(0, begin), baseline.levels(ticks, max(0, begin), math.ceil(end))

    body = shape.begin + int(np.argmax(shape.forces > _BODY * shape.outline.height))
    lead_end = max(first, min(body, curve_begin(shape, usual)))
    forces = baseline.forces(ticks, first, lead_end) * shape.sign
    own_foot = np.logical_and.accumulate(forces[::-1] > rest.unsteadiness)[::-1]
    blips = np.flatnonzero((np.abs(forces) > rest.unsteadiness) & ~own_foot)
    hum = baseline.hum
    return Window(
        begin,
        end,
        fault,
        hum=hum if hum and hum.amplitude > _FAINT_HUM * shape.outline.height else None,
        sag=levels - levels[0] if baseline.droop else None,
        blips=blips if len(blips) else None,
        rest_level=levels.item(0),
    )


def curve_begin(shape: Shape, usual: Outline | None) -> int:
    """Force before this tick is not judged."""
    return int(shape.end - _CURVE_WIDTHS * _time_scale(shape, usual))


def _time_scale(shape: Shape, usual: Outline | None) -> float:
    """The Judge draws a narrow stroke on the time scale of the usual one."""
    return max(shape.outline.width, usual.width if usual else 0)

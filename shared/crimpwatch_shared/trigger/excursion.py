"""One excursion from the baseline, followed tick by tick, and its outline."""

import math
from dataclasses import dataclass

import numpy as np

FOOT = 0.04
"""A stroke is under way above this share of its height. An empty one peaks near 13% of a good one."""
RELEASED = 0.06
"""The force is gone once it falls through this share. Waiting for the last of it would delay the verdict."""
SHORTEST_USUAL = 0.8
"""A stroke shorter than this share of the usual one may have humps still to come."""
_BLIP_SPAN = 0.36
"""As a share of the usual span. A blip of a quarter of a recorded stroke spans up to 0.35 of the part
that has force in it. The empty strokes of Song and Kim span 0.41 and more."""
_MOST_WIDTHS = 2.5
"""A crimp spans no more widths than this. The rest of a longer span is a blip that has run into it."""
_BLIP_NOISE, _BLIP_SPAN_IN_NOISE = (0.004, 0.01), 0.25
"""As noise grows between these shares of the usual height, it hides an empty stroke's low flanks. So the
longest blip shrinks to this span."""
_BLIP_HEIGHT = 0.4
"""Blips reach a fifth of a good crimp's force, and a run of bad crimps can halve the usual height."""
_HEIGHT_SCATTER = 1.33
_WIDTH_SCATTER = 1.25
_SPAN_SCATTER = 1.15
"""Factors, either way. They take in nearly every crimp that has a wire in it, good or bad."""
_CLEAR = 2
"""Noise and a baseline that is a little off stay within this many times the floor. Above it is force."""
_UNDERSHOOT = 0.25
"""A sensor that droops comes back to the far side of its rest. Up to this share, that is no force."""
TAIL_SPANS = 0.15
"""A little force lasts for this long after the release."""
_QUICKEST_FALL = 0.18
"""Even at its steepest, the force would take this share of a stroke to fall from the peak to rest."""
_SLOW_RISE = 1.4
"""Metal is formed on the way up and only springs back on the way down, so a crimp's force rises for about
twice as long as it falls. A knock's does not."""


@dataclass(frozen=True)
class Outline:
    """A stroke in three numbers."""

    height: float
    span: float
    """For how many ticks the force is above the foot."""
    width: float
    """For how many it is above half the height."""

    def resembles(self, usual: "Outline") -> bool:
        """Whether this is a whole stroke of the usual kind, and not the first hump of an odd one."""
        return (
            usual.height / _HEIGHT_SCATTER < self.height < usual.height * _HEIGHT_SCATTER
            and usual.width / _WIDTH_SCATTER - 1 <= self.width <= usual.width * _WIDTH_SCATTER + 1
            and self.span >= SHORTEST_USUAL * usual.span
        )

    def is_longer_than(self, usual: "Outline") -> bool:
        return self.span > _SPAN_SCATTER * usual.span

    def is_blip_beside(self, stroke: "Outline", noise: float) -> bool:
        longest = float(np.interp(noise / stroke.height, _BLIP_NOISE, (_BLIP_SPAN, _BLIP_SPAN_IN_NOISE)))
        span = min(stroke.span, _MOST_WIDTHS * stroke.width)
        return self.height <= _BLIP_HEIGHT * stroke.height and self.span <= longest * span


@dataclass(frozen=True, eq=False)
class Shape:
    """An excursion that has gone quiet."""

    outline: Outline
    begin: int
    end: float
    """Where its force is released, between two ticks."""
    forces: np.ndarray
    """From `begin` on, times `sign`, which makes the stroke's side positive."""
    sign: float
    onset: int
    tail_end: int
    """Between these two ticks there is no rest: they take in any blip that came with it."""

    @property
    def rises_slowly(self) -> bool:
        """Of its highest hump."""
        peak = int(self.forces.argmax())
        foot = np.flatnonzero(self.forces[:peak] <= FOOT * self.outline.height).max(initial=0)
        return bool(peak - foot >= _SLOW_RISE * (self.end - self.begin - peak))


class Excursion:
    """Any number of humps, from the tick `start` on."""

    def __init__(self, start: int, threshold: float, floor: float, lead: list[float]) -> None:
        """Much of a weak stroke lies below the threshold. So its flanks are followed as far down as
        `floor`, and back into `lead`, the force just before the start.
        """
        self.start = start
        self.height = 0.0
        self.force = 0.0
        """The latest, with the side of the highest as positive."""
        self.loud_ticks = 0
        self.quiet_ticks = 0
        """Since the last hump ended."""
        self.sign = 1.0
        self._forces, self._lead = lead, len(lead)
        self._loud = self._threshold = threshold
        self._floor = floor

    @property
    def length(self) -> int:
        return len(self._forces) - self._lead

    @property
    def soonest_release(self) -> float:
        """In how many ticks the force could have gone: this hump's, or in a pause the next one's."""
        left = 1 if self.quiet_ticks else abs(self.force) / self.height - RELEASED
        return _QUICKEST_FALL * self.loud_ticks * left

    def add(self, force: float) -> None:
        self._forces.append(force)
        if abs(force) > self.height:
            self.height, self.sign = abs(force), math.copysign(1.0, force)
            self._loud = max(self._threshold, RELEASED * self.height)
        self.force = force * self.sign
        if self.force > self._loud or -self.force > max(self._loud, _UNDERSHOOT * self.height):
            self.loud_ticks += 1
            self.quiet_ticks = 0
        else:
            self.quiet_ticks += 1

    def shape(self, *, far_side: bool = False, before: int | None = None) -> Shape:
        """Of the side that the highest force is on, or else of the other; and only `before` a tick."""
        sign = -self.sign if far_side else self.sign
        zero = self.start - self._lead
        forces = np.array(self._forces[: None if before is None else before - zero]) * sign
        height = float(forces[self._lead :].max())
        # A baseline that is a little low must not make the rest before a blip count as its flank.
        offset = float(np.clip(forces[: self._lead + 1].min(), 0, _CLEAR * self._floor))
        foot, released = (max(share * height, self._floor) + offset for share in (FOOT, RELEASED))
        loud = self._lead + np.flatnonzero(
            forces[self._lead :] >= min(height, max(self._threshold, released))
        )
        first = int(np.flatnonzero(forces[: loud.item(0)] <= foot).max(initial=-1)) + 1
        last = loud.item(-1)
        while last + 1 < len(forces) and forces[last + 1] > released:
            last += 1
        body, end = forces[first : last + 1], last + 0.5
        if last + 1 < len(forces) and forces[last] > released:
            end += (forces.item(last) - released) / (forces.item(last) - forces.item(last + 1))
        tail = np.logical_and.accumulate(forces[last + 1 :] > foot)
        # An empty stroke's wings make a low hump of their own, just before it. A blip has none.
        wings = forces[max(0, first - len(body)) : first] > max(foot, _CLEAR * self._floor + offset)
        span = np.count_nonzero(body > foot) + np.count_nonzero(tail) + np.count_nonzero(wings)
        width = np.count_nonzero(body > height / 2)
        tail_end = math.ceil(max(end, len(forces) - self.quiet_ticks) + TAIL_SPANS * span)
        outline, onset = Outline(height, int(span), int(width)), min(first, self._lead)
        return Shape(outline, zero + first, zero + end, body, sign, zero + onset, zero + tail_end)

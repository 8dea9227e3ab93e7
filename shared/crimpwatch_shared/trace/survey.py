"""All that is measured on a stroke's points: on one stroke, or at once on many that are of one length.

Strokes lie along the last axis. Each measurement is a float for one stroke, and a column for many, so the
same arithmetic serves both. On arrays this short, the number of calls to numpy is what takes the time.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct, structs

LOW_LEVEL, HIGH_LEVEL = 0.25, 0.75
"""The width and the release are averaged over the levels between these shares of the peak."""
CROWN = 0.95
VERY_TOP = 0.994
"""Above these shares of the peak, a round top is about a third and a ninth as wide as at half height."""
_REST_STRETCHES = 32, 6
"""The rest is looked for in a short and a long stretch at each end: one part in so many of the window."""
_REST_DOUBT = 2
"""In roughnesses, which makes four standard deviations: the margin by which a stretch must be the lowest."""
_CLEAN_ROUGHNESS, _SHAPE_ROUGHNESS = 0.005, 30
"""As shares of the range: what noise of 0.25% gives, and what a crimp's own bends would in one point.
Those shrink with the square of the number of points."""
_TINY = 1e-300
"""Spares a flat stroke, whose height is zero, a division by that."""

Value = Any
"""A float, or a column of them."""


class Survey(Struct, frozen=True, eq=False, gc=False):
    force: np.ndarray
    """The points, at rest at zero and with the force positive."""
    rest: Value
    height: Value
    range: Value
    """From the lowest point to the highest."""
    roughness: Value
    """The mean size of the second differences: twice the deviation of white noise."""
    sharpest_bend: Value
    largest_jump: Value
    travel: Value
    """The sum of all steps up and down."""
    drop: Value
    """From the first point to the last."""
    width: Value
    release: Value
    """Those two as in `Trace`, but in points."""
    crown: Value
    very_top: Value
    """How many points lie above those two levels."""
    extreme: Value
    """The raw sample at the peak."""
    at_extreme: Value
    """How many samples equal it."""

    def row(self, index: int) -> "Survey":
        """One stroke's own, of many."""
        force, *columns = structs.astuple(self)
        return Survey(force[index], *[column.item(index) for column in columns])


def survey(points: np.ndarray, samples: np.ndarray, extremes: tuple[Value, Value] | None = None) -> Survey:
    """`points` are means of the `samples`, or the very same array. `extremes` are those of the samples."""
    extremes = extremes or extremes_of(samples)
    high, low = extremes if points is samples else extremes_of(points)
    jumps = points[..., 1:] - points[..., :-1]
    bends, jumps = np.abs(jumps[..., 1:] - jumps[..., :-1]), np.abs(jumps)
    roughness = _total(bends) / bends.shape[-1]
    rest, upward = _rest(points, high, low, roughness)
    sign = 2.0 * upward - 1
    force = points - rest if upward is True else (points - rest) * sign
    height = (_either(upward, high, low) - rest) * sign

    # Areas between two levels rather than crossings of one: they average the noise, and they do not
    # jump when a hump grows past a level.
    band = band_of(force, height)
    count, falling = points.shape[-1], _first_highest(band[..., ::-1])
    area, rising = _total(band), _total_through(band, count - 1 - falling)
    scale, depth = height + _TINY, HIGH_LEVEL - LOW_LEVEL
    extreme = _either(upward, *extremes)
    return Survey(
        force,
        rest,
        height,
        high - low,
        roughness,
        _highest(bends),
        _highest(jumps),
        _total(jumps),
        _at(force, 0) - _at(force, -1),
        (area / scale - LOW_LEVEL * count) / depth,
        count - falling + ((area - rising) / scale - LOW_LEVEL * falling) / depth,
        _count(force > CROWN * height),
        _count(force > VERY_TOP * height),
        extreme,
        _count(samples == extreme),
    )


def band_of(force: np.ndarray, height: Value) -> np.ndarray:
    return np.minimum(np.maximum(force, LOW_LEVEL * height), HIGH_LEVEL * height)


def _rest(points: np.ndarray, high: Value, low: Value, roughness: Value) -> tuple[Value, Value]:
    """The level with no force, and whether force reads above it.

    A stream leaves a long rest before a stroke, a row may begin or end on a flank, and droop leaves the
    end lower than the start. So of several stretches at either end, the one most surely lowest is taken.
    """
    weights, doubts = _stretches(points.shape[-1])
    means = _columns(points.dot(weights))
    upward = means[0] + means[1] <= high + low
    sign = 2.0 * upward - 1
    bounds = [sign * mean + doubt * roughness for mean, doubt in zip(means, doubts, strict=True)]
    # In noise the choice would jump from one crimp to the next, and the whole curve with it.
    clean = _CLEAN_ROUGHNESS + _SHAPE_ROUGHNESS / points.shape[-1] ** 2
    return _where_least(bounds, means, roughness - clean * (high - low)), upward


@lru_cache(maxsize=32)
def _stretches(count: int) -> tuple[np.ndarray, list[float]]:
    """The weights that give each stretch's mean, and that mean's margin. The two end points come first."""
    lengths = [1, *(count // parts for parts in _REST_STRETCHES if count // parts > 1)]
    firsts = [(np.arange(count) < length) / length for length in lengths]
    weights = np.column_stack([end for first in firsts for end in (first, first[::-1])])
    return weights, [_REST_DOUBT / math.sqrt(length) for length in lengths for _ in range(2)]


def extremes_of(values: np.ndarray) -> tuple[Value, Value]:
    """The highest and the lowest."""
    return _highest(values), values.item(values.argmin()) if values.ndim == 1 else values.min(
        1, keepdims=True
    )


def _highest(values: np.ndarray) -> Value:
    # argmax is several times quicker than max on one short array, and it stops at a NaN too.
    return values.item(values.argmax()) if values.ndim == 1 else values.max(1, keepdims=True)


def _first_highest(values: np.ndarray) -> Value:
    return int(values.argmax()) if values.ndim == 1 else values.argmax(1, keepdims=True)


def _total(values: np.ndarray) -> Value:
    totals = values.dot(_ones(values.shape[-1]))
    return float(totals) if values.ndim == 1 else totals[:, None]


@lru_cache(maxsize=512)
def _ones(count: int) -> np.ndarray:
    return np.ones(count)


def _count(flags: np.ndarray) -> Value:
    return (
        flags.tobytes().count(1) if flags.ndim == 1 else flags.view(np.uint8).sum(1, np.uint32, keepdims=True)
    )


def _total_through(values: np.ndarray, last: Value) -> Value:
    return _total(values[: last + 1] if values.ndim == 1 else values * (np.arange(values.shape[1]) <= last))


def _at(values: np.ndarray, index: int) -> Value:
    return values.item(index) if values.ndim == 1 else values[:, index, None]


def _columns(values: np.ndarray) -> list[Value]:
    return values.tolist() if values.ndim == 1 else list(values.T[..., None])


def _where_least(keys: list[Value], values: list[Value], blur: Value) -> Value:
    """The value of the least key; or, for a `blur` above zero, a mix of those about so near to it."""
    if isinstance(blur, float) and blur <= 0:
        return values[keys.index(min(keys))]
    excess = np.subtract(keys, np.min(keys, 0))
    weights = np.where(blur > 0, np.exp(-excess / np.where(blur > 0, blur, 1)), excess == 0)
    mix = (weights * values).sum(0) / weights.sum(0)
    return mix if mix.ndim else float(mix)


def _either(condition: Value, if_true: Any, if_false: Any) -> Any:
    return (
        if_true
        if condition is True
        else if_false
        if condition is False
        else np.where(condition, if_true, if_false)
    )

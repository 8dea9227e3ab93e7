"""When each sample of a recording was taken."""

import re
from typing import NamedTuple

import numpy as np

from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.shapes.units import SECONDS, own_unit, stated_rate, stated_unit
from crimpwatch_trainer.reading.words import quoted

_TIME_NAME = re.compile(r"time|zeit|temps|tiempo|时间|second|elapsed|^t\b|^x([ -](axis|value))?\b")
_TIME_OF_DAY = re.compile(r"(?:(\d{1,2}):|^(?=\d+:\d\d[.,]))(\d\d?):(\d\d(?:[.,]\d+)?)")
"""Spreadsheets leave out the hours of a time that has fractions of a second."""
_SHORTEST_GAP_S = 0.002
"""A shorter pause cannot hide a part of a stroke."""
_FEWEST_STEPS = 10
"""Fewer values may rise by chance."""
_RESTARTS = 0.07
"""Times run one way, but for this share of steps, where a segment of 16 samples starts again."""
_NEIGHBOURS = 10
"""A step is compared with so many on either side, as the pace of a recording may change."""
_STRETCH, _UNEVEN = 32, 0.1
"""Jitter evens out over so many steps. Samples are uneven if such stretches' pace varies by this share."""
_YEAR_2001, _YEAR_2128 = 1e9, 5e9
"""In seconds since 1970. A time that falls between them in some unit is a date in that unit."""
_LONGEST_STEP_MS = 20
"""A logger that is slower cannot follow a stroke, so longer steps are in another unit."""


class Clock(NamedTuple):
    times: np.ndarray
    step: float
    """The usual one."""
    seconds_per_unit: float | None
    """None for a column that counts the samples, or does not show its unit."""


class Timebase(NamedTuple):
    rate_hz: float | None
    breaks: np.ndarray
    """The rows that follow a gap."""
    even: np.ndarray | None = None
    """If the rows are unevenly spaced: where among them evenly spaced samples fall."""


def find_clocks(sheet: Sheet) -> dict[int, Clock]:
    """The columns that hold times or count the samples, and so are no channels."""
    return {column: clock for column in sheet.used if (clock := _clock(sheet, column))}


def _clock(sheet: Sheet, column: int) -> Clock | None:
    times, unit = sheet.numbers[:, column], own_unit(sheet, column, SECONDS)
    if column not in sheet.numeric:
        times, unit = _seconds_of_day(sheet.text.get(column)), 1.0
    if not (steps := np.diff(times[np.isfinite(times)])).any():
        return None
    rising, falling = np.mean(steps > 0), np.mean(steps < 0)
    is_named = (unit or _TIME_NAME.search(sheet.keys[column])) and min(rising, falling) <= _RESTARTS
    is_counter = max(np.mean(steps == 1), np.mean(steps == -1)) > 1 - _RESTARTS
    # Only the first column is taken for times without a name: a later one is a channel that ramps.
    leads = column == sheet.numeric[0] and rising > 1 / 2 and falling < _RESTARTS
    if not (is_named or ((is_counter or leads) and len(steps) > _FEWEST_STEPS)):
        return None
    step = float(np.median(steps[steps != 0]))
    stated = stated_unit(sheet, column, SECONDS) if is_named else None
    stated = None if stated == 1 else stated  # scopes state seconds also above a counter
    since_1970 = (unit for unit in (1e-3, 1e-6, 1e-9) if _YEAR_2001 < np.nanmax(times) * unit < _YEAR_2128)
    return Clock(times, step, unit or stated or next(since_1970, 1.0 if abs(step) < 1 else None))


def find_timebase(sheet: Sheet, clocks: dict[int, Clock], channel: int, given_hz: float | None) -> Timebase:
    stated_hz = stated_rate(sheet, channel)
    if not clocks:
        return Timebase(given_hz or stated_hz, np.empty(0, int))
    # Times count before a counter. Where each channel has its own, they stand on its left.
    column = min(clocks, key=lambda c: (not clocks[c].seconds_per_unit, c > channel, abs(c - channel)))
    times, step, unit = clocks[column]
    if step < 0:
        raise sheet.error("the newest sample comes first. Sort the rows with the oldest first.", 0, column)
    # A computer's clock in milliseconds steps unevenly, where a counter does not.
    if not unit and step <= _LONGEST_STEP_MS and np.mean(np.diff(times) != step) > _RESTARTS:
        unit = 1e-3
        guess = f"the times in {quoted(sheet.names[column])} have no unit, and are taken as milliseconds."
        sheet.notes += [] if given_hz else [guess]
    found = _measured(times * (unit or 1))
    # The settings know better than times that lack their unit.
    is_misjudged = (
        stated_hz and found.rate_hz and np.isclose(stated_hz / found.rate_hz, [1e3, 1e6], 0.01).any()
    )
    if given_hz or is_misjudged or not (unit and found.rate_hz):
        return Timebase(given_hz or stated_hz, found.breaks)
    return found._replace(rate_hz=float(f"{found.rate_hz:.6g}"))


def _measured(seconds: np.ndarray) -> Timebase:
    """Rows may share a rounded or late time, so a clock is only known to be right where it ticks."""
    known = np.flatnonzero(np.isfinite(seconds))
    ticks = known[np.flatnonzero(np.diff(seconds[known], prepend=np.nan))]
    steps, rows = np.diff(seconds[ticks]), np.diff(ticks, append=known[-1] + 1)  # from each tick to the next
    is_long = _stand_out(steps) & _stand_out(steps / np.maximum(rows[:-1], rows[1:]))
    is_gap = (steps < 0) | (is_long & (steps > _SHORTEST_GAP_S))
    breaks, rows = ticks[1:][is_gap], rows[:-1]
    if len(breaks) > 1 and steps.min() > 0 and steps[~is_gap].sum() < len(breaks) * _SHORTEST_GAP_S:
        # Samples that arrive in batches are stamped in bursts, each far too short to be a segment.
        return Timebase((breaks[-1] - breaks[0]) / (seconds[breaks[-1]] - seconds[breaks[0]]), breaks[:0])
    is_timed = ~is_gap
    is_timed[0] &= len(steps) == 1 or rows[0] <= 2  # a recording begins between two ticks of a coarse clock
    if not is_timed.any():
        return Timebase(None, breaks)
    period = steps[is_timed].sum() / rows[is_timed].sum()
    size = max(1, min(_STRETCH, is_timed.sum() // 4))
    starts = np.arange(0, is_timed.sum() - size + 1, size)
    paces = np.add.reduceat(steps[is_timed], starts) / np.add.reduceat(rows[is_timed], starts)
    if paces.std() <= _UNEVEN * period:
        return Timebase(1 / period, breaks)
    period = max(paces.min(), period / _STRETCH)  # the finest pace, within a bound on the memory
    elapsed = np.cumsum([0, *np.where(is_gap, rows, steps / period)])
    return Timebase(1 / period, breaks, np.interp(np.arange(round(elapsed[-1]) + 1), elapsed, ticks))


def _stand_out(steps: np.ndarray) -> np.ndarray:
    """Which steps are three times the usual one, and also three times all but two of their neighbours."""
    result = steps > 3 * np.median(steps)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, _NEIGHBOURS), 2 * _NEIGHBOURS + 1)
    result[result] = steps[result] > 3 * np.sort(around[result])[:, -3]
    return result


def _seconds_of_day(text: np.ndarray | None) -> np.ndarray:
    """For a column of time stamps; else nothing."""
    if text is None or not _TIME_OF_DAY.search(text[0]):
        return np.empty(0)
    found = map(_TIME_OF_DAY.search, text)
    fields = [[m[1] or 0, m[2], m[3].replace(",", ".")] if m else [np.nan] * 3 for m in found]
    seconds = np.array(fields, float) @ [3600, 60, 1]
    known = np.isfinite(seconds)
    seconds[known] = np.unwrap(seconds[known], period=3600 if text[0].count(":") == 1 else 12 * 3600)
    return seconds

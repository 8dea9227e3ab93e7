"""A recording's rate: from its column of times, or from the settings around its samples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crimpwatch_trainer.reading.marks import is_doubtful
from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.words import folded, name_key

_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_LONG_PREFIXES = {"pico": "p", "nano": "n", "micro": "u", "milli": "m"}
_MULTIPLES = {"k": 1e3, "m": 1e6, "g": 1e9}
_SECONDS, _VOLTS = "s|secs?|seconds?", "v|volts?"

_TIME_NAME = re.compile(r"time|zeit|temps|tiempo|时间|second|elapsed|^t\b|^x([ -](axis|value))?\b")
_INTERVAL = re.compile(
    r"((sampl(e|ing)|time|x|scan) ?)?(interval|increment)"
    r"|(sampl(e|ing)|scan) ?period"  # a bare period is one that the scope measured
    r"|(time|x) ?(step|inc)|tinc|delta ?[xt]|dt|hresolution"
)
_RATE = re.compile(
    r"((actual )?(sampl(e|ing)|scan|acquisition) ?)(rate|freq(uency)?)( per channel)?"
    r"|rate|fs|abtastrate|采样率"
)
_TIME_UNIT = re.compile(r"(horizontal|time|h|x) ?units?")
_VOLT_UNIT = re.compile(r"(vertical|v|y) ?units?( label)?")
_QUANTITY = re.compile(r"(?:ch\w*: ?)?(\+?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(\S*)")
_CLOCK = re.compile(r"(?:(\d{1,2}):|^(?=\d+:\d\d[.,]))(\d\d?):(\d\d(?:[.,]\d+)?)")
"""Spreadsheets leave out the hours of a time that has fractions of a second."""
_SHORTEST_GAP_S = 0.002


@dataclass(frozen=True, eq=False)
class Timebase:
    rate_hz: float | None
    columns: list[int]
    """The columns that hold times or count the samples, and so are no channels."""
    breaks: np.ndarray
    """The rows before which time jumps: a new segment of the recording begins."""
    backwards: int | None
    """A column whose times or counts fall, where no other gives the times."""


def find_timebase(sheet: Sheet) -> Timebase:
    stated = _stated_rate(sheet)
    rate, breaks, columns = None, np.empty(0, int), []
    backwards = None
    for column in sheet.used:
        scale = _unit_scale(sheet, column, _SECONDS)
        named = scale is not None or bool(_TIME_NAME.search(sheet.keys[column]))
        if column in sheet.numeric:
            times = sheet.numbers[:, column]
            if rises_evenly(-times) and (named or times[0] - times[1] == 1):
                backwards = column
            # Once the times are found, another straight line is a channel that ramps, or else a counter.
            if not (named or (rises_evenly(times) and (rate is None or times[1] - times[0] == 1))):
                continue
        elif (times := _clock_seconds(sheet.text.get(column))).size:
            scale = 1.0
            backwards = column if rises_evenly(-times) else backwards
        else:
            continue
        steps = np.diff(times)
        if (
            not np.isfinite(times).any()
            or np.mean(steps < 0 if len(steps) else 1) > 0.1
            or not any(steps > 0)
        ):
            continue
        columns.append(column)
        if scale is None and named:
            scale = _stated_unit(sheet) or _epoch_unit(times)
        counts = scale is None and np.median(steps[steps > 0]) >= 1
        if rate is None and counts:
            breaks = np.union1d(breaks, np.flatnonzero(_gaps(steps)) + 1)
        elif rate is None:
            rate, breaks = _rate_and_breaks(steps, scale or 1.0)
            # The settings know better than times that lack their unit, or than a coarse clock.
            if stated and (
                np.isclose(stated / rate, [1e3, 1e6], rtol=0.01).any() or np.mean(steps == 0) > 0.9
            ):
                rate = stated
    backwards = None if rate else backwards
    rate = rate or stated
    return Timebase(None if rate is None else float(f"{rate:.6g}"), columns, breaks, backwards)


def _gaps(steps: np.ndarray) -> np.ndarray:
    """Which steps skip samples. Rows that share a rounded or late time account for the step beside them."""
    ticks = np.flatnonzero(steps > 0)
    rows = np.diff(ticks, prepend=-1, append=len(steps))
    each = steps[ticks] / np.maximum(rows[:-1], rows[1:])
    gaps = np.zeros(len(steps), bool)
    gaps[ticks] = (steps[ticks] > 3 * np.median(steps[ticks])) & (each > 3 * np.median(each))
    return gaps


def _rate_and_breaks(steps: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
    jumps = (steps < 0) | (_gaps(steps) & (steps > _SHORTEST_GAP_S / scale))
    # A coarse clock is only known to be right at the samples where it ticks.
    ticks = np.flatnonzero((steps > 0) & ~jumps)
    timed = (
        slice(ticks[0] + 1, ticks[-1] + 1) if len(ticks) > 1 and np.mean(steps == 0) > 0.9 else slice(None)
    )
    return 1 / (np.nanmean(steps[timed][~jumps[timed]]) * scale), np.flatnonzero(jumps) + 1


def _epoch_unit(times: np.ndarray) -> float | None:
    """Times counted from 1970 show their unit by their size."""
    first = times[np.isfinite(times)][0]
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if 1e9 < first * unit < 5e9), None)


def volts_per_unit(sheet: Sheet, column: int) -> float:
    """From a channel's own unit, or else from a setting, which may give one for each column."""
    scale = _unit_scale(sheet, column, _VOLTS)
    for row in sheet.settings:
        if not scale and len(row) > 1 and _VOLT_UNIT.fullmatch(name_key(row[0]).strip(": ")):
            own = row[column].strip() if 0 < column < len(row) else ""
            scale = _scale(folded(own or row[1]), _VOLTS)
    return scale or 1.0


def _unit_scale(sheet: Sheet, column: int, base: str) -> float | None:
    """What a column's unit is in the `base` unit, from the row of units or the end of its name."""
    unit = sheet.units[column] if column < len(sheet.units) else ""
    # As in "Time (ms)", "time_ms" and "timeMs".
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z]+$)", " ", sheet.names[column])
    ending = re.split(r"[(\[/]", name_key(name).rstrip(")] "))[-1]
    units = (folded(unit).strip("()[] "), ending.replace(" ", ""), ending.rpartition(" ")[2])
    return next(filter(None, (_scale(unit, base) for unit in units)), None)


def _scale(unit: str, base: str) -> float | None:
    for long, short in _LONG_PREFIXES.items():
        unit = unit.replace(long, short)
    match = re.fullmatch(f"([pnuμm]?)(?:{base})", unit)
    return _PREFIXES[match[1]] if match else None


def rises_evenly(values: np.ndarray) -> bool:
    """True for a straight line, as nearly as its digits allow."""
    if len(values) < 8 or not np.isfinite(values[[0, -1]]).all() or values[-1] <= values[0]:
        return False
    steps = np.diff(values)
    off_line = np.abs(values - np.linspace(values[0], values[-1], len(values)))
    even = np.mean(np.abs(steps - np.median(steps)) < 0.01 * np.median(steps)) > 0.95
    return bool(even or (not any(steps < 0) and np.nanmax(off_line) < 0.01 * (values[-1] - values[0])))


def _clock_seconds(text: np.ndarray | None) -> np.ndarray:
    """Seconds since midnight, for a column of time stamps; else nothing."""
    if text is None or not _CLOCK.search(text[0]):
        return np.empty(0)
    seconds = np.fromiter(
        (
            3600 * int(m[1] or 0) + 60 * int(m[2]) + float(m[3].replace(",", ".")) if m else np.nan
            for m in map(_CLOCK.search, text)
        ),
        float,
    )
    return (
        np.unwrap(seconds, period=3600 if text[0].count(":") == 1 else 12 * 3600)
        if np.isfinite(seconds).all()
        else seconds
    )


def _settings(sheet: Sheet) -> Iterator[tuple[str, list[str], str]]:
    """Each cell as a setting: its name, the texts that may be its value, and the one that may be its unit.

    A value is in the name's own cell after a colon, in the next cell, or in the cell below.
    """
    rows = [[folded(cell).replace("_", " ").lstrip("#%; ") for cell in row[:50]] for row in sheet.settings]
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for place, cell in enumerate(row):
            name, _, own = cell.replace("=", ":").partition(":")
            name, _, bracket = (part.strip(" )]") for part in name.replace("[", "(").partition("("))
            values = [own.strip(), *row[place + 1 : place + 2], *below[place : place + 1]]
            yield name, values, bracket or "".join(row[place + 2 : place + 3])


def _stated_unit(sheet: Sheet) -> float | None:
    """Seconds are left out: scopes state them also above a column that only counts the samples."""
    units = (value for name, values, _ in _settings(sheet) if _TIME_UNIT.fullmatch(name) for value in values)
    return next((scale for unit in units if (scale := _scale(unit, _SECONDS)) and scale < 1), None)


def _stated_rate(sheet: Sheet) -> float | None:
    intervals, rates = [], []
    for name, values, unit_beside in _settings(sheet):
        is_interval = _INTERVAL.fullmatch(name)
        if not (is_interval or _RATE.fullmatch(name)):
            continue
        if not (match := next(filter(None, map(_QUANTITY.fullmatch, values)), None)):
            continue
        number, unit = float(match[1].replace(",", ".")), match[2] or unit_beside
        if not 1e-15 < number < 1e15:
            continue
        if is_interval:
            intervals.append(1 / (number * (_scale(unit, _SECONDS) or 1)))
        elif (seconds := _scale(unit, _SECONDS)) and unit != "s":
            intervals.append(1 / (number * seconds))  # some loggers call the interval a rate
        elif unit[:1] in _MULTIPLES:
            rates.append(number * _MULTIPLES[unit[:1]])
        elif not is_doubtful(match[1]):  # 5,000 may be 5 or 5000, so the user is asked
            rates.append(number)
    # A scope that thins its export still states the rate at which it sampled, so the interval comes first.
    return next(iter(intervals + rates), None)

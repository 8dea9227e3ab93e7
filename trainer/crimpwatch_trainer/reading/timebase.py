"""A recording's rate: from its column of times, or from the settings around its samples."""

import re
from dataclasses import dataclass

import numpy as np

from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.words import folded

_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_LONG_PREFIXES = {"pico": "p", "nano": "n", "micro": "u", "milli": "m"}
_MULTIPLES = {"k": 1e3, "m": 1e6, "g": 1e9}
SECONDS, VOLTS = "s|secs?|seconds?", "v|volts?"

_TIME_NAME = re.compile(r"time|zeit|temps|tiempo|时间|second|elapsed|^t\b|^x([ -](axis|value))?\b")
_INTERVAL = re.compile(
    r"((sampl(e|ing)|time|x|scan) ?)?(interval|increment|period)"
    r"|(time|x) ?(step|inc)|tinc|delta ?[xt]|dt|hresolution"
)
_RATE = re.compile(r"((actual )?(sampl(e|ing)|scan|acquisition) ?)(rate|freq(uency)?)|rate|fs|采样率")
_QUANTITY = re.compile(r"(?:ch\w*: ?)?(\+?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?) ?(\S*)")
_CLOCK = re.compile(r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)")
_SHORTEST_GAP_S = 0.002


@dataclass(frozen=True, eq=False)
class Timebase:
    rate_hz: float | None
    columns: list[int]
    """The columns that hold times or count the samples, and so are no channels."""
    breaks: np.ndarray
    """The rows before which time jumps: a new segment of the recording begins."""


def find_timebase(sheet: Sheet) -> Timebase:
    stated = _stated_rate(sheet)
    rate, breaks, columns = None, np.empty(0, int), []
    for column in sheet.used:
        scale = unit_scale(sheet, column, SECONDS)
        named = scale is not None or bool(_TIME_NAME.search(sheet.keys[column]))
        if column in sheet.numeric:
            times = sheet.numbers[:, column]
            # Once the times are found, another straight line is a channel that ramps, or else a counter.
            if not (named or (rises_evenly(times) and (rate is None or times[1] - times[0] == 1))):
                continue
        elif (times := _clock_seconds(sheet.text.get(column))).size:
            scale = 1.0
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
        usual = np.median(steps[steps > 0])
        counts = scale is None and usual >= 1
        if rate is None and not counts:
            scale = scale or 1.0
            jumps = (steps < 0) | (steps > max(3 * usual, _SHORTEST_GAP_S / scale))
            rate, breaks = 1 / (np.nanmean(steps[~jumps]) * scale), np.flatnonzero(jumps) + 1
            # Times without a unit that are off from the stated rate by a thousand are in ms or µs.
            if stated and any(np.isclose(stated / rate, factor, rtol=0.01) for factor in (1e3, 1e6)):
                rate = stated
    rate = rate or stated
    return Timebase(None if rate is None else float(f"{rate:.6g}"), columns, breaks)


def unit_scale(sheet: Sheet, column: int, base: str) -> float | None:
    """What a column's unit is in the `base` unit, from the row of units or the end of its name."""
    unit = sheet.units[column] if column < len(sheet.units) else ""
    name = sheet.keys[column]
    last_word = re.split(r"[ (\[/]", name.rstrip(")] "))[-1]
    return _scale(folded(unit).strip("()[] "), base) or _scale(last_word, base)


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
            3600 * int(m[1]) + 60 * int(m[2]) + float(m[3].replace(",", ".")) if m else np.nan
            for m in map(_CLOCK.search, text)
        ),
        float,
    )
    return np.unwrap(seconds, period=12 * 3600) if np.isfinite(seconds).all() else seconds


def _stated_rate(sheet: Sheet) -> float | None:
    """A setting's value is in its own cell after a colon, in the next cell, or in the cell below."""
    rows = [[folded(cell).replace("_", " ").lstrip("#%; ") for cell in row[:50]] for row in sheet.settings]
    intervals, rates = [], []
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for place, cell in enumerate(row):
            name, _, own = cell.replace("=", ":").partition(":")
            name, _, bracket = (part.strip(" )]") for part in name.replace("[", "(").partition("("))
            is_interval = _INTERVAL.fullmatch(name)
            if not (is_interval or _RATE.fullmatch(name)):
                continue
            values = (own.strip(), *row[place + 1 : place + 2], *below[place : place + 1])
            if not (match := next(filter(None, map(_QUANTITY.fullmatch, values)), None)):
                continue
            number = float(match[1].replace(",", "."))
            unit = match[2] or bracket or "".join(row[place + 2 : place + 3])
            if not 1e-15 < number < 1e15:
                continue
            if is_interval:
                intervals.append(1 / (number * (_scale(unit, SECONDS) or 1)))
            elif (seconds := _scale(unit, SECONDS)) and unit != "s":
                intervals.append(1 / (number * seconds))  # some loggers call the interval a rate
            else:
                rates.append(number * _MULTIPLES.get(unit[:1], 1))
    # A scope that thins its export still states the rate at which it sampled, so the interval comes first.
    return next(iter(intervals + rates), None)

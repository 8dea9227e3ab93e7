"""The units and the rate that a recording states in its header and its settings."""

import re
from collections.abc import Iterator

from crimpwatch_trainer.reading.formats.numbers import AMBIGUOUS
from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.words import name_key

SECONDS, VOLTS = "s|secs?|seconds?", "v|volts?"
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_PREFIXES |= {"nano": 1e-9, "micro": 1e-6, "milli": 1e-3}
_MULTIPLES = {"k": 1e3, "m": 1e6, "g": 1e9}
_UNIT_SETTINGS = {SECONDS: r"(horizontal|time|h|x) ?units?", VOLTS: r"(vertical|v|y) ?units?( label)?"}
_INTERVAL = (
    r"((sampl(e|ing)|time|x|scan) ?)?(interval|increment)|(time|x) ?(step|inc)|tinc|delta ?[xt]|dt"
    r"|hresolution|(sampl(e|ing)|scan) ?period"  # a bare period is one that the scope measured
)
_RATE = (
    r"(actual )?(sampl(e|ing)|scan|acquisition) ?(rate|freq(uency)?)( per channel)?|rate|fs|abtastrate|采样率"
)
_QUANTITY = re.compile(r"(?:ch\w*: ?)?(\+?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d\d?)?) ?(\S*)")
"""A number and its unit, as in `10 kHz` or `CH1:5e-4`."""
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]+$)")
_BEFORE_UNIT = re.compile(r"[(\[/ ]")
_WIDEST_SETTING = 50


def own_unit(sheet: Sheet, column: int, base: str) -> float | None:
    """A column's unit in the `base` unit, from the row of units or from the end of its name."""
    name = _CAMEL_CASE.sub(" ", sheet.names[column])  # timeMs, as time_ms
    texts = [*sheet.units[column:][:1], name]
    endings = (_BEFORE_UNIT.split(name_key(text).rstrip(")] "))[-1] for text in texts)
    return next(filter(None, (_scale(ending, base) for ending in endings)), None)


def stated_unit(sheet: Sheet, column: int, base: str) -> float | None:
    """The same from a setting such as `Vertical Units`, which may give one for each column."""
    values = _values(sheet, _UNIT_SETTINGS[base], column)
    return next(filter(None, (_scale(value, base) for value, _ in values)), None)


def stated_rate(sheet: Sheet, column: int = 0) -> float | None:
    """In Hz. An interval counts first: a scope that thins its export still states its full rate."""
    for name in (_INTERVAL, _RATE):
        for value, unit_beside in _values(sheet, name, column):
            if (match := _QUANTITY.fullmatch(value)) and (number := float(match[1].replace(",", "."))):
                unit = match[2] or unit_beside
                seconds = _scale(unit, SECONDS)
                if name is _INTERVAL or (seconds and unit != "s"):  # some loggers call the interval a rate
                    return float(f"{1 / (number * (seconds or 1)):.6g}")
                if unit[:1] in _MULTIPLES or not AMBIGUOUS.fullmatch(match[1]):  # 5,000 may be 5 or 5000
                    return number * _MULTIPLES.get(unit[:1], 1)
    return None


def _scale(unit: str, base: str) -> float | None:
    match = re.fullmatch(f"({'|'.join(_PREFIXES)})(?:{base})", unit)
    return _PREFIXES[match[1]] if match else None


def _values(sheet: Sheet, setting: str, column: int) -> Iterator[tuple[str, str]]:
    """What may be a setting's value, with its unit: after a colon, above `column`, beside it or below it."""
    rows = [[name_key(cell).lstrip("#%; ") for cell in row[:_WIDEST_SETTING]] for row in sheet.settings]
    pattern = re.compile(rf"(?:{setting}) ?([(\[](?P<unit>.*?)[)\]])? ?([:=] ?(?P<own>.*))?")
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        for index, cell in enumerate(row):
            if match := pattern.fullmatch(cell):
                above = row[column:][:1] if index == 0 < column else []
                for value in [match["own"] or "", *above, *row[index + 1 :][:1], *below[index:][:1]]:
                    yield value, match["unit"] or "".join(row[index + 2 :][:1])

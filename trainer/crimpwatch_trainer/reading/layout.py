"""Where a file's data begins, and which rows above it are names, units and settings.

Only the structure counts: the last rows of the file's head show which columns hold numbers, and the
data begins where rows first look like those.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from crimpwatch_trainer.reading.marks import is_number, value_of
from crimpwatch_trainer.reading.roles import LABEL_NAMES
from crimpwatch_trainer.reading.words import COUNTER_NAME, MISSING, name_key, tidy

Row = list[str]

_MODEL_ROWS = 30
_WIDE = 10
"""With so many columns of numbers, one cell of text no longer makes a row a setting."""
_CLOCK = re.compile(r"\d:\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|[pnuµμmk]?(s|sec|v|a|n)|(milli|micro|nano)?(second|volt|newton)s?|sequence", re.I
)


@dataclass(frozen=True)
class Layout:
    start: int
    """The place of the first row of data."""
    header: Row
    units: Row
    beside: int
    """So many columns on the left hold settings and no data."""
    ends_in_text: bool
    """Rows differ in length and each ends with its label, which belongs in one column."""


def find_layout(rows: list[Row]) -> Layout | None:
    """The layout of a file that begins with these rows, none of them blank. None if it has no numbers."""
    counted = [(sum(map(is_number, row)), row) for row in rows[-_MODEL_ROWS:]]
    most = max((count for count, _ in counted), default=0)
    if not most:
        return None
    model = [row for count, row in counted if 4 * count >= most]
    numeric = _usual([[c for c, cell in enumerate(row) if is_number(cell)] for row in model])
    filled = _usual([[c for c, cell in enumerate(row) if cell.strip()] for row in model])
    keyed = numeric[0] <= 1 and len(numeric) < _WIDE and (numeric[0] == 0 or filled[0] != 0)

    stamped = all(_CLOCK.search(row[0]) for row in model)

    def is_data(row: Row) -> bool:
        if stamped and len(numeric) < _WIDE and row[0][:1].isalpha() and not _CLOCK.search(row[0]):
            return False
        if keyed and _is_text(row[0]) and not _is_non_finite(row[0]):
            return False  # a setting's name, and then its value for each channel
        cells = [cell for cell in _at(row, numeric) if cell.strip()]
        return 2 * sum(is_number(cell) or _is_non_finite(cell) for cell in cells) > len(cells)

    def begins_data(place: int) -> bool:
        # A lone row of numbers among the settings is soon followed by more text.
        following = rows[place : place + 5]
        return is_data(rows[place]) and 2 * sum(map(is_data, following)) >= len(following)

    start = next(filter(begins_data, range(len(rows))), None)
    if start is None:
        return None
    if start + 1 < len(rows) and _is_numbered_header(rows[start], rows[start + 1]):
        start += 1
    elif start >= 2 and _is_flawed_data(rows[start - 1], rows[start - 2], numeric):
        start -= 1
    else:
        start = _first_labelled(rows, start, numeric, [c for c in filled if c not in numeric])
    header, units = _names_and_units(rows[max(0, start - 2) : start], filled)
    body = rows[start:]
    lengths = {len(row) for row in body}
    if header and lengths == {len(header) + 1} and _numbers_its_rows(header, body):
        header = ["", *header]
    return Layout(
        start,
        header,
        units,
        beside=filled[0] if filled[0] >= 2 and len(numeric) < _WIDE and not any(header[:1]) else 0,
        ends_in_text=len(numeric) >= _WIDE and len(lengths) > 1 and all(_is_text(row[-1]) for row in body),
    )


def _numbers_its_rows(header: Row, body: list[Row]) -> bool:
    """R gives the rows' numbers no place in the header. Others give the last column none."""
    last = body[0][-1].strip()
    if not _is_text(last) or _UNIT.fullmatch(last) or not _counts_up([row[0] for row in body]):
        return False
    return name_key(header[-1]) in LABEL_NAMES or not COUNTER_NAME.search(name_key(header[0]))


def _usual(columns_of_rows: list[list[int]]) -> list[int]:
    counts = Counter(column for columns in columns_of_rows for column in columns)
    most = max(counts.values())
    return sorted(column for column, count in counts.items() if 2 * count > most)


def _at(row: Row, columns: list[int]) -> Row:
    return [row[column] if column < len(row) else "" for column in columns]


def _is_text(cell: str) -> bool:
    return bool(cell.strip()) and not is_number(cell)


def _is_non_finite(cell: str) -> bool:
    return cell.strip().lstrip("+-").lower() in ("nan", "inf", "infinity", "\u221e")


def _is_numbered_header(row: Row, below: Row) -> bool:
    # pandas numbers columns from 0, and gives its index no name.
    if len(row) > 1 and row == ["", *map(str, range(len(row) - 1))] and below[0]:
        return True
    return _counts_up(row) and not _counts_up(below)


def _counts_up(row: Row) -> bool:
    """True for a header that numbers its columns, or gives their times."""
    values = [value_of(cell) for cell in row if is_number(cell)]
    if len(values) < 4 or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=0.05, atol=0))


def _is_flawed_data(row: Row, above: Row, numeric: list[int]) -> bool:
    """True for a first row of data with a bad cell, which must be reported and not skipped."""
    cells = _at(row, numeric)
    return (
        any(map(is_number, cells)) and any(map(_is_text, cells)) and all(map(_is_text, _at(above, numeric)))
    )


def _first_labelled(rows: list[Row], start: int, numeric: list[int], worded: list[int]) -> int:
    """The row under the header, if those from there to `start` are crimps that lack values."""
    labels = {cell for row in rows[start:] for cell in _at(row, worded)} - {"", "-"}

    def is_crimp(row: Row) -> bool:
        cells = [cell.strip().casefold() for cell in _at(row, numeric)]
        if sum(_is_text(cell) and cell not in MISSING - {"-"} for cell in cells) > (len(cells) > 2):
            return False
        words = _at(row, worded)
        # In the first column, a word that no other row has is the name of a setting.
        is_labelled = min(worded, default=0) > 0 and all(w and not _UNIT.fullmatch(w) for w in words)
        return is_labelled or not labels.isdisjoint(words)

    first = start
    while first > 0 and is_crimp(rows[first - 1]):
        first -= 1
    return first if first > 0 and all(map(_is_text, _at(rows[first - 1], numeric))) else start


def _names_and_units(above: list[Row], filled: list[int]) -> tuple[Row, Row]:
    """Of the two rows above the data, the names are in the one that tells more columns apart."""
    upper, lower = ([tidy(cell) for cell in row] for row in [[], [], *above][-2:])
    for row in filter(None, (upper, lower)):
        row[0] = row[0].removeprefix("# ")  # as numpy.savetxt writes a header

    def distinct(row: Row) -> int:
        return len(set(_at(row, filled)) - {""})

    def covers(row: Row) -> bool:
        return 2 * sum(map(bool, _at(row, filled))) > len(filled)

    def is_setting(row: Row) -> bool:
        # Channels may be called 1, 2, 3; any other number is a setting's value.
        values = [cell for cell in (row if filled == [0] else _at(row, filled)) if is_number(cell)]
        return len(filled) < _WIDE and any(len(cell) > 1 for cell in values)

    if covers(upper) and not is_setting(upper) and not any(map(is_number, _at(lower, filled))):
        cells = [cell for cell in _at(lower, filled) if cell]
        are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
        if distinct(upper) > distinct(lower) or (are_units and distinct(upper) == distinct(lower)):
            return upper, lower
    if not covers(lower) or is_setting(lower):
        return [], []
    # Under a header that is two rows high, a merged cell leaves its name in the upper row.
    merged = len(upper) == len(lower) and sum(map(bool, upper)) > 1
    return [name or (upper[place] if merged else "") for place, name in enumerate(lower)], []

"""What the first rows of a file show: where its data begins, and the names, units and settings above it.

The later of these rows are taken for data, and show which columns hold numbers. Data begins with the first
row that has numbers there too. From then on nothing is guessed: a cell that does not fit is refused.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.formats.numbers import Notation, find_notation, is_number, value_of
from crimpwatch_trainer.reading.words import MISSING, listed, tidy

Row = list[str]

WIDE = 10
"""No setting has so many numbers."""
_TYPICAL_ROWS = 30
_NO_VALUE = MISSING | {"", "nan", "inf", "-inf", "\u221e", "-\u221e"}
_DATE_OR_TIME = re.compile(r"^\s*\d|\d:\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|-|%|[pnuµμmk]?(s|sec|v|a|n)|\w*(second|volt|newton)s?|sequence", re.I)


@dataclass
class Layout:
    start: int
    """The index of the first row of data."""
    header: Row
    units: Row
    settings: list[Row]
    """The rows above the data, and the cells beside its first rows."""
    heading: list[Row]
    """The header and the row next to it, as they are spelt."""
    width: int
    usual_length: int
    numeric: list[int]
    notation: Notation
    is_ragged: bool
    ends_with_label: bool
    """Curves of several lengths may each end with their label, which belongs in the last column."""


def find_layout(source: str, head: list[Row], decimal: str | None, usual_mark: str | None = None) -> Layout:
    """Settings that stand beside the data are taken out of `head`."""
    indices = [index for index, row in enumerate(head) if any(map(str.strip, row))]
    if not (rows := [head[index] for index in indices]):
        raise InputError(f"{source}: the file is empty. Export the crimps again.")
    typical = _typical_rows(rows)
    numeric, filled = _usual_columns(typical, is_number), _usual_columns(typical, str.strip)
    if not numeric or (start := _first_row(rows, typical, numeric, filled)) is None:
        raise InputError(
            f"{source}: the file holds no rows of numbers; row {indices[-1] + 1} has "
            f"{listed(rows[-1][:3])}. Save one plain number a cell, without a unit."
        )
    settings, data = rows[:start], rows[start:]
    header, units = _names_and_units(settings[-2:], filled)
    if (left := filled[0]) >= 2 and _is_name(data[0][0]) and not any(header[:1]):  # as Tektronix saves them
        for row in data[:_TYPICAL_ROWS]:
            settings.append(row[:left])
            row[:left] = [""] * left
    data = [row for row in data if any(map(is_number, row))] or typical
    lengths = Counter(map(len, data))
    is_ragged = len(lengths) > 1 and len(numeric) >= WIDE
    return Layout(
        indices[start],
        header,
        units,
        settings,
        heading=rows[:start][-2:] if header else [],
        width=max(len(header), *lengths),
        usual_length=max(lengths, key=lengths.__getitem__),
        numeric=numeric,
        notation=find_notation(chain(*data), decimal, usual_mark),
        is_ragged=is_ragged,
        ends_with_label=is_ragged
        and all(is_word(r[-1]) for r in typical)
        and not any(is_word(r[-2:][0]) for r in data),
    )


def _typical_rows(rows: list[Row]) -> list[Row]:
    """Some rows from the second half, but for those with few numbers."""
    later = rows[-max(_TYPICAL_ROWS, len(rows) // 2) :]
    later = later[:: len(later) // _TYPICAL_ROWS or 1]
    counts = [sum(map(is_number, row)) for row in later]
    return [row for row, count in zip(later, counts, strict=True) if 4 * count >= max(counts)]


def _usual_columns(rows: list[Row], test: Callable[[str], object]) -> list[int]:
    """Those whose cells pass the test in most of the rows."""
    counts = Counter(column for row in rows for column, cell in enumerate(row) if test(cell))
    most = max(counts.values(), default=0)
    return sorted(column for column, count in counts.items() if 2 * count > most)


def _first_row(rows: list[Row], typical: list[Row], numeric: list[int], filled: list[int]) -> int | None:
    # A name in its first cell makes a row a setting, unless the data has names or settings there too.
    may_have_name = filled[0] >= 2 or any(_is_name(row[0]) for row in typical[len(typical) // 2 :])

    def count(test: Callable[[str], object], row: Row) -> int:
        """Among the columns of numbers."""
        return sum(bool(test(cell)) for cell in _at(row, numeric))

    def is_setting(row: Row) -> bool:
        return _is_name(row[0]) and not may_have_name and count(is_number, row) < WIDE

    def is_data(row: Row) -> bool:
        fewest = max(min(len(numeric), WIDE) / 2, count(is_word, row))
        return count(is_number, row) > fewest and not is_setting(row)

    def is_flawed_data(row: Row) -> bool:
        """It lacks values, or has one bad cell."""
        is_above = count(_UNIT.fullmatch, row) or _counts_up(row) or (is_setting(row) and numeric[0] > 0)
        return count(is_word, row) <= min(1, count(is_number, row)) and not is_above

    if (start := next((index for index, row in enumerate(rows) if is_data(row)), None)) is None:
        return None
    if rows[start + 1 :] and _counts_up(rows[start]) and not _counts_up(rows[start + 1]):
        return start + 1
    top = start
    while top and is_flawed_data(rows[top - 1]):
        top -= 1
    if top and count(_is_name, rows[top - 1]) == len(numeric):  # all that is under the header is data
        return top
    while start > top and count(is_number, rows[start - 1]) and not _is_name(rows[start - 1][0]):
        start -= 1
    return start


def _counts_up(row: Row) -> bool:
    """True for a header that numbers its columns or gives their times. pandas' has a blank before its 0."""
    steps = np.diff([value_of(cell) for cell in row if is_number(cell)])
    if len(steps) >= WIDE:
        return bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.05, atol=0)
    return row[:2] == ["", "0"] if len(steps) < 3 else bool((steps == 1).all())


def _names_and_units(above: list[Row], filled: list[int]) -> tuple[Row, Row]:
    """Of the two rows above the data, the names are in the one that tells more columns apart."""
    upper, lower = ([tidy(cell.removeprefix("# ")) for cell in row] for row in [[], [], *above][-2:])

    def may_be_names(row: Row) -> bool:
        # Channels may be called 1, 2, 3; any other number is a setting's value.
        values = [cell for cell in (row if filled == [0] else _at(row, filled)) if is_number(cell)]
        is_setting = len(filled) < WIDE and any(len(cell) > 1 for cell in values)
        return 2 * sum(map(bool, _at(row, filled))) > len(filled) and not is_setting

    cells = list(filter(None, _at(lower, filled)))
    are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
    tells_more = len(set(_at(upper, filled)) - {""}) + are_units > len(set(cells))
    if may_be_names(upper) and tells_more and not any(map(is_number, cells)):
        return upper, lower
    # Under a header that is two rows high, a merged cell leaves its name in the upper row.
    if len(upper) == len(lower) and sum(map(bool, upper)) > 1 and may_be_names(lower):
        return [name or over for name, over in zip(lower, upper, strict=True)], []
    return lower if may_be_names(lower) else [], []


def _at(row: Row, columns: list[int]) -> Row:
    return [row[column] if column < len(row) else "" for column in columns]


def is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().casefold() not in _NO_VALUE


def _is_name(cell: str) -> bool:
    return is_word(cell) and not _DATE_OR_TIME.search(cell)

"""What the first rows of a file show: where its data begins, and the names, units and settings above it.

The later of these rows are taken for data, and show which columns hold numbers. Under the header nothing
is guessed: every row is data, and a cell that does not fit is refused.
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.formats.numbers import find_notation, is_number, value_of
from crimpwatch_trainer.reading.words import LABEL_NAMES, MISSING, listed, name_key, tidy

Row = list[str]

_WIDE = 10
"""No setting has so many numbers."""
_TYPICAL_ROWS = 30
_NO_VALUE = MISSING | {"", "nan", "inf", "-inf", "\u221e", "-\u221e"}
_DATE_OR_TIME = re.compile(r"^\s*\d|\d:\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|-|%|[pnuµμmk]?(s|sec|v|a|n)|\w*(second|volt|newton)s?|sequence", re.I)


class Layout:
    def __init__(self, source: str, head: list[Row], decimal: str | None, mark: str | None = None) -> None:
        """`mark` is the decimal mark to assume where the numbers show none."""
        self.source = source
        if not (rows := {index: row for index, row in enumerate(head) if "".join(row).strip()}):
            raise InputError(f"{source}: the file is empty. Export the crimps again.")
        # The columns in which the data has numbers, and those in which it has anything.
        typical = _typical_rows(list(rows.values()))
        self.numeric, self.filled = _usual_columns(typical, is_number), _usual_columns(typical, str.strip)
        self.opens_with_name = any(_is_name(row[0]) for row in typical[len(typical) // 2 :])

        # The rows of data, and those above them.
        self.start = self._first_row(rows)
        self.rows, self.settings = head[self.start :], [row for i, row in rows.items() if i < self.start]
        self.heading = self.settings[-2:]
        self.header, self.units = self._names_and_units()
        data = [row for row in self.rows if any(map(is_number, row))] or typical
        if (left := self.filled[0]) >= 2 and _is_name(data[0][0]) and not any(self.header[:1]):
            for row in self.rows[:_TYPICAL_ROWS]:  # Tektronix puts its settings beside the first samples
                self.settings.append(row[:left])
                row[:left] = [""] * left

        # How a row is written. Curves of several lengths may each end with one word, their label.
        self.notation = find_notation(chain(*data), decimal, mark)
        lengths = Counter(map(len, data))
        if _lacks_first_name(self.header, data):
            self.header = ["", *self.header]
        self.width, self.usual_length = max(len(self.header), *lengths), lengths.most_common(1)[0][0]
        self.is_wide = len(self.numeric) >= _WIDE
        self.is_ragged = self.is_wide and len(lengths) > 1
        self.ends_with_label = (
            (self.is_ragged or (self.is_wide and self.usual_length == self.width))
            and all(is_word(row[-1]) for row in typical)
            and not any(is_word(row[-2:][0]) for row in data)
        )

    def widen(self, longest: Row) -> None:
        """Make room for a later row. If a remark follows its label, the last word of a row is no label."""
        self.width, self.is_ragged = len(longest), True
        self.ends_with_label &= not is_word(longest[-2])

    def _first_row(self, rows: dict[int, Row]) -> int:
        """That under the last heading above the first full row of data."""
        if (full := next((index for index, row in rows.items() if self._is_full(row)), None)) is None:
            raise InputError(
                f"{self.source}: the file holds no rows of numbers; row {max(rows) + 1} has "
                f"{listed(rows[max(rows)][:3])}. Save one plain number a cell, without a unit."
            )
        below = next((row for index, row in rows.items() if index > full), rows[full])
        if _counts_up(rows[full]) and not _counts_up(below):
            return full + 1
        above = [index for index in rows if index < full]
        if headings := [index for index in above if self._is_heading(rows[index])]:
            return headings[-1] + 1
        return next((index for index in above if self._only_lacks_values(rows[index])), full)

    def _count(self, test: Callable[[str], object], row: Row) -> int:
        """Of the row's cells in the columns of numbers."""
        return sum(bool(test(cell)) for cell in _at(row, self.numeric))

    def _is_setting(self, row: Row) -> bool:
        """It opens with a name, where the data has neither names nor settings beside it."""
        is_apart = not self.opens_with_name and self.filled[0] < 2
        return is_apart and _is_name(row[0]) and self._count(is_number, row) < _WIDE

    def _is_full(self, row: Row) -> bool:
        """It has numbers where the data has them, or at least the first few of a short curve."""
        too_few = max(min(len(self.numeric), _WIDE) / 2, self._count(is_word, row))
        return self._count(is_number, row) > too_few and not self._is_setting(row)

    def _only_lacks_values(self, row: Row) -> bool:
        is_whole = len(row) > self.numeric[-1] and not _is_name(row[0])
        return is_whole and self._count(is_number, row) > 0 and not self._count(is_word, row)

    def _is_heading(self, row: Row) -> bool:
        """Names, units or a setting: no row of data looks so, however flawed."""
        is_name = _is_name if len(self.numeric) < _WIDE else is_word  # a sample may be called 0.5 ms
        is_named = self._count(lambda cell: is_name(cell) or cell == "-", row) > 0.75 * len(self.numeric)
        return is_named or _counts_up(row) or (self._is_setting(row) and self.numeric[0] > 0)

    def _names_and_units(self) -> tuple[Row, Row]:
        """Of the two rows above the data, the names are in the one that tells more columns apart."""
        upper, lower = (
            [tidy(cell.removeprefix("# ")) for cell in row] for row in [[], [], *self.heading][-2:]
        )
        over, under = (list(filter(None, _at(row, self.filled))) for row in (upper, lower))
        are_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in under) > len(under)
        tells_more = len(set(over)) + are_units > len(set(under)) and not any(map(is_number, under))
        if tells_more and self._may_be_names(upper):
            return upper, lower
        if not self._may_be_names(lower):
            return [], []
        # Under a header that is two rows high, a merged cell leaves its name in the upper row.
        is_merged = len(upper) == len(lower) and len(over) > 1
        return [name or (upper[column] if is_merged else "") for column, name in enumerate(lower)], []

    def _may_be_names(self, row: Row) -> bool:
        cells = list(filter(None, row if self.filled == [0] else _at(row, self.filled)))
        # Channels may be called 1, 2, 3; any other number is a setting's value.
        is_setting = len(self.filled) < _WIDE and any(is_number(cell) and len(cell) > 1 for cell in cells)
        return 2 * len(cells) > len(self.filled) and not is_setting


def _lacks_first_name(header: Row, data: list[Row]) -> bool:
    """R gives its row numbers no name. A label at the end shows that the last column has its own."""
    if not header or name_key(header[-1]) not in LABEL_NAMES:
        return False
    is_numbered = all(len(row) == len(header) + 1 and row[0].isdigit() for row in data)
    return is_numbered and bool(data[0][-1].strip()) and is_number(data[0][-2])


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


def _counts_up(row: Row) -> bool:
    """True for a header that numbers its columns or gives their times. pandas' has a blank before its 0."""
    steps = np.diff([value_of(cell) for cell in row if is_number(cell)])
    if len(steps) >= _WIDE:
        return bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.05, atol=0)
    return (len(steps) >= 3 or row[:2] == ["", "0"]) and bool((steps == 1).all())


def _at(row: Row, columns: list[int]) -> Row:
    return [row[column] if column < len(row) else "" for column in columns]


def is_word(cell: str) -> bool:
    """Neither a number, nor a sign that one is missing."""
    return not is_number(cell) and cell.strip().casefold() not in _NO_VALUE


def _is_name(cell: str) -> bool:
    return is_word(cell) and not _DATE_OR_TIME.search(cell)

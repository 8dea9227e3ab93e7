"""A file's cells, whatever its format, before anything is known of crimps."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.marks import is_number, lost_thousands
from crimpwatch_trainer.reading.words import MISSING, listed, name_key, quoted

# 1,234 and (12) and 3.2 V are numbers written another way; a date or a lot such as 77A is none.
_WRITTEN_NUMBER = re.compile(
    r"(?!\d\d?\.\d\d?\.\d)[(+\-\u2212]?\d[\d.,'\s\uff0e]{0,30}([eE][-+]?\d+)?([)%-]|(?<=\s)[^\W\d]{1,3}|[mkµ]?[VNs])?"
)
_CELLS_TRIED = 200
_ONE_MARK = "Save the file with one decimal mark and no thousands separators."


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str
    format: str
    """How the file is saved, in words."""
    numbers: np.ndarray
    """The rows of data; NaN where a cell is empty or holds text."""
    row_numbers: np.ndarray
    """Each row's place in the file, from 1."""
    text: dict[int, np.ndarray] = field(default_factory=dict)
    """For each column that has any text, that text; "" where a cell is empty or a number."""
    header: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    settings: tuple[list[str], ...] = ()
    """The rows above the data, and the cells beside its first rows."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def names(self) -> list[str]:
        count = self.numbers.shape[1]
        header = [*self.header[:count], *[""] * (count - len(self.header))]
        return [name or f"column {place}" for place, name in enumerate(header, 1)]

    @cached_property
    def keys(self) -> list[str]:
        return [name_key(name) for name in self.names]

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that are meant to hold numbers. Any text in them is a mistake, to be reported."""

        def is_numeric(column: int, count: int) -> bool:
            if column not in self.text:
                return count > 0
            words = self.text[column][self.text[column] != ""]
            tried = words[:_CELLS_TRIED]
            if count and all(word.casefold() in MISSING for word in tried):
                return True
            return count >= len(words) or 2 * sum(bool(_WRITTEN_NUMBER.fullmatch(w)) for w in tried) > len(
                tried
            )

        return [column for column, count in enumerate(self._number_counts) if is_numeric(column, count)]

    @cached_property
    def used(self) -> list[int]:
        """The columns that have a name or a value: a trailing separator makes no column."""
        return [
            column
            for column, count in enumerate(self._number_counts)
            if count or column in self.text or self.is_named(column)
        ]

    @cached_property
    def _number_counts(self) -> list[int]:
        return (len(self) - np.isnan(self.numbers).sum(axis=0)).tolist()

    def take(self, rows: list[int]) -> "Sheet":
        text = {column: cells[rows] for column, cells in self.text.items()}
        return replace(self, numbers=self.numbers[rows], row_numbers=self.row_numbers[rows], text=text)

    def is_named(self, column: int) -> bool:
        return column < len(self.header) and bool(self.header[column])

    def cells(self, column: int) -> np.ndarray:
        """A column as text. A number has one spelling, so that 1 and 1.0 are the same class."""
        values, places = np.unique(self.numbers[:, column], return_inverse=True)
        cells = np.array([spelling(value) for value in values.tolist()], dtype=object)[places]
        return cells + self.text[column] if column in self.text else cells

    def find(self, column: str, flag: str) -> int:
        """The column that a flag names."""
        if column in self.names:
            return self.names.index(column)
        if name_key(column) in self.keys:
            return self.keys.index(name_key(column))
        places = {str(place - len(self.used)): index for place, index in enumerate(self.used)}
        places |= {str(index + 1): index for index in self.used}
        if column.strip() in places:
            return places[column.strip()]
        raise InputError(
            f"{self.source}: there is no column {quoted(column)} for {flag}. Give a position "
            f"(1 is the first, -1 the last), or one of {listed(self.names[index] for index in self.used)}."
        )

    def place(self, row: int, column: int) -> str:
        name = quoted(self.names[column]) if self.is_named(column) else column + 1
        return f"{self.source}, row {self.row_numbers[row]}, column {name}"

    def require_names(self, columns: list[int]) -> None:
        """Refuse numbers past the header's end: they come of a separator inside a cell."""
        for column in columns:
            if self.header and column >= len(self.header):
                row = int(np.argmax(~np.isnan(self.numbers[:, column])))
                raise InputError(
                    f"{self.place(row, column)}: the row has more cells than the header has names. "
                    "Name the column, or quote the cell that holds a separator."
                )

    def require_numbers(self, columns: list[int], missing: frozenset[str] = frozenset()) -> None:
        """Refuse the first text in these columns, unless it is one of the words for a `missing` value."""
        found = []
        for column in self.text.keys() & columns:
            text = self.text[column]
            rows = (row for row in np.flatnonzero(text).tolist() if text[row].casefold() not in missing)
            if (row := next(rows, None)) is not None:
                found.append((row, column))
        if found:
            row, column = min(found)
            cell = self.text[column][row]
            if is_number(cell):
                raise InputError(
                    f"{self.place(row, column)}: the mark in {quoted(cell)} may be a decimal mark or a "
                    f"thousands separator. {_ONE_MARK}"
                )
            cure = "Correct the cell or delete the row."
            if _WRITTEN_NUMBER.fullmatch(cell):
                cure = "Save it as a plain number, without brackets or units, or --ignore the column."
            raise InputError(f"{self.place(row, column)}: {quoted(cell)} is not a number. {cure}")

    def require_thousands(self, columns: list[int], values: np.ndarray, *, along: str) -> None:
        """Refuse these columns' `values` if thousands became decimals, `along` a curve, time or a table."""
        across = along == "curve"
        if found := lost_thousands(values if across else values.T, smooth=along != "table"):
            row, place = found if across else found[::-1]
            raise InputError(
                f"{self.place(row, columns[place])}: {values[row, place]:.3f} is a thousandth of the value "
                f"next to it, so its mark may be a thousands separator. {_ONE_MARK}"
            )


def spelling(number: float) -> str:
    return "" if number != number else repr(number + 0.0).removesuffix(".0")

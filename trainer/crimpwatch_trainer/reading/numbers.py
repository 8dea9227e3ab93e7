"""Cells of text as numbers, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.words import quoted

_NUMBER = re.compile(r"\s*[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+\u2212]?\d+)?\s*")
_GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
_SPACED = re.compile(r"\s*[-+\u2212]?[1-9]\d{0,2}([ '\xa0\u202f]\d{3})+([.,]\d+)?\s*")
"""Thousands set apart by a space or an apostrophe, neither of which can be a decimal mark."""
_HUNDREDS = re.compile(r"\s*[-+]?[1-9]\d\d\s*")
# The typographic and the wide minus, and the sign that some scopes write for a sample out of range.
_SIGNS: dict[str, str | int | None] = {"\u2212": "-", "\uff0d": "-", "\u221e": "inf"}
_TO_PYTHON = {".": str.maketrans(_SIGNS | {"\uff0e": "."}), ",": str.maketrans(_SIGNS | {",": ".", ".": "x"})}


Parsed = tuple[np.ndarray, dict[int, np.ndarray]]
"""Numbers, with NaN for a cell that is empty or text; and the text of each column that has any."""


def is_number(cell: str) -> bool:
    """True with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def decimal_mark(source: str, rows: Sequence[tuple[int, list[str]]]) -> str:
    """The mark that most numbers in these numbered rows have. Refuses to guess at 1,234 beside 987."""
    marked: dict[str, list[tuple[int, int, str]]] = {".": [], ",": []}
    hundreds = set()
    for number, row in rows:
        for column, cell in enumerate(row):
            if "." in cell or "," in cell:
                if is_number(cell):
                    marked["." if "." in cell else ","].append((number, column, cell))
            elif _HUNDREDS.fullmatch(cell):
                hundreds.add(column)
    # A mark that could always be a thousands separator gives way to one that could not.
    sure = {mark: sum(not _GROUPED.fullmatch(cell) for *_, cell in cells) for mark, cells in marked.items()}
    mark = max(marked, key=lambda mark: (sure[mark], len(marked[mark])))
    if not sure[mark]:
        for number, column, cell in marked[mark]:
            if column in hundreds:
                raise InputError(
                    f"{source}, row {number}, column {column + 1}: the mark in {quoted(cell)} may be a "
                    "decimal mark or a thousands separator. Save the file without thousands separators."
                )
    return mark


class Parser:
    """Turns blocks of cells into numbers. Columns that have held no text are taken all at once."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self.textual: set[int] = set()

    def parse(self, cells: np.ndarray) -> Parsed:
        """`cells` is an object matrix of strings."""
        numbers = np.empty(cells.shape)
        columns = list(range(cells.shape[1]))
        plain = [column for column in columns if column not in self.textual]
        with suppress(ValueError):
            numbers[:, plain] = self._floats(cells.take(plain, axis=1).ravel().tolist()).reshape(
                len(cells), -1
            )
            columns = [column for column in columns if column in self.textual]
        text = {}
        for column in columns:
            numbers[:, column], words = self.parse_column(cells[:, column].tolist())
            if words is not None:
                self.textual.add(column)
                text[column] = words
        return numbers, text

    def parse_column(self, cells: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
        with suppress(ValueError):
            return self._floats(cells), None
        parsed = {cell: self._one(cell) for cell in set(cells)}
        words = [parsed[cell][1] for cell in cells]
        return np.array([parsed[cell][0] for cell in cells]), np.array(words, object) if any(words) else None

    def _floats(self, cells: list[str]) -> np.ndarray:
        joined = "\0".join(cells)
        if "_" in joined:
            raise ValueError("Python would read 1_2 as twelve")
        if self.mark == ",":
            if joined.count("\0") >= len(cells):
                raise ValueError("a cell would be split")
            cells = joined.translate(_TO_PYTHON[","]).split("\0")
        return np.fromiter(map(float, cells if all(cells) else [cell or "nan" for cell in cells]), float)

    def _one(self, cell: str) -> tuple[float, str]:
        if _SPACED.fullmatch(cell):
            cell = re.sub(r"[\s']", "", cell)
        # A cell typed with the other mark is a number too, unless that mark may separate thousands.
        mark = self.mark if _GROUPED.fullmatch(cell) or not is_number(cell) else ".,"["," in cell]
        if "_" not in cell:
            with suppress(ValueError):
                return float(cell.translate(_TO_PYTHON[mark])), ""
        return math.nan, cell.strip()

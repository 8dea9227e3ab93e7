"""Cells of text as plain numbers, a block at a time, with a decimal point or a decimal comma."""

import math
from contextlib import suppress

import numpy as np

from crimpwatch_trainer.reading.marks import SIGNS, decimal_mark, settle

# A mark that is not known to be the decimal mark becomes a letter, so that its cell stays text.
_TO_PYTHON = {
    ".": str.maketrans(SIGNS),
    ",": str.maketrans(SIGNS | {",": ".", ".": "x"}),
    None: str.maketrans(SIGNS | {".": "x", "\uff0e": "x"}),
}
_TELLING_CELLS = 1000
"""So many cells that show no mark stand for their file, or all of a long one would be held as text."""

Parsed = tuple[np.ndarray, dict[int, np.ndarray]]
"""Numbers, with NaN for a cell that is empty or text; and the text of each column that has any."""


class Parser:
    """Turns blocks of cells into numbers. Columns that have held no text are taken all at once."""

    def __init__(self, *, between_commas: bool = False) -> None:
        self._between_commas = between_commas
        self.mark: str | None = None
        """The decimal mark, once a number has shown it."""
        self.textual: set[int] = set()

    def parse(self, cells: np.ndarray) -> Parsed:
        """`cells` is an object matrix of strings."""
        self.mark = self.mark or decimal_mark(set(cells.ravel().tolist()))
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
        if self.mark is None and cells.size >= _TELLING_CELLS:
            self.settle(numbers, text)
            self.textual = set(text)
        return numbers, text

    def settle(self, numbers: np.ndarray, text: dict[int, np.ndarray]) -> None:
        """Read, in place, the numbers that were left as text for their marks."""
        self.mark = settle(numbers, text, self.mark, between_commas=self._between_commas)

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
        if self.mark != ".":
            if joined.count("\0") >= len(cells):
                raise ValueError("a cell would be split")
            cells = joined.translate(_TO_PYTHON[self.mark]).split("\0")
        return np.fromiter(map(float, cells if all(cells) else [cell or "nan" for cell in cells]), float)

    def _one(self, cell: str) -> tuple[float, str]:
        if "_" not in cell:
            with suppress(ValueError):
                return float(cell.translate(_TO_PYTHON[self.mark])), ""
        return math.nan, cell.strip()

"""Whether a point or a comma is a decimal mark, or sets thousands apart.

Most numbers show which: 0,25 and 1,053.25 and 1,053,000. One such as 1,053 is doubtful. It stays text
until the other numbers settle it, and for good if they do not.
"""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

# The typographic and the wide forms, and the sign that some scopes write for a sample out of range.
SIGNS: dict[str, str | int | None] = {"\u2212": "-", "\uff0d": "-", "\uff0e": ".", "\u221e": "inf"}
_ASCII = str.maketrans(SIGNS)
_OTHER = {".": ",", ",": "."}
_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019 \xa0\u202f\u2009])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MILLIONS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})+")


def _bare(cell: str) -> str:
    return (cell if cell.isascii() else cell.translate(_ASCII)).strip()


def is_number(cell: str) -> bool:
    """True with either decimal mark, and with thousands set apart."""
    cell = _bare(cell)
    return bool(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell))


def is_doubtful(cell: str) -> bool:
    return _DOUBTFUL.fullmatch(_bare(cell)) is not None


def value_of(number: str, mark: str | None = None) -> float:
    """The value of a cell that `is_number`. A doubtful one has decimals, unless `mark` is the other."""
    number = _bare(number)
    grouped = _GROUPED.fullmatch(number)
    if grouped and not (is_doubtful(number) and mark in (None, grouped[1])):
        number = number.replace(grouped[1], "")
    return float(number.replace(",", "."))


def _shown(cell: str) -> str | None:
    """The decimal mark that a cell leaves no doubt of."""
    cell = _bare(cell)
    if not ("." in cell or "," in cell) or _DOUBTFUL.fullmatch(cell):
        return None
    if grouped := _GROUPED.fullmatch(cell):
        return grouped[3][0] if grouped[3] else _OTHER[grouped[1]]
    return ".,"["," in cell] if _PLAIN.fullmatch(cell) else None


def _is_millions(cell: str) -> bool:
    """True for 1.053.000. A part number may be written so too, and says nothing of other columns."""
    return _MILLIONS.fullmatch(_bare(cell)) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of these cells show, if any does."""
    shown = Counter(_shown(cell) for cell in cells if not _is_millions(cell))
    return max(".,", key=shown.__getitem__) if shown["."] or shown[","] else None


def settle(
    numbers: np.ndarray, text: dict[int, np.ndarray], mark: str | None, *, between_commas: bool
) -> str | None:
    """Move each number that is still in `text` to `numbers`, unless in doubt. Returns the decimal mark."""
    written = {column: set(filter(is_number, set(cells.tolist()))) for column, cells in text.items()}
    written = {column: cells for column, cells in written.items() if cells}
    every = set().union(*written.values())
    mark = mark or decimal_mark(every) or _unshown_mark(numbers, written, between_commas)
    if mark is None:
        every = {cell for cell in every if not is_doubtful(cell)}
    strays = {cell for cell in every if mark and _shown(cell) == _OTHER[mark]}
    for column, cells in written.items():
        values = _values(cells & every, numbers[:, column], mark or ".", strays)
        rows = [row for row, cell in enumerate(text[column].tolist()) if cell in values]
        numbers[rows, column] = [values[cell] for cell in text[column][rows].tolist()]
        text[column][rows] = ""
        if not any(text[column]):
            del text[column]
    return mark


def _unshown_mark(numbers: np.ndarray, written: dict[int, set[str]], between_commas: bool) -> str | None:
    """The decimal mark of a file in which every mark is doubtful."""
    doubtful = {column: set(filter(is_doubtful, cells)) for column, cells in written.items()}
    marks = {".,"["," in cell] for cells in doubtful.values() for cell in cells}
    if len(marks) != 1:
        return None
    (mark,) = marks
    unsure = mark == "," and between_commas
    for column, cells in doubtful.items():
        if any(mark in cell and _is_millions(cell) for cell in written[column]):
            if cells:
                return _OTHER[mark]
            unsure = True
        sizes = np.abs(numbers[:, column])
        hundreds = sizes[(sizes >= 100) & (sizes < 1000)]
        if cells and len(hundreds):
            # Whatever writes 987 for 987.000 writes 1.05 for 1.050, so there the mark sets thousands apart.
            least = min(abs(value_of(cell)) for cell in cells)
            if any(cell.endswith("0") for cell in cells) and 1000 * least < 10 * hundreds.max():
                return _OTHER[mark]
            unsure = True
    return None if unsure else mark


def _values(cells: set[str], plain: np.ndarray, mark: str, strays: set[str]) -> dict[str, float]:
    """The values of those of a column's cells that can be told. `strays` show the other decimal mark."""
    other = _OTHER[mark]
    sizes = np.abs(plain[np.isfinite(plain)])
    fractional = bool((sizes % 1).any())
    if not fractional and cells & strays and not any(_shown(cell) == mark for cell in cells):
        # A column of its own kind, as where a program writes times and readings in two ways.
        return {c: value_of(c, other) for c in cells if not (is_doubtful(c) and mark in c)}
    # Among 1.047 and 1.06, or in a file with both marks, 1,053 may be a slip of the hand.
    unsure = bool(strays) or (fractional and sizes.max() < 100 and not any(map(_shown, cells)))
    return {
        cell: value_of(cell, mark)
        for cell in cells
        if not (unsure and is_doubtful(cell) and other in cell) and not (cell in strays and mark in cell)
    }


def lost_thousands(values: np.ndarray, *, smooth: bool) -> tuple[int, int] | None:
    """The row and column of a value that was 1,053 and is read as 1.053, in a matrix with a series a row.

    That comes of one mark used in both ways, or of a spreadsheet that opened another country's file. It
    shows as a step to a thousandth, where the small values have more decimals than the rest. Unless the
    series are `smooth`, such a step may be honest, and so it takes all three decimals; and it is honest where
    the series keeps some thousands and also has many values of the sizes between.
    """
    for row in np.flatnonzero(((values >= 100) | (values <= -100)).any(axis=1)).tolist():
        series = values[row]
        ratios = np.abs(np.log(series[1:] / series[:-1]))
        steps = np.flatnonzero(np.abs(ratios - np.log(1000)) < np.log(3))
        if not len(steps):
            continue
        sizes = np.abs(series)
        falls = sizes[steps] > sizes[steps + 1]
        small, large = steps + falls, steps + ~falls
        told = (sizes[small] >= 1) & (sizes[small] < 1000)
        if told.any():
            low, high = sizes[small[told]].min(), sizes[large[told]].max()
            if not smooth and high >= 1000 and np.mean((sizes > 5 * low) & (sizes < high / 5)) > 0.1:
                continue
            sure = _decimals(np.concatenate([sizes[(sizes < 1) | (sizes >= 1000)], sizes[large[told]]]))
            if max(sure, 0 if smooth else 2) < _decimals(sizes) <= 3:
                return row, int(small[told][0])
    return None


def _decimals(sizes: np.ndarray) -> int:
    """How many the finest of these needs; 4 for any more than 3."""
    sizes = sizes[np.isfinite(sizes)]
    return next((count for count in range(4) if (sizes.round(count) == sizes).all()), 4)

"""Numbers as they are written: with a decimal point or a decimal comma, and with thousands set apart."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from fastnumbers import try_array, try_float

AMBIGUOUS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
"""1,053 is 1.053 in Germany and 1053 in Britain."""
MEANT_AS_NUMBER = re.compile(
    r"(?!\d\d?\.\d\d?\.\d)[(+\-\u2212]?\d[\d.,'\s]{0,30}([eE][-+]?\d+)?([)%-]|(?<=\s)[^\W\d]{1,3}|[mkµ]?[VNs])?"
    r"|(?!\d\d?:\d\d)-?[\d.]+:.+"
)
"""1,234 and (12) and 3.2 V and 0.5:ok are; a date, a time or a lot such as 77A is not."""
_SIGNS_AND_DIGITS = re.compile(r"\W?([\d.,'\u2019\uff0c\uff0e\s]+(e\W?\d+)?|\u221e|nan)", re.I)
"""Only such a cell may be a number that the library cannot read."""
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
"""A number with its thousands set apart: 1.053,25 or 1 053."""
_DECIMALS = re.compile(r"([.,])\d+([eE][-+]?\d+)?$")
_VOTES = 25
"""So many numbers that show their decimal mark decide for the file."""


def value_of(cell: str, mark: str | None = None) -> float:
    """NaN for text. An ambiguous number has decimals, unless the decimal `mark` is the other one."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u221e", "inf").strip()
    grouped = _GROUPED.fullmatch(cell)
    if grouped and not (AMBIGUOUS.fullmatch(cell) and mark in (None, grouped[1])):
        cell = cell.replace(grouped[1], "")
    return try_float(cell.replace(",", "."), on_fail=math.nan)


def is_number(cell: str) -> bool:
    return math.isfinite(try_float(cell, on_fail=value_of))


class Notation(NamedTuple):
    mark: str | None
    """The one before the decimals, if it is known."""
    is_stated: bool
    """By --decimal. Only then is the other mark in 1,053 sure to set thousands apart."""

    def parse(self, cells: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's number, or NaN; and its text, or "". An ambiguous number stays text."""
        mark = self.mark or "."
        # The library knows only the decimal point, and must not take any other point for one.
        plain = cells if self.mark == "." else [cell.replace(".", "?").replace(mark, ".") for cell in cells]
        numbers, text = try_array(plain, on_fail=math.nan), np.full(len(cells), "", object)
        unread = np.flatnonzero(np.isnan(numbers))
        text[unread] = [cells[index].strip() for index in unread.tolist()]
        for index in unread[list(map(bool, map(_SIGNS_AND_DIGITS.fullmatch, text[unread])))].tolist():
            if self.is_stated or not AMBIGUOUS.fullmatch(text[index]) or text[index][-4] == self.mark:
                numbers[index] = value_of(text[index], self.mark)
            if not math.isnan(numbers[index]) or text[index].lower().lstrip("+-") == "nan":
                text[index] = ""
        return numbers, text


def find_notation(cells: Iterable[str], decimal: str | None, usual_mark: str | None = None) -> Notation:
    """From --decimal, or else from the numbers that show their mark, as 0,25 does."""
    if decimal:
        return Notation("." if decimal == "point" else ",", is_stated=True)
    plain = (c.strip() for c in cells if ("." in c or "," in c) and is_number(c))
    found = (_DECIMALS.search(cell) for cell in plain if not AMBIGUOUS.fullmatch(cell))
    votes = Counter(islice((m[1] for m in found if m and m.string.count(m[1]) == 1), _VOTES))
    return Notation(max(votes, key=votes.__getitem__, default=usual_mark), is_stated=False)

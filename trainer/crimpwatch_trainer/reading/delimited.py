"""CSV, TSV and other text with a separator."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.batch import Batch, Numbered
from crimpwatch_trainer.reading.grid import gather
from crimpwatch_trainer.reading.marks import is_number
from crimpwatch_trainer.reading.sheet import Sheet

# On a tie the earlier one wins, since a comma may be a decimal mark.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030")
_ENCODING_BYTES = 4_000_000
_HEAD_CHARACTERS = 100_000
_BATCH_CHARACTERS = 2_000_000
_TRIAL_LINES = 20
_NUMBER_LIKE = re.compile(r'[\s"+\-\u2212]*[.,]?\d[\d \xa0\u202f.,eE+\-"]*')
_ONE_NUMBER = re.compile(
    r'[\s"+\-\u2212]*(?=[.,]?\d)\d*([., \xa0\u202f]\d{3})*([.,]\d*)?([eE][-+]?\d+)?[\s"]*'
)


def read_delimited(path: Path) -> Sheet:
    source = str(path)
    with io.BufferedReader(io.FileIO(path), _ENCODING_BYTES) as file:
        encoding = _encoding(file.peek())
        try:
            text = _Text(source, io.TextIOWrapper(file, encoding))
            format = f"text, separated by {_SEPARATORS.get(text.separator, 'spaces')}"
            sheet = gather(source, format, text.rows(), text.batches(), text.separator)
        except UnicodeDecodeError:
            raise InputError(
                f'{source}: this is not {encoding.upper()} text throughout. Save it as "CSV UTF-8" or .xlsx.'
            ) from None
    if encoding.lower().startswith("utf"):
        return sheet
    note = f'{source}: read as {encoding} text. If a name or a label looks wrong, save it as "CSV UTF-8".'
    return replace(sheet, notes=(*sheet.notes, note))


def _encoding(head: bytes) -> str:
    # Left to choose among all that it knows, the library takes "µs" in a file of numbers for Chinese or Thai.
    found = chardet.detect(head, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else found


class _Text:
    """An open file, read on from where it stands: a row at a time, or a batch of lines at a time."""

    def __init__(self, source: str, file: TextIO) -> None:
        self._source, self._file = source, file
        self._size = self._row = 0
        head: list[str] = []
        while (self._size < _HEAD_CHARACTERS or len(head) < _TRIAL_LINES) and (line := self._read()):
            head.append(line)
        self.separator = _separator(head)
        self._head = iter(head)

    def rows(self, batch: str = "") -> Iterator[Numbered]:
        """All further rows, or those that begin in `batch`: a quoted cell may run on past its end."""
        lines = chain(io.StringIO(batch), self._head, iter(self._read, ""))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        last_line, line = _line_count(batch), 0
        try:
            for row in reader:
                self._row += 1
                if reader.line_num > line + 1:
                    _check_quote(self._source, self._row, row, self.separator)
                line = reader.line_num
                yield self._row, _rejoined(row) if self.separator == " " else row
                if batch and line >= last_line:
                    return
        except csv.Error:
            raise InputError(
                f"{self._source}, row {self._row + 1}: a cell never ends. "
                "Close its quote, or save the file as CSV."
            ) from None

    def batches(self) -> Iterator[Batch]:
        while text := "".join(self._head) + self._read(_BATCH_CHARACTERS):
            first, count = self._row + 1, _line_count(text)
            yield Batch(text, self.separator, np.arange(first, first + count), self.rows(text))
            if self._row < first:  # it was taken whole, and not by its rows
                self._row += count

    def _read(self, least: int = 0) -> str:
        """So many characters, and the rest of their last line."""
        text, line = self._file.read(least), self._file.readline(limits.MAX_LINE)
        if len(line) == limits.MAX_LINE:
            raise InputError(
                f"{self._source}: a line is past the limit of {limits.MAX_LINE:,} characters. "
                "Save one crimp, or one sample, a row."
            )
        self._size += len(text) + len(line)
        limits.check_bytes(self._source, self._size)  # a pipe has no size to check beforehand
        return text + line


def _rejoined(row: list[str]) -> list[str]:
    """Between spaces, `Time (ms)` is one name, and the `#` that opens a header is none."""
    cells: list[str] = []
    for cell in row[1:] if row[:1] == ["#"] else row:
        if cells and cell.startswith(("(", "[")) and cells[-1][-1:].isalnum() and not is_number(cells[-1]):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return cells


def _line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def _separator(head: list[str]) -> str:
    """The separator that makes numbers of the most of the head's last lines."""
    lines = [line[:2000].strip(" \n") for line in head if any(map(str.isdigit, line))][-_TRIAL_LINES:]
    found = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    if not found:
        return " " if 2 * sum(" " in line for line in lines) > len(lines) else ","
    if found == [","] and _is_one_column(head, lines):
        return ";"
    return max(
        found,
        key=lambda mark: sum(
            len(cell) for line in lines for cell in line.split(mark) if _ONE_NUMBER.fullmatch(cell)
        ),
    )


def _is_one_column(head: list[str], lines: list[str]) -> bool:
    """True for lines such as `0,25` under one name, or with a zero that no whole number begins with."""
    decimal = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
    if not all(map(decimal.fullmatch, lines)):
        return False
    named = "," not in head[0] and not decimal.fullmatch(head[0].strip())
    return named or any(re.search(r",0\d", line) for line in head)


def _check_quote(source: str, number: int, row: list[str], separator: str) -> None:
    """A quote left open swallows the rows after it, where a note on two lines holds no row of numbers."""
    for line in (line for cell in row for line in cell.splitlines()[1:]):
        if sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in line.split(separator)) >= 2:
            raise InputError(f"{source}, row {number}: a quote is never closed. Close it or remove it.")

"""CSV, TSV and other text with a separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.grid import Numbered, gather
from crimpwatch_trainer.reading.sheet import Sheet

# On a tie the earlier one wins, since a comma may be a decimal mark.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_HEAD_CHARACTERS = 100_000
_TRIAL_LINES = 20
_NUMBER_LIKE = re.compile(r'[\s"+\-\u2212]*[.,]?\d[\d \xa0\u202f.,eE+\-"]*')


def read_delimited(path: Path) -> Sheet:
    source = str(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = _lines(source, file)
            head = _head(lines)
            separator = _separator(head)
            format = f"text, separated by {_SEPARATORS.get(separator, 'spaces')}"
            return gather(source, format, _rows(source, chain(head, lines), separator))
    except UnicodeDecodeError:
        raise InputError(
            f'{source}: this is not UTF-8 text. Save it as "CSV UTF-8", .xlsx, .npy or .parquet.'
        ) from None


def _lines(source: str, file: TextIO) -> Iterator[str]:
    size = 0
    while line := file.readline(limits.MAX_LINE):
        if len(line) == limits.MAX_LINE:
            raise InputError(
                f"{source}: a line is past the limit of {limits.MAX_LINE:,} characters. "
                "Save one crimp, or one sample, a row."
            )
        size += len(line)
        if size > limits.MAX_BYTES:  # a pipe has no size to check beforehand
            limits.check_bytes(source, size)
        yield line


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > _TRIAL_LINES:
            break
    return head


def _separator(head: list[str]) -> str:
    """The separator that makes the most numbers of the head's last lines."""
    lines = [line[:2000].strip() for line in head if any(map(str.isdigit, line))][-_TRIAL_LINES:]
    found = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    if not found:
        return " " if 2 * sum(" " in line for line in lines) > len(lines) else ","
    if found == [","] and _is_one_column(head, lines):
        return ";"
    return max(
        found,
        key=lambda mark: sum(
            bool(_NUMBER_LIKE.fullmatch(cell)) for line in lines for cell in line.split(mark)
        ),
    )


def _is_one_column(head: list[str], lines: list[str]) -> bool:
    """True for lines such as `0,25` under one name, or with a zero that no whole number begins with."""
    decimal = re.compile(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?")
    if not all(map(decimal.fullmatch, lines)):
        return False
    named = "," not in head[0] and not decimal.fullmatch(head[0].strip())
    return named or any(re.search(r",0\d", line) for line in head)


def _rows(source: str, lines: Iterable[str], separator: str) -> Iterator[Numbered]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num != number and any(separator in cell and "\n" in cell.strip() for cell in row):
                _check_quote(source, number, row, separator)
            yield number, row
    except csv.Error:
        raise InputError(
            f"{source}, row {number + 1}: a cell never ends. Close its quote, or save the file as CSV."
        ) from None


def _check_quote(source: str, number: int, row: list[str], separator: str) -> None:
    """A quote left open swallows the rows after it, where a note on two lines holds no row of numbers."""
    for line in (line for cell in row for line in cell.splitlines()[1:]):
        if sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in line.split(separator)) >= 2:
            raise InputError(f"{source}, row {number}: a quote is never closed. Close it or remove it.")

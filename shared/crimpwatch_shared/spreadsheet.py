"""CSV files that a spreadsheet opens as they were meant, with text that stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.files import replacing

ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel garbles Chinese names."""

# Quotes before the sign count too, so that text which already looks guarded comes back unchanged.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")  # noqa: RUF001 (Excel takes the wide signs too)
_OTHER_FORMATS = (".xlsx", ".xls", ".npy", ".parquet", ".onnx")


class Digits(str):
    """A number that is already spelt out: its minus sign opens no formula."""

    __slots__ = ()


_AS_THEY_ARE = frozenset((int, float, type(None), Digits))


def sample_cells(samples: Sequence[float]) -> list[Digits]:
    """A curve's cells, to six digits, which is finer than any converter resolves."""
    return list(map(Digits, ("%.6g " * len(samples) % tuple(samples)).split()))


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], encoding: str = ENCODING
) -> None:
    """Write a file, which replaces an older one only once it is complete."""
    check_csv_name(path)
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        write_rows(file, header, rows)


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write to an open file or a download. None is an empty cell, and a bool is `true` or `false`."""
    writer = csv.writer(file)
    writer.writerow(map(text_cell, header))
    writer.writerows([cell if type(cell) in _AS_THEY_ARE else _cell(cell) for cell in row] for row in rows)


def check_csv_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: the output is CSV, which spreadsheets open too. End its name in .csv.")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return text_cell(value) if isinstance(value, str) else value


@lru_cache
def text_cell(text: str) -> str:
    """`text`, behind a quote if a spreadsheet would take it for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """The text that `text_cell` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

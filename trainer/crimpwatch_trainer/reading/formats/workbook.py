"""Excel workbooks."""

import warnings
import zipfile
from pathlib import Path

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats.body import gather, parse_rows
from crimpwatch_trainer.reading.formats.layout import Row, find_layout
from crimpwatch_trainer.reading.formats.numbers import AMBIGUOUS
from crimpwatch_trainer.reading.formats.sheet import MEANT_AS_NUMBER, ROWS_TRIED, Sheet
from crimpwatch_trainer.reading.options import DataOptions
from crimpwatch_trainer.reading.words import folded, is_good, listed, quoted

_LONGEST_CELL = 1000
"""A workbook stores a repeated text once, so that a small file could otherwise fill the memory."""


def read_workbook(path: Path, options: DataOptions) -> list[Sheet]:
    """The sheets that `--sheet` names; else the one with the data, or one for each class."""
    book = _worksheets(path, options.sheet)
    # A cover or a summary is far narrower than the data, which is the sheet with the most numbers.
    widths = {title: _width(rows) for title, rows in book.items()}
    width = widths[max(book, key=lambda title: widths[title] * len(book[title]))]
    data = [title for title in book if options.sheet or 2 * widths[title] > width]
    good = [title for title in data if is_good(title, options.good)]
    if not data:
        raise InputError(f"{path}: no sheet holds rows of numbers. Export the crimps again.")
    if len(data) > 1 and not (good or options.sheet):
        raise InputError(
            f"{path}: the sheets {listed(data)} all hold data. Give --sheet NAME for each one to read; "
            "or, if they are classes, name the good one with --good."
        )
    sheets = []
    for title in dict.fromkeys([*good, *data]):  # the good crimps open the set-up
        name = f"sheet {quoted(title)}"
        source = f"{path}, {name}" if len(book) > 1 else str(path)
        layout = find_layout(source, rows := book[title], options.decimal)
        limits.check_shape(source, len(rows), layout.width)
        block = parse_rows(rows[layout.start :], layout)
        sheets.append(gather(source, f"workbook, {name}", layout, [block], len(rows)))
        sheets[-1].label = title if good else ""
    if others := [title for title in book if widths[title] and title not in data]:
        sheets[0].notes.append(f"not read, as too narrow for the data: sheet {listed(others)}. See --sheet.")
    return sheets


def _worksheets(path: Path, names: tuple[str, ...]) -> dict[str, list[Row]]:
    """The rows of the named sheets, or of all that are not hidden."""
    import openpyxl

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
        unpacked = sum(item.file_size for item in zipfile.ZipFile(file).infolist())
        limits.check_bytes(str(path), unpacked, " when unpacked")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        by_title = {folded(sheet.title): sheet for sheet in book.worksheets}
        for name in (name for name in names if folded(name) not in by_title):
            raise InputError(
                f"{path}: there is no sheet {quoted(name)}. Give one of {listed(book.sheetnames)}."
            )
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        rows: dict[str, list[Row]] = {}
        for sheet in [by_title[name] for name in dict.fromkeys(map(folded, names))] or visible:
            sheet.reset_dimensions()  # the size that a workbook states is often wrong
            own = rows.setdefault(sheet.title, [])
            for values in sheet.iter_rows(values_only=True):
                limits.check_shape(str(path), len(own) + 1, len(values))
                own.append(list(map(_as_text, values)))
    return rows


def _as_text(value: object) -> str:
    text = "" if value is None else str(value)[:_LONGEST_CELL]
    # The point of a stored number is a decimal mark, and a fourth decimal says so.
    return text + "0" if isinstance(value, float) and AMBIGUOUS.fullmatch(text) else text


def _width(rows: list[Row]) -> int:
    """Numbers with a unit count too: a sheet of them is refused, and not taken for a cover."""
    tried = rows[:: len(rows) // ROWS_TRIED + 1]
    return max((sum(bool(MEANT_AS_NUMBER.fullmatch(cell)) for cell in row) for row in tried), default=0)

"""What people and programs write under the last row of data."""

import re
from dataclasses import replace

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.words import folded, quoted

_ROWS_TRIED = 3000
_TOTALS = re.compile(
    r"(grand )?totals?|sum(me)?|average|avg|mean|median|mittelwert|durchschnitt|合计|总计|平均值?"
    r"|std?\.? ?dev|std|standard deviation|max(imum)?|min(imum)?"
)


def without_footer(sheet: Sheet) -> Sheet:
    """Rows of text at the end are left out, and a row of totals is refused."""
    count = len(sheet)
    while count > 1 and np.isnan(sheet.numbers[count - 1]).all() and _is_footer(sheet.text, count - 1):
        count -= 1
    if count < len(sheet):
        sheet = replace(
            sheet,
            numbers=sheet.numbers[:count],
            row_numbers=sheet.row_numbers[:count],
            text={column: cells[:count] for column, cells in sheet.text.items() if any(cells[:count])},
            notes=(f"{sheet.source}: the text from row {sheet.row_numbers[count]} on is left out.",),
        )
    for cells in sheet.text.values():
        if _TOTALS.fullmatch(folded(cells[-1]).rstrip(":.")) and np.count_nonzero(cells == cells[-1]) == 1:
            raise InputError(
                f"{sheet.source}, row {sheet.row_numbers[-1]}: {quoted(cells[-1])} marks a row of totals, "
                "which is no crimp. Delete the row."
            )
    return sheet


def _is_footer(text: dict[int, np.ndarray], row: int) -> bool:
    """False for a row that holds only a label that other rows have too: that is a crimp without samples."""
    words = [cells for cells in text.values() if cells[row]]
    return bool(words) and not any(cells[row] in cells[: min(row, _ROWS_TRIED)] for cells in words)

"""The rows of data under a file's head, gathered a block at a time into one Sheet."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

import numpy as np

from crimpwatch_trainer.reading.formats.layout import Layout, Row, is_word
from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.words import folded, quoted

Block = tuple[np.ndarray, dict[int, np.ndarray]]
"""Some rows' numbers and text, as in a Sheet."""

_TOTALS = re.compile(
    r"(grand )?totals?|sum(me)?|average|avg|mean|median|mittelwert|durchschnitt|合计|总计|平均值?"
    r"|std?\.? ?dev|std|standard deviation|max(imum)?|min(imum)?"
)


def parse_rows(rows: list[Row], layout: Layout) -> Block:
    """Whatever runs on past the layout's width becomes the text of one more column."""
    width = layout.width

    def fitted(row: Row) -> Row:
        if row in layout.heading:  # where files were joined end to end
            row = []
        if layout.ends_with_label and row and is_word(row[-1]):
            row = row[:-1] + [""] * (width - len(row)) + row[-1:]
        return row[:width] + [""] * (width - len(row)) + ["more" if "".join(row[width:]).strip() else ""]

    cells = list(chain.from_iterable(map(fitted, rows)))
    numbers, text = (array.reshape(-1, width + 1) for array in layout.notation.parse(cells))
    columns = np.flatnonzero(text.astype(bool).any(axis=0)).tolist()
    return numbers[:, :width], {column: text[:, column] for column in columns}


def gather(source: str, format: str, layout: Layout, blocks: Iterable[Block], most_rows: int) -> Sheet:
    """Blank rows are left out."""
    numbers, row_numbers = np.empty((most_rows, layout.width)), np.empty(most_rows, int)
    text: dict[int, np.ndarray] = defaultdict(lambda: np.full(most_rows, "", object))
    end, row_number = 0, layout.start + 1
    for values, words in blocks:
        is_filled = ~np.isnan(values).all(axis=1) | np.any([w.astype(bool) for w in words.values()], axis=0)
        kept = np.flatnonzero(is_filled)
        place = slice(end, end := end + len(kept))
        numbers[place, : values.shape[1]] = values if is_filled.all() else values[kept]
        numbers[place, values.shape[1] :] = np.nan
        row_numbers[place] = row_number + kept
        for column, cells in words.items():
            text[column][place] = cells[kept]
        row_number += len(values)

    # Text under the data is left out, but for a label: that is a crimp without samples.
    count = end
    while count > 1 and np.isnan(numbers[count - 1]).all():
        count -= 1
    while count < end and any(cells[count] and cells[count] in cells[:count] for cells in text.values()):
        count += 1
    format += ", decimal comma" if layout.notation.mark == "," else ""
    text = {column: cells[:count] for column, cells in text.items() if any(cells[:count])}
    sheet = Sheet(source, format, numbers[:count], row_numbers[:count], text, layout.header)
    sheet.units, sheet.settings = layout.units, layout.settings
    sheet.notes += [f"the text from row {row} on is left out." for row in row_numbers[count:end][:1]]
    named = max((column + 1 for column, name in enumerate(layout.header) if name), default=layout.width)
    for column in (column for column in sheet.used if column >= named):
        known = "header has names" if layout.header else "first rows"
        cure = "Name the column, or quote the cell that holds a separator."
        row = int((text[column] if column in text else sheet.cells(column)).astype(bool).argmax())
        raise sheet.error(f"the row has more cells than the {known}. {cure}", row, column)
    for column, cells in text.items():
        if _TOTALS.fullmatch(folded(cells[-1]).rstrip(":.")) and cells[-1] not in cells[:-1]:
            raise sheet.error(f"{quoted(cells[-1])} marks a row of totals. Delete the row.", -1, column)
    return sheet

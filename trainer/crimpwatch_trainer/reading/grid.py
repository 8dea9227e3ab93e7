"""From rows of text to a Sheet, a block at a time, so that the text is never all in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.layout import Layout, Row, find_layout
from crimpwatch_trainer.reading.numbers import Parser, decimal_mark
from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.words import folded, quoted

Numbered = tuple[int, Row]

_HEAD_ROWS, _FEWEST_HEAD_ROWS = 3000, 60
_HEAD_CELLS = 30_000
_BLOCK_CELLS = 100_000
_SETTINGS_BESIDE = 50
_TOTALS = {"total", "totals", "grand total", "sum", "average", "mean", "summe", "合计", "总计"}


class NoNumbersError(InputError):
    """A file, or one sheet of a workbook, that holds no data."""


def gather(source: str, format: str, rows: Iterable[Numbered]) -> Sheet:
    """The sheet that these rows make. Each comes with its place in the file."""
    rows = (item for item in rows if any(map(str.strip, item[1])))
    head = _head(source, rows)
    layout = find_layout([row for _, row in head])
    if layout is None:
        cause = "holds no rows of numbers" if head else "is empty"
        raise NoNumbersError(f"{source}: the file {cause}. Export the crimps again.")
    above, body = head[: layout.start], head[layout.start :]
    mark = decimal_mark(source, body)
    settings = [row for _, row in above]
    if layout.beside:
        settings += [row[: layout.beside] for _, row in body[:_SETTINGS_BESIDE]]
    header = layout.header
    width = max(len(header), *(len(row) for _, row in body))
    if layout.ends_in_text and header:
        header = _label_last(header, width)

    # Files that were joined end to end repeat their header.
    repeats = [row for _, row in above[-2:]] if header else []
    data = (item for item in chain(body, rows) if item[1] not in repeats)
    numbers, text, row_numbers = _parse(_blocks(source, data, layout, width), Parser(mark))

    count = len(numbers)
    while count > 1 and np.isnan(numbers[count - 1]).all() and _is_footer(text, count - 1):
        count -= 1
    notes = (
        (f"{source}: the text from row {row_numbers[count]} on is left out.",) if count < len(numbers) else ()
    )
    text = {column: cells[:count] for column, cells in text.items() if any(cells[:count])}
    for cells in text.values():
        if folded(cells[-1]).rstrip(":") in _TOTALS and np.count_nonzero(cells == cells[-1]) == 1:
            raise InputError(
                f"{source}, row {row_numbers[count - 1]}: {quoted(cells[-1])} marks a row of totals, "
                "which is no crimp. Delete the row."
            )
    format += ", decimal comma" if mark == "," else ""
    return Sheet(
        *(source, format, numbers[:count], row_numbers[:count], text),
        *(tuple(header), tuple(layout.units), tuple(settings), notes),
    )


def _head(source: str, rows: Iterator[Numbered]) -> list[Numbered]:
    head, cells = [], 0
    for item in rows:
        limits.check_shape(source, 1, len(item[1]))
        head.append(item)
        cells += len(item[1])
        if len(head) >= _HEAD_ROWS or (cells > _HEAD_CELLS and len(head) >= _FEWEST_HEAD_ROWS):
            break
    return head


def _is_footer(text: dict[int, np.ndarray], row: int) -> bool:
    """False for a row that holds only a label that other rows have too: that is a crimp without samples."""
    words = [cells for cells in text.values() if cells[row]]
    return bool(words) and not any(cells[row] in cells[: min(row, _HEAD_ROWS)] for cells in words)


def _label_last(row: Row, width: int) -> Row:
    return [*row[:-1], *[""] * (width - len(row)), row[-1]]


def _blocks(
    source: str, rows: Iterable[Numbered], layout: Layout, width: int
) -> Iterator[tuple[list[int], np.ndarray]]:
    """The rows' places and their cells, padded to one width."""
    places: list[int] = []
    block: list[Row] = []
    done, widest = 0, width

    def padded() -> tuple[list[int], np.ndarray]:
        limits.check_shape(source, done + len(block), widest)
        flat = chain.from_iterable(
            row if len(row) == widest else row + [""] * (widest - len(row)) for row in block
        )
        cells = np.fromiter(flat, object, len(block) * widest).reshape(-1, widest)
        cells[:, : layout.beside] = ""
        return places, cells

    for place, row in rows:
        if len(block) * max(widest, len(row)) >= _BLOCK_CELLS:
            yield padded()
            done, places, block = done + len(block), [], []
        if len(row) > widest:
            widest = len(row)
        places.append(place)
        block.append(_label_last(row, width) if layout.ends_in_text else row)
    if not block:
        raise NoNumbersError(f"{source}: the file holds no rows of numbers. Export the crimps again.")
    yield padded()


def _parse(
    blocks: Iterable[tuple[list[int], np.ndarray]], parser: Parser
) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray]:
    parts = [(np.array(places), *parser.parse(cells)) for places, cells in blocks]
    row_numbers = np.concatenate([part[0] for part in parts])
    end = len(row_numbers)
    numbers = np.empty((end, parts[-1][1].shape[1]))
    text = {column: np.full(end, "", object) for column in sorted({c for part in parts for c in part[2]})}
    # Each block is freed as it is copied, so that the numbers are never in memory twice.
    while parts:
        _, values, words = parts.pop()
        rows = slice(end - len(values), end)
        numbers[rows, : values.shape[1]] = values
        numbers[rows, values.shape[1] :] = np.nan
        for column, cells in words.items():
            text[column][rows] = cells
        end = rows.start
    return numbers, text, row_numbers

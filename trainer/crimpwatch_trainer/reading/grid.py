"""From rows of text to a Sheet, a block at a time, so that the text is never all in memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.batch import Batch, Numbered
from crimpwatch_trainer.reading.footer import without_footer
from crimpwatch_trainer.reading.layout import Layout, Row, find_layout
from crimpwatch_trainer.reading.marks import is_number
from crimpwatch_trainer.reading.numbers import Parsed, Parser
from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.words import listed, quoted

_HEAD_ROWS, _FEWEST_HEAD_ROWS = 3000, 60
_HEAD_CELLS = 30_000
_BLOCK_CELLS = 100_000
_SETTINGS_BESIDE = 50
_SPLIT_NUMBER = re.compile(r"-?[1-9]\d{0,2},0\d\d(\.\d+)?|-?0,0\d+")


class NoNumbersError(InputError):
    """A file, or one sheet of a workbook, that holds no data."""


def gather(
    source: str,
    format: str,
    rows: Iterable[Numbered],
    rest: Iterable[Batch] | None = None,
    separator: str = "",
) -> Sheet:
    """The sheet that these rows make. `rest` goes on wherever `rows` were left, and is quicker."""
    rows = _not_blank(rows)
    head = _head(source, rows)
    layout = find_layout([row for _, row in head])
    if layout is None:
        if len(head) < 2:
            cause = "holds no rows of numbers" if head else "is empty"
            raise NoNumbersError(f"{source}: the file {cause}. Export the crimps again.")
        raise NoNumbersError(
            f"{source}: the file holds no rows of numbers; row {head[-1][0]} has {listed(head[-1][1][:3])}. "
            "Save one plain number a cell, without a unit."
        )
    above, body = head[: layout.start], head[layout.start :]
    if separator == ",":
        _check_commas(source, body, layout.header)
    settings = [row for _, row in above]
    if layout.beside:
        settings += [row[: layout.beside] for _, row in body[:_SETTINGS_BESIDE]]
    header = layout.header
    width = max(len(header), *(len(row) for _, row in body))
    if layout.ends_in_text and header:
        header = _label_last(header, width)

    parser = Parser(between_commas=separator == ",")
    blocks = _Blocks(source, layout, width, parser, [row for _, row in above[-2:]] if header else [])
    blocks.add_rows(body if rest else chain(body, rows))
    for batch in rest or ():
        blocks.add_batch(batch)
    numbers, text, row_numbers = blocks.join()
    parser.settle(numbers, text)

    format += ", decimal comma" if parser.mark == "," else ""
    names = tuple(header), tuple(layout.units), tuple(settings)
    return without_footer(Sheet(source, format, numbers, row_numbers, text, *names))


def _not_blank(rows: Iterable[Numbered]) -> Iterator[Numbered]:
    return (item for item in rows if any(map(str.strip, item[1])))


def _head(source: str, rows: Iterator[Numbered]) -> list[Numbered]:
    head, cells = [], 0
    for item in rows:
        limits.check_shape(source, 1, len(item[1]))
        head.append(item)
        cells += len(item[1])
        if len(head) >= _HEAD_ROWS or (cells > _HEAD_CELLS and len(head) >= _FEWEST_HEAD_ROWS):
            break
    return head


def _check_commas(source: str, rows: list[Numbered], header: Row) -> None:
    """Refuse 1,053 and 0,05 without quotes: they lengthen their row, and a cell then opens with a zero."""
    usual = len(header) or min(len(row) for _, row in rows)
    for number, row in rows:
        if len(row) > usual:
            split = list(filter(_SPLIT_NUMBER.fullmatch, map(",".join, pairwise(row))))
            if len(split) > 1:
                raise InputError(
                    f"{source}, row {number}: {quoted(split[0])} may be one number or two. Save the file "
                    "with semicolons between its cells, or with no commas in its numbers."
                )


def _label_last(row: Row, width: int) -> Row:
    return [*row[:-1], *[""] * (width - len(row)), row[-1]]


class _Blocks:
    """The rows of data, parsed as they come."""

    def __init__(self, source: str, layout: Layout, width: int, parser: Parser, headers: list[Row]) -> None:
        self._source, self._layout, self._parser = source, layout, parser
        self._headers = headers  # files that were joined end to end repeat them
        self._head_width = self._width = width
        self._count = 0
        self._parts: list[tuple[np.ndarray, Parsed]] = []

    def add_rows(self, rows: Iterable[Numbered]) -> None:
        places: list[int] = []
        block: list[Row] = []
        for place, row in rows:
            if row in self._headers:
                continue
            if block and len(block) * max(self._width, len(row)) >= _BLOCK_CELLS:
                self._add_block(places, block)
                places, block = [], []
            self._width = max(self._width, len(row))
            places.append(place)
            block.append(_label_last(row, self._head_width) if self._layout.ends_in_text else row)
        if block:
            self._add_block(places, block)

    def add_batch(self, batch: Batch) -> None:
        # Arrow would not move a label to its column, nor know a header of numbers when it comes again.
        regular = not self._layout.ends_in_text and sum(map(is_number, self._layout.header[:9])) < 4
        if regular and (parsed := batch.parse(self._parser)):
            self._width = max(self._width, parsed[0].shape[1])
            self._add(batch.places, parsed)
        else:
            self.add_rows(_not_blank(batch.rows))

    def join(self) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray]:
        """The numbers, the text, and each row's place."""
        if not self._parts:
            raise NoNumbersError(
                f"{self._source}: the file holds no rows of numbers. Export the crimps again."
            )
        end, beside = self._count, self._layout.beside
        places = np.concatenate([places for places, _ in self._parts])
        numbers = np.empty((end, self._width))
        worded = {column for _, (_, words) in self._parts for column in words if column >= beside}
        text = {column: np.full(end, "", object) for column in sorted(worded)}
        # Each block is freed as it is copied, so that the numbers are never in memory twice.
        while self._parts:
            values, words = self._parts.pop()[1]
            rows = slice(end - len(values), end)
            numbers[rows, : values.shape[1]] = values
            numbers[rows, values.shape[1] :] = numbers[rows, :beside] = np.nan
            for column in words.keys() & text.keys():
                text[column][rows] = words[column]
            end = rows.start
        return numbers, text, places

    def _add_block(self, places: list[int], block: list[Row]) -> None:
        width = self._width
        limits.check_shape(self._source, len(block), width)
        flat = chain.from_iterable(
            row if len(row) == width else row + [""] * (width - len(row)) for row in block
        )
        cells = np.fromiter(flat, object, len(block) * width).reshape(-1, width)
        self._add(np.array(places), self._parser.parse(cells))

    def _add(self, places: np.ndarray, parsed: Parsed) -> None:
        self._count += len(places)
        limits.check_shape(self._source, self._count, self._width)
        self._parts.append((places, parsed))

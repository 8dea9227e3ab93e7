"""The quick way through a long file: regular lines go to Arrow's CSV reader, a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crimpwatch_trainer.reading.numbers import Parsed, Parser

Numbered = tuple[int, list[str]]
"""A row's place in its file, and its cells."""

_WORTH_IT = 1_000_000
"""Fewer characters than this are parsed before Arrow has loaded."""
_WIDEST = 10_000
"""Arrow has a cost for each column, which a batch of a few long lines does not repay."""


@dataclass(frozen=True, eq=False)
class Batch:
    text: str
    separator: str
    places: np.ndarray
    """The rows' places, if each line is a row."""
    rows: Iterator[Numbered]
    """The same lines the slow way, which takes any text and can say where a fault is."""

    def parse(self, parser: Parser) -> Parsed | None:
        """None unless all lines have as many cells, and text only where there was some before."""
        text, separator = self.text, self.separator
        width = text.count(separator, 0, text.find("\n")) + 1
        if len(text) < _WORTH_IT or separator == " " or width > _WIDEST:
            return None
        if '"' in text and (text.count('"') % 2 or ' "' in text):
            return None

        import pyarrow as pa
        from pyarrow import csv

        number = pa.float64() if parser.mark else pa.int64()
        types = {str(column): pa.string() if column in parser.textual else number for column in range(width)}
        data = text.encode()
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(types)),
                csv.ParseOptions(delimiter=separator),
                csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=parser.mark or "."),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(self.places):
            return None
        numbers, words = np.empty(table.shape), {}
        for column, values in enumerate(table.columns):
            if column in parser.textual:
                numbers[:, column], cells = parser.parse_column(values.to_pylist())
                if cells is not None:
                    words[column] = cells
            else:
                numbers[:, column] = values.to_numpy()
        return None if np.isnan(numbers).all(axis=1).any() else (numbers, words)

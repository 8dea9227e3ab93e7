"""Formats that store numbers as numbers: NumPy arrays and Parquet tables."""

from pathlib import Path
from typing import Any

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats.numbers import find_notation
from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.options import DataOptions
from crimpwatch_trainer.reading.words import tidy


def read_npy(path: Path, options: DataOptions) -> list[Sheet]:
    array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.names and array.ndim == 1:
        return [_sheet(path, "NumPy array", {name: array[name] for name in array.dtype.names}, options)]
    array = np.squeeze(array) if array.ndim > 2 else array
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2):
        raise InputError(f"{path}: {array.shape} of {array.dtype} is no table. Save rows of numbers.")
    if array.ndim == 2 and 0 < 8 * len(array) < array.shape[1] and (array[0, 1:] > array[0, :-1]).all():
        array = array.T  # a row of times above a row for each channel
    return [_sheet(path, "NumPy array", {"": array}, options)]


def read_parquet(path: Path, options: DataOptions) -> list[Sheet]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    meta, schema = pq.read_metadata(path), pq.read_schema(path)
    groups = [meta.row_group(index) for index in range(meta.num_row_groups)]
    limits.check_bytes(str(path), sum(group.total_byte_size for group in groups), " when unpacked")
    values = sum(group.column(c).num_values for group in groups for c in range(meta.num_columns))
    limits.check_shape(str(path), values, 1)
    # An index that pandas saved without a name is of use only if it holds times.
    names = [f.name for f in schema if not f.name.startswith("__index_") or pa.types.is_temporal(f.type)]
    # Text stays a dictionary, or one long word in every row would be unpacked in every row.
    texts = [f.name for f in schema if f.type in (pa.string(), pa.large_string())]
    with pq.ParquetFile(path, read_dictionary=texts) as file:
        fields = dict(_field(path, name, file.read([name]).column(0)) for name in names)
    return [_sheet(path, "Parquet", fields, options)]


def _field(path: Path, name: str, column: Any) -> tuple[str, np.ndarray]:
    """A column's name and values. A column of lists, one curve each, becomes a matrix."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type.value_type if hasattr(column.type, "value_field") else column.type
    if pa.types.is_duration(column.type):
        return f"{name} ({kind.unit})", column.cast(pa.int64()).to_numpy()
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        if kind == column.type:
            return name, column.cast(pa.float64(), safe=False).to_numpy()
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        limits.check_shape(str(path), len(lengths), longest := int(lengths.max(initial=0)))
        curves = np.full((len(lengths), longest), np.nan)
        curves[np.arange(longest) < lengths[:, None]] = pc.list_flatten(column).cast(pa.float64()).to_numpy()
        return name, curves
    if pa.types.is_nested(column.type):
        return name, np.empty((len(column), 0))  # tags or settings
    column = pc.dictionary_encode(column).combine_chunks()
    words = np.array([*column.dictionary.cast(pa.string()).to_pylist(), ""], dtype=object)
    return name, words[column.indices.cast(pa.int64()).fill_null(-1).to_numpy()]


def _sheet(path: Path, format: str, fields: dict[str, np.ndarray], options: DataOptions) -> Sheet:
    """A field with a curve in each row becomes a column for each sample."""
    if not any(values.size for values in fields.values()):
        raise InputError(f"{path}: the file holds no rows of numbers. Export the crimps again.")
    limits.check_shape(str(path), max(map(len, fields.values())), sum(v[:1].size for v in fields.values()))
    header: list[str] = []
    text: dict[int, np.ndarray] = {}
    blocks = []
    for name, values in fields.items():
        block = values.reshape(len(values), values[:1].size)
        if block.dtype.kind not in "fiub":
            cells = (block if block.dtype == object else block.astype(str)).ravel().tolist()
            distinct = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
            indices = np.reshape([distinct[cell] for cell in cells], block.shape)
            parsed, words = find_notation(distinct, options.decimal).parse(list(distinct))
            block = parsed[indices]
            text |= dict(enumerate(words[indices.T], len(header))) if any(words) else {}
        blocks.append(block)
        header += [name] if values.ndim == 1 else [f"{name} {index + 1}" for index in range(block.shape[1])]
    numbers = np.ascontiguousarray(np.hstack(blocks, dtype=float))
    header = [tidy(name) for name in header if any(fields)]
    return Sheet(str(path), format, numbers, np.arange(len(numbers)) + 1, text, header)

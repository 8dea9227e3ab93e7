"""Opening a file of any supported format as a Sheet."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.batch import Numbered
from crimpwatch_trainer.reading.delimited import read_delimited
from crimpwatch_trainer.reading.grid import NoNumbersError, gather
from crimpwatch_trainer.reading.marks import is_doubtful
from crimpwatch_trainer.reading.numbers import Parser
from crimpwatch_trainer.reading.sheet import Sheet
from crimpwatch_trainer.reading.timebase import rises_evenly
from crimpwatch_trainer.reading.words import listed, quoted, tidy

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lvm")


def _read_workbook(path: Path) -> Sheet:
    import openpyxl

    source = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(source, sum(item.file_size for item in archive.infolist()), " when unpacked")
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return _data_sheet(source, [s for s in book.worksheets if s.sheet_state == "visible"])
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        SyntaxError,
        LookupError,
        ValueError,
        TypeError,
    ) as error:
        raise InputError(
            f"{source}: this is no .xlsx workbook, or it is damaged or locked by a password. Save it again."
        ) from error


def _data_sheet(source: str, worksheets: list[Any]) -> Sheet:
    """The worksheet with the most numbers: a cover or a summary often comes before the data."""
    best: tuple[int, Sheet, str] | None = None
    titles = []
    for worksheet in worksheets:
        try:
            sheet = gather(source, f"workbook, sheet {quoted(worksheet.title)}", _cells(source, worksheet))
        except NoNumbersError:
            continue
        titles.append(worksheet.title)
        size = len(sheet) * len(sheet.numeric)
        if best is None or size > best[0]:
            best = size, sheet, worksheet.title
    if best is None:
        raise InputError(f"{source}: no sheet holds rows of numbers. Export the crimps again.")
    _, sheet, title = best
    if others := [other for other in titles if other != title]:
        note = f"{source}: sheet {quoted(title)} is read. To read {listed(others)} too, save each as a file."
        return replace(sheet, notes=(*sheet.notes, note))
    return sheet


def _cells(source: str, worksheet: Any) -> Iterator[Numbered]:
    worksheet.reset_dimensions()  # the size that a workbook states is often wrong
    widest = 1
    for number, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        widest = max(widest, len(values))
        limits.check_shape(source, number, widest)
        yield number, [_as_text(value) for value in values]


def _as_text(value: object) -> str:
    text = "" if value is None else str(value)
    # The point of a stored number is a decimal mark, and a fourth decimal says so.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and is_doubtful(text) else text


def _read_array(path: Path) -> Sheet:
    source = str(path)
    try:
        array: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError) as error:
        raise InputError(
            f"{source}: this is no .npy array of numbers, or it is cut short. "
            "Save a plain array with numpy.save."
        ) from error
    if array.dtype.names and array.ndim == 1 and all(array[name].ndim <= 2 for name in array.dtype.names):
        limits.check_shape(source, len(array), sum(array[name][:1].size for name in array.dtype.names))
        columns: dict[str, np.ndarray] = {}
        for name in array.dtype.names:
            columns |= {name: array[name]} if array[name].ndim == 1 else _sample_columns(name, array[name])
        return _from_columns(source, "NumPy array", columns)
    shape = array.shape
    array = np.squeeze(array) if array.ndim > 2 else array
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{source}: an array of {array.dtype} with shape {shape} cannot be read. "
            "Save numbers, with one crimp or one sample a row."
        )
    array = array.reshape(len(array), -1)
    if (
        len(array) < array.shape[1]
        and array.size <= limits.MAX_CELLS
        and rises_evenly(array[0].astype(float))
    ):
        array = array.T  # a row of times above a row for each channel
    limits.check_shape(source, *array.shape)
    return Sheet(source, "NumPy array", np.array(array, dtype=float, order="C"), np.arange(len(array)) + 1)


def _read_parquet(path: Path) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq

    source = str(path)
    columns: dict[str, np.ndarray] = {}
    try:
        with pq.ParquetFile(path) as file:
            meta = file.metadata
            groups = [meta.row_group(index) for index in range(meta.num_row_groups)]
            limits.check_bytes(source, sum(group.total_byte_size for group in groups), " when unpacked")
            limits.check_shape(source, meta.num_rows, meta.num_columns)
            values = sum(group.column(c).num_values for group in groups for c in range(meta.num_columns))
            limits.check_shape(source, meta.num_rows, values // max(meta.num_rows, 1))
            # An index that pandas saved without a name is of use only if it holds times.
            names = [
                field.name
                for field in file.schema_arrow
                if not field.name.startswith("__index_level_") or pa.types.is_temporal(field.type)
            ]
            texts = [f.name for f in file.schema_arrow if f.type in (pa.string(), pa.large_string())]
        # Text stays a dictionary, or one long word in every row would be unpacked in every row.
        with pq.ParquetFile(path, read_dictionary=texts) as file:
            for name in names:
                columns |= _arrow_columns(source, name, file.read([name]).column(0))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source}: this is no Parquet table, or it is damaged. Save it again.") from error
    return _from_columns(source, "Parquet", columns)


def _arrow_columns(source: str, name: str, column: Any) -> dict[str, np.ndarray]:
    """A column's values. A column of lists, one curve each, becomes a column for each sample."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def is_numeric(kind: Any) -> bool:
        return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

    kind = column.type
    if is_numeric(kind):
        return {name: column.cast(pa.float64(), safe=False).to_numpy()}
    if pa.types.is_duration(kind):
        return {f"{name} ({kind.unit})": column.cast(pa.int64()).to_numpy()}
    if pa.types.is_nested(kind):
        if not is_numeric(getattr(kind, "value_type", pa.null())):
            return {}  # tags or settings
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        longest = int(lengths.max(initial=0))
        limits.check_shape(source, len(lengths), longest)
        samples = np.full((len(lengths), longest), np.nan)
        samples[np.arange(longest) < lengths[:, None]] = pc.list_flatten(column).cast(pa.float64()).to_numpy()
        return _sample_columns(name, samples)
    column = pc.dictionary_encode(column).combine_chunks()
    words = np.array([*column.dictionary.cast(pa.string()).to_pylist(), ""], dtype=object)
    return {name: words[column.indices.cast(pa.int64()).fill_null(-1).to_numpy()]}


def _sample_columns(name: str, curves: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name} {place}": values for place, values in enumerate(curves.T, 1)}


def _from_columns(source: str, format: str, columns: dict[str, np.ndarray]) -> Sheet:
    count = max(map(len, columns.values()), default=0)
    if not count:
        raise InputError(f"{source}: the file holds no rows of numbers. Export the crimps again.")
    numbers = np.empty((count, len(columns)))
    text = {}
    parser = Parser()
    for place, values in enumerate(columns.values()):
        if values.dtype.kind in "fiub":
            numbers[:, place] = values
        else:
            cells = values if values.dtype == object else values.astype(str).astype(object)
            numbers[:, place], words = parser.parse_column(cells.tolist())
            if words is not None:
                text[place] = words
    parser.settle(numbers, text)
    return Sheet(source, format, numbers, np.arange(count) + 1, text, tuple(map(tidy, columns)))


_READERS = {".xlsx": _read_workbook, ".xlsm": _read_workbook, ".npy": _read_array, ".parquet": _read_parquet}
SUFFIXES = (*TEXT_SUFFIXES, *_READERS)
_OTHER_FORMATS = (".xls", ".ods", ".npz", ".mat", ".gz", ".zip", ".wfm", ".bin", ".tdms", ".onnx", ".json")


def read_sheet(path: Path) -> Sheet:
    """A file's cells. Its suffix gives the format, and any that is not known means text."""
    suffix = path.suffix.lower()
    try:
        limits.check_bytes(str(path), path.stat().st_size)
        if suffix in _OTHER_FORMATS:
            raise InputError(
                f"{path}: {suffix} files are not read as data. Give CSV, .xlsx, .npy or .parquet."
            )
        return _READERS.get(suffix, read_delimited)(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}. Check the path.") from error

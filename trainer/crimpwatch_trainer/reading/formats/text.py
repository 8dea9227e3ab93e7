"""CSV, TSV and other text with a separator. Its head shows how it is written, and Arrow reads the rest."""

import csv
import io
import mmap
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats.body import Block, gather, parse_rows
from crimpwatch_trainer.reading.formats.layout import Layout, Row, find_layout
from crimpwatch_trainer.reading.formats.numbers import is_number, value_of
from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.options import DataOptions

Bytes = bytes | mmap.mmap

# On a tie the earlier one wins, since a comma may be a decimal mark.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
# Left to choose among all that it knows, chardet takes "µs" in a file of numbers for Chinese or Thai.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030")
_ENCODING_BYTES = 4_000_000
_HEAD_BYTES, _BLOCK_BYTES, _MORE_LINES = 100_000, 1_500_000, 30
"""The head and each block have so many bytes, and then some more lines, as a line may be very long."""
_TRIAL_LINES, _TRIAL_CHARACTERS = 60, 1000
_DATA_LINE = re.compile(r"^\W*\d|[\t;|,]\W*\d|\d +[-+.]?\d| -?\d+[.,]\d")
"""Only such lines show the separator. A footer such as `Page 1 of 2` would suggest spaces."""
_CONTROLS = re.compile(r"([\x01-\x08][^\x01-\x08]{0,9}){9}")
"""Samples of two bytes each pass for UTF-16, but give many control characters."""
_LABEL_AFTER_COLON = re.compile(rb"^((?:[-+.\deE?]*[,;\t]){15}[-+.\deE?,;\t]*\d):(?=[^:,;\t\n]*$)", re.M)
"""At least 16 samples, and then a colon before the last cell, as in time-series archives."""
_SPLIT_NUMBER = re.compile(r",(-?[1-9]\d{0,2},0\d\d|-?0,0\d+)(?=[,.])")
"""1,053 and 0,05 without quotes lengthen their row, and a cell then opens with a zero."""


def read_text(path: Path, options: DataOptions) -> list[Sheet]:
    with path.open("rb") as file:
        is_long = path.stat().st_size > _BLOCK_BYTES  # a pipe has no size
        data = (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if is_long
            else file.read(limits.MAX_BYTES + 1)
        )
    limits.check_bytes(str(path), len(data))
    found = options.encoding or _encoding(data[:_ENCODING_BYTES])
    encoding = found or "utf-8"
    try:
        if data and (found is None or _CONTROLS.search(data[:_HEAD_BYTES].decode(encoding, "replace"))):
            raise InputError(f"{path}: this is a binary file. Export it as CSV, .xlsx, .npy or .parquet.")
        if not encoding.lower().startswith("utf-8") or data.find(b"\n") < 0:
            data = io.TextIOWrapper(io.BytesIO(data), encoding).read().encode()
        sheet = _read_utf_8(str(path), data, options.decimal)
    except LookupError as error:
        raise InputError(f"--encoding: {error}. Give one such as utf-8, cp1252, gbk or shift_jis.") from None
    except UnicodeError:
        raise InputError(f"{path}: this is not {encoding} text throughout. Give --encoding NAME.") from None
    if not (options.encoding or encoding.lower().startswith("utf")):
        sheet.notes += [f"read as {encoding} text. If a name or a label looks wrong, give --encoding NAME."]
    return [sheet]


def _encoding(start: bytes) -> str | None:
    if b"\0" not in start and "\ufffd" not in start.decode(errors="replace")[:-1]:
        return "utf-8"  # as chardet would say, after 75 ms of loading its languages
    import chardet

    found = chardet.detect(start, max_bytes=len(start), include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found == "ascii" else found


def _read_utf_8(source: str, data: Bytes, decimal: str | None) -> Sheet:
    start = data[: _block_end(data, 0, _HEAD_BYTES)]
    text = start.decode("utf-8-sig")
    trial = islice(filter(_DATA_LINE.search, reversed(text.splitlines())), _TRIAL_LINES)
    separator = _separator(text, [line.strip(" ")[:_TRIAL_CHARACTERS] for line in trial], decimal)
    if _LABEL_AFTER_COLON.search(start):
        data = _LABEL_AFTER_COLON.sub(rb"\1" + separator.encode(), data)
    ends = [0, _block_end(data, 0, _HEAD_BYTES)]
    while ends[-1] < len(data):
        ends.append(_block_end(data, ends[-1], _BLOCK_BYTES))
    first, *blocks = (memoryview(data)[begin:end] for begin, end in pairwise(ends))

    head = _split(source, first, 1, separator)
    layout = find_layout(source, head, decimal, "." if separator == "," else None)
    if layout.is_ragged and separator == "," and (split := list(_SPLIT_NUMBER.finditer(text)))[1:]:
        row = text.count("\n", 0, split[0].start()) + 1
        raise InputError(
            f'{source}, row {row}: "{split[0][1]}" may be one number or two. Save the file '
            "with semicolons between its cells, or with no commas in its numbers."
        )
    if layout.is_ragged and not layout.header:  # the longest curve may come late
        lengths = (len(row) for block in blocks for row in _split(source, block, 1, separator))
        layout.width = max(layout.width, max(lengths, default=0))

    def parse(block: memoryview, line: int, lines: int) -> Block:
        regular = _parse_regular(block, lines, separator, layout)
        return regular or parse_rows(_split(source, block, line, separator), layout)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = list(pool.map(_line_count, blocks))
        *lines, end = accumulate(counts, initial=len(head) + 1)
        limits.check_shape(source, end - 1, layout.width)
        parsed = chain([parse_rows(head[layout.start :], layout)], pool.map(parse, blocks, lines, counts))
        return gather(
            source, f"text, separated by {_SEPARATORS.get(separator, 'spaces')}", layout, parsed, end
        )


def _separator(head: str, lines: list[str], decimal: str | None) -> str:
    """The one that makes the most numbers of these lines. csv.Sniffer takes decimal commas for one."""
    found = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    if found == [","] and all(map(is_number, lines)):
        # 0,25 is one number under one name, or where a zero follows the comma.
        name = head.partition("\n")[0]
        if decimal == "comma" or re.search(r",0\d", head) or not ("," in name or is_number(name)):
            return ";"
    if found in ([], [","]) and 2 * sum(" " in line for line in lines) > len(lines):
        found.append(" ")

    def digits_in_numbers(mark: str) -> int:
        return sum(len(cell) for line in lines for cell in line.split(mark) if is_number(cell.strip(' "')))

    return max(found, key=digits_in_numbers, default=",")


def _block_end(data: Bytes, start: int, size: int) -> int:
    """The end of a line, outside quotes if it can be: a note may run over several lines."""
    end, is_open = start, False
    for count in range(2 * _MORE_LINES):
        begin, end = end, data.find(b"\n", max(end, start + size)) + 1 or len(data)
        is_open ^= data.find(b'"', begin, end) >= 0 and _count(memoryview(data)[begin:end], '"') % 2 == 1
        if count >= _MORE_LINES and not is_open:
            break
    return end


def _count(block: memoryview, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _line_count(block: memoryview) -> int:
    return _count(block[:-1], "\n") + 1


def _split(source: str, block: memoryview, line: int, separator: str) -> list[Row]:
    """The cells of any rows, the first of which is on this line of the file."""
    text = str(block, "utf-8-sig")
    if separator == " ":  # `Time (ms)` is one name, and the `#` that opens a header is none
        text = re.sub(r"(?<=\w) +(?=[(\[]\D)", "\xa0", re.sub(r"(?m)^# ", "", text))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    lines_read = 0
    with suppress(csv.Error):
        for row in reader:
            # A quote left open swallows the rows after it. A note on two lines holds no row of numbers.
            inner = (cell.partition("\n")[2].replace("\n", separator).split(separator) for cell in row)
            if reader.line_num > lines_read + 1 and any(sum(map(is_number, cells)) >= 2 for cells in inner):
                break
            rows.append(row)
            lines_read = reader.line_num
        else:
            return rows
    raise InputError(f"{source}, row {line + len(rows)}: a quote is never closed. Close or remove it.")


def _parse_regular(block: memoryview, lines: int, separator: str, layout: Layout) -> Block | None:
    """Ten times as fast as cell by cell. None unless each line is a whole row, and its numbers are plain."""
    import pyarrow as pa
    import pyarrow.csv

    columns, numeric = range(layout.usual_length), set(layout.numeric)
    types = {
        str(c): pa.float64() if c in numeric else pa.dictionary(pa.int32(), pa.string()) for c in columns
    }
    try:
        (batch,) = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], decimal_point=layout.notation.mark or "\1"
            ),
        ).to_batches()
    except ValueError:
        return None
    words = {column: batch[column].dictionary.to_pylist() for column in columns if column not in numeric}
    for column in words:
        batch = batch.set_column(column, str(column), batch[column].indices)
    numbers, text = np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)), {}
    # A repeated header that numbers its columns passes for numbers, and Arrow misses a quote after a space.
    last = [column for column in columns if column in numeric][-3:]
    named = [value_of("".join(layout.header[column:][:1])) for column in last]
    is_misread = (numbers[:, last] == named).all(axis=1).any() or ' "' in "".join(chain(*words.values()))
    if is_misread or len(numbers) != lines:
        return None
    for column, distinct in words.items():
        indices = numbers[:, column].astype(int)
        numbers[:, column], text[column] = (parsed[indices] for parsed in layout.notation.parse(distinct))
    return numbers, text

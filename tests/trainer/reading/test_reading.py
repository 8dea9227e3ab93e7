import csv
import gzip
import tracemalloc
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.inspection import description
from crimpwatch_trainer.reading import (
    DataOptions,
    Purpose,
    limits,
    read,
    read_crimps,
)
from crimpwatch_trainer.reading.formats import blocks, read_sheets, text
from tests.trainer.crimp_files import CURVES, LABELS, NAMES, rows, samples, save

TABLE = DataOptions(table=True, all_good=True)
ALL_GOOD = DataOptions(all_good=True)
WIDE = {ord(sign): ord(sign) + 0xFEE0 for sign in "-.0123456789"}
NUMBERED = [*map(str, range(len(NAMES))), "Class"]


def decimal_commas(table):
    return [[cell.replace(".", ",") for cell in row] for row in table]


HABITS = {
    "plain": (lambda t: t, {}),
    "byte-order mark": (lambda t: t, {"encoding": "utf-8-sig"}),
    "Unicode text": (lambda t: t, {"encoding": "utf-16", "delimiter": "\t"}),
    "numpy's header": (lambda t: [[f"# {t[0][0]}", *t[0][1:]], *t[1:]], {}),
    "numpy's header and spaces": (lambda t: [["#", *t[0]], *t[1:]], {"delimiter": " "}),
    "old Mac line ends": (lambda t: t, {"lineterminator": "\r"}),
    "tabs": (lambda t: t, {"delimiter": "\t"}),
    "spaces": (lambda t: t, {"delimiter": " "}),
    "all quoted": (lambda t: t, {"quoting": csv.QUOTE_ALL}),
    "semicolons and decimal commas": (decimal_commas, {"delimiter": ";"}),
    "quoted decimal commas": (decimal_commas, {}),
    "title": (lambda t: [["Press 4"], ["Exported", "2027"], [], *t], {}),
    "units": (lambda t: [t[0], ["V"] * len(NAMES) + [""], *t[1:]], {}),
    "dashes for units": (lambda t: [t[0], ["-"] * len(t[0]), *t[1:]], {}),
    "blank rows": (lambda t: [*t[:5], [], [""] * 9, *t[5:], ["  "]], {}),
    "footer": (lambda t: [*t, ["End of export"]], {}),
    "trailing separator": (lambda t: [[*row, ""] for row in t], {}),
    "reversed columns": (lambda t: [row[::-1] for row in t], {}),
    "a column of notes": (lambda t: [[*row, 'a, "b"\nc' if i else "notes"] for i, row in enumerate(t)], {}),
    "a space after each comma": (
        lambda t: [[f' "{cell}"' if cell[0].isalpha() else f" {cell}" for cell in row] for row in t],
        {"quotechar": "'"},
    ),
    "a date and a time": (
        lambda t: [[f"02.01.2027 08:{i:02}" if i else "made", *row] for i, row in enumerate(t)],
        {},
    ),
    "a name without a column": (lambda t: [[*t[0], "comment"], *t[1:]], {}),
    "a numbered header, repeated": (lambda t: [NUMBERED, *t[1:21], NUMBERED, *t[21:]], {}),
    "times beside the force": (
        lambda t: [[f"t{n}" if i == 0 else str(n) for n in range(200)] + row for i, row in enumerate(t)],
        {},
    ),
    "a remark without a name": (lambda t: [*t[:2], [*t[2], "new reel"], *t[3:]], {}),
    "no header": (lambda t: t[1:], {}),
    "numbered header": (lambda t: [NUMBERED, *t[1:]], {}),
    "repeated header": (lambda t: [*t[:20], t[0], *t[20:]], {}),
    "typographic minus": (lambda t: [[c.replace("-", "\u2212") for c in row] for row in t], {}),
    "wide digits": (lambda t: [t[0], [c.translate(WIDE) for c in t[1][:-1]] + t[1][-1:], *t[2:]], {}),
    "a stray NUL": (lambda t: [*t[:2], [*t[2][:-1], t[2][-1] + "\0"], *t[3:]], {}),
    "untidy labels": (lambda t: [*t[:2], [*t[2][:-1], "OK "], [*t[3][:-1], " Ok"], *t[4:]], {}),
}


def assert_all_read(crimps):
    np.testing.assert_array_equal(samples(crimps), CURVES)
    assert crimps.labels.tolist() == LABELS.tolist()
    assert crimps.good == "ok"


@pytest.mark.parametrize("habit", HABITS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, either_way, habit):
    change, dialect = HABITS[habit]
    assert_all_read(read_crimps(save(tmp_path / "crimps.CSV", change(rows()), **dialect)))


@pytest.mark.parametrize(
    ("encoding", "good", "bad"), [("cp1252", "i.O.", "beschädigt"), ("gbk", "合格", "压接过深")]
)
def test_text_in_a_code_page_of_windows_is_read_and_said_to_be(tmp_path, either_way, encoding, good, bad):
    labels = [good if label == "ok" else bad for label in LABELS]
    table = [[*row[:-1], label] for row, label in zip(rows(), ["label", *labels], strict=True)]
    reading = read(save(tmp_path / "a.csv", table, encoding))
    assert (reading.crimps.labels.tolist(), reading.crimps.good) == (labels, good)
    assert "If a name or a label looks wrong" in reading.notes[0]


def test_after_a_long_plain_start_only_utf_8_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_ENCODING_BYTES", 10_000)
    reading = read(save(tmp_path / "a.csv", with_cell(40, 200, "beschädigt")))
    assert (reading.crimps.labels[-1], reading.notes) == ("beschädigt", [])
    with pytest.raises(InputError, match=r"not utf-8 text throughout.*--encoding"):
        read(save(tmp_path / "a.csv", with_cell(40, 200, "beschädigt"), "cp1252"))


def test_a_label_that_is_also_the_group_is_still_the_label(tmp_path):
    assert_all_read(read_crimps(save(tmp_path / "a.csv", rows()), DataOptions(group="label")))


@pytest.mark.parametrize("kind", ["<f8", ">f8"])
def test_a_structured_array_may_hold_a_curve_in_one_field(tmp_path, kind):
    array = np.zeros(len(CURVES), [("label", "U20"), ("force", kind, len(NAMES))])
    array["label"], array["force"] = LABELS, CURVES
    np.save(tmp_path / "a.npy", array)
    assert_all_read(read_crimps(tmp_path / "a.npy"))


def test_a_folder_of_pandas_series_gives_their_values(tmp_path):
    for number, (curve, label) in enumerate(zip(CURVES.tolist(), LABELS, strict=True)):
        save(tmp_path / label / f"{number}.csv", [("", 0), *enumerate(curve)])
    assert_all_read(read_crimps(tmp_path))


@pytest.mark.parametrize("padded", [True, False])
def test_curves_may_differ_in_length(tmp_path, either_way, padded):
    header, *body = rows()
    body = [[*row[: 200 - i], *[""] * i * padded, row[-1]] for i, row in enumerate(body)]
    crimps = read_crimps(save(tmp_path / "a.csv", [header, *body]))
    assert [s.samples.tolist() for s in crimps.rows] == [c[: 200 - i] for i, c in enumerate(CURVES.tolist())]
    assert crimps.labels.tolist() == LABELS.tolist()


def test_a_workbook_is_read_from_the_sheet_with_the_data(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Crimps", 40])
    sheet = book.create_sheet("Data")
    for row in [["Shift 2"], [], rows()[0], *([*map(float, row[:-1]), row[-1]] for row in rows()[1:])]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert_all_read(read_crimps(tmp_path / "a.xlsx"))


def test_one_of_two_series_of_curves_must_be_chosen(tmp_path):
    travel = [f"travel_{place}" for place in range(len(NAMES))]
    header, *body = rows()
    path = save(tmp_path / "a.csv", [travel + header, *([*2 * CURVES[0], *row] for row in body)])
    with pytest.raises(InputError, match='--channel, one of "travel", "s"'):
        read_crimps(path)
    assert_all_read(read_crimps(path, DataOptions(channel="s")))


@pytest.mark.parametrize("cell", ["", "n/a"])
def test_first_crimps_without_values_are_not_taken_for_settings(tmp_path, cell):
    path = save(tmp_path / "a.csv", [["a", "b", "label"], *[[cell, cell, "cut"]] * 2, *[[1, 2.5, "ok"]] * 6])
    crimps = read_crimps(path, purpose=Purpose.SELECT)
    assert (crimps.columns, crimps.labels.tolist()) == (("a", "b"), ["cut"] * 2 + ["ok"] * 6)


def test_first_crimps_with_a_letter_in_their_number_are_not_taken_for_settings(tmp_path):
    body = ([f"A{place}" if place < 3 else place, 1, 2.5, "ok"] for place in range(12))
    path = save(tmp_path / "a.csv", [["id", "a", "b", "label"], *body])
    assert len(read_crimps(path, DataOptions(table=True, ignore=("id",)))) == 12


def test_a_feature_that_is_mostly_missing_is_still_a_feature(tmp_path):
    body = ([place, "n/a" if place % 4 else 0.5, "ok"] for place in range(12))
    path = save(tmp_path / "a.csv", [["a", "b", "label"], *body])
    assert read_crimps(path, purpose=Purpose.SELECT).columns == ("a", "b")


@pytest.mark.parametrize("write", [lambda v: f"{v * 5000:,.0f}", lambda v: f"{v:.4f}".replace(".", ",")])
def test_commas_inside_numbers_without_quotes_make_no_samples(tmp_path, write):
    lines = [[*NAMES, "label"], *([*map(write, curve), "ok"] for curve in CURVES)]
    (tmp_path / "a.csv").write_text("\n".join(map(",".join, lines)))
    with pytest.raises(InputError, match=r"row 2.*(may be one number or two|more cells than the header)"):
        read_crimps(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "columns",
    [
        dict(zip(NAMES, CURVES.T, strict=True)),
        {"force": CURVES.tolist()},
        {
            "time": [[*range(200)]] * 40,
            "force": CURVES.tolist(),
            "tags": [["a"]] * 40,
            "tool": [{"id": 1}] * 40,
        },
    ],
)
def test_parquet_holds_a_column_a_sample_or_a_list_a_crimp(tmp_path, columns):
    pq.write_table(pa.table(columns | {"label": LABELS}), tmp_path / "a.parquet", row_group_size=7)
    assert_all_read(read_crimps(tmp_path / "a.parquet"))


def test_an_array_of_strokes_in_long_noisy_windows_is_curves(tmp_path):
    curves = np.pad(CURVES, [(0, 0), (900, 900)]) + np.random.default_rng(0).normal(0, 0.01, (40, 2000))
    np.save(tmp_path / "a.npy", curves)
    crimps = read_crimps(tmp_path / "a.npy", ALL_GOOD)
    np.testing.assert_array_equal(samples(crimps), curves)
    assert crimps.labels is None


@pytest.mark.parametrize("place", [0, 200])
def test_a_class_number_beside_nameless_counts_is_no_sample(tmp_path, place):
    counts = (CURVES * 5000).round()
    np.save(tmp_path / "a.npy", np.insert(counts, place, LABELS != "ok", axis=1))
    crimps = read_crimps(tmp_path / "a.npy", DataOptions(good="0"))
    np.testing.assert_array_equal(samples(crimps), counts)
    np.testing.assert_array_equal(crimps.labels == "0", LABELS == "ok")


@pytest.mark.parametrize("glob", [False, True])
def test_a_folder_gives_classes_by_sub_folder_and_order_by_name(tmp_path, glob):
    for index, (curve, label) in enumerate(zip(CURVES, LABELS, strict=True)):
        timed = [["Time (ms)", "Force"], *([i / 2, value] for i, value in enumerate(curve))]
        table = (timed, [["Rate", 2000], curve], curve[:, None])[index % 3]
        save(tmp_path / label / f"crimp{index}.csv", table)
    (tmp_path / "ok" / "._crimp0.csv").write_bytes(b"\xff")
    (tmp_path / "README.txt").write_text("Press 4")
    crimps = read_crimps(sorted(p for p in tmp_path.iterdir() if p.is_dir()) if glob else tmp_path)
    assert_all_read(crimps)
    assert not crimps.setups.any()


def test_folders_above_the_classes_are_setups(tmp_path):
    for index, (curve, label) in enumerate(zip(CURVES, LABELS, strict=True)):
        save(tmp_path / f"day {9 + index // 20}" / label / f"{index % 20}.csv", curve[:, None])
    crimps = read_crimps(tmp_path)
    assert_all_read(crimps)
    assert crimps.setups.tolist() == [0] * 20 + [1] * 20


def test_files_and_the_values_of_a_column_are_setups(tmp_path):
    first = save(tmp_path / "a.csv", [["lot", "x", "label"], ["B", 1, "ok"], ["A", 2, "ok"], ["b ", 3, "ok"]])
    second = save(tmp_path / "b.csv", [["label", "X", "Lot"], ["OK", 4, "B"], ["bad", 5, "B"]])
    crimps = read_crimps([first, second], DataOptions(table=True, setup="lot"))
    assert crimps.setups.tolist() == [0, 1, 0, 2, 2]
    assert crimps.rows.ravel().tolist() == [1, 2, 3, 4, 5]
    assert read_crimps([first, second], TABLE).setups.tolist() == [0, 0, 0, 1, 1]


def test_the_agents_export_needs_no_flags(tmp_path):
    header = ["seq", "time", "job", "setup", "verdict", "label", "label_source", "simulated", *NAMES]
    heads = [("teach", "ok", "monitor"), ("nok", "'=cut", "person"), ("nok", "", "")]
    body = [[i, "2027-01-01T08:00:00Z", "j", 7, *head, "true", *CURVES[i]] for i, head in enumerate(heads)]
    crimps = read_crimps(save(tmp_path / "a.csv", [header, *body]))
    assert crimps.labels.tolist() == ["ok", "=cut", ""]
    assert crimps.presumed.tolist() == [True, False, False]
    assert crimps.simulated and not crimps.extra_columns
    assert any("1 crimp as presumed good" in line for line in description.caveats(crimps))


def test_select_takes_missing_values_and_the_last_column_as_the_class(tmp_path):
    path = save(tmp_path / "a.csv", [["a", "b", "kind"], [1.5, "?", 1], ["", 2, 2.0], ["NaN", 3, "1.0"]])
    crimps = read_crimps(path, purpose=Purpose.SELECT)
    np.testing.assert_array_equal(crimps.rows, [[1.5, np.nan], [np.nan, 2], [np.nan, 3]])
    assert crimps.labels.tolist() == ["1", "2", "1"]


def with_cell(row, column, cell):
    table = rows()
    table[row][column] = cell
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (with_cell(30, 16, "n/a"), 'a.csv, row 31, column "s17": "n/a" is not a number'),
        (with_cell(1, 0, "n/a"), 'row 2, column "s1"'),
        (with_cell(3, 4, "1_0"), 'row 4, column "s5": "1_0"'),
        (with_cell(3, 4, ""), 'row 4, column "s5": the cell has no value'),
        (with_cell(3, 4, "1e300"), "out of range"),
        (with_cell(40, 200, "Total"), "row of totals"),
        (with_cell(40, 200, "Std. dev."), "row of totals"),
        ([row[:-1] + row for row in rows()], 'two columns are called "s1"'),
        ([[*row[:-1], "red" if i else "label"] for i, row in enumerate(rows())], "no good crimps.*--good"),
        (rows()[:1], "no rows of numbers"),
        ([], "is empty"),
        (CURVES.T, "Transpose"),
        ([["a", "b", "c", "label"], [1, 5, 2, "ok"], [4, 2, 9, "ok"]], "add --table"),
    ],
)
def test_a_flaw_is_named_with_its_place(tmp_path, either_way, table, message):
    with pytest.raises(InputError, match=message):
        read_crimps(save(tmp_path / "a.csv", table))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n(1.5),1\n(2.5),2\n", 'column "a".*brackets'),
        (b"a,b\n1,2\n3,4,5\n", "row 3.*more cells than the header"),
        (b"a,a\n1,2\n3,4\n", 'two columns are called "a"'),
        (b'a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "row 2: a quote is never closed"),
        (b"a,b\n1ms,2mV\n3ms,4mV\n", 'row 3 has "3ms", "4mV".*without a unit'),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_crimps(tmp_path / "a.csv", TABLE)


def test_a_crimp_with_a_hole_is_kept_for_judging(tmp_path):
    reading = read(save(tmp_path / "a.csv", with_cell(3, 4, "")), purpose=Purpose.JUDGE)
    assert np.argwhere(np.isnan(samples(reading.crimps))).tolist() == [[2, 4]]
    assert "row 4" in reading.notes[0]


@pytest.mark.parametrize("suffix", [".xlsx", ".npy", ".parquet"])
@pytest.mark.parametrize("content", [b"", b"1,2,3\n"])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a{suffix}: this is no"):
        read_crimps(tmp_path / f"a{suffix}")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.MOST["bytes"] + 1)
    with pytest.raises(InputError, match="past the limit of 2,000,000,000 bytes"):
        read_crimps(tmp_path / "a.csv")


WIDE_TEXTS = {
    "commas": lambda cells: ",".join(cells),
    "decimal commas": lambda cells: ";".join(cells).replace(".", ","),
    "quoted decimal commas": lambda cells: ",".join(f'"{cell.replace(".", ",")}"' for cell in cells),
    "padded with spaces": lambda cells: "    ".join(cells),
}


@pytest.mark.parametrize("written", WIDE_TEXTS)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8", "\r"), ("utf-16", "\r\n")])
def test_text_past_the_limit_of_columns_is_refused_unparsed(tmp_path, monkeypatch, written, encoding, end):
    monkeypatch.setitem(limits.MOST, "columns", 40_000)
    cells = [f"{value:.4f}" for value in np.random.default_rng(0).random(40_001)]
    (tmp_path / "fits.csv").write_bytes((2 * (WIDE_TEXTS[written](cells[1:]) + end)).encode(encoding))
    (tmp_path / "wide.csv").write_bytes((2 * (WIDE_TEXTS[written](cells) + end)).encode(encoding))
    assert read_sheets(tmp_path / "fits.csv", DataOptions())[0].numbers.shape == (2, 40_000)
    monkeypatch.delattr(csv, "reader")
    with pytest.raises(InputError, match="past the limit of 40,000 columns"):
        read_crimps(tmp_path / "wide.csv")


@pytest.mark.parametrize(
    "name", ["late.csv", "a.xlsx", "a.npy", "fields.npy", "columns.parquet", "lists.parquet"]
)
def test_every_format_has_the_limit_of_columns(tmp_path, monkeypatch, name):
    def written(columns):
        path, row = tmp_path / name, np.random.default_rng(0).random(columns)
        if name == "late.csv":
            path.write_text("".join(",".join(map(str, line)) + "\n" for line in [row[:20]] * 400 + [row]))
        elif name == "a.xlsx":
            book = openpyxl.Workbook()
            book.active.append(row.tolist())
            book.save(path)
        elif name == "a.npy":
            np.save(path, [row, row])
        elif name == "fields.npy":
            np.save(path, np.ones(2, [("a", float, 50), ("b", float, columns - 50)]))
        elif name == "columns.parquet":
            pq.write_table(pa.table({f"s{at}": [value] for at, value in enumerate(row)}), path)
        else:
            pq.write_table(pa.table({"a": [row[:50]], "b": [row[50:]]}), path)
        return path

    monkeypatch.setitem(limits.MOST, "columns", 100)
    assert read_sheets(written(100), DataOptions())[0].numbers.shape[1] == 100
    with pytest.raises(InputError, match="past the limit of 100 columns"):
        read_crimps(written(101))


def test_packed_files_are_limited_by_their_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.MOST, "bytes", 100_000)
    monkeypatch.setitem(limits.MOST, "cells", 100_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 200_000)
    pq.write_table(pa.table({"force": np.zeros(200_000)}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="unpacked: past the limit"):
        read_crimps(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="past the limit of 100,000 cells"):
        read_crimps(tmp_path / "a.parquet")


def test_a_long_file_is_read_whole_without_holding_its_text(tmp_path):
    header, *body = rows()
    path = save(tmp_path / "a.csv", [header, *body * 150])
    tracemalloc.start()
    crimps = read_crimps(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(samples(crimps), np.tile(CURVES, (150, 1)))
    assert peak < 40 * 150 * CURVES.size  # a cell kept as a string takes over 60 bytes


CELLS = st.sampled_from(
    ["1", "2.5", "-3", "0,5", "", "ok", "time", "label", "nan", "inf", "1e999", '"', "1:02:03"]
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(CELLS, max_size=4), max_size=12), st.sampled_from(",;\t "), st.sampled_from(Purpose))
def test_any_text_is_read_or_refused_in_one_line(tmp_path, table, separator, purpose):
    (tmp_path / "a.csv").write_text("\n".join(map(separator.join, table)))
    try:
        reading = read(tmp_path / "a.csv", purpose=purpose)
    except InputError as error:
        assert "a.csv" in str(error) and "\n" not in str(error)
    else:
        assert description.describe(reading)["crimps"] <= len(table)


@pytest.mark.parametrize(
    ("name", "count", "features", "classes"),
    [("wine", 178, 13, 3), ("congress", 434, 16, 2), ("sonar", 208, 60, 2), ("arrhythmia", 452, 279, 13)],
)
def test_tables_without_a_header(data, name, count, features, classes):
    crimps = read_crimps(data / "uci" / f"{name}.csv", purpose=Purpose.SELECT)
    assert crimps.rows.shape == (count, features)
    assert len(set(crimps.labels)) == classes


def test_real_curves_need_no_flags(data):
    crimps = read_crimps(data / "song" / "production-day.csv")
    assert samples(crimps).shape == (1519, 200)
    assert Counter(crimps.labels) == {"g": 1499, "b": 20}
    assert crimps.good == "g"


@pytest.mark.parametrize("header", [["id", "peak", "work"], ["id", "peak", "work", ""]])
def test_a_last_column_without_a_name_is_refused(tmp_path, header):
    """It may be the first that lacks its name, as R saves its row numbers."""
    body = [[number, 1800 + number**2, 5.5, "ok"] for number in range(1, 7)]
    with pytest.raises(InputError, match=r"row 2, column 4: .*more cells than the header.*Name the column"):
        read_crimps(save(tmp_path / "a.csv", [header, *body]), TABLE)


def test_the_row_numbers_that_r_saves_need_no_name(tmp_path):
    header, *body = rows()
    numbered = [[number, *row] for number, row in enumerate(body, 1)]
    assert_all_read(read_crimps(save(tmp_path / "a.txt", [header, *numbered], delimiter=" ")))


def test_a_remark_after_every_label_is_not_taken_for_the_label(tmp_path):
    body = [[number, 1800 + number**2, "ok", "seen"] for number in range(1, 7)]
    with pytest.raises(InputError, match="more cells than the header"):
        read_crimps(save(tmp_path / "a.csv", [["id", "peak", "label"], *body]), TABLE)


@pytest.mark.usefixtures("either_way")
def test_a_row_of_nothing_but_nan_is_a_crimp_and_no_blank_row(tmp_path):
    table = [row[:-1] for row in rows()]
    table[30:31] = [[""] * len(NAMES), ["NaN"] * len(NAMES)]
    found = samples(read_crimps(save(tmp_path / "a.csv", table), ALL_GOOD, Purpose.JUDGE))
    np.testing.assert_array_equal(found, np.where(np.arange(40)[:, None] == 29, np.nan, CURVES))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("early", "late"), [(190, 200), (200, 190)])
def test_curves_may_change_their_length_far_down_a_file(tmp_path, early, late):
    curves = [curve[: early if index < 30 else late] for index, curve in enumerate(CURVES.tolist())]
    table = [[*curve, label] for curve, label in zip(curves, LABELS, strict=True)]
    crimps = read_crimps(save(tmp_path / "a.csv", table))
    assert [stroke.samples.tolist() for stroke in crimps.rows] == curves
    assert crimps.labels.tolist() == LABELS.tolist()


@pytest.mark.usefixtures("either_way")
def test_a_late_remark_in_a_file_without_a_header_is_no_label(tmp_path):
    body = rows()[1:]
    body[30].append("seen")
    assert_all_read(read_crimps(save(tmp_path / "a.csv", body)))


@pytest.mark.usefixtures("either_way")
def test_late_thousands_in_a_file_without_a_header_make_no_longer_curve(tmp_path):
    body = rows()[1:]
    body[30][100:102] = ["1", "053", "1", "061"]
    with pytest.raises(InputError, match='row 31: "1,053" may be one number or two'):
        read_crimps(save(tmp_path / "a.csv", body))


@pytest.mark.usefixtures("either_way")
def test_a_line_of_text_between_the_crimps_is_refused(tmp_path):
    table = rows()
    table.insert(30, ["Shift B"])
    with pytest.raises(InputError, match=r'row 31, .*"Shift B" is not a number'):
        read_crimps(save(tmp_path / "a.csv", table), purpose=Purpose.JUDGE)


def test_a_file_from_an_old_mac_may_hold_a_line_feed_too(tmp_path):
    path = save(tmp_path / "a.csv", rows(), lineterminator="\r")
    path.write_bytes(path.read_bytes() + b"\n")
    assert_all_read(read_crimps(path))


@pytest.mark.parametrize("pins", ["1;2", "1|2"])
def test_a_list_in_a_cell_is_not_taken_for_the_separator(tmp_path, pins):
    path = save(tmp_path / "a.csv", [["a", "b", "pins"], [1.5, 25, pins], [1.6, 26, pins]])
    assert read_crimps(path, TABLE).rows.tolist() == [[1.5, 25], [1.6, 26]]


def test_a_press_called_g_is_not_the_good_class(tmp_path):
    for index, (curve, label) in enumerate(zip(CURVES, LABELS, strict=True)):
        save(tmp_path / "FG"[index // 20] / label / f"{index % 20}.csv", curve[:, None])
    assert_all_read(read_crimps(tmp_path))


def test_the_same_setup_or_group_in_two_jobs_is_two(tmp_path):
    body = [[job, 1, 7, x, "ok"] for x, job in enumerate("ABAB")]
    path = save(tmp_path / "a.csv", [["wire", "setup", "run", "x", "label"], *body])
    crimps = read_crimps(path, DataOptions(table=True, job_column="wire", group="run"))
    assert (crimps.jobs.tolist(), crimps.columns) == (list("ABAB"), ("x",))
    assert crimps.setups.tolist() == crimps.groups.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("part", ["{}", "00{}", "L-{}", "1,05{}", "{}e400", "2027-01-0{}"])
def test_a_parts_id_in_an_export_is_neither_a_feature_nor_a_label(tmp_path, part):
    heads = [("", "ok"), *((part.format(n), label) for n, label in enumerate(["ok", "ok", "cut"], 1))]
    body = [[*head, "person", *CURVES[0]] for head in heads]
    curves = save(tmp_path / "a.csv", [["part", "label", "label_source", *NAMES], *body])
    verdicts = save(tmp_path / "b.csv", [["part", "label", "acknowledged_as", *NAMES], *body])
    for path in (curves, verdicts):
        assert "part" not in read_crimps(path).extra_columns
        assert read_crimps(path, DataOptions(table=True)).columns == tuple(NAMES)


def test_the_plants_export_tells_setups_apart_by_station_and_journal(tmp_path):
    header = ["station", "journal", "seq", "job", "setup", "verdict", "label", "label_source", *NAMES]
    heads = [
        ("p1", "a", 1, "J", 1, "ok", "ok", "monitor"),
        ("p1", "b", 1, "J", 1, "nok", "ok", "operator"),
        ("p2", "c", 1, "J", 1, "nok", "cut", "challenge"),
        ("p2", "c", 2, "J", 1, "nok", "", ""),
    ]
    crimps = read_crimps(save(tmp_path / "a.csv", [header, *([*head, *CURVES[0]] for head in heads)]))
    assert (crimps.setups.tolist(), crimps.jobs.tolist()) == ([0, 1, 2, 2], ["J"] * 4)
    assert crimps.presumed.tolist() == [True, True, False, False]
    assert crimps.origin(3) == "seq 2 of p2"
    assert crimps.rejected.tolist() == [False, True, True, True]
    assert not crimps.extra_columns


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(repr(CURVES.tolist()).encode(), mtime=0),
        CURVES.astype("<f4").tobytes(),
        (CURVES * 1000).astype("<i2").tobytes(),
        b"\xd0\xcf\x11\xe0" + bytes(500),
    ],
)
def test_a_binary_file_is_called_one(tmp_path, content):
    (tmp_path / "a.dat").write_bytes(content)
    with pytest.raises(InputError, match="this is a binary file"):
        read_crimps(tmp_path / "a.dat")


def test_any_encoding_can_be_named(tmp_path, either_way):
    path = save(tmp_path / "a.csv", with_cell(40, 200, "芯線切れ"), "shift_jis")
    reading = read(path, DataOptions(encoding="shift_jis"))
    assert (reading.crimps.labels[-1], reading.notes) == ("芯線切れ", [])
    with pytest.raises(InputError, match="--encoding: unknown encoding"):
        read(path, DataOptions(encoding="japanese"))


@pytest.mark.parametrize("delimiter", ",;")
def test_a_long_footer_does_not_choose_the_separator(tmp_path, delimiter):
    footer = [[f"Page {page} of 12"] for page in range(12)]
    path = save(tmp_path / "a.csv", [["a", "b"], *[[1.5, 2.5]] * 8, *footer], delimiter=delimiter)
    assert read_crimps(path, TABLE).rows.tolist() == [[1.5, 2.5]] * 8


def test_a_setting_above_curves_without_a_header_is_no_crimp(tmp_path):
    body = ([label, *curve] for label, curve in zip(LABELS, CURVES, strict=True))
    assert_all_read(read_crimps(save(tmp_path / "a.csv", [["Operator", "Kim"], ["Count", 40], *body])))


def test_curves_that_run_on_past_the_header_are_refused(tmp_path):
    body = (["ok", *curve] for curve in CURVES)
    with pytest.raises(InputError, match=r"row 2, column 192: .*more cells than the header.*Name the column"):
        read_crimps(save(tmp_path / "a.csv", [["label", *NAMES[:190]], *body]))


def test_a_series_called_force_needs_no_flag(tmp_path):
    header = [f"{name}{index}" for name in ("travel", "force") for index in range(len(NAMES))]
    body = ([*CURVES[0], *curve, label] for label, curve in zip(LABELS, CURVES, strict=True))
    assert_all_read(read_crimps(save(tmp_path / "a.csv", [[*header, "label"], *body])))


def test_a_row_that_is_cut_short_has_no_label(tmp_path):
    header, *body = rows()
    crimps = read_crimps(save(tmp_path / "a.csv", [header, body[0][:150], *body]))
    assert crimps.labels.tolist() == ["", *LABELS]
    assert crimps.rows[0].samples.tolist() == CURVES[0, :150].tolist()


def test_a_remark_after_one_label_does_not_shift_the_others(tmp_path):
    header, first, *body = rows()
    assert_all_read(read_crimps(save(tmp_path / "a.csv", [[*header, "remark"], [*first, "new reel"], *body])))


def test_the_longest_curve_may_come_last_in_a_file_without_a_header(tmp_path, either_way):
    curves = [curve[: 161 + place] for place, curve in enumerate(CURVES.tolist())]
    crimps = read_crimps(
        save(tmp_path / "a.csv", ([*c, name] for c, name in zip(curves, LABELS, strict=True)))
    )
    assert [stroke.samples.tolist() for stroke in crimps.rows] == curves
    assert crimps.labels.tolist() == LABELS.tolist()


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, either_way):
    header, *body = ([*row, "a\nb" if place % 13 == 5 else "c"] for place, row in enumerate(rows()))
    crimps = read_crimps(save(tmp_path / "a.csv", [["Press 4"], header, *body[:25], [], *body[25:]]))
    assert [crimps.origin(index).split()[-1] for index in (0, 24, 25, 39)] == ["3", "27", "29", "43"]


@pytest.mark.parametrize("row", [2, 30, 39])
def test_an_open_quote_swallows_no_crimp(tmp_path, either_way, row):
    path = save(tmp_path / "a.csv", with_cell(row, 200, '"cut'), quotechar="'")
    with pytest.raises(InputError, match=f"row {row + 1}: a quote is never closed"):
        read_crimps(path)


def test_a_late_number_past_the_header_is_refused(tmp_path, either_way):
    table = rows()
    table[35].append("7")
    with pytest.raises(InputError, match=r"row 36, column 202: .*more cells than the header"):
        read_crimps(save(tmp_path / "a.csv", table))


@pytest.mark.parametrize("delimiter", ",; ")
def test_curves_after_their_label_may_differ_in_length(tmp_path, either_way, delimiter):
    curves = [curve[: 200 - place % 7] for place, curve in enumerate(CURVES.tolist())]
    body = ([label, *curve] for label, curve in zip(LABELS, curves, strict=True))
    crimps = read_crimps(save(tmp_path / "a.csv", [["label", *NAMES], *body], delimiter=delimiter))
    assert [stroke.samples.tolist() for stroke in crimps.rows] == curves


def test_a_parquet_column_of_durations_keeps_its_unit(tmp_path):
    times = np.arange(200) * np.timedelta64(500, "us")
    pq.write_table(pa.table({"t": times, "force": CURVES[0]}), tmp_path / "a.parquet")
    assert read_crimps(tmp_path / "a.parquet", ALL_GOOD).rows[0].rate_hz == 2000


@pytest.mark.parametrize(
    "habit",
    [
        "plain",
        "semicolons and decimal commas",
        "all quoted",
        "a date and a time",
        "title",
        "a name without a column",
        "trailing separator",
    ],
)
def test_an_ordinary_file_is_split_cell_by_cell_only_in_its_head(tmp_path, monkeypatch, habit):
    monkeypatch.setattr(blocks, "HEAD_BYTES", 100)
    monkeypatch.delattr(text, "parse_rows")
    change, dialect = HABITS[habit]
    assert_all_read(read_crimps(save(tmp_path / "a.csv", change(rows()), **dialect)))

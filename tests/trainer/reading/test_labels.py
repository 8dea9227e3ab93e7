"""No defect is trained as good, and no class vanishes."""

from collections import Counter

import numpy as np
import openpyxl
import pytest

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import DataOptions, Purpose, read, read_crimps
from tests.trainer.crimp_files import CURVES, LABELS, NAMES, rows, samples, save

BAD = LABELS != "ok"
ALL_GOOD = DataOptions(all_good=True)


def with_column(tmp_path, name, good, bad, *more):
    body = (
        [*curve, bad if flag else good, *("ok" for _ in more)]
        for curve, flag in zip(CURVES, BAD, strict=True)
    )
    return save(tmp_path / "a.csv", [[*NAMES, name, *more], *body])


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("reject-flag.csv", {"ok": 34, "nok": 26}),
        ("sheet-a-class.xlsx", {"good": 20, "bad": 26}),
        ("label-after-colon.ts", {"ok": 34, "cut": 26}),
    ],
)
def test_files_that_were_misread(data, name, counts):
    crimps = read_crimps(data / "cases" / name)
    assert (Counter(crimps.labels), crimps.good) == (counts, next(iter(counts)))
    assert samples(crimps).shape[1] == 63 and not crimps.setups.any()


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("NG", 0, 1),
        ("is_defective", "FALSE", "TRUE"),
        ("Rejected", "no", "Yes"),
        ("OK", 1, 0),
        ("defect", 0, 1.0),
    ],
)
def test_a_column_of_yes_and_no_says_by_its_name_which_is_bad(tmp_path, name, good, bad):
    path = with_column(tmp_path, name, good, bad)
    for options in (None, DataOptions(label=name), DataOptions(label=name, good=str(good))):
        crimps = read_crimps(path, options)
        np.testing.assert_array_equal(crimps.labels != crimps.good, BAD)


@pytest.mark.parametrize("options", [None, ALL_GOOD])
@pytest.mark.parametrize("more", [(), ("status",)])
@pytest.mark.parametrize(("good", "bad"), [(0, 1), ("grün", "rot"), ("", "x"), ("", 1), (100, 230)])
def test_a_column_that_may_hold_labels_must_be_named_or_ignored(tmp_path, good, bad, more, options):
    path = with_column(tmp_path, "Befund", good, bad, *more)
    with pytest.raises(InputError, match="Add --label Befund, or --ignore Befund"):
        read_crimps(path, options)
    assert len(read_crimps(path, DataOptions(all_good=True, ignore=("Befund",)))) == 40


def test_a_class_number_among_a_tables_features_is_not_trained_on(tmp_path):
    body = ([1800 + index % 5, index / 7, int(flag)] for index, flag in enumerate(BAD))
    path = save(tmp_path / "a.csv", [["peak", "work", "kind"], *body])
    with pytest.raises(InputError, match="Add --label kind"):
        read_crimps(path, DataOptions(table=True, all_good=True))


def test_crimps_without_labels_are_trained_only_on_the_users_word(tmp_path):
    plain = save(tmp_path / "plain.csv", [NAMES, *CURVES[:6]])
    labelled = save(tmp_path / "labelled.csv", rows())
    for paths in (plain, [labelled, plain]):
        with pytest.raises(InputError, match=r"plain\.csv: no crimp has a label.*--all-good"):
            read_crimps(paths)
    assert read_crimps(plain, ALL_GOOD).labels is None
    assert read_crimps([labelled, plain], ALL_GOOD).labels.tolist() == [*LABELS, *["ok"] * 6]
    assert len(read_crimps(plain, purpose=Purpose.JUDGE)) == 6


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(("good", "bad"), [("ok", "missing strand"), ("1", "2")])
def test_a_label_may_follow_a_colon(tmp_path, either_way, separator, good, bad):
    lines = (
        separator.join(map(str, curve)) + f":{bad if flag else good}"
        for curve, flag in zip(CURVES, BAD, strict=True)
    )
    (tmp_path / "a.ts").write_text("\n".join(["# made at 08:15", "@data", *lines]))
    crimps = read_crimps(tmp_path / "a.ts", DataOptions(good=good))
    np.testing.assert_array_equal(samples(crimps), CURVES)
    np.testing.assert_array_equal(crimps.labels == bad, BAD)


def test_sheets_are_classes_and_the_good_one_comes_first(tmp_path):
    sheets = {"Cover": [["Crimps", 9]], "cut": CURVES[:4, :190].tolist(), "OK": CURVES[4:9].tolist()}
    reading = read(workbook(tmp_path, **sheets))
    assert reading.crimps.labels.tolist() == ["OK"] * 5 + ["cut"] * 4
    assert len(reading.notes) == 1 and '"Cover"' in reading.notes[0]


def test_other_sheets_of_data_must_be_chosen(tmp_path):
    path = workbook(tmp_path, Monday=rows()[:21], Tuesday=rows()[:6])
    with pytest.raises(InputError, match=r'"Monday", "Tuesday" all hold data. Give --sheet'):
        read_crimps(path)
    assert len(read_crimps(path, DataOptions(sheet=("tuesday",)))) == 5
    assert read_crimps(path, DataOptions(sheet=("Tuesday", "Monday"))).setups.tolist() == [0] * 5 + [1] * 20
    with pytest.raises(InputError, match='no sheet "Friday"'):
        read_crimps(path, DataOptions(sheet=("Friday",)))


def test_a_file_of_any_name_in_a_folder_is_read_or_refused(tmp_path):
    save(tmp_path / "ok" / "1.csv", CURVES[:1])
    save(tmp_path / "cut" / "2.asc", CURVES[1:2])
    save(tmp_path / "note missing" / "3", CURVES[2:3])
    (tmp_path / "cut" / "2.png").write_bytes(b"\x89PNG\0")
    assert read_crimps(tmp_path).labels.tolist() == ["ok", "cut", "note missing"]
    (tmp_path / "cut" / "2.asc").unlink()
    with pytest.raises(InputError, match=r"cut: the folder holds no data"):
        read_crimps(tmp_path)
    CURVES[1].tofile(tmp_path / "cut" / "2.wfm")
    with pytest.raises(InputError, match=r"2\.wfm: this is a binary file"):
        read_crimps(tmp_path)


def test_a_sheet_whose_numbers_cannot_be_read_is_not_taken_for_a_cover(tmp_path):
    with_units = [[f"{value} V" for value in curve] for curve in CURVES[:4]]
    with pytest.raises(InputError, match=r'sheet "cut".*without a unit'):
        read_crimps(workbook(tmp_path, ok=CURVES[4:9].tolist(), cut=with_units))


def test_an_exports_verdicts_are_never_its_labels(tmp_path):
    path = save(
        tmp_path / "a.csv", [["verdict", "label_source", *NAMES], *(["ok", "monitor", *c] for c in CURVES)]
    )
    with pytest.raises(InputError, match="no crimp has a label"):
        read_crimps(path)


def test_two_curves_joined_by_a_colon_are_not_read_as_one(tmp_path):
    curves = (",".join(map(str, curve)) for curve in CURVES)
    (tmp_path / "a.ts").write_text("\n".join(f"{curve}:{curve}:ok" for curve in curves))
    with pytest.raises(InputError, match=r"column 200: .* is not a plain number"):
        read_crimps(tmp_path / "a.ts", ALL_GOOD)


def test_a_channel_that_numbers_a_recordings_classes_is_not_passed_over(tmp_path):
    body = ([index % 200 / 2000, force, int(index >= 400)] for index, force in enumerate(CURVES[:4].ravel()))
    path = save(tmp_path / "a.csv", [["time", "force", "kind"], *body])
    with pytest.raises(InputError, match="Add --label kind"):
        read_crimps(path, ALL_GOOD)
    assert read_crimps(path, DataOptions(label="kind", good="0")).labels.tolist() == ["0", "0", "1", "1"]


def test_beside_an_empty_good_sheet_the_defects_do_not_lose_their_class(tmp_path):
    with pytest.raises(InputError, match=r'sheet "ok".*no rows of numbers'):
        read_crimps(workbook(tmp_path, ok=[NAMES], cut=[NAMES, *CURVES[:4].tolist()]), ALL_GOOD)

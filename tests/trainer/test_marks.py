"""Decimal marks and thousands separators."""

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.playback import play
from crimpwatch_trainer.reading import DataOptions, Purpose, read, read_crimps
from crimpwatch_trainer.reading.numbers import Parser
from tests.trainer.crimp_files import CURVES, NAMES, samples, save
from tests.trainer.test_reading import either_way  # noqa: F401

pytestmark = pytest.mark.usefixtures("either_way")

TABLE = DataOptions(table=True)
COUNTS = (CURVES * 5000).round()
RATE = 1000
# The first rows are at rest, and so show no thousands.
FORCE = np.concatenate([np.zeros(3000), *play(CURVES[:2], RATE)]).astype(float) * 1000
SWAP = str.maketrans(".,", ",.")


def table(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    return read_crimps(tmp_path / "a.csv", TABLE).rows.tolist()


def recording(tmp_path, head, line, swap):
    text = "\n".join(line(place, force) for place, force in enumerate(FORCE.tolist()))
    (tmp_path / "a.csv").write_text(f"{head}\n{text.translate(SWAP) if swap else text}")
    return read(tmp_path / "a.csv", purpose=Purpose.JUDGE).parts[0].recording


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,053.25;1\n-2,000.5;2", [[1053.25, 1], [-2000.5, 2]]),
        ("1,053,000;1\n1,053;2", [[1053000, 1], [1053, 2]]),
        ("1,053;0.5\n987;2.125", [[1053, 0.5], [987, 2.125]]),
        ("1,053;2,400\n1,050;2,500\n987;2,600", [[1053, 2400], [1050, 2500], [987, 2600]]),
        ("1.053;250\n1.050;300", [[1.053, 250], [1.05, 300]]),
        ("0.5;0,998\n0.25;1,053\n1.125;1,5\n0.75;2", [[0.5, 0.998], [0.25, 1.053], [1.125, 1.5], [0.75, 2]]),
        ("0.5;1.5\n0,25;2.5", [[0.5, 1.5], [0.25, 2.5]]),
        ("1.053;7\n987.125;8\n0.125;9", [[1.053, 7], [987.125, 8], [0.125, 9]]),
        ("1.5;7\n900;8\n12.5;9", [[1.5, 7], [900, 8], [12.5, 9]]),
    ],
)
def test_a_mark_that_the_file_settles_is_read(tmp_path, text, values, swap):
    assert table(tmp_path, "a;b\n" + (text.translate(SWAP) if swap else text)) == values


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "987;1\n1,053;2",
        "1.047;0.5\n1,053;1\n1.06;2",
        "987;0,5\n1,053;1,5",
        "2.400;1,053\n1,053;2.500",
        "0,5;0,25\n1,053,000;1,5",
    ],
)
def test_a_mark_that_the_file_does_not_settle_is_refused(tmp_path, text, swap):
    with pytest.raises(InputError, match=r'row \d, column "a": .*thousands separator'):
        table(tmp_path, "a;b\n" + (text.translate(SWAP) if swap else text))


def test_between_commas_a_quoted_comma_is_not_presumed_decimal(tmp_path):
    with pytest.raises(InputError, match='row 2, column "a": the mark in "1,797"'):
        table(tmp_path, 'a,b\n"1,797",3\n"1,802",4\n')


@pytest.mark.parametrize("mark", [",", ".", " ", "\xa0", "'", "\u2019"])
def test_curves_in_counts_may_have_their_thousands_set_apart(tmp_path, mark):
    body = [[f"{value:,.0f}".replace(",", mark) for value in row] for row in COUNTS]
    np.testing.assert_array_equal(samples(read_crimps(save(tmp_path / "a.csv", [NAMES, *body]))), COUNTS)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("digits", [0, 2])
def test_a_recording_may_show_its_marks_late(tmp_path, digits, swap):
    found = recording(tmp_path, "time (ms);force", lambda i, f: f"{i:,};{f:,.{digits * (f != 0)}f}", swap)
    np.testing.assert_allclose(found.samples, FORCE.round(digits))
    assert (found.rate_hz, len(found.strokes)) == (RATE, 2)


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize(
    ("line", "column"),
    [
        (lambda i, f: f"{i:.1f};{f:,.0f}".replace(".", ","), "force"),
        (lambda i, f: f"{i:.1f};{round(f, -1):,.0f}".replace(".", ","), "force"),
        (lambda i, f: f"{i};" + (f"{f:,.0f}" if f > 1000 else f"{f:.1f}".replace(".", ",")), "force"),
        (lambda i, f: f"{i:,};{f:.2f}".replace(".", ","), "time"),
    ],
)
def test_a_recording_with_one_mark_for_decimals_and_thousands_is_refused(tmp_path, line, column, swap):
    with pytest.raises(InputError, match=rf'column "{column}.*thousands separator'):
        recording(tmp_path, "time (ms);force", line, swap)


def test_a_long_file_of_doubtful_numbers_is_not_held_as_text():
    parser = Parser()
    numbers, text = parser.parse(np.full((2000, 2), "2.500", object))
    assert (parser.mark, text, parser.textual) == (".", {}, set())
    assert (numbers == 2.5).all()


def test_a_spike_beside_noise_has_lost_no_thousands(tmp_path):
    cells = {3100: 1.053, 3101: 900}
    found = recording(tmp_path, "time (ms);force", lambda i, f: f"{i};{cells.get(i, f):.3f}", False)
    assert found.samples[3100] == 1.053


def workbook(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def test_thousands_that_a_spreadsheet_took_for_decimals_are_refused(tmp_path):
    path = workbook(tmp_path, [NAMES, *np.where(COUNTS >= 1000, COUNTS / 1000, COUNTS)[:3].tolist()])
    with pytest.raises(InputError, match=r"row 2, .*a thousandth of the value next to it"):
        read_crimps(path)


def test_a_workbooks_stored_numbers_are_never_in_doubt(tmp_path):
    path = workbook(tmp_path, [["a", "b"], [99.875, "0,5"], [100, "1,25"]])
    assert read_crimps(path, TABLE).rows.tolist() == [[99.875, 0.5], [100, 1.25]]


def test_parquet_may_hold_numbers_as_text(tmp_path):
    pq.write_table(pa.table({"a": ["0,5", "1,053"], "b": ["1.053,5", "2"]}), tmp_path / "a.parquet")
    assert read_crimps(tmp_path / "a.parquet", TABLE).rows.tolist() == [[0.5, 1053.5], [1.053, 2]]


@pytest.mark.parametrize("name", ["282.110.100", "192.168.178.120"])
def test_a_part_number_or_an_address_does_not_turn_decimals_into_thousands(tmp_path, name):
    with pytest.raises(InputError, match=r'column "height": the mark in "1\.253"'):
        table(tmp_path, f"part,height\n{name},1.253\n{name},1.251")


def test_a_feature_that_spans_many_sizes_has_lost_no_thousands(tmp_path):
    values = [[value, 1] for value in (36.21, 1.505, 1420, 212.4, 88.1, 12.75)]
    assert table(tmp_path, "a,b\n" + "\n".join(f"{a},{b}" for a, b in values)) == values


def test_a_feature_that_lost_its_thousands_is_refused(tmp_path):
    path = workbook(tmp_path, [["a", "b"], *([peak, 0.5] for peak in (987, 1.053, 1.012, 995, 130))])
    with pytest.raises(InputError, match="a thousandth of the value next to it"):
        read_crimps(path, TABLE)

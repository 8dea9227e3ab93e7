"""`select -o`, and the file that it writes."""

import csv
import json
import subprocess
import sys
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn import metrics

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.model import Model
from crimpwatch_shared.model.file import with_checksum
from crimpwatch_trainer.classifier.file import Classifier
from crimpwatch_trainer.classifier.fitting import measure_held_out
from crimpwatch_trainer.classifier.measures import measure, positive_classes
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.selection import SearchSettings
from tests.trainer.crimp_files import save

NAMES = ["noise", "depth", "hum", "width", "shift"]
QUICK = ("--iterations", 10)
FORMAT_1 = Path(__file__).with_name("classifier-format-1.onnx")


def table(rows=150, seed=0):
    """Large `depth` makes `deep`, and large `width` makes `wide`. Their units are far from 0..1."""
    random = np.random.default_rng(seed)
    labels = random.choice(["ok", "deep", "wide"], rows)
    values = random.normal(size=(rows, 5))
    values[:, 1] = 500 + 10 * values[:, 1] + 80 * (labels == "deep")
    values[:, 3] = 0.001 * values[:, 3] + 0.008 * (labels == "wide")
    values[:, 4] = random.integers(1, 4, rows)
    return values, labels


def written(name, values, labels=None, columns=NAMES):
    cells = [["?" if np.isnan(value) else value for value in row] for row in values.tolist()]
    if labels is None:
        return save(Path(name), [columns, *cells])
    return save(
        Path(name), [[*columns, "label"], *([*row, label] for row, label in zip(cells, labels, strict=True))]
    )


@pytest.fixture
def made(run):
    return json.loads(run("select", written("a.csv", *table()), "-o", "m.onnx", "--json", *QUICK)[0])


def test_a_bare_runtime_takes_the_chosen_columns_unscaled_and_with_missing_values(made):
    assert (made["features"], made["classes"]) == (["depth", "width"], ["deep", "ok", "wide"])
    assert list(made["sweep"]) == [str(size) for size in range(50, 501, 50)]
    onnx.checker.check_model("m.onnx", full_check=True)
    rows = np.array([[580, 0], [500, 0], [500, 0.008], [580, np.nan], [np.nan, 0.008]], np.float32)
    (shares,) = onnxruntime.InferenceSession("m.onnx").run(["shares"], {"features": rows})
    assert [made["classes"][index] for index in shares.argmax(axis=1)] == [
        "deep",
        "ok",
        "wide",
        "deep",
        "wide",
    ]
    assert shares.sum(axis=1).tolist() == [1] * 5


def test_it_prints_the_five_measures_beside_those_of_all_features(run, made):
    out, _ = run("select", "a.csv", "-o", "again.onnx", *QUICK)
    lines = [line.split() for line in out.splitlines()]
    at = lines.index(["accuracy", "precision", "sensitivity", "specificity", "F1"])
    for line, key in zip(lines[at + 1 :], ("chosen", "all_features"), strict=False):
        assert [float(cell) for cell in line[2:]] == pytest.approx(
            list(made["held_out"][key].values()), abs=5e-4
        )
    assert made["held_out"]["chosen"]["accuracy"] > 0.95
    assert "150 rows that neither" in out and "positive: deep, wide" in out
    assert Path("again.onnx").read_bytes() == Path("m.onnx").read_bytes()


def test_on_random_labels_the_measures_show_chance_though_the_search_finds_a_low_error(run):
    random = np.random.default_rng(0)
    columns = [f"noise {letter}{other}" for letter in "abcdef" for other in "abcdefghij"]
    written("a.csv", random.normal(size=(120, 60)), random.permutation(["x", "y"] * 60), columns)
    result = json.loads(run("select", "a.csv", "-o", "m.onnx", "--json")[0])
    assert result["error"] < 0.28
    assert result["held_out"]["chosen"]["accuracy"] < 0.62


def test_twins_in_one_group_are_held_out_together():
    random = np.random.default_rng(0)
    groups = np.arange(300) // 5
    values, labels = random.normal(size=(60, 4))[groups], random.permutation(["x", "y"] * 30)[groups]
    values += random.normal(0, 0.01, values.shape)
    crimps = Crimps("twins", values, np.zeros(300, int), tuple("abcd"), labels)
    apart, together = (
        measure_held_out(
            replace(crimps, groups=given), SearchSettings(iterations=5), 0, 1, print
        ).chosen.accuracy
        for given in (None, groups)
    )
    assert apart > 0.9 > 0.7 > together


def test_with_too_few_groups_to_hold_one_out_the_model_is_written_and_said_to_be_unmeasured(run):
    values, labels = table()
    values[:, 4] = np.arange(150) % 2
    out, err = run(
        "select", written("a.csv", values, labels), "--group", "shift", "-o", "m.onnx", "--json", *QUICK
    )
    assert json.loads(out)["held_out"] is None
    assert "not measured" in err and Path("m.onnx").exists()


@pytest.mark.parametrize(("classes", "good"), [("ab", None), ("abc", "b"), ("abcd", None)])
def test_the_measures_are_scikit_learns(classes, good):
    random = np.random.default_rng(1)
    labels = random.choice([*classes, "a"], 200)
    answers = np.where(random.random(200) < 0.6, labels, random.choice(list(classes), 200))
    found = measure(labels, answers, positive_classes(labels, good))
    assert found.accuracy == metrics.accuracy_score(labels, answers)
    if classes == "abcd":
        matrices = metrics.multilabel_confusion_matrix(labels, answers)
        specificity, average = np.mean(matrices[:, 0, 0] / matrices[:, 0].sum(axis=1)), "macro"
    else:
        labels, answers = (side != (good or "a") for side in (labels, answers))
        specificity, average = metrics.recall_score(~labels, ~answers), "binary"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, answers, average=average)
    assert astuple(found)[1:] == pytest.approx((precision, recall, specificity, f1))


def test_predict_finds_the_columns_by_name_and_gives_no_class_to_a_row_without_them(run, made):
    values, labels = table(40, seed=1)
    values[0, 1] = values[1, 1] = values[1, 3] = np.nan
    order = [3, 2, 1, 0, 4]
    written("b.csv", values[:, order], columns=[NAMES[index] for index in order])
    out, err = run("predict", "b.csv", "--model", "m.onnx", "--json", "-o", "classes.csv")
    answers = [json.loads(line) for line in out.splitlines()]
    assert [answer["class"] for answer in answers[1:]] == [None, *labels[2:]]
    assert [answer["missing"] for answer in answers[:3]] == [1, 2, 0]
    assert {answer["label"] for answer in answers} == {None}  # `shift` is last, and has few values
    assert "1 row had a value missing" in err and "1 undecided" in err and "left out" not in err
    with Path("classes.csv").open(encoding="utf-8-sig") as file:
        saved = list(csv.DictReader(file))
    assert [row["class"] for row in saved[1:]] == ["", *labels[2:]]
    assert float(saved[5]["share ok"]) == answers[5]["shares"]["ok"]


def test_predict_shows_the_labels_and_refuses_what_does_not_fit(run, made):
    first = json.loads(run("predict", "a.csv", "--model", "m.onnx", "--json")[0].splitlines()[0])
    assert (first["class"], first["label"], first["row"]) == (table()[1][0], table()[1][0], 2)
    written("b.csv", table()[0][:, :3], columns=NAMES[:3])
    assert "width" in run("predict", "b.csv", "--model", "m.onnx", code=2)[1]
    assert "select" in run("predict", "a.csv", "--model", "m.onnx", "--false-reject-rate", 0.1, code=2)[1]
    assert "data file" in run("select", "a.csv", "-o", "b.csv", code=2)[1]
    assert "depth, width" in run("inspect", "m.onnx")[0]


def test_the_agent_refuses_a_classifier_and_says_why(made):
    with pytest.raises(InputError, match="made by `crimpwatch select`"):
        Model.load("m.onnx")


def test_a_damaged_or_newer_file_is_refused():
    data = FORMAT_1.read_bytes()
    with pytest.raises(InputError, match="checksum"):
        Classifier(data[:500] + b"\0" + data[500:], "m.onnx")
    unsigned = data[: -len(with_checksum(b""))]
    with pytest.raises(InputError, match="Upgrade"):
        Classifier(with_checksum(unsigned.replace(b'"format":1', b'"format":2')), "m.onnx")


def test_a_file_of_format_1_still_opens():
    classifier = Classifier.load(FORMAT_1)
    assert classifier.description.features == ["depth", "width"]
    assert classifier.shares(np.array([[580, 0], [500, 0], [500, 0.008]])).argmax(axis=1).tolist() == [
        0,
        1,
        2,
    ]


def test_select_starts_without_the_slow_imports(tmp_path):
    script = (
        "import sys; from crimpwatch_trainer import cli; cli.main(sys.argv[1:]);"
        "print('loaded:', *{'sklearn', 'skl2onnx', 'pandas', 'scipy.stats', 'onnx'} & set(sys.modules))"
    )
    out = subprocess.check_output(
        [sys.executable, "-c", script, "select", written(tmp_path / "a.csv", *table())]
    )
    assert out.splitlines()[-1] == b"loaded:"

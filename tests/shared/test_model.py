"""The model file. The files of format 1 beside this one stand for what users keep: never remake them."""

import json
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import Judge
from crimpwatch_shared.model import Model
from crimpwatch_shared.simulator import Press
from crimpwatch_shared.stroke import Stroke

HERE = Path(__file__).parent
STORED = HERE / "model-format-1.onnx"


def changed(key, change):
    model = onnx.load(STORED)
    entry = next(entry for entry in model.metadata_props if entry.key == f"crimpwatch.{key}")
    entry.value = json.dumps(change(json.loads(entry.value)))
    return model.SerializeToString()


@pytest.mark.parametrize("path", [STORED, HERE.parents[1] / "models" / "demo.onnx"])
def test_a_stored_model_judges_a_stored_setup(path):
    model, press = Model.load(path), Press(0)
    judge = Judge.restore(json.loads((HERE / "reference-format-1.json").read_text()), model)
    assert model.simulated
    assert judge(Stroke(press.crimp())).outcome == "ok"
    assert judge(Stroke(press.crimp("no_wire"))).defect == "no_wire"


@given(st.integers(0, STORED.stat().st_size - 1))
def test_a_model_cut_short_anywhere_is_refused(length):
    with pytest.raises(InputError, match=r"^cut\.onnx: "):
        Model.from_bytes(STORED.read_bytes()[:length], "cut.onnx")


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("format", lambda _: 2, "newer"),
        ("inputs", lambda _: {}, "damaged"),
        ("features", lambda _: ["none"], "damaged"),
        ("features", lambda names: names[::-1], "expected scores"),
        ("signal", lambda signal: signal | {"curve_points": 64}, "expected scores"),
        ("examples", lambda rows: rows | {"shares": rows["shares"][::-1]}, "expected scores"),
    ],
)
def test_a_model_that_would_judge_wrongly_is_refused(key, change, cause):
    with pytest.raises(InputError, match=cause):
        Model.from_bytes(changed(key, change))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "none.onnx", tmp_path):
        with pytest.raises(InputError, match=path.name):
            Model.load(path)

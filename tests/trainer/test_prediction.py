import numpy as np
import pytest

from crimpwatch_shared import simulator
from crimpwatch_shared.judge import Judge
from crimpwatch_shared.stroke import Stroke
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.prediction import predict


@pytest.mark.parametrize("overlap", [0, 150])
def test_predict_gives_the_verdicts_of_presses_that_judge_one_by_one(overlap):
    """With an overlap, set-ups run side by side, as in a plant's export."""
    curves, _, setups = simulator.labelled(800, seed=2, defect_share=0.1, setups=4)
    order = np.argsort(np.arange(800) - overlap * setups, kind="stable")
    strokes, setups = np.array([Stroke(curve) for curve in curves[order]]), setups[order] - 1
    jobs = np.array(["a", "b", "a", "a"], object)[setups]

    judges, latest, expected = {}, {}, []
    for stroke, setup, job in zip(strokes, setups, jobs, strict=True):
        if setup not in judges:
            judges[setup] = latest[job] = Judge(learnt=latest[job].learnt() if job in latest else None)
        expected.append(judges[setup](stroke))

    found = list(predict(Crimps("made", strokes, setups, jobs=jobs), None, teach=True))
    assert [(v.outcome, v.defect, v.why) for v in found] == [(v.outcome, v.defect, v.why) for v in expected]
    assert [v.score for v in found] == pytest.approx([v.score for v in expected])

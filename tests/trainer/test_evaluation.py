import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sklearn import metrics

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.model import Model, built_in_model
from crimpwatch_shared.verdict import Reason
from crimpwatch_trainer.evaluation import cluster, compare, cross_validation, evaluate, scoring, summarise
from crimpwatch_trainer.prediction import predict
from crimpwatch_trainer.training import TrainSettings, train
from tests.support.made_crimps import curves, table
from tests.support.mosquitto import free_port

QUICK = TrainSettings(false_reject_rate=0.02, quick=True, cores=1)


@pytest.fixture(scope="module")
def scorecard():
    return evaluate(table(), QUICK, folds=3)


def test_every_crimp_but_the_teach_ins_is_scored_once(scorecard):
    assert scorecard.indices.tolist() == [*range(5, 300), *range(305, 600)]


def test_defects_that_show_are_caught(scorecard):
    assert scorecard.rates["sensitivity"].rate > 0.7
    assert scorecard.rates["specificity"].rate > 0.9
    assert "told from chance" not in " ".join(scorecard.conclusions)


def test_crimps_that_are_given_twice_are_pointed_out(scorecard):
    twice = replace(table().take(np.tile(np.arange(100), 2)), groups=np.arange(200) // 100)
    assert "exact copy in their training data: 195." in " ".join(evaluate(twice, QUICK, folds=2).notes)
    assert "copy" not in " ".join(scorecard.notes)


def test_the_figures_are_scikit_learns(scorecard):
    bad, rejected = table().labels[scorecard.indices] != "ok", scorecard.outcomes != "ok"
    found = json.loads(json.dumps(scorecard.as_dict(), allow_nan=False))
    expected = {
        "accuracy": metrics.accuracy_score(bad, rejected),
        "precision": metrics.precision_score(bad, rejected),
        "sensitivity": metrics.recall_score(bad, rejected),
        "specificity": metrics.recall_score(~bad, ~rejected),
        "f1": metrics.f1_score(bad, rejected),
    }
    assert {name: found[name]["rate"] for name in expected} == pytest.approx(expected)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(bad, np.nan_to_num(scorecard.scores)))
    passed, false_rejects, escapes, _ = metrics.confusion_matrix(bad, rejected).ravel()
    assert (found["escapes"]["count"], found["false_rejects"]["count"]) == (escapes, false_rejects)
    assert found["confusion"]["ok"]["ok"] == passed
    assert sum(sum(row[1:]) for row in scorecard.confusion_table()[1]) == 590
    assert f"{escapes} of {bad.sum()} bad" in scorecard.text()


@pytest.mark.parametrize("grouped", [True, False])
def test_a_crimp_is_scored_by_a_model_that_saw_nothing_of_its_run(monkeypatch, grouped):
    crimps = table() if grouped else replace(table(), groups=None)
    index_of = {row.tobytes(): index for index, row in enumerate(crimps.rows)}
    teach, run_length = {*range(5), *range(300, 305)}, 20 if grouped else 24
    seen_runs = {}

    def watched_train(given, settings):
        training = train(given, settings)
        indices = {index_of[row.tobytes()] for row in given.rows} - teach
        seen_runs[training.model] = {index // run_length for index in indices}
        return training

    def marked_predict(given, model, **named):
        assert given.labels is None
        for row, verdict in zip(given.rows, predict(given, model, **named), strict=True):
            index = index_of[row.tobytes()]
            mark = "seen" if index // run_length in seen_runs[model] else f"new {index}"
            yield msgspec.structs.replace(verdict, reasons=(Reason("mark", mark),))

    monkeypatch.setattr(cross_validation, "train", watched_train)
    monkeypatch.setattr(scoring, "predict", marked_predict)
    found = evaluate(crimps, QUICK, folds=2)
    assert found.reasons.tolist() == [f"new {index}" for index in range(600) if index not in teach]


def test_slow_drift_between_held_out_runs_is_not_taken_for_defects():
    crimps = curves(600, defect_share=0, setups=1)
    for index, stroke in enumerate(crimps.rows):
        stroke.samples[:] *= 1 - 0.08 * np.clip((index - 200) / 200, 0, 1)
    thirds = np.array([0, 1, 0])[np.arange(600) // 200]  # one fold holds out both ends, and not the slope
    found = evaluate(replace(crimps, groups=thirds), QUICK)
    assert found.rejected[found.indices >= 400].mean() < 0.2


def test_shuffled_labels_give_chance():
    crimps = table()
    labels = crimps.labels.copy()
    after_teaching = np.arange(600) % 300 >= 5
    labels[after_teaching] = np.random.default_rng(0).permutation(labels[after_teaching])
    found = evaluate(replace(crimps, labels=labels), replace(QUICK, false_reject_rate=0.1), folds=3)
    assert found.auc == pytest.approx(0.5, abs=0.08)
    assert found.rates["sensitivity"].rate + found.rates["specificity"].rate == pytest.approx(1, abs=0.1)
    assert "cannot be told from chance" in " ".join(found.conclusions)


def test_processes_give_the_same_figures(scorecard, monkeypatch):
    monkeypatch.setattr(cross_validation, "_CRIMPS_FOR_PROCESSES", 0)
    found = evaluate(table(), replace(QUICK, cores=2), folds=3)
    assert found.as_dict() == scorecard.as_dict()
    np.testing.assert_array_equal(found.scores, scorecard.scores)


def test_a_dask_cluster_does_the_work_and_gives_the_same_figures(scorecard, monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    with distributed.LocalCluster(**settings, threads_per_worker=2) as local:
        monkeypatch.setattr(cross_validation, "train", None)  # only another process can train now
        found = evaluate(table(), QUICK, folds=3, scheduler=local.scheduler_address)
    assert found.as_dict() == scorecard.as_dict()
    np.testing.assert_array_equal(found.scores, scorecard.scores)


def test_an_absent_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CLUSTER_WAIT_S", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(InputError, match=f"{address}: no Dask scheduler answers"):
        evaluate(table(), QUICK, scheduler=address)


@pytest.mark.parametrize("labelled", [True, False])
def test_good_crimps_alone_give_false_rejects_and_no_claim_about_escapes(labelled):
    crimps = curves(200, defect_share=0)
    found = evaluate(crimps if labelled else replace(crimps, labels=None, good=None), QUICK, folds=2)
    assert found.rates["false_rejects"].total == 190
    assert found.rates["false_rejects"].rate < 0.1
    assert [found.rates[name].rate for name in ("escapes", "precision", "f1")] == [None] * 3
    assert "escapes are not known" in found.text()
    assert "simulated" in found.text()


def test_crimps_that_cannot_be_scored_and_presumed_ones_are_counted_aloud():
    crimps = table()
    crimps.labels[40:60] = ""
    crimps.setups[-3:] = 2
    presumed = (crimps.labels == "ok") & (np.arange(600) < 40)
    found = evaluate(replace(crimps, presumed=presumed), QUICK, folds=2)
    assert len(found.indices) == 590 - 20 - 3
    unlabelled, presumed_note, untaught = found.notes
    assert unlabelled.startswith("Unlabelled and so not scored: 20,")
    assert f"alone: {presumed.sum() - 5}." in presumed_note
    assert untaught.endswith("good crimps that agree: 3.")


def test_a_crimp_that_cannot_be_judged_is_a_reject():
    crimps = table()
    crimps.rows[7, 0] = np.nan
    found = evaluate(crimps, QUICK, folds=2)
    assert found.confusion["ok"]["undecided"] == 1
    assert found.rejected[found.indices == 7].all()


@pytest.mark.parametrize(
    ("crimps", "cause"),
    [
        (table().take(np.arange(4)), "no set-up has 5 good crimps"),
        (replace(table(), groups=np.zeros(600, int)), "--group"),
        (table().take(np.arange(6)), "too few runs"),
    ],
)
def test_too_little_data_stops_evaluate_and_is_only_mentioned_by_the_summary(crimps, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(crimps, QUICK)
    summary = summarise(crimps, QUICK)
    assert summary.as_dict()["scored"] == 0
    assert "untested" in summary.text()
    assert cause in summary.text()


def test_the_summary_samples_a_large_file(monkeypatch):
    monkeypatch.setattr("crimpwatch_trainer.evaluation.summary.SUMMARY_CRIMPS", 300)
    summary = summarise(table(), QUICK)
    assert 250 < summary.as_dict()["scored"] < 350
    assert summary.scorecard.classes == ["ok", "early", "weak"]
    assert "False rejects" in summary.text()
    assert "a sample of" in summary.text()


def test_with_several_jobs_no_crimp_of_the_scored_job_trains_not_even_its_teach_in(monkeypatch):
    crimps = curves(450, setups=3)
    crimps = replace(crimps, jobs=np.array(["A", "B", "C"], object)[crimps.setups])
    trained_on = []

    def watched_train(given, settings):
        trained_on.append(set(given.jobs))
        return train(given, settings)

    monkeypatch.setattr(cross_validation, "train", watched_train)
    found = evaluate(crimps, QUICK)
    held_out = [set(crimps.jobs[fold]) for fold in found.folds]
    assert [set("ABC") - jobs for jobs in held_out] == trained_on
    assert "held out in 3 jobs over 3 folds" in found.method
    assert found.rates["sensitivity"].rate > 0.9


def test_a_job_without_a_teach_in_is_not_counted_among_those_held_out():
    crimps = table()
    crimps.setups[-3:] = 2
    found = evaluate(replace(crimps, jobs=np.array(["A", "B", "C"], object)[crimps.setups]), QUICK)
    assert "held out in 2 jobs over 2 folds" in found.method


@pytest.fixture(scope="module")
def own_model():
    return train(curves(400), QUICK).model


def test_finished_models_are_compared_crimp_by_crimp(own_model):
    later, models = curves(200, seed=1), {"own": own_model, "built-in": built_in_model()}
    found = compare(later, models)
    verdicts = [
        [(v.outcome, v.defect) for v in predict(later, model, teach=True)] for model in models.values()
    ]
    differing = [index for index in range(200) if verdicts[0][index] != verdicts[1][index]]
    assert differing
    assert [each["crimp"] for each in found.differences] == [later.origin(index) for index in differing]
    assert [card["scored"] for card in json.loads(json.dumps(found.as_dict()))["models"]] == [190, 190]
    assert f"differ: {len(differing)}" in found.text()


def test_a_model_is_not_scored_on_even_one_crimp_that_trained_it(own_model):
    later = curves(200, seed=1)
    later.rows[77] = curves(400).rows[77]
    with pytest.raises(InputError, match="own was trained on 1 or more of these crimps"):
        compare(later, {"built-in": built_in_model(), "own": own_model})


def test_a_model_of_format_1_is_compared_with_a_word_on_what_cannot_be_checked():
    old = Model.load(Path(__file__).parents[1] / "shared" / "model-format-1.onnx")
    assert "lists only three of the crimps" in " ".join(
        compare(curves(60, seed=5), {"old": old}).text().split()
    )

"""The selector, as its users see it."""

import multiprocessing
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import Parallel, delayed
from scipy.stats import false_discovery_control
from sklearn.feature_selection import f_classif
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.selection import METHODS, DragonflySelector, prefilter, selecting


def table(rows=300, features=20, useful=3, rare=0.5, shift=2.0, seed=0):
    """The first `useful` features are shifted in class 1. The others are noise."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < rare).astype(int)
    X = random.normal(size=(rows, features))
    X[:, :useful] += shift * y[:, None]
    return X, y


def fit(X, y, groups=None, **settings):
    return DragonflySelector(**{"random_state": 0, "iterations": 30} | settings).fit(X, y, groups)


@parametrize_with_checks([DragonflySelector(method, population=6, iterations=4) for method in METHODS])
def test_it_is_a_scikit_learn_estimator(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips
    check(estimator)


def test_in_a_pipeline_it_beats_all_features_on_unseen_rows():
    X, y = table(features=60, useful=2, shift=2.5)
    steps = [MinMaxScaler(), KNeighborsClassifier()]
    selected = cross_val_score(make_pipeline(DragonflySelector(random_state=0), *steps), X, y, cv=3)
    assert selected.mean() > cross_val_score(make_pipeline(*steps), X, y, cv=3).mean() + 0.05


@pytest.mark.parametrize("method", METHODS)
def test_the_cost_is_scikit_learns_leave_one_out_cost_of_the_chosen_subset(method):
    X, y = table(rows=120, shift=0.8)
    found = fit(X, y, method=method)
    chosen = minmax_scale(X)[:, found.support_]
    error = 1 - cross_val_score(KNeighborsClassifier(), chosen, y, cv=LeaveOneOut()).mean()
    assert found.error_ == pytest.approx(error)
    assert found.cost_ == pytest.approx(0.99 * error + 0.01 * found.support_.mean())
    assert found.scoring_ == "leave-one-out 5-NN"


def test_a_holdout_is_scored_by_the_other_rows_and_scaled_by_them_alone():
    X, y = table(rows=1100, shift=0.8)
    found = fit(X, y, holdout=0.2)
    held = np.isin(np.arange(1100), found.scored_rows_)
    chosen = found.transform(X)
    model = make_pipeline(MinMaxScaler(), KNeighborsClassifier()).fit(chosen[~held], y[~held])
    assert held.sum() == 220
    assert y[held].mean() == pytest.approx(y.mean(), abs=0.01)
    assert found.error_ == pytest.approx(1 - model.score(chosen[held], y[held]))
    assert fit(X, y, holdout=np.array([900, 3, 7])).scored_rows_.tolist() == [3, 7, 900]


def test_it_finds_the_best_of_all_subsets_of_a_small_table():
    X, y = table(rows=150, features=7, useful=4, shift=0.7)
    X = minmax_scale(X)

    def cost(mask):
        neighbours = KNeighborsClassifier().fit(X[:, mask], y).kneighbors(return_distance=False)
        return 0.99 * np.mean((y[neighbours].sum(axis=1) > 2) != y) + 0.01 * np.mean(mask)

    least = min(cost(list(mask)) for mask in product([False, True], repeat=7) if any(mask))
    assert fit(X, y, iterations=100).cost_ == pytest.approx(least)


def test_twins_in_one_group_do_not_vouch_for_each_other():
    groups = np.arange(400) // 10
    y = np.random.default_rng(1).permutation(40)[groups] % 2
    X = np.column_stack([groups, y + np.random.default_rng(0).normal(0, 0.3, 400)])
    assert fit(X, y).support_[0]
    assert fit(X, y, groups.astype(str), max_features=1).support_.tolist() == [False, True]
    held = fit(X, y, groups, holdout=0.25).scored_rows_
    assert set(np.bincount(groups[held])) == {0, 10}


def test_rare_defects_are_weighed_as_much_as_good_rows_unless_told_otherwise():
    X, y = table(rows=600, rare=0.05, useful=0)
    assert fit(X, y).error_ > 0.3
    assert "weighed equally" in fit(X, y).scoring_
    assert fit(X, y, balanced=False).error_ < 0.08


def test_a_wide_table_with_gaps_and_rare_defects_gives_up_its_useful_features():
    X, y = table(rows=1567, features=591, useful=5, rare=0.07, shift=1.3)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    X[:, 100], X[:, 101] = np.nan, 7.0
    found = fit(X, y, iterations=100)
    assert found.support_[:5].all()
    assert found.support_.sum() <= 15
    assert "filter" in found.scoring_
    assert f"neighbours from {3 * y.sum()} rows" in found.scoring_


def test_a_useful_feature_that_the_search_dropped_is_put_back_but_no_copy_or_noise():
    X, y = table(rows=400, features=6, useful=3, rare=0.25, shift=1.0)
    X[:, 5] = 2 * X[:, 0]
    chosen = prefilter.with_overlooked(X, y, np.arange(6) == 0, limit=6)
    assert np.flatnonzero(chosen).tolist() == [0, 1, 2]


def test_the_filter_keeps_a_feature_that_differs_only_in_spread():
    X, y = table(rows=600, features=300, useful=0)
    X[y == 1, 250] *= 5
    assert fit(X, y).support_[250]


def test_a_long_table_is_sampled_and_keeps_every_rare_row():
    X, y = table(rows=60_000, features=8, rare=0.01, shift=1.5)
    found = fit(X, y, iterations=10)
    assert found.support_[:3].all()
    assert len(found.scored_rows_) == 5000
    assert y[found.scored_rows_].sum() == y.sum()
    assert "5,000 of 60,000 rows" in found.scoring_


@given(st.integers(0, 99), st.integers(1, 20), st.integers(1, 6), st.integers(1, 9), st.sampled_from(METHODS))
def test_results_are_consistent_for_any_settings(seed, features, limit, population, method):
    X, y = table(rows=40, features=features, seed=seed)
    calls = []
    found = fit(
        X, y, method=method, population=population, max_features=limit, progress=lambda: calls.append(1)
    )
    sizes = found.best_subsets_.sum(axis=1)
    assert sizes.min() >= 1
    assert sizes.max() <= limit
    assert (found.best_subsets_[0] == found.support_).all()
    assert len(np.unique(found.best_subsets_, axis=0)) == len(sizes)
    assert len(calls) == len(found.history_) == 30
    assert (np.diff(found.history_) <= 0).all()
    assert found.history_[-1] == found.cost_


def test_units_and_extreme_values_do_not_change_the_choice():
    X, y = table()
    units = 2.0 ** np.linspace(-1000, 1020, 20).round()
    assert (fit(X * units, y).support_ == fit(X, y).support_).all()


LONG_TABLE = table(rows=2000, shift=0.7)


def threaded(jobs):
    return DragonflySelector(iterations=12, balanced=True, random_state=0, n_jobs=jobs)


def outcome(found):
    return found.best_subsets_.tolist(), found.history_.tolist()


def test_the_result_is_the_same_for_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(selecting, "thread_count", lambda cores: cores)
    one, two, seven = (outcome(threaded(jobs).fit(*LONG_TABLE)) for jobs in (1, 2, 7))
    assert one == two == seven


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_runs_in_threads_joblib_workers_and_forked_processes():
    expected = outcome(threaded(-1).fit(*LONG_TABLE))
    for backend in ("threading", "loky"):
        fits = (delayed(threaded(-1).fit)(*LONG_TABLE) for _ in range(2))
        assert [outcome(found) for found in Parallel(2, backend=backend)(fits)] == [expected] * 2
    reader, writer = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: writer.send(outcome(threaded(-1).fit(*LONG_TABLE)))
    )
    child.start()
    child.join()
    assert child.exitcode == 0
    assert reader.recv() == expected


@pytest.mark.parametrize(
    ("rows", "labels", "groups", "holdout", "words"),
    [
        (5, [0, 1, 0, 1, 0], None, None, "more rows"),
        (20, [0, 1] * 10, None, 0.9, "hold out fewer"),
        (20, [0, 1] * 10, [1] * 20, None, "more groups"),
        (20, [0, 1] * 10, [1] * 20, 0.2, "more groups"),
        (80, ["ok"] * 72 + ["bad"] * 8, None, 0.99, "5 neighbours"),
        (20, ["ok"] * 20, None, None, "only 1 class"),
        (20, np.linspace(0, 1, 20), None, None, "column of classes"),
        (300, np.arange(300), None, None, "column of classes"),
    ],
)
def test_a_table_that_cannot_be_scored_is_refused_with_the_cure(rows, labels, groups, holdout, words):
    with pytest.raises(InputError, match=words):
        fit(table(rows)[0], labels, groups, holdout=holdout)


@pytest.mark.parametrize("name", ["wine", "congress", "ionosphere", "sonar"])
def test_on_public_tables_the_floating_search_earns_its_place(data, name):
    values = np.loadtxt(data / "uci" / f"{name}.csv", delimiter=",")
    X, y = values[:, :-1], values[:, -1]
    ours, plain = (
        np.mean([fit(X, y, method=method, iterations=100, random_state=seed).cost_ for seed in range(8)])
        for method in METHODS
    )
    assert ours <= min(0.066, plain + 1e-12)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "ga"},
        {"population": 0},
        {"iterations": 1.5},
        {"holdout": 1.0},
        {"balanced": "yes"},
        {"max_features": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        fit(*table(), **setting)


def test_the_filter_keeps_what_scipys_false_discovery_control_keeps():
    X, y = table(rows=400, features=300, useful=60, shift=0.3)
    chance = np.minimum(f_classif(X, y)[1], f_classif(abs(X - X.mean(axis=0)), y)[1])
    expected = np.flatnonzero(false_discovery_control(np.minimum(2 * chance, 1)) < 0.05)
    assert 12 < len(expected) < 60
    assert prefilter.promising(X, y).tolist() == expected.tolist()

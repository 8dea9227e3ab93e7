"""The tuned 5-NN kernels against a naive twin and against scikit-learn."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from crimpwatch_trainer.selection import kernel
from crimpwatch_trainer.selection.cost import Cost
from crimpwatch_trainer.selection.rows import lay_out


def naive_answers(values, classes, groups, subset):
    """Each row's class by the vote of its five nearest in other groups. Earlier rows, lower classes win."""
    answers = []
    for row, group in zip(values, groups, strict=True):
        others = np.flatnonzero(groups != group)
        distances = ((values[others] - row)[:, subset] ** 2).sum(axis=1)
        five = others[np.argsort(distances, kind="stable")[:5]]
        answers.append(np.bincount(classes[five]).argmax())
    return np.array(answers)


def naive_cost(values, classes, groups, subset):
    return 0.99 * np.mean(naive_answers(values, classes, groups, subset) != classes) + 0.01 * subset.mean()


def cost_on(values, classes, groups, balanced=False):
    rows = lay_out(values, classes, groups, balanced)
    return Cost(rows, rows, values.shape[1], ThreadPoolExecutor(1), 1)


def small_integers(seed, rows, features, kinds):
    """A table full of tied distances, all of them exact in float32."""
    random = np.random.default_rng(seed)
    subset = random.random(features) < 0.5
    subset[random.integers(features)] = True
    return random.integers(0, 3, (rows, features)).astype(float), random.integers(0, kinds, rows), subset


@given(st.integers(0, 999), st.integers(10, 90), st.integers(1, 40), st.integers(2, 20), st.integers(1, 5))
def test_the_kernel_equals_its_naive_twin_even_where_distances_tie(seed, rows, features, kinds, together):
    values, classes, subset = small_integers(seed, rows, features, kinds)
    groups = np.arange(rows) // together
    expected = naive_cost(values, classes, groups, subset)
    assert cost_on(values, classes, groups)(subset) == pytest.approx(expected)


@pytest.mark.parametrize(("kinds", "features"), [(2, 3), (3, 17), (13, 70)])
def test_every_row_gets_the_class_that_scikit_learn_gives_it(kinds, features):
    random = np.random.default_rng(kinds)
    known, asked = random.random((333, features)), random.random((150, features))
    classes, subset = random.integers(0, kinds, 333), np.arange(features) % 3 != 1
    answers = KNeighborsClassifier(5).fit(known[:, subset], classes).predict(asked[:, subset])
    known_rows = lay_out(known, classes, np.ones(333), False)

    def error(labels):
        asked_rows = lay_out(asked, labels, np.zeros(150), False)
        return Cost(asked_rows, known_rows, features, ThreadPoolExecutor(1), 1).error(subset)

    assert error(answers) == 0
    assert error((answers + 1) % kinds) == 1


def test_balanced_error_is_the_mean_of_the_classes_errors():
    values, _, subset = small_integers(1, 120, 6, 2)
    classes, groups = (
        (values[:, subset].sum(axis=1) > subset.sum() + 1) ^ (np.arange(120) < 9),
        np.arange(120),
    )
    classes = classes.astype(int)
    wrong = naive_answers(values, classes, groups, subset) != classes
    expected = (wrong[classes == 0].mean() + wrong[classes == 1].mean()) / 2
    assert expected != pytest.approx(wrong.mean())
    assert cost_on(values, classes, groups, balanced=True).error(subset) == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 35), st.integers(2, 4))
def test_flip_estimates_are_exact_when_every_row_fits_the_shortlist(seed, features, kinds):
    values, classes, subset = small_integers(seed, 30, features, kinds)
    # Five rows to a tile of eight, and the rest in the asked row's own group, so that no part overflows.
    groups = (np.arange(30) % kernel.TILE < 5).astype(int)
    known = lay_out(values, classes, groups, False)
    asked = lay_out(values[groups == 0], classes[groups == 0], groups[groups == 0], False)
    own, flips = Cost(asked, known, features, ThreadPoolExecutor(1), 1).of_flips(subset)

    def expected(mask):
        wrong = (naive_answers(values, classes, groups, mask) != classes)[groups == 0]
        return 0.99 * wrong.mean() + 0.01 * mask.mean()

    assert own == pytest.approx(expected(subset))
    assert flips == pytest.approx([expected(mask) for mask in subset ^ np.eye(features, dtype=bool)])


def test_flip_estimates_stay_close_on_a_long_table_as_the_subset_moves():
    random = np.random.default_rng(0)
    classes = random.integers(0, 2, 1200)
    values = random.normal(size=(1200, 24)) + np.outer(classes, np.linspace(0, 1.2, 24))
    cost = cost_on(values, classes, np.arange(1200))
    subset = np.arange(24) < 16
    for feature in (23, 0, 22, 1):
        own, flips = cost.of_flips(subset)
        exact = cost.of_each(subset ^ np.eye(24, dtype=bool))
        assert own == pytest.approx(cost(subset), abs=0.01)
        assert np.corrcoef(flips, exact)[0, 1] > 0.9
        subset = subset ^ (np.arange(24) == feature)


def test_a_race_finds_a_clear_winner_and_knows_its_exact_cost():
    random = np.random.default_rng(0)
    values = random.integers(0, 9, (400, 12)).astype(float)
    classes, groups = (values[:, 0] > 4).astype(int), np.arange(400)
    field = random.random((30, 12)) < 0.5
    field[:, 0], field[:, 1] = False, True
    field[17] = np.arange(12) == 0
    cost = cost_on(values, classes, groups)
    finishers, worst, _ = cost.race(field, leader=field[0])
    assert finishers.tolist() == [field[17].tolist()]
    assert cost.scored == {field[17].tobytes(): pytest.approx(naive_cost(values, classes, groups, field[17]))}
    assert not worst[0]

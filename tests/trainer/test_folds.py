import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.folds import deal
from crimpwatch_trainer.evaluation.scoring import find_teach_ins
from crimpwatch_trainer.training.setups import runs_of


def crimps_of(labels, setups):
    return Crimps(
        "test", np.zeros((len(labels), 1)), np.array(setups), ("x",), np.array(list(labels), object), "g"
    )


def test_a_teach_in_is_the_first_five_good_crimps_of_a_set_up_that_has_them():
    crimps = crimps_of("gbggggg" + "gggg" + "bggggg", [0] * 7 + [1] * 4 + [2] * 6)
    assert np.flatnonzero(find_teach_ins(crimps)[0]).tolist() == [0, 2, 3, 4, 5, 12, 13, 14, 15, 16]


def test_a_teach_in_that_a_press_would_refuse_gives_way_to_the_next_good_crimps():
    crimps = crimps_of("g" * 12, [0] * 12)
    crimps.rows[:] = 100
    crimps.rows[2] = 60
    assert np.flatnonzero(find_teach_ins(crimps)[0]).tolist() == [5, 6, 7, 8, 9]


def test_a_crimp_that_cannot_be_judged_does_not_teach():
    crimps = crimps_of("g" * 8, [0] * 8)
    crimps.rows[1] = np.nan
    assert np.flatnonzero(find_teach_ins(crimps)[0]).tolist() == [0, 2, 3, 4, 5]


def test_runs_are_consecutive_crimps_of_a_set_up_even_where_set_ups_alternate():
    found = runs_of(crimps_of("g" * 500, np.arange(500) % 2))
    assert np.flatnonzero(found == found[0]).tolist() == list(range(0, 40, 2))


@given(
    rows=st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9)), min_size=1, max_size=60),
    folds=st.integers(2, 7),
)
def test_every_crimp_is_held_out_once_and_with_its_whole_run(rows, folds):
    labels, runs = np.array([row[0] for row in rows], object), np.array([row[1] for row in rows])
    parts = deal(labels, runs, folds, seed=0)
    assert sorted(np.concatenate(parts)) == list(range(len(rows)))
    assert sum(len(set(runs[part])) for part in parts) == len(set(runs))
    assert len(parts) == min(folds, len(set(runs)))
    assert all(len(part) for part in parts)


def test_a_file_sorted_by_class_still_gives_every_fold_every_class():
    crimps = crimps_of("g" * 300 + "a" * 100 + "b" * 100, [0] * 500)
    for part in deal(crimps.labels, runs_of(crimps), 5, seed=3):
        assert set(crimps.labels[part]) == set("gab")

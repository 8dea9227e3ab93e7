"""Chooses the forest's features, and tells how it votes on runs that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crimpwatch_shared.limits import settled_vote
from crimpwatch_trainer.forest import WeightedForest
from crimpwatch_trainer.lessons import Lessons, fair_sample
from crimpwatch_trainer.selection import DragonflySelector

_SEARCH_ROWS = 1_000
_NODES_A_TREE = 120
_LEAF_ROWS = 3
_JUDGED_RATES = np.array([0.005, 0.01, 0.02, 0.04])
_NAMING_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Trial:
    """A subset of the candidates, with its forest's held-out result."""

    subset: np.ndarray
    votes: np.ndarray
    """For each row; see `settled_vote`."""
    loss: float


def new_forest(trees: int | str, max_nodes: int | None, seed: int, jobs: int) -> WeightedForest:
    # Random thresholds make the vote rise smoothly, so a limit can be set anywhere along it.
    return WeightedForest(
        trees,
        max_features=0.5,
        splitter="random",
        min_samples_leaf=_LEAF_ROWS,
        vote_weight="balanced",
        max_nodes=max_nodes or int(trees) * _NODES_A_TREE,
        random_state=seed,
        n_jobs=jobs,
    )


def search(
    candidates: np.ndarray, rows: Lessons, iterations: int, seed: int, jobs: int, step: Callable[[], None]
) -> tuple[list[np.ndarray], list[float]]:
    """DA-PSBFS's best subsets, each of at most half the candidates, and its cost by iteration.

    The last candidate, the odds of a defect, is in every subset: a search by neighbours may drop it to
    name defects better, and the forest would then miss more of them.
    """
    first = np.flatnonzero(rows.copies == 0)
    sample = first[fair_sample(rows.classes[first], _SEARCH_ROWS, np.random.default_rng(seed))]
    selector = DragonflySelector(
        iterations=iterations,
        balanced=True,
        max_features=max(1, candidates.shape[1] // 2 - 1),
        random_state=seed,
        n_jobs=jobs,
        progress=step,
    )
    # Gross defects would squeeze the slight ones and the good crimps into one corner of each range.
    selector.fit(np.arcsinh(candidates[sample] / 3), rows.classes[sample], groups=rows.runs[sample])
    subsets = [np.union1d(np.flatnonzero(mask), [candidates.shape[1] - 1]) for mask in selector.best_subsets_]
    return subsets, [float(cost) for cost in selector.history_]


def try_subset(
    tables: dict[int, np.ndarray], subset: np.ndarray, rows: Lessons, trees: int, seed: int, jobs: int
) -> Trial:
    """`tables` are each fold's candidates, so that a fold rehearses the whole of training."""
    shares, odds = np.zeros((len(rows.folds), len(rows.names))), np.zeros(len(rows.folds))
    for fold, table in tables.items():
        held_out = rows.folds == fold
        forest = new_forest(trees, None, seed, jobs).fit(table[~held_out][:, subset], rows.classes[~held_out])
        shares[np.ix_(held_out, forest.classes_)] = forest.predict_proba(table[held_out][:, subset])
        odds[held_out] = table[held_out, -1]
    good_class = rows.classes[rows.good][0]
    votes = settled_vote(1 - shares[:, good_class], odds)
    limits = np.quantile(votes[rows.good], 1 - _JUDGED_RATES)
    escapes = (votes[~rows.good, None] <= limits).mean()
    shares[:, good_class] = -1
    misnamed = (shares.argmax(axis=1) != rows.classes)[~rows.good].mean()
    return Trial(subset, votes, float(escapes + _NAMING_WEIGHT * misnamed))

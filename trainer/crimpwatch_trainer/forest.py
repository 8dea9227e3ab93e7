"""A random forest whose trees cast hard votes, weighted by their out-of-bag accuracy.

After Chen Chen, Zhang Handong and Wu Yuxiu, on random forests for terminal defect detection.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

SWEEP = range(50, 501, 50)
"""The sizes that the paper tries."""

# Whole multiples of 2**-24 add up exactly in float32, in any order. So an ONNX runtime gets the very
# shares that Python gets, and breaks a tied vote the same way.
_WEIGHT_UNITS = 2**24
# Seeding a generator takes as long as growing a small tree, so this many trees share one.
_BATCH = 10
# Under `max_nodes`, a sweep keeps its trees small enough that this many fit.
_LEAST_SWEPT = 100
# Rows beyond this many a leaf add time to a tree of capped size, and hardly any accuracy.
_DRAWS_A_LEAF = 100


@dataclass(frozen=True)
class _Rows:
    """The distinct training rows."""

    X: np.ndarray
    y: np.ndarray
    fit_weight: np.ndarray
    score_weight: np.ndarray


@dataclass(frozen=True)
class _Voter:
    tree: DecisionTreeClassifier
    accuracy: float
    unseen: np.ndarray
    """The rows that were out of its bag."""
    votes: np.ndarray
    """Its class for each of those."""


class WeightedForest(ClassifierMixin, BaseEstimator):
    """CART trees on bootstrap samples, each with one vote weighted by its out-of-bag accuracy.

    Rows that are exact copies count as one row of greater weight, so no tree is scored on the twin of
    a row that it was grown on.

    Parameters
    ----------
    n_estimators : int or "sweep"
        "sweep" tries 50 to 500 trees in steps of 50, and keeps the smallest forest whose out-of-bag
        accuracy is within one standard error of the best.
    max_features, splitter, min_samples_leaf, min_weight_fraction_leaf
        As in `sklearn.tree.DecisionTreeClassifier`.
    class_weight : dict, "balanced" or None
        Weighs the classes while the trees grow.
    vote_weight : "accuracy" or "balanced"
        "balanced" counts every class alike in a tree's weight and in the sweep.
    max_nodes : int or None
        A cap on the nodes of all trees together, which bounds the exported file. It limits the leaves
        of each tree, and a sweep keeps no more trees than fit.
    random_state, n_jobs
        As in scikit-learn. The forest does not depend on `n_jobs`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
    weights_ : array (trees,)
        Each tree's share of the vote.
    sweep_ : dict
        Out-of-bag accuracy by number of trees; one entry where `n_estimators` is a number.
    oob_shares_ : array (rows, classes)
        Each training row's vote shares among the trees that did not see it; zeros if there are none.
    """

    def __init__(
        self,
        n_estimators: int | str = "sweep",
        *,
        max_features: int | float | str | None = "sqrt",
        splitter: str = "best",
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        vote_weight: str = "accuracy",
        max_nodes: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.splitter = splitter
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.class_weight = class_weight
        self.vote_weight = vote_weight
        self.max_nodes = max_nodes
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        sizes = self._sizes()
        table, labels = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        rows, places = self._distinct(table, codes, _checked_weights(sample_weight, len(codes)))

        voters: list[_Voter] = []
        tally = np.zeros((len(rows.y), len(self.classes_)))
        self.sweep_: dict[int, float] = {}
        for step in self._grow(rows, sizes):
            voters += step
            _count(step, tally)
            self.sweep_[len(voters)] = _accuracy(tally, rows)
        nodes = np.cumsum([voter.tree.tree_.node_count for voter in voters])
        largest = max(size for size in sizes if nodes[size - 1] <= (self.max_nodes or np.inf))
        kept = voters[: min(largest, _smallest_within_noise(self.sweep_, rows.score_weight))]
        if len(kept) < len(voters):
            tally[:] = 0
            _count(kept, tally)

        self.estimators_ = [voter.tree for voter in kept]
        self.weights_ = _exact_shares(np.array([voter.accuracy for voter in kept]))
        shares = tally / np.maximum(tally.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        self.oob_shares_ = np.where(places[:, None] >= 0, shares[places], 0.0)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's share of the weighted vote."""
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        shares = np.zeros((len(table), len(self.classes_)))
        starts = np.arange(0, shares.size, len(self.classes_))
        for tree, weight in zip(self.estimators_, self.weights_, strict=True):
            shares.reshape(-1)[starts + _votes(tree, table)] += weight
        return shares

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _sizes(self) -> list[int]:
        if self.vote_weight not in ("accuracy", "balanced"):
            raise ValueError(f'vote_weight must be "accuracy" or "balanced", not {self.vote_weight!r}.')
        if self.n_estimators == "sweep":
            return list(SWEEP)
        if not isinstance(self.n_estimators, Integral) or int(self.n_estimators) < 1:
            raise ValueError(f'n_estimators must be "sweep" or at least 1, not {self.n_estimators!r}.')
        return [int(self.n_estimators)]

    def _distinct(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[_Rows, np.ndarray]:
        """The distinct rows that have weight, and each given row's place among them (or -1)."""
        used = np.flatnonzero(weight)
        records = np.column_stack([X[used], y[used].astype(np.float32)])
        keys = records.view(f"V{records.strides[0]}").ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        places = np.full(len(y), -1)
        places[used] = inverse
        X, y, weight = X[used[first]], y[used[first]], np.bincount(inverse, weight[used])

        balanced = weight / np.bincount(y, weight)[y]
        if self.class_weight == "balanced":
            fit_weight = balanced
        elif self.class_weight is None:
            fit_weight = weight
        else:
            factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
            fit_weight = weight * factors[y]
        score_weight = balanced if self.vote_weight == "balanced" else weight
        return _Rows(X, y, fit_weight / fit_weight.mean(), score_weight), places

    def _grow(self, rows: _Rows, sizes: list[int]) -> Iterator[list[_Voter]]:
        """The trees that bring the forest to each size in turn."""
        settings: dict[str, Any] = {
            "max_features": self.max_features,
            "splitter": self.splitter,
            "min_samples_leaf": self.min_samples_leaf,
            "min_weight_fraction_leaf": self.min_weight_fraction_leaf,
        }
        draws = len(rows.y)
        if self.max_nodes is not None:
            trees = sizes[0] if len(sizes) == 1 else _LEAST_SWEPT
            leaves = (self.max_nodes // trees + 1) // 2
            if leaves < 2:
                raise ValueError(f"max_nodes must be at least {3 * trees} for {trees} trees.")
            settings["max_leaf_nodes"] = leaves
            draws = min(draws, _DRAWS_A_LEAF * leaves)

        seeds = check_random_state(self.random_state)
        with Parallel(self.n_jobs, require="sharedmem") as parallel:
            for grown, size in pairwise([0, *sizes]):
                batches = parallel(
                    delayed(_grow_batch)(rows, settings, draws, min(_BATCH, size - at), seeds.randint(2**31))
                    for at in range(grown, size, _BATCH)
                )
                yield [voter for batch in batches for voter in batch]


def node_classes(tree: DecisionTreeClassifier) -> np.ndarray:
    """The class that each node votes for, as its place in the forest's `classes_`."""
    return tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]


def _votes(tree: DecisionTreeClassifier, X: np.ndarray) -> np.ndarray:
    return node_classes(tree)[tree.tree_.apply(X)]


def _grow_batch(rows: _Rows, settings: dict[str, Any], draws: int, count: int, seed: int) -> list[_Voter]:
    random = np.random.RandomState(seed)
    voters = []
    for number in range(count):
        drawn = np.bincount(random.randint(len(rows.y), size=draws), minlength=len(rows.y))
        tree = DecisionTreeClassifier(**settings, random_state=random)
        with config_context(assume_finite=True, skip_parameter_validation=number > 0):
            tree.fit(rows.X, rows.y, drawn * rows.fit_weight, check_input=False)
        unseen = np.flatnonzero(drawn == 0).astype(np.int32)
        votes = _votes(tree, rows.X)[unseen].astype(np.min_scalar_type(tree.classes_[-1]))
        weight = rows.score_weight[unseen]
        # With a handful of rows a bag can hold them all; such a tree has nothing against it.
        accuracy = weight[votes == rows.y[unseen]].sum() / weight.sum() if len(unseen) else 1.0
        voters.append(_Voter(tree, accuracy, unseen, votes))
    return voters


def _count(voters: list[_Voter], tally: np.ndarray) -> None:
    for voter in voters:
        tally[voter.unseen, voter.votes] += voter.accuracy


def _accuracy(tally: np.ndarray, rows: _Rows) -> float:
    weight = rows.score_weight * tally.any(axis=1)
    return float(weight[tally.argmax(axis=1) == rows.y].sum() / weight.sum()) if weight.any() else 0.0


def _smallest_within_noise(sweep: dict[int, float], weight: np.ndarray) -> int:
    best = max(sweep.values())
    effective_rows = weight.sum() ** 2 / np.square(weight).sum()
    noise = np.sqrt(max(best * (1 - best), 0) / effective_rows)
    return min(size for size, accuracy in sweep.items() if accuracy >= best - noise)


def _exact_shares(accuracies: np.ndarray) -> np.ndarray:
    running = np.cumsum(accuracies if accuracies.any() else np.ones_like(accuracies))
    return np.diff(np.round(running / running[-1] * _WEIGHT_UNITS), prepend=0) / _WEIGHT_UNITS


def _checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weight.shape != (count,):
        raise ValueError(f"sample_weight has shape {weight.shape}, and there are {count} rows.")
    if weight.min() < 0 or not weight.any():
        raise ValueError("Sample weights must not be negative, nor all zero.")
    return weight

"""Grows the trees, weighs them and chooses how many to keep."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.compiled import thread_count
from crimpwatch_trainer.forest import tree
from crimpwatch_trainer.missing import column_medians, filled
from crimpwatch_trainer.parameters import is_count, require

SWEEP = range(50, 501, 50)
"""The sizes that the paper tries."""

# Whole multiples of 2**-24 add up exactly in float32, in any order. So an ONNX runtime gets the very
# shares that Python gets, and breaks a tied vote the same way.
_WEIGHT_UNITS = 2**24
# Under `max_nodes`, a sweep keeps its trees small enough that this many fit.
_LEAST_SWEPT = 100
# Rows beyond this many a leaf add time to a tree of capped size, and hardly any accuracy.
_DRAWS_A_LEAF = 100
# A tree on a table of fewer cells is grown before another thread wakes.
_CELLS_FOR_THREADS = 10_000
# On a larger table, a sweep does not go on through sizes that `max_nodes` rules out just to report them.
_CELLS_FOR_WHOLE_SWEEP = 250_000


@dataclass(frozen=True)
class ForestSettings:
    """`WeightedForest` describes each."""

    n_estimators: int | str = "sweep"
    max_features: int | float | str | None = "sqrt"
    splitter: str = "best"
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    class_weight: dict[Any, float] | str | None = None
    vote_weight: str = "accuracy"
    max_nodes: int | None = None

    def __post_init__(self) -> None:
        rules = {
            "n_estimators": (
                self.n_estimators == "sweep" or is_count(self.n_estimators),
                '"sweep" or at least 1',
            ),
            "max_features": (
                self.max_features in ("sqrt", "log2", None) or _is_amount(self.max_features),
                '"sqrt", "log2", None, a count or a share',
            ),
            "splitter": (self.splitter in ("best", "random"), '"best" or "random"'),
            "min_samples_leaf": (_is_amount(self.min_samples_leaf), "a count or a share"),
            "min_weight_fraction_leaf": (0 <= self.min_weight_fraction_leaf <= 0.5, "from 0 to 0.5"),
            "class_weight": (
                isinstance(self.class_weight, dict) or self.class_weight in ("balanced", None),
                'a dict, "balanced" or None',
            ),
            "vote_weight": (self.vote_weight in ("accuracy", "balanced"), '"accuracy" or "balanced"'),
        }
        require(self, rules)


@dataclass(frozen=True, eq=False)
class Forest:
    classes: np.ndarray
    trees: list[np.ndarray]
    """Each is an array of `tree.NODE`, the root first."""
    weights: np.ndarray
    """Each tree's share of the vote."""
    medians: np.ndarray
    """What a missing value counts as, for each feature."""
    sweep: dict[int, float]
    """Out-of-bag accuracy by number of trees."""
    oob_shares: np.ndarray
    """Each training row's vote shares among the trees that did not see it; zeros if there are none."""

    def shares(self, table: ArrayLike) -> np.ndarray:
        """Each class's share of the weighted vote, for each row."""
        values = _as_float32(table)
        if values.shape[1] != len(self.medians):
            raise InputError(f"The forest takes {len(self.medians)} features, not {values.shape[1]}.")
        columns = np.ascontiguousarray(filled(values, self.medians).T)
        shares = np.zeros((len(values), len(self.classes)))
        for nodes, weight in zip(self.trees, self.weights, strict=True):
            tree.add_votes(nodes, weight, columns, shares)
        return shares

    @property
    def importances(self) -> np.ndarray:
        """Each feature's share of the fall in Gini impurity, with each tree counted by its weight."""
        importances = np.zeros(len(self.medians))
        for nodes, weight in zip(self.trees, self.weights, strict=True):
            splits = nodes[nodes["left"] != tree.LEAF]
            importances += weight * _normalised(
                np.bincount(splits["feature"], splits["gain"], len(importances))
            )
        return _normalised(importances)


class _Voter(NamedTuple):
    nodes: np.ndarray
    votes: np.ndarray
    accuracy: float


def grow_forest(
    table: ArrayLike,
    labels: ArrayLike,
    settings: ForestSettings | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    seed: int = 0,
    cores: int | None = 1,
) -> Forest:
    """A forest that tells `labels` from the rows of `table`. It does not depend on `cores`."""
    settings = settings or ForestSettings()
    sizes = list(SWEEP) if settings.n_estimators == "sweep" else [int(settings.n_estimators)]
    values = _as_float32(table)
    classes, codes = np.unique(labels, return_inverse=True)
    weights = _checked_weights(sample_weight, len(values))
    used = np.flatnonzero(weights)
    medians = column_medians(values[used])
    rows, copies = _distinct(filled(values[used], medians), codes[used], weights[used], classes, settings)

    voters: list[_Voter] = []
    tally, sweep, largest = np.zeros((len(rows.classes), len(classes))), {}, sizes[0]
    for added in _grow(rows, _growth(rows, settings, sizes), sizes, seed, cores):
        voters += added
        sweep[len(voters)] = _accuracy(_count(added, tally), rows)
        if sum(len(voter.nodes) for voter in voters) <= (settings.max_nodes or np.inf):
            largest = len(voters)
        elif rows.columns.size > _CELLS_FOR_WHOLE_SWEEP:
            break
    kept = voters[: min(largest, _smallest_within_noise(sweep, rows.score_weights))]

    oob_shares = np.zeros((len(values), len(classes)))
    oob_shares[used] = _normalised(_count(kept, np.zeros_like(tally)))[copies]
    vote_weights = _exact_shares(np.array([voter.accuracy for voter in kept]))
    return Forest(classes, [voter.nodes for voter in kept], vote_weights, medians, sweep, oob_shares)


def _distinct(
    values: np.ndarray, codes: np.ndarray, weights: np.ndarray, classes: np.ndarray, settings: ForestSettings
) -> tuple[tree.Rows, np.ndarray]:
    """The distinct rows, and the index among them of each given row."""
    records = np.ascontiguousarray(np.column_stack([values, codes.astype(np.float32)]))
    keys = records.view(f"V{records.strides[0]}").ravel()
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    columns, codes, weights = (
        np.ascontiguousarray(values[first].T),
        codes[first],
        np.bincount(copies, weights),
    )

    balanced = weights / np.bincount(codes, weights)[codes]
    fit_weights = balanced if settings.class_weight == "balanced" else weights
    if isinstance(factors := settings.class_weight, dict):
        names = classes.tolist()
        if (strangers := factors.keys() - set(names)) and set(names) - factors.keys():
            raise InputError(f"class_weight names {strangers.pop()!r}, which is none of the classes {names}.")
        fit_weights = weights * np.array([factors.get(name, 1.0) for name in names])[codes]
    rows = tree.Rows(
        columns,
        columns.argsort(axis=1).astype(np.uint32),
        codes.astype(np.uint32),
        len(classes),
        fit_weights / fit_weights.mean(),
        balanced if settings.vote_weight == "balanced" else weights,
    )
    return rows, copies


def _growth(rows: tree.Rows, settings: ForestSettings, sizes: list[int]) -> tree.Growth:
    features, count = rows.columns.shape
    leaves = count
    if settings.max_nodes is not None:
        trees = sizes[0] if len(sizes) == 1 else _LEAST_SWEPT
        leaves = int(settings.max_nodes // trees + 1) // 2
        if leaves < 2:
            raise InputError(f"max_nodes must be at least {3 * trees} for {trees} trees.")
    named: dict[Any, int] = {"sqrt": math.isqrt(features), "log2": int(math.log2(features)), None: features}
    tried: Any = named.get(settings.max_features, settings.max_features)
    leaf_rows = settings.min_samples_leaf
    return tree.Growth(
        draws=min(count, _DRAWS_A_LEAF * leaves),
        max_leaves=leaves,
        features_tried=max(1, int(tried if isinstance(tried, Integral) else tried * features)),
        random_thresholds=settings.splitter == "random",
        min_leaf_rows=int(leaf_rows) if isinstance(leaf_rows, Integral) else math.ceil(leaf_rows * count),
        min_leaf_share=float(settings.min_weight_fraction_leaf),
    )


def _grow(
    rows: tree.Rows, growth: tree.Growth, sizes: list[int], seed: int, cores: int | None
) -> Iterator[list[_Voter]]:
    """The trees that bring the forest to each size in turn."""

    def grow_batch(seeds: np.ndarray) -> list[_Voter]:
        return [_Voter(*tree.grow_tree(rows, growth, seed)) for seed in seeds.tolist()]

    seeds = np.random.default_rng(seed).integers(2**32, size=sizes[-1])
    threads = thread_count(cores) if rows.columns.size >= _CELLS_FOR_THREADS else 1
    with ThreadPoolExecutor(threads) as pool:
        for grown, size in pairwise([0, *sizes]):
            batches = (pool.map if threads > 1 else map)(
                grow_batch, np.array_split(seeds[grown:size], threads)
            )
            yield [voter for batch in batches for voter in batch]


def _count(voters: list[_Voter], tally: np.ndarray) -> np.ndarray:
    for voter in voters:
        tree.add_out_of_bag_votes(voter.votes, voter.accuracy, tally)
    return tally


def _accuracy(tally: np.ndarray, rows: tree.Rows) -> float:
    weights = rows.score_weights * tally.any(axis=1)
    return (
        float(weights[tally.argmax(axis=1) == rows.classes].sum() / weights.sum()) if weights.any() else 0.0
    )


def _smallest_within_noise(sweep: dict[int, float], weights: np.ndarray) -> int:
    best = max(sweep.values())
    effective_rows = weights.sum() ** 2 / np.square(weights).sum()
    standard_error = np.sqrt(max(best * (1 - best), 0) / effective_rows)
    return min(size for size, accuracy in sweep.items() if accuracy >= best - standard_error)


def _exact_shares(accuracies: np.ndarray) -> np.ndarray:
    running = np.cumsum(accuracies if accuracies.any() else np.ones_like(accuracies))
    return np.diff(np.round(running / running[-1] * _WEIGHT_UNITS), prepend=0) / _WEIGHT_UNITS


def _normalised(amounts: np.ndarray) -> np.ndarray:
    """Shares along the last axis; zeros stay zeros."""
    return amounts / np.maximum(amounts.sum(axis=-1, keepdims=True), np.finfo(float).tiny)


def _as_float32(table: ArrayLike) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.asarray(table, np.float32)
    if np.isinf(values).any():
        raise InputError("A value is infinite, or too large for float32 (3.4e38). Scale its column down.")
    return values


def _checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (count,):
        raise InputError(f"sample_weight has shape {weights.shape}, and there are {count} rows.")
    if not np.isfinite(weights).all() or (weights < 0).any() or not weights.any():
        raise InputError("Sample weights must be finite and not negative, nor all zero.")
    return weights


def _is_amount(value: Any) -> bool:
    """A count, or a share of the whole."""
    return is_count(value) or (isinstance(value, Real) and 0 < float(value) <= 1)

"""The scikit-learn face of the search."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.selection import prefilter, rows
from crimpwatch_trainer.selection.cost import Cost
from crimpwatch_trainer.selection.floating import FloatingSearch
from crimpwatch_trainer.selection.kernel import MAX_CLASSES
from crimpwatch_trainer.selection.search import search
from crimpwatch_trainer.selection.swarm import Swarm

METHODS = ("da-psbfs", "da")
MAX_POPULATION, MAX_ITERATIONS = 10_000, 100_000


class DragonflySelector(SelectorMixin, BaseEstimator):
    """Select the features with the least `0.99 * 5-NN error + 0.01 * share of features kept`.

    Features are scaled to 0..1, and missing values (NaN) count as their column's median.

    Parameters
    ----------
    method : "da-psbfs", or "da" for the swarm alone, with every dragonfly scored on every row.
    population, iterations : the size of the swarm, and its number of steps.
    holdout : score on this share of the rows, or on this array of rows, with the others as
        neighbours. None is leave-one-out.
    balanced : weigh the classes equally in the error. "auto" does if one class has 80% of the rows.
    max_features : keep at most this many.
    random_state : the same seed gives the same result, with any `n_jobs`.
    n_jobs : threads; -1 is every core.
    progress : called without arguments after each iteration.

    Attributes
    ----------
    support_ : the mask of the chosen features.
    cost_, error_ : its cost, and the error in that. The search minimised them, so they flatter.
    history_ : the least cost after each iteration.
    best_subsets_ : up to five good masks that differ from one another, `support_` first.
    n_evaluations_ : subsets considered, including repeats and those only estimated.
    scoring_ : how subsets were scored, in words.
    scored_rows_ : the rows on which the error was counted.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions(set(METHODS))],
        "population": [Interval(Integral, 1, MAX_POPULATION, closed="both")],
        "iterations": [Interval(Integral, 1, MAX_ITERATIONS, closed="both")],
        "holdout": [Interval(Real, 0, 1, closed="neither"), np.ndarray, None],
        "balanced": ["boolean", StrOptions({"auto"})],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "progress": [callable, None],
    }

    def __init__(
        self,
        method: str = "da-psbfs",
        population: int = 60,
        iterations: int = 100,
        holdout: float | np.ndarray | None = None,
        balanced: bool | Literal["auto"] = "auto",
        max_features: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = -1,
        progress: Callable[[], object] | None = None,
    ) -> None:
        self.method = method
        self.population = population
        self.iterations = iterations
        self.holdout = holdout
        self.balanced = balanced
        self.max_features = max_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search. With `groups`, a row's neighbours come only from groups other than its own."""
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        check_consistent_length(X, groups)
        classes = _classes(y)
        if groups is not None:
            groups = np.unique(groups, return_inverse=True)[1].ravel()
        balanced = bool(rows.lopsided(classes) if self.balanced == "auto" else self.balanced)
        refine = self.method == "da-psbfs"
        random = np.random.default_rng(self.random_state)

        asked, known = rows.split(classes, groups, self.holdout, balanced, random)
        asked_values, known_values = rows.scale(X[asked], X[known])
        columns = prefilter.promising(known_values, classes[known]) if refine else np.arange(X.shape[1])
        apart = np.arange(len(X)) if groups is None else groups
        asked_rows = rows.lay_out(asked_values[:, columns], classes[asked], apart[asked], balanced)
        known_rows = rows.lay_out(known_values[:, columns], classes[known], apart[known], balanced)

        threads = _threads(self.n_jobs)
        limit = min(self.max_features or len(columns), len(columns))
        with ThreadPoolExecutor(max(1, threads - 1)) as pool:
            cost = Cost(asked_rows, known_rows, X.shape[1], pool, threads)
            swarm = Swarm(self.population, len(columns), limit, random)
            floating = FloatingSearch(cost, limit, random) if refine else None
            best, history = search(cost, swarm, floating, self.iterations, random, self.progress)
            if balanced and len(columns) < X.shape[1]:
                best[0] = prefilter.with_overlooked(known_values[:, columns], classes[known], best[0], limit)
            self.cost_, self.error_ = cost(best[0]), cost.error(best[0])

        self.best_subsets_ = np.zeros((len(best), X.shape[1]), bool)
        self.best_subsets_[:, columns] = best
        self.support_ = self.best_subsets_[0]
        self.history_ = np.array(history)
        self.n_evaluations_ = cost.evaluations
        self.scored_rows_ = np.sort(asked)
        self.scoring_ = self._describe(len(X), asked, known, groups is not None, balanced, len(columns))
        return self

    def _describe(
        self, count: int, asked: np.ndarray, known: np.ndarray, grouped: bool, balanced: bool, searched: int
    ) -> str:
        if self.holdout is not None:
            used = len(asked) + len(known)
            words = [
                f"5-NN on {len(asked):,} held-out rows"
                + (" with neighbours from other groups" if grouped else "")
            ]
        else:
            used = len(asked)
            words = ["leave-one-group-out 5-NN" if grouped else "leave-one-out 5-NN"]
        if used < count:
            words.append(f"on a sample of {used:,} of {count:,} rows")
        if balanced:
            words.append("classes weighed equally")
        if self.holdout is None and len(known) < len(asked):
            words.append(f"neighbours from {len(known):,} rows")
        if searched < self.n_features_in_:
            words.append(f"after a filter kept {searched} of {self.n_features_in_:,} features")
        return ", ".join(words)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _classes(labels: np.ndarray) -> np.ndarray:
    names, classes = np.unique(labels, return_inverse=True)
    if len(names) == 1:
        raise InputError("The labels hold only 1 class. Selection needs rows of two or more.")
    if len(names) > MAX_CLASSES or (names.dtype.kind == "f" and (names % 1).any()):
        raise InputError(
            f"The labels hold {len(names):,} different values and look continuous. "
            f"Name a column of classes, at most {MAX_CLASSES} of them."
        )
    return classes


def _threads(n_jobs: int | None) -> int:
    cores = cpu_count()
    jobs = n_jobs or 1
    return min(jobs, cores) if jobs > 0 else max(1, cores + 1 + jobs)

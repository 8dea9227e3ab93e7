"""The search as a scikit-learn selector."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from crimpwatch_trainer.selection.selecting import SearchSettings, select_features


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
        settings = SearchSettings(
            **{field.name: getattr(self, field.name) for field in fields(SearchSettings)}
        )
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        check_consistent_length(X, groups)
        found = select_features(
            X, y, settings, groups=groups, seed=self.random_state, cores=self.n_jobs, progress=self.progress
        )
        self.support_, self.best_subsets_ = found.support, found.subsets
        self.cost_, self.error_, self.history_ = found.cost, found.error, found.history
        self.n_evaluations_, self.scored_rows_, self.scoring_ = (
            found.evaluations,
            found.scored_rows,
            found.scoring,
        )
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

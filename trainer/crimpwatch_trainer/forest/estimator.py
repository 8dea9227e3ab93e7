"""The weighted forest as a scikit-learn classifier."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from crimpwatch_trainer.forest.ensemble import ForestSettings, grow_forest
from crimpwatch_trainer.forest.tree import LEAF


class WeightedForest(ClassifierMixin, BaseEstimator):
    """CART trees on bootstrap samples, each with one vote weighted by its out-of-bag accuracy.

    Rows that are exact copies count as one row of greater weight, so no tree is scored on the twin of
    a row that it was grown on. A missing value (NaN) counts as its column's median in training.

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
    forest_ : Forest
    estimators_ : list of DecisionTreeClassifier
        The trees in scikit-learn's form, to plot or inspect. Each node holds only its hard vote.
    feature_importances_ : array (features,)
        Each feature's share of the fall in Gini impurity, with each tree counted by its weight.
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
        settings = ForestSettings(
            **{field.name: getattr(self, field.name) for field in fields(ForestSettings)}
        )
        table, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        forest = grow_forest(
            table, labels, settings, sample_weight=sample_weight, seed=seed, cores=self.n_jobs
        )
        self.forest_, self.classes_, self.weights_ = forest, forest.classes, forest.weights
        self.sweep_, self.oob_shares_ = forest.sweep, forest.oob_shares
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's share of the weighted vote."""
        check_is_fitted(self)
        table = validate_data(self, X, dtype=np.float32, ensure_all_finite="allow-nan", reset=False)
        return self.forest_.shares(table)

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.forest_.importances

    @property
    def estimators_(self) -> list[Any]:
        check_is_fitted(self)
        return [
            _as_estimator(nodes, self.forest_.medians, len(self.classes_)) for nodes in self.forest_.trees
        ]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_estimator(nodes: np.ndarray, medians: np.ndarray, class_count: int) -> Any:
    """A `DecisionTreeClassifier` with these nodes, filled in the way that unpickling fills one."""
    from sklearn.tree import DecisionTreeClassifier, _tree

    leaf = nodes["left"] == LEAF
    theirs, depths = np.zeros(len(nodes), _tree.NODE_DTYPE), np.zeros(len(nodes), int)
    theirs["left_child"] = np.where(leaf, _tree.TREE_LEAF, nodes["left"])
    theirs["right_child"] = np.where(leaf, _tree.TREE_LEAF, nodes["left"] + 1)
    theirs["feature"] = np.where(leaf, _tree.TREE_UNDEFINED, nodes["feature"])
    theirs["threshold"], theirs["impurity"] = nodes["threshold"], nodes["impurity"]
    theirs["n_node_samples"], theirs["weighted_n_node_samples"] = nodes["rows"], nodes["weight"]
    theirs["missing_go_to_left"] = medians[nodes["feature"]] <= nodes["threshold"]
    for parent, left in zip(np.flatnonzero(~leaf), nodes["left"][~leaf], strict=True):
        depths[left : left + 2] = depths[parent] + 1
    votes = np.eye(class_count)[nodes["vote"], None]

    # One row of each class tells it the number of features and classes.
    estimator = DecisionTreeClassifier().fit(np.tile(medians, (class_count, 1)), np.arange(class_count))
    estimator.tree_ = _tree.Tree(len(medians), np.array([class_count], np.intp), 1)
    estimator.tree_.__setstate__(
        {"max_depth": depths.max(), "node_count": len(nodes), "nodes": theirs, "values": votes}
    )
    return estimator

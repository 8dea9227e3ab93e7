"""Grows the forest on the chosen columns, and measures the whole pipeline on rows that it never saw."""

from dataclasses import dataclass

import numpy as np

from crimpwatch_trainer.classifier.measures import Measures, measure, positive_classes
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.folds import deal
from crimpwatch_trainer.forest import Forest, ForestSettings, grow_forest
from crimpwatch_trainer.selection import SearchSettings, select_features
from crimpwatch_trainer.training import Progress

FOLDS = 5
# Folds are held out in turn until they come to this many rows, on which an accuracy is right to about 1%.
_ENOUGH_ROWS = 2_000
# This keeps a file under 20 MB.
_MOST_NODES = 500_000
# Rows without groups are dealt to the folds in at most this many bundles, as each takes time.
_BUNDLES = 2_000


@dataclass(frozen=True)
class HeldOut:
    chosen: Measures
    all_features: Measures
    rows: int
    folds: int
    positive: list[str] | None
    """See `positive_classes`."""


def fit_forest(table: np.ndarray, labels: np.ndarray, seed: int, cores: int) -> Forest:
    """The paper's forest, with its sweep of 50 to 500 trees."""
    return grow_forest(table, labels, ForestSettings(max_nodes=_MOST_NODES), seed=seed, cores=cores)


def measure_held_out(
    crimps: Crimps, settings: SearchSettings, seed: int, cores: int, progress: Progress
) -> HeldOut:
    """Cross-validate: each fold gets a search and forests of its own, from the other folds' rows alone."""
    assert crimps.labels is not None
    table, labels, groups = crimps.rows, crimps.labels, crimps.groups
    folds = deal(labels, np.arange(len(labels)) % _BUNDLES if groups is None else groups, FOLDS, seed)
    folds = folds[: np.searchsorted(np.cumsum([len(fold) for fold in folds]), _ENOUGH_ROWS) + 1]
    chosen: list[np.ndarray] = []
    everything: list[np.ndarray] = []
    for done, fold in enumerate(folds):
        progress("held-out rows", done, len(folds))
        seen = np.delete(np.arange(len(labels)), fold)
        values, seen_groups = table[seen], None if groups is None else groups[seen]
        support = select_features(
            values, labels[seen], settings, groups=seen_groups, seed=seed, cores=cores
        ).support
        for answers, columns in ((chosen, support), (everything, np.ones_like(support))):
            forest = fit_forest(values[:, columns], labels[seen], seed, cores)
            answers.append(forest.classes[forest.shares(table[fold][:, columns]).argmax(axis=1)])

    truth, positive = labels[np.concatenate(folds)], positive_classes(labels, crimps.good)
    ours, theirs = (measure(truth, np.concatenate(answers), positive) for answers in (chosen, everything))
    return HeldOut(ours, theirs, len(truth), len(folds), positive)

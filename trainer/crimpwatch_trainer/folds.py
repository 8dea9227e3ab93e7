"""Which crimps teach, which belong together, and how they are dealt to folds."""

import warnings
from itertools import islice

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.reference import prepare
from crimpwatch_shared.verdict import Reason
from crimpwatch_trainer.crimps import Crimps

# Enough blocks to spread each class over five folds, and to see how errors vary between blocks.
_BLOCKS = 25
_SHORTEST_BLOCK, _LONGEST_BLOCK = 5, 200


def is_good(crimps: Crimps) -> np.ndarray:
    """True for the crimps labelled good; for all of them, where there are no labels."""
    return np.ones(len(crimps), bool) if crimps.labels is None else crimps.labels == crimps.good


def teach_in(crimps: Crimps) -> np.ndarray:
    """True for each set-up's first good crimps that are fit to judge; too few of them make no teach-in."""
    good = np.flatnonzero(is_good(crimps))
    good = good[np.argsort(crimps.setups[good], kind="stable")]
    mask = np.zeros(len(crimps), bool)
    for places in np.split(good, np.flatnonzero(np.diff(crimps.setups[good])) + 1):
        fit = (place for place in places if not isinstance(prepare(crimps.rows[place]), Reason))
        first = list(islice(fit, TEACH_CRIMPS))
        mask[first] = len(first) == TEACH_CRIMPS
    return mask


def blocks(crimps: Crimps) -> np.ndarray:
    """A number shared by crimps that are never parted: their group, or else a block of neighbours."""
    if crimps.groups is not None:
        return crimps.groups
    length = np.clip(-(-len(crimps) // _BLOCKS), _SHORTEST_BLOCK, _LONGEST_BLOCK)
    places = np.empty(len(crimps), int)
    places[np.argsort(crimps.setups, kind="stable")] = np.arange(len(crimps))
    return places // length


def deal(labels: np.ndarray | None, runs: np.ndarray, folds: int, seed: int) -> list[np.ndarray]:
    """The places in each of at most `folds` folds: runs kept whole, and classes spread evenly."""
    folds = min(folds, len(np.unique(runs)))
    if folds < 2:
        return [np.arange(len(runs))] if folds else []
    classes = np.zeros(len(runs), int) if labels is None else np.unique(labels, return_inverse=True)[1]
    splitter = StratifiedGroupKFold if np.bincount(classes).max() >= folds else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # rare defects are the rule here
        splits = list(splitter(folds, shuffle=True, random_state=seed).split(runs, classes, runs))
    return [held_out for _, held_out in splits if len(held_out)]

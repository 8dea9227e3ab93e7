"""Which crimps teach, which belong together, and how they are dealt to folds."""

from itertools import islice

import numpy as np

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
    if not len(runs):
        return []
    run = np.unique(runs, return_inverse=True)[1]
    kind = np.zeros_like(run) if labels is None else np.unique(labels, return_inverse=True)[1]
    shares = np.zeros((run.max() + 1, kind.max() + 1))
    np.add.at(shares, (run, kind), 1 / np.bincount(kind)[kind])

    # scikit-learn's StratifiedGroupKFold can leave a fold empty, and is slow on many runs.
    held = np.zeros((min(folds, len(shares)), shares.shape[1]))
    fold_of = np.empty(len(shares), int)
    for dealt in np.random.default_rng(seed).permutation(len(shares)):
        # To the fold that has least of this run's classes, and among equals least of all.
        fold_of[dealt] = np.lexsort((held.sum(axis=1), held @ shares[dealt]))[0]
        held[fold_of[dealt]] += shares[dealt]
    return np.split(np.argsort(fold_of[run], kind="stable"), np.cumsum(np.bincount(fold_of[run]))[:-1])

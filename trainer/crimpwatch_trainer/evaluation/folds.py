"""Deals runs of crimps, or whole jobs, to folds."""

import numpy as np

from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.training.setups import runs_of


def units_of(crimps: Crimps) -> tuple[str, np.ndarray]:
    """What is held out whole (`jobs`, `groups` or `blocks`), and the number of each crimp's."""
    if crimps.jobs is not None and len(set(crimps.jobs)) > 1:
        return "jobs", np.unique(crimps.jobs.astype(str), return_inverse=True)[1]
    return "blocks" if crimps.groups is None else "groups", runs_of(crimps)


def deal(labels: np.ndarray | None, runs: np.ndarray, folds: int, seed: int) -> list[np.ndarray]:
    """The indices in each of at most `folds` folds: runs kept whole, and classes spread evenly."""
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

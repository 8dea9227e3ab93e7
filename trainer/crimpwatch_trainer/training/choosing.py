"""Chooses the features that the agent will compute."""

from collections.abc import Callable

import numpy as np

from crimpwatch_trainer.selection import SearchSettings, select_features
from crimpwatch_trainer.training.candidates import Candidates
from crimpwatch_trainer.training.directions import find_directions
from crimpwatch_trainer.training.replay import Replay

_SEARCH_ROWS = 1_000
# Residuals past this many spreads are compressed, or gross defects would squeeze the slight ones and the
# good crimps into one corner of each range.
_COMPRESSED_Z = 3
# A subset must keep this share of each typical defect's z-score, counted up to a z-score that is plain.
_KEPT_Z_SHARE, _PLAIN_Z = 0.99, 12
# With no more features than directions, any crimp is like some defect, and none would be `unknown`.
_SPARE_FEATURES = 4


def choose(
    candidates: Candidates, replay: Replay, iterations: int, seed: int, cores: int, step: Callable[[], None]
) -> tuple[np.ndarray, list[float]]:
    """The subset, and DA-PSBFS's cost by iteration.

    The search scores subsets by their nearest neighbours. A filter also needs features that show no defect
    themselves, but tell how good crimps scatter. So each of the search's best subsets gets back what the
    filters miss most, until they see nearly as well as with every feature, and the smallest is taken.
    """
    every = np.arange(candidates.residuals.shape[1])
    covariance = candidates.covariance(every)
    classes = np.unique(replay.labels.astype(str), return_inverse=True)[1]
    sample = fair_sample(classes, _SEARCH_ROWS, np.random.default_rng(seed))
    selection = select_features(
        np.arcsinh(candidates.residuals[sample] / np.sqrt(np.diag(covariance)) / _COMPRESSED_Z),
        classes[sample],
        SearchSettings(iterations=iterations, balanced=True, max_features=max(1, len(every) // 2)),
        groups=replay.runs[sample] if len(set(replay.runs[sample])) > 1 else None,
        seed=seed,
        cores=cores,
        progress=step,
    )
    typical = find_directions(
        candidates.residuals[~replay.good], replay.labels[~replay.good], covariance
    ).typical
    subsets = [_completed(np.flatnonzero(mask), typical, covariance) for mask in selection.subsets]
    return min(subsets, key=len), selection.history.tolist()


def _completed(subset: np.ndarray, typical: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whole = np.sqrt(np.vecdot(np.linalg.solve(covariance, typical.T).T, typical))
    wanted = np.square(_KEPT_Z_SHARE * np.minimum(whole, _PLAIN_Z))
    while True:
        # What each other feature adds to a squared z-score is what the subset cannot predict of it.
        regression = np.linalg.solve(
            covariance[np.ix_(subset, subset)], np.hstack((covariance[subset], typical[:, subset].T))
        )
        slopes, filters = np.split(regression, [len(covariance)], axis=1)
        lacking = np.maximum(wanted - np.vecdot(filters.T, typical[:, subset]), 0)
        if not lacking.any():
            if len(subset) >= min(len(typical) + _SPARE_FEATURES, len(covariance)):
                return np.sort(subset)
            lacking = wanted
        variances = np.diag(covariance) - np.vecdot(slopes.T, covariance[subset].T)
        variances[subset] = np.inf
        gains = np.square(typical - typical[:, subset] @ slopes) / variances
        worth = (np.minimum(gains.T, lacking) / wanted).sum(axis=1)
        worth[subset] = -1
        subset = np.append(subset, worth.argmax())


def fair_sample(classes: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """At most `most` indices, in order. The largest classes give way first."""
    sizes = np.bincount(classes)
    caps = np.arange(1, sizes.max() + 1)
    cap = max(1, np.count_nonzero(sum(np.minimum(caps, size) for size in sizes) <= most))
    chosen = [random.permutation(np.flatnonzero(classes == number))[:cap] for number in range(len(sizes))]
    return np.sort(np.concatenate(chosen))

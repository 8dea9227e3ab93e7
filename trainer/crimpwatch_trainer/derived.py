"""Fits the inputs that are derived from all features: the distance, and the odds of a defect."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from crimpwatch_shared.inputs import Inputs, Kinds, Network, Whitening, placed
from crimpwatch_trainer.lessons import Lessons

_MOST_DIRECTIONS, _MOST_WEIGHTS = 64, 16_000
# Features are near copies of each other, and a defect shows in their small differences; but the very
# smallest are rounding. With few crimps, more of them are chance.
_LEAST_VARIANCE = 0.003

_HIDDEN = 64
_BATCH = 256
_DECAY = 0.005
_STAGES = ((0.01, 0.5), (0.003, 0.3), (0.0005, 0.2))
"""Learning rates, and the share of the steps taken at each."""
# Rare defects are drawn more often, or the network would learn to pass everything.
_LEAST_BAD_SHARE = 0.25

_CENTRES = 12
_MOST_CENTRES = 120
_REACH = 1.15


def candidates_by_fold(rows: Lessons, steps: int, seed: int) -> dict[int, np.ndarray]:
    """For each fold, every row's candidates from inputs that were fitted without that fold."""
    tables = {}
    for fold in np.unique(rows.folds).tolist():
        found = fit_inputs(rows, rows.folds != fold, steps, seed).candidates(rows.gaps)[0]
        # A fold that holds every defect leaves none to learn from, and so even odds.
        tables[fold] = np.zeros((len(found), rows.gaps.shape[1] + 1 + (not rows.good.all())), np.float32)
        tables[fold][:, : found.shape[1]] = found
    return tables


def held_out(tables: dict[int, np.ndarray], rows: Lessons) -> np.ndarray:
    """Each row's candidates from the inputs that never saw its run, as they will be at the press."""
    found = np.empty_like(next(iter(tables.values())))
    for fold, table in tables.items():
        found[rows.folds == fold] = table[rows.folds == fold]
    return found


def fit_inputs(rows: Lessons, among: np.ndarray, steps: int, seed: int) -> Inputs:
    good = among & rows.good
    if len(np.unique(rows.crimps[good])) < 2:
        good = rows.good
    whitening = _whitening(rows.gaps[good], len(np.unique(rows.crimps[good])))
    bad = among & ~rows.good
    if not bad.any():
        return Inputs(whitening, None)
    share = np.clip(bad.sum() / (good | bad).sum(), _LEAST_BAD_SHARE, 1 - _LEAST_BAD_SHARE)
    chances = bad * share / bad.sum()
    chances[good] = (1 - share) * rows.weights(good)
    return Inputs(whitening, _network(rows.gaps @ whitening.matrix, good, chances, steps, seed))


def fit_kinds(rows: Lessons, whitening: Whitening, seed: int) -> Kinds:
    """A few centres for each defect, each reaching as far as the defect's crimps lie from theirs."""
    defects = np.unique(rows.classes[~rows.good])
    centres, classes, reaches = [], [], []
    for number in defects.tolist():
        members = rows.classes == number
        places = whitening.place(rows.gaps[members])[1]
        crimps = len(np.unique(rows.crimps[members]))
        count = max(1, min(_CENTRES, _MOST_CENTRES // len(defects), crimps // 8))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = KMeans(count, n_init=1, random_state=seed).fit(places)
        # A crimp lies nearer to a centre that it helped to place than a new one will.
        reach = np.quantile(clusters.transform(places).min(axis=1), 0.98) * (_REACH + count / crimps)
        centres += list(clusters.cluster_centers_)
        classes += [number] * count
        reaches += [max(reach, np.sqrt(places.shape[1]))] * count
    extents = [
        _REACH * np.abs(rows.gaps[rows.classes == number]).max(axis=0) + 1
        for number in range(len(rows.names))
    ]
    return Kinds(
        np.array(centres, np.float32),
        np.array(classes, int),
        np.array(reaches, np.float32),
        np.array(extents, np.float32).round(1),
    )


def _whitening(gaps: np.ndarray, crimps: int) -> Whitening:
    _, sizes, directions = np.linalg.svd(gaps / np.sqrt(len(gaps)), full_matrices=False)
    floor = max(_LEAST_VARIANCE, (gaps.shape[1] / crimps) ** 2 / 2)
    matrix = (directions.T / np.sqrt(sizes**2 + floor))[
        :, : np.clip(_MOST_WEIGHTS // gaps.shape[1], 4, _MOST_DIRECTIONS)
    ]
    return Whitening((matrix / max(np.sqrt(np.square(gaps @ matrix).mean()), 1e-6)).astype(np.float32))


def _network(white: np.ndarray, good: np.ndarray, chances: np.ndarray, steps: int, seed: int) -> Network:
    """Learns from rows drawn by their `chances`, which are zero for those held out."""
    random = np.random.default_rng(seed)
    white = white.astype(np.float32)
    scatter = np.concatenate((white[good], -white[good]))
    network = MLPClassifier(
        (_HIDDEN,), alpha=_DECAY * _BATCH, batch_size=_BATCH, max_iter=1, shuffle=False, warm_start=True
    )
    for rate, part in _STAGES:
        drawn = random.choice(len(good), round(steps * part) * _BATCH, p=chances)
        # A defect was seen with one crimp's scatter, and will come again with any other's.
        places = placed(white[drawn] + random.choice(scatter, len(drawn)))[1]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate, random_state=seed).fit(places, ~good[drawn])
    (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    # The decay leaves many units dead; their vanishing weights would only slow the arithmetic.
    alive = np.abs(output[:, 0]) >= 1e-3 * np.abs(output).max()
    return Network(hidden[:, alive], hidden_bias[alive], output[alive], output_bias)

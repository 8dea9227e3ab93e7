"""The rows that everything is fitted on: each crimp several times, against several references.

A teach-in is five crimps, so it is noisy, and the press drifts away from it. Shown only the reference
that each crimp happened to meet, a learner takes that noise and drift for the marks of a defect. Showing
it other teach-ins of the same set-up is the largest single gain in detection. The copies of a curve also
get some sensor noise, so that no verdict rests on a difference which that noise would swamp.
"""

from dataclasses import dataclass

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.features import FEATURES
from crimpwatch_shared.inputs import Scaling
from crimpwatch_trainer.folds import deal
from crimpwatch_trainer.replay import Replay

_MOST_COPIES = 12
_HEAVIEST = 3
_ROUNDING = 1e-7
# The mean of five crimps then gives a column's own gain to within 2%.
_STEADY_SPREADS = 20


@dataclass(frozen=True, eq=False)
class Lessons:
    """One entry a row. The first copy of each crimp is against the reference that it really met."""

    gaps: np.ndarray
    classes: np.ndarray
    """Places in `names`."""
    names: tuple[str, ...]
    good: np.ndarray
    crimps: np.ndarray
    """Places in the replay."""
    copies: np.ndarray
    runs: np.ndarray
    folds: np.ndarray
    """Whole runs share a fold."""

    def weights(self, among: np.ndarray) -> np.ndarray:
        """For these rows, adding up to 1. Crimps of one run are much alike, so n of them count as root n."""
        runs = self.runs[among]
        weights = np.bincount(runs)[runs] ** -0.5
        # A mislabelled crimp, alone in its run, would otherwise take the whole budget of false rejects.
        weights = np.minimum(weights, _HEAVIEST * weights.mean())
        return weights / weights.sum()


def scaling(replay: Replay, source: str) -> Scaling:
    good = replay.good
    features, references = replay.features[good], replay.references[good]
    count = len(replay.measured)
    if replay.reference.curves:
        steady = np.array([replay.measured.index("peak")])
        powers = np.array([FEATURES[name].gain_power for name in replay.measured])
    else:
        centres = np.abs(references).mean(axis=0)
        one_sign = np.abs(references.mean(axis=0)) >= 0.999 * centres
        steady = np.flatnonzero(one_sign & (centres > _STEADY_SPREADS * (features - references).std(axis=0)))
        powers = np.ones(count, int)

    # Set-ups may have been recorded at different gains: bring them all to that of the first.
    level = references[0]
    gains = Scaling(level, np.ones(count), np.arange(count), steady, powers).gains(references)
    spread = ((features - references) / gains).std(axis=0)
    gain = np.median(gains[:, steady], axis=1, keepdims=True) if len(steady) else 1.0
    level = (features / (gains if replay.reference.curves else gain)).mean(axis=0)
    constant = spread <= _ROUNDING * np.abs(level)
    if constant.all():
        raise InputError(f"{source}: the good crimps are all the same. Give crimps as they were measured.")
    # Rounding is no spread to divide by. Such a feature may still mark a defect, and is measured by those.
    spread[constant] = (replay.features - replay.references)[:, constant].std(axis=0)
    varying = np.flatnonzero(spread > _ROUNDING * np.abs(level))
    return Scaling(level, np.where(spread > 0, spread, 1.0), varying, steady, powers)


def lessons(replay: Replay, scale: Scaling, most_crimps: int, rows: int, folds: int, seed: int) -> Lessons:
    random = np.random.default_rng(seed)
    names, classes = np.unique(replay.labels.astype(str), return_inverse=True)
    # The limits rest on the good crimps, so they keep half of a sample however many defects there are.
    places = np.flatnonzero(~replay.good)
    places = places[fair_sample(classes[places], most_crimps // 2, random)] if len(places) else places
    places = np.union1d(places, random.permutation(np.flatnonzero(replay.good))[: most_crimps - len(places)])
    count = int(np.clip(rows // len(places), 2, _MOST_COPIES))
    gaps = [scale.gaps(replay.features[places], replay.references[places])]
    for _ in range(count - 1):
        gaps.append(
            scale.gaps(replay.noisy_features(places, random), replay.other_references(places, random))
        )

    runs = _parted(replay.runs[places], classes[places], folds)
    fold_of = np.empty(len(places), int)
    for number, held_out in enumerate(deal(classes[places], runs, folds, seed)):
        fold_of[held_out] = number
    crimps = np.tile(places, count)
    return Lessons(
        gaps=np.concatenate(gaps),
        classes=classes[crimps],
        names=tuple(names.tolist()),
        good=replay.good[crimps],
        crimps=crimps,
        copies=np.repeat(np.arange(count), len(places)),
        runs=np.tile(runs, count),
        folds=np.tile(fold_of, count),
    )


def fair_sample(classes: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """At most `most` places, in order. The largest classes give way first."""
    sizes = np.bincount(classes)
    caps = np.arange(1, sizes.max() + 1)
    cap = max(1, np.count_nonzero(sum(np.minimum(caps, size) for size in sizes) <= most))
    chosen = [random.permutation(np.flatnonzero(classes == number))[:cap] for number in range(len(sizes))]
    return np.sort(np.concatenate(chosen))


def _parted(runs: np.ndarray, classes: np.ndarray, folds: int) -> np.ndarray:
    """The runs, with any class that lies in a single one cut into pieces: else no fold could learn it."""
    runs = np.unique(runs, return_inverse=True)[1]
    for number in np.unique(classes):
        members = np.flatnonzero(classes == number)
        if len(np.unique(runs[members])) == 1:
            runs[members] = runs.max() + 1 + np.arange(len(members)) * folds // len(members)
    return runs

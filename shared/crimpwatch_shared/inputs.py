"""The forest's candidate inputs, from a crimp's features and those of its reference.

They are each feature against the reference, the distance from the reference, and the odds of a defect
that a small network gives. None depends on the sensor's gain. Every method takes one crimp or a batch.
"""

from dataclasses import dataclass

import numpy as np

DISTANCE = "distance_from_reference"
ODDS = "defect_odds"

_FAR = 1e6
_GROSSER = 2
# Between set-ups of one job, a feature moves by a few of its spreads, or by a few percent if it is steady.
_SETUP_SHARE = 0.02
_MISFIT, _MISFIT_FEATURES = 2.2, 0.15


@dataclass(frozen=True, eq=False)
class Scaling:
    """Turns features into gaps from the reference, in spreads of the good crimps of training."""

    level: np.ndarray
    """Of the good crimps in training."""
    spread: np.ndarray
    varying: np.ndarray
    """The places of the features that are used. The others are constant but for rounding."""
    steady: np.ndarray
    """The places of features whose level is so well known that it tells their own gain."""
    powers: np.ndarray
    """The power of the gain that each other feature is taken to scale with."""

    def gains(self, reference: np.ndarray) -> np.ndarray:
        """How much larger each feature is in this set-up than in training, for the sensor's gain alone."""
        if not len(self.steady):
            return np.ones_like(reference)
        own = np.abs(reference[..., self.steady] / self.level[self.steady]) + 1e-30
        gains = np.sort(own)[..., len(self.steady) // 2, None] ** self.powers
        gains[..., self.steady] = own
        return gains

    def gaps(self, features: np.ndarray, reference: np.ndarray) -> np.ndarray:
        gaps = ((features - reference) / (self.gains(reference) * self.spread)).take(self.varying, axis=-1)
        return np.minimum(np.maximum(gaps, -_FAR), _FAR)

    def misfits(self, reference: np.ndarray, curves: bool) -> np.ndarray:
        """The places of features whose level no gain explains, worst first; none if there are only a few."""
        gain = np.median(self.gains(reference))
        # A table does not say which of its columns are ratios, forces or energies: any of those will do.
        scales = self.gains(reference)[None] if curves else gain ** np.arange(3)[:, None]
        strays = np.abs(reference / scales - self.level).min(axis=0)
        strays = (strays / (self.spread + _SETUP_SHARE * np.abs(self.level)))[self.varying]
        far = np.flatnonzero(strays > _MISFIT)
        enough = len(far) >= _MISFIT_FEATURES * len(strays)
        return self.varying[far[np.argsort(-strays[far])] if enough else far[:0]]


@dataclass(frozen=True, eq=False)
class Whitening:
    """Turns gaps into coordinates in which good crimps scatter alike in every direction."""

    matrix: np.ndarray

    def place(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return placed(gaps @ self.matrix)


def placed(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From whitened gaps, the Mahalanobis distance (about 1 for good crimps) and the coordinates.

    Gross defects lie hundreds of spreads out, so beyond 1 only the direction is kept. The last
    coordinate is the distance's logarithm.
    """
    distance = np.sqrt(np.vecdot(white, white) / white.shape[-1])[..., None]
    return distance, np.concatenate((white / np.maximum(distance, 1), np.log(distance + 0.1)), axis=-1)


@dataclass(frozen=True, eq=False)
class Network:
    """One hidden layer of rectifiers, from whitened coordinates to the log odds of a defect."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def odds(self, place: np.ndarray) -> np.ndarray:
        return np.maximum(place @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias


@dataclass(frozen=True, eq=False)
class Inputs:
    whitening: Whitening
    network: Network | None
    """None when there were no defects to learn from."""

    def candidates(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gaps, then the distance, then the odds if there is a network; and the whitened coordinates."""
        distance, place = self.whitening.place(gaps)
        odds = () if self.network is None else (self.network.odds(place),)
        return np.concatenate((gaps, distance, *odds), axis=-1), place


@dataclass(frozen=True, eq=False)
class Kinds:
    """Where each known defect lies, so that a crimp far from all of them is not given a wrong name."""

    centres: np.ndarray
    """In whitened coordinates, several for each class."""
    classes: np.ndarray
    reaches: np.ndarray
    extents: np.ndarray
    """For each class, how large each gap may be."""

    def near(self, place: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """The classes that have a centre within reach, and crimps not far slighter than this one."""
        apart = self.centres.reshape(-1, len(place)) - place
        near = self.classes[np.vecdot(apart, apart) <= np.square(self.reaches)]
        return near[(np.abs(gaps) <= _GROSSER * self.extents).all(axis=1)[near]]

    def spans(self, number: int, gaps: np.ndarray) -> bool:
        """Whether a class's crimps in training strayed about as far as this one, in every feature."""
        return bool((np.abs(gaps) <= self.extents[number]).all())

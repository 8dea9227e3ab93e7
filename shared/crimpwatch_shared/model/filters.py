"""A model at work in one set-up: a matched filter for each known defect, a distance, and the forest.

A defect moves a crimp's features in a direction of its own, which carries over between jobs. Its filter
measures how far a crimp has moved that way, discounting the ways in which this set-up's good crimps scatter.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from operator import truediv
from typing import Any

import numpy as np
from msgspec import Struct

from crimpwatch_shared.budget import CLEARLY_GOOD_Z
from crimpwatch_shared.model.contents import Contents
from crimpwatch_shared.model.guard import Opinion, Taught, Vote
from crimpwatch_shared.model.scatter import Scatter
from crimpwatch_shared.verdict import UNKNOWN

# While a defect is being made, its limit is this share of the usual one. A defect that typically lies
# so many times past its limit needs no such help.
_TIGHTENED, _GROSS = 0.6, 2.0
# Leanings are measured by the limits for this budget at most. A larger one would take good crimps for runs.
_LEANING_RATE = 0.01
# A steady set-up's limit rises to spare lone good crimps. Once its level has settled, leanings are measured
# by at most this many times the least limit, so that a run stays plain.
_STEADIEST = 1.5
# Near a filter's limit the forest has its say. At this share of the vote for defects it changes nothing.
# Any other share moves the crimp by its difference from that, times this weight, where 1 is the limit.
_EVEN_VOTE, _VOTE_WEIGHT = 0.85, 0.4
# So only between these shares of the limit can the vote change a verdict.
_VOTED = 1 - _VOTE_WEIGHT * (1 - _EVEN_VOTE), 1 + _VOTE_WEIGHT * _EVEN_VOTE
# Good crimps lie about the root of the features' number from the level, and seldom this much further.
_USUAL_EXCESS = 1.5
# A reject is like a defect if it points this well along its direction (a cosine), this nearly as well as
# along any other, and is at most this many times as large as the largest such defect in training.
_LEAST_LIKENESS, _NEARLY_BEST, _GROSSER = 0.65, 0.9, 2
# The level may move toward a defect by this many times the limit for one crimp.
_DRIFT_LIMITS = 1.5
# A teach-in this near to one of training is of the same job, and its level may wander as that one's did.
# The limits allow for that, with a margin, less and less until the level rests on so many crimps.
_SAME_JOB, _WANDER_MARGIN, _SETTLED_CRIMPS = 0.08, 1.5, 48


class FilterBank(Struct, frozen=True, eq=False):
    """The filters for one scatter. Methods take the residuals of one crimp's features, or of many."""

    precision: np.ndarray
    filters: np.ndarray
    """[features, defects]: from residuals to z-scores."""
    typical_z: np.ndarray
    """The z-score of each typical defect."""

    @classmethod
    def of(cls, directions: np.ndarray, scatter: Scatter, level_crimps: float) -> "FilterBank":
        # A residual also holds the error of the level.
        precision = scatter.precision / (1 + 1 / level_crimps)
        weights = directions.dot(precision)
        typical_z = np.sqrt(np.vecdot(weights, directions))
        return cls(precision, weights.T / typical_z, typical_z)

    def distances(self, residuals: np.ndarray) -> np.ndarray:
        """Mahalanobis's."""
        return np.sqrt(np.abs(np.vecdot(residuals.dot(self.precision), residuals)))


def unexplained(distance: Any, best_z: Any) -> Any:
    """What is left of a distance beside the filter that responds most, which has a limit of its own."""
    return abs(distance * distance - best_z * best_z) ** 0.5


def forest_inputs(
    residuals: np.ndarray, z_scores: np.ndarray, sizes: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Each feature's residual; the crimp's z-score, size and likeness as each defect; and its distance."""
    likeness = z_scores / np.maximum(distances, 1)[..., None]
    measures = np.concatenate((residuals, z_scores, sizes, likeness, distances[..., None]), axis=-1)
    return np.arcsinh(measures).astype(np.float32)


class Measured(Struct, frozen=True, eq=False, gc=False):
    """One crimp, with the filters that it met."""

    residuals: np.ndarray
    z_scores: list[float]
    distance: float
    typical_z: np.ndarray
    force_filter: np.ndarray
    """For a stroke that is merely stronger or weaker as a whole, which is no defect that the model knows."""


class Filters:
    def __init__(
        self,
        contents: Contents,
        vote: Vote,
        reference: Taught,
        rate: float,
        scatter: Mapping[str, Any] | None,
        *,
        is_new: bool,
    ) -> None:
        """`scatter` is what `as_dict` gave: in this set-up, or if `is_new` in an earlier one."""
        self._contents, self._vote, self._limits = contents, vote, contents.limits(rate)
        self.reference_limit, self.defects = self._limits.reference, contents.defects
        self._leaning_limits = contents.limits(min(rate, _LEANING_RATE))
        self._directions = contents.directions.reshape(-1, len(contents.features))
        self._good, self._spreads = contents.classes.index(contents.good), contents.spreads
        self._weights = contents.inputs.weights(reference.taught, contents.selected)
        self._taught = self._weights @ reference.taught
        same_job = contents.unlikeness(reference.taught) < _SAME_JOB
        self._wander = contents.wander[same_job].max(axis=0, initial=0).tolist()
        self._usual_distance = math.sqrt(len(contents.features)) + _USUAL_EXCESS
        self._scatter = Scatter(contents.scatter, contents.noise, scatter)
        if is_new:
            self._scatter.add_teach_in(reference.teach_vectors @ self._weights.T)
        self._refresh(reference.level, reference.level_crimps)

    def measure(self, vectors: np.ndarray) -> Iterable[Measured]:
        bank, residuals = self._bank, vectors.dot(self._weights.T) - self._level
        z_scores, distances = residuals.dot(bank.filters).tolist(), bank.distances(residuals).tolist()
        return map(
            Measured, residuals, z_scores, distances, repeat(bank.typical_z), repeat(self._force_filter)
        )

    def weigh(self, measured: Measured, tightened: int | None) -> Opinion:
        z_scores = measured.z_scores
        best = max([0.0, *z_scores])
        rest = unexplained(measured.distance, best)
        if rest > self._usual_distance:
            # A crimp that is odd in other ways sets off any filter, so its z-scores count for less.
            oddness, tightened = (rest / self._usual_distance) ** 2, None
            z_scores = [z / oddness for z in z_scores]
        worst = max(map(truediv, z_scores, self._z_limits)) if z_scores else 0.0
        if tightened is not None and tightened < len(z_scores):
            worst = max(worst, z_scores[tightened] / self._tight_limits[tightened])
        if _VOTED[0] < worst < _VOTED[1]:
            worst += _VOTE_WEIGHT * (1 - self._shares(*_columns([measured])).item(self._good) - _EVEN_VOTE)
        worst = max(worst, rest / self._limits.distance)
        leanings = list(map(truediv, z_scores, self._leaning_units))
        return Opinion(worst, leanings, best > CLEARLY_GOOD_Z, measured)

    def name(self, opinions: Sequence[Opinion]) -> list[str]:
        """The defect with the most of the forest's vote, among those that the crimp is like."""
        contents, measured = self._contents, [opinion.measured for opinion in opinions]
        if not self.defects:
            return [UNKNOWN] * len(opinions)
        residuals, z_scores, distances, typical_z = _columns(measured)
        as_force = np.abs(np.vecdot(residuals, [each.force_filter for each in measured]))
        least = np.maximum(_LEAST_LIKENESS * distances, _NEARLY_BEST * np.maximum(z_scores.max(1), as_force))
        like = (z_scores >= least[:, None]) & (z_scores <= _GROSSER * contents.extents * typical_z)
        shares = self._shares(residuals, z_scores, distances, typical_z) * (like @ contents.finds)
        voted, strongest = (
            np.take(contents.classes, shares.argmax(1)),
            np.take(self.defects, z_scores.argmax(1)),
        )
        return np.where(shares.any(1), voted, np.where(like.any(1), strongest, UNKNOWN)).tolist()

    def learn(self, vectors: np.ndarray, level: np.ndarray, level_crimps: float) -> None:
        self._scatter.add(vectors.dot(self._weights.T), self._level)
        self._refresh(level, level_crimps)

    def has_drifted(self) -> bool:
        drifts = (self._level - self._taught).dot(self._bank.filters).tolist()
        return max(map(truediv, drifts, self._z_limits), default=0) > _DRIFT_LIMITS

    def as_dict(self, *, keep: bool = False) -> dict[str, Any]:
        return self._scatter.as_dict(keep=keep)

    def _shares(
        self, residuals: np.ndarray, z_scores: np.ndarray, distances: np.ndarray, typical_z: np.ndarray
    ) -> np.ndarray:
        return self._vote(forest_inputs(residuals / self._spreads, z_scores, z_scores / typical_z, distances))

    def _refresh(self, level: np.ndarray, level_crimps: float) -> None:
        self._level = self._weights.dot(level)
        self._bank = FilterBank.of(self._directions, self._scatter, level_crimps)
        weighed = self._bank.precision.dot(self._taught)
        self._force_filter = weighed / math.sqrt(self._taught.dot(weighed))
        youth = max(0, 1 - level_crimps / _SETTLED_CRIMPS)
        self._z_limits, self._tight_limits, self._leaning_units = list[float](), list[float](), list[float]()
        for index, typical_z in enumerate(self._bank.typical_z.tolist()):
            wander = _WANDER_MARGIN * youth * self._wander[index] * typical_z
            limit = self._limits.z_limit(index, typical_z) + wander
            unit = self._leaning_limits.z_limit(index, typical_z) + wander
            is_slight = typical_z < _GROSS * unit
            self._z_limits.append(limit)
            self._tight_limits.append(_TIGHTENED * unit if is_slight else limit)
            if is_slight and not youth:
                unit = min(unit, _STEADIEST * self._leaning_limits.least_z[index])
            self._leaning_units.append(unit)


def _columns(measured: Sequence[Measured]) -> list[np.ndarray]:
    """The crimps' residuals, z-scores, distances and typical z-scores."""
    rows = [(each.residuals, each.z_scores, each.distance, each.typical_z) for each in measured]
    return [np.array(column) for column in zip(*rows, strict=True)]

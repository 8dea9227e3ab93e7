"""How far a crimp may go on each of a model's measures, for a budget of false rejects."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import msgspec
import numpy as np

from crimpwatch_shared.budget import z_limit

# The filters catch most defects, and so get most of the budget. The distance and reference share the rest.
_FILTERS_SHARE, _OTHER_SHARE, _SHARE_WITH_NO_FILTER = 0.8, 0.1, 0.4
# A filter's limit is never under the normal law's times this, whatever training showed: the agent's
# exports lack the good crimps that it rejected, and so look steadier than the press is.
_LEAST_OVER_NORMAL = 1.1
# A typical defect with this z-score is plain. Where it stands further out, the limit rises with it, which
# spares the good crimps whose tail is longer than any law foresees...
_PLAIN_Z = 5.35
# ...but only to this factor over what the good crimps of training reached, and this one over the least.
_MOST_OVER_SEEN, _MOST_OVER_LEAST = 1.5, 2.4
# Beside filters, the distance is only for gross defects of other kinds. Good runs can step in ways that
# training never saw, so its limit gets this margin.
_DISTANCE_MARGIN = 1.4
# Training may widen the reference's own limit by at most this factor.
_WIDEST_REFERENCE = 3


class Tail(msgspec.Struct, frozen=True):
    """An exponential tail, fitted to good crimps: `share` of them lie past `start`."""

    start: float
    slope: float
    share: float

    def at(self, rate: float) -> float:
        return self.start + self.slope * math.log(self.share / rate)


@dataclass(frozen=True, eq=False)
class Limits:
    least_z: list[float]
    most_z: list[float]
    """For each filter, between which z-scores its limit lies."""
    distance: float
    reference: float

    def z_limit(self, index: int, typical_z: float) -> float:
        """A filter's limit, in a set-up where its typical defect has this z-score."""
        least = self.least_z[index]
        return min(least + typical_z - _PLAIN_Z, self.most_z[index]) if typical_z > _PLAIN_Z else least


class Calibration(msgspec.Struct, frozen=True):
    """The tails of the good crimps in training, from which the limits for any budget follow."""

    shares: np.ndarray
    """Each filter's share of the filters' budget."""
    z_scores: tuple[Tail, ...]
    distance: Tail
    reference: Tail
    supported_rate: float
    """The lowest rate that the good crimps in training can vouch for."""

    def at(self, rate: float, features: int, checks: int) -> Limits:
        rates = (rate * _FILTERS_SHARE * self.shares).tolist()
        other = rate * (_OTHER_SHARE if rates else _SHARE_WITH_NO_FILTER)
        least = np.array([-NormalDist().inv_cdf(each) * _LEAST_OVER_NORMAL for each in rates])
        seen = [tail.at(each) for tail, each in zip(self.z_scores, rates, strict=True)]
        own = z_limit(rate, checks)
        return Limits(
            least_z=least.tolist(),
            most_z=np.minimum(_MOST_OVER_SEEN * np.maximum(least, seen), _MOST_OVER_LEAST * least).tolist(),
            distance=(_DISTANCE_MARGIN if rates else 1)
            * max(self.distance.at(other), math.sqrt(features) + z_limit(other)),
            reference=min(max(self.reference.at(other), own), _WIDEST_REFERENCE * own),
        )

"""The sequential backward floating search that refines the swarm's best subset."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from crimpwatch_trainer.selection.cost import Cost

# Subsets looked at in one turn. On a long table each look is dear, and tells more.
_LOOKS, _LOOKS_IF_LONG = 5, 4
# A search has stalled after this many removals that led to nothing better.
_PATIENCE = 3
# The features flipped last may not be flipped back, or each addition would undo the removal before it.
_TABU = 3
# A new search starts from the food with this many features swapped for others.
_SWAPS = 2


@dataclass(frozen=True)
class _Look:
    subset: np.ndarray
    cost: float
    flips: np.ndarray  # the cost with each feature flipped


class FloatingSearch:
    """Goes on from turn to turn until it stalls or the swarm finds better food. It walks on estimates."""

    def __init__(self, cost: Cost, limit: int, random: np.random.Generator) -> None:
        self._cost, self._limit, self._random = cost, limit, random
        self._seen: dict[bytes, _Look] = {}
        self._food = np.empty(0, bool)
        self._walk: Iterator[_Look] = iter(())

    def refine(self, food: np.ndarray) -> np.ndarray:
        """Take a turn. Gives a subset that is better than the food on all rows, or else the food."""
        if not np.array_equal(food, self._food):
            self._food, self._walk = food, self._searches(food)
        looks = _LOOKS_IF_LONG if self._cost.long else _LOOKS
        enough = len(self._seen) + looks
        best, least = food, self._cost(food)
        # A subset seen before is free, but a table of few features runs out of new ones.
        for look in islice(self._walk, 4 * looks):
            if look.cost < least:
                best, least = look.subset, look.cost
            if len(self._seen) == enough:
                break
        if self._cost(best) < self._cost(food):
            self._food = best
        return self._food

    def _searches(self, start: np.ndarray) -> Iterator[_Look]:
        while True:
            yield from self._float(start)
            # Searching from the food again would only find the food again.
            kept, absent = (self._random.permutation(np.flatnonzero(m)) for m in (self._food, ~self._food))
            swaps = min(_SWAPS, len(kept), len(absent))
            start = _flipped(self._food, [*kept[:swaps], *absent[:swaps]])

    def _float(self, start: np.ndarray) -> Iterator[_Look]:
        """Remove the feature that is missed least, then add features while that pays, and repeat."""
        yield (here := self._look(start))
        least, stalls = here.cost, 0
        tabu: deque[int] = deque(maxlen=_TABU)
        while stalls < _PATIENCE:
            costs = _costs(here, here.subset, tabu)
            harmful = np.count_nonzero(costs < here.cost)
            pruned = here
            if harmful >= 4:
                # One at a time, a wide table would use up every turn on shedding its useless features.
                yield (
                    pruned := self._look(_flipped(here.subset, costs.argsort(kind="stable")[: harmful // 2]))
                )
            if pruned.cost < here.cost:
                here = pruned
            elif np.count_nonzero(here.subset) > 1 and costs.min() < np.inf:
                tabu.append(int(costs.argmin()))
                yield (here := self._look(_flipped(here.subset, tabu[-1])))

            while np.count_nonzero(here.subset) < self._limit:
                costs = _costs(here, ~here.subset, tabu)
                feature = int(costs.argmin())
                if costs[feature] >= here.cost:
                    break
                yield (larger := self._look(_flipped(here.subset, feature)))
                if larger.cost >= here.cost:
                    break
                tabu.append(feature)
                here = larger
            least, stalls = (here.cost, 0) if here.cost < least else (least, stalls + 1)

    def _look(self, subset: np.ndarray) -> _Look:
        key = subset.tobytes()
        if key not in self._seen:
            self._seen[key] = _Look(subset, *self._cost.of_flips(subset))
        return self._seen[key]


def _costs(look: _Look, allowed: np.ndarray, tabu: deque[int]) -> np.ndarray:
    costs = np.where(allowed, look.flips, np.inf)
    for feature in tabu:
        costs[feature] = np.inf
    return costs


def _flipped(subset: np.ndarray, features: int | list[int] | np.ndarray) -> np.ndarray:
    flipped = subset.copy()
    flipped[features] = ~subset[features]
    return flipped

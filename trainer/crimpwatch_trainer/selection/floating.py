"""The sequential backward floating search that refines the swarm's best subset."""

import numpy as np

from crimpwatch_trainer.selection.cost import Cost

TRIES = 2
KICK = 2
PATIENCE = 1


class FloatingSearch:
    def __init__(self, cost: Cost, limit: int, random: np.random.Generator) -> None:
        self._cost, self._limit, self._random = cost, limit, random
        self._flips: dict[bytes, np.ndarray] = {}
        self._polished: set[bytes] = set()

    def refine(self, food: np.ndarray) -> tuple[np.ndarray, float]:
        """The best subset of one search, from the food, or from near it if it was searched already."""
        subset = self._kicked(food) if food.tobytes() in self._polished else food
        self._polished.add(subset.tobytes())
        cost = self._cost(subset)
        best, best_cost = subset, cost
        stalls = 0
        while stalls < PATIENCE:
            removed = -1
            if np.count_nonzero(subset) > 1:
                subset, cost, removed = self._flip_best(subset, subset)
            while np.count_nonzero(subset) < self._limit:
                absent = ~subset
                if removed >= 0:
                    absent[removed] = False
                larger, larger_cost, _ = self._flip_best(subset, absent, cost)
                if larger_cost >= cost:
                    break
                subset, cost = larger, larger_cost
            stalls += 1
            if cost < best_cost:
                best, best_cost, stalls = subset, cost, 0
        self._polished.add(best.tobytes())
        return best, best_cost

    def _flip_best(self, subset, allowed, bar=np.inf):
        key = subset.tobytes()
        if key not in self._flips:
            self._flips[key] = self._cost.of_flips(subset)
        estimates = np.where(allowed, self._flips[key], np.inf)
        best = subset, bar, -1
        for feature in estimates.argsort(kind="stable")[:TRIES].tolist():
            if estimates[feature] >= best[1]:
                break
            flipped = subset.copy()
            flipped[feature] = not subset[feature]
            if (cost := self._cost(flipped)) < best[1]:
                best = flipped, cost, feature
        return best

    def _kicked(self, food: np.ndarray) -> np.ndarray:
        kept, absent = np.flatnonzero(food), np.flatnonzero(~food)
        subset = food.copy()
        subset[self._random.permutation(kept)[: min(KICK, len(kept) - 1)]] = False
        subset[self._random.permutation(absent)[: min(KICK, self._limit - np.count_nonzero(subset))]] = True
        return subset

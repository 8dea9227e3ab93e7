"""Mirjalili's binary dragonfly algorithm, with every other dragonfly a neighbour."""

import numpy as np

_MAX_SPEED = 6


class Swarm:
    """`subsets` holds a mask for each dragonfly: never empty, and never more than `limit` features."""

    def __init__(self, population: int, features: int, limit: int, random: np.random.Generator) -> None:
        self._limit, self._random = limit, random
        self._speeds = np.zeros((population, features), np.float32)
        self.subsets = self._repaired(random.random((population, features)) < 0.5)

    def fly(self, food: np.ndarray, enemy: np.ndarray, elapsed: float) -> None:
        """One step towards the best subset seen, when the share `elapsed` of the search has passed."""
        places, speeds = self.subsets.astype(np.float32), self._speeds
        others = max(1, len(places) - 1)
        separation, alignment, cohesion, hunger = 2 * self._random.random((4, len(places), 1), np.float32)
        self._speeds = (0.9 - 0.5 * elapsed) * speeds + hunger * (food - places)
        if (social := 0.1 * (1 - 2 * elapsed)) > 0:
            # Separation is the mean of x - neighbour, where the original sums: over 59 neighbours
            # the sum flips most bits at every step. That makes it the opposite of cohesion.
            to_centre = (places.sum(axis=0) - places) / others - places
            heading = (speeds.sum(axis=0) - speeds) / others
            self._speeds += social * (
                (cohesion - separation) * to_centre + alignment * heading + enemy + places
            )
        squared = np.square(self._speeds.clip(-_MAX_SPEED, _MAX_SPEED, out=self._speeds))
        # A bit flips with probability |v| / sqrt(1 + v^2); both sides are squared here.
        flips = np.square(self._random.random(places.shape, np.float32)) * (1 + squared) < squared
        self.subsets = self._repaired(self.subsets ^ flips)

    def _repaired(self, subsets: np.ndarray) -> np.ndarray:
        features = subsets.shape[1]
        if self._limit < features:
            lots = self._random.random(subsets.shape) - subsets
            subsets &= lots <= np.partition(lots, self._limit - 1, axis=1)[:, self._limit - 1, None]
        for empty in np.flatnonzero(~subsets.any(axis=1)):
            subsets[empty, self._random.integers(features)] = True
        return subsets

"""The cost of a subset: 0.99 * the 5-NN error + 0.01 * the share of features kept."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from crimpwatch_trainer.selection import kernel
from crimpwatch_trainer.selection.lanes import LANES
from crimpwatch_trainer.selection.rows import Rows

ERROR_WEIGHT, SIZE_WEIGHT = 0.99, 0.01
# From round to round a race's rows double, and its field shrinks by this factor.
_RACE_FACTOR = 4
# With this many known rows, a part of them is enough for a race's first round.
_MANY_ROWS = 200
# With this many, it pays to list more nearby rows and to keep the list for several steps.
_LONG = 800
_NEARBY_PARTS, _NEARBY_PARTS_IF_LONG = 8, 32
# That list serves until one feature in this many has changed.
_FEATURES_PER_CHANGE = 4
# Work is counted in pairs of rows times features. Less than this is done before another thread wakes.
_WORK_PER_THREAD = 8_000_000
# Keeping the five nearest takes as long as this many features' distances.
_SORTING_WORK = 16


class Cost:
    """Scores subsets, which are boolean masks: exactly, in a race, or by estimate.

    `total` is the table's number of features, which is more than a mask's length after a filter.
    `pool` lends up to `threads - 1` threads to the caller's own.
    """

    def __init__(self, asked: Rows, known: Rows, total: int, pool: Executor, threads: int) -> None:
        self.features = len(asked.columns)
        self.long = known.count >= _LONG
        self.evaluations = 0  # subsets put to `of_each`, `race` and `of_flips`, repeats included
        self.scored: dict[bytes, float] = {}
        self.estimated: dict[bytes, float] = {}
        self._asked, self._known, self._pool, self._threads = asked, known, pool, threads
        self._blocks = len(asked.blocks)
        self._weight = float(asked.weights.sum(dtype=float))
        self._per_error, self._per_feature = ERROR_WEIGHT / self._weight, SIZE_WEIGHT / total
        self._leader, self._pace = b"", np.empty(0)
        parts = _NEARBY_PARTS_IF_LONG if self.long else _NEARBY_PARTS
        self._nearby = np.empty((self._blocks, parts, kernel.NEIGHBOURS, LANES), np.int32)
        self._anchor: np.ndarray | None = None

    def __call__(self, subset: np.ndarray) -> float:
        """The exact cost, on all rows."""
        key = subset.tobytes()
        if key not in self.scored:
            self._score(subset[None])
        return self.scored[key]

    def error(self, subset: np.ndarray) -> float:
        return float(self._errors(subset[None], 0, self._blocks).sum()) / self._weight

    def of_each(self, subsets: np.ndarray) -> np.ndarray:
        """The exact cost of each."""
        self.evaluations += len(subsets)
        self._score(self._unscored(subsets))
        return np.array([self.scored[subset.tobytes()] for subset in subsets])

    def race(self, subsets: np.ndarray, leader: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Look for a subset that beats `leader`, spending few rows on those that fall behind.

        Gives the subsets that stayed in to the last row, whose exact costs are then known; and the
        worst of the first round, with a rough cost.
        """
        self.evaluations += len(subsets)
        field = self._unscored(subsets)
        if not len(field):
            return field, leader, -np.inf
        if self._leader != leader.tobytes():
            self._leader, self._pace = leader.tobytes(), self._errors(leader[None], 0, self._blocks).cumsum()

        parts = _RACE_FACTOR if self._known.count >= _MANY_ROWS else 1
        errors = self._errors(field, 0, 1, parts)[:, 0]
        worst, worst_cost = field[errors.argmax()], errors.max() / self._asked.weights[:LANES].sum()
        done = 1
        if parts > 1:
            field = field[_front(errors)]
            errors, done = np.zeros(len(field)), 0
        while len(field) and done < self._blocks:
            if done:
                ahead = _front(errors)
                ahead = ahead[errors[ahead] <= self._pace[done - 1]]
                field, errors = field[ahead], errors[ahead]
            if len(field):
                end = min(max(1, 2 * done), self._blocks)
                errors, done = errors + self._errors(field, done, end).sum(axis=1), end
        self._remember(field, errors)
        return field, worst, float(worst_cost)

    def of_flips(self, subset: np.ndarray) -> tuple[float, np.ndarray]:
        """Estimates of the subset's cost, and for each feature of the cost once it is added or removed."""
        self.evaluations += self.features + 1
        size, width = int(np.count_nonzero(subset)), self._asked.rows.shape[1]
        reach = size // _FEATURES_PER_CHANGE if self.long else 0
        if self._anchor is None or np.count_nonzero(subset ^ self._anchor) > reach:
            self._anchor = subset
            work = self._asked.count * self._known.count * (size + _SORTING_WORK)
            self._run(kernel.list_nearby, work, subset, self._nearby)
        errors = np.zeros((self._blocks, width), np.float32)
        work = self._asked.count * kernel.SHORTLIST_PARTS * kernel.NEIGHBOURS * width * _SORTING_WORK
        self._run(kernel.estimate_flips, work, subset, self._anchor, self._nearby, errors)
        costs = self._per_error * errors.sum(axis=0, dtype=float) + self._per_feature * size
        self.estimated[subset.tobytes()] = own = float(costs[-1])
        return own, costs[: self.features] + np.where(subset, -self._per_feature, self._per_feature)

    def _unscored(self, subsets: np.ndarray) -> np.ndarray:
        keys = dict.fromkeys(subsets.view(f"V{self.features}").ravel().tolist())
        new = bytearray().join([key for key in keys if key not in self.scored])
        return np.frombuffer(new, bool).reshape(-1, self.features)

    def _score(self, subsets: np.ndarray) -> None:
        self._remember(subsets, self._errors(subsets, 0, self._blocks).sum(axis=1))

    def _remember(self, subsets: np.ndarray, errors: np.ndarray) -> None:
        for subset, error in zip(subsets, errors.tolist(), strict=True):
            size = int(np.count_nonzero(subset))
            self.scored[subset.tobytes()] = self._per_error * error + self._per_feature * size

    def _errors(self, subsets: np.ndarray, first: int, end: int, parts: int = 1) -> np.ndarray:
        errors = np.empty((len(subsets), end - first))
        columns = int(np.count_nonzero(subsets)) + _SORTING_WORK * len(subsets)
        work = (end - first) * LANES * self._known.count * columns // parts
        self._run(kernel.count_errors, work, subsets, first, parts, errors)
        return errors

    def _run(self, function: Callable[..., None], work: int, *args: Any) -> None:
        # Python's own threads: numba's pools abort the process after a fork, or when two threads call.
        workers = max(1, min(self._threads, work // _WORK_PER_THREAD))
        args = (self._asked, self._known, *args)
        others = [self._pool.submit(function, *args, worker, workers) for worker in range(1, workers)]
        function(*args, 0, workers)
        for other in others:
            other.result()


def _front(errors: np.ndarray) -> np.ndarray:
    return errors.argsort(kind="stable")[: -(-len(errors) // _RACE_FACTOR)]

"""The cost of a subset: 0.99 * the 5-NN error + 0.01 * the share of features kept."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from crimpwatch_trainer.selection import kernel
from crimpwatch_trainer.selection.lanes import LANES
from crimpwatch_trainer.selection.rows import Rows

ERROR_WEIGHT, SIZE_WEIGHT = 0.99, 0.01
# A race's rows grow, and its field shrinks, by this factor a round.
_RACE_FACTOR = 4
# Pairs of rows times features. Less than this is done sooner than another thread wakes.
_WORK_PER_THREAD = 6_000_000
# Keeping the five nearest takes as long as this many features' distances.
_SORTING_WORK = 8


class Cost:
    """Scores subsets (boolean masks), and remembers each that it scored on all rows.

    `total` is the table's number of features, which is more than a mask's length after a filter.
    `pool` lends up to `threads - 1` threads to the caller's own.
    """

    def __init__(self, asked: Rows, known: Rows, total: int, pool: Executor, threads: int) -> None:
        self.features = asked.blocks.shape[1]
        self.evaluations = 0  # subsets asked about: repeats, estimates and race entrants included
        self.scored: dict[bytes, float] = {}
        self._asked, self._known, self._pool, self._threads = asked, known, pool, threads
        self._class_mask = (1 << int(max(asked.classes.max(), known.classes.max())).bit_length()) - 1
        self._blocks = len(asked.blocks)
        self._weight_up_to = np.cumsum(asked.weights.reshape(-1, LANES).sum(axis=1, dtype=np.float64))
        self._per_error = ERROR_WEIGHT / float(self._weight_up_to[-1])
        self._per_feature = SIZE_WEIGHT / total
        self._pace = (b"", np.empty(0))

    def __call__(self, subset: np.ndarray) -> float:
        self.evaluations += 1
        key = subset.tobytes()
        if key not in self.scored:
            errors = float(self._errors(subset[None], 0, self._blocks).sum())
            self.scored[key] = self._per_error * errors + self._per_feature * int(np.count_nonzero(subset))
        return self.scored[key]

    def of_each(self, subsets: np.ndarray) -> np.ndarray:
        self.evaluations += len(subsets)
        new = self._unscored(subsets)
        self._remember(new, self._errors(new, 0, self._blocks).sum(axis=1))
        return np.array([self.scored[subset.tobytes()] for subset in subsets])

    def race(self, subsets: np.ndarray, leader: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Look for a subset that beats `leader`, spending few rows on those that fall behind it.

        Gives the subsets that stayed in to the last row, which are then remembered; and the worst
        of the first round, with its cost on that round's rows.
        """
        self.evaluations += len(subsets)
        field = self._unscored(subsets)
        if self._pace[0] != leader.tobytes():
            self._pace = (leader.tobytes(), np.cumsum(self._errors(leader[None], 0, self._blocks)))
        worst, worst_cost = leader, -np.inf
        errors, done = np.zeros(len(field)), 0
        while len(field):
            end = min(max(1, done * _RACE_FACTOR), self._blocks)
            errors += self._errors(field, done, end).sum(axis=1)
            if not done:
                worst = field[errors.argmax()]
                worst_cost = ERROR_WEIGHT * errors.max() / self._weight_up_to[end - 1]
            if end == self._blocks:
                self._remember(field, errors)
                break
            ahead = errors.argsort(kind="stable")[: -(-len(field) // _RACE_FACTOR)]
            ahead = ahead[errors[ahead] <= self._pace[1][end - 1]]
            field, errors, done = field[ahead], errors[ahead], end
        return field, worst, worst_cost

    def of_flips(self, subset: np.ndarray) -> np.ndarray:
        """For each feature, an estimate of the cost once it is added or removed."""
        self.evaluations += self.features
        size, width = np.count_nonzero(subset), self._asked.rows.shape[1]
        errors = np.zeros((self._blocks, width), np.float32)
        shortlisted = kernel.PARTS * kernel.NEIGHBOURS * width * _SORTING_WORK
        work = self._asked.count * (self._known.count * (size + _SORTING_WORK) + shortlisted)
        self._run(kernel.estimate_flips, work, subset, errors)
        sizes = (size + 1) - 2 * subset
        return self._per_error * errors.sum(axis=0, dtype=float)[: self.features] + self._per_feature * sizes

    def error_in(self, subset: np.ndarray) -> float:
        return float(self._errors(subset[None].copy(), 0, self._blocks).sum() / self._weight_up_to[-1])

    def _unscored(self, subsets: np.ndarray) -> np.ndarray:
        keys = dict.fromkeys(subsets.view(f"V{self.features}").ravel().tolist())
        new = bytearray().join([key for key in keys if key not in self.scored])
        return np.frombuffer(new, bool).reshape(-1, self.features)

    def _remember(self, subsets: np.ndarray, errors: np.ndarray) -> None:
        costs = self._per_error * errors + self._per_feature * subsets.sum(axis=1)
        self.scored.update(zip(map(np.ndarray.tobytes, subsets), costs.tolist(), strict=True))

    def _errors(self, subsets: np.ndarray, first: int, end: int) -> np.ndarray:
        errors = np.empty((len(subsets), end - first))
        columns = np.count_nonzero(subsets) + _SORTING_WORK * len(subsets)
        work = (end - first) * LANES * self._known.count * columns
        self._run(kernel.count_errors, work, subsets, first, errors)
        return errors

    def _run(self, function: Callable[..., None], work: Any, *args: Any) -> None:
        # Python's own threads: numba's pools abort the process after a fork, or when two threads call.
        workers = int(max(1, min(self._threads, work // _WORK_PER_THREAD)))
        args = (self._asked, self._known, self._class_mask, *args)
        others = [self._pool.submit(function, *args, worker, workers) for worker in range(1, workers)]
        function(*args, 0, workers)
        for other in others:
            other.result()

"""From a table to its chosen features: picks the rows that score a subset, filters, and searches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.compiled import thread_count
from crimpwatch_trainer.parameters import is_count, require
from crimpwatch_trainer.selection import prefilter, rows
from crimpwatch_trainer.selection.cost import Cost
from crimpwatch_trainer.selection.floating import FloatingSearch
from crimpwatch_trainer.selection.neighbours import MAX_CLASSES
from crimpwatch_trainer.selection.search import search
from crimpwatch_trainer.selection.swarm import Swarm

METHODS = ("da-psbfs", "da")
MAX_POPULATION, MAX_ITERATIONS = 10_000, 100_000


@dataclass(frozen=True, eq=False)
class SearchSettings:
    """`DragonflySelector` describes each."""

    method: str = "da-psbfs"
    population: int = 60
    iterations: int = 100
    holdout: float | np.ndarray | None = None
    balanced: bool | Literal["auto"] = "auto"
    max_features: int | None = None

    def __post_init__(self) -> None:
        share = isinstance(self.holdout, Real) and 0 < float(self.holdout) < 1
        rules = {
            "method": (self.method in METHODS, '"da-psbfs" or "da"'),
            "population": (is_count(self.population, MAX_POPULATION), f"from 1 to {MAX_POPULATION:,}"),
            "iterations": (is_count(self.iterations, MAX_ITERATIONS), f"from 1 to {MAX_ITERATIONS:,}"),
            "holdout": (share or isinstance(self.holdout, np.ndarray | None), "a share, an array or None"),
            "balanced": (self.balanced in (True, False, "auto"), 'True, False or "auto"'),
            "max_features": (
                self.max_features is None or is_count(self.max_features),
                "at least 1, or None",
            ),
        }
        require(self, rules)


@dataclass(frozen=True, eq=False)
class Selection:
    subsets: np.ndarray
    """Up to five good masks that differ from one another, the best first."""
    cost: float
    error: float
    """The best subset's cost, and the error in that. The search minimised them, so they flatter."""
    history: np.ndarray
    """The least cost after each iteration."""
    evaluations: int
    """Subsets considered, including repeats and those only estimated."""
    scored_rows: np.ndarray
    scoring: str
    """How subsets were scored, in words."""

    @property
    def support(self) -> np.ndarray:
        """The mask of the chosen features."""
        return self.subsets[0]


def select_features(
    table: np.ndarray,
    labels: ArrayLike,
    settings: SearchSettings | None = None,
    *,
    groups: ArrayLike | None = None,
    seed: int | np.random.RandomState | None = 0,
    cores: int | None = -1,
    progress: Callable[[], object] | None = None,
) -> Selection:
    """Search. With `groups`, a row's neighbours come only from groups other than its own."""
    settings = settings or SearchSettings()
    count, features = table.shape
    classes = _classes(labels)
    group_of = None if groups is None else np.unique(groups, return_inverse=True)[1].ravel()
    balanced = bool(rows.lopsided(classes) if settings.balanced == "auto" else settings.balanced)
    refine = settings.method == "da-psbfs"
    random = np.random.default_rng(seed)

    asked, known = rows.split(classes, group_of, settings.holdout, balanced, random)
    asked_values, known_values = rows.scale(table[asked], table[known])
    columns = prefilter.promising(known_values, classes[known]) if refine else np.arange(features)
    apart = np.arange(count) if group_of is None else group_of
    asked_rows = rows.lay_out(asked_values[:, columns], classes[asked], apart[asked], balanced)
    known_rows = rows.lay_out(known_values[:, columns], classes[known], apart[known], balanced)

    threads = thread_count(cores)
    limit = min(settings.max_features or len(columns), len(columns))
    with ThreadPoolExecutor(max(1, threads - 1)) as pool:
        cost = Cost(asked_rows, known_rows, features, pool, threads)
        swarm = Swarm(settings.population, len(columns), limit, random)
        floating = FloatingSearch(cost, limit, random) if refine else None
        best, history = search(cost, swarm, floating, settings.iterations, random, progress)
        if balanced and len(columns) < features:
            best[0] = prefilter.with_overlooked(known_values[:, columns], classes[known], best[0], limit)
        least, error = cost(best[0]), cost.error(best[0])

    subsets = np.zeros((len(best), features), bool)
    subsets[:, columns] = best
    words = _describe_rows(
        count, len(asked), len(known), settings.holdout is not None, groups is not None, balanced
    )
    if len(columns) < features:
        words.append(f"after a filter kept {len(columns)} of {features:,} features")
    return Selection(
        subsets, least, error, np.array(history), cost.evaluations, np.sort(asked), ", ".join(words)
    )


def _describe_rows(
    count: int, asked: int, known: int, held_out: bool, grouped: bool, balanced: bool
) -> list[str]:
    if held_out:
        words = [
            f"5-NN on {asked:,} held-out rows" + (" with neighbours from other groups" if grouped else "")
        ]
    else:
        words = ["leave-one-group-out 5-NN" if grouped else "leave-one-out 5-NN"]
    if (used := asked + known if held_out else asked) < count:
        words.append(f"on a sample of {used:,} of {count:,} rows")
    if balanced:
        words.append("classes weighed equally")
    if not held_out and known < asked:
        words.append(f"neighbours from {known:,} rows")
    return words


def _classes(labels: ArrayLike) -> np.ndarray:
    names, classes = np.unique(labels, return_inverse=True)
    if len(names) == 1:
        raise InputError("The labels hold only 1 class. Selection needs rows of two or more.")
    if len(names) > MAX_CLASSES or (names.dtype.kind == "f" and (names % 1).any()):
        raise InputError(
            f"The labels hold {len(names):,} different values and look continuous. "
            f"Name a column of classes, at most {MAX_CLASSES} of them."
        )
    return classes

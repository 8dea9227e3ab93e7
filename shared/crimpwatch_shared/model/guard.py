"""What the Judge asks of a model in one set-up."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

Vote = Callable[[np.ndarray], np.ndarray]
"""Runs the forest: from its inputs [crimps, inputs] to each class's share of the vote [crimps, classes]."""


class Taught(Protocol):
    """What a model needs to know of a set-up's reference."""

    taught: np.ndarray
    level: np.ndarray
    teach_vectors: np.ndarray

    @property
    def level_crimps(self) -> float: ...


class Opinion(Struct, frozen=True, eq=False, gc=False):
    """What a model makes of one crimp."""

    used: float
    """The largest share of any of its limits that the crimp takes up."""
    leanings: list[float]
    """Toward each of the guard's `defects`, where 1 is the limit."""
    doubted: bool
    """Whether nothing should be learnt from the crimp, even if it passes."""
    measured: Any
    """What it rests on, to name the defect by."""


class Guard(Protocol):
    reference_limit: float
    """How far the good crimps of training lay from their references, in spreads."""

    @property
    def defects(self) -> tuple[str, ...]:
        """The defects that are watched for a shift."""

    def measure(self, vectors: np.ndarray) -> Iterable[Any]:
        """Each crimp's measurements, of a kind that is the guard's own. They hold until it next learns."""

    def weigh(self, measured: Any, tightened: int | None) -> Opinion:
        """`tightened` is the index of a defect that is being made just now. Its limit, if any, is tighter."""

    def name(self, opinions: Sequence[Opinion]) -> list[str]:
        """The defect of each of these rejects, or `unknown`. They may be from before it last learnt."""

    def learn(self, vectors: np.ndarray, level: np.ndarray, level_crimps: float) -> None:
        """Take in crimps that were clearly good, and the reference's level after them."""

    def has_drifted(self) -> bool:
        """Whether the level has moved toward a defect as far as it may."""

    def as_dict(self, *, keep: bool = False) -> dict[str, Any]:
        """What was learnt, fit for JSON: all of it, or with `keep` what a later set-up should start from."""

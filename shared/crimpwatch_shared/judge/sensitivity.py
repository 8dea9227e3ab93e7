"""The smallest defects that a set-up can see, in percent."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Literal, Self

import msgspec
import numpy as np

from crimpwatch_shared.features import STRAND_DIP, flank_dip
from crimpwatch_shared.judge.shift import SLACK
from crimpwatch_shared.judge.weighing import Scales, Weighed

# A run is plain within some twenty crimps if each leans this far.
_RUN_LEANING = SLACK + 0.1
_LARGEST_LOSS = 0.5
# The smallest defect is looked for among so many sizes, and then among as many between the best two.
_SIZES = 32
_WORDS = {
    "singly": "enough for one missing strand",
    "in_a_run": "enough for one missing strand only when several crimps in a row lack one",
    "no": "not enough for one missing strand",
}


class Sensitivity(msgspec.Struct, frozen=True):
    force_percent: float
    """The loss of force over the whole stroke at which half of the crimps are rejected."""
    flank_percent: float
    """The same for a dip in the rising flank, as missing strands make it, in percent of the peak force."""
    run_percent: float
    """The dip that raises a shift, when the crimps in a row all have it."""
    one_strand: Literal["singly", "in_a_run", "no"]

    @classmethod
    def of(cls, scales: Scales, leanings: Callable[[Weighed], list[float]]) -> Self:
        """Found by putting ever smaller defects on the reference's own curve."""
        level = scales.reference.level
        dip = flank_dip(level)
        flank = _smallest(scales, dip, lambda crimp: crimp.used > 1)
        run = _smallest(scales, dip, lambda crimp: max(leanings(crimp)) > _RUN_LEANING, flank)
        return cls(
            force_percent=round(100 * _smallest(scales, level, lambda crimp: crimp.used > 1), 1),
            flank_percent=round(100 * flank, 1),
            run_percent=round(100 * run, 1),
            one_strand="singly" if flank <= STRAND_DIP else "in_a_run" if run <= STRAND_DIP else "no",
        )

    @property
    def text(self) -> str:
        return (
            f"This set-up sees {self.force_percent:g}% less force, and a dip of {self.flank_percent:g}% "
            f"on the rising flank ({self.run_percent:g}% in a run): {_WORDS[self.one_strand]}."
        )


def _smallest(
    scales: Scales, loss: np.ndarray, is_seen: Callable[[Weighed], bool], high: float = _LARGEST_LOSS
) -> float:
    """The least share of `loss` that is seen when it is taken from the level."""
    for step in high / _SIZES, high / _SIZES**2:
        sizes = high - step * np.arange(_SIZES)[::-1]
        crimps = list(scales.measure(scales.reference.level - sizes[:, None] * loss))
        high = sizes.item(
            bisect_left(crimps, True, hi=_SIZES - 1, key=lambda crimp: is_seen(scales.weigh(*crimp)))
        )
    return high

"""What a good crimp looks like in one set-up, and how far a crimp is from that.

The reference holds the level of the crimps' vectors, and the spread of a few checks on them. It knows
nothing of any model, so it outlives a change of model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
from msgspec import Struct

from crimpwatch_shared.features import ZONES
from crimpwatch_shared.forms import PER_FORCE, Form, Prepared, is_same_speed
from crimpwatch_shared.judge.settings import TEACH_CRIMPS
from crimpwatch_shared.median import median
from crimpwatch_shared.trace import CURVE_POINTS
from crimpwatch_shared.verdict import Measures

# The level is a mean over about this many crimps. Good days drift by several percent, but slowly.
_LEVEL_CRIMPS = 28
# The teach crimps were checked by hand, so each counts as this many later ones.
_TEACH_WEIGHT = 2
# The first spread counts as so many crimps, and the spread is a mean over at most so many.
_FIRST_SPREAD_CRIMPS, _SPREAD_CRIMPS = 8, 256
# Crimps are learnt a few at a time. That is cheaper, and a run can still be dropped when it shows itself.
_MOST_UNLEARNT = 8
# Leaving out the furthest of five crimps takes about this factor off their spread.
_TRIMMING_LOSS = 1.3
# After so many crimps the spread is the set-up's usual one, and may only grow by this factor.
_SETTLED_CRIMPS, _SPREAD_GROWTH = 32, 2
# The level may drift by so many priors and usual spreads, and by this share of the tolerances.
_DRIFT_PRIORS, _DRIFT_SPREADS, _DRIFT_TOLERANCE_SHARE = 7, 2, 2 / 3
# Among a table's many columns some are counts or have wild tails, so one in twelve may lie ten times as far.
_CHECKS_AN_ODD_ONE, _ODD_ONE_DISCOUNT = 12, 10
# A column whose level is so many spreads from zero is steady, and may only lie twice as far.
_STEADY_SPREADS, _STEADY_DISCOUNT = 20, 2
# A model's own reference learns the usual duration from strokes whose peak is within this share of its own.
_USUAL_FORCE = 0.25
# If the first stroke is within this share of the stored duration, that counts as so many strokes. If not,
# the strokes are timed in other units, and it counts as none.
_SAME_TIMING, _STORED_DURATION_CRIMPS = 0.15, 4
_TIMED_CRIMPS = 64
# A model that is loaded during a set-up learns its first scatter from at most so many teach crimps.
_KEPT_TEACH_CRIMPS = 10
_ZONE_MIDDLES = [sum(ends) / 2 for ends in ZONES.values()]
# So many crimps are measured at once. What lies past one that causes learning is measured again.
_MEASURED_AHEAD = 48

T = TypeVar("T")


class Comparison(Struct, frozen=True, eq=False, gc=False):
    """One crimp beside the reference."""

    vector: np.ndarray
    level: np.ndarray
    """The reference's checks."""
    residuals: np.ndarray
    """How far the crimp's lie from those."""
    z_sizes: np.ndarray
    """The same in spreads, and without their signs."""
    worst_z: float
    """The largest of those; in a wide table, a few odd ones count for less."""
    measures: Measures | None


@dataclass(eq=False, slots=True)
class Reference:
    form: Form
    taught: np.ndarray
    """The level at the teach-in."""
    level: np.ndarray
    teach_vectors: np.ndarray
    prior: np.ndarray
    """The spread that steady presses show."""
    spread: np.ndarray
    usual_spread: np.ndarray
    """The spread early in the set-up, which the bounds are measured in."""
    duration: float
    """Of a usual stroke: in seconds for a stream, in samples for the rows of a file."""
    timed: int = _TIMED_CRIMPS
    """How many strokes `duration` rests on. After a teach-in it is final."""
    followed: int = 0
    worn: bool = False
    """The level has drifted to its bound, and follows no more."""
    values: np.ndarray = field(init=False)
    """The level's checks."""
    taught_values: np.ndarray = field(init=False)
    _taught_forces: np.ndarray | None = field(init=False)
    _per_spread: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.taught_values = self.form.values(self.taught)
        self._taught_forces = self.form.peak_and_work(self.taught_values)
        self._refresh()

    @classmethod
    def of(cls, form: Form, crimps: Sequence[Prepared], kept_spread: np.ndarray | None = None) -> Self:
        """The reference that these good crimps teach. `kept_spread` is the job's, in priors."""
        vectors, duration = as_vectors(form, crimps)
        level, prior = vectors.mean(axis=0), form.prior(vectors)
        residuals = form.residuals(vectors, level, form.values(level))
        whole = np.sqrt(np.square(residuals).sum(axis=0) / (len(vectors) - 1))
        # One weak teach crimp must not widen every limit, so the furthest does not count.
        nearer = np.argsort(np.abs(residuals - median(residuals)), axis=0)[:-1]
        trimmed = np.take_along_axis(residuals, nearer, axis=0).std(axis=0, ddof=1) * _TRIMMING_LOSS
        spread = np.maximum(prior, np.minimum(whole, trimmed))
        if kept_spread is not None:
            spread = np.maximum(prior * kept_spread, (spread + prior * kept_spread) / 2)
        usual = np.maximum(spread, whole)
        return cls(form, level, level, vectors[-_KEPT_TEACH_CRIMPS:], prior, spread, usual, duration)

    @property
    def level_crimps(self) -> float:
        """How many crimps the level rests on. Three in a row are so alike that they are worth only one."""
        taught = len(self.teach_vectors) if len(self.teach_vectors) >= TEACH_CRIMPS else 1
        return min(taught + self.followed, 2 * _LEVEL_CRIMPS)

    @property
    def learnt_at_once(self) -> int:
        """A young reference has the most to learn, and so learns soonest."""
        return min(2 + self.followed // 4, _MOST_UNLEARNT)

    def is_other_speed(self, crimp: Prepared) -> bool:
        """Such a stroke would have to be stretched to fit, which would hide how much work it took."""
        return self.timed >= _TIMED_CRIMPS and not is_same_speed(crimp.duration, self.duration)

    def is_usual_speed(self, crimp: Prepared) -> bool:
        """False too while the usual duration is still being learnt."""
        return not self._would_time(crimp) and is_same_speed(crimp.duration, self.duration)

    def vectors(self, crimps: Sequence[Prepared]) -> np.ndarray:
        return self.form.vectors(crimps, self.duration)

    def time(self, crimp: Prepared) -> None:
        """Learn the usual duration, where no teach-in gave it, from any stroke of about the usual force."""
        if not self._would_time(crimp):
            return
        if abs(self.form.vectors([crimp], crimp.duration).max() / self.level.max() - 1) < _USUAL_FORCE:
            if not self.timed and abs(crimp.duration / self.duration - 1) < _SAME_TIMING:
                self.timed = _STORED_DURATION_CRIMPS
            self.timed += 1
            self.duration += (crimp.duration - self.duration) / self.timed

    def compare(self, vectors: np.ndarray) -> Iterator[Comparison]:
        residuals = self.form.residuals(vectors, self.level, self.values)
        sizes = np.abs(residuals * self._per_spread)
        if odd_ones := len(self.values) // _CHECKS_AN_ODD_ONE:
            steady = np.abs(self.values) > _STEADY_SPREADS * self.spread
            alone = (sizes / np.where(steady, _STEADY_DISCOUNT, _ODD_ONE_DISCOUNT)).max(axis=1)
            worst = np.maximum(alone, np.sort(sizes)[:, -1 - odd_ones])
        else:
            worst = np.maximum.reduce(sizes, 1)
        measures = self._measures(self.values + residuals)
        return map(Comparison, vectors, repeat(self.values), residuals, sizes, worst.tolist(), measures)

    def in_turn(self, vectors: np.ndarray, measure: Callable[[np.ndarray], Iterable[T]]) -> Iterator[T]:
        """What `measure` finds of each crimp, as the reference stands after those before it."""
        done = 0
        while done < len(vectors):
            followed = self.followed
            for measured in measure(vectors[done : done + _MEASURED_AHEAD]):
                yield measured
                done += 1
                if self.followed != followed:
                    break

    def measures(self, values: np.ndarray) -> Measures | None:
        """Of a crimp or a level with these checks."""
        return next(self._measures(values[None]))

    def follow(self, vectors: np.ndarray, tolerances: tuple[float, float]) -> None:
        """Learn from a few crimps that were clearly good, as far as the bounds allow."""
        if self.worn:
            return  # At the bound, a residual is drift that is not followed, and must not pass for spread.
        self._refine_spread(self.form.residuals(vectors, self.level, self.values))
        crimps = min(_TEACH_WEIGHT * len(self.teach_vectors) + self.followed, _LEVEL_CRIMPS)
        latest = np.add.reduce(vectors) / len(vectors)
        moved = self.level + (latest - self.level) * min(1, len(vectors) / crimps)
        drift = self.form.residuals(moved[None], self.taught, self.taught_values)
        bounds = _DRIFT_PRIORS * self.prior + _DRIFT_SPREADS * self.usual_spread
        self.worn = bool(np.count_nonzero(np.abs(drift) > bounds))
        # The level lags a steady drift, so the tolerances are held against the latest crimps too.
        if measures := self.measures(self.form.values((moved + latest) / 2)):
            self.worn |= measures.tolerance_used(tolerances) > _DRIFT_TOLERANCE_SHARE
        if not self.worn:
            self.level = moved
        self._refresh()

    def band(self, limit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """A curve's level, between curves that lie `limit` spreads below and above it in each zone."""
        if self.form.curve(self.level) is None:
            return None
        forces = (limit / self._per_spread / PER_FORCE)[1 : 1 + len(ZONES)]
        reach = np.interp(np.arange(CURVE_POINTS), _ZONE_MIDDLES, forces)
        return self.level - reach, self.level, self.level + reach

    def as_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)[1:] if each.init}
        stored = {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in values.items()}
        return {"curves": self.form.curve(self.level) is not None, **stored}

    @classmethod
    def from_dict(cls, form: Form, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            name: np.array(value, float) if isinstance(value, list) else value
            for name, value in stored.items()
            if name not in ("curves", "taught_checks")
        }
        if "teach_vectors" not in values:  # Format 1 kept no teach crimps, and had no check of the flank.
            values["teach_vectors"] = np.empty((0, len(values["level"])))
            added = form.prior(values["taught"][None])[len(values["prior"]) :]
            for name in ("prior", "spread", "usual_spread"):
                values[name] = np.append(values[name], added)
        return cls(form, **values)

    def _would_time(self, crimp: Prepared) -> bool:
        """Whether the usual duration is still being learnt. The rows of a table have none."""
        return self.timed < _TIMED_CRIMPS and crimp.duration > 0

    def _measures(self, values: np.ndarray) -> Iterator[Measures | None]:
        forces = self.form.peak_and_work(values)
        if forces is None or self._taught_forces is None:
            return repeat(None)
        taught_peak, taught_work = self._taught_forces.tolist()
        return (
            Measures(peak, work, 100 * (peak / taught_peak - 1), 100 * (work / taught_work - 1))
            for peak, work in forces.tolist()
        )

    def _refresh(self) -> None:
        self.values = self.form.values(self.level)
        # Student's t distribution widens the limits while the spread rests on few crimps.
        self._per_spread = 1 / (self.spread * (1 + 2 / (_FIRST_SPREAD_CRIMPS + self.followed)))

    def _refine_spread(self, residuals: np.ndarray) -> None:
        settles = self.followed < _SETTLED_CRIMPS <= self.followed + len(residuals)
        self.followed += len(residuals)
        weight = len(residuals) / min(_FIRST_SPREAD_CRIMPS + self.followed, _SPREAD_CRIMPS)
        seen = np.add.reduce(residuals * residuals) / len(residuals)
        spread = np.sqrt((1 - weight) * self.spread * self.spread + weight * seen)
        self.spread = np.maximum(np.minimum(spread, _SPREAD_GROWTH * self.usual_spread), self.prior / 2)
        if settles:
            self.usual_spread = np.maximum(self.spread, self.usual_spread)


def as_vectors(form: Form, crimps: Sequence[Prepared]) -> tuple[np.ndarray, float]:
    """The crimps on one time scale, and the mean duration that sets it."""
    duration = sum(crimp.duration for crimp in crimps) / len(crimps)
    return form.vectors(crimps, duration), duration

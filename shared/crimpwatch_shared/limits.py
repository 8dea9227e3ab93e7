"""How far a crimp may go on each of the Judge's three measures, for a budget of false rejects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crimpwatch_shared.errors import InputError

DEFAULT_FALSE_REJECT_RATE = 0.002
LOWEST_RATE, HIGHEST_RATE = 1e-6, 0.5

_CLEAR_VOTE = 0.8


def checked_rate(rate: float) -> float:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(
            f"The false-reject rate is {rate:g}. Give a share from {LOWEST_RATE:f} to {HIGHEST_RATE:g}, "
            f"such as {DEFAULT_FALSE_REJECT_RATE} for {DEFAULT_FALSE_REJECT_RATE:.1%}."
        )
    return rate


@dataclass(frozen=True)
class Limits:
    vote: float
    """See `settled_vote`."""
    distance: float
    stray: float
    """In spreads of the reference."""

    def vote_score(self, vote: float) -> float:
        """From 0 to 1, and a half at the limit."""
        if vote <= self.vote:
            return vote / self.vote / 2
        return 0.5 + (vote - self.vote) / (1 - self.vote) / 2


def settled_vote(share: Any, odds: Any) -> Any:
    """The share of the vote for defects, with the network's odds to settle ties; from 0 to 1.

    A small budget puts the limit among votes that are all but unanimous. There, one tree more or less is
    chance, and the odds alone rank the crimps.
    """
    return np.minimum(share, _CLEAR_VOTE) + (1 - _CLEAR_VOTE) * (1 + odds / (abs(odds) + 4)) / 2


def score(measure: float, limit: float) -> float:
    """From 0 to 1, and a half at the limit, for a measure that has no upper end."""
    return 1 - limit / (measure + limit)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The limits for a range of rates, so that the budget can be changed without training again."""

    rates: np.ndarray
    votes: np.ndarray
    distances: np.ndarray
    strays: np.ndarray
    supported_rate: float
    """The lowest rate that the good crimps in training can vouch for."""

    def at(self, rate: float) -> Limits:
        columns = self.votes, self.distances, self.strays
        return Limits(*(float(np.interp(np.log(rate), np.log(self.rates), column)) for column in columns))

    def caveat(self, rate: float) -> str | None:
        if rate >= self.supported_rate:
            return None
        return (
            f"The training crimps support a false-reject rate of {self.supported_rate:.2g}, not {rate:g}: "
            "below that the limits are an estimate. Train on more good crimps to go lower."
        )

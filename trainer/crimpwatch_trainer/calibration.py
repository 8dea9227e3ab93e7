"""Sets the Judge's limits from good crimps that were held out, run by run."""

import numpy as np
from scipy.special import betaincinv

from crimpwatch_shared.limits import DEFAULT_FALSE_REJECT_RATE, HIGHEST_RATE, LOWEST_RATE, Calibration
from crimpwatch_shared.reference import stray_limit

# Where there is a forest it catches most defects, and so gets most of the budget.
_NOVELTY_SHARE, _NOVELTY_SHARE_ALONE = 0.1, 0.35
_TAIL_SHARE, _TAIL_CRIMPS = 0.05, 10
_CHANCES = np.linspace(0.025, 0.975, 20)


def calibrate(
    votes: np.ndarray | None,
    distances: np.ndarray,
    strays: np.ndarray,
    weights: np.ndarray,
    crimps: int,
    checks: int,
    rate: float,
) -> Calibration:
    """The measures are of rows made from so many good `crimps`. `rate` is among the rates calibrated."""
    rates = np.union1d(np.geomspace(LOWEST_RATE, HIGHEST_RATE, 40), [rate])
    share = _NOVELTY_SHARE_ALONE if votes is None else _NOVELTY_SHARE
    distance_limits = np.exp([_tail_limit(np.log(distances + 1e-9), each * share, crimps) for each in rates])
    stray_limits = np.array(
        [max(_tail_limit(strays, each * share, crimps), stray_limit(each, checks)) for each in rates]
    )
    # Three in n is the most that n crimps without a reject can vouch for, at 95% confidence.
    vote_limits, supported = [], 3 / crimps
    for each, distance, stray in zip(rates, distance_limits, stray_limits, strict=True):
        novel = (distances > distance) | (strays > stray)
        known = np.zeros(len(novel)) if votes is None else np.where(novel, 0.0, votes)
        # Classes that lie far apart leave the good crimps with no votes at all; a new set-up will draw some.
        lowest = 0.5 * min(1, np.sqrt(DEFAULT_FALSE_REJECT_RATE / each))
        spent = novel.mean()  # the vote only gets what this leaves of the budget
        vote_limits.append(max(_smooth_limit(known, weights, each - spent, crimps), lowest))
        if spent > each:
            supported = max(supported, spent)
    vote_line, distance_line, stray_line = np.minimum.accumulate(
        np.array([vote_limits, distance_limits, stray_limits]), 1
    )
    return Calibration(rates, vote_line, distance_line, stray_line, float(supported))


def _smooth_limit(measures: np.ndarray, weights: np.ndarray, rate: float, crimps: int) -> float:
    """What a new good crimp exceeds at this rate, by Harrell and Davis's estimate.

    A plain quantile this far out rests on one crimp. This is the mean over all the rates that so many
    crimps cannot tell from the one asked for.
    """
    rate = max(rate - 0.5 / crimps, LOWEST_RATE)  # a new crimp may exceed all that were seen
    rates = betaincinv(rate * crimps, (1 - rate) * crimps, _CHANCES)
    return float(np.quantile(measures, 1 - rates, method="inverted_cdf", weights=weights).mean())


def _tail_limit(measures: np.ndarray, rate: float, crimps: int) -> float:
    """The same for rates past the data, by an exponential tail that one mislabelled crimp cannot lift."""
    tail = min(0.5, max(_TAIL_SHARE, _TAIL_CRIMPS / crimps))
    start, middle = np.quantile(measures, [1 - tail, 1 - tail / 4])
    estimate = start + (middle - start) / np.log(4) * np.log(tail / rate)
    seen = np.quantile(measures, 1 - max(rate - 0.5 / crimps, 2 / crimps), method="higher")
    return float(max(estimate, seen))

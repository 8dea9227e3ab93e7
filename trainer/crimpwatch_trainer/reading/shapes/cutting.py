"""The strokes in a recording, cut by the agent's own trigger."""

import math
from itertools import pairwise

import numpy as np

from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.trace import Trace, condition

_SHORTEST_STROKE_S = 0.005
_SLOWEST_HZ, _FASTEST_HZ = 500, 200_000
"""The rates that the trigger is made for. A faster recording is averaged down first."""
_HELD_SHARE = 0.04
_CHUNK = 1 << 16


def cut_strokes(
    samples: np.ndarray, rate_hz: float | None, breaks: np.ndarray, *, one_crimp: bool, resampled: bool
) -> tuple[list[Stroke], list[tuple[int, int]]]:
    """The strokes and their spans. Each stretch between two breaks is cut by itself."""
    present = np.flatnonzero(~np.isnan(samples))  # some scopes leave a channel's first or last cells empty
    ends = (present[0], present[-1] + 1) if len(present) else (0, 0)
    edges = np.unique([*ends, *breaks.clip(*ends)]).tolist()
    strokes, spans = [], []
    for first, end in pairwise(edges):
        for stroke, length in _cut(samples[first:end], rate_hz, one_crimp and len(edges) == 2, resampled):
            strokes.append(stroke)
            spans.append((first + stroke.start, first + stroke.start + length))
    return strokes, spans


def _cut(samples: np.ndarray, rate_hz: float | None, keep: bool, resampled: bool) -> list[tuple[Stroke, int]]:
    """Each stroke, and how many samples it covers. With `keep` there is at least one."""
    from crimpwatch_shared.trigger import Trigger

    if rate_hz and len(samples) / rate_hz < _SHORTEST_STROKE_S and not keep:
        return []
    found = []
    if rate_hz and rate_hz >= _SLOWEST_HZ:
        step = math.ceil(rate_hz / _FASTEST_HZ)
        means = samples[: len(samples) // step * step].reshape(-1, step).mean(axis=1)
        trigger = Trigger(rate_hz / step)
        strokes = [s for at in range(0, len(means), _CHUNK) for s in trigger.feed(means[at : at + _CHUNK])]
        found = [
            (Stroke(s.samples, s.rate_hz, s.start * step, s.fault), len(s.samples) * step)
            for s in [*strokes, *trigger.flush()]
        ]
    if len(found) > 1 or any(s.start > 0 and isinstance(condition(s), Trace) for s, _ in found):
        return found
    # A scope that triggered on the stroke leaves too little rest before it for a second trigger.
    # One sampled by travel has almost no time at rest, so its end values are held a little longer.
    whole = Stroke(np.pad(samples, round(resampled * _HELD_SHARE * len(samples)), "edge"), rate_hz)
    is_whole = keep or (isinstance(condition(whole), Trace) and _is_one_stroke(samples))
    return [(whole, len(samples))] if is_whole else found


def _is_one_stroke(samples: np.ndarray) -> bool:
    """False for many strokes in a row, which fill little of the time from the first to the last."""
    force = np.abs(samples - np.median(samples[:5]))
    high = np.flatnonzero(force >= 0.5 * force.max())
    first, last = np.percentile(high, [10, 90])  # so that a spike far off does not count
    return bool(2 * len(high) > last - first)

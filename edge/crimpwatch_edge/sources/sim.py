"""`sim`: the simulated press, one crimp a second by the clock."""

import time

from crimpwatch_edge.sources import GATHER_S, Readings, Source
from crimpwatch_shared import simulator
from crimpwatch_shared.errors import InputError

DEFAULT_RATE_HZ = 10_000


def connect(address: str, rate_hz: float | None) -> Source:
    if address:
        raise InputError(f"sim:{address}: the simulator has no address. Write just sim.")
    rate_hz = rate_hz or DEFAULT_RATE_HZ
    return Source(rate_hz, _readings(rate_hz), simulated=True)


def _readings(rate_hz: float) -> Readings:
    batch = max(1, round(GATHER_S * rate_hz))
    due = time.monotonic()
    for second in simulator.stream(rate_hz):
        for start in range(0, len(second), batch):
            samples = second[start : start + batch]
            due += len(samples) / rate_hz
            time.sleep(max(0.0, due - time.monotonic()))
            yield samples

"""Where samples come from. `KIND:ADDRESS` is served by `connect` in the file sources/KIND.py."""

import importlib
import pkgutil
import time
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from threading import Event
from types import ModuleType

import numpy as np

from crimpwatch_shared.errors import InputError

WAIT_S = 0.03
"""The longest that a source may keep the loop waiting: the heartbeat and the pulses' ends depend on it."""
SILENT_S = 0.25
"""A sensor that says nothing for this long may have missed a whole stroke."""
RETRY_S = 0.5
"""Between two tries to open a device that has failed."""
IN_USE = "another program has it. If that is an agent, give doctor its --state; otherwise stop it"
NOTHING = np.empty(0, np.float32)
"""The source has given all that it has for now. After this or an `Outage`, the reader may sleep a little."""


@dataclass(frozen=True)
class Gap:
    """Samples were lost here."""

    text: str
    lost: int = 0
    """How many, where that is known."""


@dataclass(frozen=True)
class Outage:
    """No samples are coming at present."""

    text: str


Readings = Generator[np.ndarray | Gap | Outage, None, None]


@dataclass(frozen=True)
class Source:
    rate_hz: float
    readings: Readings
    """Yields at least every `WAIT_S`, if only `NOTHING`. Closing it frees the device."""
    sensor: bool = False
    """A real sensor: its samples cannot wait, and no simulated model may judge them."""
    simulated: bool = False
    marked_simulated: Event = field(default_factory=Event)
    """Set once a stream has said that its crimps are simulated, which a pipe cannot say beforehand."""
    input_range: tuple[float, ...] = ()
    """The lowest and the highest value that the converter gives, where they are known."""


def open_source(name: str, rate_hz: float | None, input_range: tuple[float, ...] = ()) -> Source:
    source = _kind_of(name).connect(name.partition(":")[2], rate_hz)
    return replace(source, input_range=input_range or source.input_range)


def check_source(name: str, rate_hz: float | None) -> bool:
    """Refuses what `open_source` would, by its file's `check`, and opens nothing. True for a real sensor."""
    kind = _kind_of(name)
    if hasattr(kind, "check"):
        kind.check(name.partition(":")[2], rate_hz)
    return getattr(kind, "SENSOR", False)


def pins_of(name: str) -> tuple[int, ...]:
    """The GPIO pins that the converter takes, which its file lists as `PINS`. It is not opened."""
    return getattr(_kind_of(name), "PINS", ())


def device_of(name: str) -> str | None:
    """What no other press on this computer may read, by its file's `device`. It is not opened."""
    kind = _kind_of(name)
    return kind.device(name.partition(":")[2]) if hasattr(kind, "device") else None


def _kind_of(name: str) -> ModuleType:
    kinds = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    kind = name.partition(":")[0]
    if kind not in kinds:
        raise InputError(f"{name!r} is not a source. Begin it with one of {', '.join(kinds)}, as in raw:-.")
    return importlib.import_module(f"{__name__}.{kind}")


def opened(readings: Readings) -> Readings:
    """Runs them to their first `NOTHING`, so that closing frees the device even if none is read."""
    next(readings)
    return readings


def until_retry(outage: Outage) -> Readings:
    retry = time.monotonic() + RETRY_S
    yield outage
    while time.monotonic() < retry:
        yield outage


def stated_rate(kind: str, rate_hz: float | None) -> float:
    if rate_hz is None:
        raise InputError(f"A {kind}: source does not tell its sample rate. Give --rate HZ, or set rate_hz.")
    return rate_hz

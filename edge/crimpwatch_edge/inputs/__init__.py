"""The pins on which a station listens to another monitor.

A pin's changes are timed by the clock, and strokes by samples, which reach the loop late and in batches.
So each change is put at the sample that the sensor took at that moment, however busy the loop was.
"""

import math
from collections import deque
from time import monotonic
from typing import Any

import numpy as np

from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_edge.inputs.signal import Signal
from crimpwatch_edge.outputs import naming_pin
from crimpwatch_edge.sources import NOTHING, Source
from crimpwatch_shared.playback import signals_in

MOST_CHANGES = 1000
"""Of a pin, between two passes of the loop. Only a wire that chatters has more."""
OLDEST_CHANGE_S = 10.0
"""A change that seems older was stamped by another clock than the driver's, as some kernels do."""
ARRIVALS_KEPT = 16
"""About a second's: enough for one to have come without delay, and too few for the clocks to drift apart."""


class InputPin:
    """Notes each change, on the pin driver's thread."""

    def __init__(self, number: int, *, pull_up: bool, active_high: bool) -> None:
        import gpiozero

        self.changes: deque[tuple[float, bool]] = deque(maxlen=MOST_CHANGES)
        """When, and whether the input came on."""
        self._active_high = active_high
        self._device: Any = gpiozero.InputDevice(number, pull_up=pull_up)
        self._device.pin.edges = "both"
        self._device.pin.when_changed = self._changed

    @property
    def is_on(self) -> bool:
        return bool(self._device.pin.state) == self._active_high

    def close(self) -> None:
        self._device.close()

    def _changed(self, ticks: float, level: int) -> None:
        driver = self._device.pin_factory
        age_s = driver.ticks_diff(driver.ticks(), ticks)
        if not 0 <= age_s <= OLDEST_CHANGE_S:
            age_s = 0
        self.changes.append((monotonic() - age_s, bool(level) == self._active_high))


class Inputs:
    def __init__(self, settings: InputSettings, source: Source) -> None:
        self.signals: dict[str, Signal] = {}
        """By name, of those that are wired."""
        self.known_from = math.inf
        """From this sample on, the signals are known to be in step with the sensor."""
        self._source = source
        self._pins: dict[str, InputPin] = {}
        self._first_sample_at: deque[float] = deque(maxlen=ARRIVALS_KEPT)
        """The time of the stream's first sample, as each of the latest arrivals puts it."""
        self._arrived_at: float | None = None
        for name, number in settings.monitor_pins.items():
            with naming_pin("inputs", f"{name}_pin", number, on_failure=self.close):
                pin = InputPin(
                    number, pull_up=settings.pull == "up", active_high=settings.is_active_high(name)
                )
            self._pins[name], self.signals[name] = pin, Signal(source.rate_hz, on=pin.is_on)

    def follow(self, samples: np.ndarray, position: int) -> None:
        """For each reading of the source, which ends at `position`."""
        if not self._pins:
            return
        rate_hz = self._source.rate_hz
        if len(samples):
            self._arrived_at = monotonic()
            if self._source.simulated or self._source.marked_simulated.is_set():
                self._follow_simulated(samples, position - len(samples))
        elif samples is NOTHING and self._arrived_at is not None:
            # The source has no more, so the latest samples were fresh when they arrived.
            self._first_sample_at.append(self._arrived_at - position / rate_hz)
            self._arrived_at, self.known_from = None, min(self.known_from, position)
        first_sample_at = min(self._first_sample_at, default=None)
        for name, pin in self._pins.items():
            while pin.changes:
                time, on = pin.changes.popleft()
                at = position if first_sample_at is None else (time - first_sample_at) * rate_hz
                self.signals[name].change(at, on=on)

    def lose_step(self) -> None:
        """Samples were lost, or are not coming, so their count no longer tells the time."""
        self._first_sample_at.clear()
        self._arrived_at, self.known_from = None, math.inf

    def close(self) -> None:
        while self._pins:
            self._pins.popitem()[1].close()

    def _follow_simulated(self, samples: np.ndarray, start: int) -> None:
        self.known_from = min(self.known_from, start)
        for index, name, on in signals_in(samples):
            if name in self.signals:
                self.signals[name].change(start + index, on=on)

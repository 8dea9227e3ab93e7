"""The input pins that each send a command: from a key switch, or from a machine with no network."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from time import monotonic
from typing import Any

from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_edge.outputs import naming_pin

STEADY_S = 0.05
"""A contact counts as open or closed once it has been so for this long, which no bounce or spike has."""


class _Contact:
    """Calls `on_closing` once each time that it goes from open to closed. It may be closed at the start."""

    def __init__(self, pin: int, on_closing: Callable[[], object], *, pull_up: bool) -> None:
        import gpiozero

        self._on_closing, self._opened_at, self._was_open = on_closing, -math.inf, False
        self._button: Any = gpiozero.Button(pin, pull_up=pull_up, hold_time=STEADY_S)
        self._button.when_released, self._button.when_pressed = self._released, self._pressed
        self._button.when_held = self._held

    def close(self) -> None:
        self._button.close()

    def _released(self) -> None:
        self._opened_at = monotonic()

    def _pressed(self) -> None:
        self._was_open |= monotonic() - self._opened_at >= STEADY_S

    def _held(self) -> None:
        if self._was_open:
            self._was_open = False
            self._on_closing()


@contextmanager
def listening(settings: InputSettings, send: Callable[[str], object]) -> Iterator[None]:
    """`send` gets each command's name, on a thread of the pin driver."""
    with ExitStack() as contacts:
        for action, pin in settings.command_pins.items():
            with naming_pin("inputs", f"{action}_pin", pin):
                contact = _Contact(pin, partial(send, action), pull_up=settings.pull == "up")
            contacts.enter_context(closing(contact))
        yield

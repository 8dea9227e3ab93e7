"""The input pins that each send a command: from a key switch, or from a machine with no network."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_edge.outputs import naming_pin

PRESSED_S = 0.05
"""A contact must stay closed for so long, which neither its bounce nor a spike on its wire does."""


@contextmanager
def listening(settings: InputSettings, send: Callable[[str], object]) -> Iterator[None]:
    """`send` gets a command's name for each closing of its contact, but not for one from before the start."""
    import gpiozero

    with ExitStack() as buttons:
        for action, pin in settings.command_pins.items():
            with naming_pin("inputs", f"{action}_pin", pin):
                button = gpiozero.Button(pin, pull_up=settings.pull == "up", hold_time=PRESSED_S)
            buttons.enter_context(button).when_held = partial(send, action)
        yield

"""The pins that a press obeys.

A pin keeps its level when its process hangs or dies. So nothing here runs by itself: "good" is one pulse
a crimp, and "ready" is a heartbeat that only the judging loop toggles.
"""

import math
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from time import monotonic
from typing import Any

from crimpwatch_shared.verdict import Outcome
from crimpwatch_shared.words import RefusalError

HIGHEST_PIN = 27
HIGH_AT_BOOT = (*range(9), 14, 15)
"""A Raspberry Pi pulls 0 to 8 up, and its serial console does 14 and 15, whenever no agent has them."""
LONGEST_MS = 60_000
"""A longer pulse or cycle is a slip of the keyboard."""
DEVICES = Path("/dev")
HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
"""Of the GPIO chip behind the 40-pin header: on a Pi 5, a Pi 4, and earlier ones."""


@dataclass(frozen=True)
class OutputSettings:
    """GPIO pins by their BCM numbers. With none set and no [modbus], the agent only watches."""

    good_pin: int | None = None
    """Pulses once for each good crimp."""
    reject_pin: int | None = None
    """Pulses once for each rejected crimp."""
    ready_pin: int | None = None
    """Changes level every 50 to 100 ms while the press may cycle. Wire it to a watchdog relay."""
    permit_pin: int | None = None
    """High while the press may cycle. It drops at once on a hold. It needs ready_pin beside it."""
    cycle_pin: int | None = None
    """An input that goes high as the ram starts down. A cycle with no stroke is then a reject."""
    pulse_ms: int = 100
    """The length of a good or reject pulse. Keep it well below the time between crimps."""
    cycle_ms: int = 1000
    """The longest time from the cycle input, or a part's announcement by Modbus, to the end of its stroke."""
    hold_on_reject: bool = True
    """Hold the press after a reject until it is acknowledged. Turn off if the machine sorts them out."""

    def __post_init__(self) -> None:
        check_pins(self.pins)
        for key, pin in self.pins.items():
            if pin in HIGH_AT_BOOT and key != "cycle_pin":
                raise RefusalError(
                    "bad_setting",
                    "{key} is GPIO {pin}, which is high while the agent is down, "
                    "and the press would obey that. Move its wire to one of 17, 18, 22, 23, 24, 25 and 27.",
                    key=key,
                    pin=pin,
                )
        if self.permit_pin is not None and self.ready_pin is None:
            raise RefusalError(
                "bad_setting",
                "permit_pin needs ready_pin: alone, it stays high if the agent hangs or is killed. "
                "Wire ready_pin to a watchdog relay in series with it.",
            )
        for key in ("pulse_ms", "cycle_ms"):
            if not 1 <= getattr(self, key) <= LONGEST_MS:
                raise RefusalError(
                    "bad_setting",
                    "{key} is {given}. Give 1 to {most}.",
                    key=key,
                    given=getattr(self, key),
                    most=LONGEST_MS,
                )

    @property
    def pins(self) -> dict[str, int]:
        keys = [field.name for field in fields(self) if field.name.endswith("_pin")]
        return {key: pin for key in keys if (pin := getattr(self, key)) is not None}

    @property
    def driven(self) -> bool:
        return bool(self.pins.keys() - {"cycle_pin"})


class Outputs:
    def __init__(self, settings: OutputSettings, on_cycle: Callable[[], None]) -> None:
        """`on_cycle` is called on the pin driver's thread."""
        self.settings = settings
        self._devices: dict[str, Any] = {}
        self._pulse_ends: dict[str, float] = {}
        self._permit = False
        if settings.pins:
            self._open(on_cycle)

    def signal(self, outcome: Outcome, *, good: bool, permit: bool) -> None:
        """A reject pulse runs its length, or a good crimp right behind it would let the bad part through."""
        self._set_permit(permit)
        self._end_pulse("good_pin")
        if outcome in (Outcome.NOK, Outcome.UNDECIDED):
            self._pulse("reject_pin")
        elif good:
            self._pulse("good_pin")

    def tick(self, now: float, *, permit: bool, beats: bool) -> None:
        self._set_permit(permit)
        if permit and beats and "ready_pin" in self._devices:
            self._devices["ready_pin"].toggle()
        for key in [key for key, end in self._pulse_ends.items() if now >= end]:
            self._end_pulse(key)

    def patience_s(self, now: float) -> float:
        """Until the next pulse is to end."""
        return min(self._pulse_ends.values(), default=math.inf) - now

    def rest(self) -> None:
        """Every pin low, which holds the press."""
        self._set_permit(False)
        self._end_pulse("good_pin")
        self._end_pulse("reject_pin")

    def close(self) -> None:
        self.rest()
        while self._devices:
            self._devices.popitem()[1].close()

    def _set_permit(self, permit: bool) -> None:
        if permit != self._permit:
            self._permit = permit
            self._set("permit_pin", permit)
            self._set("ready_pin", False)

    def _pulse(self, key: str) -> None:
        self._end_pulse(key)
        self._pulse_ends[key] = monotonic() + self.settings.pulse_ms / 1000
        self._set(key, True)

    def _end_pulse(self, key: str) -> None:
        if self._pulse_ends.pop(key, None) is not None:
            self._set(key, False)

    def _set(self, key: str, level: bool) -> None:
        if key in self._devices:
            self._devices[key].value = level

    def _open(self, on_cycle: Callable[[], None]) -> None:
        import gpiozero

        check_gpio()
        for key, pin in self.settings.pins.items():
            with naming_pin("outputs", key, pin, on_failure=self.close):
                if key == "cycle_pin":
                    self._devices[key] = gpiozero.DigitalInputDevice(pin, pull_up=False)
                    self._devices[key].when_activated = on_cycle
                else:
                    self._devices[key] = gpiozero.DigitalOutputDevice(pin)


@contextmanager
def naming_pin(
    section: str, key: str, pin: int, on_failure: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Around the opening of a pin. Whatever goes wrong is told by the pin's place in the config."""
    try:
        yield
    except Exception as error:  # Each pin driver raises errors of its own.
        on_failure()
        raise RefusalError(
            "bad_setting",
            "[{section}] {key}: GPIO {pin}: {problem}. Choose a free pin.",
            section=section,
            key=key,
            pin=pin,
            problem=error,
        ) from error


def check_pins(pins: dict[str, int]) -> None:
    """By their keys in the config."""
    for key, pin in pins.items():
        if not 0 <= pin <= HIGHEST_PIN:
            raise RefusalError(
                "bad_setting",
                "{key} is {pin}. Give a BCM number from 0 to {most}.",
                key=key,
                pin=pin,
                most=HIGHEST_PIN,
            )
        if list(pins.values()).count(pin) > 1:
            raise RefusalError(
                "bad_setting",
                "{key} shares GPIO {pin} with another signal. Give each its own pin.",
                key=key,
                pin=pin,
            )


def check_gpio() -> str:
    """The name of gpiozero's pin driver. No pin is touched."""
    import gpiozero

    with warnings.catch_warnings(), _in_writable_directory():
        warnings.simplefilter("ignore", gpiozero.PinFactoryFallback)
        try:
            if not gpiozero.Device.pin_factory and os.environ.get("GPIOZERO_PIN_FACTORY", "lgpio") == "lgpio":
                with suppress(ImportError):  # Without lgpio, gpiozero tries its other drivers.
                    from gpiozero.pins.lgpio import LGPIOFactory

                    gpiozero.Device.pin_factory = LGPIOFactory(chip=_header_chip())
            gpiozero.Device.ensure_pin_factory()
        except RefusalError:
            raise
        except Exception as error:  # Each pin driver raises errors of its own.
            raise RefusalError(
                "bad_setting",
                "This computer's GPIO cannot be opened. On a Raspberry Pi, "
                "install python3-lgpio and join the gpio group; "
                "elsewhere, set GPIOZERO_PIN_FACTORY=mock to try it out.",
            ) from error
    return type(gpiozero.Device.pin_factory).__name__


def _header_chip() -> int:
    """Its number depends on the kernel, and gpiozero would take chip 0 or 4 whatever that is."""
    import lgpio

    found = {}
    for device in sorted(DEVICES.glob("gpiochip*")):
        number = int(device.name.removeprefix("gpiochip"))
        try:
            handle = lgpio.gpiochip_open(number)
        except lgpio.error as error:
            found[device.name] = str(error)
            continue
        *_, found[device.name] = lgpio.gpio_get_chip_info(handle)
        lgpio.gpiochip_close(handle)
        if found[device.name] in HEADER_LABELS:
            return number
    raise RefusalError(
        "bad_setting",
        "No GPIO chip that this user may open is a Raspberry Pi's header (found: {chips}). "
        "On a Pi, join the gpio group; elsewhere, set GPIOZERO_PIN_FACTORY=mock to try it out.",
        chips=found,
    )


@contextmanager
def _in_writable_directory() -> Iterator[None]:
    """Importing lgpio makes a pipe in the working directory, and fails if it cannot."""
    before = Path.cwd()
    if os.access(before, os.W_OK):
        yield
        return
    with tempfile.TemporaryDirectory() as writable:
        os.chdir(writable)
        try:
            yield
        finally:
            with suppress(PermissionError):  # `sudo -u` may leave a user in a folder that it cannot enter.
                os.chdir(before)

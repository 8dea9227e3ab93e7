"""The config's [inputs]: the pins that send commands, and those of another monitor."""

from dataclasses import dataclass, fields
from typing import Literal

from crimpwatch_shared.words import RefusalError

LONGEST_WAIT_MS = 2000
"""For the other monitor's signal. A power cut in that time loses the crimp's record."""
COMMANDS = ("teach", "confirm", "acknowledge")

Level = Literal["high", "low"]


@dataclass(frozen=True)
class InputSettings:
    """GPIO pins that the station listens to, by their BCM numbers. They stop no press.
    A pin takes 3.3 V at most: pass a 24 V signal through an optocoupler or a relay."""

    teach_pin: int | None = None
    """Begins a teach-in, when its contact has been closed for 50 ms. These three act as an operator does,
    with no PIN, so put them behind a key."""
    confirm_pin: int | None = None
    """Confirms a teach-in, unless that is doubtful or must be measured."""
    acknowledge_pin: int | None = None
    """Releases the press, unless the hold needs an engineer."""
    monitor_reject_pin: int | None = None
    """The reject signal of another monitor on this press: a pulse, or a level that stays until it is reset.
    Its verdict is recorded beside each of ours, and decides nothing."""
    monitor_reject_active: Level = "high"
    """The pin's level at a reject, "high" or "low"."""
    monitor_teach_pin: int | None = None
    """The other monitor's teach signal: a pulse as its teach-in begins, or a level while it lasts."""
    monitor_teach_active: Level = "high"
    """The pin's level at a teach-in, "high" or "low"."""
    monitor_ms: int = LONGEST_WAIT_MS
    """The longest time from a stroke's end to its reject signal. A crimp is stored and sent after this time,
    or at the next stroke, so a shorter time makes the screen quicker. The output pins do not wait."""
    pull: Literal["down", "up"] = "down"
    """Where an open contact leaves each pin: "down" for contacts to 3.3 V, and "up" for contacts to ground.
    With a contact that opens at a reject, a wire that is off cannot pass for good crimps."""

    def __post_init__(self) -> None:
        if not 1 <= self.monitor_ms <= LONGEST_WAIT_MS:
            raise RefusalError(
                "bad_setting",
                "{key} is {given}. Give 1 to {most}.",
                key="monitor_ms",
                given=self.monitor_ms,
                most=LONGEST_WAIT_MS,
            )

    @property
    def pins(self) -> dict[str, int]:
        """By the name of the input."""
        keys = [field.name for field in fields(self) if field.name.endswith("_pin")]
        return {key.removesuffix("_pin"): pin for key in keys if (pin := getattr(self, key)) is not None}

    @property
    def command_pins(self) -> dict[str, int]:
        return {name: pin for name, pin in self.pins.items() if name in COMMANDS}

    @property
    def monitor_pins(self) -> dict[str, int]:
        return {name: pin for name, pin in self.pins.items() if name not in COMMANDS}

    def is_active_high(self, name: str) -> bool:
        return getattr(self, f"{name}_active") == "high"

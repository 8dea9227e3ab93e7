"""Every setting of a station."""

import ipaddress
import json
import math
import os
import socket
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from crimpwatch_edge import config_file
from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_edge.journal import JournalSettings
from crimpwatch_edge.outputs import OutputSettings, check_pins
from crimpwatch_edge.sources import pins_of
from crimpwatch_shared.budget import checked_rate
from crimpwatch_shared.mqtt.settings import BrokerSettings, check_station
from crimpwatch_shared.newtons import LEAST_SCALE, MOST_SCALE
from crimpwatch_shared.trigger import MIN_RATE_HZ
from crimpwatch_shared.web.settings import PageSettings, listen_address
from crimpwatch_shared.words import RefusalError

MAX_RATE_HZ = 1_000_000
PULLED_UP = (2, 3)
"""The I2C pins. They cannot be inputs that are pulled down."""


@dataclass(frozen=True)
class PilotSettings:
    """The line [pilot] alone makes the station a pilot, which teaches itself and waits for nobody.
    It may have no output pins and no Modbus, and none of its set-ups is ever used in production."""


@dataclass(frozen=True)
class ModbusSettings:
    """A Modbus TCP server for the machine's PLC. Like output pins, it makes a station that holds its press.
    Modbus has no login, so keep it on the machine's own network."""

    listen: str | None = None
    """HOST:PORT, such as "192.168.0.20:502", or a PORT on loopback. Unset, no server runs."""
    writers: tuple[str, ...] = ()
    """The IP addresses that may announce parts, and send an operator's commands. All others may only read."""

    def __post_init__(self) -> None:
        if self.listen is not None:
            self.address()
        for writer in self.writers:
            try:
                ipaddress.ip_address(writer)
            except ValueError:
                raise RefusalError(
                    "bad_setting",
                    'writers: "{given}" is not an IP address. List each PLC, as in ["192.168.0.10"].',
                    given=writer,
                ) from None

    def address(self) -> tuple[str, int]:
        return listen_address(self.listen or "")

    def may_write(self, address: str) -> bool:
        return ipaddress.ip_address(address) in map(ipaddress.ip_address, self.writers)


@dataclass(frozen=True)
class Config:
    """The settings of crimpwatch-edge, each shown at its default. Remove the # before one to change it.
    A flag overrides its setting. Paths are relative to this file, all but the one in source."""

    source: str | None = None
    """The sensor: "serial:PORT", "mcc118:CHANNEL", "mcc128:CHANNEL", "raw:PATH" or "sim".
    Of stacked HATs, "mcc128:0@1" is channel 0 of the board at address 1."""
    rate_hz: float | None = None
    """Samples a second. Needed for serial: and raw:. The HATs default to 50000, and sim to 10000."""
    input_range: tuple[float, ...] = ()
    """The lowest and the highest value that the converter gives, such as [0, 4095], for the advice on gain.
    The HATs and sim default to [-10, 10]."""
    newtons_per_unit: float | None = None
    """The sensor's scale: newtons for each volt, or for each count of a serial sensor. With it, forces are
    also given in newtons. No verdict depends on it. Change it whenever you change the gain."""
    station: str | None = None
    """This press's name in topics and messages. Unset, it is the host's name."""
    state: Path | None = None
    """The directory of the journal and the jobs. Unset, it is systemd's state directory, or else
    ~/.local/state/crimpwatch."""
    model: Path | None = None
    """The .onnx model of each job that has none of its own."""
    built_in_model: bool = True
    """Let the built-in model judge each job that has no other. If false, the reference judges it alone."""
    false_reject_rate: float | None = None
    """A ceiling on the share of good crimps rejected. Unset, it is the model's, or 0.002 without one."""
    outputs: OutputSettings = field(default_factory=OutputSettings)
    inputs: InputSettings = field(default_factory=InputSettings)
    modbus: ModbusSettings = field(default_factory=ModbusSettings)
    broker: BrokerSettings = field(default_factory=BrokerSettings)
    journal: JournalSettings = field(default_factory=JournalSettings)
    screen: PageSettings = field(default_factory=PageSettings)
    pilot: PilotSettings | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None and not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            raise RefusalError(
                "bad_setting",
                "The sample rate is {given}. Give {least} to {most} Hz.",
                given=self.rate_hz,
                least=MIN_RATE_HZ,
                most=MAX_RATE_HZ,
            )
        if (ends := self.input_range) and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
            raise RefusalError(
                "bad_setting", "input_range takes the lowest value and then the highest, as in [0, 4095]."
            )
        if self.newtons_per_unit is not None and not LEAST_SCALE <= self.newtons_per_unit <= MOST_SCALE:
            raise RefusalError(
                "bad_setting",
                "newtons_per_unit is {given}. Give {least} to {most:,}, with no sign, also if force lowers "
                "the signal.",
                given=self.newtons_per_unit,
                least=LEAST_SCALE,
                most=MOST_SCALE,
            )
        if self.false_reject_rate is not None:
            checked_rate(self.false_reject_rate)
        if self.station is not None:
            check_station(self.station)
        if self.pilot and self.outputs.driven:
            raise RefusalError(
                "bad_setting",
                "A pilot teaches itself, so no press may obey it. Remove [pilot], or from [outputs]: {keys}.",
                keys=[key for key in self.outputs.pins if key != "cycle_pin"],
            )
        if self.pilot and self.modbus.listen:
            raise RefusalError(
                "bad_setting", "A pilot teaches itself, so no PLC may obey it. Remove [pilot], or Modbus."
            )
        check_pins(self.pins)
        for key, pin in self.pins.items():
            if pin in PULLED_UP and (key == "cycle_pin" or self.inputs.pull == "down"):
                raise RefusalError(
                    "bad_setting",
                    "{key} is GPIO {pin}, which a resistor on the board pulls up. Choose another pin.",
                    key=key,
                    pin=pin,
                )
        for key, pin in self.pins.items():
            if self.source and pin in pins_of(self.source):
                raise RefusalError(
                    "bad_setting",
                    "{key}: {source} uses GPIO {pin} itself. Choose another pin.",
                    key=key,
                    source=self.source,
                    pin=pin,
                )

    def flat(self) -> dict[str, Any]:
        """Each setting as JSON holds it, under a name such as `outputs.good_pin`. No setting is a secret."""
        flat: dict[str, Any] = {}
        # Without asdict, msgspec leaves out the defaults of a section that it has read from a file.
        for name, value in msgspec.to_builtins(asdict(self), enc_hook=str).items():
            has_keys = isinstance(value, dict) and value
            flat |= {f"{name}.{key}": value[key] for key in value} if has_keys else {name: value}
        return json.loads(json.dumps(flat))  # Tuples become lists, as they will be once stored.

    @property
    def pins(self) -> dict[str, int]:
        """All that are set, by their keys."""
        return self.outputs.pins | {f"{name}_pin": pin for name, pin in self.inputs.pins.items()}

    @property
    def driven(self) -> bool:
        """Whether a press obeys this station."""
        return self.outputs.driven or self.modbus.listen is not None

    @property
    def station_name(self) -> str:
        return self.station or check_station(socket.gethostname())

    @property
    def state_directory(self) -> Path:
        return self.state or Path(
            os.environ.get("STATE_DIRECTORY") or Path.home() / ".local/state/crimpwatch"
        )

    @property
    def source_name(self) -> str:
        if self.source is None:
            raise RefusalError(
                "bad_setting", "No source is set. Give --source, such as sim, or set source in the config."
            )
        return self.source


def load(
    path: Path | None,
    broker: str | None = None,
    screen: str | None = None,
    modbus: str | None = None,
    **flags: Any,
) -> Config:
    """The file's settings, overridden by each flag that is not None."""
    config = config_file.read(path, Config) if path else Config()
    if broker is not None:
        config = replace(config, broker=replace(config.broker, url=broker))
    if screen is not None:
        config = replace(config, screen=replace(config.screen, listen=screen))
    if modbus is not None:
        config = replace(config, modbus=replace(config.modbus, listen=modbus))
    return replace(config, **{key: value for key, value in flags.items() if value is not None})

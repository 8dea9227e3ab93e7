"""Several presses on one computer. Each has a config in one folder: `edge@NAME.toml`, or `edge.toml`.

A board, a pin or a port is locked only while its agent runs, so a second agent with the same one would take
it at the first one's restart, and watch the wrong press. That is why the configs are compared.
"""

import logging
import os
import socket
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crimpwatch_edge import config
from crimpwatch_edge.config import Config
from crimpwatch_edge.sources import device_of, pins_of
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.words import RefusalError

STATE = Path("/var/lib/crimpwatch")
"""That of crimpwatch-edge.service. An instance of the template has its own beside it, with `@NAME`."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Press:
    """As the screen knows it."""

    name: str
    port: int | None = None
    """Of its screen. None if its config is refused."""
    tls: bool = False
    own: bool = False


def load(path: Path | None, **flags: Any) -> Config:
    """As `config.load`, but `edge@NAME.toml` has a name and a state directory of its own by default."""
    loaded = config.load(path, **flags)
    if not (path and path.match("edge@?*.toml")):
        return loaded
    name = path.stem.removeprefix("edge@")
    return replace(
        loaded,
        station=loaded.station or f"{socket.gethostname()}-{name}",
        state=loaded.state or Path(f"{STATE}@{name}"),
    )


def load_with_others(path: Path | None, **flags: Any) -> tuple[Config, list[Press]]:
    """Refuses a config that shares something with another press's. Also gives all that have a screen."""
    own = load(path, **flags)
    files = sorted([*path.parent.glob("edge.toml"), *path.parent.glob("edge@?*.toml")]) if path else []
    if path not in files or own.source is None:
        return own, []
    presses = []
    for file in files:
        try:
            other = own if file == path else _as_its_service_has_it(file)
        except InputError as error:
            # It cannot start, and its fault must not keep this press from starting too.
            log.warning("The other press's config is refused: %s", error)
            presses.append(Press(file.stem.removeprefix("edge@")))
            device_of(own.source)  # Beside that press too, this one must name its board.
            continue
        if other is None:
            continue
        if other is not own and (shared := _shared(own, other)):
            raise RefusalError(
                "bad_config",
                "{file} and {other} both use {shared}. Give each press its own.",
                file=path,
                other=file,
                shared=shared,
            )
        if other.screen.listen:
            tls = other.screen.cert_file is not None
            presses.append(Press(other.station_name, other.screen.address()[1], tls, other is own))
    return own, presses


def _as_its_service_has_it(file: Path) -> Config | None:
    """None for one with no source, which is no press yet."""
    other = load(file)
    if other.source is None:
        return None
    _ports(other)  # Each may refuse it, and that must not pass for a fault of this press.
    device_of(other.source)
    return replace(other, state=other.state or STATE)


def _shared(one: Config, other: Config) -> list[str]:
    """In the words of the config, which need no translation."""
    shared = []
    if (device := device_of(one.source_name)) and device == device_of(other.source_name):
        shared.append(device)
    if one.station_name == other.station_name:
        shared.append(f'station = "{one.station_name}"')
    if os.path.realpath(one.state_directory) == os.path.realpath(other.state_directory):
        shared.append(f'state = "{one.state_directory}"')
    # Stacked HATs share their own pins, but an MCC 128 takes two that an MCC 118 leaves free.
    mine, theirs = {*one.pins.values()}, {*other.pins.values()}
    pins = mine & {*theirs, *pins_of(other.source_name)} | theirs & {*pins_of(one.source_name)}
    shared += [f"GPIO {pin}" for pin in sorted(pins)]
    # Whatever the host, since the panel tells the presses' screens apart by their ports.
    return shared + [f"TCP {port}" for port in sorted(_ports(one) & _ports(other) - {0})]


def _ports(press: Config) -> set[int]:
    return {server.address()[1] for server in (press.screen, press.modbus) if server.listen}

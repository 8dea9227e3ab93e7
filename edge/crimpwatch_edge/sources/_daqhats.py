"""A continuous scan of one channel, which the MCC 118 and MCC 128 do alike."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from crimpwatch_edge.sources import (
    IN_USE,
    NOTHING,
    SILENT_S,
    Gap,
    Outage,
    Readings,
    Source,
    opened,
    until_retry,
)
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.words import RefusalError

CHANNELS = 8
ADDRESSES = 8
MAX_RATE_HZ = 100_000
DEFAULT_RATE_HZ = 50_000
"""The library fetches 256 samples at a time, so a slow scan delays the verdict."""
RANGE_V = (-10.0, 10.0)
BUFFER_S = 2
"""As long as the judging loop may stall before that is a fault of its own."""
ALL_AVAILABLE = -1
SPI_PINS = (8, 9, 10, 11)
ADDRESS_PINS = (12, 13, 26)
SPI_DEVICE = Path("/dev/spidev0.0")
CLAIM = "crimpwatch-hat"

log = logging.getLogger(__name__)


def _parsed(kind: str, place: str) -> tuple[int, int | None]:
    """The channel and the board's address, from `CHANNEL` or `CHANNEL@ADDRESS`."""
    channel, at, address = place.partition("@")
    if channel not in map(str, range(CHANNELS)):
        raise InputError(f"{kind}:{place}: the channel must be 0 to {CHANNELS - 1}, as in {kind}:0.")
    if at and address not in map(str, range(ADDRESSES)):
        raise RefusalError(
            "bad_setting",
            "{source}: the board's address must be 0 to {most}, as in {example}.",
            source=f"{kind}:{place}",
            most=ADDRESSES - 1,
            example=f"{kind}:{channel}@1",
        )
    return int(channel), int(address) if at else None


def hat_device(kind: str, place: str) -> str:
    """The first board of a kind is the other press's once this press's own has gone."""
    _, address = _parsed(kind, place)
    if address is None:
        raise RefusalError(
            "bad_setting",
            "{source} could become the other press's board. Add its address, as in {example}.",
            source=f"{kind}:{place}",
            example=f"{kind}:{place}@0",
        )
    return f"HAT {address}"


def find_hat(kind: str, place: str, rate_hz: float | None) -> tuple[ModuleType, int]:
    """The library, and the board's address: with none given, that of the first such board.

    The list comes from files, so no board is spoken to.
    """
    name, (_, address) = f"{kind}:{place}", _parsed(kind, place)
    if rate_hz and rate_hz > MAX_RATE_HZ:
        raise InputError(f"{name}: the board scans at most {MAX_RATE_HZ:,} samples a second. Lower the rate.")
    try:
        import daqhats
    except ImportError:
        raise InputError(
            f"{name} needs the daqhats library. Install it from https://github.com/mccdaq/daqhats, and then "
            f"its Python package: sudo {sys.prefix}/bin/pip install daqhats."
        ) from None
    # The list is also empty when the C library is missing.
    boards = daqhats.hat_list(filter_by_id=daqhats.HatIDs[f"MCC_{kind.removeprefix('mcc')}"])
    addresses = [board.address for board in boards]
    if address is None and addresses:
        if addresses != [0]:
            log.warning("%s is taken to mean %s@%d. Write that, to be sure of it.", name, name, addresses[0])
        return daqhats, addresses[0]
    if address is not None and address in addresses:
        return daqhats, address
    if others := daqhats.hat_list(filter_by_id=daqhats.HatIDs.ANY):
        raise RefusalError(
            "bad_setting",
            "{source}: no such board is among those found: {boards}. Correct the source, or set the board's "
            "jumpers and run `sudo daqhats_read_eeproms`.",
            source=name,
            boards=[f"{board.product_name} @{board.address}" for board in others],
        )
    raise InputError(f"{name}: no such board was found. Seat it, and run daqhats_list_boards.")


def connect_hat(
    kind: str,
    place: str,
    rate_hz: float | None,
    open_board: Callable[[ModuleType, int], Any],
) -> Source:
    daqhats, address = find_hat(kind, place, rate_hz)
    channel, _ = _parsed(kind, place)
    name, rate_hz = f"{kind}:{place}", rate_hz or DEFAULT_RATE_HZ
    with ExitStack() as on_failure:
        claim = on_failure.enter_context(_claim(name, address))
        try:
            board = open_board(daqhats, address)
            actual_hz = board.a_in_scan_actual_rate(1, rate_hz)
        except _errors(daqhats) as error:
            raise InputError(f"{name}: {error} {_advice()}") from error
        on_failure.pop_all()
    readings = opened(_readings(daqhats, board, claim, name, 1 << channel, rate_hz))
    return Source(actual_hz, readings, sensor=True, input_range=RANGE_V)


def _claim(name: str, address: int) -> socket.socket:
    """daqhats lets a second process open a board, and so stop the first one's scan.

    The name of an abstract socket is a lock that all users share, and that no crash leaves behind.
    """
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0{CLAIM}-{address}")
    except OSError:
        claim.close()
        raise InputError(f"{name}: {IN_USE}.") from None
    return claim


def _errors(daqhats: ModuleType) -> tuple[type[Exception], ...]:
    """The library takes some garbled replies for a bad parameter, which is a ValueError."""
    return daqhats.HatError, ValueError


def _advice() -> str:
    """A board is listed from a copy of its EEPROM, so also when it cannot be reached."""
    if not SPI_DEVICE.exists():
        return "SPI is off. Run `sudo raspi-config nonint do_spi 0`, and reboot."
    if not os.access(SPI_DEVICE, os.R_OK | os.W_OK):
        return f"This user may not open {SPI_DEVICE}. Join the spi group."
    return "Seat the board, remove other SPI devices, and run `sudo daqhats_read_eeproms`."


def _readings(
    daqhats: ModuleType, board: Any, claim: socket.socket, name: str, mask: int, rate_hz: float
) -> Readings:
    with claim:
        yield NOTHING
        while True:
            try:
                with _scanning(daqhats, board, mask, rate_hz):
                    yield from _scan(board, name)
            except _errors(daqhats) as error:
                yield from until_retry(Outage(f"{name} does not answer: {error}"))


@contextmanager
def _scanning(daqhats: ModuleType, board: Any, mask: int, rate_hz: float) -> Iterator[None]:
    try:
        board.a_in_scan_stop()  # The board of an agent that was killed goes on scanning.
        board.a_in_scan_start(mask, int(BUFFER_S * rate_hz), rate_hz, daqhats.OptionFlags.CONTINUOUS)
        yield
    finally:
        # A board that does not answer must still have its scan freed, or none can start again.
        for end in board.a_in_scan_stop, board.a_in_scan_cleanup:
            with suppress(*_errors(daqhats)):
                end()


def _scan(board: Any, name: str) -> Readings:
    """Ends when the scan has. An overrun raises nothing: it is only a flag on the read."""
    heard = time.monotonic()
    while True:
        read = board.a_in_scan_read_numpy(ALL_AVAILABLE, 0)
        if read.hardware_overrun or read.buffer_overrun:
            # The data is dropped: after a buffer overrun, new samples have overwritten old ones.
            yield Gap(f"{name} had a {'hardware' if read.hardware_overrun else 'buffer'} overrun")
            return
        if len(read.data):
            heard = time.monotonic()
            yield read.data.astype("float32")  # finer than any of the converters, in half the memory
        elif time.monotonic() - heard > SILENT_S:
            yield Outage(f"{name} sends no samples")
            return
        yield NOTHING

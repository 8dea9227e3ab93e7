"""A continuous scan of one channel, which the MCC 118 and MCC 128 do alike."""

import time
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from crimpwatch_edge.sources import NOTHING, SILENT_S, Gap, Outage, Readings, Source, until_retry
from crimpwatch_shared.errors import InputError

CHANNELS = 8
MAX_RATE_HZ = 100_000
# The library fetches 256 samples at a time, so a slow scan delays the verdict.
DEFAULT_RATE_HZ = 50_000
BUFFER_S = 2
ALL_AVAILABLE = -1
SPI_PINS = (8, 9, 10, 11)
ADDRESS_PINS = (12, 13, 26)


def connect_hat(
    kind: str,
    channel: str,
    rate_hz: float | None,
    open_board: Callable[[ModuleType, int], Any],
    pins: tuple[int, ...] = (),
) -> Source:
    name = f"{kind}:{channel}"
    if channel not in map(str, range(CHANNELS)):
        raise InputError(f"{name}: the channel must be 0 to {CHANNELS - 1}, as in {kind}:0.")
    rate_hz = rate_hz or DEFAULT_RATE_HZ
    if rate_hz > MAX_RATE_HZ:
        raise InputError(f"{name}: the board scans at most {MAX_RATE_HZ:,} samples a second. Lower the rate.")
    try:
        import daqhats
    except ImportError:
        raise InputError(
            f"{name} needs the daqhats library. Install it from https://github.com/mccdaq/daqhats."
        ) from None
    # The list is also empty when the C library is missing.
    boards = daqhats.hat_list(filter_by_id=daqhats.HatIDs[f"MCC_{kind.removeprefix('mcc')}"])
    if not boards:
        raise InputError(f"{name}: no such board was found. Seat it, and run daqhats_list_boards.")
    try:
        board = open_board(daqhats, boards[0].address)
        actual_hz = board.a_in_scan_actual_rate(1, rate_hz)
    except daqhats.HatError as error:
        raise InputError(f"{name}: {error} Stop whatever else uses the board.") from error
    readings = _readings(daqhats, board, name, 1 << int(channel), rate_hz)
    return Source(actual_hz, readings, sensor=True, pins=(*SPI_PINS, *ADDRESS_PINS, *pins))


def _readings(daqhats: ModuleType, board: Any, name: str, mask: int, rate_hz: float) -> Readings:
    while True:
        try:
            try:
                board.a_in_scan_start(mask, int(BUFFER_S * rate_hz), rate_hz, daqhats.OptionFlags.CONTINUOUS)
                yield from _scan(board, name)
            finally:
                # A board that does not answer must still have its scan freed, or none can start again.
                with suppress(daqhats.HatError):
                    board.a_in_scan_stop()
                board.a_in_scan_cleanup()
        except daqhats.HatError as error:
            yield from until_retry(Outage(f"{name} does not answer: {error}"))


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
            yield read.data
        elif time.monotonic() - heard > SILENT_S:
            yield Outage(f"{name} sends no samples")
            return
        yield NOTHING

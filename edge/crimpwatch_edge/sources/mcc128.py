"""`mcc128:CHANNEL[@ADDRESS]`: a 16-bit MCC 128 HAT, single-ended, from -10 to 10 V."""

from types import ModuleType
from typing import Any

from crimpwatch_edge.sources import Source
from crimpwatch_edge.sources._daqhats import ADDRESS_PINS, SPI_PINS, connect_hat, find_hat, hat_device

SENSOR = True
PINS = (*SPI_PINS, *ADDRESS_PINS, 16, 20)


def check(place: str, rate_hz: float | None) -> None:
    find_hat("mcc128", place, rate_hz)


def device(place: str) -> str:
    return hat_device("mcc128", place)


def connect(place: str, rate_hz: float | None) -> Source:
    return connect_hat("mcc128", place, rate_hz, _open_board)


def _open_board(daqhats: ModuleType, address: int) -> Any:
    board = daqhats.mcc128(address)
    board.a_in_mode_write(daqhats.AnalogInputMode.SE)
    board.a_in_range_write(daqhats.AnalogInputRange.BIP_10V)
    return board

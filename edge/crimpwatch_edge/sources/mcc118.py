"""`mcc118:CHANNEL[@ADDRESS]`: a 12-bit MCC 118 HAT, single-ended, from -10 to 10 V."""

from crimpwatch_edge.sources import Source
from crimpwatch_edge.sources._daqhats import ADDRESS_PINS, SPI_PINS, connect_hat, find_hat, hat_device

SENSOR = True
PINS = (*SPI_PINS, *ADDRESS_PINS)


def check(place: str, rate_hz: float | None) -> None:
    find_hat("mcc118", place, rate_hz)


def device(place: str) -> str:
    return hat_device("mcc118", place)


def connect(place: str, rate_hz: float | None) -> Source:
    return connect_hat("mcc118", place, rate_hz, lambda daqhats, address: daqhats.mcc118(address))

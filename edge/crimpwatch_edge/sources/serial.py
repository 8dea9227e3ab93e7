"""`serial:PORT[@BAUD]`: one sample a line of text, `value` or `counter,value`."""

import errno
import os
import termios
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import serial

from crimpwatch_edge.sources import (
    IN_USE,
    NOTHING,
    SILENT_S,
    Gap,
    Outage,
    Readings,
    Source,
    stated_rate,
    until_retry,
)
from crimpwatch_shared.errors import InputError

SENSOR = True
DEFAULT_BAUD = 921_600
MAX_BAUD = MOST_LOST = 2**31
"""The system takes a baud rate as 32 bits with a sign. A counter that jumps further has run backward."""
MAX_LINE_BYTES, SHOWN_BYTES = 80, 20
"""No counter and value take more; of a line that is no sample, the message shows its beginning."""
READ_BYTES = 2048
"""A terminal hands over no more than 4 kB at once, so a full read means that more is waiting."""
REOPEN_S = 4.0
"""Long enough for a board that restarts whenever its port is opened."""
COUNTER_PERIODS = (2**8, 2**15, 2**16, 2**31, 2**32)
"""Where a counter may wrap: to zero, or with a sign to its lowest value."""
STABLE_NAMES = Path("/dev/serial/by-id")
NO_SAMPLES = np.empty(0)
"""Unlike NOTHING, it does not let the reader sleep."""
FIRST_COUNT_S, COUNT_S = 1.0, 5.0
"""Samples are counted for so long before the first is passed on, and then again and again."""
RATE_TOLERANCE = 0.05
"""A microcontroller without a crystal keeps time to about 2%."""
BURST_S = 0.15
"""Samples come in bursts, so a count may be short or over by those of so long."""


def check(address: str, rate_hz: float | None) -> tuple[str, int, float]:
    """The port, its baud rate and the sample rate. The port may be plugged in later."""
    port, _, baud = address.partition("@")
    if not port or (baud and not (baud.isdecimal() and 0 < int(baud) < MAX_BAUD)):
        raise InputError(
            f"serial:{address}: write serial:PORT or serial:PORT@BAUD, as in serial:/dev/ttyACM0."
        )
    return port, int(baud or DEFAULT_BAUD), stated_rate("serial", rate_hz)


def device(address: str) -> str:
    return os.path.realpath(address.partition("@")[0])


def connect(address: str, rate_hz: float | None) -> Source:
    port, baud, rate_hz = check(address, rate_hz)
    return Source(rate_hz, at_rate(_readings(port, baud), rate_hz), sensor=True)


def at_rate(readings: Readings, rate_hz: float) -> Readings:
    """Passes samples on only while they come at the stated rate, by which hum and strokes are timed."""
    since: float | None = None
    waiting: list[np.ndarray | Gap] | None = []  # until the first count is in
    count, wrong, is_fresh = 0, None, False
    with closing(readings):
        for reading in readings:
            if isinstance(reading, Outage):
                since, waiting, count, wrong = None, [], 0, None
            elif reading is not NOTHING:
                count, is_fresh = count + (reading.lost if isinstance(reading, Gap) else len(reading)), True
                if waiting is not None:
                    waiting.append(reading)
                    yield NO_SAMPLES
                    continue
            elif is_fresh:  # Time is taken when samples have just come, and none are left in the port.
                now, is_fresh = time.monotonic(), False
                if since is None:
                    since, count = now, 0
                elif now - since >= (COUNT_S if waiting is None else FIRST_COUNT_S):
                    wrong = _wrong_rate(count, now - since, rate_hz)
                    yield from () if wrong else waiting or ()
                    since, waiting, count = now, None, 0
            yield wrong or reading


def _wrong_rate(count: int, seconds: float, rate_hz: float) -> Outage | None:
    if abs(count / rate_hz - seconds) <= RATE_TOLERANCE * seconds + BURST_S:
        return None
    measured_hz = float(f"{count / seconds:.2g}")
    return Outage(f"about {measured_hz:g} samples a second come from the port, not {rate_hz:g}: set the rate")


class Lines:
    """Turns a port's bytes into samples, and finds where some are missing."""

    def __init__(self) -> None:
        self._rest = b""
        self._whole = False  # The first line is often half a line.
        self._fields = 0
        self._counter: int | None = None

    def feed(self, data: bytes) -> Iterator[np.ndarray | Gap]:
        *lines, rest = (self._rest + data).replace(b"\r", b"\n").split(b"\n")
        self._rest = rest[: MAX_LINE_BYTES + 1]
        if lines and not self._whole:
            lines, self._whole = lines[1:], True
        values: list[float] = []
        for line in filter(None, lines):
            value, gap = self._parse(line)
            if gap:
                yield np.array(values)
                yield gap
                values = []
            if value is not None:
                values.append(value)
        yield np.array(values)

    def _parse(self, line: bytes) -> tuple[float | None, Gap | None]:
        fields = line.split(b",")
        try:
            value = float(fields[-1])
            counter = int(fields[0]) if len(fields) == 2 else None
        except ValueError:
            return None, self._unreadable(line)
        if len(fields) > 2 or len(line) > MAX_LINE_BYTES or len(fields) < self._fields:
            return None, self._unreadable(line)
        last, self._counter, self._fields = self._counter, counter, len(fields)
        if last is None or counter is None or counter == last + 1:
            return value, None
        if last + 1 in COUNTER_PERIODS and counter in (0, -last - 1):
            return value, None
        lost = counter - last - 1
        return value, Gap(
            f"the sensor's counter went from {last} to {counter}", lost if 0 < lost < MOST_LOST else 0
        )

    def _unreadable(self, line: bytes) -> Gap | None:
        if not self._fields:
            return None  # A greeting or a header, before any sample.
        self._counter = None
        return Gap(f"the sensor sent {line[:SHOWN_BYTES]!r}, which is not a sample", 1)


def _readings(port: str, baud: int) -> Readings:
    while True:
        try:
            with serial.Serial(port, baud, timeout=0, exclusive=True) as device:
                port = _stable_name(port)
                yield from _listen(device, f"serial:{port}")
        except (OSError, ValueError, termios.error) as error:  # pyserial lets the last one through
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else "unplugged, or not a serial port"
            cause = IN_USE if number == errno.EWOULDBLOCK else cause
            yield from until_retry(Outage(f"serial:{port} is not available: {cause}"))


def _listen(device: serial.Serial, name: str) -> Readings:
    """Ends after a long silence, since a dead port can give nothing for ever without an error."""
    lines = Lines()
    silence = Outage(f"{name} sends no lines of `value` or `counter,value`; check its cable and baud rate")
    heard = time.monotonic()
    while True:
        asked, data = time.monotonic(), device.read(READ_BYTES)
        for reading in lines.feed(data):
            if isinstance(reading, Gap):
                yield reading
            elif len(reading):
                heard = time.monotonic()
                yield reading
        if asked - heard > SILENT_S:
            yield silence
        elif len(data) < READ_BYTES:
            yield NOTHING
        if asked - heard > REOPEN_S:
            return


def _stable_name(port: str) -> str:
    """A USB port that vanishes returns under another number, but keeps its name in /dev/serial/by-id."""
    return next(
        (str(link) for link in STABLE_NAMES.glob("*") if link.resolve() == Path(port).resolve()), port
    )

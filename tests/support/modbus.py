"""A PLC's side of Modbus, on Debian's libmodbus. Its addresses and codes are copied from the manual."""

import ctypes
import ctypes.util
import functools
import struct
from collections import namedtuple

import pytest

Registers = namedtuple(
    "Registers",
    "heartbeat permit seq verdict good recorded defect holds teach_in ticket answered answer good_crimps "
    "part defect_name refusal job order",
)
LAYOUT = struct.Struct(">HHIHHHHIHIIHI40s28s28s64s48s")
PART, COMMAND = 200, 300
NONE, OK, NOK, UNDECIDED, TEACH = range(5)
JUDGING, TEACHING, UNCONFIRMED, DOUBTFUL, TEACH_REFUSED = range(5)
UNDER_WAY, DONE, REFUSED = 1, 2, 3
ACTIONS = {"teach": 1, "confirm": 2, "acknowledge": 3, "job": 4, "batch": 5}
HOLDS = (
    *("starting", "sensor", "gap", "journal", "hang", "unclean_stop", "unconfirmed", "teach_refused"),
    *("reject", "shift", "drift", "batch_complete", "rejects_in_a_row", "challenge_failed", "challenge_due"),
    *("measurement_due", "measured_outside", "model"),
)
ILLEGAL_FUNCTION, ILLEGAL_ADDRESS, ILLEGAL_VALUE, HELD, BUSY, NO_SUCH_UNIT = 1, 2, 3, 4, 6, 11
_ERRNO_BASE = 112345678
"""libmodbus adds an exception's code to it."""


class RefusedError(Exception):
    """The server answered with this exception code."""


@functools.cache
def _library():
    name = ctypes.util.find_library("modbus") or pytest.skip("libmodbus is not installed")
    library = ctypes.CDLL(name, use_errno=True)
    library.modbus_new_tcp.restype = ctypes.c_void_p
    return library


def holds_of(registers):
    return {name for bit, name in enumerate(HOLDS) if registers.holds >> bit & 1}


def announcement(after_seq, part):
    return PART, struct.pack(">I40s", after_seq, part.encode())


def command(ticket, action, *, job="", order="", quantity=0, quick=False):
    fields = ticket, ACTIONS[action], quick, quantity, order.encode(), job.encode()
    return COMMAND, struct.pack(">IHHI48s64s", *fields)


class Client:
    """It connects when it has to. A lost connection raises ConnectionError."""

    def __init__(self, port, unit=1, timeout_s=60):
        self._lib, self._connected = _library(), False
        self._context = ctypes.c_void_p(self._lib.modbus_new_tcp(b"127.0.0.1", port))
        self._lib.modbus_set_slave(self._context, unit)
        self._lib.modbus_set_response_timeout(self._context, timeout_s, 0)
        self._lib.modbus_set_byte_timeout(self._context, 0, 0)

    def read(self):
        values = LAYOUT.unpack(struct.pack(f">{LAYOUT.size // 2}H", *self.words(0, LAYOUT.size // 2)))
        return Registers(*(v.rstrip(b"\0").decode() if isinstance(v, bytes) else v for v in values))

    def words(self, address, count, function="modbus_read_input_registers"):
        words = (ctypes.c_uint16 * count)()
        self.call(function, address, count, words)
        return list(words)

    def write(self, address, data):
        count = len(data) // 2
        words = (ctypes.c_uint16 * count)(*struct.unpack(f">{count}H", data))
        self.call("modbus_write_registers", address, count, words)

    def call(self, function, *arguments):
        self._connected = self._connected or self._lib.modbus_connect(self._context) == 0
        if self._connected and getattr(self._lib, function)(self._context, *arguments) >= 0:
            return
        if 0 < (code := ctypes.get_errno() - _ERRNO_BASE) <= NO_SUCH_UNIT:
            raise RefusedError(code)
        self.hang_up()
        raise ConnectionError(function)

    def hang_up(self):
        self._lib.modbus_close(self._context)
        self._connected = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._lib.modbus_free(self._context)

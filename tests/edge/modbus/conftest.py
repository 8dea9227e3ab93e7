from contextlib import ExitStack

import pytest

from crimpwatch_edge.config import ModbusSettings
from crimpwatch_edge.outputs import OutputSettings
from tests.support import modbus
from tests.support.mosquitto import free_port, wait_until
from tests.support.rig import Rig, patient  # noqa: F401

NO_PINS = OutputSettings(cycle_ms=60_000)


class Station(Rig):
    """With no pins, and a PLC that is connected."""

    def __init__(self, folder, outputs=NO_PINS, writers=("127.0.0.1",), **settings):
        self.port = free_port()
        super().__init__(
            folder, outputs, modbus=ModbusSettings(f"127.0.0.1:{self.port}", writers), **settings
        )
        self.plc = self._parts.enter_context(modbus.Client(self.port))

    def sees(self, **wanted):
        """The registers, once they hold these values."""

        def read():
            seen = self.plc.read()
            return all(getattr(seen, name) == value for name, value in wanted.items()) and seen

        return wait_until(read)

    def announce(self, part):
        self.plc.write(*(write := modbus.announcement(self.sees(permit=1).seq, part)))
        return write

    def ask(self, action, **fields):
        """The code of the refusal, or "" if it was done."""
        self.settle()
        ticket = self.plc.read().ticket
        self.plc.write(*modbus.command(ticket, action, **fields))
        wait_until(lambda: self.plc.read().answer != modbus.UNDER_WAY)
        seen = self.plc.read()
        assert (seen.answered, seen.answer) == (ticket, modbus.REFUSED if seen.refusal else modbus.DONE)
        return seen.refusal

    def refused(self, address, data):
        """The exception's code."""
        with pytest.raises(modbus.RefusedError) as raised:
            self.plc.write(address, data)
        return raised.value.args[0]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a station, and first stops the one that it started before."""
    monkeypatch.setattr("crimpwatch_edge.modbus.plc.ANNOUNCE_S", 60)
    with ExitStack() as running:

        def started(**settings):
            running.close()
            return running.enter_context(Station(tmp_path, **settings))

        yield started


@pytest.fixture
def station(start):
    station = start().set_up()
    station.sees(permit=1)
    return station

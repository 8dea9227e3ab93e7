import random
import re
import socket
import struct
import subprocess
from contextlib import ExitStack, suppress

import pytest

from crimpwatch_edge import config
from crimpwatch_edge.modbus.server import MAX_CONNECTIONS
from crimpwatch_shared.errors import InputError
from tests.support import modbus
from tests.support.mosquitto import program, wait_until
from tests.support.rig import Rig


def frame(pdu, transaction=7):
    return struct.pack(">HHHB", transaction, 0, len(pdu) + 1, 1) + pdu


READ_SEQ = bytes.fromhex("04 0002 0002")
SEQ_IS_5 = bytes.fromhex("04 04 00000005")


def connect(station, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", station.port), 60, (source, 0))


def receive(connection, expected):
    with connection.makefile("rb") as answers:
        assert answers.read(len(expected)) == expected


def is_closed(connection):
    with suppress(ConnectionResetError):
        return not connection.recv(1)
    return True


def test_mbpoll_reads_the_first_registers_at_unit_1(station):
    station.crimp()
    station.sees(permit=1)
    line = [
        program("mbpoll"),
        "-1",
        "-0",
        "-a1",
        "-t3",
        "-r0",
        "-c5",
        "-o10",
        f"-p{station.port}",
        "127.0.0.1",
    ]
    out = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"\[\d\]:\s+(\d+)", out)[1:] == ["1", "0", "6", "1"]


def test_what_is_not_served_is_refused_by_its_exception(station):
    def code(function, *arguments):
        with pytest.raises(modbus.RefusedError) as raised:
            function(*arguments)
        return raised.value.args[0]

    assert station.plc.words(2, 2, "modbus_read_registers") == [0, 5]
    assert code(station.plc.words, 120, 3) == modbus.ILLEGAL_ADDRESS
    assert code(station.plc.call, "modbus_write_register", modbus.COMMAND, 1) == modbus.ILLEGAL_FUNCTION
    assert code(station.plc.call, "modbus_write_bit", 0, 1) == modbus.ILLEGAL_FUNCTION
    with modbus.Client(station.port, unit=2) as other:
        assert code(other.read) == modbus.NO_SUCH_UNIT


def test_requests_are_answered_in_order_however_they_are_cut(station):
    with connect(station) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in frame(READ_SEQ):
            connection.send(bytes([byte]))
        receive(connection, frame(SEQ_IS_5))
        numbers = range(65_500, 65_536)
        connection.sendall(b"".join(frame(READ_SEQ, number) for number in numbers))
        receive(connection, b"".join(frame(SEQ_IS_5, number) for number in numbers))


def test_each_malformed_request_gets_an_exception_and_the_next_one_its_answer(station, caplog):
    chance = random.Random(0)
    with connect(station) as connection, connection.makefile("rb") as answers:
        for function in [*range(256), *[1, 3, 4, 8, 15, 16, 20, 21, 22, 23, 24, 43] * 25]:
            connection.sendall(
                frame(bytes([function]) + chance.randbytes(chance.choice([0, 1, 3, 4, 5, 9, 99])))
            )
            assert answers.read(9)[:8] == frame(bytes([function | 0x80, 0]))[:8]
        connection.sendall(frame(READ_SEQ))
        assert answers.read(13) == frame(SEQ_IS_5)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize(
    "sent", [b"GET / HTTP/1.1\r\n\r\n", bytes(300), bytes.fromhex("0001 0000 ffff 0104")]
)
def test_a_client_that_speaks_no_modbus_is_hung_up_on(station, sent):
    with connect(station) as connection:
        connection.sendall(sent)
        assert is_closed(connection)
    station.sees(permit=1)


def test_a_client_that_floods_and_never_reads_keeps_no_verdict_from_the_plc(station):
    with connect(station) as deaf:
        deaf.setblocking(False)
        with pytest.raises(BlockingIOError):  # The server takes no more than it answers.
            for _ in range(10_000):
                deaf.send(frame(bytes.fromhex("04 0000 007a")) * 1000)
        station.announce("L-1")
        station.crimp()
        station.sees(verdict=modbus.OK, part="L-1")


def test_connections_that_a_plc_left_behind_give_way_to_its_new_one(station):
    with ExitStack() as left:
        for _ in range(MAX_CONNECTIONS):
            left.enter_context(connect(station))

        def is_served():
            with suppress(ConnectionError), modbus.Client(station.port) as new:
                return new.read()

        assert wait_until(is_served).seq == 5


def test_onlookers_cannot_take_the_plcs_place(station, monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.modbus.server.SILENT_S", 0)
    with ExitStack() as others:
        for _ in range(2 * MAX_CONNECTIONS):
            onlooker = others.enter_context(connect(station, "127.0.0.2"))
            onlooker.sendall(frame(READ_SEQ))
            receive(onlooker, frame(SEQ_IS_5))
        assert station.plc.read().seq == 5
        monkeypatch.setattr("crimpwatch_edge.modbus.server.SILENT_S", 600)
        assert is_closed(others.enter_context(connect(station, "127.0.0.2")))
        with modbus.Client(station.port) as second:
            assert second.read().seq == 5


def test_modbus_is_off_unless_asked_for():
    assert not config.load(None).driven
    assert config.load(None, modbus="5020").modbus.address() == ("127.0.0.1", 5020)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[modbus]\nlisten = "plc"', "not an address to listen on"),
        ('[modbus]\nlisten = ""', "not an address to listen on"),
        ('[modbus]\nwriters = ["plc.local"]', '"plc.local" is not an IP address'),
        ('[pilot]\n[modbus]\nlisten = "502"', "no PLC may obey it"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "edge.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        config.load(tmp_path / "edge.toml")


def test_a_port_that_is_taken_is_refused(station, tmp_path):
    (folder := tmp_path / "second").mkdir()
    taken = config.ModbusSettings(f"127.0.0.1:{station.port}")
    with pytest.raises(InputError, match=f"Cannot listen on 127.0.0.1:{station.port}"):
        Rig(folder, modbus=taken)

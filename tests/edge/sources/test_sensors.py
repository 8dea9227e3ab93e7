"""serial: on a pseudo-terminal, and the HATs on a double of their library."""

import os
import sys
import termios
import threading
import time
import tty
from collections import deque
from contextlib import closing
from enum import IntEnum
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crimpwatch_edge.cli.assembly import assembled
from crimpwatch_edge.cli.doctor import examine
from crimpwatch_edge.config import Config
from crimpwatch_edge.journal import changes
from crimpwatch_edge.outputs import OutputSettings
from crimpwatch_edge.sources import NOTHING, Gap, Outage, open_source
from crimpwatch_edge.sources.serial import Lines, at_rate
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import Judge
from crimpwatch_shared.mqtt.settings import BrokerSettings
from crimpwatch_shared.trigger import Trigger
from tests.support.mosquitto import free_port, wait_until
from tests.support.rig import GOOD, PERMIT, Rig, Signal, model_bytes, patient, pin, rises  # noqa: F401


def parsed(*pieces):
    lines = Lines()
    readings = [reading for piece in pieces for reading in lines.feed(piece)]
    return [item for r in readings for item in ([("gap", r.lost)] if isinstance(r, Gap) else r.tolist())]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b".25\n1.5\r\n-2e-1\n7", [1.5, -0.2]),
        (b"\nADC v1\ncounter,value\n1,5\n2, 6\n", [5, 6]),
        (b"\n1,5\n4,6\n", [5, ("gap", 2), 6]),
        (b"\n65535,5\n0,6\n", [5, 6]),
        (b"\n32767,5\n-32768,6\n", [5, 6]),
        (b"\n900,5\n0,6\n", [5, ("gap", 0), 6]),
        (b"\n1,5\n2,6.13,7\n4,8\n", [5, ("gap", 1), 8]),
        (b"\n1,5\n27\n3,8\n", [5, ("gap", 1), 8]),
        (b"\n5\n\xff\xfe\n6\n", [5, ("gap", 1), 6]),
        (b"\n5\n" + b"1" * 5000 + b"\n6\n", [5, ("gap", 1), 6]),
    ],
    ids=range(10),
)
@given(data=st.data())
def test_lines_give_their_samples_and_gaps_wherever_a_read_ends(text, expected, data):
    cut = data.draw(st.integers(0, len(text)))
    assert parsed(text[:cut], text[cut:]) == expected


class Port:
    """A converter that counts its lines, under a name that stays when it is plugged in again."""

    def __init__(self, folder):
        self.link, self.counter, self._device = folder / "tty", 0, None

    def plug(self):
        self._device, side = os.openpty()
        tty.setraw(side)
        self.link.symlink_to(os.ttyname(side))
        os.close(side)

    def await_reader(self):
        wait_until(lambda: termios.tcgetattr(self._device)[4] == termios.B921600)

    def unplug(self):
        self.link.unlink()
        os.close(self._device)

    def write(self, samples):
        lines = "".join(f"{self.counter + i},{value:.4f}\r\n" for i, value in enumerate(samples))
        self.counter += len(samples)
        with open(self._device, "wb", closefd=False) as device:
            device.write(lines.encode())

    def attach(self, rig):
        """Rest until the agent hears it: opening a port empties its buffer."""
        self.plug()
        self.await_reader()
        idle = Signal(1)  # However long this takes, the rig's crimps get the same noise.
        wait_until(
            lambda: self.write(idle.rest(0.05)) or not (rig.status.sensor_fault or "starting" in rig.holds)
        )
        self.write(rig.signal.rest())


@pytest.fixture
def any_rate(monkeypatch):
    """For a port that is written to as fast as it is read."""
    monkeypatch.setattr("crimpwatch_edge.sources.serial.at_rate", lambda readings, _: readings)


@pytest.fixture
def serial_rig(tmp_path, any_rate):
    port = Port(tmp_path)
    with Rig(tmp_path, source=f"serial:{port.link}", write=port.write) as rig:
        wait_until(lambda: "No such file" in rig.holds.get("sensor", ""))
        port.attach(rig)
        yield rig.set_up(), port
    port.unplug()


def test_a_sensor_that_is_plugged_in_late_needs_no_acknowledging(serial_rig):
    rig, _ = serial_rig
    assert rig.crimp()["verdict"] == "ok"
    rig.assert_released()


def test_samples_lost_in_a_stroke_reject_it_and_hold_the_press(serial_rig):
    rig, port = serial_rig
    samples = rig.signal.crimp()
    rig.send(samples[:1000])
    port.counter += 1
    assert rig.judge(samples[1001:])["verdict"] == "undecided"
    rig.assert_held("gap")
    assert "counter" in rig.holds["gap"]
    rig.release()
    assert [rig.crimp()["verdict"], len(rig.verdicts)] == ["ok", 7]


def test_an_unplugged_sensor_rejects_its_stroke_holds_and_comes_back(serial_rig):
    rig, port = serial_rig
    samples, trigger = rig.signal.crimp(), rig.agent._trigger
    rig.send(samples[:1020])
    wait_until(lambda: trigger.in_stroke)
    # Unplugging drops what is unread, and a stroke's first milliseconds alone are not yet a stroke.
    begun = trigger.position
    rig.send(samples[1020:1040])
    wait_until(lambda: trigger.position >= begun + 20)
    port.unplug()
    rig.assert_held("sensor")
    assert [message["verdict"] for message in rig.verdicts[5:]] == ["undecided"]
    assert "Still held" in rig.command("acknowledge").text
    port.attach(rig)
    rig.assert_held("sensor")
    rig.release()
    assert (rig.crimp()["verdict"], rises(GOOD)) == ("ok", 1)


def test_a_port_that_goes_silent_without_an_error_holds(serial_rig, monkeypatch):
    rig, _ = serial_rig
    monkeypatch.setattr("crimpwatch_edge.sources.serial.SILENT_S", 0.1)
    rig.assert_held("sensor")
    assert "sends no lines" in rig.holds["sensor"]


def test_a_port_that_is_unplugged_while_it_is_opened_is_an_outage(tmp_path, monkeypatch):
    def gone(*_):
        raise termios.error(5, "Input/output error")

    port = Port(tmp_path)
    port.plug()
    monkeypatch.setattr(termios, "tcflush", gone)
    with closing(open_source(f"serial:{port.link}", 2000).readings) as readings:
        assert "unplugged" in next(readings).text
    port.unplug()


def test_a_usb_port_is_found_again_under_another_number(tmp_path, monkeypatch, any_rate):
    (tmp_path / "by-id").mkdir()
    monkeypatch.setattr("crimpwatch_edge.sources.serial.STABLE_NAMES", tmp_path / "by-id")
    port = Port(tmp_path / "by-id")
    port.plug()
    (tmp_path / "ttyACM0").symlink_to(port.link.resolve())
    with closing(open_source(f"serial:{tmp_path}/ttyACM0", 2000).readings) as readings:
        next(readings)
        port.unplug()
        (tmp_path / "ttyACM0").unlink()
        assert isinstance(next(readings), Outage)
        port.plug()
        wait_until(lambda: not isinstance(next(readings), Outage))
        port.write([1, 2, 3])
        assert wait_until(lambda: next(readings).tolist()) == [2, 3]
    port.unplug()


def sent_at(monkeypatch, *rates_hz):
    """What is passed on of a port that is stated to give 2,000 a second, and gives each rate for a second."""
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=0.0)
    monkeypatch.setattr("crimpwatch_edge.sources.serial.time", clock)

    def port():
        for rate_hz in np.repeat(rates_hz, 10):
            clock.now += 0.1
            yield from (np.ones(rate_hz // 10), NOTHING)

    readings = list(at_rate(port(), 2000))
    samples = sum(len(reading) for reading in readings if not isinstance(reading, Outage))
    return samples, {reading.text for reading in readings if isinstance(reading, Outage)}, readings[-1]


@pytest.mark.parametrize("rate_hz", [1960, 2000, 2050])
def test_a_port_at_its_stated_rate_loses_no_sample_to_being_timed(monkeypatch, rate_hz):
    assert sent_at(monkeypatch, *[rate_hz] * 20)[:2] == (20 * rate_hz, set())


@pytest.mark.parametrize("rate_hz", [1000, 1500, 2500, 10_000])
def test_no_sample_of_a_port_at_another_rate_is_passed_on(monkeypatch, rate_hz):
    samples, (text,), _ = sent_at(monkeypatch, *[rate_hz] * 20)
    assert samples == 0
    assert f"about {rate_hz} samples a second" in text


def test_a_rate_that_goes_wrong_later_is_an_outage_while_it_lasts(monkeypatch):
    assert isinstance(sent_at(monkeypatch, *[2000] * 5, *[1800] * 10)[2], Outage)
    assert sent_at(monkeypatch, *[2000] * 5, *[1800] * 10, *[2000] * 10)[2] is NOTHING


def test_the_press_is_never_permitted_on_a_port_at_another_rate(tmp_path):
    port = Port(tmp_path)
    port.plug()
    with Rig(tmp_path, source=f"serial:{port.link}", write=port.write) as rig:
        port.await_reader()
        # A few samples at each poll are far fewer than the stated 2,000 a second.
        wait_until(lambda: port.write(rig.signal.rest(0.001)) or "not 2000" in rig.holds.get("sensor", ""))
        assert rises(PERMIT) == 0
    port.unplug()


class HatError(Exception):
    pass


class Board:
    """Keeps to daqhats: batches of 256, an overrun that ends the scan and is only a flag on the read,
    and no new scan before the old one is cleaned up."""

    error = HatError

    def __init__(self):
        self.batches, self.calls, self.waiting = deque(), [], np.empty(0)
        self.active, self.answers, self.overrun = False, True, None

    def write(self, samples):
        self.waiting = np.concatenate([self.waiting, samples])
        while len(self.waiting) >= 256:
            self.batches.append(self.waiting[:256])
            self.waiting = self.waiting[256:]

    def a_in_mode_write(self, mode):
        self._answer()
        self.calls.append(("mode", mode))

    def a_in_range_write(self, a_in_range):
        self.calls.append(("range", a_in_range))

    def a_in_scan_actual_rate(self, channel_count, sample_rate_per_channel):
        return 16e6 / round(16e6 / (channel_count * sample_rate_per_channel))

    def a_in_scan_start(self, channel_mask, samples_per_channel, sample_rate_per_channel, options):
        self._answer()
        assert not self.active, "A scan is already active."
        assert options == 0x10 and isinstance(samples_per_channel, int)
        self.active, self.overrun = True, None
        self.calls.append(("start", channel_mask))

    def a_in_scan_read_numpy(self, samples_per_channel, timeout):
        self._answer()
        assert self.active and samples_per_channel < 0
        overrun = self.overrun
        data = [self.batches.popleft() for _ in range(len(self.batches))]
        flags = {"hardware_overrun": overrun == "hardware", "buffer_overrun": overrun == "buffer"}
        return SimpleNamespace(running=not overrun, data=np.concatenate([[], *data]), **flags)

    def a_in_scan_stop(self):
        self._answer()

    def a_in_scan_cleanup(self):
        self.active = False
        self._answer()

    def _answer(self):
        if not self.answers:
            raise self.error("Addr 3: Incorrect response.")


@pytest.fixture
def board(monkeypatch):
    board, ids = Board(), IntEnum("HatIDs", {"MCC_118": 0x142, "MCC_128": 0x146})
    library = SimpleNamespace(
        HatError=HatError,
        HatIDs=ids,
        OptionFlags=SimpleNamespace(CONTINUOUS=0x10),
        AnalogInputMode=SimpleNamespace(SE=0),
        AnalogInputRange=SimpleNamespace(BIP_10V=0),
        hat_list=lambda filter_by_id: [SimpleNamespace(address=3, id=ids(filter_by_id))],
        mcc118={3: board}.get,
        mcc128={3: board}.get,
    )
    monkeypatch.setitem(sys.modules, "daqhats", library)
    monkeypatch.setattr("crimpwatch_edge.sources._daqhats.CLAIM", f"crimpwatch-test-{os.getpid()}")
    monkeypatch.setattr("crimpwatch_edge.sources._daqhats.SILENT_S", 600)
    return board


@pytest.mark.parametrize(("kind", "set_up"), [("mcc118", []), ("mcc128", [("mode", 0), ("range", 0)])])
def test_a_hat_scans_its_channel_at_the_rate_that_its_clock_allows(board, kind, set_up):
    source = open_source(f"{kind}:5", 30_000)
    with closing(source.readings):
        board.write(np.arange(600.0))
        assert next(source.readings).tolist() == list(range(512))
    assert source.rate_hz == pytest.approx(30_018.76)
    assert (board.calls, board.active) == ([*set_up, ("start", 0b100000)], False)


@pytest.mark.parametrize("overrun", ["hardware", "buffer"])
def test_an_overrun_rejects_its_stroke_holds_and_restarts_the_scan(tmp_path, board, overrun):
    with Rig(tmp_path, source="mcc118:0", write=board.write) as rig:
        rig.set_up().send(rig.signal.crimp()[: 1024 - len(board.waiting)])
        wait_until(lambda: rig.agent._trigger.in_stroke)
        board.overrun = overrun
        rig.assert_held("gap")
        assert f"{overrun} overrun" in rig.holds["gap"]
        assert [message["verdict"] for message in rig.verdicts[5:]] == ["undecided"]
        rig.release()
        assert rig.crimp()["verdict"] == "ok"
    assert board.calls == [("start", 1)] * 2


def findings(**settings):
    return {part: (grade, text) for part, grade, text in examine(Config(**settings))}


def test_doctor_leaves_the_hat_of_an_agent_that_it_cannot_find_alone(tmp_path, board):
    with Rig(tmp_path, source="mcc128:0", write=board.write) as rig:
        rig.set_up()
        calls = list(board.calls)
        grade, text = findings(source="mcc128:1", state=tmp_path / "elsewhere")["sensor"]
        assert (grade, board.calls, board.active) == ("FAIL", calls, True)
        assert "--state" in text
        assert rig.crimp()["verdict"] == "ok"
    open_source("mcc128:0", None).readings.close()


def test_doctor_takes_no_samples_from_the_fifo_of_an_agent_that_it_cannot_find(tmp_path):
    with Rig(tmp_path):
        settings = {"source": f"raw:{tmp_path}/fifo", "rate_hz": 2000, "state": tmp_path / "elsewhere"}
        assert "--state" in findings(**settings)["sensor"][1]


@pytest.mark.parametrize("error", [HatError, ValueError])
@pytest.mark.parametrize(("device", "advice"), [("absent", "SPI is off"), (".", "Seat the board")])
def test_a_board_that_cannot_be_opened_gets_the_right_advice(
    tmp_path, board, monkeypatch, error, device, advice
):
    monkeypatch.setattr("crimpwatch_edge.sources._daqhats.SPI_DEVICE", tmp_path / device)
    board.answers, board.error = False, error
    for _ in range(2):  # The first try must not keep the board.
        with pytest.raises(InputError, match=advice):
            open_source("mcc128:0", None)


def test_a_hat_that_stops_answering_can_still_be_closed(board):
    with closing(open_source("mcc118:0", None).readings) as readings:
        next(readings)
        board.answers = False
    assert not board.active


@pytest.mark.parametrize("error", [HatError, ValueError])
def test_a_hat_that_stops_answering_is_tried_until_it_does(board, error):
    board.error = error
    with closing(open_source("mcc128:0", None).readings) as readings:
        next(readings)
        board.answers = False
        assert "Incorrect response" in next(readings).text
        board.answers = True
        board.write(np.ones(256))
        assert len(next(reading for reading in readings if not isinstance(reading, Outage))) == 256


def test_judging_goes_on_while_the_disk_stalls_and_the_broker_is_away(tmp_path, board, monkeypatch):
    disk, add_crimp = threading.Event(), changes.add_crimp
    broker = BrokerSettings(f"mqtt://127.0.0.1:{free_port()}")
    monkeypatch.setattr("crimpwatch_edge.journal.writer.QUEUE_LENGTH", 16)
    with Rig(tmp_path, source="mcc118:0", write=board.write, broker=broker) as rig:
        rig.set_up()
        monkeypatch.setattr(changes, "add_crimp", lambda *a, **k: disk.wait(60) and add_crimp(*a, **k))
        rig.send(rig.signal.crimps(4))
        wait_until(lambda: rises(GOOD) == 4)
        assert len(rig.verdicts) == 5

        rig.send(rig.signal.crimps(20))
        wait_until(lambda: rig.status.counts["ok"] == 24 and not pin(PERMIT).state)
        assert "journal" in rig.holds
        disk.set()
        (lost,) = wait_until(
            lambda: [e["crimps"] for e in rig.events("warning") if e["code"] == "unrecorded"]
        )
        rig.assert_held("journal")
        assert len(rig.verdicts) + lost == 29


def test_a_stop_owns_up_to_the_crimps_that_found_no_room(tmp_path, board, monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.agent.WATCHDOG_S", 600)  # so that the loop does not come to it
    with Rig(tmp_path, source="mcc118:0", write=board.write) as rig:
        rig.set_up()
        with monkeypatch.context() as full:
            full.setattr("crimpwatch_edge.journal.writer.QUEUE_LENGTH", 0)
            rig.send(rig.signal.crimp())
            wait_until(lambda: rig.status.counts["ok"] and rig.agent._intake._lost)
    assert [e["crimps"] for e in rig.events("warning") if e["code"] == "unrecorded"] == [1]


def test_a_simulated_model_is_refused_on_a_real_sensor(tmp_path, board):
    path = tmp_path / "demo.onnx"
    path.write_bytes(model_bytes())
    config = Config(source="mcc118:0", state=tmp_path / "state", model=path)
    with pytest.raises(InputError, match=r"demo\.onnx: trained on simulated"), assembled(config):
        pass
    with Rig(tmp_path, model=path):
        pass
    with Rig(tmp_path, source="mcc118:0", write=board.write) as rig:
        assert rig.status.model is None and "model" in rig.holds


def test_a_pin_that_the_hat_takes_is_refused():
    with pytest.raises(InputError, match=r"good_pin.*GPIO 16"):
        Config(source="mcc128:0", outputs=OutputSettings(good_pin=16))
    assert Config(source="mcc118:0", outputs=OutputSettings(good_pin=16)).outputs.good_pin == 16


def test_doctor_notices_a_sensor_that_is_slower_than_its_stated_rate(tmp_path, board):
    signal, done = Signal(), threading.Event()

    def trickle():
        while not done.is_set():
            board.write(signal.rest(0.128))
            time.sleep(0.05)

    threading.Thread(target=trickle, daemon=True).start()
    grade, text = findings(source="mcc118:0", state=tmp_path)["sensor"]
    done.set()
    assert grade == "FAIL" and "not 50000" in text


def test_the_simulated_press_makes_a_defect_within_its_first_20_crimps(monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.sources.sim.time", SimpleNamespace(monotonic=count().__next__))
    trigger, judge = Trigger(2000), Judge()
    strokes = (stroke for chunk in open_source("sim", 2000).readings for stroke in trigger.feed(chunk))
    assert {judge(stroke).outcome for stroke in islice(strokes, 20)} == {"teach", "ok", "nok"}

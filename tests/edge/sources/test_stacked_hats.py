"""Two real agents on two stacked HATs, whose bus is shared as the maker's library shares it."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pytest

from crimpwatch_edge.commands import control
from crimpwatch_edge.sources import NOTHING, open_source
from crimpwatch_edge.sources._daqhats import find_hat
from crimpwatch_shared.errors import InputError
from tests.support import stacked_hats
from tests.support.mosquitto import wait_until
from tests.support.rig import RATE_HZ, Signal
from tests.support.stacked_hats import FIFO, Stack, library


@pytest.mark.parametrize(
    ("addresses", "place", "found", "warned"),
    [
        ([0, 1], "3@1", 1, False),
        ([0, 1], "3@0", 0, False),
        ([0], "3", 0, False),
        ([0, 1], "3", 0, True),
        ([1], "3", 1, True),
    ],
)
def test_a_board_is_chosen_by_its_address_or_else_is_the_first(
    monkeypatch, caplog, addresses, place, found, warned
):
    monkeypatch.setitem(sys.modules, "daqhats", library(addresses))
    assert find_hat("mcc128", place, None)[1] == found
    assert (f"mcc128:3@{found}" in caplog.text) == warned


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("mcc128:0@0", "those found: MCC 128 @1, MCC 128 @2"),
        ("mcc118:0@1", "those found: MCC 128 @1, MCC 128 @2"),
        *((f"mcc128:0@{address}", "must be 0 to 7, as in mcc128:0@1") for address in ("8", "", "-1", "1@1")),
        ("mcc128:@1", "channel must be"),
    ],
)
def test_a_wrong_address_never_leads_to_another_board(monkeypatch, source, told):
    monkeypatch.setitem(sys.modules, "daqhats", library([1, 2]))
    with pytest.raises(InputError, match=told):
        find_hat(*source.split(":"), None)


def test_the_scan_that_a_killed_agent_left_is_no_fault(tmp_path, monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.sources._daqhats.CLAIM", f"crimpwatch-test-{os.getpid()}")
    monkeypatch.setattr("crimpwatch_edge.sources._daqhats.SILENT_S", 600)
    with closing(Stack(tmp_path, "w+")) as stack:
        monkeypatch.setitem(sys.modules, "daqhats", library([0, 1], stack))
        stack.boards["scanning"] = 1
        with closing(open_source("mcc128:0@1", RATE_HZ).readings) as readings:
            assert next(readings) is NOTHING
        assert stack.boards["scanning"].tolist() == [1, 0]


class Press:
    def __init__(self, folder, stack, address):
        self.stack, self.address, self.board = stack, address, stack.boards[address]
        self.folder, self.signal, self.sent = folder, Signal(address), []
        self.state, self.config = folder / f"state-{address}", folder / f"edge@{address}.toml"
        self.config.write_text(
            f'source = "mcc128:0@{address}"\nrate_hz = {RATE_HZ}\nstate = "{self.state}"\n'
            f"[outputs]\nready_pin = {22 + address}\n"
        )

    def command(self, *words):
        environment = os.environ | {stacked_hats.VARIABLE: str(self.folder), "GPIOZERO_PIN_FACTORY": "mock"}
        return subprocess.Popen([*stacked_hats.COMMAND, *words], env=environment)

    def start(self):
        self.process = self.command("run", "--config", self.config)

    def await_scan(self):
        def has_started():
            assert self.process.poll() is None
            with suppress(control.NoAgentError):
                return self.status

        wait_until(has_started)
        # Samples that are taken show that the scan is this agent's, and not one that a dead agent left.
        wait_until(lambda: self.stack.convert(self.address, self.signal.rest(0.01)) or self.is_listening())

    def is_listening(self):
        return not {"starting", "stopped"} & {self.status["state"], *self.holds}

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.process.wait()

    def freeze_on_the_bus(self):
        self.board["freeze"] = 1
        stat = Path(f"/proc/{self.process.pid}/stat")
        wait_until(lambda: stat.read_text().rpartition(")")[2].split()[0] == "T")

    @property
    def status(self):
        return control.ask(self.state, control.STATUS)

    @property
    def holds(self):
        return {hold["code"]: hold["text"] for hold in self.status["holds"]}

    def send(self, samples):
        self.sent.append(samples.astype("f4"))
        self.stack.convert(self.address, samples)

    def await_fetch(self):
        wait_until(lambda: self.board["taken"] == self.board["made"])

    def crimp(self, meanwhile=lambda: None):
        """`meanwhile` is done in the middle of the stroke."""
        self.await_fetch()
        seq = self.status["last_seq"]
        first, second = np.array_split(self.signal.crimp(), 2)
        self.send(first)
        meanwhile()
        self.send(second)
        wait_until(lambda: self.status["last_seq"] > seq)

    def set_up(self):
        for _ in range(5):
            self.crimp()
        assert control.ask(self.state, {"action": "confirm"})["ok"]


@pytest.fixture
def presses(tmp_path):
    with ExitStack() as parts:
        stack = parts.enter_context(closing(Stack(tmp_path, "w+")))
        both = [Press(tmp_path, stack, address) for address in (0, 1)]
        for press in both:
            press.start()
            parts.callback(press.end)
        for press in both:
            press.await_scan()
        both[0].set_up()
        yield both


def test_one_agent_may_stop_die_hang_and_restart_at_no_cost_to_the_other(presses, tmp_path):
    press, other = presses

    def restart():
        other.start()
        other.await_scan()
        other.crimp()

    def die_on_the_bus():
        other.freeze_on_the_bus()
        other.end()

    def hang():
        other.process.send_signal(signal.SIGUSR2)
        wait_until((tmp_path / "hung").exists)
        other.send(other.signal.rest(1))
        other.await_fetch()  # The library's thread goes on using the bus.

    def try_the_same_board():
        flags = "--source", "mcc128:1@0", "--state", tmp_path / "third"
        assert other.command("run", *flags).wait() == 2

    troubles = [other.crimp, lambda: other.end(signal.SIGTERM), restart, die_on_the_bus, restart]
    troubles += [hang, other.end, restart, try_the_same_board]
    with closing(control.signal_of(press.state).readings) as readings:
        press.sent.clear()
        press.send(press.signal.rest(1.5))  # The agent's copy of its signal begins somewhere in this.
        heard = []
        for trouble in troubles:
            press.crimp(meanwhile=trouble)
            assert not press.holds
            last = press.sent[-1][-1]
            wait_until(lambda last=last: heard.extend(next(readings)) or heard[-1:] == [last])
    sent = np.concatenate(press.sent)
    assert len(heard) >= len(sent) - len(press.sent[0])
    assert np.array_equal(heard, sent[-len(heard) :])
    assert press.status["counts"] == {"teach": 5, "ok": len(troubles), "nok": 0, "undecided": 0}
    assert press.status["station"] != other.status["station"]


def test_samples_that_are_lost_to_a_frozen_neighbour_hold_the_press(presses):
    press, other = presses
    other.freeze_on_the_bus()
    press.send(press.signal.crimps(FIFO // RATE_HZ + 1))
    other.end()  # as the watchdog does
    assert "hardware overrun" in wait_until(lambda: press.holds.get("gap"))
    assert not press.status["counts"].get("ok")

    def release():
        press.await_fetch()
        press.send(press.signal.rest(0.5))
        return control.ask(press.state, {"action": "acknowledge"})["ok"] and not press.holds

    wait_until(release)
    press.crimp()
    assert press.status["counts"]["ok"] == 1


def test_the_press_is_held_while_the_bus_is_still_blocked(presses):
    press, other = presses
    other.freeze_on_the_bus()
    press.send(press.signal.rest(0.5))
    press.process.send_signal(signal.SIGHUP)
    assert "sends no samples" in wait_until(lambda: press.holds.get("sensor"))
    assert press.status["state"] == "held"

"""A whole agent on a thread of the test's process, fed through a FIFO, with gpiozero's mock pins."""

import base64
import functools
import os
import threading
import time
from contextlib import ExitStack

import gpiozero
import msgspec
import numpy as np
import pytest
from gpiozero.pins.mock import MockFactory

from crimpwatch_edge.cli.assembly import assembled
from crimpwatch_edge.commands import parse
from crimpwatch_edge.config import Config
from crimpwatch_edge.journal import JournalReader
from crimpwatch_edge.machine import HEARTBEAT_S
from crimpwatch_edge.outputs import OutputSettings
from crimpwatch_shared import simulator
from crimpwatch_shared.model.held_out import HeldOut
from crimpwatch_shared.playback import play
from crimpwatch_shared.record.events import KINDS, CommandEvent
from crimpwatch_shared.stroke import Stroke
from tests.support import patient_agent
from tests.support.mosquitto import wait_until

RATE_HZ = 2000
GOOD, REJECT, READY, PERMIT, CYCLE = 17, 27, 22, 23, 24
PINS = OutputSettings(good_pin=GOOD, reject_pin=REJECT, ready_pin=READY, permit_pin=PERMIT, pulse_ms=5)
PASSED = HeldOut(bad=100, good=300, better_than_chance=True)
"""Made up, to spare each test a cross-validation."""


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """Mock pins, and limits of time that a loaded machine does not trip. A test of a limit sets it back."""
    monkeypatch.setattr(gpiozero.Device, "pin_factory", MockFactory())
    for limit in patient_agent.LIMITS:
        monkeypatch.setattr(limit, patient_agent.PATIENCE_S)


def pin(number):
    return gpiozero.Device.pin_factory.pin(number)


def rises(number):
    return sum(bool(change.state) for change in pin(number).states)


@functools.cache
def model_bytes(kind="simulated", seed=0, held_out=PASSED):
    """`simulated`, `table`, or `unmarked`: simulated too, but with no mark, so that a sensor takes it."""
    from crimpwatch_trainer.crimps import Crimps
    from crimpwatch_trainer.training import TrainSettings, train

    rows, labels, setups = simulator.labelled(400, seed, defects=("missing_strand", "no_wire"))
    columns = ("a", "b", "c") if kind == "table" else None
    rows = rows[:, [60, 100, 130]] if columns else np.array([Stroke(row) for row in rows], object)
    crimps = Crimps(
        kind, rows, setups - 1, columns, labels.astype(object), "ok", simulated=kind == "simulated"
    )
    trained = train(crimps, TrainSettings(quick=True, select=False, cores=1))
    return trained.tested(held_out).model.data


def model_fields(**kind):
    """Of a `load` command."""
    return {"model": base64.b64encode(model_bytes(**kind)).decode(), "name": "new.onnx"}


class Signal:
    """One simulated press, a second of samples at a time."""

    def __init__(self, seed=0):
        self._press, self._random = simulator.Press(seed), np.random.default_rng(seed)

    def crimp(self, label="ok", gain=1.0, severity=1.0):
        seed = int(self._random.integers(2**31))
        return next(play([gain * self._press.crimp(label, severity)], RATE_HZ, seed=seed))

    def crimps(self, count):
        return np.concatenate([self.crimp() for _ in range(count)])

    def rest(self, seconds=1.0):
        return self._random.normal(0, 0.004, int(seconds * RATE_HZ)).astype(np.float32)


class Rig:
    def __init__(self, folder, outputs=PINS, *, teach=True, write=None, station="press", **settings):
        """`write` sends samples to a source that the test has set up itself."""
        self.state, self.signal, self.verdicts = folder / "state", Signal(), []
        self._parts, self._write = ExitStack(), write
        if write is None:
            fifo = folder / "fifo"
            if not fifo.exists():
                os.mkfifo(fifo)
            pipe = self._parts.enter_context(fifo.open("r+b", buffering=0))
            self._write = lambda samples: pipe.write(samples.astype("<f4").tobytes())
            settings["source"] = f"raw:{fifo}"
        config = Config(rate_hz=RATE_HZ, station=station, state=self.state, outputs=outputs, **settings)
        self.agent = self._parts.enter_context(assembled(config, teach=teach))
        self.agent.watch(lambda judged: self.verdicts.append(judged.message))
        self._thread = threading.Thread(target=self.agent.run, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.agent.stopping = True
        self._thread.join(60)
        self._parts.close()

    @property
    def status(self):
        return self.agent.status()

    @property
    def holds(self):
        return {hold.code: hold.text for hold in self.status.holds}

    def send(self, samples):
        self._write(samples)

    def judge(self, samples):
        count = len(self.verdicts)
        self.send(samples)
        wait_until(lambda: len(self.verdicts) > count)
        return self.verdicts[count]

    def crimp(self, label="ok", gain=1.0):
        return self.judge(self.signal.crimp(label, gain))

    def settle(self):
        """Until the events of the latest crimp, which follow its verdict, are on disk too."""
        passed_at = self.agent._passed_at
        wait_until(lambda: self.agent._passed_at != passed_at)
        self.agent._intake.journal.flush()

    def teach_in(self, gain=1.0):
        return [self.crimp(gain=gain)["verdict"] for _ in range(5)]

    def set_up(self):
        assert self.teach_in() == ["teach"] * 5
        assert self.command("confirm").ok
        return self

    def command(self, action, **fields):
        return self.agent.submit(parse({"action": action, **fields}, via="cli")).result(60)

    def do(self, action, **fields):
        """A command that must be obeyed. Returns its values."""
        result = self.command(action, **fields)
        assert result.ok, result.text
        return result.values

    def refusal(self, action, **fields):
        """The code of a command that must be refused."""
        result = self.command(action, **fields)
        assert not result.ok, result.text
        return result.code

    def release(self):
        """Rest until the causes have gone, and acknowledge them."""
        self.send(self.signal.rest(2))
        wait_until(lambda: self.command("acknowledge").ok and not self.holds)

    def events(self, kind):
        with JournalReader(self.state) as journal:
            details = [event.detail for event in journal.all_events([kind])]
        shape = KINDS.get(kind, CommandEvent)
        for (
            detail
        ) in details:  # Readers pass over a field that does not fit its type, but none may be written.
            msgspec.convert(detail | {"kind": shape.__struct_config__.tag}, shape)
        return details

    def assert_held(self, code):
        """The status names the cause, and the pins stay low while the loop makes more passes."""
        wait_until(lambda: code in self.holds)
        self.command("context", context={})
        before = rises(READY), rises(GOOD)
        time.sleep(3 * HEARTBEAT_S)
        self.command("context", context={})
        assert self.status.state == "held"
        assert (rises(READY), rises(GOOD)) == before
        assert not pin(READY).state and not pin(PERMIT).state

    def assert_released(self):
        before = rises(READY)
        wait_until(lambda: rises(READY) >= before + 2 and pin(PERMIT).state)
        assert not self.holds

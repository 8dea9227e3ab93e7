"""A simulated cut-strip-crimp machine: two presses, each with a real agent, and the PLC of the manual."""

import json
import os
import queue
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from crimpwatch_edge.commands import control
from crimpwatch_shared.playback import play
from crimpwatch_shared.simulator import GOOD, Press
from crimpwatch_shared.stroke import SIMULATED_MARK
from tests.support import modbus
from tests.support.modbus import RefusedError, holds_of
from tests.support.mosquitto import free_port, wait_until

RATE_HZ, BATCH = 10_000, 100
STROKE_MS, CYCLE_MS, LEAD_S = 100, 160, 1 / 3
NOISE = 0.004
POLL_S = 0.005
PATIENCE_S = 120
MISSED = "missed"
"""The PLC cycles the press, and no stroke comes."""
JOBS = 3
MOMENTS = ("before the announcement", "before the stroke", "during the stroke", "at the verdict")


class SimulatedPress:
    """Its sensor runs by the clock, and its agent is started again when it has been killed."""

    def __init__(self, plant, name, command, seed):
        self.name, self.state, self.port = name, plant.directory / name, free_port()
        self.log, config = (plant.directory / f"{name}.{end}" for end in ("log", "toml"))
        config.write_text(
            f'station = "{name}"\nsource = "raw:-"\nrate_hz = {RATE_HZ}\nstate = "{name}"\n'
            "[outputs]\nhold_on_reject = false\n"
            f'[modbus]\nlisten = "127.0.0.1:{self.port}"\nwriters = ["127.0.0.1"]\n'
            f'[broker]\nurl = "{plant.url}"\nusername = "{name}"\n'
            f'ca_file = "{plant.etc}/ca.crt"\npassword_file = "{plant.etc}/password"\n'
        )
        self._command = [*command, "run", "--config", config]
        self._random = np.random.default_rng(seed)
        self._tools = [Press(each) for each in np.random.SeedSequence(seed).spawn(JOBS)]
        self.job = 0

    def cycle(self, label):
        if label != MISSED:
            force, seed = self._tools[self.job].crimp(label, 1.0), int(self._random.integers(2**31))
            self.ram_is_up.clear()
            self._strokes.put(next(play([force], RATE_HZ, STROKE_MS, period_ms=CYCLE_MS, noise=0, seed=seed)))

    def restart(self):
        self.__exit__()
        self.__enter__()

    def __enter__(self):
        with self.log.open("a") as log:
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stderr=log, bufsize=0)
        self._strokes, self.ram_is_up = queue.SimpleQueue(), threading.Event()
        self.ram_is_up.set()
        self._sensor = threading.Thread(target=self._sense, args=[int(self._random.integers(2**31))])
        self._sensor.start()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._sensor.join()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def _sense(self, seed):
        random, force, due = np.random.default_rng(seed), np.zeros(0), time.monotonic()
        with suppress(BrokenPipeError), self._process.stdin as sensor:
            sensor.write(SIMULATED_MARK.tobytes())
            while True:
                if not (len(force) or self._strokes.empty()):
                    force = self._strokes.get()
                batch, ends = random.normal(0, NOISE, BATCH), 0 < len(force) <= BATCH
                batch[: len(force)] += force[:BATCH]
                force, due = force[BATCH:], due + BATCH / RATE_HZ
                time.sleep(max(0, due - time.monotonic()))
                os.write(sensor.fileno(), batch.astype("<f4").tobytes())
                if ends:
                    self.ram_is_up.set()


class Link:
    """The PLC's program for one press, as docs/machine.md tells it. It knows nothing but the registers.

    It is less careful in one thing: once it has announced a part, it cycles the press whatever happens.
    """

    def __init__(self, press, client, tally):
        self.press, self.client, self._tally = press, client, tally

    def polls(self, write=None):
        """After a lost connection it sends `write` again, which may raise RefusedError."""
        deadline, lost = time.monotonic() + PATIENCE_S, False
        while time.monotonic() < deadline:
            try:
                if lost and write:
                    self.send(*write)
                lost = False
                yield self.client.read()
            except ConnectionError:
                lost = True
            time.sleep(POLL_S)
        raise TimeoutError(f"{self.client.read()}\n{self.press.log.read_text()[-2000:]}")

    def send(self, address, data):
        """Until it is answered."""

        def is_taken():
            try:
                self.client.write(address, data)
            except ConnectionError:
                return False
            except RefusedError as error:
                if error.args[0] == modbus.BUSY:
                    return False
                raise
            return True

        wait_until(is_taken, PATIENCE_S)

    def command(self, action, **fields):
        """Whether it was done."""
        ticket = next(self.polls()).ticket
        write = modbus.command(ticket, action, **fields)
        with suppress(RefusedError):
            self.send(*write)
            for seen in self.polls(write):
                if seen.answered == ticket and seen.answer != modbus.UNDER_WAY:
                    self._tally[f"{action} by the PLC"] += seen.answer == modbus.DONE
                    return seen.answer == modbus.DONE
        return False

    def await_permit(self):
        for seen in self.polls():
            holds = holds_of(seen)
            if seen.permit:
                return seen
            if holds and "starting" not in holds:
                self._release(seen, holds)

    def announce(self, part):
        """Returns the seq that it followed."""
        while True:
            after_seq = self.await_permit().seq
            with suppress(RefusedError):
                self.send(*modbus.announcement(after_seq, part))
                return after_seq

    def is_good(self, part, after_seq, at_verdict):
        with suppress(RefusedError):
            for seen in self.polls(modbus.announcement(after_seq, part)):
                if seen.verdict and at_verdict:  # The PLC loses what it has just read, too.
                    at_verdict()
                    return self.is_good(part, after_seq, None)
                if seen.recorded:
                    return bool(seen.good) and seen.part == part and seen.seq > after_seq
        return False

    def _release(self, seen, holds):
        if holds - {"unconfirmed", "teach_refused"}:
            if "rejects_in_a_row" in holds:
                self._call_engineer(action="acknowledge")
            elif self.command("acknowledge") and "drift" in holds:
                self.command("teach")
        elif seen.teach_in == modbus.DOUBTFUL:
            self._call_engineer(action="confirm", anyway=True, new_baseline=True)
        else:
            self.command("teach" if "teach_refused" in holds else "confirm")

    def _call_engineer(self, **fields):
        self._tally[f"{fields['action']} by an engineer"] += 1
        assert control.ask(self.press.state, fields)["ok"]


class Machine:
    """`with Machine(plant, agent_command) as machine`. The `Plant` must know the stations of NAMES."""

    NAMES = ("end-1", "end-2")

    def __init__(self, plant, command, seed=0):
        self._plant, self.tally = plant, Counter()
        self.good = Counter()
        """The leads that the PLC took for good, by their order."""
        self.taken_wrongly = []
        """The good leads with an end that was bad or had no stroke."""
        self._random, self._parts = np.random.default_rng(seed), ExitStack()
        self.links = []
        for number, name in enumerate(self.NAMES):
            press = SimulatedPress(plant, name, command, 2 * seed + number)
            client = self._parts.enter_context(modbus.Client(self._parts.enter_context(press).port))
            self.links.append(Link(press, client, self.tally))

    def run(self, leads, *, order_leads, defects, defect_share, missed_share, drops, kills):
        """Each of the `drops` and `kills` comes at a lead of its own, and they take the MOMENTS in turn."""
        troubled = self._random.choice(leads, drops + kills, replace=False)
        troubles = {lead: (n < kills, MOMENTS[n % len(MOMENTS)]) for n, lead in enumerate(troubled)}
        due = time.monotonic()
        for lead in range(leads):
            order = f"A-{lead // order_leads + 1}"
            if lead % order_leads == 0:
                self._change_job(lead // order_leads % JOBS, order)
            time.sleep(max(0, due - time.monotonic()))
            due = max(due, time.monotonic() - POLL_S) + LEAD_S
            labels = [self._label(link, defects, defect_share, missed_share) for link in self.links]
            is_good = self._make(f"L{lead + 1:06}", labels, *troubles.get(lead, (False, None)))
            self.good[order] += is_good
            self.tally["leads"] += 1
            if is_good and set(labels) != {GOOD}:
                self.taken_wrongly.append((lead + 1, labels))

    def reports(self):
        """The plant's, by order, once it has all that the presses have sent."""

        def is_sent(press):
            with suppress(control.NoAgentError):
                return not control.ask(press.state, control.STATUS)["backlog"]

        def whole(order):
            report = json.loads(self._plant.run("report", "--order", order, "--json").stdout or "{}")
            return report.get("may_be_incomplete") is False and report

        for link in self.links:
            wait_until(partial(is_sent, link.press))
        return {order: wait_until(partial(whole, order), PATIENCE_S) for order in self.good}

    def _label(self, link, defects, defect_share, missed_share):
        draw, defect = self._random.uniform(), self._random.choice(defects)
        if draw < missed_share:
            self.tally["missed strokes"] += 1
            return MISSED
        # A person checks the crimps of a teach-in, so those are good.
        if draw < missed_share + defect_share and link.await_permit().teach_in == modbus.JUDGING:
            self.tally[f"defects at {link.press.name}"] += 1
            return str(defect)
        return GOOD

    def _make(self, part, labels, kills, moment):
        victim = self.links[self._random.integers(2)]
        trouble = partial(self._trouble, victim, kills)
        for link in self.links:
            assert link.press.ram_is_up.wait(PATIENCE_S)
            link.await_permit()
        if moment == "before the announcement":
            trouble()
            victim.await_permit()  # or the other press's part would wait too long
        seqs = [link.announce(part) for link in self.links]
        if moment == "before the stroke":
            trouble()
        for link, label in zip(self.links, labels, strict=True):
            link.press.cycle(label)
        if moment == "during the stroke":
            time.sleep(self._random.uniform(0, CYCLE_MS / 1000))
            trouble()
        at_verdict = {victim: trouble if moment == "at the verdict" else None}
        ends = zip(self.links, seqs, strict=True)
        good = [link.is_good(part, seq, at_verdict.get(link)) for link, seq in ends]
        return all(good)

    def _trouble(self, link, kills):
        self.tally["killed agents" if kills else "dropped connections"] += 1
        if kills:
            link.press.restart()
        else:
            link.client.hang_up()

    def _change_job(self, job, order):
        self.tally["job changes"] += 1
        for link in self.links:
            link.press.job = job
            wait_until(partial(link.command, "job", job=f"{link.press.name} terminal {job}", order=order))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._parts.close()

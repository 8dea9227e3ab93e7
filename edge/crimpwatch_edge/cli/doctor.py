"""Checks of everything that an agent depends on. They never move a pin, or disturb an agent that runs."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from enum import StrEnum
from typing import Any

import numpy as np

from crimpwatch_edge.commands import control
from crimpwatch_edge.config import Config
from crimpwatch_edge.journal import FILE_NAME, JournalReader
from crimpwatch_edge.outputs import check_gpio
from crimpwatch_edge.scope.advice import STROKES, Adviser, Fitness
from crimpwatch_edge.sources import NOTHING, WAIT_S, Gap, Outage, Source, open_source
from crimpwatch_edge.station.models import check_model
from crimpwatch_edge.system import clock
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.model import Model
from crimpwatch_shared.mqtt.link import BrokerError, check_broker
from crimpwatch_shared.trace import faults

LISTEN_S = 6.0
"""At most: time for someone at the press to make a crimp or two."""
MOST_SIGNAL_S = 30.0
"""A file or a pipe gives its samples faster than they were taken."""
FIRST_SAMPLE_S = 5.0
"""A serial board may restart when its port is opened, and then has its rate measured."""
RATE_TOLERANCE, SHORTEST_COUNT_S = 0.2, 1.0
"""Samples come in batches, so a second of them gives only a rough rate."""
LEAST_FREE_MB = 100


class Grade(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


Finding = tuple[Grade, str]
GRADES = {
    Fitness.FIT: Grade.OK,
    Fitness.UNKNOWN: Grade.WARN,
    Fitness.POOR: Grade.WARN,
    Fitness.UNFIT: Grade.FAIL,
}


def examine(config: Config) -> Iterator[tuple[str, Grade, str]]:
    doctor = _Doctor(config)
    for check in (
        doctor.config,
        doctor.sensor,
        doctor.model,
        doctor.outputs,
        doctor.clock,
        doctor.disk,
        doctor.broker,
    ):
        try:
            yield check.__name__, *check()
        except (InputError, BrokerError) as error:
            yield check.__name__, Grade.FAIL, str(error)


def _listen(source: Source) -> Adviser:
    """To a few strokes, or for as long as the press is idle. A fault of the source raises InputError."""
    adviser, count = Adviser(source.rate_hz, source.input_range), 0
    problem, deadline = "no samples came", time.monotonic() + FIRST_SAMPLE_S
    # The time and the count whenever the source had given all that it had. A serial port begins with the
    # samples of a whole second at once, which say nothing of its rate.
    caught_up: list[tuple[float, int]] = []
    for reading in source.readings:
        if isinstance(reading, Gap) or (isinstance(reading, Outage) and count):
            raise InputError(reading.text)
        if isinstance(reading, Outage):
            problem = reading.text
        elif len(reading):
            if not np.isfinite(reading).all():
                raise InputError(faults.NON_FINITE.text)
            if not count:
                deadline = time.monotonic() + LISTEN_S
            adviser.feed(reading)
            count += len(reading)
        if reading is NOTHING and count:
            caught_up.append((time.monotonic(), count))
        if reading is NOTHING or isinstance(reading, Outage):
            time.sleep(WAIT_S)
        enough = adviser.stroke_count == STROKES or count > MOST_SIGNAL_S * source.rate_hz
        if enough or time.monotonic() > deadline:
            break
    if not count:
        raise InputError(problem)
    if source.sensor and caught_up and (seconds := caught_up[-1][0] - caught_up[0][0]) > SHORTEST_COUNT_S:
        measured_hz = (caught_up[-1][1] - caught_up[0][1]) / seconds
        if abs(measured_hz / source.rate_hz - 1) > RATE_TOLERANCE:
            raise InputError(
                f"about {measured_hz:.0f} samples a second came, not {source.rate_hz:g}: set the rate"
            )
    return adviser


class _Doctor:
    def __init__(self, config: Config) -> None:
        self._config, self._state = config, config.state_directory
        self._running: dict[str, Any] | None = None
        self._real_sensor = False

    def config(self) -> Finding:
        with suppress(control.NoAgentError):
            self._running = control.ask(self._state, control.STATUS)
        self._config.screen.check()
        agent = f"the agent is {self._running['state']}" if self._running else "no agent runs"
        return Grade.OK, f"station {self._config.station_name}, state in {self._state}, {agent}"

    def sensor(self) -> Finding:
        config = self._config
        if self._running and (fault := self._running["sensor_fault"]):
            return Grade.FAIL, fault
        if self._running:
            source = control.signal_of(self._state)
        else:
            source = open_source(config.source_name, config.rate_hz, config.input_range)
        self._real_sensor = source.sensor
        with closing(source.readings):
            advice = _listen(source).advice().values()
        grades = {GRADES[fitness] for fitness, _ in advice}
        grade = max(grades, key=list(Grade).index)
        told = [remark.text for fitness, remark in advice if grade is Grade.OK or fitness is not Fitness.FIT]
        return grade, f"{source.rate_hz:g} Hz{', and fit' * (grade is Grade.OK)}. {' '.join(told)}"

    def model(self) -> Finding:
        path = self._config.model
        if path is None:
            judge = "the built-in model" if self._config.built_in_model else "the reference alone"
            return Grade.OK, f"none is configured: a job without its own is judged by {judge}"
        model = check_model(Model.load(path), path, sensor=self._real_sensor)
        if model.simulated:
            return (
                Grade.WARN,
                f"{model.hash} was trained on simulated crimps, and is refused on a real sensor",
            )
        return Grade.OK, f"{model.hash} knows {', '.join(model.classes)}"

    def outputs(self) -> Finding:
        config, pins = self._config, self._config.pins
        wired = ", ".join(f"{key} {pin}" for key, pin in pins.items())
        text = f"{wired}, through {check_gpio()}" if pins else "no pins are set"
        if config.modbus.listen:
            writers = ", ".join(config.modbus.writers) or "nobody"
            return Grade.OK, f"{text}; Modbus at {config.modbus.listen}, written by {writers}"
        if config.driven and "ready_pin" not in pins:
            return Grade.WARN, "without ready_pin and a watchdog relay, only missing pulses show a crash"
        return Grade.OK, text if config.driven else f"{text}: the agent only watches"

    def clock(self) -> Finding:
        if clock.synced():
            return Grade.OK, "synchronised"
        return Grade.WARN, "not synchronised: times may be wrong, though seq keeps the order"

    def disk(self) -> Finding:
        journal, max_mb = self._state / FILE_NAME, self._config.journal.max_mb
        try:
            folder = next(path for path in (self._state, *self._state.absolute().parents) if path.exists())
            free_mb, used_mb = shutil.disk_usage(folder).free / 1e6, 0.0
            if journal.exists():
                JournalReader(self._state).close()
                used_mb = journal.stat().st_size / 1e6
        except OSError as error:
            return Grade.FAIL, f"{self._state}: {error.strerror}. Run this as the agent's user."
        if not (self._running or (folder.is_dir() and os.access(folder, os.W_OK))):
            return Grade.FAIL, f"{folder}: not a directory that this user may write. Choose another --state."
        text = f"{free_mb:,.0f} MB free; the journal has {used_mb:,.0f} MB and may take {max_mb:,.0f} MB"
        if free_mb < LEAST_FREE_MB:
            return Grade.FAIL, f"{text}: free some space"
        if free_mb + used_mb < max_mb:
            return Grade.WARN, f"{text}: it will keep fewer days"
        return Grade.OK, text

    def broker(self) -> Finding:
        broker = self._config.broker
        if not broker.url:
            return Grade.OK, "none is set: nothing is sent"
        check_broker(broker)
        if broker.protocol != "5":
            return (
                Grade.WARN,
                f"MQTT {broker.protocol} cannot report a refused verdict, and takes no commands",
            )
        return Grade.OK, f"logged in to {broker.url} by MQTT 5, which has QoS 1 and retained messages"

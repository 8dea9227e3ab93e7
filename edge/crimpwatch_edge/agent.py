"""The judging loop: sensor, trigger, Judge, machine, journal."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import asdict, dataclass, replace
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from crimpwatch_edge.commands import Command
from crimpwatch_edge.commands.queue import CommandQueue
from crimpwatch_edge.inputs import Inputs
from crimpwatch_edge.journal import CrimpEntry
from crimpwatch_edge.journal.entries import Band
from crimpwatch_edge.machine import Machine
from crimpwatch_edge.scope.tap import Tap
from crimpwatch_edge.sources import NOTHING, WAIT_S, Gap, Outage
from crimpwatch_edge.station.crimps import CrimpPath
from crimpwatch_edge.station.holds import Health, Hold, HoldCode, Needs, hold
from crimpwatch_edge.station.other_monitor import TEACH, OtherMonitor
from crimpwatch_edge.station.settings import note_settings
from crimpwatch_edge.station.state import Life, User
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.station.status import Status, status_of
from crimpwatch_edge.station.users import find_user
from crimpwatch_edge.system import clock, service
from crimpwatch_shared.record.events import Started, Stopped, UncleanStop, Unwatched
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.trace import faults
from crimpwatch_shared.trigger import Trigger
from crimpwatch_shared.verdict import Outcome, Reason
from crimpwatch_shared.words import Remark, say

if TYPE_CHECKING:
    from crimpwatch_edge.mqtt.publisher import Publisher

HANG_S = 2.0
"""A pass of the loop that takes longer has left strokes waiting, whose pulses would come too late."""
WATCHDOG_S = 0.5
"""Between two signs of life to systemd."""
SAVE_S = 10.0
"""Between two writes of the reference, and of the time up to which the press was watched."""
STALLED = hold(HoldCode.HANG, seconds=HANG_S)
NO_STROKE = Reason("no_stroke", "the press cycled, but no stroke was seen; check the terminal and the sensor")

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Judged:
    """A verdict that has reached the disk."""

    message: Mapping[str, Any]
    curve: np.ndarray | None
    band: Band | None


class Agent:
    """`submit`, `watch`, `user` and `status` may be called from any thread, and return at once."""

    def __init__(self, station: Station, inputs: Inputs, machine: Machine, commands: CommandQueue) -> None:
        self.publisher: Publisher | None = None
        self.stopping = False
        """Set it, from any thread or a signal handler, to end `run`."""
        self._trigger = Trigger(station.source.rate_hz, station.state.common.habits, hurry=True)
        self.tap = Tap(station.source, self._trigger)
        self._setup = None if station.judge.state == "teaching" else station.seen.setup
        self._station, self._crimps = station, CrimpPath(station)
        self._source, self._intake = station.source, station.intake
        self.machine, self._commands = machine, commands
        self._inputs, self._monitor = inputs, OtherMonitor(station, inputs)
        self._listeners: list[Callable[[Judged], None]] = []
        self._outage: str | None = None
        self._gap = ""
        self._health: tuple[object, ...] = ()
        """What the holds for the sensor and the journal were last worked out from."""
        self._next_watchdog = self._next_save = 0.0
        self._passed_at: float | None = None
        """When the loop last came round."""
        self._downtime: tuple[clock.Moment, clock.Moment] | None = None
        """From the last sign of life before an unclean stop to this start, until the clock can time it."""
        self._unwatched_s: float | None = None
        self._started: Future[Any] | None = None
        self._stopped = False
        self._refresh()

    def run(self) -> None:
        self._begin()
        try:
            for reading in self._source.readings:
                for stroke in (strokes := self._strokes(reading)):
                    self._crimp(stroke)
                self.tap.pass_on(reading if isinstance(reading, np.ndarray) else NOTHING, strokes)
                self._between_strokes()
                if self.stopping:
                    break
                if reading is NOTHING or isinstance(reading, Outage):
                    self._nap()
            for stroke in self._trigger.flush():
                self._crimp(stroke)
            self._reject_missed_cycles(math.inf, math.inf)
        finally:
            self.machine.rest()
            self._monitor.give_up(self._trigger.position)
        self._end()

    def submit(self, command: Command) -> Future[Remark]:
        """The result comes once the command has been applied, between strokes, and journalled."""
        return self._commands.submit(replace(command, arrived=command.arrived or self._status.message()))

    def watch(self, listener: Callable[[Judged], None]) -> None:
        """`listener` is called on the journal's thread for each verdict, and must not block."""
        self._listeners.append(listener)

    def user(self, name: str) -> User | None:
        return find_user(self._station.state.common.users, name)

    def status(self) -> Status:
        """What the loop last said, and what it cannot say itself when it is stuck."""
        status, usage = self._status, self._intake.journal.usage
        holds = {held.code: held for held in status.holds}
        if fault := self._intake.fault:
            holds[HoldCode.JOURNAL] = _journal_fault(fault)
        if self._stalled:
            holds[HoldCode.HANG] = STALLED
        state = "starting" if holds.keys() == {"starting"} else "held" if holds else status.state
        if self.publisher:
            link = self.publisher.state
            status = replace(
                status,
                broker="connected" if link.connected else "disconnected",
                broker_fault=link.problem,
                refused=link.refused,
            )
        return replace(
            status,
            state="stopped" if self._stopped else state,
            holds=tuple(holds.values()),
            backlog=usage.backlog,
            first_seq=usage.first_seq,
            last_seq=usage.last_seq,
            first_event=usage.first_event,
            last_event=usage.last_event,
            days_kept=usage.days_kept,
            clock_synced=clock.synced(),
            unwatched_s=self._unwatched_s,
        )

    def _strokes(self, reading: np.ndarray | Gap | Outage) -> list[Stroke]:
        strokes = self._after_any_stall()
        if isinstance(reading, Gap):
            strokes += self._lose(reading)
        elif isinstance(reading, Outage):
            if self._source.sensor and self._outage is None and self._trigger.position:
                strokes += self._lose(Gap(reading.text))
            self._outage = reading.text
            self._lose_step()
        else:
            self._inputs.follow(reading, self._trigger.position + len(reading))
            if len(reading):
                self._outage = None
                strokes += self._trigger.feed(reading)
        self._hold_for_loss()
        health = self._outage, self._trigger.fault, self._intake.fault, self._watching
        if health != self._health:
            self._health = health
            self._hold_for_health()
        return strokes

    def _lose(self, gap: Gap) -> list[Stroke]:
        self._gap = gap.text
        self._lose_step()
        strokes = self._trigger.gap(gap.lost)
        self.tap.lose(gap.lost)
        return strokes

    def _lose_step(self) -> None:
        if self._monitor.give_up(self._trigger.position):
            self._refresh()
        self._inputs.lose_step()

    def _after_any_stall(self) -> list[Stroke]:
        """The samples that piled up are old: a good pulse for them would be taken for a later crimp's."""
        before, self._passed_at = self._passed_at, monotonic()
        if before is None or self._passed_at - before <= HANG_S:
            return []
        if self._source.sensor or self._station.driven:
            self._station.latch_and_warn(STALLED)
            self._station.publish()
            self._refresh()
        return self._lose(Gap(STALLED.text)) if self._source.sensor else []

    def _crimp(self, stroke: Stroke | None) -> None:
        """With None, the press has cycled and no stroke was seen."""
        began, station = monotonic(), self._station
        part = self.machine.take_part(stroke)
        if stroke:
            self._follow_teach_signal(before=stroke.start)
        crimp = self._crimps.decide(stroke or NO_STROKE)
        verdict = crimp.verdict
        held = {held.code for held in station.holding()}
        # The last crimp of a batch, or before a measurement, gets its good pulse. Then the press stops.
        stops_next = {HoldCode.BATCH_COMPLETE} if crimp.completes_batch else set()
        if verdict.outcome is Outcome.OK:
            stops_next |= held & {HoldCode.MEASUREMENT_DUE}
        is_held = bool(held - stops_next) or self._stalled
        self.machine.signal(crimp.seq, verdict, part, held=is_held, stops=bool(stops_next))
        latency_ms = 1000 * (monotonic() - began)

        monitor = self._monitor.verdict_on(stroke, crimp)
        origin, shadow = self._crimps.account(crimp)
        self._refresh()
        band = station.judge.band()
        entry = CrimpEntry(
            verdict, origin, time.time(), clock.synced(), latency_ms, stroke, band, shadow, monitor, part
        )
        self._intake.crimp(entry, done=lambda message: self._tell(Judged(message, verdict.curve, band)))
        if pilot := self._crimps.pilot:
            pilot.after_crimp(crimp, stroke)
            self._refresh()
        station.publish()

    def _follow_teach_signal(self, before: int) -> None:
        """The other monitor's, each time that it came on before this sample."""
        signal = self._inputs.signals.get(TEACH)
        for _ in signal.take(before) if signal else ():
            self._on_teach_signal()

    def _on_teach_signal(self) -> None:
        log.info("The other monitor began a teach-in.")
        if pilot := self._crimps.pilot:
            pilot.on_teach_signal()
            self._station.publish()
            self._refresh()

    def _reject_missed_cycles(self, now: float, position: float) -> None:
        while self.machine.is_overdue(now, position):
            self._crimp(None)

    def _between_strokes(self) -> None:
        for stroke in self._after_any_stall():
            self._crimp(stroke)
        now = monotonic()
        self._reject_missed_cycles(now, math.inf if self._outage else self._trigger.position)
        self.machine.tick(now, held=bool(self._status.holds))
        if now >= self._next_watchdog:
            self._next_watchdog = now + WATCHDOG_S
            service.notify("WATCHDOG=1")
            self._intake.write()
        if self._trigger.in_stroke and not self._outage:
            return
        if self._monitor.follow(self._trigger.position):
            self._refresh()
        self._follow_teach_signal(before=self._trigger.position + 1)
        if self._commands.ready:
            self._commands.apply(self._refresh)
        if now >= self._next_save:
            self._next_save = now + SAVE_S
            if self._time_downtime():
                remark = say(
                    "unwatched",
                    "By the synchronised clock, up to {unwatched_s} s went unwatched before this start.",
                    unwatched_s=self._unwatched_s,
                )
                self._station.announce(Unwatched(unwatched_s=self._unwatched_s), remark, logging.WARNING)
            self._save(running=True)
            self._station.publish()
            self._refresh()  # A challenge may have fallen due.

    def _nap(self) -> None:
        """Waking for every batch costs more than watching it, so sleep while no stroke can be over."""
        self.machine.caught_up(self._trigger.position, reject_open_part=lambda: self._crimp(None))
        self.machine.nap(WAIT_S if self._outage else self._trigger.patience_s)

    @property
    def _stalled(self) -> bool:
        passed_at = self._passed_at
        return passed_at is not None and monotonic() - passed_at > HANG_S

    @property
    def _watching(self) -> bool:
        # Until the start is on disk, a power cut would pass for a clean stop.
        on_disk = self._started is None or self._started.done()
        return on_disk and self._trigger.has_listened

    def _hold_for_health(self) -> None:
        fault, outage, found = self._trigger.fault, self._outage, []
        if outage:
            found.append(hold(HoldCode.SENSOR, Needs.REPAIR, cause="outage", problem=outage))
        elif fault is faults.GAP:
            found.append(hold(HoldCode.GAP, Needs.WAIT, problem=self._gap))
        elif fault:
            found.append(hold(HoldCode.SENSOR, Needs.REPAIR, cause=fault.code, problem=fault.text))
        if problem := self._intake.fault:
            found.append(_journal_fault(problem))
        late = bool(outage) and not (self._source.sensor and self._trigger.position)
        self._station.set_health(Health(not (self._watching or outage), tuple(found), sensor_is_late=late))
        self._refresh()

    def _hold_for_loss(self) -> None:
        if loss := self._intake.take_loss():
            self._station.latch(hold(HoldCode.JOURNAL, cause="salvaged", problem=loss))
            note_settings(self._station, again=True)
            self._station.publish()
            self._refresh()

    def _begin(self) -> None:
        self._hold_for_loss()
        if (life := self._station.state.life) and life.running:
            self._downtime = life, clock.now()
            self._report_unclean_stop()
        self._save(running=True)
        status = self._status
        values = {"job": status.job, "rate_hz": self._source.rate_hz, "model": status.model}
        remark = (
            say("started", "Watching job '{job}' at {rate_hz} Hz. Loaded model: {model}.", **values)
            if status.model
            else say("started", "Watching job '{job}' at {rate_hz} Hz.", **values)
        )
        self._started = self._station.record(Started(), remark)
        self._started = self._station.publish() or self._started
        if self._started:
            wait([self._started], HANG_S)
        self._refresh()
        self._passed_at = monotonic()
        service.notify("READY=1")

    def _time_downtime(self) -> bool:
        """True once: when the clock can first tell how long an unclean stop lasted."""
        seconds = self._downtime and clock.seconds_between(*self._downtime)
        if seconds is not None:
            self._downtime, self._unwatched_s = None, round(seconds, 1)
        return seconds is not None

    def _report_unclean_stop(self) -> None:
        note_settings(self._station, again=True)
        span = f"up to {self._unwatched_s:.0f} s" if self._time_downtime() else "an unknown time"
        unclean = hold(HoldCode.UNCLEAN_STOP, span=span, unwatched_s=self._unwatched_s)
        if self._station.driven:
            self._station.latch(unclean)
        self._save(running=True)
        event = UncleanStop(unwatched_s=self._unwatched_s, clock_synced=clock.synced())
        self._station.record(event, unclean.remark, logging.WARNING)

    def _end(self) -> None:
        self._passed_at, self._stopped = None, True
        service.notify("STOPPING=1")
        self._commands.close()
        self._save(running=False)
        self._station.record(
            Stopped(), say("stopped", "Stopped. This job: {counts}.", counts=self._status.counts)
        )

    def _save(self, *, running: bool) -> None:
        self._station.sign_of_life(Life(**asdict(clock.now()), running=running), self._trigger.habits)

    def _refresh(self) -> None:
        """Other threads read this status, and never the station."""
        self._status = status_of(self._station)
        if self._status.setup != self._setup:
            self._setup = self._status.setup
            self._trigger.new_setup()

    def _tell(self, judged: Judged) -> None:
        for listener in self._listeners:
            listener(judged)


def _journal_fault(problem: str) -> Hold:
    return hold(HoldCode.JOURNAL, Needs.REPAIR, cause="unwritable", problem=problem)

"""The verdicts of another monitor on the same press, read from its signals.

It signals only rejects, so a crimp waits a moment for its signal before it goes to disk: until `monitor_ms`
after its stroke, or until the next stroke. Silence is `ok` only where a signal would have been seen.
"""

from concurrent.futures import Future
from dataclasses import dataclass, field

from crimpwatch_edge.inputs import Inputs
from crimpwatch_edge.station.holds import CrimpFacts
from crimpwatch_edge.station.production import SecondOpinion
from crimpwatch_edge.station.station import Station
from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.messages import MonitorVerdict, agreement
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.trace import faults
from crimpwatch_shared.words import say

REJECT, TEACH = "monitor_reject", "monitor_teach"
"""The names of its inputs."""
SAMPLES_LAG_MS = 50
"""Samples reach the agent later than a pin's change does, so a signal can seem this much too early."""


@dataclass
class _Waiting:
    """A crimp that waits for its signal. Its places are counted in the sensor's samples."""

    crimp: CrimpFacts
    job: str
    start: int
    peak: int
    until: float
    in_step: bool
    """Whether the signals were being timed by the samples all through its stroke."""
    teaching: bool
    """Whether the other monitor learnt from it."""
    verdict: Future[MonitorVerdict | None] = field(default_factory=Future)


class OtherMonitor:
    def __init__(self, station: Station, inputs: Inputs) -> None:
        self._station, self._inputs = station, inputs
        self._reject, self._teach = inputs.signals.get(REJECT), inputs.signals.get(TEACH)
        samples_per_ms = station.source.rate_hz / 1000
        self._wait = station.config.inputs.monitor_ms * samples_per_ms
        self._lag = SAMPLES_LAG_MS * samples_per_ms
        self._waiting: _Waiting | None = None
        self._teach_began: float | None = None
        self._teach_crimps_left = 0
        if self._reject:
            self._reject.take(before=0)  # A reject from before the start belongs to no crimp of this run.

    def verdict_on(self, stroke: Stroke | None, crimp: CrimpFacts) -> Future[MonitorVerdict | None] | None:
        """It comes by the next stroke at the latest. None if no monitor is wired, or there was no stroke."""
        if not (self._reject and stroke):
            return None
        start, peak, end = stroke.start, stroke.peak, stroke.start + len(stroke.samples)
        # No monitor judges a crimp before its peak, so until then a signal may be the previous crimp's.
        previous_until = min(peak - self._lag, self._waiting.until) if self._waiting else start
        self._settle(max(start, previous_until), heard_all=True)
        in_step = stroke.fault is not faults.GAP and start >= self._inputs.known_from
        job = self._station.state.current.job
        self._waiting = _Waiting(crimp, job, start, peak, end + self._wait, in_step, self._is_teaching(peak))
        return self._waiting.verdict

    def follow(self, position: int) -> bool:
        """Only between strokes, or a signal might be a later stroke's. True if a count has changed."""
        if self._waiting:
            return position >= self._waiting.until and self._settle(self._waiting.until, heard_all=True)
        # A stroke's window begins a little before the trigger knows of it.
        return self._settle(position - self._wait, heard_all=True)

    def give_up(self, position: int) -> bool:
        """The signal breaks off here. True if a count has changed."""
        waiting = self._waiting
        return waiting is not None and self._settle(position, heard_all=position >= waiting.until)

    def _is_teaching(self, peak: int) -> bool:
        """Once for each stroke. A pulse does not tell how long the teach-in is, so it is taken for ours."""
        if self._teach is None:
            return False
        is_on, began = self._teach.is_on(peak), self._teach.last_came_on(before=peak)
        if began != self._teach_began:
            self._teach_began, self._teach_crimps_left = began, 0 if is_on else TEACH_CRIMPS
        self._teach_crimps_left -= 1
        return is_on or self._teach_crimps_left >= 0

    def _settle(self, before: float, *, heard_all: bool) -> bool:
        """Gives each signal up to this sample to the waiting crimp, or to none."""
        if self._reject is None:
            return False
        waiting, self._waiting, signals = self._waiting, None, self._reject.take(before)
        unmatched = [at for at in signals if not (waiting and waiting.start <= at <= waiting.until)]
        if unmatched:
            self._warn_of_unmatched()
        if waiting is None:
            return False
        verdict = self._verdict(waiting, len(signals) > len(unmatched), heard_all and not unmatched)
        waiting.verdict.set_result(verdict)
        return verdict is not None and self._count(waiting, verdict)

    def _verdict(self, waiting: _Waiting, signalled: bool, heard_all: bool) -> MonitorVerdict | None:
        assert self._reject
        if not waiting.in_step:
            return None
        if signalled:
            return "nok"
        if waiting.teaching:
            return "teach"
        # A signal that is still on from an earlier reject, or stuck, could not have come on for this one.
        return "ok" if heard_all and not self._reject.is_on(waiting.peak) else None

    def _count(self, waiting: _Waiting, verdict: MonitorVerdict) -> bool:
        crimp, state = waiting.crimp, self._station.state
        agrees = None if crimp.challenge else agreement(crimp.verdict.outcome, verdict)
        if agrees is None:
            return False
        # While the crimp waited, a command may have changed the job, or renamed it.
        left = state.jobs.get(waiting.job) if waiting.job != state.current.job else None
        counts = ((left or state.current).monitor or SecondOpinion()).after(verdict, crimp.seq, agrees=agrees)
        self._station.state = (
            state.with_job(waiting.job, monitor=counts) if left else state.with_current(monitor=counts)
        )
        self._station.save()
        return True

    def _warn_of_unmatched(self) -> None:
        remark = say(
            "monitor_unmatched",
            "The other monitor signalled a reject that fits no stroke. "
            "Check its wire, the sensor and monitor_ms.",
        )
        self._station.intake.warning(remark.code, remark.text, remark.values)

"""A station at work: its state, its Judge and its holds, and how they reach the journal.

Only the loop's thread changes it, and nothing that the loop calls here waits for a disk or a network.
"""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from crimpwatch_edge.config import Config
from crimpwatch_edge.journal.intake import Intake
from crimpwatch_edge.sources import Source
from crimpwatch_edge.station import format1, format2, holds, setups, storage
from crimpwatch_edge.station.checks import JobChecks
from crimpwatch_edge.station.holds import CrimpFacts, Health, Hold, HoldCode, Latches
from crimpwatch_edge.station.judging import judge_of, settings_of
from crimpwatch_edge.station.models import Models, with_model
from crimpwatch_edge.station.production import Challenge, Trial
from crimpwatch_edge.station.seen import Seen, Stamps
from crimpwatch_edge.station.state import RECENT_JOBS, Life, State
from crimpwatch_edge.system import clock
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import Judge
from crimpwatch_shared.model import Model
from crimpwatch_shared.record.events import ChallengeResult, Problem, Reading, StationEvent
from crimpwatch_shared.trigger import Habits
from crimpwatch_shared.words import Remark, say


class Station:
    state: State
    judge: Judge
    shadow: Model | None

    def __init__(self, config: Config, source: Source, models: Models, intake: Intake, teaches: bool) -> None:
        """Unless it `teaches`, each set-up borrows the reference of its model."""
        self.config, self.source, self.models, self.intake = config, source, models, intake
        self.teaches = teaches
        self.driven = config.driven
        """Whether a press obeys this station."""
        self.is_pilot = config.pilot is not None
        """A pilot waits for nobody: it asks for no confirmation or check, and latches no hold."""
        if self.is_pilot and not teaches:
            raise InputError("A pilot teaches itself. Leave out --no-teach, or remove [pilot].")
        self.health = Health()
        self.released_seq = 0
        """The latest crimp at the latest acknowledgement."""
        self._stamps = Stamps()
        self._events: list[tuple[str, dict[str, Any], int]] = []
        stored = intake.journal.stored
        intake.keep(upgraded := format1.upgrade(stored))
        state = storage.load(stored | upgraded)
        self._saved = state if state.jobs else None
        state = format2.upgraded(state)
        # A start without pins, as when the config was left out, must neither show nor lift the press's holds.
        self._latches_of_press = state.latches
        state = state if self.driven else replace(state, latches=Latches())
        state = _with_configured_model(state.with_job(state.current.job), models.configured)
        setup, other_source = state.setup, state.common.simulated != source.simulated
        if not setup.number:  # If the state was lost, the journal's crimps keep the numbers of their set-ups.
            state = state.with_current(setup=replace(setup, number=intake.highest_setup()))
        if other_source:  # The simulator's strokes say nothing of a sensor's, nor the other way round.
            state = state.with_common(habits=None)
        other_role = setup.unchecked != self.is_pilot  # A pilot and production never share a set-up.
        if other_source or other_role or setup.borrowed or not setup.number or not teaches:
            if state.reference:
                state = setups.ended(state, storage.unpack(state.reference))
            state = state.with_common(simulated=source.simulated)
            state = setups.begun(state, unchecked=self.is_pilot, borrowed=not teaches)
        self._go_on(state)
        self.approve_unasked()

    @property
    def seen(self) -> Seen:
        return self._stamps(self.state)

    @property
    def model_hash(self) -> str | None:
        """Of the model that was loaded or configured."""
        return self.judge.model.hash if self.judge.model else None

    @property
    def simulated(self) -> bool:
        source = self.state.common.simulated or self.source.marked_simulated.is_set()
        return source or (self.judge.model is not None and self.judge.model.simulated)

    @property
    def unconfirmed(self) -> bool:
        """A station that stops no press asks only of a teach-in that is doubtful, or must be measured."""
        setup = self.state.setup
        is_asked_for = self.driven or bool(setup.doubts or self.state.job.recipe.limits())
        return is_asked_for and self.judge.state == "judging" and not (setup.confirmed or setup.unchecked)

    @property
    def producing(self) -> bool:
        """Its teach-in is over, and accepted."""
        return self.judge.state == "judging" and not self.unconfirmed

    @property
    def owes_checks(self) -> bool:
        """Whether the measurements and challenges of its recipe can fall due."""
        return self.producing and not self.is_pilot

    @property
    def caveat(self) -> Remark | None:
        """If the false-reject rate that is asked for is lower than the job's model supports."""
        rate, caveat = self.judge.settings.false_reject_rate, self.judge.caveat
        return (
            say("rate_unsupported", "{caveat}", caveat=caveat, false_reject_rate=rate)
            if rate and caveat
            else None
        )

    # Holds

    def holding(self) -> tuple[Hold, ...]:
        return holds.holding(self.state.latches, self._lasting())

    def missing_checks(self) -> tuple[Hold, ...]:
        """The press stays free for a teach-in and a challenge, which cure these, and pass no crimp."""
        state = self.state
        if state.current.challenge or not self.owes_checks:
            return ()
        return tuple(holds.for_checks(state.due, state.job.checks.failed))

    def hold_for(self, crimp: CrimpFacts) -> None:
        wiring = {"driven": self.driven, "hold_on_reject": self.config.outputs.hold_on_reject}
        self._set_latches(holds.after_crimp(self.state.latches, self._lasting(), crimp, **wiring))

    def set_health(self, health: Health) -> None:
        before, self.health = self.health, health
        self._set_latches(holds.after_health(self.state.latches, before, health))
        self.save()
        for fault in health.faults:
            if fault.code not in {earlier.code for earlier in before.faults}:
                self.intake.warning(fault.code, fault.text, fault.values)

    def latch(self, hold: Hold) -> None:
        self._set_latches(holds.latch(self.state.latches, hold))

    def latch_and_warn(self, hold: Hold) -> None:
        self.latch(hold)
        self.warn(hold.remark)

    def acknowledge(self) -> list[Hold]:
        """Lift the latches whose cause has gone, and return them."""
        before = self.state.latches.holds
        self._set_latches(holds.after_acknowledge(self.state.latches, self._lasting()))
        return [hold for hold in before if hold not in self.state.latches.holds]

    # Changes

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        before = self.state, self.judge, self.shadow, list(self._events)
        try:
            yield
        except Exception:
            self.state, self.judge, self.shadow, self._events = before
            raise

    def begin_setup(self, *, job: str | None = None, quick: bool = False, borrowed: bool = False) -> None:
        """Of the running job, or of another one."""
        self.cancel_challenge()
        state = setups.ended(self.state, self.judge.learnt())
        if job is not None:
            left, taken = state.current, state.job_named(job)
            recent = (job, *(name for name in state.common.recent_jobs if name != job))[:RECENT_JOBS]
            state = state.with_job(left.job, counts=left.counts, trial=left.trial, monitor=left.monitor)
            state = state.with_job(job).with_current(
                job=job, counts=taken.counts, trial=taken.trial, monitor=taken.monitor
            )
            state = state.with_common(recent_jobs=recent)
        self._go_on(setups.begun(state, unchecked=self.is_pilot, quick=quick, borrowed=borrowed))

    def change(self, state: State) -> Remark | None:
        """Take on other models or recipes. The running set-up goes on under them, or a note says why not."""
        wanted = state.model_of(state.current.job)
        # A model whose file was spoilt stays the job's, and is tried again only once it has been loaded anew.
        was_missing = wanted == self.state.model_of(state.current.job) and not self.models.is_open(wanted)
        same_model = wanted == self.model_hash or was_missing
        if same_model and settings_of(self.config, state.job.recipe) == self.judge.settings:
            self.state = state
            self._open_shadow()
        else:
            self._go_on(replace(state, reference=self._snapshot()))
        self.approve_unasked()  # Its recipe may no longer ask for a measurement.
        return (
            say("teach_begins_again", "The teach-in begins again.")
            if self.state.setup.number != state.setup.number
            else None
        )

    def approve(self, *, new_baseline: bool = False) -> None:
        self.judge.accept()
        self.state = setups.approved(self.state, self.judge.summary(), self.judge.peak, new_baseline)

    def approve_unasked(self) -> None:
        """A teach-in that nobody is asked to confirm is approved as it is, unless it is a pilot's."""
        current = self.state.current
        is_taught = self.judge.state == "judging" and not current.setup.borrowed
        if is_taught and not (self.unconfirmed or current.setup.confirmed or current.setup.unchecked):
            self.approve()

    def note_readings(self, readings: Iterable[Reading]) -> None:
        checks = self.state.setup.checks.after_readings(readings, self.intake.next_seq)
        self.state = self.state.with_setup(checks=checks)

    def note_challenged(self, checks: JobChecks) -> None:
        """A challenge was passed, or a failed one waived."""
        state = self.state.with_job(self.state.current.job, checks=checks)
        self.state = state.with_setup(checks=replace(state.setup.checks, challenged=True))

    def end_challenge(self, challenge: Challenge) -> None:
        """The set-up keeps the latest result of each kind. The journal has them all."""
        others = (done for done in self.state.setup.challenges if done.kind != challenge.kind)
        self.state = self.state.with_setup(challenges=(*others, challenge)).with_current(challenge=None)
        checks = self.state.job.checks.after_challenge(challenge, clock.now())
        # On an unchecked set-up it proves nothing of the job in production, for better or worse.
        if challenge.passed and not self.is_pilot:
            self.note_challenged(checks)
        elif challenge.failed and not self.is_pilot:
            self.state = self.state.with_job(self.state.current.job, checks=checks)
            # A waiver names the holds that its sender saw, and must not cover this one unseen.
            self._set_latches(replace(self.state.latches, number=self.state.latches.number + 1))
        self.announce(ChallengeResult(), challenge.result)

    def cancel_challenge(self) -> None:
        """The crimps made so far count, so that cancelling hides no miss."""
        challenge = self.state.current.challenge
        self.state = self.state.with_current(challenge=None)
        if challenge and challenge.made:
            self.end_challenge(challenge)

    # The record

    def save(self, *, reference: bool = False) -> None:
        """The reference moves a little with every crimp, so it is saved only when asked for."""
        if reference:
            self.state = replace(self.state, reference=self._snapshot())
        state = self.state if self.driven else replace(self.state, latches=self._latches_of_press)
        self.intake.keep(storage.changes(self._saved, state))
        self._saved = state

    def sign_of_life(self, life: Life, habits: Habits | None) -> None:
        """Saves all, and the trigger's habits if it has any."""
        self.state = replace(self.state, life=life)
        if habits and habits != self.state.common.habits:
            self.state = self.state.with_common(habits=habits)
        self.save(reference=True)

    def detail(self, event: StationEvent, remark: Remark) -> dict[str, Any]:
        """The event's own fields, what is being made, and the remark's code, text and values."""
        current = self.state.current
        where = {"job": current.job, "setup": current.setup.number, "model": self.model_hash}
        return event.detail() | where | {"operator": current.context.get("operator")} | vars(remark)

    def record(self, event: StationEvent, remark: Remark, level: int = logging.INFO) -> Future[Any] | None:
        """At once, ahead of the events that wait. None if the journal could not take it."""
        return self.intake.event(event.kind, self.detail(event, remark), level)

    def announce(self, event: StationEvent, remark: Remark, level: int = logging.INFO) -> None:
        """It waits for `publish`, to follow its crimp or command."""
        self._events.append((event.kind, self.detail(event, remark), level))

    def warn(self, remark: Remark) -> None:
        self.announce(Problem(), remark, logging.WARNING)

    def publish(self) -> Future[Any] | None:
        """Returns the writing of the last event. Those that find no room in the journal wait for it."""
        self.save()
        written = None
        while self._events and not self.intake.fault and (written := self.intake.event(*self._events[0])):
            del self._events[0]
        return written

    def _go_on(self, state: State) -> None:
        wanted, setup = state.model_of(state.current.job), state.setup
        self.judge = judge_of(state, self.models.get(wanted), settings_of(self.config, state.job.recipe))
        if self.judge.state == "teaching" and (setup.first_seq or setup.confirmed):
            # The crimps taught so far are dropped, so the record must not show them in the next teach-in.
            state = setups.begun(state, unchecked=setup.unchecked, quick=setup.quick)
            state = state.with_setup(expected_peak=setup.expected_peak)
        self.state = state
        if wanted != self.model_hash:
            self.latch_and_warn(holds.hold(HoldCode.MODEL, model=wanted))
        self._open_shadow()

    def _open_shadow(self) -> None:
        state = self.state
        self.shadow = shadow = self.models.get(state.shadow_of(state.current.job))
        if not (shadow and state.current.trial and state.current.trial.model == shadow.hash):
            trial = Trial(shadow.hash, state.common.model_names.get(shadow.hash)) if shadow else None
            self.state = state.with_current(trial=trial)

    def _lasting(self) -> tuple[Hold, ...]:
        current = self.state.current
        doubts = current.setup.doubts if self.unconfirmed else None
        batch = None if self.is_pilot else current.batch
        return holds.present(self.health, self.judge.refusal, doubts, batch) + self.missing_checks()

    def _set_latches(self, latches: Latches) -> None:
        if latches != self.state.latches and not self.is_pilot:
            self.state = replace(self.state, latches=latches)

    def _snapshot(self) -> bytes | None:
        return None if self.state.setup.borrowed else storage.pack(self.judge.snapshot())


def _with_configured_model(state: State, model: Model | None) -> State:
    """A model that was loaded stays, until the configured one is itself changed."""
    if model is None or model.hash == state.common.configured_model:
        return state
    state = with_model(state.with_common(configured_model=model.hash), None, model.hash)
    return with_model(state, state.current.job, None)

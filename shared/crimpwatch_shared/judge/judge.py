"""The one Judge: the agent, `predict` and `evaluate` all give it crimps in order, for a verdict on each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from crimpwatch_shared.budget import DEFAULT_FALSE_REJECT_RATE, checked_rate
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.forms import CURVES, Form, Prepared, form_of
from crimpwatch_shared.judge import reasons, teach_in
from crimpwatch_shared.judge.learnt import LEAST_CRIMPS, Learnt
from crimpwatch_shared.judge.reference import Reference
from crimpwatch_shared.judge.sensitivity import Sensitivity
from crimpwatch_shared.judge.settings import JudgeSettings
from crimpwatch_shared.judge.setup import Setup, State
from crimpwatch_shared.judge.watch import Watch
from crimpwatch_shared.model import Model, built_in_model
from crimpwatch_shared.model.guard import Guard
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import UNKNOWN, Measures, Notice, Outcome, Reason, Verdict

SNAPSHOT_FORMAT = 2
# In bulk, so many crimps are judged at once.
_AT_ONCE = 512


class GuardStatus(msgspec.Struct, frozen=True):
    """Which model guards the set-up beside its reference."""

    model: str | None
    """Its hash."""
    built_in: bool
    alone: Reason | None
    """Why there is none."""


class Judge:
    """Judges by the set-up's reference and by a model: the one given, or else the built-in one.

    `false_reject_rate` overrides that of `settings`. With `teach=False` the model's own reference is used.
    `columns` name a table's values where no model does. `learnt` is from `learnt()` in an earlier set-up.
    """

    def __init__(
        self,
        model: Model | None = None,
        false_reject_rate: float | None = None,
        *,
        teach: bool = True,
        columns: Sequence[str] | None = None,
        settings: JudgeSettings | None = None,
        learnt: Mapping[str, Any] | None = None,
    ) -> None:
        settings = settings or JudgeSettings()
        if false_reject_rate is not None:
            settings = replace(settings, false_reject_rate=checked_rate(false_reject_rate))
        self.model, self.settings = model, settings
        self.false_reject_rate = settings.false_reject_rate or (
            model.false_reject_rate if model else DEFAULT_FALSE_REJECT_RATE
        )
        self._form = model.form if model else form_of(columns) if columns else None
        # Opened now, so that no stroke waits for it.
        self._built_in = built_in_model() if settings.built_in and not (model or columns) else None
        self._learnt = Learnt.checked(learnt)
        self._watch: Watch | None = None
        self._latest: np.ndarray | None = None
        self._shadow: tuple[str, Guard | None] | None = None
        self.teach()
        if not teach:
            if model is None or model.reference is None:
                raise InputError("Only a model of one job has a reference of its own. Give one, or teach.")
            self._begin_judging(Reference.from_dict(model.form, model.reference))
            self._unproven = True

    def teach(self) -> None:
        """End the set-up: the next crimps are a teach-in. How the job's crimps scatter is kept."""
        self._begin_teaching(None)

    def resume(self, approved: Mapping[str, Any]) -> None:
        """Begin a short teach-in, given the snapshot of an approved one of this job."""
        self._begin_teaching(self._reference_in(approved))

    def __call__(self, stroke: Stroke | np.ndarray) -> Verdict:
        """The verdict on a stroke, or on a row of a table."""
        self._form = form = self._form_for(stroke)
        return self._judge(form, form.prepare(stroke))

    def in_bulk(self, strokes: Sequence[Stroke] | np.ndarray) -> Iterator[Verdict]:
        """The verdicts that one call for each stroke would give, in a fraction of the time.

        The Judge runs ahead of the verdicts that it has given, so take them all before using it otherwise.
        """
        if not len(strokes):
            return
        self._form = form = self._form_for(strokes[0])
        waiting: list[Prepared] = []
        for crimp in form.prepare_all(strokes):
            watch = self._watch
            if isinstance(crimp, Reason) or watch is None or not watch.reference.is_usual_speed(crimp):
                yield from self._watched(waiting)
                waiting.clear()
                yield self._judge(form, crimp)
                continue
            waiting.append(crimp)
            if len(waiting) == _AT_ONCE:
                yield from self._watched(waiting)
                waiting.clear()
        yield from self._watched(waiting)

    def peek(self, stroke: Stroke | np.ndarray) -> Verdict:
        """The verdict on a stroke by itself, from which nothing is learnt."""
        crimp, watch = self._form_for(stroke).prepare(stroke), self._watch
        if isinstance(crimp, Reason) or watch is None:
            why = crimp if isinstance(crimp, Reason) else self.refusal or reasons.NOT_TAUGHT
            return Verdict(Outcome.UNDECIDED, reasons=(why,))
        return self._by_itself(watch, crimp)

    def second_opinion(self, model: Model) -> Verdict | None:
        """The latest crimp's verdict under another model, if it had one. Ask once after every crimp."""
        watch = self._watch
        if watch is None or self._latest is None:
            return None
        reference = watch.reference
        if self._shadow is None or self._shadow[0] != model.hash:
            self._shadow = model.hash, self._guard_of(model, reference)
        guard = self._shadow[1]
        scales = replace(watch.scales, guard=guard)
        (verdict,) = scales.verdicts([scales.weigh_one(self._latest)])
        if guard and watch.learnt is not None:
            guard.learn(watch.learnt, reference.level, reference.level_crimps)
        return verdict

    @property
    def state(self) -> State:
        return self._setup.state

    @property
    def refusal(self) -> Reason | None:
        """Why nothing is judged until the next teach-in."""
        return self._setup.refusal

    @property
    def teach_crimps(self) -> int:
        return self._setup.needed

    @property
    def taught(self) -> int:
        """The crimps of the teach-in so far."""
        return len(self._setup.crimps) if self.state == "teaching" else self.teach_crimps

    @property
    def guard(self) -> GuardStatus:
        model = self._guarding_model
        if model is None:
            return GuardStatus(
                None, False, reasons.NO_MODEL if self.settings.built_in else reasons.BUILT_IN_OFF
            )
        if self._watch and self._watch.guard is None:
            return GuardStatus(None, False, reasons.MISFIT)
        return GuardStatus(model.hash, model is self._built_in, None)

    @property
    def caveat(self) -> str | None:
        """What to say if the budget is lower than the job's own model can vouch for."""
        return self.model.caveat(self.false_reject_rate) if self.model else None

    @property
    def sensitivity(self) -> Sensitivity | None:
        return self._watch.sensitivity if self._watch else None

    @property
    def peak(self) -> float | None:
        """The teach-in's peak force."""
        measures = self._watch and self._watch.reference.measures(self._watch.reference.taught_values)
        return measures.peak if measures else None

    @property
    def drift(self) -> float:
        """How far the reference's peak force has moved since the teach-in, in percent."""
        measures = self._watch and self._watch.reference.measures(self._watch.reference.values)
        return measures.percents[0] if measures else 0.0

    @property
    def worn(self) -> bool:
        return self._watch is not None and self._watch.reference.worn

    def band(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The low edge, the level and the high edge of the reference's curve."""
        return self._watch.reference.band(self._watch.scales.limit) if self._watch else None

    def compare(self, approved: Mapping[str, Any]) -> Reason | None:
        """How this teach-in differs from the snapshot of an approved one, if it does by much."""
        then = self._reference_in(approved)
        if self._watch is None or then is None or len(then.level) != len(self._watch.reference.level):
            return None
        return teach_in.difference(self._watch.reference, then)

    def doubt_force(self, usual_peaks: Sequence[float]) -> Reason | None:
        """Whether this teach-in may be of empty strokes, given the peaks of the press's earlier ones."""
        return teach_in.emptiness(self.peak, usual_peaks) if self.peak else None

    def learnt(self) -> dict[str, Any]:
        """How the job's good crimps scatter, fit for JSON. It does not depend on the sensor's gain."""
        return msgspec.to_builtins(self._kept())

    def snapshot(self) -> dict[str, Any]:
        """The set-up, fit for JSON. An unfinished teach-in is left out, and so begins again."""
        watch, model = self._watch, self._guarding_model
        return {
            "format": SNAPSHOT_FORMAT,
            "reference": watch and watch.reference.as_dict(),
            "refused": msgspec.to_builtins(self.refusal),
            "watch": watch and watch.as_dict(),
            "scatters": {model.hash: watch.guard.as_dict()} if model and watch and watch.guard else {},
            "learnt": msgspec.to_builtins(self._learnt),
        }

    def summary(self) -> dict[str, Any]:
        """The part of a snapshot that `compare` and `resume` need. A station keeps hundreds in memory."""
        reference = {**self._watch.reference.as_dict(), "teach_vectors": []} if self._watch else None
        return {"format": SNAPSHOT_FORMAT, "reference": reference}

    @classmethod
    def restore(
        cls,
        snapshot: Mapping[str, Any],
        model: Model | None = None,
        false_reject_rate: float | None = None,
        *,
        settings: JudgeSettings | None = None,
    ) -> Self:
        """A Judge that goes on with a set-up, under this or any other model and settings."""
        judge = cls(model, false_reject_rate, settings=settings, learnt=snapshot.get("learnt"))
        refused = snapshot["refused"]
        if reference := judge._reference_in(snapshot):
            judge._form = reference.form
            judge._begin_judging(reference, snapshot)
        elif isinstance(refused, str):  # Format 1 kept only the words.
            judge._setup.refusal = reasons.of_refusal(refused)
        elif refused:
            judge._setup.refusal = msgspec.convert(refused, Reason)
        return judge

    @property
    def _guarding_model(self) -> Model | None:
        return self.model or (self._built_in if self._form in (None, CURVES) else None)

    def _form_for(self, stroke: Stroke | np.ndarray) -> Form:
        """The model, or else the first crimp, settles whether crimps are strokes or rows."""
        return self._form or form_of(None if isinstance(stroke, Stroke) else len(stroke))

    def _kept(self) -> Learnt:
        watch, model = self._watch, self._guarding_model
        if watch is None or watch.reference.followed < LEAST_CRIMPS:
            return self._learnt
        return Learnt.of(
            watch.reference, {model.hash: watch.guard.as_dict(keep=True)} if model and watch.guard else {}
        )

    def _judge(self, form: Form, crimp: Prepared | Reason) -> Verdict:
        watch, self._latest = self._watch, None
        if isinstance(crimp, Reason):
            if watch:
                watch.skip()
            return Verdict(Outcome.UNDECIDED, reasons=(crimp,))
        if watch is None:
            return self._teach(form, crimp)
        if watch.reference.is_other_speed(crimp):
            watch.skip()
            return self._by_itself(watch, crimp)
        watch.reference.time(crimp)
        return self._watched([crimp])[0]

    def _watched(self, crimps: Sequence[Prepared]) -> list[Verdict]:
        if not (self._watch and crimps):
            return []
        vectors = self._watch.reference.vectors(crimps)
        self._latest, verdicts = vectors[-1], self._watch(vectors)
        return list(map(self._on_probation, verdicts)) if self._unproven else verdicts

    def _by_itself(self, watch: Watch, crimp: Prepared) -> Verdict:
        (verdict,) = watch.scales.verdicts([watch.scales.weigh_one(watch.reference.vectors([crimp])[0])])
        if verdict.outcome is Outcome.OK and watch.reference.is_other_speed(crimp):
            return Verdict(Outcome.UNDECIDED, reasons=(reasons.OTHER_SPEED,), curve=verdict.curve)
        return verdict

    def _begin_teaching(self, approved: Reference | None) -> None:
        self._learnt = self._kept()
        self._setup = Setup(self.settings, np.array(self._learnt.spread), approved)
        self._watch, self._unproven = None, False
        self._latest = self._shadow = None

    def _begin_judging(self, reference: Reference, snapshot: Mapping[str, Any] | None = None) -> None:
        model, snapshot = self._guarding_model, snapshot or {}
        scatters = snapshot.get("scatters", {})
        guard = self._guard_of(model, reference, scatters.get(model.hash)) if model else None
        if guard and model is self._built_in:
            guard.reference_limit = 0  # It only adds rejects.
        self._setup.reference = reference
        self._watch = Watch(
            reference, guard, self.false_reject_rate, self.settings.tolerances, snapshot.get("watch")
        )

    def _guard_of(
        self, model: Model, reference: Reference, scatter: Mapping[str, Any] | None = None
    ) -> Guard | None:
        kept = self._learnt.scatters.get(model.hash)
        return model.guard(reference, self.false_reject_rate, scatter or kept, is_new=scatter is None)

    def _teach(self, form: Form, crimp: Prepared) -> Verdict:
        (vector,) = form.vectors([crimp], crimp.duration)
        forces = form.peak_and_work(form.values(vector))
        measures = None if forces is None else Measures(forces.item(0), forces.item(1), None, None)
        verdict = Verdict(Outcome.TEACH, curve=form.curve(vector), measures=measures)
        notices: tuple[Notice, ...] = ()
        if not self.refusal:
            self._setup.teach(form, crimp)
            notices = (Notice("teach_refused", self.refusal.text, self.refusal),) if self.refusal else ()
        if self.refusal:
            return replace(verdict, outcome=Outcome.UNDECIDED, reasons=(self.refusal,), notices=notices)
        if self._setup.reference is None:
            return verdict
        self._begin_judging(self._setup.reference)
        text = f"The reference was learnt from {self.teach_crimps} crimps."
        if self.sensitivity:
            text += f" {self.sensitivity.text}"
        if self.guard.alone is reasons.MISFIT:
            text += f" {reasons.MISFIT.sentence}"
        return replace(verdict, notices=(Notice("taught", text),))

    def _on_probation(self, verdict: Verdict) -> Verdict:
        """With the model's reference, only a crimp that passes shows that these are the model's crimps.

        Until then, a reject that is like no known defect may rather be a good crimp of another job.
        """
        self._unproven &= verdict.outcome is not Outcome.OK
        if not self._unproven or verdict.defect != UNKNOWN:
            return verdict
        return Verdict(Outcome.UNDECIDED, reasons=(reasons.UNTAUGHT,), curve=verdict.curve)

    def _reference_in(self, snapshot: Mapping[str, Any]) -> Reference | None:
        if snapshot["format"] > SNAPSHOT_FORMAT:
            raise InputError(
                "The stored reference is of a newer format than this crimpwatch reads. Upgrade it."
            )
        stored = snapshot["reference"]
        if stored is None:
            return None
        own = form_of(None if stored["curves"] else len(stored["level"]))
        named = self._form and len(self._form.checks) == len(own.checks) and own is not CURVES
        return Reference.from_dict(self._form if self._form and named else own, stored)

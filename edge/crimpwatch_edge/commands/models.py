"""A model's life at the press: loaded, perhaps first as a shadow, then unloaded or rolled back."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from crimpwatch_edge.commands.command import Action, Command, Question
from crimpwatch_edge.commands.jobs import check_name
from crimpwatch_edge.station.models import chosen
from crimpwatch_edge.station.state import ModelChoice, State
from crimpwatch_edge.station.station import Station
from crimpwatch_edge.wording import RefusalError, Remark, say
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.model import Model
from crimpwatch_shared.recipes import Name

MAX_MODEL_BYTES = 32 * 2**20


class ModelAction(Action, kw_only=True):
    """For the named job, for all jobs that have no model of their own, or else for the running job."""

    least_role = "engineer"
    job: Name | None = None
    all: bool = False

    def __post_init__(self) -> None:
        if self.job and self.all:
            raise ValueError("name a job or ask for all, not both")

    def bound_to(self) -> tuple[str, ...]:
        return () if self.job or self.all else ("job",)

    def prepare(self, station: Station, command: Command) -> None:
        """Opens each model that the running job may go on with."""
        choices = station.state.job.models, station.state.common.models
        hashes = {model for each in choices for model in (each.model, each.shadow, *each.previous[-1:])}
        command.prepared = [station.models.get(model) for model in hashes]

    def meant(self, state: State) -> tuple[str | None, ModelChoice]:
        """The job, or None for all jobs, and its models."""
        if self.all:
            return None, state.common.models
        job = self.job or state.current.job
        return job, state.job_named(job).models


class Load(ModelAction, tag="load"):
    """The command carries the file itself, so that the agent opens no path that a sender names."""

    model: Annotated[bytes, Meta(max_length=MAX_MODEL_BYTES)]
    name: Name = "model"
    shadow: bool = False
    anyway: bool = False

    def prepare(self, station: Station, command: Command) -> None:
        state, models = station.state, station.models
        if self.job:
            check_name(state, self.job, anyway=self.anyway)
        try:
            model = Model.from_bytes(self.model, self.name)
        except InputError as error:
            raise RefusalError("bad_model", name=self.name, problem=str(error)) from None
        # A job's own shadow that becomes its model uncovers the shadow of all jobs.
        command.prepared = models.keep(model, self.name), models.get(state.common.models.shadow)

    def apply(self, station: Station, command: Command) -> Remark:
        before, model = station.state, command.prepared[0].hash
        station.state = before.with_common(model_names={**before.common.model_names, model: self.name})
        job, choice = self.meant(before)
        notes = _choose(station, job, replace(choice, shadow=model) if self.shadow else chosen(choice, model))
        if job and job not in before.jobs:
            notes.append(say("job_added"))
        if self.all and not self.shadow:
            own = [name for name, other in before.jobs.items() if other.models.model not in (None, model)]
            notes.append(say("own_models_stay", jobs=own) if own else None)
        code = "shadow_loaded" if self.shadow else "loaded"
        return say(code, *notes, **_scope(job), model=model, shadow=self.shadow)


class Unload(ModelAction, tag="unload"):
    """If `model` is given, only while the one with that hash is in use."""

    shadow: bool = False
    model: Name | None = None

    def apply(self, station: Station, command: Command) -> Remark:
        job, choice = self.meant(station.state)
        model = choice.shadow if self.shadow else choice.model
        if self.model not in (None, model):
            return say("model_unchanged", **_scope(job), model=model)
        if model is None:
            raise RefusalError("no_model", **_scope(job))
        notes = _choose(station, job, replace(choice, shadow=None) if self.shadow else chosen(choice, None))
        return say("unloaded", *notes, **_scope(job), model=model, shadow=self.shadow)


class Rollback(ModelAction, tag="rollback"):
    """Go back to the model before. If `model` is given, only while the one with that hash is in use."""

    model: Name | None = None

    def apply(self, station: Station, command: Command) -> Remark:
        job, choice = self.meant(station.state)
        if self.model not in (None, choice.model):
            return say("model_unchanged", **_scope(job), model=choice.model)
        if not choice.previous:
            raise RefusalError("no_earlier_model", **_scope(job))
        earlier = replace(choice, model=choice.previous[-1], previous=choice.previous[:-1])
        notes = _choose(station, job, earlier)
        model = station.state.model_of(job) if job else earlier.model
        return say("rolled_back", *notes, **_scope(job), model=model)


class ListModels(Question, tag="models"):
    def prepare(self, station: Station, command: Command) -> Remark:
        state, names = station.state, station.state.common.model_names
        choices = {None: state.common.models} | {name: job.models for name, job in sorted(state.jobs.items())}
        models = [
            {
                "job": job,
                "model": choice.model,
                "name": names.get(choice.model or ""),
                "previous": choice.previous,
                "previous_names": [names.get(model or "") for model in choice.previous],
                "shadow": choice.shadow,
            }
            for job, choice in choices.items()
            if choice != ModelChoice()
        ]
        return say("listed", count=len(models), models=models)


ACTIONS = Load, Unload, Rollback, ListModels


def _choose(station: Station, job: str | None, choice: ModelChoice) -> list[Remark | None]:
    """Returns what there is to say of the running job, if that now has another model."""
    state, judge = station.state, station.judge
    again = station.change(state.with_job(job, models=choice) if job else state.with_common(models=choice))
    if station.judge is judge:
        return []
    alone = station.judge.guard.alone
    return [again, say("guarded_alone", reason=alone) if alone else None, station.caveat]


def _scope(job: str | None) -> dict[str, str | None]:
    return {"scope": f"job '{job}'" if job else "all jobs", "job": job}

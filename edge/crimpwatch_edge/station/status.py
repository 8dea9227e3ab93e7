"""What the agent says of itself, on the screen, on the command line and over MQTT."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from crimpwatch_edge.station.checks import Due
from crimpwatch_edge.station.holds import Hold, HoldCode
from crimpwatch_edge.station.production import Batch, Challenge, SecondOpinion, Trial
from crimpwatch_edge.station.seen import Seen
from crimpwatch_edge.station.state import FIRST_JOB, Role
from crimpwatch_edge.station.station import Station
from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.judge.judge import GuardStatus
from crimpwatch_shared.judge.sensitivity import Sensitivity
from crimpwatch_shared.messages import SCHEMA, Context, JobModels, plain
from crimpwatch_shared.model import built_in_model
from crimpwatch_shared.recipes import Recipe
from crimpwatch_shared.verdict import Reason


class Tolerances(Struct, frozen=True):
    peak_percent: float
    work_percent: float


class KnownUser(Struct, frozen=True):
    name: str
    role: Role


@dataclass(frozen=True)
class Status:
    """Retained. The last will says `offline`, and has only the required fields."""

    station: str
    """The press's name."""
    state: Literal["starting", "teaching", "ready", "held", "stopped", "offline"] = "starting"
    """`stopped` is a clean stop. The broker sends `offline` when the connection breaks, or after 30 s of
    silence."""
    holds: tuple[Hold, ...] = ()
    """Why the press is held."""
    seen: Seen = field(default_factory=Seen)
    """For a command to name."""
    released_seq: Annotated[int, Meta(description="The latest crimp at the latest acknowledgement.")] = 0
    job: str = FIRST_JOB
    """The running job."""
    jobs: Annotated[tuple[str, ...], Meta(description="The latest ones.")] = ()
    quick_jobs: Annotated[tuple[str, ...], Meta(description="Those that offer a quick teach-in.")] = ()
    recipe: Recipe | None = None
    """Its recipe."""
    tolerances: Tolerances | None = None
    """As they are in force."""
    settings: str | None = None
    """As in a verdict."""
    setup: int = 1
    """The running set-up's number."""
    context: Context = field(default_factory=dict)
    reference: Literal["teaching", "unconfirmed", "refused", "judging"] = "teaching"
    """How far the set-up's teach-in has got."""
    taught: int = 0
    """So many of the teach-in's crimps are made."""
    teach_crimps: int = TEACH_CRIMPS
    """So many it needs."""
    teach_doubts: tuple[Reason, ...] = ()
    """Why the teach-in is doubtful, until it is confirmed."""
    teach_warning: Annotated[str | None, Meta(description="The doubts, for people.")] = None
    sensitivity: Sensitivity | None = None
    """The detection limit as it is now. Null until the teach-in ends."""
    sensitivity_text: str | None = None
    """The same, for people."""
    guard: GuardStatus | None = None
    """What judges beside the reference."""
    model: Annotated[str | None, Meta(description="The one that was loaded or configured.")] = None
    model_name: str | None = None
    """The name that it was loaded under."""
    shadow: Trial | None = None
    """Null if the job has none."""
    monitor: SecondOpinion | None = None
    """Another monitor's verdicts on this job. Null if its reject signal is not wired."""
    models: Annotated[tuple[JobModels, ...], Meta(description="Of each job that has any.")] = ()
    classes: tuple[str, ...] = ()
    """Those that the deciding model knows."""
    simulated: bool = False
    """The crimps come from the simulator."""
    counts: Annotated[dict[str, int], Meta(description="Of this job.")] = field(default_factory=dict)
    batch: Batch | None = None
    """The running order."""
    challenge: Challenge | None = None
    """The one under way."""
    challenges: Annotated[tuple[Challenge, ...], Meta(description="This set-up's finished ones.")] = ()
    due: Annotated[tuple[Due, ...], Meta(description="The checks that the recipe asks for next.")] = ()
    users: tuple[KnownUser, ...] = ()
    """Empty if anyone may do anything."""
    drift_percent: float = 0.0
    """How far the reference's peak force has moved since the teach-in."""
    worn: bool = False
    """The reference has drifted to its bound."""
    outputs: Annotated[bool, Meta(description="Whether a press obeys it, by pins or by Modbus.")] = False
    pilot: Annotated[bool, Meta(description="It teaches itself, so its set-ups are unchecked.")] = False
    sensor_fault: str | None = None
    """The cause, in words."""
    broker: Literal["none", "connected", "disconnected"] = "none"
    """`disconnected` also when it has left a message unanswered for 3 s."""
    broker_fault: str | None = None
    """The cause, in words."""
    commands: Annotated[bool, Meta(description="Whether commands over MQTT are obeyed.")] = False
    backlog: int = 0
    """Verdicts and events that the broker has yet to accept."""
    refused: Annotated[int, Meta(description="Messages of the backlog that the broker has refused.")] = 0
    first_seq: Annotated[int, Meta(description="From it on, the journal has dropped no verdict.")] = 0
    last_seq: int = 0
    """The journal's newest verdict. With `backlog` at 0, you should have it."""
    first_event: Annotated[int, Meta(description="From it on, the journal has dropped no event.")] = 0
    last_event: int = 0
    """The same for events."""
    days_kept: float = 0.0
    """How far back the journal is whole."""
    clock_synced: bool = False
    """As in a verdict."""
    unwatched_s: Annotated[float | None, Meta(description="The time lost to an unclean stop.")] = None

    def message(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **plain(self)}


def status_of(station: Station) -> Status:
    """All but what only the agent knows: the broker, the journal and the clock."""
    state, current, judge = station.state, station.state.current, station.judge
    settings, jobs = judge.settings, state.common.recent_jobs
    deciding = built_in_model() if judge.guard.built_in else judge.model
    choices = [(None, state.common.models), *((name, job.models) for name, job in state.jobs.items())]
    is_beside_monitor = station.config.inputs.monitor_reject_pin is not None
    return Status(
        station=station.intake.journal.station,
        state="teaching" if judge.state == "teaching" else "ready",
        holds=station.holding(),
        seen=station.seen,
        released_seq=station.released_seq,
        job=current.job,
        jobs=jobs,
        quick_jobs=tuple(filter(state.approved, jobs)),
        recipe=state.job.recipe,
        tolerances=Tolerances(settings.peak_tolerance_percent, settings.work_tolerance_percent),
        settings=state.common.settings_hash,
        setup=current.setup.number,
        context=current.context,
        reference="unconfirmed" if station.unconfirmed else judge.state,
        taught=judge.taught,
        teach_crimps=judge.teach_crimps,
        teach_doubts=current.setup.doubts,
        teach_warning="; ".join(doubt.text for doubt in current.setup.doubts) or None,
        sensitivity=judge.sensitivity,
        sensitivity_text=judge.sensitivity.text if judge.sensitivity else None,
        guard=judge.guard,
        model=station.model_hash,
        model_name=state.common.model_names.get(station.model_hash or ""),
        shadow=current.trial,
        monitor=(current.monitor or SecondOpinion()) if is_beside_monitor else None,
        models=tuple(
            JobModels(job, own.model, own.shadow) for job, own in choices if own.model or own.shadow
        ),
        classes=tuple(deciding.classes) if deciding else (),
        simulated=station.simulated,
        counts=current.counts,
        batch=current.batch,
        challenge=current.challenge,
        challenges=current.setup.challenges,
        due=state.due if station.owes_checks else (),
        users=tuple(KnownUser(user.name, user.role) for user in state.common.users),
        drift_percent=round(judge.drift, 1),
        worn=bool(judge.worn),
        outputs=station.driven,
        pilot=station.is_pilot,
        commands=bool(station.config.broker.url) and station.config.broker.commands,
        sensor_fault=next((f.text for f in station.health.faults if f.code is HoldCode.SENSOR), None),
    )

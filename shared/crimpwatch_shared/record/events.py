"""Events: a type for the `detail` of each kind. schemas/event.json is written from these.

An event is stored and sent as it was first written. So every field has a default, for events of releases
that lacked it, and a reader passes over the kinds and fields that it does not know.
"""

from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from crimpwatch_shared.messages import MAX_NAME, Count, Message, Number, Timestamp, milliseconds, plain

# These reach the plant's indexes, and PostgreSQL cannot store the character NUL.
Name = Annotated[str, Meta(max_length=MAX_NAME, pattern="^[^\x00]*$")]
NO_LABEL = ""
T = TypeVar("T")


class Event(Struct, kw_only=True, tag_field="kind"):
    text: Annotated[str, Meta(description="For people.")] = ""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def person(self) -> str | None:
        return None

    @property
    def refused(self) -> bool:
        return False

    @property
    def about_setup(self) -> int | None:
        return None

    def detail(self) -> dict[str, Any]:
        """As its message holds it. The kind stands beside the detail, not in it."""
        return {name: value for name, value in plain(self).items() if name != "kind"}


# The journal's own events


class Labelled(Event, tag="labelled"):
    """Labels changed. Each label comes with its seqs, and the empty one stands for none."""

    labels: dict[Name, list[Number]] = {}
    before: dict[Name, list[Number]] = {}
    undoes: Annotated[Number | None, Meta(description="The number of the event that it takes back.")] = None
    user: Name | None = None

    @property
    def person(self) -> str | None:
        return self.user


class Salvaged(Event, tag="salvaged"):
    """The journal was damaged. The verdicts in the ranges of lost_seqs will never come."""

    lost_seqs: list[tuple[int, int]] = []
    lost: list[str] = []
    """What else was lost."""
    set_aside: Annotated[str | None, Meta(description="The name of the damaged file.")] = None


class Renewed(Event, tag="renewed"):
    """The journal was another station's or another Pi's, and took a new id. Its numbers go on."""

    previous: Annotated[Name, Meta(description="The id that the messages before this one keep.")] = ""
    previous_station: Name = ""


class Dropped(Event, tag="dropped"):
    """With no broker, a full journal drops passed verdicts."""

    first_seq: Number | None = None
    last_seq: Number | None = None


# The station's events


class StationEvent(Event):
    """With a code and values, for programs and translations, and what the station was making."""

    job: Name | None = None
    """The job of that moment, as are the next three."""
    setup: Count | None = None
    model: Name | None = None
    operator: Name | None = None
    code: Name | None = None
    """Names the sentence in `text`."""
    values: Any = field(default_factory=dict)
    """What that sentence is filled with."""

    @property
    def person(self) -> str | None:
        return self.operator

    @property
    def about_setup(self) -> int | None:
        return self.setup


class Started(StationEvent, tag="started"):
    """The agent has started."""


class Stopped(StationEvent, tag="stopped"):
    """The agent has stopped cleanly."""


class Unwatched(StationEvent, tag="unwatched"):
    """The clock was synchronised after an unclean stop, and can now tell how long that lasted."""

    unwatched_s: float | None = None
    """Since the last sign of life. Null while the clock cannot tell."""


class UncleanStop(Unwatched, tag="unclean_stop"):
    """The agent has started after a crash or a power cut."""

    clock_synced: bool = True


class Problem(StationEvent, tag="warning", omit_defaults=True):
    """Something needs a person."""

    crimps: Annotated[int, Meta(description="With the code unrecorded: how many.")] | UnsetType = UNSET


class Changes(Struct):
    changed: Annotated[dict[str, Any], Meta(description="For each name, its old value and its new.")] = {}


class SettingsContent(Changes):
    content: dict[str, Any] | None = None


class Settings(StationEvent, tag="settings"):
    """It comes before the first verdict with this hash of its settings."""

    settings: Name | None = None
    user: Name | None = None
    values: SettingsContent = field(default_factory=SettingsContent)

    @property
    def person(self) -> str | None:
        return self.user or self.operator


class Config(StationEvent, tag="config"):
    """The agent has started with another config."""

    values: Changes = field(default_factory=Changes)


class TeachIn(Struct):
    first_seq: Number | None = None
    last_seq: Number | None = None
    quick: bool = False


class Taught(StationEvent, tag="taught"):
    """A teach-in has ended."""

    warning: Annotated[str | None, Meta(description="The doubts about it, for people.")] = None
    unchecked: Annotated[bool, Meta(description="A pilot's, which is never approved.")] = False
    values: TeachIn = field(default_factory=TeachIn)


TeachCause = Literal["signal", "rejects", "refused"]


class PilotTeach(StationEvent, tag="pilot_teach"):
    """A pilot began a teach-in by itself. `setup` is the new set-up."""

    cause: Annotated[
        TeachCause,
        Meta(description="The other monitor's teach signal, a run of alike rejects, or a refused teach-in."),
    ] = "signal"
    seqs: Annotated[list[Number], Meta(description="The run of rejects, which counts as one stop.")] = []


class TeachRefused(StationEvent, tag="teach_refused"):
    """A teach-in's crimps were unfit to give a reference."""


class Suspicion(StationEvent):
    first_seq: Number | None = None
    last_seq: Number | None = None


class Shift(Suspicion, tag="shift"):
    """A process shift: the crimps from first_seq to last_seq have moved or scatter toward a defect."""


class ToolWear(Suspicion, tag="tool_wear"):
    """The reference has drifted to its bound. The crimps from first_seq to last_seq are suspect."""


class ChallengeCounts(Struct):
    kind: str = ""
    made: int | None = None
    caught: int | None = None
    headroom_percent: float | None = None
    seqs: list[Number] = []


class ChallengeResult(StationEvent, tag="challenge_result"):
    """A challenge has ended."""

    values: ChallengeCounts = field(default_factory=ChallengeCounts)


class BatchCounts(Struct):
    order: str = ""
    quantity: int | None = None
    counts: dict[str, int] = {}


class BatchEnded(StationEvent, tag="batch_ended"):
    """An order was ended."""

    values: BatchCounts = field(default_factory=BatchCounts)


class BatchComplete(BatchEnded, tag="batch_complete"):
    """An order has reached its quantity."""


# Commands. One needs a type of its own only if the record reads more of it than all commands have.


class CommandEvent(StationEvent):
    """A command was given. Its action is the event's kind, and its own fields are here too, but no PIN."""

    id: Name | None = None
    """The command's own."""
    via: str | None = None
    """`cli`, `screen`, `mqtt`, `modbus` or `pin`."""
    ok: bool = True
    """False if it was refused."""
    user: Name | None = None
    """Who gave it, at a station with users. A PLC and an input pin are named at every station."""
    said: Annotated[str, Meta(description="The text, in the command's language.")] | UnsetType = UNSET

    @property
    def person(self) -> str | None:
        return self.user or self.operator

    @property
    def refused(self) -> bool:
        return not self.ok


class CommandRefused(CommandEvent, tag="command_refused"):
    """A command over MQTT was retained, repeated, expired or malformed."""

    def detail(self) -> dict[str, Any]:
        """It never reached the station, so it says nothing of that."""
        return {"id": self.id} | {
            name: told for name, told in super().detail().items() if told not in (None, {})
        }


MEASUREMENTS = ("crimp_height_mm", "crimp_width_mm", "pull_force_n")


class Reading(Struct, frozen=True):
    """One of the `MEASUREMENTS`, taken by hand, and the limits that its recipe had then."""

    name: str
    value: float
    min: float | None = None
    max: float | None = None

    @property
    def outside(self) -> bool:
        return not (self.min or self.value) <= self.value <= (self.max or self.value)


class MeasuredAgainst(Struct):
    limits: Annotated[
        dict[str, tuple[float | None, float | None]], Meta(description="For each measurement: min and max.")
    ] = {}
    first_seq: Number | None = None
    last_seq: Number | None = None
    """With the code measured_outside: the suspects, made since the last reading inside its limits."""


class Measured(CommandEvent):
    """A command that brings measurements. They stay on record even if it is refused."""

    crimp_height_mm: float | None = None
    crimp_width_mm: float | None = None
    pull_force_n: float | None = None
    values: MeasuredAgainst = field(default_factory=MeasuredAgainst)

    @property
    def readings(self) -> list[Reading]:
        """Those that count, inside their limits or not. A wrong PIN, say, has them sent a second time."""
        if self.refused and self.code != "measurement_outside":
            return []
        taken = {name: value for name in MEASUREMENTS if (value := getattr(self, name))}
        return [Reading(name, value, *self.values.limits.get(name, ())) for name, value in taken.items()]


class Confirm(Measured, tag="confirm"):
    """A person has checked the teach-in's crimps. A reading outside its limits refuses it.

    If the teach-in was confirmed already, such a reading has the code measured_outside, as for `measure`.
    """


class Measure(Measured, tag="measure"):
    """A crimp was measured during a run. A reading outside its limits has the code measured_outside."""


class Waived(Struct):
    kinds: Annotated[list[str], Meta(description="Of the challenges that had failed.")] = []


class Waive(CommandEvent, tag="waive"):
    """An engineer let production go on although a challenge had failed."""

    reason: Name = ""
    values: Waived = field(default_factory=Waived)


class Acknowledge(CommandEvent, tag="acknowledge"):
    """The press was released, with the operator's word on the crimps that held it: scrap or good."""

    seqs: list[Number] | None = None
    word: Name | None = None


class Void(CommandEvent, tag="void"):
    """A set-up was struck out. Never train on it."""

    voided_setup: Count | None = None
    journals: Annotated[
        list[Name],
        Meta(description="The ids under which this station made its crimps: a journal may have had several."),
    ] = []

    @property
    def about_setup(self) -> int | None:
        return self.voided_setup


class Label(CommandEvent, tag="label"):
    """Labels were asked for. A labelled event says which of them changed."""

    seqs: list[Number] = []
    label: Name = NO_LABEL
    changed: int = 0


class LoadedModel(Struct):
    model: Name | None = None
    job: Annotated[Name | None, Meta(description="Null for all jobs.")] = None
    had_it: Annotated[bool, Meta(description="It was in that role already, so nothing changed.")] = False


class Load(CommandEvent, tag="load"):
    """A model was loaded: with the code loaded to decide, and with shadow_loaded as a shadow."""

    name: Name | None = None
    values: LoadedModel = field(default_factory=LoadedModel)


class RecipeChanges(Changes):
    added: list[str] = []


class Recipes(CommandEvent, tag="recipes"):
    """Recipes were tried, or with the code recipes_stored stored."""

    new_recipes: list[dict[str, Any]] = []
    values: RecipeChanges = field(default_factory=RecipeChanges)


KINDS: dict[str, type[Event]] = {
    str(kind.__struct_config__.tag): kind
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Event) and kind.__struct_config__.tag != kind.__name__
}
"""The types above that have a tag. Any other kind is read as a `CommandEvent`, which has what all share."""


class EventMessage(Message, kw_only=True, dict=True):
    """Something that happened at a station, other than a stroke."""

    number: Annotated[Number, Meta(description="Counts the journal's events.")]
    after_seq: Annotated[Count, Meta(description="The last stroke before it.")] = 0
    time: Timestamp
    kind: str
    """One of the kinds below, or a command's `action`."""
    detail: Annotated[dict[str, Any], Meta(description="Its fields depend on the kind.")] = field(
        default_factory=dict
    )

    @property
    def time_ms(self) -> int:
        return milliseconds(self.time)

    @cached_property
    def event(self) -> Event:
        """The detail, as the type of its kind."""
        return _fitting(self.detail, KINDS.get(self.kind, CommandEvent))


def _fitting(fields: dict[str, Any], shape: type[T]) -> T:
    """A field of another shape, as a later release might send, counts as absent and spoils no other."""
    fields = {name: value for name, value in fields.items() if name != "kind"}  # a challenge's, not the tag
    with suppress(msgspec.ValidationError, UnicodeError):
        return msgspec.convert(fields, shape)
    for name, value in list(fields.items()):
        try:
            msgspec.convert({name: value}, shape)
        except (msgspec.ValidationError, UnicodeError):
            del fields[name]
    return msgspec.convert(fields, shape)

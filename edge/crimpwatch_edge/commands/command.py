"""An action is what may be asked for: its fields, and what it does. A command is one asking for it."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from crimpwatch_edge.station.seen import Seen
from crimpwatch_edge.station.state import Role, User
from crimpwatch_edge.station.station import Station
from crimpwatch_shared.messages import plain
from crimpwatch_shared.passwords import PIN_PATTERN
from crimpwatch_shared.recipes import Name
from crimpwatch_shared.record.events import CommandEvent
from crimpwatch_shared.validation import LARGEST_NUMBER
from crimpwatch_shared.words import RefusalError, Remark, marked
from crimpwatch_shared.words.catalogue import Catalogue

UNRECORDED = {"seen", "pin", "new_pin", "recipes", "model", "job", "setup", "language"}
"""Secret, bulky, or named like what every event says of the station. The result's values tell of those."""

Number = Annotated[int, Meta(ge=1, le=LARGEST_NUMBER)]
Pin = Annotated[str, Meta(pattern=PIN_PATTERN)]
Via = Literal["cli", "screen", "mqtt", "modbus", "pin"]
_CHANGED = {
    "job": marked("job_changed", "Not done: the job is now '{job}'. Look again."),
    "setup": marked("setup_changed", "Not done: set-up {setup} has begun since. Look again."),
    "hold": marked("hold_changed", "Not done: the press has been held for something new since. Look again."),
    "order": marked("order_changed", "Not done: the order or a reel has changed since. Look again."),
    "recipes": marked("recipes_changed", "Not done: a job or its recipe has changed since. Look again."),
    "models": marked("models_changed", "Not done: a model has been changed since. Look again."),
    "users": marked("users_changed", "Not done: the users have changed since. Look again."),
    "challenge": marked("challenge_changed", "Not done: a challenge has begun or ended since. Look again."),
}
ALWAYS_SHOWN = ("job", "setup")


def about(description: str, metavar: str | None = None, flag: str | None = None) -> Meta:
    """A field's meaning, for the schema and for --help. Its option has its name, unless `flag` is given."""
    return Meta(description=description, extra={"metavar": metavar, "flag": flag})


class Action(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="action"):
    """Its docstring and fields give the schema and the command line. Either step may raise RefusalError."""

    least_role: ClassVar[Role | None] = "operator"
    """Who may ask for it at a station with users. None: anyone, since it changes nothing at the press."""
    depends_on: ClassVar[tuple[str, ...]] = ()
    """The fields of `Seen` that it is bound to when it arrives, unless its sender named them."""
    shows: ClassVar[tuple[str, ...]] = ()
    """The further fields of `Seen` that its dialog shows. They bind it only if its sender names them."""

    id: Name | None = None
    """Over MQTT, each command needs its own. The event that answers it has the same."""
    seen: Seen = Seen()
    """The status's `seen`, or any of its fields."""
    user: Name | None = None
    """Needed for each change once the station has users."""
    pin: Pin | None = None
    """That user's. Whoever may read the command topic sees it."""
    language: Annotated[
        Name | None, about("Its event then also has the answer in this language, as `said`.")
    ] = None

    def bound_to(self) -> tuple[str, ...]:
        return self.depends_on

    def is_question(self) -> bool:
        """It changes nothing, so it needs no PIN and leaves no event."""
        return getattr(self, "preview", False)

    def prepare(self, station: Station, command: "Command") -> Remark | None:
        """The slow step, on the commands' thread. It only reads the station. A Remark ends the command."""
        return None

    def apply(self, station: Station, command: "Command") -> Remark:
        """Changes the station. It runs on the loop, between strokes, so it must be quick."""
        raise NotImplementedError


class Question(Action):
    least_role = None

    def is_question(self) -> bool:
        return True


@dataclass
class Command:
    action: Action
    via: Via
    arrived: Mapping[str, Any]
    """The status message of the moment when the command came."""
    user: User | None = None
    """None where no PIN was needed. A machine's command comes with its own."""
    words: Catalogue | None = None
    """Of the language that its sender asked for."""
    prepared: Any = None
    """What `prepare` hands to `apply`, or keeps open for it."""
    event: CommandEvent = field(default_factory=CommandEvent)
    """What its event says beyond the command's own fields, if the command is obeyed."""
    result: Remark | None = None
    answer: Future[Remark] = field(default_factory=Future, init=False)
    """Gets the result once that is in the journal."""

    @property
    def name(self) -> str:
        return str(self.action.__struct_config__.tag)

    @property
    def user_name(self) -> str | None:
        return self.user.name if self.user else None

    def check_against(self, now: Seen) -> None:
        """Refuse the command if the station has moved on from what its sender saw, or could have seen."""
        bound = self.action.bound_to()
        for name, seen in asdict(self.action.seen).items():
            if seen is None and name in bound:
                seen = self.arrived["seen"][name]
            if name in (*ALWAYS_SHOWN, *bound, *self.action.shows) and seen not in (None, getattr(now, name)):
                raise RefusalError(f"{name}_changed", _CHANGED[name], job=now.job, setup=now.setup)

    def recorded(self, *, ok: bool) -> dict[str, Any]:
        """What the command's event says of it."""
        given = {name: value for name, value in asdict(self.action).items() if name not in UNRECORDED}
        if self.words and self.result:
            given["said"] = self.words.said(vars(self.result), titles=False)
        return plain(given) | {"via": self.via, "ok": ok, "user": self.user_name}

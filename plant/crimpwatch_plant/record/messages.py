"""What the plant reads of a station's messages, and which messages it sets aside.

Only the fields that the plant uses are declared. A message is stored whole, with all its other fields.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

MAX_MESSAGE_BYTES = 2**20
"""The largest real message, a label on 10,000 crimps, has a fifth of this."""
MAX_DEPTH = 32
"""Of nested objects and lists. Real messages have up to 6."""
MAX_NAME = 500
"""Characters. A station takes 200, and PostgreSQL can index 675."""
_FIRST_YEAR = 1969
"""A clock that was never set starts in 1970, which in a western zone is still the year before."""
LAST_YEAR = 9000
"""Leaves room to show any time in any zone."""
BEGINNING_BYTES = 1000
"""Of a message that is set aside, this much is kept."""
MINUTE_MS = 60_000

# PostgreSQL cannot store the character NUL, and JavaScript cannot count beyond 2**53.
Name = Annotated[str, Meta(max_length=MAX_NAME, pattern="^[^\x00]*$")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Number = Annotated[int, Meta(ge=1, le=2**53)]
Moment = Annotated[datetime, Meta(tz=True)]
T = TypeVar("T")


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def shaped(value: object, shape: Any) -> Any:
    """`value`, or None if it is of another shape."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError:
        return None


class Measures(Struct):
    peak_percent: float | None = None
    work_percent: float | None = None


class Finding(Struct):
    code: str
    feature: str | None = None
    percent: float | None = None
    values: dict[str, Any] = {}


class Shadow(Struct):
    agrees: bool = True


class Verdict(Struct):
    journal: Name
    seq: Number
    time: Moment
    verdict: Literal["ok", "nok", "undecided", "teach"]
    job: Name = "default"
    setup: Count = 1
    context: dict[Name, Name] = {}
    model: Name | None = None
    settings: Name | None = None
    challenge: Name | None = None
    simulated: bool = False
    clock_synced: bool = True
    defect: Name | None = None
    reasons: list[str] = []
    findings: list[Finding] = []
    score: float | None = None
    measures: Measures | None = None
    shadow: Shadow | None = None

    @property
    def kind(self) -> str:
        """The verdict, or `challenge` for a crimp that is no part of production."""
        return "challenge" if self.challenge else self.verdict

    @property
    def number(self) -> int:
        return self.seq

    @property
    def id(self) -> str:
        return message_id(self.journal, "verdict", self.seq)


class Event(Struct):
    journal: Name
    number: Number
    time: Moment
    kind: Name
    after_seq: Count = 0
    detail: dict[str, Any] = {}

    def get(self, name: str, shape: Any = Name) -> Any:
        """One of the detail's `values`, or else of its own fields. None if absent or of another shape."""
        values = self.detail.get("values")
        source = values if isinstance(values, dict) and name in values else self.detail
        return shaped(source.get(name), shape)

    @property
    def id(self) -> str:
        return message_id(self.journal, "event", self.number)

    @property
    def refused(self) -> bool:
        return self.detail.get("ok") is False

    @property
    def person(self) -> str | None:
        return self.get("user") or self.get("operator")


class Band(Struct):
    low: list[float | None]
    high: list[float | None]


class Curve(Struct):
    journal: Name
    seq: Number
    samples: list[float | None]
    rate_hz: Annotated[float, Meta(gt=0)] | None = None
    curve: list[float | None] | None = None
    band: Band | None = None


class Hold(Struct):
    code: Name
    text: str = ""
    needs: str | None = None
    values: dict[str, Any] = {}


class Batch(Struct):
    order: str
    quantity: Count | None = None
    counts: dict[str, Count] = {}


class ShadowModel(Struct):
    model: str
    name: str | None = None


class Guard(Struct):
    built_in: bool = False


class Status(Struct):
    journal: Name
    state: Name
    time: Moment | None = None
    """None in a last will."""
    holds: list[Hold] = []
    job: str | None = None
    context: dict[str, str] = {}
    batch: Batch | None = None
    model: str | None = None
    model_name: str | None = None
    guard: Guard | None = None
    shadow: ShadowModel | None = None
    worn: bool = False
    simulated: bool = False
    clock_synced: bool = True
    commands: bool | None = None
    """Whether the station obeys commands over MQTT. None from release 0.1.0, which takes no roll-outs."""
    backlog: Count | None = None
    first_seq: Count = 0
    first_event: Count = 0
    last_seq: Count = 0
    last_event: Count = 0


SHAPES: dict[str, Any] = {"verdict": Verdict, "event": Event, "curve": Curve, "status": Status}
"""By the last level of the topic."""
NUMBERED = ("verdict", "event")
"""The topics whose messages have a `number` and an `id`."""


class Arrival(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False
    """Sent by the broker from its store, and perhaps long after the station said it."""


@dataclass(frozen=True, slots=True)
class Received:
    station: str
    """From the topic, for which the broker's access rules vouch."""
    topic: str
    payload: str
    content: Any
    """As `SHAPES` has it for the topic."""
    retained: bool


def message_id(journal: str, topic: str, number: int) -> str:
    return f"{journal}-{number}" if topic == "verdict" else f"{journal}-e{number}"


def decode(payload: str, shape: type[T]) -> T:
    """For a payload from the record, which was checked when it came."""
    return msgspec.json.decode(payload, type=shape)


def sort_out(arrivals: Iterable[Arrival]) -> tuple[list[Received], list[dict[str, Any]]]:
    """The messages that can be read, and a row of `set_aside` for each of the others."""
    received, unreadable = [], []
    for arrival in arrivals:
        try:
            received.append(_read(arrival))
        except (ValueError, RecursionError) as error:
            beginning = arrival.payload[:BEGINNING_BYTES].decode(errors="backslashreplace")
            texts = {
                "topic": arrival.topic[:MAX_NAME],
                "reason": str(error)[:MAX_NAME],
                "beginning": beginning,
            }
            storable = {name: text.replace("\x00", "\\x00") for name, text in texts.items()}
            unreadable.append(storable | {"bytes": len(arrival.payload)})
    return received, unreadable


def read_again(rows: Iterable[Any]) -> tuple[list[Received], list[dict[str, Any]]]:
    """`sort_out` for rows of `messages`, among which release 0.1.0 may have stored unreadable ones."""
    return sort_out(Arrival(f"crimpwatch/{row.station}/{row.topic}", row.payload.encode()) for row in rows)


def _read(arrival: Arrival) -> Received:
    if len(arrival.payload) > MAX_MESSAGE_BYTES:
        raise ValueError(f"it has over {MAX_MESSAGE_BYTES:,} bytes")
    _, station, topic = arrival.topic.split("/")
    if not (0 < len(station) <= MAX_NAME and station.isprintable() and topic in SHAPES):
        raise ValueError("its topic is not a station's")
    payload = arrival.payload.decode()
    document = msgspec.json.decode(payload)
    if payload.count("[") + payload.count("{") > MAX_DEPTH and _too_deep(document):
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")
    content = msgspec.convert(document, SHAPES[topic])
    if (moment := getattr(content, "time", None)) and not _FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"its time is in the year {moment.year}")
    return Received(station, topic, payload, content, arrival.retained)


def _too_deep(value: object, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return depth >= MAX_DEPTH or any(_too_deep(item, depth + 1) for item in inner)

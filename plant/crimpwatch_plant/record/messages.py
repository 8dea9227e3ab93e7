"""Which of a station's messages the plant can store, and which it sets aside.

A message is stored whole, also with fields that this release does not know.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from crimpwatch_shared.messages import (
    MAX_NAME,
    TIME_PATTERN,
    Count,
    CurveMessage,
    JobModels,
    Start,
    VerdictMessage,
    message_id,
    milliseconds,
)
from crimpwatch_shared.record.events import EventMessage, Name

MAX_MESSAGE_BYTES = 2**20
"""The largest real message, a label on 10,000 crimps, has a fifth of this."""
MAX_DEPTH = 32
"""Of nested objects and lists. Real messages have up to 6."""
_FIRST_YEAR = 1969
"""A clock that was never set starts in 1970, which in a western zone is still the year before."""
LAST_YEAR = 9000
"""Leaves room to show any time in any zone."""
BEGINNING_BYTES = 1000
"""Of a message that is set aside, this much is kept."""
MINUTE_MS = 60_000
BRANCH_MARK = "~"
"""No press has it in its journal's id. See `branches`."""

_TIME = re.compile(TIME_PATTERN, re.ASCII)
T = TypeVar("T")


class Hold(Struct):
    code: Name
    text: str = ""
    needs: str | None = None
    values: dict[str, Any] = {}


class Batch(Struct):
    order: str
    quantity: Count | None = None
    counts: dict[str, Count] = {}


class SecondOpinion(Struct, kw_only=True):
    crimps: Count = 0
    would_reject: Count = 0
    would_pass: Count = 0


class ShadowModel(SecondOpinion):
    model: str
    name: str | None = None


class Guard(Struct):
    built_in: bool = False


class Status(Struct):
    """Only the fields that the plant reads."""

    journal: Name
    state: Name
    time: str | None = None
    """None in a last will."""
    holds: list[Hold] = []
    job: str | None = None
    context: dict[str, str] = {}
    batch: Batch | None = None
    model: str | None = None
    model_name: str | None = None
    guard: Guard | None = None
    shadow: ShadowModel | None = None
    monitor: SecondOpinion | None = None
    models: list[JobModels] | None = None
    """None from release 0.2.0 and earlier."""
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
    starts: list[Start] = []
    repeat_s: Annotated[float, Meta(gt=0, le=3600)] = 60

    @property
    def time_ms(self) -> int | None:
        return milliseconds(self.time) if self.time else None


SHAPES: dict[str, Any] = {
    "verdict": VerdictMessage,
    "event": EventMessage,
    "curve": CurveMessage,
    "status": Status,
}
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

    @property
    def number(self) -> int:
        return self.content.number if self.topic == "event" else self.content.seq

    @property
    def id(self) -> str:
        return message_id(self.content.journal, self.topic, self.number)


def decode(payload: str, shape: type[T]) -> T:
    """For a payload from the record, which was checked when it came."""
    return msgspec.json.decode(payload, type=shape)


def sort_out(
    arrivals: Iterable[Arrival], *, stored: bool = False
) -> tuple[list[Received], list[dict[str, Any]]]:
    """The messages that can be read, and a row of `set_aside` for each of the others."""
    received, unreadable = [], []
    for arrival in arrivals:
        try:
            received.append(_read(arrival, stored))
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
    arrivals = (Arrival(f"crimpwatch/{row.station}/{row.topic}", row.payload.encode()) for row in rows)
    return sort_out(arrivals, stored=True)


def _read(arrival: Arrival, stored: bool) -> Received:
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
    time = getattr(content, "time", None)
    if time is not None and not (
        _TIME.fullmatch(time) and _FIRST_YEAR <= datetime.fromisoformat(time).year <= LAST_YEAR
    ):
        raise ValueError(f"its time is not a press's, from {_FIRST_YEAR} to {LAST_YEAR}: {time!r}")
    if any(name and (len(name) > MAX_NAME or "\x00" in name) for name in _indexed_names(content)):
        raise ValueError(f"a name in it has over {MAX_NAME} characters, or the character NUL")
    if BRANCH_MARK in content.journal and not stored:
        raise ValueError(f"its journal's id has the character {BRANCH_MARK}")
    return Received(station, topic, payload, content, arrival.retained)


def _indexed_names(content: Any) -> list[Any]:
    if isinstance(content, VerdictMessage):
        names = [content.journal, content.job, content.model, content.settings, content.part]
        return [*names, *content.context, *content.context.values()]
    return [content.journal, getattr(content, "kind", None)]


def _too_deep(value: object, depth: int = 0) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return depth >= MAX_DEPTH or any(_too_deep(item, depth + 1) for item in inner)

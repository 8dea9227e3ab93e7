"""The messages that a station publishes. The files in schemas/ are written from these declarations."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from crimpwatch_shared.verdict import Measures, Outcome, Verdict

SCHEMA: Literal[1] = 1

ChallengeKind = Literal["empty", "missing_strand", "insulation"]

Timestamp = Annotated[
    str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$", description="UTC, by the station's clock.")
]
MessageId = Annotated[
    str, Meta(description="Unique for ever. A message that is sent again has the same id and content.")
]
JournalId = Annotated[str, Meta(description="The id of the station's journal.")]
Context = Annotated[
    dict[str, str], Meta(description="What the plant set to trace a crimp by: order, lots, tool, operator.")
]


@dataclass(frozen=True)
class Origin:
    """Where and how a crimp was made and judged."""

    station: str
    journal: str
    job: str = "default"
    setup: int = 1
    context: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    simulated: bool = False
    settings: str | None = None
    challenge: ChallengeKind | None = None


class Finding(Struct):
    """A reason, for programs and translations."""

    code: str
    feature: str | None
    percent: float | None
    values: dict[str, Any] | UnsetType = UNSET


class Shadow(Struct, frozen=True):
    """What a model that decides nothing made of the crimp."""

    model: str
    verdict: Outcome
    defect: str | None
    score: float | None
    agrees: bool


class VerdictMessage(Struct):
    """One press stroke. Those that release 0.1.0 journalled lack the optional fields."""

    schema: Literal[1]
    id: MessageId
    station: str
    journal: JournalId
    seq: Annotated[int, Meta(ge=1, description="Counts the journal's strokes.")]
    time: Timestamp
    clock_synced: bool
    job: str
    setup: Annotated[int, Meta(ge=0)]
    context: Context
    verdict: Annotated[Outcome, Meta(description="Only ok passes the part.")]
    defect: Annotated[str | None, Meta(description="A class from training, or unknown.")]
    score: Annotated[float, Meta(ge=0, le=1, description="Higher is worse.")] | None
    reasons: Annotated[list[str], Meta(description="For people.")]
    findings: list[Finding]
    zone: Annotated[str | None, Meta(description="Where the curve strays most.")]
    model: Annotated[str | None, Meta(description="Its short hash. Null if the reference judged alone.")]
    latency_ms: Annotated[float, Meta(ge=0)]
    simulated: bool
    measures: Measures | UnsetType | None = UNSET
    settings: Annotated[str, Meta(description="A settings event gives its content.")] | UnsetType | None = (
        UNSET
    )
    challenge: ChallengeKind | UnsetType | None = UNSET
    shadow: Shadow | UnsetType | None = UNSET


class EventMessage(Struct):
    """Something that happened at a station, other than a stroke."""

    schema: Literal[1]
    id: MessageId
    station: str
    journal: JournalId
    number: Annotated[int, Meta(ge=1, description="Counts the journal's events.")]
    after_seq: Annotated[int, Meta(ge=0, description="The last stroke before it.")]
    time: Timestamp
    kind: str
    detail: Annotated[
        dict[str, Any], Meta(description="Its text is for people. The rest depends on the kind.")
    ]


class CurveBand(Struct):
    """The reference that judged a crimp."""

    low: list[float | None]
    level: list[float | None]
    high: list[float | None]


class CurveMessage(Struct):
    """The samples of one press stroke. Its verdict has the same journal and seq."""

    schema: Literal[1]
    id: MessageId
    station: str
    journal: JournalId
    seq: Annotated[int, Meta(ge=1)]
    rate_hz: Annotated[float | None, Meta(description="Of the samples. It varies with the stroke's length.")]
    samples: Annotated[
        list[float | None],
        Meta(description="Unfiltered, averaged down. Null where the sensor gave no number."),
    ]
    curve: Annotated[
        list[float | None] | None, Meta(description="As it was judged. Null for a passed crimp.")
    ]
    band: CurveBand | None


def timestamp(seconds: float) -> str:
    """Seconds since 1970, as messages spell a time."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def verdict_message(
    verdict: Verdict,
    origin: Origin,
    *,
    seq: int,
    time: float,
    clock_synced: bool,
    latency_ms: float,
    shadow: Shadow | None = None,
) -> dict[str, Any]:
    """A `VerdictMessage`, as the values that JSON holds."""
    message = VerdictMessage(
        schema=SCHEMA,
        id=f"{origin.journal}-{seq}",
        seq=seq,
        time=timestamp(time),
        clock_synced=clock_synced,
        verdict=verdict.outcome,
        defect=verdict.defect,
        score=rounded(verdict.score, 4),
        reasons=[reason.text for reason in verdict.reasons],
        findings=[
            Finding(reason.code, reason.feature, rounded(reason.percent, 4), reason.values or UNSET)
            for reason in verdict.reasons
        ],
        zone=verdict.zone,
        latency_ms=round(float(latency_ms), 3),
        measures=verdict.measures and _shortened(verdict.measures),
        shadow=shadow,
        **vars(origin),
    )
    if not (origin.settings or verdict.measures):  # A verdict of release 0.1.0 is sent again as it was.
        message.measures = message.settings = message.challenge = message.shadow = UNSET
    return plain(message)


def _shortened(measures: Measures) -> Measures:
    """To more digits than any sensor resolves. Further ones would only fill the journal."""
    peak, work = (float(f"{amount:.6g}") for amount in (measures.peak, measures.work))
    return Measures(peak, work, rounded(measures.peak_percent, 3), rounded(measures.work_percent, 3))


def rounded(number: float | None, digits: int) -> float | None:
    """None for what is not finite, which JSON cannot hold."""
    return round(float(number), digits) if number is not None and math.isfinite(number) else None


def plain(value: object) -> Any:
    """Structs, dataclasses, enums and NumPy's numbers as the values that JSON holds."""
    return to_builtins(value, enc_hook=lambda number: number.tolist())

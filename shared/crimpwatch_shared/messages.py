"""A crimp's messages, as a press writes them and as all read them. The files in schemas/ come from these.

A press sends each field whose default is not UNSET. The defaults, and the limits that only the schemas state,
are there so that the plant loses no crimp over a field that it can do without.
"""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from crimpwatch_shared.newtons import LEAST_SCALE, MOST_SCALE, in_newtons
from crimpwatch_shared.verdict import Check, Outcome, Verdict

SCHEMA = 1
TIME_PATTERN = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$"
MAX_NAME = 500
"""Characters. A station takes 200, and the plant's PostgreSQL can index 675."""
SAMPLE_DIGITS = 7
"""Enough for the 16 bits that a journal keeps of a stroke, on top of the sensor's offset."""
CHECK_DIGITS = 4
LARGEST_CHECK = 1e30
"""Stands for a check's value or limit that is not finite, which JSON cannot hold."""

ChallengeKind = Literal["empty", "missing_strand", "insulation"]
MonitorVerdict = Literal["ok", "nok", "teach"]


def _stated(description: str | None = None, **schema: Any) -> Meta:
    """What the schema promises, and no reader insists on."""
    return Meta(description=description, extra_json_schema=schema)


# JavaScript cannot count beyond 2**53.
Count = Annotated[int, Meta(ge=0, le=2**53)]
Number = Annotated[int, Meta(ge=1, le=2**53)]
Timestamp = Annotated[str, _stated("UTC, by the station's clock.", pattern=TIME_PATTERN)]
Context = Annotated[
    dict[str, str], Meta(description="What the plant set to trace a crimp by: order, lots, tool, operator.")
]
Scale = Annotated[
    float,
    _stated(
        "Newtons for each unit of the sensor's signal, when the crimp was made. Null if none was set.",
        minimum=LEAST_SCALE,
        maximum=MOST_SCALE,
    ),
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
    held: bool = False
    newtons_per_unit: float | None = None


class Finding(Struct, gc=False):
    """A reason, for programs and translations."""

    code: str
    """The manual's reference lists the codes, under Findings."""
    feature: str | None = None
    percent: float | None = None
    """It has no sign: `code` or `values` says which side."""
    values: dict[str, Any] | UnsetType = UNSET


class Measures(Struct, frozen=True, gc=False):
    """A crimp's peak force and work, and how far each lies from the teach-in's, in percent."""

    peak: float | None = None
    """In the sensor's unit, as is the work."""
    work: float | None = None
    peak_percent: float | None = None
    work_percent: float | None = None


class Shadow(Struct, frozen=True, gc=False):
    """What a model that decides nothing made of the crimp."""

    model: str = ""
    verdict: Outcome = Outcome.UNDECIDED
    defect: str | None = None
    score: float | None = None
    agrees: bool = True
    """Whether it passed or rejected the crimp as the job's own model did."""


class JobModels(Struct, frozen=True):
    """The hashes of the models that were loaded for a job."""

    job: Annotated[str | None, Meta(description="Null for all jobs that have none of their own.")] = None
    model: str | None = None
    shadow: str | None = None


class Message(Struct, kw_only=True):
    schema: Annotated[int, _stated(enum=[SCHEMA])] = SCHEMA
    """The version of the messages: 1."""
    id: Annotated[
        str, Meta(description="Unique for ever. A message that is sent again has the same id and content.")
    ] = ""
    station: str = ""
    """The press's name, as in the topic."""
    journal: Annotated[str, Meta(description="The id of the station's journal.")]


class VerdictMessage(Message, kw_only=True, gc=False):
    """One press stroke. Those that earlier releases journalled lack some of the optional fields."""

    seq: Annotated[Number, Meta(description="Counts the journal's strokes.")]
    """From 1, across restarts. Order by it. It has gaps only where a `salvaged` event says so."""
    time: Timestamp
    clock_synced: bool = True
    """While it is false, `time` may be wrong or jump."""
    job: str = Origin.job
    """The job's name."""
    setup: Count = Origin.setup
    """The set-up's number. Each teach-in begins a new one."""
    context: Context = {}
    verdict: Annotated[Outcome, Meta(description="Only ok passes the part.")]
    defect: Annotated[str | None, Meta(description="A class from training, or unknown.")] = None
    """Or `no_wire`: with no model too, for under half of the teach-in's peak force."""
    score: Annotated[float, _stated("Higher is worse.", minimum=0, maximum=1)] | None = None
    """From 0 to 1, and above 0.5 for a `nok`."""
    reasons: Annotated[list[str], Meta(description="For people.")] = []
    """Why it was not passed. The first is that of the check which decided."""
    findings: list[Finding] = []
    """The same, for programs."""
    zone: Annotated[str | None, Meta(description="Where the curve strays most.")] = None
    model: Annotated[str | None, Meta(description="Its short hash. Null if the reference judged alone.")] = (
        None
    )
    latency_ms: Annotated[float, _stated(minimum=0)] = 0
    """From the finished stroke to its verdict."""
    simulated: bool = False
    """It came from the simulator."""
    settings: Annotated[str, Meta(description="A settings event gives its content.")] | UnsetType | None = (
        UNSET
    )
    """A short hash of the recipe and of all else that decided the verdict."""
    challenge: Annotated[str, _stated(enum=sorted(get_args(ChallengeKind)))] | UnsetType | None = UNSET
    """The kind of a crimp made bad on purpose: `empty`, `missing_strand` or `insulation`. Leave these out of
    your counts. One that was caught is `nok`, and one that would have passed is `undecided`."""
    held: Annotated[bool, Meta(description="It was made while the press was held.")] | UnsetType = UNSET
    """As with a bridged relay. It got no good pulse. Always false at a station that no press obeys."""
    measures: Measures | UnsetType | None = UNSET
    """Null if the crimp could not be measured."""
    newtons_per_unit: Scale | UnsetType | None = UNSET
    peak_newtons: (
        Annotated[float, Meta(description="The peak force. Null without a scale, or if not measured.")]
        | UnsetType
        | None
    ) = UNSET
    shadow: Shadow | UnsetType | None = UNSET
    """Null if the job has no shadow."""
    monitor: (
        Annotated[
            str,
            _stated(
                "Another monitor's verdict, from its signals. Null if none is wired, or it cannot be known.",
                enum=sorted(get_args(MonitorVerdict)),
            ),
        ]
        | UnsetType
        | None
    ) = UNSET
    part: Annotated[str, Meta(description="The id that a PLC announced for it.")] | UnsetType | None = UNSET
    """Null if none was announced. Both ends of a lead have the same."""
    checks: (
        Annotated[list[Check], Meta(description="The worst first. A passed crimp has only that one.")]
        | UnsetType
    ) = UNSET
    """The numbers have 4 digits, or all where that would hide that a value is over its limit."""

    @property
    def time_ms(self) -> int:
        return milliseconds(self.time)

    @property
    def kind(self) -> str:
        """The verdict, or `challenge` for a crimp that is no part of production."""
        return "challenge" if self.challenge else self.verdict

    @property
    def monitor_agrees(self) -> bool | None:
        return agreement(self.kind, self.monitor or None)


class CurveBand(Struct):
    """The reference that judged a crimp."""

    low: list[float | None] = []
    level: list[float | None] = []
    high: list[float | None] = []


class CurveMessage(Message, kw_only=True):
    """The samples of one press stroke. Its verdict has the same journal and seq."""

    seq: Number
    """That of its verdict."""
    verdict_time: Annotated[str, _stated("Its verdict's time.", pattern=TIME_PATTERN)] | UnsetType = UNSET
    rate_hz: Annotated[float, Meta(gt=0, description="It varies with the stroke's length.")] | None = None
    """So resample before you compare two strokes."""
    samples: Annotated[
        list[float | None],
        Meta(description="Unfiltered, averaged down. Null where the sensor gave no number."),
    ]
    """At most 416 values."""
    curve: Annotated[list[float | None] | None, Meta(description="As judged. Null for a passed crimp.")] = (
        None
    )
    band: CurveBand | None = None
    """Null for a passed crimp."""
    newtons_per_unit: Scale | UnsetType | None = UNSET


class Start(Struct, frozen=True):
    """A start of the agent, with the journal's last numbers then. They fall only if a copy was restored."""

    id: Annotated[str, Meta(max_length=MAX_NAME)]
    after_seq: Count
    after_event: Count


def agreement(kind: str, opinion: str | None) -> bool | None:
    """Of a crimp's `kind` with a second opinion. None unless both have judged it as a crimp of production."""
    return kind == opinion if {kind, opinion} <= {Outcome.OK, Outcome.NOK} else None


def message_id(journal: str, topic: str, number: int) -> str:
    """`number` is a verdict's or a curve's seq, or an event's number."""
    return f"{journal}-{number}" if topic == "verdict" else f"{journal}-{topic[0]}{number}"


def milliseconds(time: str) -> int:
    """Since 1970, of a message's time."""
    return round(datetime.fromisoformat(time).timestamp() * 1000)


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
    monitor: MonitorVerdict | None = None,
    part: str | None = None,
) -> dict[str, Any]:
    """A `VerdictMessage`, as the values that JSON holds."""
    measures = verdict.measures
    message = VerdictMessage(
        id=message_id(origin.journal, "verdict", seq),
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
        measures=_shortened(measures.peak, measures.work, measures.peak_percent, measures.work_percent)
        if measures
        else None,
        shadow=shadow,
        monitor=monitor,
        part=part,
        checks=[_rounded_check(check) for check in verdict.checks],
        **vars(origin),
    )
    return with_peak_newtons(plain(message))


def with_peak_newtons(message: dict[str, Any]) -> dict[str, Any]:
    """It follows from a verdict message's peak and scale, so a journal need not store it."""
    peak = (message.get("measures") or {}).get("peak")
    return message | {"peak_newtons": in_newtons(peak, message["newtons_per_unit"])}


def _shortened(peak: float, work: float, *percents: float | None) -> Measures:
    """To more digits than any sensor resolves. Further ones would only fill the journal."""
    return Measures(float(f"{peak:.6g}"), float(f"{work:.6g}"), *(rounded(each, 3) for each in percents))


def _rounded_check(check: Check) -> Check:
    """A value that is over its limit by less than the rounding keeps all its digits, and so stays over it."""
    exact = [max(-LARGEST_CHECK, min(LARGEST_CHECK, float(each))) for each in (check.value, check.limit)]
    value, limit = (float(f"{each:.{CHECK_DIGITS}g}") for each in exact)
    return Check(
        check.name, check.subject, *(exact if exact[0] > exact[1] and value == limit else (value, limit))
    )


def rounded(number: float | None, digits: int) -> float | None:
    """None for what is not finite, which JSON cannot hold."""
    return round(float(number), digits) if number is not None and math.isfinite(number) else None


def plain(value: object) -> Any:
    """Structs, dataclasses, enums and NumPy's numbers as the values that JSON holds."""
    return to_builtins(value, enc_hook=lambda number: number.tolist())

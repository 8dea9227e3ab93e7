"""What the Judge says of a crimp, and the message that carries it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import numpy as np

SCHEMA = 1
UNKNOWN = "unknown"


class Outcome(StrEnum):
    OK = "ok"
    NOK = "nok"
    UNDECIDED = "undecided"
    TEACH = "teach"


@dataclass(frozen=True)
class Reason:
    """Why a crimp was not passed: `text` for people, the rest for programs and translations."""

    code: str
    text: str
    feature: str | None = None
    percent: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something that happened to the set-up: `taught`, `teach_refused` or `tool_wear`."""

    kind: str
    text: str


@dataclass(frozen=True, eq=False)
class Verdict:
    outcome: Outcome
    defect: str | None = None
    score: float | None = None
    reasons: tuple[Reason, ...] = ()
    zone: str | None = None
    """The zone of the curve that strays most from the reference, for a `nok`."""
    curve: np.ndarray | None = None
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Origin:
    """Where and how a crimp was made and judged."""

    station: str
    journal: str
    job: str = "default"
    setup: int = 1
    context: Mapping[str, str] = field(default_factory=dict)
    model: str | None = None
    simulated: bool = False


def timestamp(seconds: float) -> str:
    """Seconds since 1970, as messages spell a time."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def verdict_message(
    verdict: Verdict, origin: Origin, *, seq: int, time: float, clock_synced: bool, latency_ms: float
) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "id": f"{origin.journal}-{seq}",
        "station": origin.station,
        "journal": origin.journal,
        "seq": seq,
        "time": timestamp(time),
        "clock_synced": clock_synced,
        "job": origin.job,
        "setup": origin.setup,
        "context": dict(origin.context),
        "verdict": verdict.outcome.value,
        "defect": verdict.defect,
        "score": None if verdict.score is None else round(verdict.score, 4),
        "reasons": [reason.text for reason in verdict.reasons],
        "findings": [{"code": r.code, "feature": r.feature, "percent": r.percent} for r in verdict.reasons],
        "zone": verdict.zone,
        "model": origin.model,
        "latency_ms": round(latency_ms, 3),
        "simulated": origin.simulated,
    }

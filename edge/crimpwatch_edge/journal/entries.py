"""What goes into the journal, and what it says of itself."""

from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from crimpwatch_shared.messages import MonitorVerdict, Origin, Shadow
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import Verdict
from crimpwatch_shared.words import RefusalError

LARGEST_MB = 10_000_000
"""Well within the 17 TB that an SQLite file can hold."""

Band = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The reference's low, level and high curves."""


class JournalError(RuntimeError):
    """The journal cannot take any more. The message says why, and the press must be held."""


@dataclass(frozen=True)
class JournalSettings:
    max_mb: float = 10_000
    """The most that the journal takes on disk. The default holds 90 days at a crimp a second."""

    def __post_init__(self) -> None:
        if not 1 <= self.max_mb <= LARGEST_MB:
            raise RefusalError(
                "bad_setting",
                "journal max_mb is {max_mb}. Give 1 to {most} megabytes.",
                max_mb=self.max_mb,
                most=LARGEST_MB,
            )


@dataclass(frozen=True, eq=False, slots=True)
class CrimpEntry:
    verdict: Verdict
    origin: Origin
    time: float
    """Seconds since 1970."""
    clock_synced: bool
    latency_ms: float
    stroke: Stroke | None = None
    """None for a press cycle in which no stroke was seen."""
    band: Band | None = None
    shadow: Shadow | None = None
    monitor: Future[MonitorVerdict | None] | None = None
    """Another monitor's verdict. The crimp, and all that is queued behind it, waits for this."""
    part: str | None = None
    """The id that a PLC announced for it."""


@dataclass(frozen=True)
class Usage:
    first_seq: int
    first_event: int
    """From these on, retention has dropped nothing."""
    last_seq: int
    last_event: int
    backlog: int
    """Verdicts and events that the broker has yet to accept."""
    curves_waiting: bool
    days_kept: float
    """From the oldest verdict of the unbroken record to the newest."""

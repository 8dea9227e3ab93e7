"""What the judging loop tells the machine, and what it hears from it, whether by pins or by Modbus.

The machine says that a crimp is coming: by the cycle pin, or by announcing a part. Each such crimp gets one
verdict, which is `undecided` if no stroke comes. Back go the verdict, the permit and a heartbeat.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue
from time import monotonic

from msgspec import Struct
from msgspec.structs import replace

from crimpwatch_edge.outputs import Outputs, OutputSettings
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import Outcome, Verdict

HEARTBEAT_S = 0.05
"""The least time between two beats: a watchdog relay that drops out after 250 ms sees several."""
SHORTEST_NAP_S = 0.001
"""Keeps the loop from spinning while a stroke is about to end."""
LONGEST_NAP_S = 0.07
"""With the time that a pass of the loop takes, this keeps the heartbeat within twice its shortest."""
CYCLE_BOUNCE_S = 0.05
"""A contact bounces for less than this, and no press cycles so fast."""
MOST_WAITING = 100
"""Cycles and announcements gather only while the loop is stalled. This bounds the work that follows."""


class Result(Struct, frozen=True):
    """What a machine needs of a verdict."""

    seq: int = 0
    outcome: Outcome | None = None
    good: bool = False
    """It is `ok`, and the press was not held."""
    defect: str | None = None
    part: str | None = None


class Announcement(Struct, frozen=True):
    """It names the verdict that the PLC saw last, which tells a repeat from a new part with the same id."""

    after_seq: int
    part: str

    @property
    def has_id(self) -> bool:
        return bool(self.part) and self.part.isprintable()


class Reply(Enum):
    """To an announcement. Unless it repeats that of the latest verdict, it hides that verdict."""

    ACCEPTED = auto()
    HELD = auto()
    """The part's time would run out while the press waits."""
    INVALID = auto()
    """It has no id, or follows an earlier verdict than the latest."""


class Signals(Struct, frozen=True):
    """Replaced as a whole, so that another thread never reads a reject beside the permit from before it."""

    heartbeat: int
    permit: bool
    result: Result


class _OpenPart(Struct, frozen=True):
    part: str
    time: float
    position: int
    """The sensor's samples up to this one were taken before the part was announced."""


class Machine:
    """Any thread may read `signals` and call `announce`. All else is for the loop."""

    def __init__(self, settings: OutputSettings, rate_hz: float, latest: Result) -> None:
        """The `latest` verdict from before the start is shown only to a PLC that asks for its part again."""
        self.signals = Signals(0, False, Result(latest.seq))
        self._latest, self._wait_s = latest, settings.cycle_ms / 1000
        self._wait_samples = self._wait_s * rate_hz
        self._next_beat = self._last_cycle = 0.0
        self._cycles: deque[float] = deque(maxlen=MOST_WAITING)
        self._announcements: SimpleQueue[tuple[Announcement, Future[Reply]]] = SimpleQueue()
        self._heard: tuple[Announcement, Future[Reply]] | None = None
        self._accepted: Announcement | None = None
        self._open: _OpenPart | None = None
        self._pins = Outputs(settings, on_cycle=self._cycle_began)

    # To the machine

    def signal(self, seq: int, verdict: Verdict, part: str | None, *, held: bool, stops: bool) -> None:
        """A crimp that leaves the press `held` is not good. A batch's last is, though it `stops` it."""
        good, permit = verdict.outcome is Outcome.OK and not held, not (held or stops)
        self._latest = Result(seq, verdict.outcome, good, verdict.defect, part)
        self._pins.signal(verdict.outcome, good=good, permit=permit)
        self.signals = Signals(self.signals.heartbeat, permit, Result(seq) if self._open else self._latest)

    def tick(self, now: float, *, held: bool) -> None:
        beats, signals = now >= self._next_beat, self.signals
        self._pins.tick(now, permit=not held, beats=beats)
        if beats:
            self._next_beat = now + HEARTBEAT_S
        if beats or signals.permit == held:
            self.signals = Signals(signals.heartbeat + beats, not held, signals.result)

    def rest(self) -> None:
        """The loop has ended, which holds the press."""
        self._pins.rest()
        self.signals = replace(self.signals, permit=False)

    def close(self) -> None:
        self._pins.close()

    # From the machine

    def announce(self, announcement: Announcement) -> Future[Reply]:
        answer = Future[Reply]()
        if announcement == self._accepted:  # Many PLCs write the same registers in every scan.
            answer.set_result(Reply.ACCEPTED)
        elif self._announcements.qsize() < MOST_WAITING:
            self._announcements.put((announcement, answer))
        return answer

    def nap(self, seconds: float) -> None:
        """Sleep at most until the next `tick` is due. An announcement ends the sleep."""
        seconds = min(seconds, LONGEST_NAP_S, self._pins.patience_s(monotonic()))
        with suppress(Empty):
            self._heard = self._announcements.get(timeout=max(SHORTEST_NAP_S, seconds))

    def caught_up(self, position: int, reject_open_part: Callable[[], None]) -> None:
        """The sensor has been read empty since the nap, so no earlier stroke can pass for a new part's."""
        heard, self._heard = self._heard, None
        if heard and heard[1].set_running_or_notify_cancel():
            heard[1].set_result(self._take(heard[0], position, reject_open_part))

    def is_overdue(self, now: float, position: float) -> bool:
        """Whether a cycle or a part can get no stroke any more: its time is up, or the next has begun."""
        since = self._cycles[0] if self._cycles else self._open.time if self._open else math.inf
        # While its samples are held up on their way, a part must wait, or its stroke would be the next one's.
        is_watched = self._open is None or position > self._open.position + self._wait_samples
        return len(self._cycles) > 1 or (now > since + self._wait_s and is_watched)

    def take_part(self, stroke: Stroke | None) -> str | None:
        """For each crimp. It ends the cycle, and the announced part unless the stroke began before that."""
        if self._cycles:
            self._cycles.popleft()
        if (waiting := self._open) is None:
            return None
        # The start is asked first, since finding the onset takes a pass over the samples before the verdict.
        if stroke and stroke.start < waiting.position and stroke.onset < waiting.position:
            return None
        self._open = None
        return waiting.part

    def _take(self, announcement: Announcement, position: int, reject_open_part: Callable[[], None]) -> Reply:
        if announcement == self._accepted:
            return Reply.ACCEPTED
        latest = self._latest
        if self._open:  # The machine has moved on, so the next stroke is not that part's.
            reject_open_part()
        elif announcement == Announcement(latest.seq - 1, latest.part or "") and announcement.has_id:
            self._accepted, self.signals = announcement, replace(self.signals, result=latest)
            return Reply.ACCEPTED  # A repeat, as after a restart.
        self._accepted, self.signals = None, replace(self.signals, result=Result(self._latest.seq))
        if announcement.after_seq != latest.seq or not announcement.has_id:
            return Reply.INVALID
        if not self.signals.permit:
            return Reply.HELD
        self._accepted, self._open = announcement, _OpenPart(announcement.part, monotonic(), position)
        return Reply.ACCEPTED

    def _cycle_began(self) -> None:
        now = monotonic()
        if now - self._last_cycle > CYCLE_BOUNCE_S:
            self._cycles.append(now)
        self._last_cycle = now

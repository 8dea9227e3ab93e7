"""Which message goes to the broker next, and what becomes of it.

Only positions in the outbox are remembered, so memory does not grow with the backlog.
"""

import logging
import time
from collections import Counter, deque

from crimpwatch_edge.journal import JournalReader
from crimpwatch_edge.journal.outbox import Outgoing
from crimpwatch_edge.mqtt.status import StatusSchedule

READ_AHEAD = 32
"""Messages read from the journal at once."""
FIRST_RETRY_S, LAST_RETRY_S = 2.0, 60.0
"""The pause before refused messages are tried again doubles between these."""
LAST_CURVE_RETRY_S = 3600.0
"""Longer, since a broker that refuses a curve by hanging up delays the verdicts behind it."""
MAX_DISCONNECTS = 3
"""Some brokers refuse a message by hanging up. After so many times, it counts as refused."""

log = logging.getLogger(__name__)


class TopicQueue:
    """Of verdicts or events. New ones go first. Refused ones stay in the journal, and are tried in rounds."""

    def __init__(self, reader: JournalReader, topic: str) -> None:
        self._reader, self._topic = reader, topic
        self._new: deque[Outgoing] = deque()
        self._read_to = 0
        self.refusing = False
        """Whether the broker's last answer was a refusal."""
        self.refusal: str | None = None
        """The broker's last reason, for as long as a refused message waits."""
        self.refused_count = 0
        self._retries: deque[Outgoing] = deque()
        self._refused_to = self._retried_to = 0
        self._retry_s, self._retry_at = FIRST_RETRY_S, 0.0

    def waiting(self, end: int, *, idle: bool) -> deque[Outgoing]:
        if not self._new and self._read_to < end:
            self._new += self._reader.waiting(self._topic, self._read_to, end, READ_AHEAD)
            self._read_to = self._new[-1].position if len(self._new) == READ_AHEAD else end
        if self.refusal and idle and not (self._new or self._retries) and time.monotonic() >= self._retry_at:
            self._retries += self._reader.waiting(self._topic, self._retried_to, self._refused_to, READ_AHEAD)
            self._retried_to = self._retries[-1].position if self._retries else 0
            if not self._retries:
                self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
                self._retry_at = time.monotonic() + self._retry_s
        return self._new or self._retries

    def put_back(self, message: Outgoing) -> None:
        (self._retries if self._is_retry(message) else self._new).appendleft(message)

    def accepted(self, message: Outgoing) -> None:
        self.refusing = False
        if self._is_retry(message):
            self.refused_count -= 1
            if not self.refused_count:
                log.info("the broker has accepted what it had refused on the %s topic", self._topic)
                self.refusal, self._retried_to, self._retry_s = None, 0, FIRST_RETRY_S

    def refused(self, message: Outgoing, why: str) -> None:
        if self.refusal is None:
            self._retry_at = time.monotonic() + self._retry_s
        self.refusing, self.refusal = True, f"the broker refused a message on the {self._topic} topic: {why}"
        self.refused_count += not self._is_retry(message)
        self._refused_to = max(self._refused_to, message.position)

    def _is_retry(self, message: Outgoing) -> bool:
        return message.position <= self._retried_to


class CurveQueue:
    """A curve that fails is passed over until the end of the backlog, and pauses all curves for a while."""

    def __init__(self, reader: JournalReader) -> None:
        self._reader = reader
        self.refusal: str | None = None
        self._read_to, self._passed_over = 0, False
        self._pause_s, self._resume_at = FIRST_RETRY_S, 0.0

    def next(self, end: int, *, settled: bool) -> Outgoing | None:
        if time.monotonic() < self._resume_at:
            return None
        if self._read_to >= end and self._passed_over and settled:
            self._read_to, self._passed_over = 0, False
        found = self._reader.waiting("curve", self._read_to, end, 1) if self._read_to < end else []
        self._read_to = found[0].position if found else end
        return found[0] if found else None

    def accepted(self, _message: Outgoing) -> None:
        self.refusal, self._pause_s = None, FIRST_RETRY_S

    def refused(self, _message: Outgoing, why: str) -> None:
        self.refusal, self._passed_over = f"the broker did not take a curve: {why}", True
        self._resume_at = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, LAST_CURVE_RETRY_S)


class Delivery:
    """The status first. Then the journal's order, but a topic which the broker refuses lets the other pass.

    A curve goes only when no other message waits or is in flight. So at most one is ever ahead of a verdict.
    """

    def __init__(self, reader: JournalReader, status: StatusSchedule, *, curves: bool) -> None:
        self._reader, self._status, self._sends_curves = reader, status, curves
        self._owed = {topic: TopicQueue(reader, topic) for topic in ("verdict", "event")}
        self._curves = CurveQueue(reader)
        self._topics: dict[str, TopicQueue | CurveQueue | StatusSchedule]
        self._topics = {**self._owed, "curve": self._curves, "status": status}
        self.in_flight: dict[int, Outgoing] = {}
        """By packet id, oldest first."""
        self._disconnects: Counter[int] = Counter()
        """By position: how often the broker hung up while that message was in flight."""
        self._end = 0

    @property
    def refusals(self) -> list[str]:
        return [refusal for topic in self._topics.values() if (refusal := topic.refusal)]

    @property
    def refused_count(self) -> int:
        return sum(queue.refused_count for queue in self._owed.values())

    def refresh(self) -> None:
        """Take note of new messages. All topics read up to the same position, which keeps them in order."""
        self._end = max(self._end, self._reader.last_position())

    def next(self, *, settled: bool) -> Outgoing | None:
        """`settled`: all that was accepted has left the journal's backlog, so the rest was refused."""
        flying = {message.topic for message in self.in_flight.values()}
        if "status" not in flying and (status := self._status.due()):
            return status
        busy = not flying.isdisjoint(self._owed)
        if busy and self._disconnects:
            return None  # After a hang-up, one at a time, to learn which message the broker hangs up on.
        heads = [
            (queue.refusing, queue.waiting(self._end, idle=settled and not busy))
            for queue in self._owed.values()
        ]
        if ranked := [(refusing, waiting[0].position, waiting) for refusing, waiting in heads if waiting]:
            return min(ranked)[2].popleft()
        return self._curves.next(self._end, settled=settled) if self._sends_curves and not flying else None

    def accepted(self, message: Outgoing) -> None:
        self._disconnects.pop(message.position, None)
        self._topics[message.topic].accepted(message)

    def refused(self, message: Outgoing, why: str) -> None:
        self._disconnects.pop(message.position, None)
        topic = self._topics[message.topic]
        is_news = topic.refusal is None
        topic.refused(message, why)
        if is_news:
            log.warning("%s. It will be tried again.", topic.refusal)

    def connection_lost(self, why: str, *, unexplained: bool) -> None:
        messages, self.in_flight = list(self.in_flight.values()), {}
        self._status.connection_lost(unanswered=any(message.topic == "status" for message in messages))
        for message in reversed(messages):
            if message.topic == "curve":
                self.refused(message, why)
            elif queue := self._owed.get(message.topic):
                if unexplained:
                    self._disconnects[message.position] += 1
                if self._disconnects[message.position] >= MAX_DISCONNECTS:
                    self.refused(message, why)
                else:
                    queue.put_back(message)

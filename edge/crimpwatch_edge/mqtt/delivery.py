"""Which message of the backlog goes next, and what becomes of it.

Only places in the backlog are remembered, so memory does not grow with it.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator

from crimpwatch_edge.journal.reader import JournalReader, Letter

READ_AHEAD = 32
FIRST_RETRY_S, LAST_RETRY_S = 2.0, 60.0
FATAL_TRIES = 3
"""Some brokers refuse a message by hanging up. After so many times, it counts as refused."""

log = logging.getLogger(__name__)


class Lane:
    """One topic. New messages go first. Refused ones stay in the journal, and get later rounds."""

    def __init__(self, reader: JournalReader, topic: str) -> None:
        self._reader, self._topic = reader, topic
        self._new: deque[Letter] = deque()
        self._read_to = 0
        self.refusing = False
        """Whether the broker's last answer was a refusal."""
        self.refusal: str | None = None
        """The broker's last reason, for as long as a refused message waits."""
        self.refused_count = 0
        self._again: deque[Letter] = deque()
        self._refused_to = self._retried_to = 0
        self._retry_s, self._retry_at = FIRST_RETRY_S, 0.0

    def waiting(self, horizon: int, *, idle: bool) -> deque[Letter]:
        if not self._new and self._read_to < horizon:
            self._new += self._reader.backlog(self._topic, self._read_to, horizon, READ_AHEAD)
            self._read_to = self._new[-1].position if len(self._new) == READ_AHEAD else horizon
        if self.refusal and idle and not (self._new or self._again) and time.monotonic() >= self._retry_at:
            self._again += self._reader.backlog(self._topic, self._retried_to, self._refused_to, READ_AHEAD)
            self._retried_to = self._again[-1].position if self._again else 0
            if not self._again:
                self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
                self._retry_at = time.monotonic() + self._retry_s
        return self._new or self._again

    def put_back(self, letter: Letter) -> None:
        (self._again if self._is_retry(letter) else self._new).appendleft(letter)

    def accepted(self, letter: Letter) -> None:
        self.refusing = False
        if self._is_retry(letter):
            self.refused_count -= 1
            if not self.refused_count:
                log.info("the broker has accepted what it had refused on the %s topic", self._topic)
                self.refusal, self._retried_to, self._retry_s = None, 0, FIRST_RETRY_S

    def refused(self, letter: Letter, why: str) -> None:
        refusal = f"the broker refused a message on the {self._topic} topic: {why}"
        if self.refusal is None:
            log.warning("%s. It is kept, and will be tried again.", refusal)
            self._retry_at = time.monotonic() + self._retry_s
        self.refusing, self.refusal = True, refusal
        self.refused_count += not self._is_retry(letter)
        self._refused_to = max(self._refused_to, letter.position)

    def _is_retry(self, letter: Letter) -> bool:
        return letter.position <= self._retried_to


class Delivery:
    """In the journal's order, except that a topic which the broker refuses lets the other pass."""

    def __init__(self, reader: JournalReader) -> None:
        self._reader = reader
        self.lanes = {topic: Lane(reader, topic) for topic in ("verdict", "event")}
        self.in_flight: dict[int, Letter] = {}
        self._hang_ups: dict[int, int] = {}
        self._horizon = 0

    def look(self) -> None:
        """Take note of new messages. Both lanes read up to the same place, which keeps them in order."""
        self._horizon = max(self._horizon, self._reader.backlog_end())

    def due(self, *, settled: bool) -> Iterator[Letter]:
        """`settled`: all that was accepted has left the journal's backlog, so the rest was refused."""
        # After a hang-up, one at a time, to learn which message the broker hangs up on.
        while not (self._hang_ups and self.in_flight):
            idle = settled and not self.in_flight
            queues = [(lane.refusing, lane.waiting(self._horizon, idle=idle)) for lane in self.lanes.values()]
            ranked = [(refusing, queue[0].position, queue) for refusing, queue in queues if queue]
            if not ranked:
                return
            yield min(ranked)[2].popleft()

    def accepted(self, letter: Letter) -> None:
        self._hang_ups.pop(letter.position, None)
        self.lanes[letter.topic].accepted(letter)

    def refused(self, letter: Letter, why: str) -> None:
        self._hang_ups.pop(letter.position, None)
        self.lanes[letter.topic].refused(letter, why)

    def connection_lost(self, why: str, *, unexplained: bool) -> None:
        letters, self.in_flight = list(self.in_flight.values()), {}
        for letter in reversed(letters):
            if unexplained:
                self._hang_ups[letter.position] = self._hang_ups.get(letter.position, 0) + 1
            if self._hang_ups.get(letter.position, 0) >= FATAL_TRIES:
                self.refused(letter, why)
            else:
                self.lanes[letter.topic].put_back(letter)

"""Which message of the backlog goes next, and what becomes of it."""

import logging
import time
from collections import deque

from crimpwatch_edge.journal.reader import JournalReader, Letter

READ_AHEAD = 32
FIRST_RETRY_S, LAST_RETRY_S = 2.0, 120.0
FATAL_TRIES = 3
"""Some brokers refuse a message by hanging up. After so many times, it counts as refused."""

log = logging.getLogger(__name__)


class Delivery:
    """New messages go first, in order. Refused ones stay in the journal, and get a later round.

    Only places in the backlog are remembered, so memory does not grow with it.
    """

    def __init__(self, reader: JournalReader) -> None:
        self._reader = reader
        self._ready: deque[Letter] = deque()
        self._read_to = 0
        self.in_flight: dict[int, Letter] = {}
        self._hang_ups: dict[int, int] = {}
        self.refusal: str | None = None
        """The broker's last reason, for as long as a refused message waits."""
        self.refused_count = 0
        self._refused_to = 0
        self._retried_to = 0
        self._refused_again = False
        self._retry_s = FIRST_RETRY_S
        self._retry_at = 0.0

    def next(self) -> Letter | None:
        if self._hang_ups and self.in_flight:
            return None  # one at a time, to learn which message the broker hangs up on
        if not self._ready:
            self._ready += self._new() or self._refused()
        return self._ready.popleft() if self._ready else None

    def accepted(self, letter: Letter) -> None:
        self._hang_ups.pop(letter.position, None)
        if letter.position <= self._retried_to:
            self.refused_count = max(0, self.refused_count - 1)

    def refused(self, letter: Letter, why: str) -> None:
        self._hang_ups.pop(letter.position, None)
        refusal = f"the broker refused a message on the {letter.topic} topic: {why}"
        if self.refusal is None:
            log.warning("%s. It is kept, and will be tried again.", refusal)
            self._retry_at = time.monotonic() + self._retry_s
        if letter.position <= self._retried_to:
            self._refused_again = True
        else:
            self.refused_count += 1
        self.refusal = refusal
        self._refused_to = max(self._refused_to, letter.position)

    def connection_lost(self, why: str) -> None:
        letters, self.in_flight = list(self.in_flight.values()), {}
        for letter in reversed(letters):
            tries = self._hang_ups[letter.position] = self._hang_ups.get(letter.position, 0) + 1
            if tries >= FATAL_TRIES:
                self.refused(letter, why)
            else:
                self._ready.appendleft(letter)

    def _new(self) -> list[Letter]:
        letters = self._reader.backlog(self._read_to, READ_AHEAD)
        if letters:
            self._read_to = letters[-1].position
        return letters

    def _refused(self) -> list[Letter]:
        if self.refusal is None or self.in_flight or time.monotonic() < self._retry_at:
            return []
        letters = self._reader.backlog(self._retried_to, READ_AHEAD)
        if letters := [letter for letter in letters if letter.position <= self._refused_to]:
            self._retried_to = letters[-1].position
        elif self._refused_again:
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
            self._retry_at = time.monotonic() + self._retry_s
            self._retried_to, self._refused_again = 0, False
        else:
            log.info("the broker has accepted the messages that it had refused")
            self.refusal, self.refused_count = None, 0
            self._retried_to, self._retry_s = 0, FIRST_RETRY_S
        return letters

"""The thread that keeps a connection to the broker, and sends it the backlog and the status."""

import logging
import random
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTTv5

from crimpwatch_edge.journal import Journal, JournalReader
from crimpwatch_edge.journal.rows import to_json
from crimpwatch_edge.mqtt.delivery import Delivery
from crimpwatch_edge.mqtt.link import VERSION_NAMES, BrokerError, Link, NoAnswerError, VersionError, negotiate
from crimpwatch_edge.mqtt.remote import Remote, Submit
from crimpwatch_edge.mqtt.settings import BrokerSettings, check_station, topic
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.verdict import SCHEMA, timestamp

FIRST_BACKOFF_S, LAST_BACKOFF_S = 0.25, 30.0
STATUS_GAP_S, STATUS_REPEAT_S = 1.0, 60.0
UNANSWERED_S = 30.0
"""A broker that answers pings but no message is left, and called again."""
_PACKET_OVERHEAD_BYTES = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BrokerState:
    connected: bool
    protocol: str | None
    """The version of MQTT while connected: 5 or 3.1.1."""
    problem: str | None
    """Why there is no connection, or what the broker refuses."""
    refused: int
    """How many messages of the backlog wait for another try."""


class Publisher:
    """Starts when made, and blocks no caller. `status` and `submit` are called from its own threads."""

    def __init__(
        self,
        settings: BrokerSettings,
        journal: Journal,
        status: Callable[[], Mapping[str, Any]],
        submit: Submit,
    ) -> None:
        self._settings, self._journal, self._status = settings, journal, status
        self._station = check_station(journal.station)
        settings.password()  # a file that is missing is bad input, and not a reason to retry
        if settings.tls:
            settings.tls_context()
        # With the journal's id, so that two stations of one name do not throw each other off.
        self._client_id = f"crimpwatch-{journal.id[:12]}"
        self._reader = JournalReader(journal.directory)
        self._delivery = Delivery(self._reader)
        self._remote = Remote(journal, submit) if settings.commands else None
        self._link: Link | None = None
        self._speaks_5 = False
        self._problems: dict[str, str] = {}
        self._stop = threading.Event()
        self._bell, self._clapper = socket.socketpair()
        self._bell.setblocking(False)
        self._clapper.setblocking(False)
        journal.on_backlog = self._ring
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def state(self) -> BrokerState:
        link, problems = self._link, self._problems.copy()
        problem = (
            problems.pop("connection", None) or self._delivery.refusal or next(iter(problems.values()), None)
        )
        return BrokerState(
            link is not None, link and VERSION_NAMES[link.version], problem, self._delivery.refused_count
        )

    def drain(self, patience_s: float = 5.0) -> bool:
        """Wait for the backlog to empty. False once it has not shrunk for `patience_s`."""
        least, deadline = self._journal.usage.backlog, time.monotonic() + patience_s
        while backlog := self._journal.usage.backlog:
            if backlog < least:
                least, deadline = backlog, time.monotonic() + patience_s
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def close(self) -> None:
        """Leave the status `stopped` behind. Close the journal after this."""
        if self._remote:
            self._remote.close()
        self._stop.set()
        self._ring()
        self._thread.join(3 if self._link else 0.2)  # a name lookup cannot be called off

    def _ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or the thread has ended
            self._clapper.send(b"!")

    def _run(self) -> None:
        backoff_s = FIRST_BACKOFF_S
        try:
            while not self._stop.is_set():
                self._served = False
                try:
                    self._serve(self._connect())
                except (BrokerError, InputError) as error:
                    self._report("connection", str(error))
                    self._delivery.connection_lost(str(error))
                backoff_s = FIRST_BACKOFF_S if self._served else min(2 * backoff_s, LAST_BACKOFF_S)
                # At random, so that a plant's stations do not all call at once.
                self._stop.wait(backoff_s * random.uniform(0.5, 1))
        finally:
            if not self._stop.is_set():
                self._report("connection", "the publisher has stopped: see the log")
            for resource in (self._reader, self._bell, self._clapper):
                resource.close()

    def _connect(self) -> Link:
        version = MQTTv5 if self._speaks_5 else negotiate(self._settings, self._client_id)
        will = topic(self._station, "status"), to_json(self._head() | {"state": "offline"})
        try:
            link = Link(self._settings, self._client_id, version, will)
        except (VersionError, NoAnswerError):
            self._speaks_5 = False
            raise
        self._speaks_5 = version == MQTTv5
        self._problems.clear()
        log.info("connected to %s by MQTT %s", self._settings.url, VERSION_NAMES[version])
        if self._remote and self._speaks_5:
            link.subscribe(topic(self._station, "command"))
        elif self._remote:
            self._report("commands", "commands are off: MQTT 3.1.1 cannot tell a retained one from a new one")
        return link

    def _serve(self, link: Link) -> None:
        self._link = link
        self._status_mid: int | None = None
        self._status_sent: Mapping[str, Any] | None = None
        self._status_at = self._status_looked_at = float("-inf")
        self._answered_at = time.monotonic()
        try:
            while not self._stop.is_set():
                self._send_status(link)
                self._send_backlog(link)
                self._exchange(link, STATUS_GAP_S)
            self._take_leave(link)
        finally:
            self._link = None
            link.drop()

    def _send_backlog(self, link: Link) -> None:
        delivery = self._delivery
        while self._unanswered() < link.window and (letter := delivery.next()):
            name = topic(self._station, letter.topic)
            if _fits(link, name, letter.payload):
                delivery.in_flight[link.publish(name, letter.payload)] = letter
            else:
                delivery.refused(letter, f"it takes {link.max_packet_bytes} bytes at most")

    def _send_status(self, link: Link) -> None:
        now = time.monotonic()
        busy = self._status_mid is not None or self._unanswered() >= link.window
        if busy or now - self._status_looked_at < STATUS_GAP_S:
            return
        self._status_looked_at, status = now, self._status()
        if status != self._status_sent or now - self._status_at > STATUS_REPEAT_S:
            self._status_sent, self._status_at = status, now
            self._publish_status(link, status)

    def _publish_status(self, link: Link, status: Mapping[str, Any]) -> None:
        name = topic(self._station, "status")
        payload = to_json(self._head() | {"time": timestamp(time.time()), **status})
        if _fits(link, name, payload):
            self._status_mid = link.publish(name, payload, retain=True)
        else:
            self._report("status", f"the status is larger than the broker's {link.max_packet_bytes} bytes")

    def _exchange(self, link: Link, timeout_s: float) -> None:
        try:
            link.poll(timeout_s, self._bell)
        finally:
            self._take_answers(link)
        with suppress(BlockingIOError):
            self._bell.recv(4096)
        while link.granted:
            if (reason := link.granted.pop()).is_failure:
                self._report("commands", f"the broker refused the command topic: {reason}")
        while link.messages and self._remote:
            message = link.messages.pop(0)
            self._remote.receive(message.payload, retained=bool(message.retain))
        if time.monotonic() - self._answered_at > UNANSWERED_S:
            raise BrokerError("the broker does not acknowledge messages")

    def _take_answers(self, link: Link) -> None:
        if link.answers or not self._unanswered():
            self._answered_at, self._served = time.monotonic(), True
        accepted = []
        for mid, reason in link.answers:
            if mid == self._status_mid:
                self._status_mid = None
                self._report(
                    "status", f"the broker refused the status topic: {reason}" if reason.is_failure else None
                )
            elif letter := self._delivery.in_flight.pop(mid, None):
                # "No matching subscribers" is an acceptance too.
                if reason.is_failure:
                    self._delivery.refused(letter, str(reason))
                else:
                    self._delivery.accepted(letter)
                    accepted.append(letter.position)
        link.answers.clear()
        if accepted:
            self._journal.delivered(accepted)

    def _take_leave(self, link: Link) -> None:
        self._await_answers(link)
        self._publish_status(link, {**self._status(), "state": "stopped"})
        self._await_answers(link)
        link.close()

    def _await_answers(self, link: Link) -> None:
        deadline = time.monotonic() + 1
        while self._unanswered() and time.monotonic() < deadline:
            self._exchange(link, 0.1)

    def _unanswered(self) -> int:
        return len(self._delivery.in_flight) + (self._status_mid is not None)

    def _head(self) -> dict[str, Any]:
        return {"schema": SCHEMA, "station": self._station, "journal": self._journal.id}

    def _report(self, about: str, problem: str | None) -> None:
        if problem is None:
            self._problems.pop(about, None)
        elif self._problems.get(about) != problem:
            self._problems[about] = problem
            log.warning("%s: %s", self._settings.url, problem)


def _fits(link: Link, name: str, payload: str) -> bool:
    return len(name.encode()) + len(payload) + _PACKET_OVERHEAD_BYTES <= link.max_packet_bytes

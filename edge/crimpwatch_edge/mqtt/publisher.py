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
from crimpwatch_edge.mqtt.beacon import GAP_S, Beacon
from crimpwatch_edge.mqtt.delivery import Delivery
from crimpwatch_edge.mqtt.link import VERSION_NAMES, BrokerError, Link, NoAnswerError, VersionError, negotiate
from crimpwatch_edge.mqtt.remote import Remote, Submit
from crimpwatch_edge.mqtt.settings import BrokerSettings, check_station, topic
from crimpwatch_shared.errors import InputError

FIRST_BACKOFF_S, LAST_BACKOFF_S = 0.1, 15.0
UNANSWERED_S = 30.0
"""A broker that leaves a message unanswered for so long is dropped, and called again."""
FAREWELL_S = 1.0
"""On closing, for the answers to the last messages, and again for that to the last status."""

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
        self._settings, self._journal = settings, journal
        self._station = check_station(journal.station)
        settings.password()  # a file that is missing is bad input, and not a reason to retry
        if settings.tls:
            settings.tls_context()
        # With the journal's id, so that two stations of one name do not throw each other off.
        self._client_id = f"crimpwatch-{journal.id[:12]}"
        self._reader = JournalReader(journal.directory)
        self._delivery = Delivery(self._reader)
        self._beacon = Beacon(self._station, journal.id, status)
        self._remote = Remote(journal, submit) if settings.commands else None
        self._link: Link | None = None
        self._speaks_5 = self._served = self._just_refused = False
        self._answered_at = 0.0
        self._problems: dict[str, str] = {}
        self._stop, self._hurry = threading.Event(), threading.Event()
        self._bell, self._clapper = socket.socketpair()
        self._bell.setblocking(False)
        self._clapper.setblocking(False)
        journal.on_backlog = self._ring
        self._ring()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def state(self) -> BrokerState:
        link, problems, lanes = self._link, self._problems.copy(), self._delivery.lanes.values()
        causes = [
            problems.pop("connection", None),
            *(lane.refusal for lane in lanes),
            self._beacon.refusal,
            *problems.values(),
        ]
        return BrokerState(
            connected=link is not None,
            protocol=VERSION_NAMES[link.version] if link else None,
            problem="; ".join(filter(None, causes)) or None,
            refused=sum(lane.refused_count for lane in lanes),
        )

    def drain(self, patience_s: float = 5.0) -> bool:
        """Before closing: call without backoff until the backlog is empty, or `patience_s` brings nothing."""
        self._hurry.set()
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
        self._hurry.set()
        self._ring()
        self._thread.join(3 * FAREWELL_S if self._link else 0.2)  # a name lookup cannot be called off

    def _ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or the thread has ended
            self._clapper.send(b"!")

    def _run(self) -> None:
        backoff_s = FIRST_BACKOFF_S
        try:
            while not self._stop.is_set():
                self._served = self._just_refused = False
                try:
                    self._serve(self._connect())
                except (BrokerError, InputError) as error:
                    self._report("connection", str(error))
                    # Mosquitto with an unlimited queue hangs up after each refusal.
                    self._delivery.connection_lost(str(error), unexplained=not self._just_refused)
                    self._beacon.connection_lost()
                backoff_s = FIRST_BACKOFF_S if self._served else min(2 * backoff_s, LAST_BACKOFF_S)
                self._stop.wait(FIRST_BACKOFF_S)
                # At random, so that a plant's stations do not all call at once.
                self._hurry.wait(backoff_s * random.random())
        finally:
            if not self._stop.is_set():
                self._report("connection", "the publisher has stopped: see the log")
            for resource in (self._reader, self._bell, self._clapper):
                resource.close()

    def _connect(self) -> Link:
        version = MQTTv5 if self._speaks_5 else negotiate(self._settings, self._client_id)
        will = topic(self._station, "status"), self._beacon.will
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
        self._link, self._answered_at = link, time.monotonic()
        try:
            while not self._stop.is_set():
                if self._unanswered() < link.window and (status := self._beacon.due()):
                    self._send_status(link, status)
                self._send_backlog(link)
                self._exchange(link, GAP_S)
            self._await_answers(link)
            self._send_status(link, self._beacon.last())
            self._await_answers(link)
            link.close()
        finally:
            self._link = None
            link.drop()

    def _send_backlog(self, link: Link) -> None:
        letters = self._delivery.due(settled=self._journal.settled)
        while self._unanswered() < link.window and (letter := next(letters, None)):
            name = topic(self._station, letter.topic)
            if refusal := link.why_not(name, letter.payload):
                self._delivery.refused(letter, refusal)
            else:
                self._delivery.in_flight[link.publish(name, letter.payload)] = letter

    def _send_status(self, link: Link, payload: str) -> None:
        name = topic(self._station, "status")
        if refusal := link.why_not(name, payload):
            self._beacon.answered(refusal)
        else:
            self._beacon.mid = link.publish(name, payload, retain=True)

    def _exchange(self, link: Link, timeout_s: float) -> None:
        try:
            link.poll(timeout_s, self._bell)
        finally:
            self._take_answers(link)
        with suppress(BlockingIOError):
            self._bell.recv(4096)
            self._delivery.look()
        while link.granted:
            if (reason := link.granted.pop()).is_failure:
                self._report("commands", f"the broker refused the command topic: {reason}")
        while link.messages and self._remote:
            message = link.messages.pop(0)
            self._remote.receive(bytes(message.payload), retained=bool(message.retain))
        if time.monotonic() - self._answered_at > UNANSWERED_S:
            raise BrokerError("the broker does not acknowledge messages")

    def _take_answers(self, link: Link) -> None:
        oldest = next(iter(self._delivery.in_flight), self._beacon.mid)
        if oldest is None or any(mid == oldest for mid, _ in link.answers):
            self._answered_at = time.monotonic()
        accepted = []
        for mid, reason in link.answers:
            # "No matching subscribers" is an acceptance too.
            self._served, self._just_refused = True, reason.is_failure
            if mid == self._beacon.mid:
                self._beacon.answered(str(reason) if reason.is_failure else None)
            elif letter := self._delivery.in_flight.pop(mid, None):
                if reason.is_failure:
                    self._delivery.refused(letter, str(reason))
                else:
                    self._delivery.accepted(letter)
                    accepted.append(letter.position)
        link.answers.clear()
        if accepted:
            self._journal.delivered(accepted)

    def _await_answers(self, link: Link) -> None:
        deadline = time.monotonic() + FAREWELL_S
        while self._unanswered() and time.monotonic() < deadline:
            self._exchange(link, 0.1)

    def _unanswered(self) -> int:
        return len(self._delivery.in_flight) + (self._beacon.mid is not None)

    def _report(self, about: str, problem: str) -> None:
        if self._problems.get(about) != problem:
            self._problems[about] = problem
            log.warning("%s: %s", self._settings.url, problem)

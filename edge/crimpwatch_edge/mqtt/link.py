"""One connection to the broker, and which version of MQTT it speaks.

The caller's thread drives paho, so no callback can overtake `publish` and no lock is needed. Each
connection has a new client, so paho's own queue never outlives it: the journal is the only backlog.
"""

import selectors
import socket
import ssl
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from crimpwatch_edge.mqtt.settings import BrokerSettings

KEEPALIVE_S = 20
ANSWER_S = 5.0
WINDOW = 64
VERSION_NAMES = {MQTTv5: "5", MQTTv311: "3.1.1"}
_PACKET_OVERHEAD_BYTES = 10
_UNSUPPORTED_VERSION, _BAD_LOGIN, _NOT_AUTHORISED = 132, 134, 135


class BrokerError(ConnectionError):
    """There is no connection. The message names the cause."""


class NoAnswerError(BrokerError):
    """Something listens, but did not answer the greeting."""


class VersionError(BrokerError):
    """The broker says that it does not speak this version."""


class Link:
    """Connects when made. What arrives gathers in `answers`, `granted` and `messages`."""

    def __init__(
        self,
        settings: BrokerSettings,
        client_id: str,
        version: MQTTProtocolVersion,
        will: tuple[str, str] | None = None,
    ) -> None:
        self.version = version
        self.answers: list[tuple[int, ReasonCode]] = []
        self.granted: list[ReasonCode] = []
        self.messages: list[MQTTMessage] = []
        self._greeting: tuple[ReasonCode, Any] | None = None
        self._cause = "the connection was closed"
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False
        )
        client.connect_timeout = ANSWER_S
        client.max_inflight_messages = 0  # the window is kept by the caller
        client.on_connect = lambda _c, _u, _f, reason, offer: setattr(self, "_greeting", (reason, offer))
        client.on_publish = lambda _c, _u, mid, reason, _p: self.answers.append((mid, reason))
        client.on_subscribe = lambda _c, _u, _m, reasons, _p: self.granted.extend(reasons)
        client.on_message = lambda _c, _u, message: self.messages.append(message)
        client.on_disconnect = self._on_disconnect
        client.on_log = self._on_log
        if settings.username:
            client.username_pw_set(settings.username, settings.password())
        if settings.tls:
            client.tls_set_context(settings.tls_context())
        if will:
            client.will_set(*will, qos=1, retain=True)
        with ExitStack() as on_failure:
            on_failure.callback(self.drop)
            offer = self._connect(settings)
            on_failure.pop_all()
        self.window: int = min(WINDOW, getattr(offer, "ReceiveMaximum", WINDOW))
        self._max_packet_bytes: int = getattr(offer, "MaximumPacketSize", 2**28)

    def publish(self, topic: str, payload: str, *, retain: bool = False) -> int:
        """Returns the number by which the broker will answer. A lost connection shows in `poll`."""
        return self._client.publish(topic, payload, qos=1, retain=retain).mid

    def why_not(self, topic: str, payload: str) -> str | None:
        """A packet over the broker's stated limit would end the connection."""
        too_large = len(topic.encode()) + len(payload) + _PACKET_OVERHEAD_BYTES > self._max_packet_bytes
        return f"it takes {self._max_packet_bytes} bytes at most" if too_large else None

    def subscribe(self, topic: str) -> None:
        """MQTT 5 only: a message published as retained keeps that mark even when it arrives live."""
        self._client.subscribe(topic, options=SubscribeOptions(qos=1, retainAsPublished=True))

    def poll(self, timeout_s: float, bell: socket.socket | None = None) -> None:
        """Exchange packets, after waiting for the broker or the bell."""
        client = self._client
        wire: Any = client.socket()
        if wire is None:
            raise BrokerError(self._cause)
        with selectors.PollSelector() as selector:
            selector.register(wire, selectors.EVENT_READ | (selectors.EVENT_WRITE * client.want_write()))
            if bell:
                selector.register(bell, selectors.EVENT_READ)
            decrypted = isinstance(wire, ssl.SSLSocket) and wire.pending()
            selector.select(0 if decrypted else timeout_s)
        try:
            outcome = client.loop_read() or client.loop_write() or client.loop_misc()
        except Exception as error:  # paho raises many kinds for a packet that it cannot decode
            raise BrokerError(f"the broker's answer cannot be read: {error!r}") from error
        if outcome:
            raise BrokerError(self._cause)

    def close(self) -> None:
        """Take leave, so that the broker discards the will."""
        self._client.disconnect()
        self.drop()

    def drop(self) -> None:
        if wire := self._client.socket():
            wire.close()

    def _connect(self, settings: BrokerSettings) -> Any:
        with _explained():
            self._client.connect(*settings.address(), keepalive=KEEPALIVE_S)
            if isinstance(wire := self._client.socket(), socket.socket):
                wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        deadline = time.monotonic() + ANSWER_S
        with suppress(BrokerError):
            while self._greeting is None and time.monotonic() < deadline:
                self.poll(0.5)
        if self._greeting is None:
            cause = self._cause if time.monotonic() < deadline else "it stays silent"
            hint = "a client certificate" if settings.tls else "TLS (mqtts://)"
            raise NoAnswerError(f"no answer from the broker: {cause}. Does this port want {hint}?")
        reason, offer = self._greeting
        if reason.value == _UNSUPPORTED_VERSION:
            raise VersionError(f"the broker does not speak MQTT {VERSION_NAMES[self.version]}")
        if reason.value in (_BAD_LOGIN, _NOT_AUTHORISED):
            raise BrokerError(f"the broker refused the login ({reason}): check the username and password")
        if reason.is_failure:
            raise BrokerError(f"the broker refused the connection: {reason}")
        return offer

    def _on_disconnect(
        self, _client: Client, _data: Any, flags: Any, reason: ReasonCode, _props: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._cause = f"the broker ended the connection: {reason}"
        elif reason == "Keep alive timeout":
            self._cause = "the broker stopped answering"

    def _on_log(self, _client: Client, _data: Any, _level: int, text: str) -> None:
        # Only paho's log has the socket's error, which for TLS 1.3 is where a refused certificate shows.
        if text.startswith("failed to receive on socket: "):
            self._cause = f"the connection was lost ({text.partition(': ')[2]})"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        raise BrokerError(
            f"the broker's certificate is not trusted ({error.verify_message}): "
            "check ca_file, the host's name and this station's clock"
        ) from error
    except ssl.SSLError as error:
        raise BrokerError(f"TLS failed ({error.reason or error}): is this the broker's TLS port?") from error
    except OSError as error:
        raise BrokerError(f"the broker cannot be reached: {error.strerror or error}") from error


def negotiate(settings: BrokerSettings, client_id: str) -> MQTTProtocolVersion:
    """MQTT 3.1.1 cannot report a refused message, so it takes firm evidence to settle for it.

    These trials carry no will, because some old brokers leave an MQTT 5 greeting with one unanswered.
    """

    def speaks(version: MQTTProtocolVersion) -> MQTTProtocolVersion:
        Link(settings, client_id, version).close()
        return version

    try:
        return speaks(MQTTv5)
    except VersionError:
        return speaks(MQTTv311)
    except NoAnswerError:
        speaks(MQTTv311)
    try:
        return speaks(MQTTv5)  # the broker may just have been restarting
    except (VersionError, NoAnswerError):
        return MQTTv311


def check_broker(settings: BrokerSettings) -> str:
    """Log in and leave, beside any running agent. Returns the MQTT version, or raises BrokerError."""
    return VERSION_NAMES[negotiate(settings, f"crimpwatch-{uuid.uuid4().hex[:12]}")]

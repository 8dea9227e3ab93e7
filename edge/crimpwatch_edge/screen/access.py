"""Who may look at the screen, and who may press its buttons."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from time import monotonic

from tornado.web import HTTPError

RETRY_S = 1.0

HEADERS = {
    # Only the screen's own files run, and no other page may frame it to steal a tap.
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Refused(HTTPError):
    """A request turned down, with a line for the person who made it."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(status)
        self._text = text

    def __str__(self) -> str:
        return self._text


class Access:
    def __init__(self, password: str | None, hosts: Iterable[str]) -> None:
        self._password = password
        own = socket.gethostname()
        self._hosts = {name.lower() for name in ("localhost", own, f"{own}.local", *hosts)}
        self._retry_at: dict[str, float] = {}

    def check_host(self, name: str) -> None:
        """A site can point its own name at this computer, and so pass for the screen's page."""
        if name in self._hosts:
            return
        try:
            ipaddress.ip_address(name.strip("[]"))
        except ValueError:
            raise Refused(
                403, f'This screen is not called "{name}". Add that name to hosts under [screen].'
            ) from None

    def check_password(self, given: str, client: str) -> None:
        if self._password is None:
            return
        if not given:
            raise Refused(401, "Changes need the screen's password.")
        now = monotonic()
        self._retry_at = {who: at for who, at in self._retry_at.items() if at > now}
        if client in self._retry_at:
            raise Refused(429, "Wait a second before trying another password.")
        if not hmac.compare_digest(given.encode(), self._password.encode()):
            self._retry_at[client] = now + RETRY_S
            raise Refused(401, "That is not the screen's password.")

"""Where the screen listens, and who may change things through it."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from crimpwatch_shared.errors import InputError

PASSWORD_VARIABLE = "CRIMPWATCH_SCREEN_PASSWORD"
LANGUAGES = ("auto", "en", "zh")


@dataclass(frozen=True)
class ScreenSettings:
    listen: str | None = None
    """HOST:PORT, or a PORT on loopback. Unset, no screen is served."""
    password_file: Path | None = None
    """Holds the password that every change then needs. Required off loopback."""
    hosts: tuple[str, ...] = ()
    """Names that the screen is opened by, besides this computer's own name and addresses."""
    language: str = "auto"
    """`en` or `zh` until the operator chooses; `auto` follows the browser."""

    def address(self) -> tuple[str, int]:
        listen = self.listen or ""
        try:
            parts = urlsplit(f"//{listen}" if ":" in listen else f"//:{listen}")
            if parts.port is None or parts.path:
                raise ValueError(listen)
        except ValueError:
            raise InputError(
                f'screen: "{listen}" is not an address. Write HOST:PORT, such as 127.0.0.1:8080.'
            ) from None
        return parts.hostname or "127.0.0.1", parts.port

    def password(self) -> str | None:
        if self.password_file is None:
            try:
                return os.environb.get(PASSWORD_VARIABLE.encode(), b"").decode() or None
            except UnicodeDecodeError:
                raise InputError(f"{PASSWORD_VARIABLE} is not UTF-8 text. Set it as UTF-8.") from None
        try:
            password = self.password_file.read_text("utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
            raise InputError(f"{self.password_file}: {cause}. Save the screen's password there.") from None
        if not password:
            raise InputError(f"{self.password_file}: the file is empty. Save the screen's password there.")
        return password

    def check(self) -> None:
        """Raise InputError unless a screen may be served with these settings."""
        if self.language not in LANGUAGES:
            raise InputError(f'screen: no language "{self.language}". Choose from {", ".join(LANGUAGES)}.')
        if self.listen is None:
            return
        host, _ = self.address()
        if self.password() is None and not _is_loopback(host):
            raise InputError(
                f"screen: {host} can be reached from other computers, so changes need a password. "
                f"Set password_file under [screen] or {PASSWORD_VARIABLE}, or listen on 127.0.0.1."
            )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

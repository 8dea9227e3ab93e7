"""Where a page is served, in which language, and with which password and certificate."""

import ipaddress
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from crimpwatch_shared.passwords import read_password
from crimpwatch_shared.words import RefusalError
from crimpwatch_shared.words.catalogue import check_language

PASSWORD_VARIABLE = "CRIMPWATCH_SCREEN_PASSWORD"


@dataclass(frozen=True)
class PageSettings:
    listen: str | None = None
    """HOST:PORT, or a PORT on loopback. Unset, no screen is served."""
    password_file: Path | None = None
    """Holds the password for changes, history and exports. Required off loopback."""
    hosts: tuple[str, ...] = ()
    """Names that the screen is opened by, besides this computer's own name and addresses."""
    language: str = "auto"
    """A language's code, such as `en` or `zh`, until the operator chooses; `auto` follows the browser."""
    cert_file: Path | None = None
    """A PEM certificate. With one, the screen is served over TLS, at https://."""
    key_file: Path | None = None
    """The certificate's unencrypted key, unless cert_file holds it too."""

    def address(self) -> tuple[str, int]:
        return listen_address(self.listen or "")

    def password(self) -> str | None:
        password = read_password(self.password_file, PASSWORD_VARIABLE)
        if password is not None and not password.strip():
            raise RefusalError(
                "bad_setting",
                "{file}: the password is empty. Save one there.",
                file=self.password_file or PASSWORD_VARIABLE,
            )
        return password and password.strip()

    def tls_context(self) -> ssl.SSLContext | None:
        if self.cert_file is None:
            if self.key_file:
                raise RefusalError(
                    "bad_setting",
                    "{key_file}: a key needs its certificate. Give that too.",
                    key_file=self.key_file,
                )
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # The empty password keeps OpenSSL from asking at the terminal.
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = " and ".join(str(file) for file in (self.cert_file, self.key_file) if file)
            raise RefusalError(
                "bad_setting",
                "{files}: cannot be used for TLS ({problem}). Give a PEM certificate and its own key, "
                "unencrypted.",
                files=files,
                problem=error.strerror,
            ) from None
        return context

    def check(self, *, environment: bool = True) -> None:
        """Raise InputError unless a page may be served with these settings.

        Without `environment`, it will be served by another process, whose own may hold the password.
        """
        if self.language != "auto":
            check_language(self.language)
        if self.listen is None:
            return
        host, _ = self.address()
        self.tls_context()
        if not (environment or self.password_file):
            return
        if self.password() is None and not is_loopback(host):
            raise RefusalError(
                "bad_setting",
                "{host} can be reached from other computers, so its pages need a password. "
                "Give a password file or {variable}, or listen on 127.0.0.1.",
                host=host,
                variable=PASSWORD_VARIABLE,
            )


def listen_address(listen: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{listen}" if ":" in listen else f"//:{listen}")
        if parts.port is None or parts.path:
            raise ValueError(listen)
    except ValueError:
        raise RefusalError(
            "bad_setting",
            '"{listen}" is not an address to listen on. Write HOST:PORT, such as 127.0.0.1:8080.',
            listen=listen,
        ) from None
    return parts.hostname or "127.0.0.1", parts.port


def cannot_listen(listen: str | None, error: Exception) -> RefusalError:
    return RefusalError(
        "bad_address",
        "Cannot listen on {address}: {problem}. Choose another address.",
        address=listen,
        problem=error,
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"

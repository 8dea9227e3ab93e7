"""Serves a page from a thread of its own, which sleeps while no browser is connected."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application

from crimpwatch_shared.web import handlers
from crimpwatch_shared.web.access import Access
from crimpwatch_shared.web.settings import PageSettings, cannot_listen, is_loopback

COMMON = Path(__file__).with_name("common")
PATIENCE_S = 20
"""How long a silent browser may keep its connection."""
MAX_BODY_BYTES = 4096
"""Enough for a password. A handler that takes more raises the limit for its own request."""

log = logging.getLogger(__name__)


@contextmanager
def serving(
    settings: PageSettings,
    routes: Sequence[Any],
    static: Path,
    on_stop: Callable[[], None] = lambda: None,
    files: type[handlers.Files] = handlers.Files,
    **app_settings: Any,
) -> Iterator[str]:
    """Serve `routes` and the files in `static` for the length of the block, and yield the page's URL.

    Handlers find `app_settings` in `self.settings`. `on_stop` runs on the server's thread.
    `files` is the handler of those in `static`.
    """
    settings.check()
    tls, (host, port) = settings.tls_context(), settings.address()
    try:
        sockets = bind_sockets(port, host)
    except (OSError, UnicodeError) as error:
        raise cannot_listen(settings.listen, error) from None
    port = sockets[0].getsockname()[1]
    if not tls and not is_loopback(host):
        log.warning("Without a certificate, the page's password crosses the network in clear.")
    application = Application(
        [
            *routes,
            ("/api/login", handlers.Login),
            ("/api/words", handlers.Words),
            ("/common/(.*)", handlers.Files, {"path": COMMON}),
            ("/(.*)", files, {"path": static, "default_filename": "index.html"}),
        ],
        page=settings,
        port=port,
        access=Access(settings.password(), settings.hosts),
        cross_origin_protection=True,
        log_function=lambda handler: None,
        **app_settings,
    )
    stop: Future[None] = Future()

    async def serve() -> None:
        server = HTTPServer(
            application,
            ssl_options=tls,
            max_body_size=MAX_BODY_BYTES,
            idle_connection_timeout=PATIENCE_S,
            body_timeout=PATIENCE_S,
        )
        server.add_sockets(sockets)
        await asyncio.wrap_future(stop)
        server.stop()
        on_stop()
        await server.close_all_connections()

    thread = threading.Thread(target=asyncio.run, args=[serve()], name="page")
    thread.start()
    try:
        yield f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
    finally:
        stop.set_result(None)
        thread.join()

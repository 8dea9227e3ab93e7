"""Serves the screen from a thread of its own, which sleeps while no browser is connected."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application

from crimpwatch_edge.handle import Handle
from crimpwatch_edge.screen import api
from crimpwatch_edge.screen.access import Access
from crimpwatch_edge.screen.feed import Feed, LiveSocket
from crimpwatch_edge.screen.settings import ScreenSettings
from crimpwatch_shared.errors import InputError

log = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")


@contextmanager
def serving(settings: ScreenSettings, handle: Handle, state_dir: Path) -> Iterator[str]:
    """Serve the screen for the length of the block, and yield its address."""
    settings.check()
    access = Access(settings.password(), settings.hosts)
    host, port = settings.address()
    try:
        sockets = bind_sockets(port, host)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"screen: cannot listen on {settings.listen}: {error}. Choose another address."
        ) from None
    url = f"http://{f'[{host}]' if ':' in host else host}:{sockets[0].getsockname()[1]}/"

    stop: Future[None] = Future()
    with ThreadPoolExecutor(1, "history") as reader:
        services = api.Services(handle, access, state_dir, reader)
        feed = Feed(handle, settings.language)
        thread = threading.Thread(
            target=asyncio.run, args=[_serve(services, feed, sockets, stop)], name="screen"
        )
        thread.start()
        log.info("screen at %s", url)
        try:
            yield url
        finally:
            stop.set_result(None)
            thread.join()


async def _serve(
    services: api.Services, feed: Feed, sockets: list[socket.socket], stop: Future[None]
) -> None:
    application = Application(
        [
            ("/api/live", LiveSocket, {"feed": feed, "access": services.access}),
            ("/api/crimps", api.Crimps),
            (r"/api/curves/(\d{1,18})", api.Curve),
            ("/api/names", api.Names),
            ("/api/range", api.Range),
            ("/api/export/(curves|verdicts)", api.Export),
            ("/api/command", api.Command),
            ("/(.*)", api.Page, {"path": STATIC, "default_filename": "index.html"}),
        ],
        services=services,
        cross_origin_protection=True,
        log_function=lambda handler: None,
        websocket_max_message_size=64,
        websocket_ping_interval=api.PATIENCE_S,
    )
    server = HTTPServer(
        application,
        max_body_size=1024,
        idle_connection_timeout=api.PATIENCE_S,
        body_timeout=api.PATIENCE_S,
    )
    server.add_sockets(sockets)
    await asyncio.wrap_future(stop)
    server.stop()
    for screen in tuple(feed.screens):
        screen.close()
    await server.close_all_connections()

"""The screen's addresses, and what serves each."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from crimpwatch_edge.agent import Agent
from crimpwatch_edge.presses import Press
from crimpwatch_edge.screen import commands, files, history, others
from crimpwatch_edge.screen.feed import Feed, LiveSocket
from crimpwatch_edge.screen.scope import Scope, Signal
from crimpwatch_shared.web import server
from crimpwatch_shared.web.settings import PageSettings

STATIC = Path(__file__).with_name("static")
READERS = 2
"""So that a long count leaves a thread for the list and its curves."""
MAX_SOCKET_MESSAGE_BYTES = 64
"""A screen says only in which language it wants the next frame."""

log = logging.getLogger(__name__)


@contextmanager
def serving(
    settings: PageSettings, agent: Agent, state_dir: Path, presses: Sequence[Press] = ()
) -> Iterator[str]:
    """Serve the screen for the length of the block, and yield its address."""
    feed = Feed(agent, state_dir)
    routes = [
        ("/api/live", LiveSocket, {"feed": feed}),
        ("/api/command", commands.CommandHandler),
        *((f"/api/{path}", history.History, {"read": read}) for path, read in history.READINGS.items()),
        ("/api/export/(curves|share|verdicts|events|recipes)", files.Export),
        ("/api/export/(report)", files.Report),
        ("/api/signal", Signal),
        ("/api/recording", files.Recording),
        ("/api/backup", files.BackupFile),
        ("/api/recipe-file", files.RecipeFile),
    ]
    with (
        ThreadPoolExecutor(READERS, "history") as readers,
        closing(Scope(agent.tap)) as scope,
        server.serving(
            settings,
            routes,
            STATIC,
            on_stop=feed.close,
            files=others.Page,
            presses=presses,
            agent=agent,
            state_dir=state_dir,
            readers=readers,
            scope=scope,
            file_turn=asyncio.Lock(),
            websocket_max_message_size=MAX_SOCKET_MESSAGE_BYTES,
            websocket_ping_interval=server.PATIENCE_S,
        ) as url,
    ):
        log.info("screen at %s", url)
        yield url

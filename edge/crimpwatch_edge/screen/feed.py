"""Carries the latest verdict and the status to every open screen."""

import asyncio
import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from crimpwatch_edge.agent import Agent, Judged
from crimpwatch_edge.journal import JournalReader
from crimpwatch_edge.screen import others
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.features import ZONES
from crimpwatch_shared.messages import plain
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.web.handlers import PageHandler
from crimpwatch_shared.words.catalogue import best_language, catalogue

BEAT_S = 0.25
"""A frame goes out at least this often, since the page takes a second of silence for a lost agent."""
SHORTEST_INTERVAL_S = 0.03
"""Between frames: nobody can read faster, and a replay would otherwise keep the server busy."""
RECENT = 100
"""The crimps of the trend."""
MAX_SCREENS = 32
TRY_AGAIN_LATER = 1013
"""The WebSocket code for a server that is full."""

Shown = tuple[int, int]
"""The seq of the crimp that is drawn, and that of the newest."""


def drawing(curve: np.ndarray | None, band: Sequence[np.ndarray] | None) -> dict[str, Any]:
    """A curve, and the edges of its band, as the page draws them."""
    return {
        "curve": None if curve is None else _line(curve),
        "band": None if band is None else [_line(band[0]), _line(band[-1])],
    }


def kept_drawing(reader: JournalReader, seq: int) -> dict[str, Any]:
    kept = reader.curves(seq)
    if kept is None:
        return drawing(None, None)
    if kept.curve is None:
        # A stroke that could not be judged has no curve, and its raw samples show why.
        return drawing(kept.samples, None) | {"raw": True}
    return drawing(kept.curve, kept.band)


def _line(values: np.ndarray) -> list[float]:
    return values[np.isfinite(values)].tolist()  # JSON has no NaN


def _before_this_start(state_dir: Path, setup: int) -> list[Judged]:
    """The set-up's latest crimps, so that a restart keeps the trend and a held reject's curve."""
    crimps = []
    with suppress(InputError), JournalReader(state_dir) as reader:  # The journal reports its own damage.
        for record in reversed(reader.newest(Filter(), RECENT)):
            if record.verdict.setup == setup:
                kept = reader.curves(record.verdict.seq)
                crimps.append(
                    Judged(plain(record.verdict), *((kept.curve, kept.band) if kept else (None, None)))
                )
    return crimps


def _trend_point(message: Mapping[str, Any]) -> dict[str, Any]:
    measures = message.get("measures") or {}
    return {"verdict": message["verdict"]} | {
        name: measures.get(name) for name in ("peak_percent", "work_percent")
    }


class Feed:
    """The latest verdicts. It queues nothing: a screen that falls behind skips to the newest."""

    def __init__(self, agent: Agent, state_dir: Path) -> None:
        self._agent = agent
        self._recent = deque(_before_this_start(state_dir, agent.status().setup), maxlen=RECENT)
        self._last_earlier_seq = self._recent[-1].message["seq"] if self._recent else 0
        self.screens: set[LiveSocket] = set()
        agent.watch(self._judged)

    def close(self) -> None:
        for screen in tuple(self.screens):
            screen.close()

    def _judged(self, judged: Judged) -> None:
        # On the journal's thread, which must never wait for a browser.
        self._recent.append(judged)
        for screen in tuple(self.screens):
            if not screen.news.is_set():
                with suppress(RuntimeError):  # the screen has stopped, and the journal is still draining
                    screen.loop.call_soon_threadsafe(screen.news.set)

    def frame(self, shown: Shown | None) -> tuple[dict[str, Any], Shown]:
        """The status, and the crimps unless they are those `shown`. Also what the screen then shows."""
        status = self._agent.status()
        # Crimps of another set-up would pass for this one's.
        recent = [judged for judged in tuple(self._recent) if judged.message["setup"] == status.setup]
        held = {seq for hold in status.holds if hold.code == "reject" for seq in hold.seqs}
        candidates = [judged for judged in recent if judged.message["seq"] in held] or recent
        drawn = candidates[-1] if candidates else None
        now = (drawn.message["seq"], recent[-1].message["seq"]) if drawn else (0, 0)
        frame: dict[str, Any] = {"status": status.message()}
        if shown is None:
            frame["zones"] = ZONES
        if now != shown:
            frame["recent"] = [_trend_point(j.message) for j in recent if not j.message.get("challenge")]
            frame["crimp"] = drawn and {
                "message": drawn.message,
                "earlier": drawn.message["seq"] <= self._last_earlier_seq,
                **drawing(drawn.curve, drawn.band),
            }
        return frame, now


class LiveSocket(PageHandler, WebSocketHandler):
    """Sends a frame only once the last was shown, so that no buffer on the way holds old verdicts."""

    def initialize(self, feed: Feed) -> None:
        self._feed = feed
        self._asked = asyncio.Event()
        self._sender: asyncio.Task[None] | None = None
        self.news = asyncio.Event()
        self.loop = asyncio.get_running_loop()

    def check_origin(self, origin: str) -> bool:
        """Asked only of an origin that is not the page's own."""
        return origin in others.origins(self)

    def open(self, *args: str, **kwargs: str) -> None:
        if len(self._feed.screens) >= MAX_SCREENS:
            self.close(TRY_AGAIN_LATER, f"{MAX_SCREENS} screens are open already")
            return
        self._language = self.get_query_argument("language", "")
        self.set_nodelay(True)
        self._feed.screens.add(self)
        self._sender = asyncio.create_task(self._send())

    def on_message(self, message: str | bytes) -> None:
        self._language = str(message)
        self._asked.set()

    def on_close(self) -> None:
        self._feed.screens.discard(self)
        if self._sender:
            self._sender.cancel()

    async def _send(self) -> None:
        shown, words = None, catalogue(best_language(self._language))
        with suppress(WebSocketClosedError):
            while True:
                self.news.clear()
                self._asked.clear()
                before, words = words, catalogue(best_language(self._language))
                frame, shown = self._feed.frame(shown if words is before else None)
                if "zones" in frame:
                    frame["presses"] = [vars(tile) for tile in others.tiles(self)]
                await self.write_message(json.dumps(words.annotated(frame) | {"local": self.is_local}))
                await asyncio.sleep(SHORTEST_INTERVAL_S)
                await self._asked.wait()
                with suppress(TimeoutError):
                    async with asyncio.timeout(BEAT_S - SHORTEST_INTERVAL_S):
                        await self.news.wait()

"""What the page may ask for: the overview, a press's rejects, and reports. It changes nothing."""

import asyncio
import gc
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tornado.iostream import StreamClosedError

from crimpwatch_plant.page.overview import HOURS, overview
from crimpwatch_plant.page.rejects import latest_rejects
from crimpwatch_plant.record.database import Database, DatabaseError, to_json
from crimpwatch_plant.record.store import now_ms
from crimpwatch_plant.report import CHOICES
from crimpwatch_plant.report.output import write_report
from crimpwatch_shared.record.export import Progress
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.report.locale import Locale
from crimpwatch_shared.times import time_zone
from crimpwatch_shared.web.access import Refused
from crimpwatch_shared.web.handlers import Private
from crimpwatch_shared.web.server import serving
from crimpwatch_shared.web.settings import PageSettings
from crimpwatch_shared.words import say

STATIC = Path(__file__).with_name("static")
CHUNK_BYTES = 2**20
"""A report is sent in parts, so that a long one is never whole in memory."""
STATEMENT_CHARACTERS = 700
"""Of a report's summary, for the page's dialog. In any script, so many fit a header."""


def _write(database: Database, scope: Filter, path: Path, locale: Locale, progress: Progress) -> str:
    """Returns only the report's summary, fit for a header, so that nothing keeps the rest."""
    text = "\n".join(write_report(database, scope, path, locale, progress).summary(locale))
    return quote(text if len(text) <= STATEMENT_CHARACTERS else f"{text[:STATEMENT_CHARACTERS]}…")


class _ReportProgress:
    """The share of its rows that the CSV report under way has. The overview tells the page."""

    share: float | None = None

    def __call__(self, lines: Iterable[str], total: int) -> Iterator[str]:
        try:
            for done, line in enumerate(lines):
                self.share = done / max(total, 1)
                yield line
        finally:
            self.share = None


@contextmanager
def serving_page(settings: PageSettings, database: Database) -> Iterator[str]:
    """Yields the page's URL. Reports have a thread of their own, so a long one never stalls the overview."""
    routes = [
        ("/api/overview", Overview),
        ("/api/rejects", Rejects),
        (r"/api/report\.(html|csv)", ReportFile),
    ]
    with (
        ThreadPoolExecutor(1, "overview") as overviews,
        ThreadPoolExecutor(1, "report") as reports,
        serving(
            settings,
            routes,
            STATIC,
            database=database,
            overviews=overviews,
            reports=reports,
            progress=_ReportProgress(),
        ) as url,
    ):
        yield url


class _FromRecord(Private):
    @property
    def hours(self) -> int:
        return {str(hours): hours for hours in HOURS}.get(self.get_query_argument("hours", ""), HOURS[-1])

    def answer_with(self, shown: dict[str, Any]) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(to_json(shown))

    async def read(self, thread: str, reader: Callable[..., Any], *arguments: Any) -> Any:
        try:
            work = self.settings[thread].submit(reader, self.settings["database"], *arguments)
            return await asyncio.wrap_future(work)
        except DatabaseError:  # The recorder logs the cause. The page is not told the database's address.
            raise Refused(503, say("no_database", "The database does not answer.")) from None


class Overview(_FromRecord):
    async def get(self) -> None:
        shown = await self.read("overviews", overview, now_ms(), self.hours)
        shown["report_progress"] = self.settings["progress"].share
        for status in filter(None, (press["status"] for press in shown["presses"])):
            status["holds"] = self.words.annotated(status["holds"])
        self.answer_with(shown)


class Rejects(_FromRecord):
    async def get(self) -> None:
        station, since_ms = self.get_query_argument("station", ""), now_ms() - self.hours * 3_600_000
        self.answer_with(
            self.words.annotated(await self.read("overviews", latest_rejects, station, since_ms))
        )


class ReportFile(_FromRecord):
    async def get(self, kind: str) -> None:
        try:
            await self._send(kind)
        finally:
            # Jinja leaves a report in a reference cycle. Left to Python's own collections, a dozen pile up.
            self.settings["reports"].submit(gc.collect)

    async def _send(self, kind: str) -> None:
        given = {name: self.get_query_argument(name) or None for name in self.request.query_arguments}
        locale = Locale(given.get("language") or "en", time_zone(given.get("time_zone")))
        typed = {name: given.get(name) for name in (*CHOICES, "tool", "shift")}
        stations = tuple(filter(None, self.get_query_arguments("station")))
        scope = Filter.parse(typed | {"stations": stations})
        with tempfile.TemporaryDirectory() as folder, suppress(StreamClosedError):
            path = Path(folder) / f"report.{kind}"
            said = await self.read("reports", _write, scope, path, locale, self.settings["progress"])
            self.set_header("Crimpwatch-Completeness", said)
            self.set_header("Content-Type", f"text/{kind}; charset=utf-8")
            self.set_header("Content-Disposition", f"attachment; filename={path.name}")
            with path.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    self.write(chunk)
                    await self.flush()

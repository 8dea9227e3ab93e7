"""Past crimps, as the screen asks for them."""

import asyncio
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from crimpwatch_edge.commands.types import MAX_LABELLED
from crimpwatch_edge.journal import JournalReader
from crimpwatch_edge.journal.export import count_curves
from crimpwatch_edge.journal.search import Search
from crimpwatch_edge.screen.feed import kept_drawing
from crimpwatch_shared.messages import timestamp
from crimpwatch_shared.web.access import Refused
from crimpwatch_shared.web.handlers import Private

PAGE_ROWS = 50
SETUPS_SHOWN = 60
"""Three shifts' worth, at twenty changes of job a shift."""


class HistoryHandler(Private):
    def filters(self) -> Search:
        return Search(**{field.name: self.get_query_argument(field.name, "") for field in fields(Search)})

    async def answer(self, read: Callable[[JournalReader], dict[str, Any]]) -> None:
        """Read on another thread, so that a slow query holds up no live verdict."""

        def work() -> dict[str, Any]:
            with JournalReader(self.settings["state_dir"]) as reader:
                return read(reader)

        self.finish(await asyncio.get_running_loop().run_in_executor(self.settings["readers"], work))


class Crimps(HistoryHandler):
    """The newest crimps that match, and whether there are older ones."""

    async def get(self) -> None:
        filters = self.filters()

        def page(reader: JournalReader) -> dict[str, Any]:
            found = reader.newest(filters.query(), PAGE_ROWS + 1)
            rows = [vars(record) | filters.local(record.message["time"]) for record in found[:PAGE_ROWS]]
            return {"rows": rows, "more": len(found) > PAGE_ROWS}

        await self.answer(page)


class Count(HistoryHandler):
    """How many crimps match, and on request how many rows their export of curves has."""

    async def get(self) -> None:
        query, with_curves = self.filters().query(), self.get_query_argument("curves", "")

        def count(reader: JournalReader) -> dict[str, Any]:
            curves, teach = count_curves(reader, query) if with_curves else (None, None)
            return {"crimps": reader.count(query), "curves": curves, "teach": teach}

        await self.answer(count)


class Range(HistoryHandler):
    """Every crimp that matches, to be labelled in one go."""

    async def get(self) -> None:
        query = self.filters().query()

        def seqs(reader: JournalReader) -> dict[str, Any]:
            found = reader.seqs(query, MAX_LABELLED + 1)
            if len(found) > MAX_LABELLED:
                text = f"That is over {MAX_LABELLED:,} crimps. Label a shorter range."
                raise Refused(400, "range_too_long", text, most=MAX_LABELLED)
            return {"seqs": sorted(found)}

        await self.answer(seqs)


class Curve(HistoryHandler):
    async def get(self, seq: str) -> None:
        await self.answer(lambda reader: kept_drawing(reader, int(seq)))


class Names(HistoryHandler):
    """The jobs and labels in use, to choose from."""

    async def get(self) -> None:
        await self.answer(lambda reader: {"jobs": reader.jobs(), "labels": reader.labels()})


class Setups(HistoryHandler):
    """The latest set-ups that made a crimp, newest first."""

    async def get(self) -> None:
        def latest(reader: JournalReader) -> dict[str, Any]:
            setups = reader.setups()[: -SETUPS_SHOWN - 1 : -1]
            return {
                "setups": [setup._asdict() | {"time": timestamp(setup.began_ms / 1000)} for setup in setups]
            }

        await self.answer(latest)

"""Reading crimps and events back: for the history, exports, previews and audits."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from crimpwatch_edge.journal import database, packing, rows
from crimpwatch_edge.journal.database import LARGEST_INTEGER
from crimpwatch_edge.journal.query import SETUP, Query, sqlite_integer
from crimpwatch_edge.journal.read_only import ReadOnlyJournal
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import Outcome

_PAGE = 500
"""Rows in one read."""
_RECENT_LABELS = 100_000
_VOIDED = f"{SETUP} IN (SELECT setup FROM voided)"
_RECORD = f"""origin, (SELECT label FROM labels WHERE seq = crimps.seq),
    (SELECT word FROM acknowledgements WHERE seq = crimps.seq),
    (SELECT user FROM acknowledgements WHERE seq = crimps.seq), {_VOIDED}, crimps.*"""
_SETUP_EVENTS = ("job", "teach", "taught", "confirm", "challenge_result", "void")

Message = dict[str, Any]


@dataclass(frozen=True)
class Record:
    message: dict[str, Any]
    label: str | None
    """The true class, if a person has given one."""
    word: str | None
    user: str | None
    """An acknowledgement's word on the crimp, `scrap` or `good`, and who gave it."""
    voided: bool


class Setup(NamedTuple):
    setup: int
    job: str
    first_seq: int
    last_seq: int
    began_ms: int
    voided: bool


@dataclass(frozen=True)
class Background:
    verdict: Message
    """It names the model, and in its context the operator."""
    label: str | None
    settings: Message | None
    """The event that gives the content of the verdict's `settings`. Release 0.1.0 wrote none."""
    teach_in: list[Message]
    events: list[Message]
    """Who last changed its recipe and loaded its model, what was done with its set-up, and with itself."""


class JournalReader(ReadOnlyJournal):
    def newest(self, query: Query, limit: int) -> list[Record]:
        """Newest first. For the next page, ask again with `last_seq` below the last one."""
        return self._records(query, limit, "DESC")

    def seqs(self, query: Query, limit: int) -> list[int]:
        """Of the same crimps as `newest`, at far less cost."""
        return [seq for (seq,) in self._find("crimps.seq", query, limit, "DESC")]

    def count(self, query: Query) -> int:
        crimps, parameters = query.sql()
        return self._all(f"SELECT count(*) {crimps}", *parameters)[0][0]

    def records(self, query: Query) -> Iterator[Record]:
        """Oldest first, up to the newest crimp at the time of the call."""
        with self._reading():
            query = replace(query, last_seq=min(query.last_seq, database.last_seq(self._db)))
        while page := self._records(query, _PAGE, "ASC"):
            yield from page
            query = replace(query, first_seq=page[-1].message["seq"] + 1)

    def strokes(self, *queries: Query) -> Iterator[tuple[Record, np.ndarray]]:
        """Oldest first, the crimps whose samples are kept. The strokes of a set-up share one time scale."""
        setup, setup_step = None, 1.0
        for record in chain.from_iterable(map(self.records, queries)):
            message = record.message
            found = self._all(
                "SELECT stroke_length, rate_hz, samples FROM curves WHERE seq = ?", message["seq"]
            )
            for length, rate_hz, packed in found:
                samples = packing.unpack(packed, packing.FINE)
                step = max(1, length) / max(1, len(samples)) / (rate_hz or 1)
                if setup != (message["job"], message["setup"]):
                    setup, setup_step = (message["job"], message["setup"]), step
                yield record, packing.respace(samples, setup_step / step)

    def last_setup(self, job: str, limit: int) -> list[tuple[Message, Stroke]]:
        """To try other settings on: a job's latest teach-in, and the newest `limit` crimps judged by it.

        Oldest first, as far as their curves are kept. Voided set-ups and challenges are left out.
        """
        crimps, parameters = Query(job=job).sql()
        judged = (
            f"{crimps} AND verdict IN ('ok', 'nok') AND json_extract(origin, '$.challenge') IS NULL "
            "AND EXISTS (SELECT 1 FROM curves WHERE curves.seq = crimps.seq)"
        )
        newest = "ORDER BY first_seq DESC, crimps.seq DESC LIMIT ?"
        records = []
        for (setup,) in self._all(f"SELECT {SETUP} {judged} AND NOT {_VOIDED} {newest}", *parameters, 1):
            latest = self._all(
                f"SELECT {_RECORD} {judged} AND {SETUP} = ? {newest}", *parameters, setup, limit
            )
            records = [*self.records(Query(verdict=Outcome.TEACH, setup=setup)), *self._parse(latest[::-1])]
        with_curves = ((record.message, self.curves(record.message["seq"])) for record in records)
        return [(message, Stroke(kept.samples, kept.rate_hz)) for message, kept in with_curves if kept]

    def highest_setup(self) -> int:
        return (
            self._all(
                f"SELECT max(setup) FROM (SELECT {SETUP} AS setup FROM spans UNION SELECT * FROM voided)"
            )[0][0]
            or 0
        )

    def setups(self, query: Query | None = None) -> list[Setup]:
        """Oldest first: all that made a crimp, or those with a crimp that matches."""
        crimps, parameters = query.sql() if query else ("FROM spans", [])
        found = self._all(
            f"SELECT {SETUP}, json_extract(origin, '$.job'), min(first_seq), max(last_seq), "
            f"min(earliest_ms), {_VOIDED} FROM spans "
            f"WHERE {SETUP} IN (SELECT {SETUP} {crimps}) GROUP BY 1 ORDER BY 3",
            *parameters,
        )
        return [Setup(*row) for row in found]

    def jobs(self) -> list[str]:
        return [
            job for (job,) in self._all("SELECT DISTINCT json_extract(origin, '$.job') FROM spans ORDER BY 1")
        ]

    def labels(self) -> list[str]:
        """The classes that people have given lately."""
        latest = f"SELECT label FROM labels ORDER BY seq DESC LIMIT {_RECENT_LABELS}"
        return [label for (label,) in self._all(f"SELECT DISTINCT label FROM ({latest}) ORDER BY 1")]

    def all_events(
        self, kinds: Collection[str] = (), first_seq: int = 0, last_seq: int | None = None
    ) -> Iterator[Message]:
        """Oldest first, from those just before the crimp `first_seq` to those just after `last_seq`."""
        bounds = [
            sqlite_integer(first_seq) - 1,
            sqlite_integer(LARGEST_INTEGER if last_seq is None else last_seq),
        ]
        number = 0
        while page := self._events(
            "after_seq BETWEEN ? AND ? AND number > ?", [*bounds, number], kinds, "after_seq, number", _PAGE
        ):
            yield from page
            bounds[0], number = page[-1]["after_seq"], page[-1]["number"]

    def behind(self, seq: int) -> Background | None:
        """What stood behind a crimp's verdict. None if the journal does not hold that crimp."""
        record = next(self.records(Query(first_seq=seq, last_seq=seq)), None)
        if record is None:
            return None
        verdict, field = record.message, "json_extract(message, '$.detail.{}')".format
        announced = f"after_seq < ? AND {field('settings')} = ?"
        settings = self._events(announced, [seq, verdict.get("settings")], ["settings"], "number DESC", 1)
        teach_in = self.records(Query(verdict=Outcome.TEACH, setup=verdict["setup"], last_seq=seq))
        of_setup = f"coalesce({field('voided_setup')}, {field('setup')}) = ? AND {field('ok')} IS NOT 0"
        names_it = (
            "after_seq >= ?1 AND EXISTS (SELECT 1 FROM json_tree(message, '$.detail') WHERE atom = ?1 "
            "AND (path = '$.detail.seqs' OR path LIKE '$.detail.labels.%'))"
        )
        done_before = f"after_seq < ?1 AND {field('code')} = ?2 AND "
        of_recipe = done_before + (
            "EXISTS (SELECT 1 FROM json_each(message, '$.detail.values.changed') WHERE key = ?3 "
            "UNION SELECT 1 FROM json_each(message, '$.detail.values.added') WHERE atom = ?3)"
        )
        of_model = done_before + f"{field('values.model')} = ?3 AND coalesce({field('values.job')}, ?4) = ?4"
        job, model = verdict["job"], verdict["model"]
        events = [
            *self._events(of_recipe, [seq, "recipes_stored", job], ["recipes"], "number DESC", 1),
            *self._events(of_model, [seq, "loaded", model, job], ["load"], "number DESC", 1),
            *self._events(of_setup, [verdict["setup"]], _SETUP_EVENTS, "number", _PAGE),
            *self._events(names_it, [seq], ("acknowledge", "labelled"), "number", _PAGE),
        ]
        return Background(
            verdict,
            record.label,
            settings[0] if settings else None,
            [crimp.message for crimp in teach_in],
            sorted(events, key=lambda event: event["number"]),
        )

    def _events(
        self, condition: str, parameters: list[Any], kinds: Collection[str], order: str, limit: int
    ) -> list[Message]:
        of_kind = f"kind IN ({', '.join('?' * len(kinds))})" if kinds else "true"
        found = self._all(
            f"SELECT message FROM events WHERE {condition} AND {of_kind} ORDER BY {order} LIMIT ?",
            *(*parameters, *kinds, limit),
        )
        with self._reading():
            return [json.loads(message) for (message,) in found]

    def _records(self, query: Query, limit: int, order: str) -> list[Record]:
        return self._parse(self._find(_RECORD, query, limit, order))

    def _parse(self, found: list[Any]) -> list[Record]:
        with self._reading():
            return [
                Record(rows.to_message(rows.Row(*row), origin), label, word, user, bool(voided))
                for origin, label, word, user, voided, *row in found
            ]

    def _find(self, columns: str, query: Query, limit: int, order: str) -> list[Any]:
        crimps, parameters = query.sql()
        ordered = f"ORDER BY first_seq {order}, crimps.seq {order}"
        return self._all(f"SELECT {columns} {crimps} {ordered} LIMIT ?", *parameters, limit)

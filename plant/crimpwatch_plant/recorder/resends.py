"""When to ask a station to send again what the record lacks."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, select

from crimpwatch_plant.record.stations import Station
from crimpwatch_plant.record.tables import gaps

PATIENCE_S = 3
"""A gap may close by itself, as when a status overtakes the last verdicts."""
RANGE = 5000
"""Messages asked for at first. Queuing them is one write at the press, which must stay short."""
GROWTH = 4
"""After each request that leaves a gap open, the pause and the range grow by this factor. So what a press
has lost for good is seldom asked for, and does not hide what comes after it."""
BUSY_BACKLOG = 1000
"""A station with more than this waiting is not asked for more."""

log = logging.getLogger(__name__)


@dataclass
class _Asking:
    due_s: float
    attempts: int = 0
    logged: bool = False


class Resends:
    def __init__(self) -> None:
        self._asking: dict[tuple[str, str, int], _Asking] = {}

    def due(
        self, connection: Connection, stations: Mapping[str, Station], now_s: float
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Stations, each with the command to send it now."""
        query = select(gaps).where(gaps.c.station.in_(stations)).order_by("journal", "topic", "first_seq")
        rows = connection.execute(query).all()
        self._asking = {_key(gap): self._asking.get(_key(gap)) or _Asking(now_s + PATIENCE_S) for gap in rows}
        for _, of_sequence in groupby(rows, lambda gap: (gap.journal, gap.topic)):
            waiting = [gap for gap in of_sequence if self._asking[_key(gap)].due_s <= now_s]
            if waiting and (command := self._ask(waiting, stations[waiting[0].station], now_s)):
                yield waiting[0].station, command

    def _ask(self, waiting: Sequence[Any], station: Station, now_s: float) -> dict[str, Any] | None:
        """One request for the first of a sequence's gaps, and for those close behind it."""
        first, status = waiting[0], station.status
        asking, unit = self._asking[_key(first)], "seq" if first.topic == "verdict" else "event"
        replaced = status is not None and status.journal != first.journal
        if not asking.logged:
            asking.logged = True
            advice = f"If they do not come, run there: crimpwatch-edge resend --from-{unit} {first.first_seq}"
            log.warning(
                "%ss %d to %d of %r are missing. %s",
                *(first.topic, first.first_seq, first.last_seq, station.name),
                f"They were in journal {first.journal}, which it no longer has." if replaced else advice,
            )
        if replaced or not (status and station.takes_commands):
            return None
        if (status.backlog or 0) > BUSY_BACKLOG:
            return None
        # Before this the journal has kept only a few, such as rejects, so they hardly lengthen the request.
        kept_from = status.first_seq if first.topic == "verdict" else status.first_event
        end = max(first.first_seq, kept_from) + RANGE * GROWTH**asking.attempts - 1
        covered = [gap for gap in waiting if gap.first_seq <= end]
        for gap in covered:
            asked = self._asking[_key(gap)]
            asked.attempts += 1
            asked.due_s = now_s + PATIENCE_S * GROWTH**asked.attempts
        last = min(end, covered[-1].last_seq)
        return {"action": "resend", f"from_{unit}": first.first_seq, f"to_{unit}": last}


def _key(gap: Any) -> tuple[str, str, int]:
    return gap.journal, gap.topic, gap.first_seq

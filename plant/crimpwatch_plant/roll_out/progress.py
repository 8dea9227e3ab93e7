"""How far roll-outs have come at each press."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, func, select

from crimpwatch_plant.record.database import Database
from crimpwatch_plant.record.messages import decode
from crimpwatch_plant.record.stations import Station, is_recording, read_stations
from crimpwatch_plant.record.store import now_ms
from crimpwatch_plant.record.tables import deliveries, roll_outs
from crimpwatch_plant.roll_out.plan import Change, DeliveryState

LOOK_S = 0.25
"""Between two looks for answers."""
Awaited = Literal["press", "upgrade", "commands", "answer", "retry"]
"""The press's return, its upgrade, its commands being turned on, its answer, or another attempt."""


@dataclass(frozen=True)
class Answer:
    station: str
    state: DeliveryState
    text: str
    """The press's own answer, if it has given one."""
    awaits: Awaited | None


@dataclass(frozen=True)
class Progress:
    number: int
    time_ms: int
    change: Change
    answers: list[Answer]

    @property
    def went_well(self) -> bool:
        """Each press that runs has taken it."""
        return not any(
            a.state is DeliveryState.REFUSED or a.awaits not in (None, "press") for a in self.answers
        )


def await_answers(database: Database, number: int | None, seconds: float) -> tuple[list[Progress], bool]:
    """`progress`, once each press that can answer has done so, and whether the recorder is connected."""
    deadline = time.monotonic() + seconds
    while True:
        with database.reading() as connection:
            found = progress(connection, read_stations(connection, now_ms()), number)
            recording = is_recording(connection, now_ms())
        awaited = any(answer.awaits == "answer" for roll_out in found for answer in roll_out.answers)
        if not (recording and awaited and time.monotonic() < deadline):
            return found, recording
        time.sleep(LOOK_S)


def progress(
    connection: Connection, stations: Mapping[str, Station], number: int | None = None
) -> list[Progress]:
    """Of that roll-out; or else of the latest and of all that still wait, newest first."""
    waits = deliveries.c.state == DeliveryState.WAITING, deliveries.c.station.in_(stations)
    waiting = connection.execute(select(deliveries).where(*waits)).all()
    obstacles = {delivery.station: delivery.answer for delivery in waiting if delivery.answer}
    latest = connection.scalar(select(func.max(roll_outs.c.number)))
    numbers = {number} if number else {latest, *(delivery.roll_out for delivery in waiting)}
    query = select(*roll_outs.c["number", "time_ms", "change"]).where(roll_outs.c.number.in_(numbers))
    found = []
    for row in connection.execute(query.order_by(roll_outs.c.number.desc())).all():
        own = connection.execute(select(deliveries).filter_by(roll_out=row.number).order_by("station"))
        answers = [
            _answer(d, stations[d.station], obstacles.get(d.station)) for d in own if d.station in stations
        ]
        found.append(Progress(row.number, row.time_ms, decode(row.change, Change), answers))
    return found


def _answer(delivery: Any, station: Station, obstacle: str | None) -> Answer:
    """`obstacle` is why the press's next delivery was turned away. It holds up those behind it too."""
    if delivery.state != DeliveryState.WAITING:
        return Answer(station.name, DeliveryState(delivery.state), delivery.answer or "", None)
    awaits: Awaited = "retry" if obstacle else "answer"
    if not (station.is_running and station.status):
        awaits = "press"
    elif not station.takes_commands:
        awaits = "upgrade" if station.status.commands is None else "commands"
    return Answer(station.name, DeliveryState.WAITING, obstacle or "", awaits)

"""Gives a press the roll-outs that it lacks: one that is new, no longer retired, or has a new journal.

A press keeps its models and recipes in its journal, so with a new one it has lost them.
"""

from collections.abc import Mapping

from sqlalchemy import Connection, func, select

from crimpwatch_plant.record.database import write
from crimpwatch_plant.record.stations import Station
from crimpwatch_plant.record.tables import deliveries, roll_outs
from crimpwatch_plant.roll_out.plan import DeliveryState, new_delivery, standing


class CatchUp:
    def __init__(self) -> None:
        self._checked: dict[str, tuple[str, int | None]] = {}
        """Each press's journal, and the latest roll-out, when it was last checked."""

    def add_deliveries(self, connection: Connection, stations: Mapping[str, Station]) -> None:
        latest = connection.scalar(select(func.max(roll_outs.c.number)))
        due = {
            name: (station.status.journal, latest)
            for name, station in stations.items()
            if station.status and self._checked.get(name) != (station.status.journal, latest)
        }
        if not due:
            return
        changes = standing(connection)
        cancelled = set(
            connection.scalars(select(deliveries.c.roll_out).filter_by(state=DeliveryState.CANCELLED))
        )
        for_all = {number for number, change in changes.items() if change.to_all} - cancelled
        for name, (journal, _) in due.items():
            of_press = deliveries.c.station == name, deliveries.c.roll_out.in_(changes)
            lost = deliveries.c.journal != journal, deliveries.c.state != DeliveryState.CANCELLED
            again = {"state": DeliveryState.WAITING, "journal": None, "answer": None, "sent_ms": None}
            connection.execute(deliveries.update().where(*of_press, *lost).values(again))
            known = set(connection.scalars(select(deliveries.c.roll_out).where(*of_press)))
            write(connection, deliveries, [new_delivery(number, name) for number in for_all - known])
        self._checked |= due

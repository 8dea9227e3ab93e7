"""Begins, takes back and cancels roll-outs."""

import base64
import getpass
import secrets
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs
from sqlalchemy import Connection, exists, func, select

from crimpwatch_plant.record.database import Database, to_json, write
from crimpwatch_plant.record.messages import decode
from crimpwatch_plant.record.stations import check_known, read_stations
from crimpwatch_plant.record.store import now_ms
from crimpwatch_plant.record.tables import deliveries, origins, roll_outs
from crimpwatch_shared.errors import InputError


class DeliveryState(StrEnum):
    """Of one press's delivery."""

    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    CANCELLED = "cancelled"


class Change(Struct, frozen=True):
    what: Literal["model", "shadow", "recipes"]
    name: str
    """The file's."""
    by: str
    """Who was logged in at the computer."""
    model: str | None = None
    job: str | None = None
    """None for all jobs."""
    back: bool = False
    to_all: bool = False
    """Whether it is for every press, and so also for one that is first heard later."""

    @property
    def role(self) -> tuple[str, str | None]:
        """A later roll-out in the same role takes this one's place at a press."""
        return self.what, self.job

    def __str__(self) -> str:
        if self.what == "recipes":
            return f"the recipes of {self.name}"
        role = "shadow model" if self.what == "shadow" else "model"
        jobs = "all jobs" if self.job is None else f"job {self.job!r}"
        return f"{'taking back ' * self.back}{role} {self.name} ({self.model}) for {jobs}"


def roll_out_model(
    database: Database,
    path: Path,
    job: str | None = None,
    *,
    shadow: bool = False,
    anyway: bool = False,
    to: Sequence[str] = (),
) -> int:
    """Returns the roll-out's number. `to` names presses; by default it goes to all.

    A press takes a model for any job, so a job that none has made is refused here as a slip, unless `anyway`.
    """
    from crimpwatch_shared.model import Model  # ONNX Runtime, which `serve` has no need of

    model = Model.load(path)
    model.form.require_strokes(str(path))
    change = Change(
        "shadow" if shadow else "model", path.name, getpass.getuser(), model.hash, job, to_all=not to
    )
    command = {"action": "load", "model": base64.b64encode(model.data).decode(), "name": path.name}
    with database.writing() as connection:
        presses = _presses(connection, to)
        if (
            job is not None
            and not anyway
            and not connection.scalar(select(exists().where(origins.c.job == job)))
        ):
            raise InputError(f"No press has made job {job!r}. Correct the name, or give --anyway.")
        return _begin(connection, change, command | _scope(change) | {"anyway": anyway}, presses)


def roll_out_recipes(database: Database, path: Path, *, anyway: bool = False, to: Sequence[str] = ()) -> int:
    """Unless `anyway`, a press refuses recipes that would have changed a verdict that it has stored."""
    from crimpwatch_shared.recipes import read_recipes

    command = {"action": "recipes", "recipes": read_recipes(path), "anyway": anyway}
    with database.writing() as connection:
        change = Change("recipes", path.name, getpass.getuser(), to_all=not to)
        return _begin(connection, change, command, _presses(connection, to))


def standing(connection: Connection) -> dict[int, Change]:
    """The roll-outs that have not been taken back, by number, the oldest first."""
    found: dict[int, Change] = {}
    for row in connection.execute(select(*roll_outs.c["number", "change", "takes_back"]).order_by("number")):
        change = decode(row.change, Change)
        if row.takes_back:
            found = {n: old for n, old in found.items() if n < row.takes_back or old.role != change.role}
        else:
            found[row.number] = change
    return found


def take_back(database: Database, job: str | None = None) -> int:
    """Undo the latest roll-out of a model that still stands, or the latest for `job`.

    A model that was rolled out several times in a row, as to one press and then to all, goes back as one.
    """
    with database.writing() as connection:
        newest_first = list(reversed(standing(connection).items()))
        for _, change in newest_first:
            if change.model and job in (None, change.job):
                rivals = ((number, old) for number, old in newest_first if old.role == change.role)
                _, repeats = next(groupby(rivals, lambda rival: rival[1].model))
                return _take_back(connection, [number for number, _ in repeats], change)
    of_job = f" for job {job!r}" if job else ""
    raise InputError(
        f"No roll-out of a model{of_job} is left to take back. For recipes, roll out the old file."
    )


def cancel(database: Database) -> int:
    """Stop every delivery that waits. Returns how many those were."""
    with database.writing() as connection:
        return _cancel(connection)


def new_delivery(number: int, station: str) -> dict[str, Any]:
    return {"roll_out": number, "station": station, "state": DeliveryState.WAITING, "attempt": 0}


def _scope(change: Change) -> dict[str, Any]:
    """Always named, since a command that names no job would go to whichever the press is making."""
    jobs: dict[str, Any] = {"all": True} if change.job is None else {"job": change.job}
    return jobs | ({"shadow": True} if change.what == "shadow" else {})


def _presses(connection: Connection, named: Sequence[str]) -> list[str]:
    check_known(connection, named)
    if presses := sorted(set(named or read_stations(connection, now_ms()))):
        return presses
    raise InputError("The record knows no press yet. Start `crimpwatch-plant serve`, and the presses.")


def _take_back(connection: Connection, numbers: Sequence[int], change: Change) -> int:
    _cancel(connection, deliveries.c.roll_out.in_(numbers))
    # Also where no answer has come: the command does nothing unless the model that it names is in use.
    reached = select(deliveries.c.station).where(
        deliveries.c.roll_out.in_(numbers),
        deliveries.c.attempt > 0,
        deliveries.c.state.in_([DeliveryState.DONE, DeliveryState.CANCELLED]),
    )
    command = {"action": "unload" if change.what == "shadow" else "rollback", "model": change.model}
    presses = connection.scalars(reached.distinct()).all()
    back = structs.replace(change, back=True, by=getpass.getuser())
    return _begin(connection, back, command | _scope(change), presses, min(numbers))


def _cancel(connection: Connection, *conditions: Any) -> int:
    waiting = deliveries.update().where(deliveries.c.state == DeliveryState.WAITING, *conditions)
    return connection.execute(waiting.values(state=DeliveryState.CANCELLED)).rowcount


def _begin(
    connection: Connection,
    change: Change,
    command: Mapping[str, Any],
    presses: Sequence[str],
    takes_back: int | None = None,
) -> int:
    try:
        texts = {"change": to_json(change), "command": to_json(command)}
    except UnicodeError:
        raise InputError("The file's name is not UTF-8 text. Rename it.") from None
    number = (connection.scalar(select(func.max(roll_outs.c.number))) or 0) + 1
    head = {"number": number, "time_ms": now_ms(), "token": secrets.token_hex(8), "takes_back": takes_back}
    connection.execute(roll_outs.insert(), head | texts)
    write(connection, deliveries, [new_delivery(number, name) for name in presses])
    return number

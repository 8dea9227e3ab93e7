"""Which tool made a crimp: the one in its context, or the one in its job's recipe at the time."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from sqlalchemy import Connection, Select, select

from crimpwatch_plant.record.events import read_events
from crimpwatch_plant.record.messages import decode
from crimpwatch_plant.record.subgroups import tag_value
from crimpwatch_plant.record.tables import events, origins
from crimpwatch_shared.record.events import Event, Settings


def introduced(connection: Connection, subject: str | None) -> Event | None:
    """An event, of any press, that brought the settings or the model with this hash into use."""
    found = read_events(connection, events.c.subject == subject, limit=1) if subject else []
    return next((message.event for _, message in found), None)


def settings_reader(connection: Connection) -> Callable[[str | None], dict[str, Any] | None]:
    """Gives the content of the settings with a hash, or None if the record lacks their event."""

    @cache
    def content(settings: str | None) -> dict[str, Any] | None:
        told = introduced(connection, settings)
        return told.values.content if isinstance(told, Settings) else None

    return content


def with_tools(connection: Connection, origin_ids: Select[Any]) -> Iterator[tuple[Any, set[str]]]:
    """Each origin's row, and its tools."""
    content = settings_reader(connection)
    for row in connection.execute(select(origins).where(origins.c.id.in_(origin_ids))).all():
        yield row, tools_in(decode(row.context, dict), content(row.settings))


def tools_in(context: Mapping[str, str], settings: Mapping[str, Any] | None) -> set[str]:
    """As tags. Context and recipe may differ: a recall takes either."""
    named = [*context.items(), *(settings or {}).items()]
    return {tag_value(str(text)) for name, text in named if text and name.lower() == "tool"}

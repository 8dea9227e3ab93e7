"""What people and the machine may ask of the agent, and how that reaches its loop."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from crimpwatch_edge.commands import backup, checks, jobs, models, press, record, users
from crimpwatch_edge.commands.command import Action, Command, Via
from crimpwatch_edge.station.state import User
from crimpwatch_shared import barcodes
from crimpwatch_shared.recipes import MAX_TEXT, check_one_line
from crimpwatch_shared.validation import SHOWN_CHARACTERS, checked
from crimpwatch_shared.words import RefusalError

MAX_COMMAND_BYTES = 48 * 2**20
"""Room for the largest model in base64."""
NO_ANSWER_YET = RefusalError(
    "no_answer_yet", "The command is not on disk yet, and may still be applied. See the status."
).remark

ACTIONS: dict[str, type[Action]] = {
    str(action.__struct_config__.tag): action
    for module in (press, checks, record, jobs, models, users, backup)
    for action in module.ACTIONS
}


def decode(payload: bytes) -> object:
    """The JSON of a command, as it comes over the socket, from the screen or over MQTT."""
    if len(payload) > MAX_COMMAND_BYTES:
        raise RefusalError(
            "malformed", "The command is over {most} MB. Send a smaller model.", most=MAX_COMMAND_BYTES >> 20
        )
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise RefusalError(
            "malformed", 'The command is not JSON. Send an object such as {{"action": "teach"}}.'
        ) from None


def parse(fields: object, via: Via, arrived: Mapping[str, Any] | None = None) -> Command:
    """From a decoded JSON object such as `{"action": "job", "job": "A-12"}`."""
    if not isinstance(fields, dict) or str(fields.get("action")) not in ACTIONS:
        raise RefusalError(
            "malformed",
            'A command is a JSON object whose "action" is one of {known}.',
            known=", ".join(ACTIONS),
        )
    check_one_line("".join(key[:SHOWN_CHARACTERS] for key in fields), "action")
    given = {
        key: _tidied(value, key[:SHOWN_CHARACTERS]) for key, value in fields.items() if value is not None
    }
    return Command(checked(given, ACTIONS[fields["action"]]), via, arrived or {})


def from_machine(fields: object, via: Via, name: str, arrived: Mapping[str, Any] | None = None) -> Command:
    """A PLC or an input pin, which the config has let in. It has an operator's rights at every station."""
    return replace(parse(fields, via, arrived), user=User(name, "operator", salt=b"", pin_hash=b""))


def _tidied(value: Any, field: str, depth: int = 2) -> Any:
    """Each text without the spaces around it. No field is nested deeper than `depth`."""
    if isinstance(value, str):
        value = barcodes.printable(value)
        check_one_line(value[: 2 * MAX_TEXT], field)  # No more of it is ever shown, and it may be a model.
        return value.strip() if len(value) <= MAX_TEXT else value
    if isinstance(value, dict) and depth:
        return {_tidied(key, field): _tidied(item, field, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_tidied(item, field, depth - 1) for item in value]
    return value

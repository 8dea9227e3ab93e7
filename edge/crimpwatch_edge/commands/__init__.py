"""What the command line, the screen and MQTT may ask of the agent, and how that reaches its loop."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from crimpwatch_edge.commands import jobs, models, press, record, users
from crimpwatch_edge.commands.command import Action, Command, Via
from crimpwatch_edge.wording import RefusalError
from crimpwatch_shared.recipes import MAX_TEXT, is_one_line, problem_in

MAX_COMMAND_BYTES = 48 * 2**20
"""Room for the largest model in base64."""

ACTIONS: dict[str, type[Action]] = {
    str(action.__struct_config__.tag): action
    for action in (*press.ACTIONS, *record.ACTIONS, *jobs.ACTIONS, *models.ACTIONS, *users.ACTIONS)
}


def decode(payload: bytes) -> object:
    """The JSON of a command, as it comes over the socket, from the screen or over MQTT."""
    if len(payload) > MAX_COMMAND_BYTES:
        raise _malformed(f"The command is over {MAX_COMMAND_BYTES // 2**20} MB. Send a smaller model.")
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise _malformed('The command is not JSON. Send an object such as {"action": "teach"}.') from None


def parse(fields: object, via: Via, arrived: Mapping[str, Any] | None = None) -> Command:
    """From a decoded JSON object such as `{"action": "job", "job": "A-12"}`."""
    if not isinstance(fields, dict) or str(fields.get("action")) not in ACTIONS:
        raise _malformed(f'A command is a JSON object whose "action" is one of {", ".join(ACTIONS)}.')
    name, given = fields["action"], {key: value for key, value in fields.items() if value is not None}
    try:
        return Command(msgspec.convert(_tidied(given), ACTIONS[name]), via, arrived or {})
    except (msgspec.ValidationError, ValueError) as error:
        raise _malformed(f"{name}: {problem_in(error)[: 2 * MAX_TEXT]}. Correct it.") from None


def _tidied(value: Any, depth: int = 3) -> Any:
    """Each text without the spaces around it. No field is nested deeper than `depth`."""
    if isinstance(value, str):
        if not is_one_line(value[: 2 * MAX_TEXT]):  # No more of it is ever shown, and it may be a model.
            raise ValueError("each name and text must be one line of printable text")
        return value.strip() if len(value) <= MAX_TEXT else value
    if isinstance(value, dict) and depth:
        return {_tidied(key): _tidied(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_tidied(item, depth - 1) for item in value]
    return value


def _malformed(problem: str) -> RefusalError:
    return RefusalError("malformed", problem=problem)

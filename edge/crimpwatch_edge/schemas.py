"""Writes the JSON Schema of each topic from its declaration: `python -m crimpwatch_edge.schemas schemas`."""

import json
import sys
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec

from crimpwatch_edge.commands import ACTIONS, Action
from crimpwatch_edge.station.status import Status
from crimpwatch_shared import messages
from crimpwatch_shared.recipes import Recipe


def schemas() -> dict[str, dict[str, Any]]:
    """By topic."""
    found = {
        "verdict": _inlined(messages.VerdictMessage),
        "event": _inlined(messages.EventMessage),
        "curve": _inlined(messages.CurveMessage),
        "status": _status(),
        "command": _command(),
    }
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        topic: dialect | body | {"title": f"crimpwatch/<station>/{topic}"} for topic, body in found.items()
    }


def _inlined(kind: type) -> dict[str, Any]:
    """With the type's own fields at the top, and not behind a reference."""
    others = msgspec.json.schema(kind)["$defs"]
    own = others.pop(kind.__name__)
    return own | {"$defs": others} if others else own


def _status() -> dict[str, Any]:
    """The publisher adds the head that all messages share."""
    status, event = _inlined(Status), _inlined(messages.EventMessage)
    status["properties"] |= {name: event["properties"][name] for name in ("schema", "journal", "time")}
    return status | {"required": ["schema", "station", "journal", "state"]}


def _command() -> dict[str, Any]:
    """Over MQTT a command also needs an id and an expiry, which are checked before it is parsed."""
    command = msgspec.json.schema(reduce(or_, ACTIONS.values()))
    common = _inlined(Action)["properties"]
    del common["action"]
    for kind in ACTIONS.values():
        own = command["$defs"][kind.__name__]
        del own["additionalProperties"]
        own["properties"] = {name: field for name, field in own["properties"].items() if name not in common}
        if "recipes" in own["properties"]:
            own["properties"]["recipes"]["items"] = _inlined(Recipe)
    expires = {"type": "string", "format": "date-time", "description": "At most 10 minutes ahead."}
    return {
        "description": "Obeyed only where the config allows it, and never if retained, repeated or expired.",
        "required": ["id", "expires", "action"],
        "properties": common | {"expires": expires},
        "unevaluatedProperties": False,
    } | command


if __name__ == "__main__":
    for topic, schema in schemas().items():
        Path(sys.argv[1], f"{topic}.json").write_text(json.dumps(schema, indent=2) + "\n", "utf-8")

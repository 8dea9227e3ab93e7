"""Writes the manual's reference of settings, commands, messages and registers: `make reference`.

A field's meaning is its `Meta(description=...)`, the string below it, or both. An option's is its help.
"""

import ast
import inspect
import json
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import click
from msgspec import inspect as declared

from crimpwatch_edge import cli as edge
from crimpwatch_edge.commands import ACTIONS
from crimpwatch_edge.commands.command import Action
from crimpwatch_edge.config import Config
from crimpwatch_edge.config_file import meanings, section_types
from crimpwatch_edge.modbus import registers
from crimpwatch_edge.schemas import schemas
from crimpwatch_edge.station.status import Status
from crimpwatch_plant import cli as plant
from crimpwatch_shared.messages import CurveMessage, VerdictMessage
from crimpwatch_shared.recipes import Recipe
from crimpwatch_shared.record import events
from crimpwatch_trainer import cli as trainer

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
MARK = "<!-- Written by `make reference`. To change it, change the declarations in the code. -->"
PROGRAMS = {"crimpwatch-edge": edge.main, "crimpwatch": trainer.crimpwatch, "crimpwatch-plant": plant.main}
TOPICS = {"verdict": VerdictMessage, "event": events.EventMessage, "curve": CurveMessage, "status": Status}
COMMON_FROM = 6
"""An option that so many of a program's commands share is explained once."""
PLAIN_TYPES = {
    declared.BoolType: "boolean",
    declared.IntType: "integer",
    declared.FloatType: "number",
    declared.StrType: "text",
    declared.BytesType: "base64",
    declared.NoneType: "null",
    declared.AnyType: "any",
}


def pages() -> dict[Path, str]:
    """Each page's text, by its path."""
    blocks = {"settings": settings_page(), "messages": MessagesPage().blocks()}
    blocks["registers"] = registers_page()
    blocks |= {name: commands_page(name, program) for name, program in PROGRAMS.items()}
    return {
        FOLDER / f"{name}.md": "\n\n".join([MARK, *filter(None, page)]) + "\n"
        for name, page in blocks.items()
    }


def prose(text: str | None) -> str:
    """On one line, with what Markdown would take for a tag set as code."""
    return re.sub(r"(?<!\S)[^\s`]*<\w+>[\w/]*", r"`\g<0>`", " ".join((text or "").split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def codes(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


@cache
def docstring(kind: type) -> str:
    """As it is written: a dataclass with none makes one up."""
    return prose(ast.get_docstring(ast.parse(inspect.getsource(kind)).body[0]))


def meaning(owner: type, field: declared.Field) -> str:
    written = (meanings(kind).get(field.name) for kind in owner.__mro__ if "crimpwatch" in kind.__module__)
    kinds = [field.type, *getattr(field.type, "types", ())]
    described = [(getattr(kind, "extra_json_schema", None) or {}).get("description") for kind in kinds]
    return prose(" ".join(filter(None, [*described, next(filter(None, written), None)])))


# Settings


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield (
        "The config of `crimpwatch-edge` is a TOML file, given by `--config` or in `CRIMPWATCH_CONFIG`. "
        "A flag overrides its setting. Paths are relative to the file, all but the one in `source`. "
        "`crimpwatch-edge config` prints a file with all of these, and `config --check FILE` tries yours."
    )
    yield from config_section("Above the first section", Config)
    yield "## A job's recipe"
    yield f"{docstring(Recipe)} These are the columns of [a file of recipes](../jobs.md#recipes)."
    yield table(
        ("column", "meaning"),
        ((f"`{field.name}`", meaning(Recipe, field)) for field in declared.type_info(Recipe).fields),
    )


def config_section(title: str, settings: type) -> Iterator[str]:
    sections = section_types(settings)
    yield f"## {title}"
    yield docstring(settings) if settings is not Config else ""
    yield table(
        ("setting", "default", "meaning"),
        (
            (
                f"`{field.name}`",
                "unset" if field.default is None else f"`{json.dumps(field.default, default=str)}`",
                prose(meanings(settings).get(field.name)),
            )
            for field in fields(settings)
            if field.name not in sections
        ),
    )
    for name, kind in sections.items():
        yield from config_section(f"[{name}]", kind)


# Commands


def commands_page(name: str, program: click.Group) -> Iterator[str]:
    commands = dict(commands_of(program))
    shared = Counter(row for command in commands.values() for row in options_of(command))
    common = [row for row, count in shared.items() if count >= COMMON_FROM]
    yield f"# {name}"
    yield f"{prose(program.help)} `{name} COMMAND --help` says the same as this page."
    yield ", ".join(f"[{path}](#{path.replace(' ', '-')})" for path in commands)
    for path, command in commands.items():
        arguments = [argument_of(each) for each in command.params if isinstance(each, click.Argument)]
        options = options_of(command)
        yield f"## {path}"
        yield " ".join(["   ", name, path, *arguments])
        yield from map(prose, (command.help or "").split("\n\n"))
        yield table(("option", "meaning"), (row for row in options if row not in common))
        if also := [re.search(r"--[\w-]+", row[0])[0] for row in options if row in common]:
            yield f"[Common options](#common-options): {codes(also)}."
    if common:
        yield "## Common options"
        yield table(("option", "meaning"), common)


def commands_of(group: click.Group) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from ((f"{name} {path}", inner) for path, inner in commands_of(command))
        elif not command.hidden:
            yield name, command


def argument_of(argument: click.Argument) -> str:
    name = argument.metavar or argument.name.upper() + "..." * (argument.nargs == -1)
    return name if argument.required or name.startswith("[") else f"[{name}]"


def options_of(command: click.Command) -> list[tuple[str, str]]:
    rows = []
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden:
            continue
        choices = "|".join(map(str, getattr(option.type, "choices", ())))
        value = "" if option.is_flag else option.metavar or choices or option.type.name.split()[-1].upper()
        has_default = not option.is_flag and isinstance(option.default, str | int | float | Path)
        notes = [
            prose(option.help),
            "Required." if option.required else "",
            f"Default: `{option.default}`." if has_default else "",
            f"Or set `{option.envvar}`." if option.envvar else "",
        ]
        usage = f"{', '.join(option.opts + option.secondary_opts)} {value}".strip()
        rows.append((f"`{usage}`", " ".join(filter(None, notes))))
    return rows


# Registers


def registers_page() -> Iterator[str]:
    yield "# Modbus registers"
    yield (
        "[Connect a PLC](../machine.md) says how to use them. **No real PLC has tried this, and Modbus has "
        "no login.** The unit is 1. Addresses count from 0, as they are sent: where a PLC counts from 30001 "
        "and 40001, add that. A number of two registers has the high word first. A text is "
        "UTF-8, with two bytes a register and the high byte first, and ends at a zero byte. Spaces around "
        "it are dropped, so pad with zeros."
    )
    blocks = {"Status": registers.StatusBlock, "Part": registers.PartBlock, "Command": registers.CommandBlock}
    for title, block in blocks.items():
        yield f"## {title}"
        yield docstring(block)
        yield table(("address", "name", "type", "holds"), register_rows(block))
    yield "## Bits of `holds`"
    yield "Bit 0 is the lowest of the second register. [Messages](messages.md#holdcode) says what ends each."
    yield numbered(registers.HOLDS)


def register_rows(block: type[registers.Block]) -> Iterator[tuple[str, ...]]:
    first = block.ADDRESS
    for name, form in block.formats().items():
        size = struct.calcsize(f">{form}")
        last = first + size // 2 - 1
        addresses = {2: f"{first}", 4: f"{first}, {last}"}.get(size, f"{first} to {last}")
        kind = f"text of {size} bytes" if form.endswith("s") else f"{8 * size} bits"
        told = f"{meanings(block)[name]} {numbered(registers.CODES.get(name, ()))}"
        yield addresses, f"`{name}`", kind, prose(told)
        first = last + 1


def numbered(names: Sequence[str | None]) -> str:
    return ", ".join(f"{n} `{name}`" if name else f"{n} none" for n, name in enumerate(names)) + "." * bool(
        names
    )


# Messages


class MessagesPage:
    """A type that a field holds is linked, and explained once at the end."""

    def __init__(self) -> None:
        self.parts: list[Any] = []

    def blocks(self) -> Iterator[str]:
        yield "# Messages"
        yield (
            "Each is JSON, on `crimpwatch/<station>/<topic>`. [Subscribe to verdicts](../subscribe.md) has "
            "examples, and [schemas/](../../schemas) the JSON Schemas, with each field's range. Ignore "
            "fields, topics and kinds of event that you do not know: they can be added while `schema` is 1."
        )
        for topic, kind in TOPICS.items():
            yield f"## {topic}"
            yield docstring(kind)
            yield self.fields_table(kind)
        added = schemas()["status"]["properties"].keys() - {field.name for field in fields(Status)}
        yield f"The publisher adds {codes(sorted(added))}: see [status.json](../../schemas/status.json)."
        yield from self.event_kinds()
        yield from self.actions()
        yield "## Parts of messages"
        for part in self.parts:  # It grows meanwhile.
            yield f"### {part.cls.__name__}"
            yield docstring(part.cls)
            if isinstance(part, declared.EnumType):
                told = meanings(part.cls)
                yield table(("value", "meaning"), ((f"`{v}`", prose(told.get(v.name))) for v in part.cls))
            else:
                yield self.fields_table(part.cls)

    def event_kinds(self) -> Iterator[str]:
        yield "## Kinds of event"
        yield "Each `detail` has `text`. All but the journal's own, which lead the list, have these fields:"
        yield self.fields_table(events.StationEvent)
        yield f"{docstring(events.CommandEvent)} Its event also has:"
        yield self.fields_table(events.CommandEvent, beyond=events.StationEvent)
        yield "These kinds have fields of their own, or are no command's:"
        rows = []
        for name, kind in events.KINDS.items():
            base = next(
                k for k in (events.CommandEvent, events.StationEvent, events.Event) if k in kind.__mro__
            )
            rows.append((f"`{name}`", docstring(kind), self.fields_cell(kind, beyond=base)))
        yield table(("kind", "meaning", "further fields"), rows)

    def actions(self) -> Iterator[str]:
        yield "## command"
        yield (
            "A command needs an `action`, an `id` and `expires`, a time at most 10 minutes ahead. "
            "[Send commands](../subscribe.md#commands) says how. Every action takes these fields:"
        )
        yield self.fields_table(Action)
        yield (
            "*Role* is the least that it needs at a station with [users](../jobs.md#users). It is refused if "
            "what it is *bound to* has changed [since its sender looked](station.md#stale-commands); "
            "what stands in brackets counts only if `seen` names it."
        )
        rows = [
            (
                f"`{name}`",
                docstring(kind),
                self.fields_cell(kind, beyond=Action),
                kind.least_role or "",
                ", ".join([*kind.depends_on, *(f"({shown})" for shown in kind.shows)]),
            )
            for name, kind in ACTIONS.items()
        ]
        yield table(("action", "does", "fields", "role", "bound to"), rows)

    def fields_table(self, kind: type, beyond: type | None = None) -> str:
        rows = [(f"`{f.encode_name}`", self.type_of(f.type), meaning(kind, f)) for f in own(kind, beyond)]
        return table(("field", "type", "meaning"), rows)

    def fields_cell(self, kind: type, beyond: type) -> str:
        return "<br>".join(
            f"`{f.encode_name}` ({self.type_of(f.type)}{'; required' * f.required}) {meaning(kind, f)}"
            for f in own(kind, beyond)
        )

    def type_of(self, kind: declared.Type) -> str:
        match kind:
            case declared.Metadata():
                return self.type_of(kind.type)
            case declared.UnionType():
                names = sorted(map(self.type_of, kind.types), key=lambda name: (name == "null", name))
                return " or ".join(names)
            case declared.LiteralType():
                return codes(sorted(kind.values))
            case declared.CollectionType():
                return f"list of {self.type_of(kind.item_type)}"
            case declared.TupleType():
                return f"[{', '.join(map(self.type_of, kind.item_types))}]"
            case declared.DictType():
                return f"map to {self.type_of(kind.value_type)}"
            case declared.StructType() if kind.cls is Recipe:
                return "[Recipe](settings.md#a-jobs-recipe)"
            case declared.StructType() | declared.DataclassType() | declared.EnumType():
                if all(kind.cls is not part.cls for part in self.parts):
                    self.parts.append(kind)
                return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
        return PLAIN_TYPES[type(kind)]


def own(kind: type, beyond: type | None) -> list[declared.Field]:
    """Its fields in the order of their declaration, but for those that it has just as `beyond` has them."""
    inherited = {field.name: field.type for field in declared.type_info(beyond).fields} if beyond else {}
    found = [field for field in declared.type_info(kind).fields if inherited.get(field.name) != field.type]
    written = [name for base in reversed(kind.__mro__) for name in vars(base).get("__annotations__", ())]
    return sorted(found, key=lambda field: written.index(field.name))


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")

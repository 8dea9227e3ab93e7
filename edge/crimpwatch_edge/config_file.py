"""Reads and writes TOML by the declarations of a settings dataclass, so that a setting is declared once."""

import ast
import difflib
import inspect
import json
import textwrap
import tomllib
import typing
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar

from crimpwatch_shared.errors import InputError

MAX_BYTES = 2**20
KINDS = {
    str: "text in quotes",
    Path: "a path in quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    bool: "true or false, without quotes",
    tuple: "a list of texts",
}

Settings = TypeVar("Settings")


def read(path: Path, settings: type[Settings]) -> Settings:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError("over 1 MB, so not a config. Start from `crimpwatch-edge config`.")
        return _build(settings, tomllib.loads(data.decode("utf-8-sig")), "", settings, path.parent)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. `crimpwatch-edge config` prints one to start from."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Correct the TOML there.") from None


def sample(settings: type) -> str:
    """Every setting, commented out at its default, under its meaning."""
    return "\n".join(_sample_lines(settings))


def _build(settings: Any, table: dict[str, Any], section: str, root: type, folder: Path) -> Any:
    kinds, values = _kinds(settings), {}
    for key, value in table.items():
        if key not in kinds:
            raise InputError(f"{section}{key!r} is not a setting. {_suggestion(key, section, root)}")
        if not is_dataclass(kinds[key]):
            values[key] = _convert(value, kinds[key], section + key, folder)
        elif isinstance(value, dict):
            values[key] = _build(kinds[key], value, f"[{key}] ", root, folder)
        else:
            raise InputError(f"{key} is a section. Write [{key}], with its settings on the lines below.")
    try:
        return settings(**values)
    except InputError as error:
        raise InputError(f"{section}{error}") from None


def _convert(value: Any, kind: Any, place: str, folder: Path) -> object:
    if isinstance(value, str) and "\0" in value:
        value = None  # No path, port or name can hold it.
    if kind is Path and isinstance(value, str):
        return _path(value, place, folder)
    if kind is tuple and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    if type(value) is kind or (kind is float and type(value) is int and value.bit_length() < 64):
        return kind(value)
    raise InputError(f"{place} must be {KINDS[kind]}. Correct it.")


def _path(text: str, place: str, folder: Path) -> Path:
    if not text.strip():
        raise InputError(f"{place} is empty. Give a path, or remove the line.")
    try:
        return folder / Path(text).expanduser()
    except RuntimeError:
        raise InputError(f"{place} is in a home directory that does not exist. Give the full path.") from None


def _kinds(settings: Any) -> dict[str, Any]:
    """Each field's type, without its `| None` and its parameters."""
    kinds, hints = {}, typing.get_type_hints(settings)
    for field in fields(settings):
        kind = hints[field.name]
        if isinstance(kind, UnionType):
            (kind,) = set(typing.get_args(kind)) - {NoneType}
        kinds[field.name] = typing.get_origin(kind) or kind
    return kinds


def _suggestion(key: str, section: str, root: type) -> str:
    sections = {f"[{name}] ": kind for name, kind in _kinds(root).items() if is_dataclass(kind)}
    keys = {name: list(_kinds(kind)) for name, kind in {"": root, **sections}.items()}
    for other, names in keys.items():
        if key in names:
            return f"Move it under {other.strip()}." if other else "Move it above the first section."
    if close := difflib.get_close_matches(key.lower(), keys[section], 1, 0.5):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from {', '.join(keys[section])}."


def _sample_lines(settings: Any) -> Iterator[str]:
    # Python keeps no docstring of a field, so they are read from the class's source.
    (declaration,) = ast.parse(inspect.getsource(settings)).body
    assert isinstance(declaration, ast.ClassDef)
    meanings, kinds = _meanings(declaration), _kinds(settings)
    yield from _comment(ast.get_docstring(declaration) or "")
    yield ""
    for field in fields(settings):
        if is_dataclass(kinds[field.name]):
            yield f"[{field.name}]"
            yield from _sample_lines(kinds[field.name])
            continue
        yield from _comment(meanings.get(field.name, ""))
        unset = field.default is None
        yield f"#{field.name} =" if unset else f"#{field.name} = {json.dumps(field.default, default=str)}"
        yield ""


def _meanings(declaration: ast.ClassDef) -> dict[str, str]:
    return {
        ast.unparse(line.target): ast.literal_eval(below.value)
        for line, below in pairwise(declaration.body)
        if isinstance(line, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _comment(text: str) -> list[str]:
    return textwrap.wrap(" ".join(text.split()), 100, initial_indent="# ", subsequent_indent="# ")

"""Comparing and quoting the text that people type."""

import re
import unicodedata
from collections.abc import Iterable
from typing import SupportsInt

from crimpwatch_shared.spreadsheet import cell_text

MISSING = frozenset({"?", "na", "n/a", "#n/a", "null", "none", "-"})
COUNTER_NAME = re.compile(
    r"\b(id|no|nr|counter|seq|sequence|serial|row|timestamp|stamp|date)\b|^(index|time)$"
)
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")
_LONGEST_QUOTE = 60
_LONGEST_LIST = 8


def tidy(cell: str) -> str:
    """A cell's text as a person would read it: on one line, without outer spaces or invisible characters."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", cell_text(cell.strip(" "))).split()))


def folded(text: str) -> str:
    """Equal for two labels that differ only in case, spacing or the width of their letters."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def name_key(name: str) -> str:
    """Equal for two spellings of a column's name, such as `crimp_id` and `Crimp ID`."""
    return folded(name).replace("_", " ")


def quoted(text: str) -> str:
    text = tidy(text)
    return f'"{text[:_LONGEST_QUOTE]}{"..." if len(text) > _LONGEST_QUOTE else ""}"'


def listed(texts: Iterable[str]) -> str:
    """The first few and the last, in quotes."""
    items = list(texts)
    if len(items) <= _LONGEST_LIST:
        return ", ".join(map(quoted, items))
    return ", ".join([*map(quoted, items[: _LONGEST_LIST - 2]), "...", quoted(items[-1])])


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"

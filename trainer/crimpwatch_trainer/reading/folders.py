"""The data files in a folder, and the class that each one's sub-folder gives it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats import SUFFIXES

_NO_DATA = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|notes?)\b", re.I)
"""What systems, editors and people leave beside the data."""


def data_files(folder: Path) -> list[tuple[Path, str]]:
    """Each file with its class ("" outside any sub-folder), in the order of the files' names."""
    files = []
    size = 0
    try:
        for path in _walk(folder):
            within = path.relative_to(folder).parts
            files.append((path, within[0] if len(within) > 1 else ""))
            size += path.stat().st_size
            limits.check_bytes(str(folder), size)
            if len(files) > limits.MAX_FILES:
                raise InputError(
                    f"{folder}: past the limit of {limits.MAX_FILES:,} files. Use a part of them."
                )
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}. Check the path.") from error
    if not files:
        raise InputError(
            f"{folder}: the folder holds no data file. Add files that end in {', '.join(SUFFIXES)}."
        )
    # Names usually count or date the crimps, so their order across classes is the order of production.
    return sorted(files, key=lambda item: (_natural(item[0].name), item[0]))


def _walk(folder: Path) -> Iterator[Path]:
    waiting, seen = [folder], set()
    while waiting:
        current = waiting.pop()
        if current.resolve() in seen:  # a link may lead back up
            continue
        seen.add(current.resolve())
        with os.scandir(current) as entries:
            for entry in entries:
                if _NO_DATA.match(entry.name):
                    continue
                if entry.is_dir():
                    waiting.append(Path(entry))
                elif entry.name.lower().endswith(SUFFIXES):
                    yield Path(entry)


def _natural(name: str) -> list[tuple[str, int]]:
    """So that crimp 2 comes before crimp 10."""
    return [(text.casefold(), int(number or 0)) for text, number in re.findall(r"(\D*)(\d*)", name)]

"""The data files in a folder, and the class that each one's sub-folder gives it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats import SUFFIXES
from crimpwatch_trainer.reading.labels import GOOD_WORDS, label_key

_NO_DATA = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|notes?)\b", re.I)
"""What systems, editors and people leave beside the data."""


@dataclass(frozen=True)
class DataFile:
    path: Path
    folder: Path | None = None
    """The folder that it was found in, if it was not named itself."""
    label: str = ""


def data_files(given: list[Path]) -> list[DataFile]:
    try:
        # `crimps/*` in a shell names the folder of each class, and means the same as `crimps`.
        if (
            len(given) > 1
            and all(map(Path.is_dir, given))
            and any(label_key(p.name) in GOOD_WORDS for p in given)
        ):
            return _in_order(
                DataFile(file.path, given[0].parent, folder.name)
                for folder in given
                for file in _within(folder)
            )
        return [file for path in given for file in (_within(path) if path.is_dir() else [DataFile(path)])]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}. Check the path.") from error


def _within(folder: Path) -> list[DataFile]:
    files = []
    size = 0
    for path in _walk(folder):
        names = path.relative_to(folder).parts
        files.append(DataFile(path, folder, names[0] if len(names) > 1 else ""))
        size += path.stat().st_size
        limits.check_bytes(str(folder), size)
        if len(files) > limits.MAX_FILES:
            raise InputError(f"{folder}: past the limit of {limits.MAX_FILES:,} files. Use a part of them.")
    if not files:
        raise InputError(f"{folder}: the folder holds no data. Add files that end in {', '.join(SUFFIXES)}.")
    return _in_order(files)


def _in_order(files: Iterable[DataFile]) -> list[DataFile]:
    """Names usually count or date the crimps, so their order across classes is that of production."""
    return sorted(files, key=lambda file: (_natural(file.path.name), file.path))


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

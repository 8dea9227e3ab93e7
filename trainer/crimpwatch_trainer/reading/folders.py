"""The data files in a folder, and the class that each one's sub-folder gives it."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.formats import SUFFIXES
from crimpwatch_trainer.reading.labels import GOOD_WORDS, label_key
from crimpwatch_trainer.reading.words import folded

_NO_DATA = re.compile(r"[.~]|__MACOSX|(readme|licen[cs]e|notes?)\b", re.I)
"""What systems, editors and people leave beside the data."""


@dataclass(frozen=True)
class DataFile:
    path: Path
    folder: Path | None = None
    """The folder of its set-up, if it was not named itself."""
    label: str = ""


def data_files(given: list[Path], good: str | None) -> list[DataFile]:
    goods = GOOD_WORDS if good is None else {label_key(good)}
    try:
        # `crimps/*` in a shell names the folder of each class, and means the same as `crimps`.
        if len(given) > 1 and all(map(Path.is_dir, given)) and any(label_key(p.name) in goods for p in given):
            return _in_order(DataFile(path, p.parent, p.name) for p in given for path in _within(p))
        return [file for p in given for file in (_classed(p, goods) if p.is_dir() else [DataFile(p)])]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}. Check the path.") from error


def require_classless_names(files: list[DataFile]) -> None:
    """Refuse `ok.csv` beside `cut.csv`, as files without labels: every crimp would be presumed good."""
    named = {
        not (GOOD_WORDS - {"g", "io"}).isdisjoint(re.split(r"[\W\d_]+", folded(file.path.stem))): file.path
        for file in reversed(files)
    }
    if len(named) > 1:
        raise InputError(
            f"{named[True]} is named as good and {named[False]} is not, but no crimp has a label. "
            "Put the files of each class in a sub-folder named for it, and give the folder; "
            "or, if all are good, name them alike."
        )


def _classed(folder: Path, goods: Set[str]) -> list[DataFile]:
    """The classes are the sub-folders at the depth of the good one. Those above them are set-ups."""
    trails = {path: path.relative_to(folder).parts[:-1] for path in _within(folder)}
    names = {(label_key(name), at) for trail in set(trails.values()) for at, name in enumerate(trail)}
    # Among presses A to H, G is not the good class.
    _, depth = min(((name == "g", at) for name, at in names if name in goods), default=(False, 0))
    return _in_order(
        DataFile(path, folder.joinpath(*trail[:depth]), "".join(trail[depth : depth + 1]))
        for path, trail in trails.items()
    )


def _within(folder: Path) -> list[Path]:
    files = []
    size = 0
    for path in _walk(folder):
        files.append(path)
        size += path.stat().st_size
        limits.check_bytes(str(folder), size)
        if len(files) > limits.MAX_FILES:
            raise InputError(f"{folder}: past the limit of {limits.MAX_FILES:,} files. Use a part of them.")
    if not files:
        raise InputError(f"{folder}: the folder holds no data. Add files that end in {', '.join(SUFFIXES)}.")
    return files


def _in_order(files: Iterable[DataFile]) -> list[DataFile]:
    """Names usually count or date the crimps, so their order across classes is that of production."""
    return sorted(files, key=lambda file: (_natural(str(file.folder)), _natural(file.path.name), file.path))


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

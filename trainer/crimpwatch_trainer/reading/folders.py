"""The data files in a folder, and the class that each one's sub-folder gives it."""

import re
from pathlib import Path
from typing import NamedTuple

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.words import is_good

_CLUTTER = re.compile(r"[.~]|__MACOSX$|thumbs\.db$|desktop\.ini$|(readme|licen[cs]e|notes?)(\.\w+)?$", re.I)
"""What systems, editors and people leave beside the data."""
_DOCUMENT = re.compile(r"\.(png|jpe?g|bmp|gif|tiff?|svg|pdf|docx?|pptx?|md|html?|onnx)$", re.I)
"""Passed over where there is data beside them. A file of any other kind is read, or else refused."""


class DataFile(NamedTuple):
    path: Path
    folder: Path | None = None
    """The folder of its set-up, if it was not named itself."""
    label: str = ""


def data_files(given: list[Path], good: str | None) -> list[DataFile]:
    # `crimps/*` in a shell names the folder of each class, and means the same as `crimps`.
    if len(given) > 1 and all(map(Path.is_dir, given)) and any(is_good(p.name, good) for p in given):
        return sorted((DataFile(path, p.parent, p.name) for p in given for path in _within(p)), key=_order)
    return [file for p in given for file in (_classed(p, good) if p.is_dir() else [DataFile(p)])]


def _classed(folder: Path, good: str | None) -> list[DataFile]:
    """The classes are the sub-folders at the depth of the good one. Those above them are set-ups."""
    trails = {path: path.relative_to(folder).parts[:-1] for path in _within(folder)}
    goods = [(name, d) for t in set(trails.values()) for d, name in enumerate(t) if is_good(name, good)]
    # Among presses A to H, G is not the good class.
    _, depth = min(((len(name) == 1, depth) for name, depth in goods), default=(False, 0))
    files = (DataFile(p, folder.joinpath(*t[:depth]), "".join(t[depth:][:1])) for p, t in trails.items())
    return sorted(files, key=_order)


def _within(top: Path) -> list[Path]:
    files, folders, seen = list[Path](), [top], {top.resolve()}
    for folder in folders:
        entries = [path for path in folder.iterdir() if not _CLUTTER.match(path.name)]
        data = [path for path in entries if not _DOCUMENT.search(path.name)]
        if not data and (entries or folder is top):
            raise InputError(f"{folder}: the folder holds no data. Export its crimps as CSV, or remove it.")
        for path in data:
            if not path.is_dir():
                files.append(path)
            elif path.resolve() not in seen:  # a link may lead back up
                seen.add(path.resolve())
                folders.append(path)
        limits.check(top, files=len(files))
    limits.check(top, bytes=sum(path.stat().st_size for path in files))
    return files


def _order(file: DataFile) -> tuple[object, ...]:
    """Names usually count or date the crimps, so their order is that of production: 2 comes before 10."""
    runs = (re.findall(r"(\D*)(\d*)", name.casefold()) for name in (str(file.folder), file.path.name))
    return *([(text, int(number or 0)) for text, number in run] for run in runs), file.path

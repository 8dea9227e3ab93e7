"""The crimps of several files and folders as one run of production."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.reading import limits
from crimpwatch_trainer.reading.folders import data_files
from crimpwatch_trainer.reading.formats import read_sheets
from crimpwatch_trainer.reading.labels import classify, require_labels
from crimpwatch_trainer.reading.options import DataOptions, Purpose
from crimpwatch_trainer.reading.shapes.part import Part
from crimpwatch_trainer.reading.shapes.recording import is_recording, read_recording
from crimpwatch_trainer.reading.shapes.rows import read_rows
from crimpwatch_trainer.reading.words import YES, label_key, listed, name_key

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True, eq=False)
class Reading:
    crimps: Crimps
    parts: list[Part]
    """How each file was understood. Their crimps follow one another in `crimps`."""
    notes: list[str]
    """What the user should know of it."""

    @property
    def has_setups(self) -> bool:
        """True if a column says where each set-up, and so each teach-in, begins."""
        return any(part.cells.keys() & {"setup", "job"} for part in self.parts)


def read_crimps(
    paths: Paths,
    options: DataOptions | None = None,
    purpose: Purpose = Purpose.TRAIN,
    *,
    features: Sequence[str] | None = None,
) -> Crimps:
    """The crimps in these files or folders. `features` are the columns that a table model asks for."""
    return read(paths, options, purpose, features=features).crimps


@np.errstate(all="ignore")  # a file's infinities are reported by their row and column
def read(
    paths: Paths,
    options: DataOptions | None = None,
    purpose: Purpose = Purpose.TRAIN,
    *,
    features: Sequence[str] | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Reading:
    """As `read_crimps`, with how each file was understood."""
    options = options or DataOptions()
    given = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    if not given:
        raise InputError("no data is given. Name a file or a folder.")
    source = _named(list(map(str, given)))
    is_table = options.table or features is not None or purpose is Purpose.SELECT
    files, parts, owners, cells = data_files(given, options.good), [], [], 0
    for done, (path, folder, label) in enumerate(files, 1):
        for sheet in read_sheets(path, options):
            limits.check_shape(source, cells := cells + sheet.numbers.size, 1)
            parts.append(part := Part(sheet, options, purpose, features or ()))
            if not is_table and is_recording(part):
                read_recording(part, one_crimp=folder is not None)
            else:
                read_rows(part, is_table=is_table)
            part.read_cells()
            if named_class := "label" not in part.cells and (sheet.label or label):
                part.cells["label"] = np.full(len(part.rows), named_class, object)
            # A file is a set-up, but single crimps, and classes in sheets or folders, were made in one.
            shared = done if sheet.label else folder
            owners += [shared if named_class or len(part.rows) == 1 else part] * len(part.rows)
        if progress and len(files) > 1:
            progress("reading", done, len(files))

    if purpose is Purpose.TRAIN:
        require_labels(source, parts, options)
    crimps = _join(source, parts, owners, (options.good or "ok") if options.all_good else "")
    sources = defaultdict(list)  # a note that many files share is given once
    for part in parts:
        for note in part.sheet.notes:
            sources[note].append(part.sheet.source)
    if crimps.labels is not None:
        labels, goods = classify(crimps.labels, options.good)
        crimps = replace(crimps, labels=labels if any(labels) else None, good=next(iter(goods), None))
        if len(goods) > 1:
            sources[f"{listed(goods)} are all taken as the good class."] = [source]
    return Reading(crimps, parts, [f"{_named(names)}: {note}" for note, names in sources.items()])


def _named(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def _join(source: str, parts: list[Part], owners: Sequence[object], default_label: str) -> Crimps:
    """Crimps with the same owner are one set-up, unless a column says otherwise."""

    def joined(columns: Iterable[np.ndarray | None], absent: object) -> np.ndarray:
        pairs = zip(parts, columns, strict=True)
        return np.concatenate([np.full(len(p.rows), absent, object) if c is None else c for p, c in pairs])

    roles = {role for part in parts for role in part.cells}
    cells = {r: joined((p.cells.get(r) for p in parts), default_label * (r == "label")) for r in roles}
    keys = {role: list(map(cache(label_key), cells[role])) for role in roles - {"label", "seq"}}

    def numbered(role: str) -> np.ndarray:
        """From 0. The same set-up or group in two files, jobs, stations or journals is two."""
        columns = [keys[name] for name in (role, "job", "station", "journal") if name in keys]
        numbers: dict[object, int] = {}
        return np.array(
            [numbers.setdefault(k, len(numbers)) for k in zip(owners, *columns, strict=True)], int
        )

    def is_one_of(role: str, words: list[str]) -> np.ndarray | None:
        return np.isin(keys[role], words) if role in keys else None

    extras_of = [part.extras() for part in parts]
    names = tuple(dict.fromkeys(name for own in extras_of for name in own))
    extras = [joined((own.get(name) for own in extras_of), np.nan) for name in names]
    return Crimps(
        source,
        rows=np.concatenate([_like(parts[0], part) for part in parts]) if parts[1:] else parts[0].rows,
        setups=numbered("setup"),
        columns=parts[0].features,
        labels=cells.get("label"),
        groups=numbered("group") if "group" in roles else None,
        jobs=classify(cells["job"], "")[0] if "job" in roles else None,
        presumed=is_one_of("label source", ["monitor", "operator"]),
        rejected=is_one_of("verdict", ["nok"]),
        origins=np.concatenate([_origins(part) for part in parts]),
        simulated=not {*YES, "simulated", "rebuilt"}.isdisjoint(keys.get("simulated", ())),
        extra_columns=names,
        extras=np.array(extras, object).T if names else None,
    )


def _origins(part: Part) -> np.ndarray:
    """In two pieces, as few are ever needed."""
    origins = np.empty((len(part.rows), 2), object)
    if "seq" in part.cells:
        station = " of " + part.cells["station"] if "station" in part.cells else ""
        origins[:, 0], origins[:, 1] = "seq " + part.cells["seq"], station
    else:
        origins[:, 0], origins[:, 1] = f"{part.sheet.source}, row ", part.row_numbers
    return origins


def _like(first: Part, part: Part) -> np.ndarray:
    """A part's rows, with a table's columns in the order of the first."""
    if part.features == first.features:
        return part.rows
    keys, wanted = ([name_key(name) for name in own.features or ()] for own in (part, first))
    if unshared := sorted(set(keys) ^ set(wanted)):
        cure = "Give both the same columns, or read them apart."
        raise part.sheet.error(f"only one of it and {first.sheet.source} has {listed(unshared)}. {cure}")
    return part.rows[:, [keys.index(key) for key in wanted]]

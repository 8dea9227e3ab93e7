"""The crimps of one sheet, and what each of its columns is for."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crimpwatch_shared.stroke import Stroke
from crimpwatch_trainer.reading.formats.sheet import Sheet
from crimpwatch_trainer.reading.options import DataOptions, Purpose
from crimpwatch_trainer.reading.shapes.timebase import Clock, find_clocks
from crimpwatch_trainer.reading.verdicts import flags, monitor_verdicts
from crimpwatch_trainer.reading.words import LABEL_NAMES, argument, listed, name_key, quoted

EDGE = 3
"""So many columns at either end of a row without names may be a counter or a class, and no samples."""
_NAMED = ["setup", "simulated", "label source"]
_EXPORTED = ["seq", "job", "station", "journal", "verdict"]
"""These have their roles in an export of the agent or the plant, which is known by its `label_source`."""
_MOST_NAMED_CLASSES = 100
"""A column called `target` or `y` with more values than this is a measurement."""
_MOST_VERDICTS = 3
"""Good, bad and none."""
_PACKED_CURVE = re.compile(r"\W?(-?\d[\d.e+-]*[\s,;|]+){20}", re.IGNORECASE)
"""How a text begins that lists many numbers."""


class Recording(NamedTuple):
    samples: np.ndarray
    """Evenly spaced in time; in volts, where the file gives a unit of voltage."""
    rate_hz: float | None
    channel: str
    channels: list[str]
    strokes: list[Stroke]
    spans: list[tuple[int, int]]
    """Where each stroke begins and ends among the samples."""


class Part:
    """It begins with the roles that flags and names give. `read_rows` or `read_recording` does the rest."""

    rows: np.ndarray
    """Each crimp's stroke, or its features."""
    cells: dict[str, np.ndarray]
    """For each role of one column, such as `label` or `setup`, each crimp's text."""
    recording: Recording | None = None

    def __init__(self, sheet: Sheet, options: DataOptions, purpose: Purpose, features: Sequence[str] | None):
        self.sheet, self.options, self.purpose = sheet, options, purpose
        self.is_table = options.table or features is not None or purpose is Purpose.SELECT
        self.features = tuple(features or ()) or None
        self.roles = _roles(sheet, options, features or ())
        self.owner: object = sheet  # crimps with the same are one set-up, unless a column says otherwise
        self.row_numbers = sheet.row_numbers  # where each crimp begins
        self.middles = np.arange(len(sheet))  # the row that gives each crimp its label

    @cached_property
    def clocks(self) -> dict[int, Clock]:
        return find_clocks(self.sheet)

    def assign(self, role: str, columns: list[int]) -> None:
        self.roles[role] = columns
        self.roles["unused"] = sorted(set(self.roles["unused"]) - set(columns))

    def names(self, role: str) -> list[str]:
        return [self.sheet.names[column] for column in self.roles.get(role, ())]

    def read_cells(self) -> None:
        self.cells = {}
        for role in self.roles.keys() & {"label", "group", *_NAMED, *_EXPORTED}:
            (column,) = self.roles[role]
            cells = self.sheet.cells(column)
            if role in ("setup", "group", "job") and (empty := cells == "").any():
                cure = f"Fill in every crimp's {role}, or add --ignore {argument(*self.names(role))}."
                raise self.sheet.error(f"the cell is empty. {cure}", int(empty.argmax()), column)
            if role == "label" and self.options.good is None and (classes := flags(self.sheet, column)):
                cells = np.array([classes.get(cell, "") for cell in cells.tolist()], object)
            self.cells[role] = cells[self.middles]
        for column in self.roles.get("monitor", ()):
            self.cells["monitor"] = monitor_verdicts(self.sheet, column)[self.middles]

    def extras(self) -> dict[str, np.ndarray]:
        """The columns that are searched for a leak of the label, beside any features."""
        sheet, samples = self.sheet, [] if self.sheet.header else self.roles.get("samples", [])
        return {
            sheet.names[c]: (sheet.numbers[:, c] if c in sheet.numeric else sheet.cells(c))[self.middles]
            for c in self.roles["unused"] + samples[:EDGE] + samples[-EDGE:]
        }


def _roles(sheet: Sheet, options: DataOptions, features: Sequence[str]) -> dict[str, list[int]]:
    """The columns in each role. Samples, features or channels are later taken from the `unused` columns."""
    if missing := [name for name in features if name_key(name) not in sheet.keys]:
        raise sheet.error(
            f"the model judges a table, and needs the column{'s' * (len(missing) > 1)} "
            f"{listed(missing)}. Give a file with the columns that it was trained on."
        )
    ignored = {sheet.find(n, "--ignore") for n in options.ignore if not features or name_key(n) in sheet.keys}
    wanted = [sheet.find(name, "the model") for name in features]
    monitor = [] if options.monitor is None else [sheet.find(options.monitor, "--monitor")]
    by_name = {sheet.keys[c]: c for c in reversed(sheet.used) if c not in {*ignored, *wanted, *monitor}}
    # Another monitor's verdicts are no feature. An amplifier's monitor output has the same name.
    named = by_name.get("monitor")
    if named is not None and (named not in sheet.numeric or sheet.class_count(named) <= _MOST_VERDICTS):
        ignored.add(named)
    # In an export of curves or of verdicts, a part's id is no measurement, even if it is a number.
    if "part" in by_name and by_name.keys() & {"label source", "acknowledged as"}:
        ignored.add(by_name["part"])
    known = _NAMED
    if "label source" in by_name:
        known = _NAMED + _EXPORTED
        ignored |= {c for key, c in by_name.items() if key == "time" or c not in sheet.numeric}
    single = {name: by_name[name] for name in known if name in by_name}
    for option in ("label", "setup", "group", "job_column"):
        if (name := getattr(options, option)) is not None:
            single[option.removesuffix("_column")] = sheet.find(name, f"--{option.replace('_', '-')}")
    labels = [by_name[name] for name in LABEL_NAMES if name in by_name and name not in known]
    labels = [c for c in labels if c not in sheet.numeric or sheet.class_count(c) <= _MOST_NAMED_CLASSES]
    labels += [c for c in by_name.values() if flags(sheet, c)]
    if labels:  # it may be the group too
        single.setdefault("label", min(labels, key=lambda column: column in single.values()))
    for column in monitor:
        if column in wanted or column == single.get("label"):
            use = "a feature of the model" if column in wanted else "the label"
            raise sheet.error(
                f"column {quoted(sheet.names[column])} is {use}, and no second opinion. "
                "Give --monitor another column."
            )
        single["monitor"] = column
    unused = sorted(set(sheet.used) - {*ignored, *wanted, *single.values()})
    for column in (c for c in unused if c in sheet.text and _PACKED_CURVE.match(sheet.text[c][0])):
        cure = f"Give each sample a column of its own, or add --ignore {argument(sheet.names[column])}."
        raise sheet.error(f"the cell holds a whole curve. {cure}", 0, column)
    roles = {"ignored": sorted(ignored - set(single.values())), "features": wanted, "unused": unused}
    return roles | {role: [column] for role, column in single.items()}

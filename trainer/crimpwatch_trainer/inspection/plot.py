"""A picture of the data as it was read."""

import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.files import replacing
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.reading.joining import Reading
from crimpwatch_trainer.reading.shapes.part import Recording
from crimpwatch_trainer.reading.words import quoted

_FORMATS = ("png", "svg", "pdf")
_CLASSES, _CRIMPS_A_CLASS, _POINTS, _FEATURES = 10, 40, 4000, 60
"""More would not show in the picture."""


def draw(reading: Reading, path: Path) -> None:
    """A recording with its strokes shaded, or else some crimps of each class."""
    crimps, format = reading.crimps, path.suffix.lower().lstrip(".")
    if format not in _FORMATS:
        raise InputError(f"{path}: a plot is .png, .svg or .pdf. End its name in one of those.")
    # A $ in a label is no formula, and a letter that the font lacks is drawn as a box.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph|All-NaN")
        figure = Figure(figsize=(11, 5), layout="constrained")
        axes = figure.add_subplot(title=quoted(Path(crimps.source).name))
        if len(reading.parts) == 1 and (recording := reading.parts[0].recording):
            _recording(axes, recording)
        else:
            {"curves": _curves, "table": _table}[crimps.form.kind](axes, crimps)
        with replacing(path) as scratch:
            figure.savefig(scratch, format=format, dpi=110)


def _recording(axes: Axes, recording: Recording) -> None:
    step = 1 / (recording.rate_hz or 1)
    indices, values = _outline(recording.samples)
    axes.plot(indices * step, values, linewidth=0.7)
    spans = [(start * step, (stop - start) * step) for start, stop in recording.spans]
    label = f"{len(spans):,} strokes"
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color="C1", alpha=0.25, label=label)
    axes.set(xlabel="seconds" if recording.rate_hz else "sample", ylabel=recording.channel)
    axes.legend(loc="upper right")


def _curves(axes: Axes, crimps: Crimps) -> None:
    axes.set(xlabel="sample", ylabel="signal")
    _classes(axes, crimps)


def _table(axes: Axes, crimps: Crimps) -> None:
    rows, names = crimps.rows[:, :_FEATURES], crimps.form.checks[:_FEATURES]
    low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
    axes.set_xticks(range(len(names)), [name[:24] for name in names], rotation=90)
    axes.set(ylabel="from least (0) to most (1)")
    _classes(axes, replace(crimps, rows=(rows - low) / np.where(high > low, high - low, 1)))


def _classes(axes: Axes, crimps: Crimps) -> None:
    labels = np.full(len(crimps), "", object) if crimps.labels is None else crimps.labels
    for colour, (label, count) in enumerate(Counter(labels.tolist()).most_common(_CLASSES)):
        members = np.flatnonzero(labels == label)
        for row in crimps.rows[members[:: -(-count // _CRIMPS_A_CLASS)]]:
            values = crimps.form.recorded(row)
            axes.plot(*_outline(values), color=f"C{colour}", alpha=0.35, linewidth=0.8)
        axes.plot([], color=f"C{colour}", label=f"{count:,} {quoted(label) if label else 'without a label'}")
    if len(crimps):
        axes.figure.legend(loc="outside right upper")


def _outline(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most of each stretch, which look as all of a long signal's samples would."""
    if len(samples) <= 2 * _POINTS:
        return np.arange(len(samples)), samples
    starts = np.arange(0, len(samples), len(samples) // _POINTS)
    extremes = np.fmin.reduceat(samples, starts), np.fmax.reduceat(samples, starts)
    return starts.repeat(2), np.column_stack(extremes).ravel()

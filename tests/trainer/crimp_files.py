"""Small data for the tests of reading and of the command."""

import csv

import numpy as np

from crimpwatch_shared import simulator

_CURVES, LABELS, _ = simulator.labelled(40, seed=1)
CURVES = _CURVES.round(4)
NAMES = [f"s{place + 1}" for place in range(CURVES.shape[1])]


def rows():
    """A header and the crimps, as cells of text, with the label last."""
    crimps = zip(CURVES.tolist(), LABELS.tolist(), strict=True)
    return [[*NAMES, "label"], *([*map(repr, curve), label] for curve, label in crimps)]


def save(path, table, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(table)
    return path


def samples(crimps):
    return np.array([stroke.samples for stroke in crimps.rows])

"""Labels as people type them, made into classes."""

from collections import Counter

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.marks import is_number, value_of
from crimpwatch_trainer.reading.sheet import spelling
from crimpwatch_trainer.reading.words import folded, listed, quoted, tidy

GOOD_WORDS = frozenset({"ok", "good", "g", "pass", "passed", "io", "i.o", "gut", "合格", "良品"})


def label_key(label: str) -> str:
    key = folded(label)
    if key.isascii() and is_number(key) and "," not in key:
        return spelling(value_of(key))
    return key.rstrip(".") or key


def classify(source: str, labels: np.ndarray, good: str | None) -> tuple[np.ndarray, str | None, list[str]]:
    """Each label in its class's commonest spelling, the good class if any, and notes for the user."""
    counts = Counter(labels.tolist())
    names: dict[str, str] = {}
    for label, _ in counts.most_common():
        names.setdefault(label_key(label), tidy(label))
    notes = []
    if good is None:
        goods = [key for key in names if key in GOOD_WORDS]
        if len(goods) > 1:
            notes.append(f"{source}: {listed(names[key] for key in goods)} are all taken as the good class.")
            names |= dict.fromkeys(goods, names[goods[0]])
        good = goods[0] if goods else ""
    name_of = {label: names[label_key(label)] for label in counts}
    classes = np.array([name_of[label] for label in labels.tolist()], dtype=object)
    return classes, names.get(label_key(good)) or None, notes


def no_good_crimps(source: str, labels: np.ndarray, good: str | None) -> InputError:
    classes = listed(label for label, _ in Counter(labels.tolist()).most_common() if label)
    cause = "no label means good" if good is None else f"none is labelled {quoted(good)}"
    return InputError(
        f"{source}: there are no good crimps: {cause}. Add good crimps, or name their class with --good: "
        f"the labels are {classes}."
    )

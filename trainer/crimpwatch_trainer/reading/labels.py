"""Labels made into classes, and the check that none was missed: a defect would then be learnt as good."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.reading.options import DataOptions
from crimpwatch_trainer.reading.shapes.part import Part
from crimpwatch_trainer.reading.words import MOST_CLASSES, argument, is_good, label_key, listed, quoted, tidy


def classify(labels: Collection[str], good: str | None) -> tuple[np.ndarray, list[str]]:
    """Each label in its class's commonest spelling, and the words for good, which all become the first."""
    spellings: dict[str, str] = {}
    common = Counter(labels).most_common()
    names = {label: spellings.setdefault(label_key(label), tidy(label)) for label, _ in common}
    goods = [name for name in spellings.values() if name and is_good(name, good)]
    names |= {label: goods[0] for label, name in names.items() if name in goods}
    return np.fromiter(map(names.get, labels), object), goods


def require_labels(source: str, parts: list[Part], options: DataOptions) -> None:
    """Refuse crimps without labels unless the user calls them good, and any column that may say otherwise."""
    labels_of = {part: set(part.cells.get("label", ())) - {""} for part in parts}
    labels = sorted(set().union(*labels_of.values()))
    are_good = [is_good(label, options.good) for label in labels]
    for part, own in labels_of.items():
        if not own or (all(are_good) and not options.label):
            _refuse_possible_labels(part)
        # Beside labelled crimps, an empty label column means "not inspected yet".
        if not own and not options.all_good and not (labels and "label" in part.cells):
            raise part.sheet.error(
                "no crimp has a label. Name their column with --label, or put the files of "
                "each class in a sub-folder named for it; or, if every crimp is good, add --all-good."
            )
    if labels and not any(are_good) and (not options.all_good or all("label" in p.cells for p in parts)):
        cause = "no label means good" if options.good is None else f"none is labelled {quoted(options.good)}"
        raise InputError(
            f"{source}: there are no good crimps: {cause}. Add good crimps, or name their class with "
            f"--good: the labels are {listed(labels)}."
        )


def _refuse_possible_labels(part: Part) -> None:
    """An unused column of a few words or whole numbers may be one, and so may a feature of single digits."""
    sheet = part.sheet
    digits = [c for c in part.roles["features"] if np.isin(sheet.numbers[:, c], range(-1, 10)).all()]
    for column in (c for c in digits + part.roles["unused"] if sheet.class_count(c) < np.inf):
        values = sorted(set(sheet.cells(column)[part.middles]))
        if 2 <= len(values) <= min(MOST_CLASSES, max(2, len(part.rows) // 2)):
            name = argument(sheet.names[column].removeprefix("column "))
            raise sheet.error(
                f"no crimp is labelled bad, but column {name} may hold labels: "
                f"{listed(values)}. Add --label {name}, or --ignore {name}."
            )

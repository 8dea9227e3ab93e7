"""The five measures by which the forest's paper compares classifiers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Measures:
    accuracy: float
    """The share of rows that got their own class."""
    precision: float
    sensitivity: float
    specificity: float
    f1: float


def positive_classes(labels: np.ndarray, good: str | None) -> list[str] | None:
    """What counts as a find: any class but the good one, or else the rarer of two. None: each in turn."""
    classes, counts = np.unique(labels, return_counts=True)
    if good in classes.tolist():
        return classes[classes != good].tolist()
    return [str(classes[counts.argmin()])] if len(classes) == 2 else None


def measure(labels: np.ndarray, answers: np.ndarray, positive: list[str] | None) -> Measures:
    """With no `positive` classes, the last four are means over the classes in `labels`."""
    turns = [positive] if positive else [[name] for name in np.unique(labels)]
    rates = [_rates(np.isin(labels, names), np.isin(answers, names)) for names in turns]
    return Measures(float(np.mean(labels == answers)), *np.mean(rates, axis=0).tolist())


def _rates(actual: np.ndarray, found: np.ndarray) -> list[float]:
    """As in scikit-learn, a share of no rows is zero."""
    hits, passes = (actual & found).sum(), (~actual & ~found).sum()
    fractions = [
        (hits, found.sum()),
        (hits, actual.sum()),
        (passes, (~actual).sum()),
        (2 * hits, actual.sum() + found.sum()),
    ]
    return [part / max(whole, 1) for part, whole in fractions]

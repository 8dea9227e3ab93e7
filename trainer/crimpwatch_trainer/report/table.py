"""What the report shows of a table: the columns in which crimps stray most from their set-up's teach-in."""

import numpy as np

from crimpwatch_trainer.evaluation.scorecard import Scorecard

_COLUMNS_OF_CLASSES, _COLUMNS_OF_A_CRIMP = 20, 4
_SPREAD_PER_MEDIAN = 1.4826
"""A normal distribution's standard deviation, over the median distance from its centre."""
_ROUNDING = 1e-6
"""A spread under this share of a column's values is only their rounding."""


class TableEvidence:
    def __init__(self, scorecard: Scorecard) -> None:
        self._labels, self._names = scorecard.labels, scorecard.crimps.form.checks
        self._z_scores = z_scores(scorecard)

    def of_classes(self, classes: list[str]) -> list[tuple[str, np.ndarray]]:
        """The columns in which some class strays most, each with every class's median z-score."""
        medians = np.array([_medians(self._z_scores[self._labels == label]) for label in classes]).T
        straying = [(name, row) for name, row in zip(self._names, medians, strict=True) if row.any()]
        return sorted(straying, key=lambda pair: -abs(pair[1]).max())[:_COLUMNS_OF_CLASSES]

    def of_crimp(self, at: int) -> list[tuple[str, float]]:
        known = [(name, z) for name, z in zip(self._names, self._z_scores[at], strict=True) if np.isfinite(z)]
        return sorted(known, key=lambda pair: -abs(pair[1]))[:_COLUMNS_OF_A_CRIMP]


def z_scores(scorecard: Scorecard) -> np.ndarray:
    """Of each scored crimp, by column. A column that does not vary on good crimps gives NaN."""
    crimps, teach = scorecard.crimps, scorecard.teach
    sums = np.zeros((crimps.setups.max() + 1, crimps.rows.shape[1]))
    np.add.at(sums, crimps.setups[teach], crimps.rows[teach])
    setups, rows = crimps.setups[scorecard.indices], crimps.rows[scorecard.indices]
    residuals = rows - sums[setups] / np.bincount(crimps.setups[teach])[setups, None]
    spread = _SPREAD_PER_MEDIAN * _medians(np.abs(residuals[~scorecard.bad]))
    return residuals / np.where(spread > _ROUNDING * np.abs(np.nan_to_num(rows)).max(axis=0), spread, np.nan)


def _medians(values: np.ndarray) -> np.ndarray:
    """Of each column's finite values; zero where it has none."""
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis=0), 0)

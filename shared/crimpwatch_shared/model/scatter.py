"""How the good crimps of one set-up scatter: the covariance of a model's features, learnt as they come."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from crimpwatch_shared.errors import InputError

# Training's scatter counts as so many crimps a feature for its pattern, and as so many in all for its size.
_PATTERN_CRIMPS, _SIZE_CRIMPS = 3, 8
# The scatter is a mean over at most so many crimps, of which a later set-up of the job inherits so many.
_MOST_CRIMPS, _KEPT_CRIMPS = 200, 32
# No crimp counts as lying further out than the usual distance and this, or than the median one of its batch.
_WINSOR_Z = 1.5
# This much of the scatter is taken from the steps between neighbours, and the rest from residuals. A level
# that is pulled or lags widens the residuals, and hardly the steps.
_STEP_SHARE = 0.75
_SHARES = np.array([_STEP_SHARE, 1 - _STEP_SHARE])


class Scatter:
    def __init__(self, prior: np.ndarray, noise: float, stored: Mapping[str, Any] | None = None) -> None:
        """`noise` is the least spread that is believed, in any direction."""
        self._prior, self._noise = prior, noise**2 * np.eye(len(prior))
        self._prior_precision = np.linalg.inv(prior + self._noise)
        self._noise_seen = float(np.vdot(self._prior_precision, self._noise))
        stored = stored or {}
        self._total = np.array(stored.get("total", np.zeros_like(prior)))
        self._crimps: float = stored.get("crimps", 0.0)
        if self._total.shape != prior.shape or not np.isfinite(self._total).all():
            raise InputError("The stored scatter is not that of this model's features. Leave it out.")
        self._latest = None if stored.get("latest") is None else np.array(stored["latest"])
        self._refresh()

    def add_teach_in(self, features: np.ndarray) -> None:
        if len(features) > 1:
            self._latest = features[-1]
            self._add(features - features.mean(axis=0), np.ones(len(features)), len(features) - 1)

    def add(self, features: np.ndarray, level: np.ndarray) -> None:
        before = np.concatenate(([level if self._latest is None else self._latest], features[:-1]))
        self._latest = features[-1]
        shares = _SHARES.repeat(len(features))
        self._add(
            np.concatenate(((features - before) / math.sqrt(2), features - level)), shares, len(features)
        )

    def as_dict(self, *, keep: bool = False) -> dict[str, Any]:
        share = min(1, _KEPT_CRIMPS / max(self._crimps, 1)) if keep else 1
        latest = None if keep or self._latest is None else self._latest.tolist()
        return {"total": (share * self._total).tolist(), "crimps": share * self._crimps, "latest": latest}

    def _add(self, residuals: np.ndarray, shares: np.ndarray, crimps: int) -> None:
        squares = np.vecdot(residuals.dot(self.precision), residuals)
        furthest = max(
            (math.sqrt(len(self._prior)) + _WINSOR_Z) ** 2, sorted(squares.tolist())[len(squares) // 2]
        )
        self._total += (residuals.T * (shares * furthest / np.maximum(squares, furthest))).dot(residuals)
        self._crimps += crimps
        if self._crimps > _MOST_CRIMPS:
            self._total *= _MOST_CRIMPS / self._crimps
            self._crimps = _MOST_CRIMPS
        self._refresh()

    def _refresh(self) -> None:
        seen = float(np.vdot(self._prior_precision, self._total)) + self._crimps * self._noise_seen
        size = (_SIZE_CRIMPS + seen / len(self._prior)) / (_SIZE_CRIMPS + self._crimps)
        weight = _PATTERN_CRIMPS * len(self._prior)
        covariance = (weight * size * self._prior + self._total) / (weight + self._crimps)
        self.precision = np.linalg.inv(covariance + self._noise)
        """The inverse of the covariance."""

"""What a model file holds beside its forest, and how that is spelt in the ONNX metadata."""

import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np

from crimpwatch_shared import trace
from crimpwatch_shared.inputs import Inputs, Kinds, Scaling
from crimpwatch_shared.limits import Calibration
from crimpwatch_shared.reference import Reference

FORMAT = 1
FORMAT_KEY = "crimpwatch.format"
SIGNAL = {
    "curve_points": trace.CURVE_POINTS,
    "widths_before": trace.WIDTHS_BEFORE,
    "widths_after": trace.WIDTHS_AFTER,
}


@dataclass(frozen=True, eq=False)
class Examples:
    """A few crimps, with what the trainer made of them against the stored reference."""

    crimps: np.ndarray
    features: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Contents:
    """Each field is one metadata entry, `crimpwatch.<name>`, in JSON."""

    signal: dict[str, float] | None
    """None for a model of a table."""
    measured: tuple[str, ...]
    """The features computed of a curve, or a table's columns."""
    candidates: tuple[str, ...]
    features: tuple[str, ...]
    """The candidates that the forest takes, in the order of its input."""
    classes: tuple[str, ...]
    """In the order of the forest's output."""
    good: str
    simulated: bool
    false_reject_rate: float
    calibration: Calibration
    reference: Reference
    scaling: Scaling
    inputs: Inputs
    kinds: Kinds
    training: dict[str, Any]
    examples: Examples

    def as_metadata(self) -> dict[str, str]:
        entries = {f"crimpwatch.{name}": _json(value) for name, value in vars(self).items()}
        return entries | {FORMAT_KEY: str(FORMAT)}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        return _built(cls, {f.name: json.loads(metadata[f"crimpwatch.{f.name}"]) for f in fields(cls)})


def _json(value: Any) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    # The shortest digits that give the same float32 take half the room of its float64 spelling.
    return (value.astype(str).astype(float) if value.dtype == np.float32 else value).tolist()


def _built(kind: Any, value: Any) -> Any:
    """`value`, read from JSON, as the type `kind`."""
    if value is None:
        return None
    for option in (kind, *typing.get_args(kind)):
        if isinstance(option, type) and is_dataclass(option):
            return option(**{f.name: _built(f.type, value[f.name]) for f in fields(option)})
    if kind is np.ndarray:
        return np.array(value) if value else np.empty(0, int)
    return tuple(value) if typing.get_origin(kind) is tuple else value

"""A model file, checked and ready to weigh crimps."""

import hashlib
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.inputs import DISTANCE
from crimpwatch_shared.limits import settled_vote
from crimpwatch_shared.model_format import FORMAT, FORMAT_KEY, SIGNAL, Contents
from crimpwatch_shared.reference import Comparison, Reference, prepare
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import UNKNOWN, Reason

LARGEST_BYTES = 64 * 2**20
_COPY_AGAIN = "Copy it again, or train it again."


@dataclass(frozen=True, eq=False, slots=True)
class Opinion:
    """What the model makes of one crimp."""

    vote: float
    """See `settled_vote`."""
    distance: float
    shares: np.ndarray
    gaps: np.ndarray
    place: np.ndarray


class Model:
    def __init__(self, data: bytes, session: Any, contents: Contents) -> None:
        self.data = data
        self.hash = hashlib.sha256(data).hexdigest()[:12]
        self.contents = contents
        self.simulated = contents.simulated
        self.columns = contents.measured if contents.signal is None else None
        self.classes, self.good, self.features = contents.classes, contents.good, contents.features
        self._session = session
        self._good = contents.classes.index(contents.good)
        self._selected = np.array([contents.candidates.index(name) for name in contents.features])
        self._distance = contents.candidates.index(DISTANCE)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with Path(path).open("rb") as file:
                data = file.read(LARGEST_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Give a model made by `crimpwatch train`.") from error
        return cls.from_bytes(data, str(path))

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the model") -> Self:
        """Open a model and replay its stored crimps, which catches a damaged file and a faulty runtime."""
        if len(data) > LARGEST_BYTES:
            raise InputError(
                f"{name}: over {LARGEST_BYTES >> 20} MB, so not a crimpwatch model. Check the name."
            )
        session = _session(data, name)
        try:
            metadata = session.get_modelmeta().custom_metadata_map
            _check_format(metadata.get(FORMAT_KEY), name)
            model = cls(data, session, Contents.from_metadata(metadata))
            sound = model.contents.signal in (None, SIGNAL) and model._replays()
        except InputError:
            raise
        except Exception as error:  # damaged metadata can trip anything, the runtime included
            raise InputError(f"{name}: its description is damaged. {_COPY_AGAIN}") from error
        if not sound:
            raise InputError(
                f"{name}: its stored crimps do not get their expected scores here. "
                "Copy it again; if that does not help, install another release of onnxruntime."
            )
        return model

    def reference(self) -> Reference:
        """A copy of the reference from training."""
        return replace(self.contents.reference)

    def weigh(self, seen: Comparison) -> Opinion:
        candidates, place = candidates_of(seen, self.contents)
        shares = self._vote(candidates.take(self._selected)[None])[0]
        knows_defects = self.contents.inputs.network is not None
        vote = float(settled_vote(1 - shares.item(self._good), candidates.item(-1))) if knows_defects else 0.0
        return Opinion(vote, candidates.item(self._distance), shares, candidates[: self._distance], place)

    def defect(self, opinion: Opinion) -> str:
        """The defect with the most votes among those that the crimp lies near; else `unknown`."""
        near = self.contents.kinds.near(opinion.place, opinion.gaps)
        if not len(near):
            return UNKNOWN
        best = near[opinion.shares[near].argmax()]
        return self.classes[best] if opinion.shares[best] > (1 - opinion.shares[self._good]) / 4 else UNKNOWN

    def describe(self) -> dict[str, Any]:
        contents = self.contents
        return {
            "format": FORMAT,
            "hash": self.hash,
            "bytes": len(self.data),
            "judges": "curves" if self.columns is None else "table",
            "simulated": self.simulated,
            "classes": list(self.classes),
            "good": self.good,
            "features": list(self.features),
            "candidates": list(contents.candidates),
            "columns": None if self.columns is None else list(self.columns),
            "false_reject_rate": contents.false_reject_rate,
            "supported_false_reject_rate": contents.calibration.supported_rate,
            "thresholds": asdict(contents.calibration.at(contents.false_reject_rate)),
            "signal": contents.signal,
            "training": contents.training,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.data,)

    def _vote(self, features: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"features": features.astype(np.float32)})[0]

    def _replays(self) -> bool:
        # The two halves are checked apart: a last digit that differs between processors may turn a tree.
        examples = self.contents.examples
        candidates = example_candidates(examples.crimps, self.contents)
        return np.allclose(candidates[:, self._selected], examples.features, 1e-3, 1e-3) and np.allclose(
            self._vote(examples.features), examples.shares, 0, 1e-5
        )


def candidates_of(seen: Comparison, contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    return contents.inputs.candidates(contents.scaling.gaps(seen.features, seen.level_features))


def example_candidates(crimps: np.ndarray, contents: Contents) -> np.ndarray:
    """The candidate inputs of stored crimps, along the whole signal path; zeros for one that is unfit."""
    rows = np.zeros((len(crimps), len(contents.candidates)))
    for row, values in zip(rows, crimps, strict=True):
        crimp = prepare(values if contents.signal is None else Stroke(values))
        if not isinstance(crimp, Reason):
            row[:] = candidates_of(contents.reference.compare(crimp, contents.measured), contents)[0]
    return rows


def _session(data: bytes, name: str) -> Any:
    # Left alone, the runtime reports its use to its maker over the network.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # an agent with no model never needs it

    options = onnxruntime.SessionOptions()
    # The default pool of threads spins on idle cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # the runtime's errors share no narrower base
        raise InputError(
            f"{name}: not a whole ONNX model that this runtime can open. {_COPY_AGAIN}"
        ) from error


def _check_format(version: str | None, name: str) -> None:
    if version is None:
        raise InputError(f"{name}: not a crimpwatch model, or cut short. Make one with `crimpwatch train`.")
    if int(version) > FORMAT:
        raise InputError(
            f"{name}: its format, {version}, is newer than this crimpwatch reads ({FORMAT}). Upgrade it."
        )

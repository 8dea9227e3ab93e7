"""From labelled crimps to a model file."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_limits

from crimpwatch_shared.inputs import DISTANCE, ODDS
from crimpwatch_shared.limits import DEFAULT_FALSE_REJECT_RATE, Calibration, checked_rate
from crimpwatch_shared.model import Model, example_candidates
from crimpwatch_shared.model_format import SIGNAL, Contents, Examples
from crimpwatch_shared.teach_in import TEACH_CRIMPS
from crimpwatch_trainer import choosing, derived, lessons
from crimpwatch_trainer.calibration import calibrate
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.export import to_onnx
from crimpwatch_trainer.forest import WeightedForest
from crimpwatch_trainer.replay import Replay, replay

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, its steps done and its steps in all."""

# With the description beside them, so many nodes keep a model under 1 MB.
_MOST_NODES = 15_000


@dataclass(frozen=True)
class TrainSettings:
    false_reject_rate: float = DEFAULT_FALSE_REJECT_RATE
    select: bool = True
    seed: int = 0
    quick: bool = False
    """A rougher model in a fraction of the time."""
    jobs: int = -1


@dataclass(frozen=True)
class _Effort:
    crimps: int
    rows: int
    folds: int
    network_steps: int
    iterations: int
    subsets: int
    trial_trees: int
    trees: int | str


_FULL = _Effort(24_000, 12_000, 5, 400, 100, 3, 50, "sweep")
_QUICK = _Effort(4_000, 4_000, 3, 200, 10, 1, 30, 50)


@dataclass(frozen=True, eq=False)
class Training:
    model: Model
    forest: WeightedForest
    candidates: tuple[str, ...]
    search_costs: tuple[float, ...]
    sweep: dict[int, float]
    notes: tuple[str, ...]
    """What the user should know of this model."""


def train(
    crimps: Crimps, settings: TrainSettings | None = None, progress: Progress | None = None
) -> Training:
    """Select features, grow the forest and set its limits. The same crimps and seed give the same file."""
    # The matrices are small: more threads would be slower, and would add in an order of their own.
    with threadpool_limits(1, "blas"):
        return _train(crimps, settings or TrainSettings(), progress or (lambda *_: None))


def _train(crimps: Crimps, settings: TrainSettings, progress: Progress) -> Training:
    rate, seed = checked_rate(settings.false_reject_rate), settings.seed
    effort = _QUICK if settings.quick else _FULL
    progress("features", 0, 2)
    seen = replay(crimps)
    scaling = lessons.scaling(seen, crimps.source)
    rows = lessons.lessons(seen, scaling, effort.crimps, effort.rows, effort.folds, seed)
    progress("features", 1, 2)
    tables = derived.candidates_by_fold(rows, effort.network_steps, seed)
    inputs = derived.fit_inputs(rows, np.ones(len(rows.gaps), bool), effort.network_steps, seed)
    candidates, held_out = inputs.candidates(rows.gaps)[0], derived.held_out(tables, rows)
    gaps = [f"{seen.measured[place]}_vs_reference" for place in scaling.varying]
    names = (*gaps, DISTANCE, ODDS)[: candidates.shape[1]]
    progress("features", 2, 2)

    notes = list(seen.notes)
    subset, votes, costs = np.array([names.index(DISTANCE)]), None, list[float]()
    if rows.good.all():
        notes.append("There are only good crimps, so the model rejects what is unlike them, as `unknown`.")
    else:
        best, costs = _choose(tables, held_out, rows, settings, effort, progress)
        subset, votes = best.subset, best.votes
    trees = 1 if votes is None else effort.trees
    progress("forest", 0, 1)
    forest = choosing.new_forest(trees, _MOST_NODES, seed, settings.jobs).fit(
        candidates[:, subset], rows.classes
    )
    progress("forest", 1, 1)

    calibration = _calibration(seen, rows, votes, held_out[:, names.index(DISTANCE)], rate)
    contents = Contents(
        signal=SIGNAL if seen.reference.curves else None,
        measured=seen.measured,
        candidates=names,
        features=tuple(names[place] for place in subset),
        classes=rows.names,
        good=seen.good_label,
        simulated=crimps.simulated,
        false_reject_rate=rate,
        calibration=calibration,
        reference=seen.reference,
        scaling=scaling,
        inputs=inputs,
        kinds=derived.fit_kinds(rows, inputs.whitening, seed),
        training={
            "crimpwatch": version("crimpwatch"),
            "crimps": dict(sorted(Counter(map(str, seen.labels)).items())),
            "presumed_good": 0 if crimps.presumed is None else int(crimps.presumed.sum()),
            "setups": len(seen.teach_ins),
            "selected": settings.select,
            "trees": len(forest.estimators_),
            "seed": seed,
        },
        examples=Examples(*np.empty((3, 0))),
    )
    if caveat := calibration.caveat(rate):
        notes.append(caveat)
    model = _exported(forest, contents, seen.examples, subset)
    return Training(model, forest, names, tuple(costs), forest.sweep_, tuple(notes))


def _choose(
    tables: dict[int, np.ndarray],
    candidates: np.ndarray,
    rows: lessons.Lessons,
    settings: TrainSettings,
    effort: _Effort,
    progress: Progress,
) -> tuple[choosing.Trial, list[float]]:
    """A subset that suits five neighbours may not suit a forest, so the forest picks among the best."""
    subsets, costs = [np.arange(candidates.shape[1])], list[float]()
    if settings.select:
        steps = itertools.count(1)
        subsets, costs = choosing.search(
            candidates,
            rows,
            effort.iterations,
            settings.seed,
            settings.jobs,
            lambda: progress("selection", next(steps), effort.iterations),
        )
    subsets, trials = subsets[: effort.subsets], []
    for subset in subsets:
        trials.append(
            choosing.try_subset(tables, subset, rows, effort.trial_trees, settings.seed, settings.jobs)
        )
        progress("held-out forests", len(trials), len(subsets))
    return min(trials, key=lambda trial: trial.loss), costs


def _calibration(
    seen: Replay, rows: lessons.Lessons, votes: np.ndarray | None, distances: np.ndarray, rate: float
) -> Calibration:
    # A teach-in's crimps lie nearer to their reference than any later crimp will.
    later = rows.good & ~seen.taught[rows.crimps]
    good = later if len(set(rows.crimps[later])) >= TEACH_CRIMPS else rows.good
    crimps, checks = rows.crimps[good], len(seen.reference.spread)
    votes = None if votes is None else votes[good]
    return calibrate(
        votes, distances[good], seen.strays[crimps], rows.weights(good), len(set(crimps)), checks, rate
    )


def _exported(forest: WeightedForest, contents: Contents, crimps: np.ndarray, subset: np.ndarray) -> Model:
    features = example_candidates(crimps, contents)[:, subset].astype(np.float32)
    contents = replace(contents, examples=Examples(crimps, features, forest.predict_proba(features)))
    return Model.from_bytes(to_onnx(forest, contents.as_metadata()), "the new model")

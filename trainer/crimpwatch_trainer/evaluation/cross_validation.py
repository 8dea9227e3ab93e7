"""Cross-validation. Every fold trains from nothing, without the runs or the jobs that it is scored on."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.compiled import thread_count
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.folds import deal, job_numbers, judge_held_out
from crimpwatch_trainer.evaluation.scorecard import FoldModel, Scorecard
from crimpwatch_trainer.evaluation.scoring import Mark, judgeable, mark, scorecard
from crimpwatch_trainer.training import Progress, TrainSettings, train
from crimpwatch_trainer.training.fingerprints import fingerprints
from crimpwatch_trainer.training.setups import runs_of

FOLDS = 5
# Shorter rows may well be equal by chance.
_FEWEST_COLUMNS_OF_A_COPY = 8
# For fewer crimps, starting processes takes longer than the folds do.
_CRIMPS_FOR_PROCESSES = 3_000

_Fold = tuple[FoldModel, dict[int, Mark]]


def evaluate(
    crimps: Crimps,
    settings: TrainSettings,
    *,
    folds: int = FOLDS,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Scorecard:
    """Judge every crimp with a model that never saw its run; where there are several jobs, its job.

    The folds run on `settings.cores` cores, or on the Dask cluster whose `scheduler` address is given.
    """
    if folds < 2:
        raise InputError(f"--folds must be at least 2, not {folds}.")
    crimps = crimps.conditioned()
    judged, notes = judgeable(crimps)
    jobs, labels = job_numbers(crimps), None if crimps.labels is None else crimps.labels[judged]
    units = runs_of(crimps) if jobs is None else jobs
    parts = [judged[part] for part in deal(labels, units[judged], folds, settings.seed)]
    if len(parts) < 2:
        cure = "Add more crimps" if crimps.groups is None else "Give --group a column with more values"
        raise InputError(f"{crimps.source}: too few runs of crimps to hold one out. {cure}.")

    report, models, marks = progress or (lambda *_: None), list[FoldModel](), dict[int, Mark]()
    report("held-out folds", 0, len(parts))
    for model, own in _folds(crimps, parts, settings, scheduler):
        models.append(model)
        marks |= own
        report("held-out folds", len(models), len(parts))
    if copies := _copies(crimps, parts):
        notes.append(
            f"Held-out crimps with an exact copy in their training data: {copies:,}. "
            "That flatters the figures: check that no file is given twice, and that exports do not overlap."
        )
    return scorecard(crimps, marks, settings.false_reject_rate, notes, tuple(models))


def _folds(
    crimps: Crimps, parts: list[np.ndarray], settings: TrainSettings, scheduler: str | None
) -> Iterator[_Fold]:
    processes = min(len(parts), thread_count(settings.cores))
    if scheduler is None and (processes == 1 or len(crimps) < _CRIMPS_FOR_PROCESSES):
        yield from (_fold(crimps, part, settings) for part in parts)
        return
    from joblib import Parallel, delayed

    from crimpwatch_trainer.evaluation.cluster import on_cluster

    tasks = (delayed(_fold)(crimps, part, replace(settings, cores=1)) for part in parts)
    with on_cluster(scheduler) if scheduler else nullcontext():
        yield from Parallel(-1 if scheduler else processes, return_as="generator", batch_size=1)(tasks)


def _fold(crimps: Crimps, held_out: np.ndarray, settings: TrainSettings) -> _Fold:
    unseen = np.isin(np.arange(len(crimps)), held_out)
    # A held-out job's teach-ins are not scored, but they may not train either.
    jobs = job_numbers(crimps)
    seen = ~unseen if jobs is None else ~np.isin(jobs, jobs[held_out])
    try:
        training = train(crimps.take(np.flatnonzero(seen)), settings)
    except InputError as error:
        raise InputError(f"With {len(held_out):,} of {len(crimps):,} crimps held out: {error}") from error
    model = training.model
    about = FoldModel(
        model.features, len(training.candidates), training.search_costs, training.sweep, model, held_out
    )
    return about, {
        index: mark(verdict) for index, verdict in judge_held_out(crimps, held_out, model) if unseen[index]
    }


def _copies(crimps: Crimps, parts: list[np.ndarray]) -> int:
    """How many held-out crimps stand again outside their fold."""
    if crimps.form.length < _FEWEST_COLUMNS_OF_A_COPY:
        return 0
    marks = np.array(fingerprints(crimps))
    return sum(int(np.isin(marks[part], np.delete(marks, part)).sum()) for part in parts)

"""Cross-validation. Every fold trains from nothing, without the runs or the jobs that it is scored on."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.compiled import thread_count
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.folds import deal, units_of
from crimpwatch_trainer.evaluation.scorecard import Scorecard
from crimpwatch_trainer.evaluation.scoring import Mark, find_teach_ins, judge_held_out, mark, scorecard
from crimpwatch_trainer.training import Progress, Training, TrainSettings, train
from crimpwatch_trainer.training.fingerprints import fingerprints

FOLDS = 5
# Shorter rows may well be equal by chance.
_FEWEST_COLUMNS_OF_A_COPY = 8
# For fewer crimps, starting processes takes longer than the folds do.
_CRIMPS_FOR_PROCESSES = 3_000

_Fold = tuple[Training, dict[int, Mark]]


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
    teach, judged, notes = find_teach_ins(crimps)
    labels, (_, units) = None if crimps.labels is None else crimps.labels[judged], units_of(crimps)
    parts = [judged[part] for part in deal(labels, units[judged], folds, settings.seed)]
    if len(parts) < 2:
        cure = "Add more crimps" if crimps.groups is None else "Give --group a column with more values"
        raise InputError(f"{crimps.source}: too few runs of crimps to hold one out. {cure}.")

    report, trainings, marks = progress or (lambda *_: None), list[Training](), dict[int, Mark]()
    report("held-out folds", 0, len(parts))
    for training, own in _folds(crimps, teach, parts, settings, scheduler):
        trainings.append(training)
        marks |= own
        report("held-out folds", len(trainings), len(parts))
    if copies := _copies(crimps, parts):
        notes.append(
            f"Held-out crimps with an exact copy in their training data: {copies:,}. "
            "That flatters the figures: check that no file is given twice, and that exports do not overlap."
        )
    card = scorecard(crimps, teach, marks, settings.false_reject_rate, notes)
    return replace(card, folds=parts, trainings=trainings)


def at_budget(card: Scorecard, budget: float) -> Scorecard:
    """With the outcomes that the folds' own models give at this budget, as when a job's is changed."""
    if budget == card.false_reject_rate:
        return card
    outcomes = np.full(len(card.crimps), "", object)
    for held_out, training in zip(card.folds, card.trainings, strict=True):
        for index, verdict in judge_held_out(card.crimps, card.teach, held_out, training.model, budget):
            outcomes[index] = verdict.outcome.value
    return replace(card, false_reject_rate=budget, outcomes=outcomes[card.indices])


def _folds(
    crimps: Crimps, teach: np.ndarray, parts: list[np.ndarray], settings: TrainSettings, scheduler: str | None
) -> Iterator[_Fold]:
    processes = min(len(parts), thread_count(settings.cores))
    if scheduler is None and (processes == 1 or len(crimps) < _CRIMPS_FOR_PROCESSES):
        yield from (_fold(crimps, teach, part, settings) for part in parts)
        return
    from joblib import Parallel, delayed

    from crimpwatch_trainer.evaluation.cluster import on_cluster

    tasks = (delayed(_fold)(crimps, teach, part, replace(settings, cores=1)) for part in parts)
    with on_cluster(scheduler) if scheduler else nullcontext():
        yield from Parallel(-1 if scheduler else processes, return_as="generator", batch_size=1)(tasks)


def _fold(crimps: Crimps, teach: np.ndarray, held_out: np.ndarray, settings: TrainSettings) -> _Fold:
    name, units = units_of(crimps)
    # A held-out job's teach-ins are not scored, but they may not train either.
    unseen = np.isin(units, units[held_out]) if name == "jobs" else held_out
    try:
        training = train(crimps.take(np.delete(np.arange(len(crimps)), unseen)), settings)
    except InputError as error:
        raise InputError(f"With {len(held_out):,} of {len(crimps):,} crimps held out: {error}") from error
    verdicts = judge_held_out(crimps, teach, held_out, training.model)
    return training, {index: mark(verdict) for index, verdict in verdicts}


def _copies(crimps: Crimps, parts: list[np.ndarray]) -> int:
    """How many held-out crimps stand again outside their fold."""
    if crimps.form.length < _FEWEST_COLUMNS_OF_A_COPY:
        return 0
    marks = np.array(fingerprints(crimps))
    return sum(int(np.isin(marks[part], np.delete(marks, part)).sum()) for part in parts)

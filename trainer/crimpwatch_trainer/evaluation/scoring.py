"""Judges held-out crimps after their set-ups' teach-ins, and makes the scorecard of their verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.model import Model
from crimpwatch_shared.verdict import UNKNOWN, Outcome, Verdict
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.scorecard import Scorecard
from crimpwatch_trainer.prediction import predict
from crimpwatch_trainer.training.setups import is_good, runs_of, taught_setups

Mark = tuple[str, str, float, str]
"""What is scored of a verdict: its outcome, defect, score and reasons."""


def mark(verdict: Verdict) -> Mark:
    defect = (verdict.defect or UNKNOWN) if verdict.outcome == Outcome.NOK else ""
    return verdict.outcome.value, defect, np.inf if verdict.score is None else verdict.score, verdict.why


def find_teach_ins(crimps: Crimps) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """True for the crimps that teach; the indices of their set-ups' other crimps; and notes on the rest."""
    setups, teach = list(taught_setups(crimps)), np.zeros(len(crimps), bool)
    teach[[index for setup in setups for index in setup.teach_in]] = True
    if not teach.any():
        raise InputError(
            f"{crimps.source}: no set-up has {TEACH_CRIMPS} good crimps that agree, as a teach-in needs. "
            "Add good crimps, or check --good and --setup."
        )
    notes = []
    if untaught := sum(len(setup.crimps) for setup in setups if not setup.reference):
        notes.append(
            f"Not scored, as their set-up has no {TEACH_CRIMPS} good crimps that agree: {untaught:,}."
        )
    if refused := sum(len(setup.refused) // TEACH_CRIMPS for setup in setups if setup.reference):
        notes.append(
            f"Teach-ins that a press would refuse, and that the next good crimps replace: {refused:,}."
        )
    return teach, np.flatnonzero(np.isin(crimps.setups, crimps.setups[teach]) & ~teach), notes


def judge_held_out(
    crimps: Crimps,
    teach: np.ndarray,
    held_out: np.ndarray,
    model: Model,
    false_reject_rate: float | None = None,
) -> Iterator[tuple[int, Verdict]]:
    """The index and the verdict of each held-out crimp.

    The crimps between the held-out runs are judged too, so that the reference follows drift as it would
    at the press. Left out, a day's slow drift arrives as one step and is rejected.
    """
    last = np.full(crimps.setups.max() + 1, -1)
    np.maximum.at(last, crimps.setups[held_out], held_out)
    between = ~teach & (np.arange(len(crimps)) <= last[crimps.setups])
    order = np.concatenate([np.flatnonzero(teach & (last[crimps.setups] >= 0)), np.flatnonzero(between)])
    order = order[np.argsort(crimps.setups[order], kind="stable")]  # A job's set-ups learn from one another.
    unlabelled = replace(crimps.take(order), labels=None, groups=None, presumed=None)
    verdicts = predict(unlabelled, model, teach=True, false_reject_rate=false_reject_rate)
    return compress(zip(order.tolist(), verdicts, strict=True), np.isin(order, held_out))


def scorecard(
    crimps: Crimps,
    teach: np.ndarray,
    marks: Mapping[int, Mark],
    false_reject_rate: float,
    notes: Sequence[str],
) -> Scorecard:
    """`marks` are by the crimps' indices. Those with no label are counted, and not scored."""
    indices = np.array(sorted(marks), int)
    labelled = np.ones(len(indices), bool) if crimps.labels is None else crimps.labels[indices] != ""
    if not labelled.any():
        raise InputError(f"{crimps.source}: no crimp after the teach-ins has a label. Label some more.")
    outcomes, defects, scores, reasons = np.array([marks[index] for index in indices], object).T

    own = []
    if crimps.labels is None:
        own.append("There are no labels, so every crimp is taken as good.")
    if not labelled.all():
        rejected = (outcomes[~labelled] != Outcome.OK).sum()
        own.append(f"Unlabelled and so not scored: {(~labelled).sum():,}, of which {rejected:,} rejected.")
    if crimps.presumed is not None and (presumed := (crimps.presumed & is_good(crimps))[indices].sum()):
        own.append(
            f"Presumed good, on a monitor's word alone: {presumed:,}. "
            "Whatever that monitor let through counts here as good."
        )
    return Scorecard(
        crimps=crimps,
        teach=teach,
        false_reject_rate=false_reject_rate,
        indices=indices[labelled],
        runs=runs_of(crimps)[indices[labelled]],
        outcomes=outcomes[labelled],
        defects=defects[labelled],
        scores=scores[labelled].astype(float),
        reasons=reasons[labelled],
        notes=(*own, *notes),
    )

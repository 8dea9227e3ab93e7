"""From the verdicts on held-out crimps to their scorecard."""

from collections.abc import Mapping, Sequence

import numpy as np

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.verdict import UNKNOWN, Outcome, Verdict
from crimpwatch_trainer.crimps import Crimps
from crimpwatch_trainer.evaluation.scorecard import FoldModel, Scorecard
from crimpwatch_trainer.training.setups import is_good, runs_of, taught_setups

Mark = tuple[str, str, float, str]
"""What is scored of a verdict: its outcome, defect, score and reasons."""


def mark(verdict: Verdict) -> Mark:
    return (
        verdict.outcome.value,
        (verdict.defect or UNKNOWN) if verdict.outcome == Outcome.NOK else "",
        np.inf if verdict.score is None else verdict.score,
        verdict.why,
    )


def judgeable(crimps: Crimps) -> tuple[np.ndarray, list[str]]:
    """The indices of the crimps that follow a teach-in, and notes on the others."""
    setups = list(taught_setups(crimps))
    later = [np.setdiff1d(setup.crimps, setup.teach_in) for setup in setups if setup.reference]
    if not later:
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
    return np.sort(np.concatenate(later)), notes


def scorecard(
    crimps: Crimps,
    marks: Mapping[int, Mark],
    false_reject_rate: float,
    notes: Sequence[str],
    models: tuple[FoldModel, ...] = (),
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
        false_reject_rate=false_reject_rate,
        indices=indices[labelled],
        runs=runs_of(crimps)[indices[labelled]],
        outcomes=outcomes[labelled],
        defects=defects[labelled],
        scores=scores[labelled].astype(float),
        reasons=reasons[labelled],
        models=models,
        notes=(*own, *notes),
    )

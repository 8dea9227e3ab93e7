"""Recorded crimps through the Judge."""

from collections.abc import Iterator

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.judge import Judge
from crimpwatch_shared.model import Model
from crimpwatch_shared.verdict import Verdict
from crimpwatch_trainer.crimps import Crimps


def predict(
    crimps: Crimps, model: Model | None, *, teach: bool, false_reject_rate: float | None = None
) -> Iterator[Verdict]:
    """A verdict on each crimp, in order.

    With `teach`, and always without a model, each set-up's first crimps are its teach-in. Otherwise each
    set-up starts from the model's reference.
    """
    rows = crimps.rows
    if model is not None and (model.columns is None) != (crimps.columns is None):
        wanted = (
            "curves. Leave out --table" if model.columns is None else "tables. Give it one with its columns"
        )
        raise InputError(f"{crimps.source}: the model judges {wanted}.")
    if model is not None and model.columns is not None and crimps.columns is not None:
        if missing := [name for name in model.columns if name not in crimps.columns]:
            raise InputError(
                f'{crimps.source}: the model needs a column "{missing[0]}". Add it, or train again.'
            )
        rows = rows[:, [crimps.columns.index(name) for name in model.columns]]

    judges: dict[int, Judge] = {}
    for setup, row in zip(crimps.setups.tolist(), rows, strict=True):
        if setup not in judges:
            judges[setup] = Judge(
                model, false_reject_rate, teach=teach or model is None, columns=crimps.columns
            )
        yield judges[setup](row)

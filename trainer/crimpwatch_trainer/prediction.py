"""Recorded crimps through the Judge."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice

from msgspec.structs import replace

from crimpwatch_shared.judge import Judge, JudgeSettings
from crimpwatch_shared.model import Model
from crimpwatch_shared.verdict import Notice, Verdict
from crimpwatch_trainer.crimps import Crimps


def predict(
    crimps: Crimps,
    model: Model | None,
    *,
    teach: bool,
    false_reject_rate: float | None = None,
    built_in: bool = True,
) -> Iterator[Verdict]:
    """A verdict on each crimp, in order.

    With `teach`, and always where no model has a reference of its own, each set-up's first crimps are its
    teach-in. Otherwise each set-up starts from the model's reference.
    """
    settings = JudgeSettings(false_reject_rate, built_in=built_in)
    return (verdict for _, verdict in judge_all(crimps, model, settings, teach=teach))


def judge_all(
    crimps: Crimps, model: Model | None, settings: JudgeSettings, *, teach: bool
) -> Iterator[tuple[str | None, Verdict]]:
    """Each verdict, after the hash of the model that guarded. A job keeps what its last set-up learnt."""
    teach = teach or model is None or model.reference is None
    judges: dict[int, Judge] = {}
    of_job: dict[str, list[Judge]] = defaultdict(list)
    peaks: list[float] = []
    form = model.form if model else crimps.form
    rows, start = iter(form.in_bulk(form.take(crimps.rows, crimps.columns, crimps.source))), 0
    for setup, same in groupby(crimps.setups.tolist()):
        count, earlier = len(list(same)), of_job["" if crimps.jobs is None else crimps.jobs[start]]
        if setup not in judges:
            learnt = earlier[-1].learnt() if earlier else None
            judges[setup] = Judge(
                model, teach=teach, columns=crimps.columns, settings=settings, learnt=learnt
            )
            earlier.append(judges[setup])
        judge, start = judges[setup], start + count
        guarding = judge.guard.model
        for verdict in judge.in_bulk(islice(rows, count)):
            if verdict.notices and verdict.notices[0].kind == "taught":
                guarding = judge.guard.model
                if judge.peak:
                    verdict = replace(verdict, notices=(*verdict.notices, *_doubts(judge, earlier[0], peaks)))
                    peaks.append(judge.peak)
            yield guarding, verdict


def _doubts(judge: Judge, first: Judge, peaks: list[float]) -> list[Notice]:
    """What a press would ask about before it goes on with this teach-in."""
    doubt = judge.doubt_force(peaks) or judge.compare(first.summary())
    return [Notice("teach_doubtful", f"Check this teach-in: {doubt.text}.", doubt)] if doubt else []

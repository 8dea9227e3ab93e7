"""The report's charts, as data URIs. No user's text is drawn: it stays in the HTML, which escapes it."""

import base64
import io
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter
from sklearn.metrics import roc_curve

from crimpwatch_shared.features import ZONES
from crimpwatch_trainer.evaluation.scorecard import Scorecard
from crimpwatch_trainer.report.curves import Overlay
from crimpwatch_trainer.training import Training

_GOOD, _BAD, _INK, _BAND = "#0b6fa4", "#c4410c", "#1f2933", "#b9c2cc"


def curves(found: Overlay, *, bad: bool) -> str:
    """The force above, and below it the difference from the reference, where a small defect shows."""
    figure = Figure(figsize=(4.0, 3.5), layout="constrained")
    force, difference = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    points = np.arange(len(found.level))
    alpha = max(0.3, len(found.curves) ** -0.5)
    for axes, zero, title in ((force, 0, "force"), (difference, found.level, "difference")):
        axes.fill_between(points, found.low - zero, found.high - zero, color=_BAND, linewidth=0)
        axes.plot((found.curves - zero).T, color=_BAD if bad else _GOOD, alpha=alpha, linewidth=0.9)
        axes.plot(found.level - zero, color=_INK, linewidth=0.8, linestyle="--")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylabel=title, xlim=(0, points[-1]))
        for first, _ in list(ZONES.values())[1:]:
            axes.axvline(first - 0.5, color=_BAND, linewidth=0.5)
        axes.tick_params(axis="x", length=0)
    names = ["\n" * (number % 2) + name for number, name in enumerate(ZONES)]  # on two lines, or they touch
    difference.set_xticks([sum(ends) / 2 for ends in ZONES.values()], names)
    return _uri(figure)


def trade_off(scorecard: Scorecard) -> str:
    figure, axes = _chart("false rejects", "escapes", width=6.4)
    false_rejects, caught, _ = roc_curve(
        scorecard.bad, np.nan_to_num(scorecard.scores)
    )  # It refuses infinity.
    axes.plot(false_rejects, 1 - caught, color=_GOOD, label="at other thresholds on the score")
    axes.axvline(scorecard.false_reject_rate, color=_INK, linestyle=":", label="ceiling asked for")
    across, up = scorecard.rates["false_rejects"], scorecard.rates["escapes"]
    x, y = across.count / across.total, up.count / up.total
    axes.plot([across.low, across.high], [y, y], [x, x], [up.low, up.high], color=_BAD)
    axes.plot(x, y, "o", color=_BAD, clip_on=False, label="as judged, with its intervals")
    axes.set_xscale("symlog", linthresh=0.001, linscale=0.5)
    axes.set(xlim=(0, 1), ylim=(0, None))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return _uri(figure)


def search(trainings: Sequence[Training]) -> str:
    figure, axes = _chart("iteration", "best cost so far")
    for fold in trainings:
        axes.plot(np.arange(len(fold.search_costs)) + 1, fold.search_costs, color=_GOOD, alpha=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _uri(figure)


def sweep(trainings: Sequence[Training]) -> str:
    figure, axes = _chart("trees", "out-of-bag accuracy")
    for fold in trainings:
        axes.plot(
            list(fold.forest.sweep),
            list(fold.forest.sweep.values()),
            "o-",
            color=_GOOD,
            alpha=0.7,
            markersize=3,
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.002))
    return _uri(figure)


def _chart(across: str, up: str, width: float = 5.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, 3.4), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.grid(color=_BAND, linewidth=0.4)
    return figure, axes


def _uri(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "crimpwatch"}):  # the same page for the same result
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

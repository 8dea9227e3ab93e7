"""The command lines' flags for a filter, and their progress bar. It loads little, to keep --help quick."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import click

VERDICTS = (
    *("ok", "nok", "undecided", "teach", "rejects", "challenges"),
    *("disagreements", "shadow_differs", "monitor_differs"),
)
"""An outcome, or a group: `rejects` are nok or undecided and no challenge, and `disagreements` are those of
any second opinion, a shadow's or another monitor's."""
FLAGS = {
    "job": ("NAME", "Only this job."),
    "order": ("ORDER", "Only this order."),
    "lot": ("LOT", "Only this lot, of wire or of terminals."),
    "part": ("ID", "Only this part, by the id that a PLC announced."),
    "label": ("LABEL", "Only crimps of this class, by their label or their challenge."),
    "verdict": ("VERDICT", f"One of {', '.join(VERDICTS)}."),
    "first_seq": ("N", "From this crimp on."),
    "last_seq": ("N", "Up to this crimp."),
    "since": ("TIME", 'A day or a time, as in "2027-01-04 06:00".'),
    "until": ("TIME", "Before this time, or to the end of this day."),
    "time_zone": ("NAME", "Of all times, as in Europe/Berlin. By default this computer's."),
}
"""By the name under which `Filter.parse` takes it, and a page sends it."""
UNSIFTED = tuple(name for name in FLAGS if name not in ("part", "label", "verdict"))
"""For figures such as a rate of stops, which crimps chosen by their part, verdict or label would falsify."""
ROWS_A_STEP = 500


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def filter_options(names: Iterable[str] = FLAGS) -> Callable[[Any], Any]:
    options = [click.option(flag(name), metavar=FLAGS[name][0], help=FLAGS[name][1]) for name in names]
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def progress_bar(lines: Iterable[str], total: int) -> Iterator[str]:
    """On a terminal only."""
    if not sys.stderr.isatty():
        yield from lines
        return
    with click.progressbar(lines, total, file=sys.stderr, update_min_steps=ROWS_A_STEP) as shown:
        yield from shown

"""`play`."""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crimpwatch_shared.errors import InputError
from crimpwatch_trainer.cli import console, flags

if TYPE_CHECKING:
    import numpy as np

    from crimpwatch_trainer.reading import DataOptions

_BATCH_S = 0.005
"""About as often as a converter delivers samples."""


@click.command()
@flags.data
@click.option("--rate", metavar="HZ", type=flags.POSITIVE, required=True, help="Samples a second to write.")
@click.option(
    "--stroke-ms", type=flags.POSITIVE, default=100, help="The length that each crimp is stretched to."
)
@click.option("--realtime", is_flag=True, help="One crimp a second, and not as fast as it is read.")
@click.option("--simulated", is_flag=True, help="The curves are simulated or rebuilt, and no column says so.")
@flags.data_options
@flags.seed
def play(
    data: tuple[Path, ...],
    rate: float,
    stroke_ms: float,
    realtime: bool,
    simulated: bool,
    options: "DataOptions",
    seed: int,
) -> None:
    """Play crimps as a sensor's stream, on stdout.

    The stream is little-endian float32, as `crimpwatch-edge run --source raw:-` reads it. The agent
    marks its verdicts on simulated crimps as simulated.
    """
    from crimpwatch_shared import playback
    from crimpwatch_trainer.reading import Purpose

    reading = console.read(data, options, Purpose.JUDGE)
    reading.crimps.form.require_strokes(reading.crimps.source)
    simulated |= reading.crimps.simulated
    chunks = playback.play(reading.crimps.rows, rate, stroke_ms, seed=seed, simulated=simulated)
    if sys.stdout.isatty():
        raise InputError(
            "the stream is binary. Pipe it into `crimpwatch-edge run --source raw:-`, or to a file."
        )
    console.note(reading.notes)
    for chunk in _paced(chunks, rate) if realtime else chunks:
        sys.stdout.buffer.write(chunk.astype("<f4").tobytes())
        sys.stdout.buffer.flush()


def _paced(chunks: Iterable["np.ndarray"], rate_hz: float) -> Iterator["np.ndarray"]:
    """Small batches, each when its last sample is due, as a converter delivers them."""
    size = max(1, round(rate_hz * _BATCH_S))
    due = time.monotonic()
    for chunk in chunks:
        for first in range(0, len(chunk), size):
            batch = chunk[first : first + size]
            due += len(batch) / rate_hz
            time.sleep(max(0, due - time.monotonic()))
            yield batch

"""What a shadow model, and a plant's many jobs, add to the agent's memory, processor time and latency."""

import base64
import json
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import latency, live
from benchmarks.figures import publish, table
from benchmarks.watching import cpu_seconds
from crimpwatch_edge.commands import control
from crimpwatch_edge.journal import Journal
from crimpwatch_edge.station import setups, storage
from crimpwatch_edge.station.state import FIRST_JOB, State
from crimpwatch_shared.judge import Judge
from tests.support.mosquitto import Mosquitto, free_port

RATE_HZ = 100_000
JOBS = 400
SETUPS_OF_A_JOB = 3
"""As many as a job keeps."""


def store_jobs(state_directory: Path, strokes: list, jobs: int) -> None:
    judge, state = Judge(), State()
    for stroke in strokes:
        judge(stroke)
    for number in range(jobs * SETUPS_OF_A_JOB):
        state = setups.begun(state.with_current(job=f"job {number % jobs}"))
        state = setups.ended(setups.approved(state, judge.summary(), judge.peak, False), judge.learnt())
    state = setups.begun(state.with_current(job=FIRST_JOB))
    state_directory.mkdir(parents=True)
    with Journal(state_directory, "press", outbox=False) as journal:
        journal.store(storage.changes(None, state))


def measure(folder: Path, strokes: list, flags: list, shadow: bytes | None, screen: str | None) -> list[str]:
    signal, ends = latency.stream(strokes, RATE_HZ)
    flags = [*flags, "--screen", screen] if screen else flags
    with live.agent(folder, RATE_HZ, *flags, module=live.__name__) as (agent, _):
        if screen:
            live.open_page(screen)
        live.teach(agent, folder, strokes, RATE_HZ)
        if shadow:
            load = {"action": "load", "model": base64.b64encode(shadow).decode(), "shadow": True}
            assert control.ask(folder / "state", load)["ok"]
        before = cpu_seconds(agent.pid)
        start = live.feed(agent, signal, RATE_HZ)
        share = (cpu_seconds(agent.pid) - before) / (time.monotonic() - start)
        memory = live.memory(agent)
        assert not shadow or control.ask(folder / "state", control.STATUS)["shadow"]["crimps"]
    pulses = json.loads((folder / "out").read_text())["pin"]
    if len(pulses) != len(ends):
        raise SystemExit(f"{len(ends)} strokes gave {len(pulses)} pulses.")
    delays_ms = np.percentile(1000 * (pulses - (start + ends)), [50, 99])
    return [*memory, f"{share:.1%}", *(f"{ms:.1f} ms" for ms in delays_ms)]


def main(quick: bool) -> str:
    count, lines = 12 if quick else 100, []
    with tempfile.TemporaryDirectory() as name, Mosquitto(folder := Path(name)) as broker:
        model, good = live.real_crimps(folder)
        strokes, shadow = list(islice(cycle(good), count)), model.read_bytes()
        cases = (
            ("the built-in model", 0, None, None),
            ("and a shadow", 0, shadow, None),
            (f"and {JOBS} taught jobs", JOBS, shadow, None),
            ("and the screen", JOBS, shadow, f"127.0.0.1:{free_port()}"),
        )
        for title, jobs, *extras in cases:
            store_jobs(folder / title / "state", good, jobs)
            lines.append([title, *measure(folder / title, strokes, ["--broker", broker.url], *extras)])
    header = ["agent with", *live.MEMORY_COLUMNS, "share of a core", "stroke's end to pin, median", "p99"]
    return table(header, lines) + (
        f"\n\nAfter a teach-in, {count} of Song and Kim's crimps at three a second and 100 kS/s, with mock "
        "pins and a broker. The shadow was trained on their file, and is loaded into the running agent. Each "
        f"taught job has {SETUPS_OF_A_JOB} approved set-ups. The screen has served its page."
    )


if __name__ == "__main__":
    publish(main)

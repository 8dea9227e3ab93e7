"""The share of a core that the whole agent takes to watch 100 kS/s, arriving in 256-sample batches."""

import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.figures import publish, table
from crimpwatch_shared import simulator
from crimpwatch_shared.trigger import Trigger

RATE_HZ = 100_000
BATCH = 256
WARM_UP_S = 6
"""Start-up and the teach-in are over by then."""


def sensor(seconds: int, *, crimping: bool, hum: float) -> np.ndarray:
    """Batches of a press that makes a crimp a second, or that stops after the warm-up."""
    signal = np.concatenate(list(islice(simulator.stream(RATE_HZ, defect_share=0), WARM_UP_S + seconds)))
    peak, after = signal.max(), signal[WARM_UP_S * RATE_HZ :]
    if not crimping:
        after[:] = np.random.default_rng(0).normal(0, 0.001 * peak, len(after))
    signal += hum * peak * np.sin(2 * np.pi * 50 * np.arange(len(signal)) / RATE_HZ)
    return signal[: len(signal) // BATCH * BATCH].astype("<f4").reshape(-1, BATCH)


def cpu_seconds(pid: int) -> float:
    """Of all a process's threads, from the scheduler's own count of nanoseconds."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def agent_share(batches: np.ndarray, crimps: int) -> float:
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryFile() as printed:
        command = [
            sys.executable,
            "-m",
            "crimpwatch_edge",
            "run",
            "--source",
            "raw:-",
            "--rate",
            str(RATE_HZ),
        ]
        with subprocess.Popen(
            [*command, "--state", state, "--print"], stdin=subprocess.PIPE, stdout=printed, bufsize=0
        ) as agent:
            start = time.monotonic()
            for number, batch in enumerate(batches):
                if number == WARM_UP_S * RATE_HZ // BATCH:
                    since, before = time.monotonic(), cpu_seconds(agent.pid)
                time.sleep(max(0, start + number * BATCH / RATE_HZ - time.monotonic()))
                agent.stdin.write(batch.tobytes())
            share = (cpu_seconds(agent.pid) - before) / (time.monotonic() - since)
        printed.seek(0)
        verdicts = len(printed.readlines())
    if agent.returncode or verdicts != crimps:
        raise SystemExit(
            f"The agent gave {verdicts} verdicts on {crimps} crimps, and exit {agent.returncode}."
        )
    return share


def trigger_share(batches: np.ndarray) -> float:
    trigger, start = Trigger(RATE_HZ), time.process_time()
    for batch in batches:
        trigger.feed(batch)
    return (time.process_time() - start) / (batches.size / RATE_HZ)


def main(quick: bool) -> str:
    seconds = 5 if quick else 25
    cases = [
        ("idle", False, 0.0),
        ("a crimp a second", True, 0.0),
        ("a crimp a second, hum at 2%", True, 0.02),
    ]

    lines = []
    for name, crimping, hum in cases:
        batches = sensor(seconds, crimping=crimping, hum=hum)
        whole = agent_share(batches, WARM_UP_S + crimping * seconds)
        lines.append((name, f"{whole:.2%}", f"{trigger_share(batches):.2%}"))
    return (
        table(("press", "whole agent", "trigger alone, unpaced"), lines)
        + f"\n\nShare of one core. A simulated sensor writes {BATCH} samples at a time to `crimpwatch-edge"
        f" run --source raw:-`, in real time at {RATE_HZ:,} samples a second. The CPU time of all the "
        f"agent's threads is taken over {seconds} s after the teach-in, with the journal on, and with no"
        " model, broker or screen."
    )


if __name__ == "__main__":
    publish(main)

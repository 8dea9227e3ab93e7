"""How long `crimpwatch train` takes and how much memory it needs, beside scikit-learn's forest."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import figures

COMMAND = Path(sys.executable).with_name("crimpwatch")
FITS = 20
TIMED_FITS = 5
TREES = 400


def run(*arguments):
    """The seconds and the peak resident megabytes of one command."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen([COMMAND, *map(str, arguments)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read().decode())
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def forest_seconds(data, fits):
    """The median fit of the stock forest on the curves' features, on every core and on one."""
    # Imported late: a child's peak memory starts at what this process holds when it forks.
    import numpy as np
    from sklearn.ensemble import RandomForestClassifier

    from crimpwatch_shared import features, trace
    from crimpwatch_trainer.reading import DataOptions, read_crimps

    crimps = read_crimps([data], DataOptions())
    traces = [trace.condition(stroke) for stroke in crimps.rows]
    fit = [place for place, found in enumerate(traces) if isinstance(found, trace.Trace)]
    width = np.median([traces[place].width for place in fit])
    X = features.compute(np.array([trace.align(traces[place], width) for place in fit]), [*features.FEATURES])

    def seconds(jobs, seed):
        start = time.perf_counter()
        RandomForestClassifier(TREES, n_jobs=jobs, random_state=seed).fit(X, crimps.labels[fit])
        return time.perf_counter() - start

    return [statistics.median(seconds(jobs, seed) for seed in range(fits)) for jobs in (-1, 1)]


def main(quick: bool) -> str:
    usual, large = (300, 600) if quick else (1_500, 100_000)

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "model.onnx"
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")

        def train(title, data):
            seconds, megabytes = run("train", data, "-o", model)
            rows.append(
                [title, f"{seconds:.1f} s", f"{megabytes:.0f} MB", f"{model.stat().st_size / 1e3:.0f} kB"]
            )
            return seconds

        for count in (usual, large):
            run("simulate", "-o", folder / f"{count}.csv", "--count", count)
        train(f"`train`, {usual:,} simulated curves, first run with compilation", folder / f"{usual}.csv")
        ours = train(f"`train`, {usual:,} simulated curves", folder / f"{usual}.csv")
        if (real := figures.DATA / "song" / "production-day.csv").exists() and not quick:
            train("`train`, 1,519 real curves (Song and Kim)", real)
        train(f"`train`, {large:,} simulated curves", folder / f"{large}.csv")
        helps = [run("--help") for _ in range(5)]
        rows.append(["`--help`", f"{statistics.median(s for s, _ in helps):.2f} s", "", ""])
        fits = forest_seconds(folder / f"{usual}.csv", 1 if quick else TIMED_FITS)

    for cores, seconds in zip(("every core", "one core"), fits, strict=True):
        rows.append([f"{FITS} fits of scikit-learn's forest, {cores}", f"{FITS * seconds:.1f} s", "", ""])
    return figures.table(["", "time", "peak memory", "model"], rows) + (
        f"\n\nTraining on {usual:,} curves takes as long as {ours / min(fits):.1f} fits of scikit-learn's "
        f"{TREES}-tree forest at its fastest, on the same curves' features. `train` is the command with "
        "default flags: start-up, reading, selection, export and the held-out summary. The forest's time is "
        f"{FITS} times its median fit, and that of `--help` a median of 5. `python -m benchmarks.training`"
    )


if __name__ == "__main__":
    figures.publish(main)

"""Whole commands and Python entry points beside release 0.1.0, on small and large inputs."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import release
from benchmarks.figures import DATA, ROOT, publish, table

SONAR, WAVEFORM = (str(DATA / "uci" / f"{name}.csv") for name in ("sonar", "waveform"))
SONG = str(DATA / "song" / "wire-24awg.csv")
HOFMANN = [str(DATA / "hofmann" / "wire-0.50.csv"), "--table", "--setup", "setup", "--group", "run"]
HOFMANN += ["--ignore", "monitor,crimp_id"]
# The versions take turns so often, so that a busy moment costs them alike. Their medians are compared.
HEADLINE_RUNS = 5

# Each version runs in a folder of its own, with the same curves. A command may use a model written above it.
HEADLINE = {
    "`select`, Sonar": ["select", SONAR],
    "`train`, 199 real curves": ["train", SONG, "-o", "song.onnx"],
    "`evaluate`, 1,200 curves": ["evaluate", "../1200.csv"],
    "`train`, 1,200 curves": ["train", "../1200.csv", "-o", "model.onnx"],
    "`predict`, 100,000 curves": ["predict", "../large.csv", "--model", "model.onnx", "-o", "verdicts.csv"],
}
OTHERS = {
    "`--help`": ["--help"],
    "`select`, Waveform": ["select", WAVEFORM],
    "`train`, a table of 1,222 real crimps": ["train", *HOFMANN, "-o", "table.onnx"],
    "`predict`, 199 real curves": ["predict", SONG, "--model", "song.onnx"],
    "`predict`, the same with no model": ["predict", SONG],
    "`inspect`, a model": ["inspect", "model.onnx"],
    "`inspect`, 199 real curves": ["inspect", SONG],
    "`inspect`, 100,000 curves": ["inspect", "../large.csv"],
    "`simulate`, 100 curves": ["simulate", "--count", "100", "-o", "made.csv"],
    "`simulate`, 10,000 curves": ["simulate", "--count", "10000", "-o", "made.csv"],
    "`play`, 199 real curves": ["play", SONG, "--rate", "10000"],
    "`play`, 1,200 curves at 100 kS/s": ["play", "../1200.csv", "--rate", "100000"],
}
NEW = {
    "`select -o`, Sonar": ["select", SONAR, "-o", "sonar.onnx"],
    "`select -o`, Waveform": ["select", WAVEFORM, "-o", "waveform.onnx"],
    "`predict`, Sonar with that file": ["predict", SONAR, "--model", "sonar.onnx"],
    "`predict`, Waveform with that file": ["predict", WAVEFORM, "--model", "waveform.onnx"],
    "`evaluate --report`, 199 real curves": ["evaluate", SONG, "--report", "report.html"],
    "`train`, 100,000 curves": ["train", "../large.csv", "-o", "large.onnx"],
}


class Version:
    def __init__(self, tree: Path, folder: Path) -> None:
        folder.mkdir()
        self.folder, self.environment = folder, release.environment(tree)

    def run(self, *arguments: str) -> float:
        command = [sys.executable, "-m", "crimpwatch_trainer.cli", *arguments]
        start = time.perf_counter()
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        if done.returncode:
            raise SystemExit(f"{self.folder.name}, {' '.join(arguments)}: {done.stderr.decode()}")
        return time.perf_counter() - start

    def entry_points(self) -> dict[str, float]:
        command = [sys.executable, ROOT / "benchmarks" / "entry_points.py"]
        # Not from benchmarks/, whose modules would hide others of their names.
        environment = self.environment | {"PYTHONSAFEPATH": "1"}
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=environment))


def compared(title: str, arguments: list[str], versions: list[Version], runs: int) -> list[str]:
    times = [[version.run(*arguments) for version in versions] for _ in range(runs)]
    print(title, times, file=sys.stderr)
    *before, now = map(statistics.median, zip(*times, strict=True))
    return line(title, before[0] if before else None, now)


def line(title: str, before: float | None, now: float) -> list[str]:
    def worded(seconds: float) -> str:
        return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"

    return [title, worded(before) if before else "", worded(now), f"{before / now:.1f}" if before else ""]


def main(quick: bool, headline: bool) -> str:
    with tempfile.TemporaryDirectory() as name:
        old, new = Version(release.released(), Path(name, "0.1.0")), Version(ROOT, Path(name, "now"))
        for file, count in (("1200.csv", 1_200), ("large.csv", 2_000 if quick else 100_000)):
            new.run("simulate", "--count", str(count), "--seed", str(count), "-o", f"../{file}")
        for version in (old, new):  # compiles the kernels, if they are not yet on disk
            version.run("select", SONAR)
        new.run(*NEW["`select -o`, Sonar"])

        runs = 1 if quick else HEADLINE_RUNS
        lines = [compared(title, command, [old, new], runs) for title, command in HEADLINE.items()]
        if not headline:
            lines += [compared(title, command, [old, new], 1) for title, command in OTHERS.items()]
            lines += [compared(title, command, [new], 1) for title, command in NEW.items()]
            before = old.entry_points()
            lines += [line(title, before[title], now) for title, now in new.entry_points().items()]
    return f"""\
{table(["", "0.1.0", "now", "times as fast"], lines)}

Wall time at default settings, with the files in the page cache and the kernels compiled. A command is a
whole process, start-up included. For the first {len(HEADLINE)} lines the versions take {HEADLINE_RUNS}
turns each, and the medians are given; the other commands are run once. The Python calls are the best of up
to three, after their imports. Release 0.1.0 is
commit {release.COMMIT} on the same libraries, and each version judges with models of its own. Real curves
are Song and Kim's wire-24awg.csv, the table is Hofmann et al.'s wire-0.50.csv, and all other curves are
simulated. With no model, 0.1.0 had only the reference."""


if __name__ == "__main__":
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--headline", action="store_true", help="only select, train, evaluate and predict")
    publish(main, options)

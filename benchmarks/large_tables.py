"""Selection on the dragonfly paper's largest shapes, generated so that the useful features are known."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.figures import publish, table
from crimpwatch_trainer.selection import DragonflySelector

USEFUL = 8


def five_classes(rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    y = random.integers(5, size=rows)
    X = random.standard_normal((rows, 36))
    useful = random.choice(36, USEFUL, replace=False)
    for column in useful:
        X[:, column] += 0.6 * random.permutation(5)[y]
    return X, y, useful


def rare_defects(rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    y = random.permutation(rows) < 0.07 * rows
    X = random.standard_normal((rows, 591))
    useful = random.choice(591, USEFUL, replace=False)
    X[:, useful] += np.outer(y, random.choice([-1.0, 1.0], USEFUL))
    X *= 10 ** random.uniform(-2, 3, 591)
    X[random.random(X.shape) < 0.05] = np.nan
    return X, y, useful


def measure(make, rows: int, seed: int, iterations: int) -> list[str]:
    X, y, useful = make(rows, np.random.default_rng(seed))
    start = time.perf_counter()
    found = DragonflySelector(iterations=iterations, random_state=seed).fit(X, y)
    seconds = time.perf_counter() - start
    hits = found.support_[useful].sum()
    return [
        f"{rows:,} x {X.shape[1]}, {make.__name__.replace('_', ' ')}",
        str(seed),
        f"{seconds:.1f} s",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB",
        f"{hits} of {USEFUL}",
        str(found.support_.sum() - hits),
    ]


def main(quick: bool) -> str:
    seeds, iterations = ((0,), 20) if quick else ((0, 1, 2), 100)
    shapes = [(rare_defects, 1567), (five_classes, 70_000), (five_classes, 700_000)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        lines = [
            pool.submit(measure, *shape, seed, iterations).result() for shape in shapes for seed in seeds
        ]
    return f"""\
{table(["table", "seed", "time", "peak memory", "useful features found", "others kept"], lines)}

Generated tables of normal noise, default settings. With five classes, a useful feature's class means
lie 0.6 standard deviations apart. With rare defects, 7% of the rows are shifted by one standard deviation
in each useful feature, and 5% of all cells are missing. Each fit is the first of a new process, whose
memory includes Python, the libraries and the float64 table."""


if __name__ == "__main__":
    publish(main)

"""How good the chosen subsets are: against plain DA at the paper's settings, then against other searches."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.figures import publish, table
from benchmarks.selection_tables import UCI, among_peers, load
from crimpwatch_trainer.selection import METHODS, DragonflySelector

SEEDS, RIVAL_SEEDS = 8, 5


def paper_settings(name: str, seeds: int, iterations: int) -> list[str]:
    X, y = load(name)
    row = [f"{name}, {X.shape[0]:,} x {X.shape[1]}"]
    for method in METHODS:
        selectors = [
            DragonflySelector(method, 60, iterations, random_state=seed, n_jobs=1) for seed in range(seeds)
        ]
        fits = Parallel(n_jobs=-1)(delayed(selector.fit)(X, y) for selector in selectors)
        row += [
            f"{np.mean([fit.cost_ for fit in fits]):.4f}",
            f"{np.mean([fit.support_.sum() for fit in fits]):.1f}",
        ]
    return row


def rivals(names: tuple[str, ...], seeds: int, iterations: int) -> str:
    lines = []
    for name, searches in among_peers("benchmarks.selection_rivals", seeds, iterations, *names).items():
        for title, trials in searches.items():
            cost, size, accuracy, calls = np.mean(trials, axis=0)
            spread = np.std(trials, axis=0, ddof=1)[2] / np.sqrt(seeds)
            lines.append(
                [name, title, f"{cost:.4f}", f"{size:.1f}", f"{accuracy:.3f} ± {spread:.3f}", f"{calls:,.0f}"]
            )
    return table(["table", "search", "cost", "features", "accuracy on unseen rows", "evaluations"], lines)


def main(quick: bool) -> str:
    names, seeds, rival_seeds, iterations = (UCI[:1], 2, 2, 10) if quick else (UCI, SEEDS, RIVAL_SEEDS, 100)

    header = ["table", "DA-PSBFS cost", "features", "DA cost", "features"]
    return f"""\
{table(header, [paper_settings(name, seeds, iterations) for name in names])}

Means of seeds 0 to {seeds - 1}, with population 60, {iterations} iterations
and leave-one-out 5-NN on all rows. The floating search adds evaluations to the swarm's,
so the next table evens them out.

{rivals(names, rival_seeds, iterations)}

Means of {rival_seeds} stratified splits, ± the standard error.
A search sees 70% of the rows, at most 500, and
minimises the leave-one-out cost; accuracy is scikit-learn's 5-NN on the other rows. Each search may
make as many evaluations as DA-PSBFS did, counting repeats and each of its estimates as one, and gets
exact costs from crimpwatch's kernel. Genetic is DEAP's `eaSimple`, particle swarm is niapy's, and floating
is mlxtend's sequential forward floating selection, which can finish early. The tables are from the UCI
Machine Learning Repository (CC BY 4.0), as prepared by Py_FS."""


if __name__ == "__main__":
    publish(main)

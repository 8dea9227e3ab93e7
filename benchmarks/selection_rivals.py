"""DA-PSBFS against other searches, inside .venv-peers. All use crimpwatch's exact cost function.

Prints one line of JSON: for each search, the cost, size, unseen accuracy and evaluations of each seed.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from joblib import Parallel, delayed
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.rivals import POPULATION, RIVALS, BudgetSpent, Objective
from benchmarks.selection_tables import MAX_ROWS, load
from crimpwatch_trainer.selection import SearchSettings, rows, select_features
from crimpwatch_trainer.selection.cost import Cost


def trial(name, seed, iterations):
    X, y = load(name)
    unseen, seen = rows.split(y, None, max(0.3, 1 - MAX_ROWS / len(y)), False, np.random.default_rng(seed))
    unseen_values, values = rows.scale(X[unseen], X[seen])

    def dragonflies(method, iterations):
        settings = SearchSettings(method, POPULATION, iterations, balanced=False)
        found = select_features(values, y[seen], settings, seed=seed, cores=1)
        return found.support, found.cost, found.evaluations

    results = {"DA-PSBFS": dragonflies("da-psbfs", iterations)}
    budget = results["DA-PSBFS"][2]
    results["DA"] = dragonflies("da", -(-budget // POPULATION))
    table = rows.lay_out(values, y[seen], np.arange(len(values)), balanced=False)
    cost = Cost(table, table, X.shape[1], ThreadPoolExecutor(1), threads=1)
    for title, search in RIVALS.items():
        objective = Objective(cost, values, budget)
        with suppress(BudgetSpent):
            search(objective, seed)
        results[title] = objective.best, objective.least, objective.calls
    everything = np.ones(X.shape[1], bool)
    results["all features"] = everything, cost(everything), 1

    def accuracy(subset):
        return (
            KNeighborsClassifier(5).fit(values[:, subset], y[seen]).score(unseen_values[:, subset], y[unseen])
        )

    return {
        title: [least, int(subset.sum()), accuracy(subset), calls]
        for title, (subset, least, calls) in results.items()
    }


def main(iterations, seeds, *names):
    jobs = [(name, seed) for name in names for seed in range(int(seeds))]
    trials = Parallel(n_jobs=-1)(delayed(trial)(name, seed, int(iterations)) for name, seed in jobs)
    results = {name: {} for name in names}
    for (name, _), figures in zip(jobs, trials, strict=True):
        for title, values in figures.items():
            results[name].setdefault(title, []).append(values)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

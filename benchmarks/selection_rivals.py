"""DA-PSBFS against other searches, inside .venv-peers. All use crimpwatch's exact cost function.

Prints one line of JSON: for each search, the cost, size, unseen accuracy and evaluations of each seed.
"""

import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from deap import algorithms, base, tools
from joblib import Parallel, delayed
from mlxtend.feature_selection import SequentialFeatureSelector
from niapy.algorithms.basic import ParticleSwarmAlgorithm
from niapy.problems import Problem
from niapy.task import Task
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.selection_tables import load
from crimpwatch_trainer.selection import DragonflySelector, rows
from crimpwatch_trainer.selection.cost import Cost

POPULATION = 60
# The others score every subset on every row, which would take them hours on all of Waveform.
MAX_ROWS = 500


class BudgetSpent(Exception):
    pass


class Objective(Problem):
    """The leave-one-out cost, for a limited number of calls."""

    def __init__(self, values, classes, budget):
        super().__init__(values.shape[1], 0, 1)
        table = rows.lay_out(values, classes, np.arange(len(values)), balanced=False)
        self.cost = Cost(table, table, self.dimension, ThreadPoolExecutor(1), threads=1)
        self.budget, self.calls = budget, 0

    def _evaluate(self, place):
        if self.calls == self.budget:
            raise BudgetSpent
        self.calls += 1
        subset = place > 0.5
        return self.cost(subset) if subset.any() else 1.0

    def result(self):
        best = min(self.cost.scored, key=self.cost.scored.get)
        return np.frombuffer(best, bool), self.cost.scored[best], self.calls


class Fitness(base.Fitness):
    weights = (-1.0,)


class Genes(bytearray):
    def __init__(self, genes):
        super().__init__(genes)
        self.fitness = Fitness(genes.fitness.values if isinstance(genes, Genes) else ())


def genetic(objective, seed):
    """DEAP's simple genetic algorithm with the textbook's operators: one gene mutates on average."""
    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("clone", Genes)
    toolbox.register("evaluate", lambda genes: (objective.evaluate(np.array(genes)),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / objective.dimension)
    population = [Genes(random.choices((0, 1), k=objective.dimension)) for _ in range(POPULATION)]
    with suppress(BudgetSpent):
        algorithms.eaSimple(population, toolbox, cxpb=0.8, mutpb=1.0, ngen=objective.budget, verbose=False)


def particles(objective, seed):
    ParticleSwarmAlgorithm(POPULATION, seed=seed).run(Task(objective, max_evals=objective.budget))


def floating(objective, seed):
    """mlxtend's forward floating search. Each column holds its own number, to tell the scorer which it is."""
    numbers = np.tile(np.arange(objective.dimension), (2, 1))

    def score(_, columns, __):
        place = np.zeros(objective.dimension)
        place[columns[0]] = 1
        return -objective.evaluate(place)

    search = SequentialFeatureSelector(
        DummyClassifier(), k_features="best", floating=True, scoring=score, cv=0
    )
    with suppress(BudgetSpent):
        search.fit(numbers, np.arange(2))


def trial(name, seed, iterations):
    X, y = load(name)
    unseen, seen = rows.split(y, None, max(0.3, 1 - MAX_ROWS / len(y)), False, np.random.default_rng(seed))
    unseen_values, values = rows.scale(X[unseen], X[seen])

    def dragonflies(method, iterations):
        found = DragonflySelector(method, POPULATION, iterations, balanced=False, random_state=seed, n_jobs=1)
        return found.fit(values, y[seen]).support_, found.cost_, found.n_evaluations_

    results = {"DA-PSBFS": dragonflies("da-psbfs", iterations)}
    budget = results["DA-PSBFS"][2]
    results["DA"] = dragonflies("da", -(-budget // POPULATION))
    for title, search in {"genetic": genetic, "particle swarm": particles, "floating": floating}.items():
        objective = Objective(values, y[seen], budget)
        search(objective, seed)
        results[title] = objective.result()
    everything = np.ones(X.shape[1], bool)
    results["all features"] = everything, objective.cost(everything), 1

    def accuracy(subset):
        return (
            KNeighborsClassifier(5).fit(values[:, subset], y[seen]).score(unseen_values[:, subset], y[unseen])
        )

    return {
        title: [cost, int(subset.sum()), accuracy(subset), calls]
        for title, (subset, cost, calls) in results.items()
    }


def main(seeds, iterations, *names):
    jobs = [(name, seed) for name in names for seed in range(int(seeds))]
    trials = Parallel(n_jobs=-1)(delayed(trial)(name, seed, int(iterations)) for name, seed in jobs)
    results = {name: {} for name in names}
    for (name, _), figures in zip(jobs, trials, strict=True):
        for title, values in figures.items():
            results[name].setdefault(title, []).append(values)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])

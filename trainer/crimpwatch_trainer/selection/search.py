"""The search: the swarm flies, and more and more often the floating search refines its food."""

from collections.abc import Iterator

import numpy as np

from crimpwatch_trainer.selection.cost import Cost
from crimpwatch_trainer.selection.floating import FloatingSearch
from crimpwatch_trainer.selection.swarm import Swarm


def search(
    cost: Cost, population: int, iterations: int, limit: int, refine: bool, random: np.random.Generator
) -> Iterator[float]:
    """Yield the least cost after each iteration. The subsets are left in `cost.scored`."""
    swarm = Swarm(population, cost.features, limit, random)
    floating = FloatingSearch(cost, limit, random)
    food = enemy = swarm.subsets[0]
    food_cost = enemy_cost = cost(food)
    for iteration in range(1, iterations + 1):
        if refine:
            finishers, worst, worst_cost = cost.race(swarm.subsets, food)
            found = [(subset, cost.scored[subset.tobytes()]) for subset in finishers]
        else:
            costs = cost.of_each(swarm.subsets)
            worst, worst_cost = swarm.subsets[costs.argmax()], costs.max()
            found = [(swarm.subsets[costs.argmin()], costs.min())]
        food, food_cost = min([(food, food_cost), *found], key=lambda pair: pair[1])
        if worst_cost > enemy_cost:
            enemy, enemy_cost = worst, worst_cost

        if refine and random.random() > 1 - iteration / iterations:
            refined, refined_cost = floating.refine(food)
            if refined_cost < food_cost:
                food, food_cost = refined, refined_cost
        yield food_cost
        swarm.fly(food, enemy, iteration / iterations)

"""Feature selection by DA-PSBFS: a dragonfly swarm whose best subset a floating search refines."""

from crimpwatch_trainer.selection.selector import METHODS, DragonflySelector

__all__ = ["METHODS", "DragonflySelector"]

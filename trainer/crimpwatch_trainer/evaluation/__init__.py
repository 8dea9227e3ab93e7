"""Escapes and false rejects on crimps that a model never saw, judged by the press's own Judge."""

from crimpwatch_trainer.evaluation.comparison import Comparison, compare
from crimpwatch_trainer.evaluation.cross_validation import evaluate
from crimpwatch_trainer.evaluation.scorecard import Scorecard
from crimpwatch_trainer.evaluation.summary import Summary, summarise

__all__ = ["Comparison", "Scorecard", "Summary", "compare", "evaluate", "summarise"]

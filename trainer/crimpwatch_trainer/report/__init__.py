"""One self-contained HTML page on an evaluation, for a quality engineer."""

from crimpwatch_trainer.report.page import write_report

__all__ = ["write_report"]

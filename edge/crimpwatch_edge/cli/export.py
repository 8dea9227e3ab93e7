"""`crimpwatch-edge export`. Its filters are those of the screen's history."""

from pathlib import Path
from typing import Any

import click

from crimpwatch_edge.cli.options import FILE, state_directory, where
from crimpwatch_shared.errors import InputError


@click.command()
@where
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE.csv")
@click.option("--verdicts", is_flag=True, help="Verdicts for a spreadsheet, in place of curves to train on.")
@click.option("--events", is_flag=True, help="Events for a spreadsheet: who changed what, and when.")
@click.option("--job", metavar="NAME", help="Only this job.")
@click.option("--order", metavar="ORDER", help="Only this order.")
@click.option("--lot", metavar="LOT", help="Only this lot, of wire or of terminals.")
@click.option("--label", metavar="LABEL", help="Only crimps that a person gave this class.")
@click.option(
    "--verdict", metavar="VERDICT", help="ok, nok, undecided, teach, rejects, challenges or disagreements."
)
@click.option("--first-seq", metavar="N", help="From this crimp on.")
@click.option("--last-seq", metavar="N", help="Up to this crimp.")
@click.option("--since", metavar="TIME", help='A day or a time, as in "2027-01-04 06:00".')
@click.option("--until", metavar="TIME", help="Before this time, or to the end of this day.")
@click.option(
    "--time-zone", metavar="NAME", help="Of all times, as in Europe/Berlin. By default this computer's."
)
def export(
    output: Path, verdicts: bool, events: bool, state: Path | None, path: Path | None, **filters: Any
) -> None:
    """Write the journal's curves and labels, ready to train on. The agent need not run."""
    from crimpwatch_edge.journal.export import export_curves, export_events, export_verdicts
    from crimpwatch_edge.journal.search import Search

    if verdicts and events:
        raise InputError("A file holds either verdicts or events. Give one of --verdicts and --events.")
    write = export_verdicts if verdicts else export_events if events else export_curves
    given = Search(**{name: text for name, text in filters.items() if text})
    click.echo(write(state_directory(state, path), output, given), err=True)

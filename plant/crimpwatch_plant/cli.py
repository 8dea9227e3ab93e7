"""`crimpwatch-plant`: parses, calls and prints. Imports wait for their command, to keep --help quick."""

import gc
import logging
import os
import re
import signal
import sys
import threading
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from crimpwatch_plant.report import CHOICES
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.number_options import WholeNumber
from crimpwatch_shared.record.options import filter_options, progress_bar
from crimpwatch_shared.words import fault_of
from crimpwatch_shared.words.catalogue import for_terminal, languages

FILE = click.Path(path_type=Path, readable=False)
PIN_VARIABLE = "CRIMPWATCH_PIN"
EXTRA = ("jinja2", "pg8000", "sqlalchemy")
AWAITED = {
    "press": "it is off, and catches up when it is back.",
    "commands": "its commands are off. Set commands = true under [broker] there, and it catches up.",
    "upgrade": "it runs release 0.1.0. Upgrade it, and it catches up.",
    "answer": "no answer yet.",
    "retry": "turned away, and will be sent again:",
}

_database_option = partial(
    click.option,
    "--database",
    "address",
    envvar="CRIMPWATCH_DATABASE",
    show_envvar=True,
    metavar="PATH|URL",
    help="A SQLite file, or postgresql://USER@HOST:PORT/NAME.",
)
database_option = _database_option(default="record.sqlite", show_default=True)
station_option = click.option(
    "--station", "stations", multiple=True, metavar="NAME", help="Only this press. May be repeated."
)


def _name(given: str) -> str:
    """A press drops the spaces around a name. What is not UTF-8 text, neither a database nor MQTT takes."""
    if not (given.strip() and given.isprintable()):
        raise click.BadParameter("it is empty, or is not text")
    return given.strip()


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            click.echo(f"crimpwatch-plant: {for_terminal(fault_of(error))}", err=True)
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crimpwatch")
def main() -> None:
    """Keep the record of all presses, show them on one page, report on it, and roll models out."""
    if not all(map(find_spec, EXTRA)):
        raise InputError("It needs the plant's libraries. Install crimpwatch with its extra [plant].")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a pool of threads would only take memory
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")


@main.command()
@click.option("--broker", "url", required=True, metavar="mqtt://HOST:PORT", help="Or mqtts:// for TLS.")
@_database_option(required=True)  # a default would begin a second record, if started in another folder
@click.option("--listen", metavar="HOST:PORT", help="Serve the supervisor's page.")
@click.option("--username", metavar="NAME", help="At the broker. Its password is CRIMPWATCH_MQTT_PASSWORD.")
@click.option("--password-file", type=FILE, help="Holds that password instead.")
@click.option("--ca-file", type=FILE, help="The authority that signed the broker's certificate.")
@click.option("--cert-file", type=FILE, help="This client's certificate, if the broker asks for one.")
@click.option("--key-file", type=FILE, help="That certificate's key.")
@click.option("--protocol", type=click.Choice(["5", "3.1.1"]), default="5", help="MQTT's version.")
@click.option(
    "--client-id", type=_name, metavar="NAME", help="Names the broker's session. Each record needs its own."
)
@click.option(
    "--user",
    type=_name,
    metavar="NAME",
    help=f"The presses' engineer for roll-outs. The PIN is {PIN_VARIABLE}.",
)
@click.option("--page-password-file", type=FILE, help="Or CRIMPWATCH_SCREEN_PASSWORD. Needed off loopback.")
@click.option("--page-cert-file", type=FILE, help="Serve the page over TLS, with this certificate.")
@click.option("--page-key-file", type=FILE, help="That certificate's key.")
@click.option("--page-host", "page_hosts", multiple=True, metavar="NAME", help="Another name of the page.")
@click.option("--language", "page_language", type=click.Choice(["auto", *languages()]), default="auto")
def serve(address: str, listen: str | None, client_id: str | None, user: str | None, **flags: Any) -> None:
    """Record every press's messages until stopped, and deliver roll-outs."""
    from crimpwatch_plant.page.server import serving_page
    from crimpwatch_plant.record.opening import open_record
    from crimpwatch_plant.recorder.loop import CLIENT_ID, Recorder
    from crimpwatch_shared.mqtt.settings import BrokerSettings
    from crimpwatch_shared.passwords import PIN_PATTERN, read_password
    from crimpwatch_shared.web.settings import PageSettings

    of_page = {
        name.removeprefix("page_"): flags.pop(name) for name in list(flags) if name.startswith("page_")
    }
    page, broker = PageSettings(listen, **of_page), BrokerSettings(**flags)
    page.check()
    broker.address()
    pin = read_password(None, PIN_VARIABLE)
    if user and not re.match(PIN_PATTERN, pin or ""):
        raise InputError(f"--user needs that user's PIN, of 4 to 12 digits. Put it in {PIN_VARIABLE}.")
    signature = {"user": user, "pin": pin} if user and pin else {}

    with open_record(address, create=True) as database, ExitStack() as stack:
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        gc.freeze()  # The collection after each report need not look at all that was imported.
        if listen:
            logging.info("page at %s", stack.enter_context(serving_page(page, database)))
        Recorder(database, broker, client_id or CLIENT_ID, signature).run(stop)


@main.command()
@database_option
@filter_options(CHOICES)
@station_option
@click.option("--tool", metavar="NAME", help="Only this applicator, as the recipe or the context names it.")
@click.option("--shift", metavar="ID", help="A process shift's suspect crimps, by its event's id.")
@click.option("--language", type=click.Choice(list(languages())), default="en")
@click.option(
    "-o", "--output", type=FILE, metavar="FILE", help="FILE.html to print, or FILE.csv for each crimp."
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def report(address: str, language: str, output: Path | None, as_json: bool, **typed: Any) -> None:
    """Report on an order, a job, a lot, a part, a press, a tool or a process shift, across presses."""
    from crimpwatch_plant.record.opening import open_record
    from crimpwatch_plant.report.content import gather
    from crimpwatch_plant.report.output import to_json, write_report
    from crimpwatch_shared.record.filter import Filter
    from crimpwatch_shared.report.locale import Locale
    from crimpwatch_shared.times import time_zone

    if not (output or as_json):
        raise InputError("Say where the report goes: -o FILE.html, -o FILE.csv or --json.")
    locale = Locale(language, time_zone(typed["time_zone"]))
    scope = Filter.parse(typed)
    with open_record(address) as database:
        if output:
            written = write_report(database, scope, output, locale, progress_bar)
            said = [*written.summary(locale), f"{output}: {written.crimps:,} crimps."]
            click.echo("\n".join(said), err=True)
        if as_json:
            click.echo(to_json(gather(database, scope, locale=locale)))


@main.command()
@database_option
@filter_options()
@station_option
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE.csv")
@click.option("--verdicts", is_flag=True, help="Verdicts for a spreadsheet, in place of curves to train on.")
def export(address: str, output: Path, verdicts: bool, **typed: Any) -> None:
    """Write the plant's curves and labels, for `crimpwatch train`."""
    from crimpwatch_plant.export import export_curves, export_verdicts
    from crimpwatch_plant.record.opening import open_record
    from crimpwatch_shared.record.filter import Filter
    from crimpwatch_shared.times import time_zone

    wanted, zone = Filter.parse(typed), time_zone(typed["time_zone"])
    with open_record(address) as database:
        if verdicts:
            summary = export_verdicts(database, output, wanted, zone, progress_bar)
        else:
            summary = export_curves(database, output, wanted, progress_bar)
    click.echo(summary, err=True)


@main.command("roll-out")
@click.argument("file", type=FILE, required=False, metavar="[MODEL.onnx|RECIPES.csv]")
@database_option
@click.option(
    "--job", type=_name, metavar="NAME", help="The model's job; by default each job that has none of its own."
)
@click.option("--shadow", is_flag=True, help="The model judges beside the job's own, and decides nothing.")
@click.option("--station", "to", multiple=True, metavar="NAME", help="Only to this press. May be repeated.")
@click.option("--anyway", is_flag=True, help="Even a new job, an unproven model, or changed verdicts.")
@click.option("--back", is_flag=True, help="Take back the latest roll-out of a model, or that of --job.")
@click.option("--cancel", is_flag=True, help="Stop all that presses have yet to take.")
@click.option("--wait", type=WholeNumber(0), default=60, metavar="S", help="For the answers.")
def roll_out(
    file: Path | None, address: str, job: str | None, back: bool, cancel: bool, wait: int, **how: Any
) -> None:
    """Send a model or the recipes to the presses, and show each one's answer.

    The presses need commands = true under [broker]. `serve` delivers, so it must run, with a login that may
    send commands. A press that is off catches up later. With no file, shows what they should have.
    """
    from crimpwatch_plant.record.opening import open_record
    from crimpwatch_plant.roll_out import plan
    from crimpwatch_plant.roll_out.progress import await_answers

    is_model = file is not None and file.suffix.lower() == ".onnx"
    given = {
        "--job": job is not None,
        "--shadow": how["shadow"],
        "--station": how["to"],
        "--anyway": how["anyway"],
        "--back": back,
        "--cancel": cancel,
    }
    of_file = ("--job", "--shadow", "--station", "--anyway") if is_model else ("--station", "--anyway")
    fitting = of_file if file else ("--back", "--job") if back else ("--cancel",)
    if unfit := [flag for flag, value in given.items() if value and flag not in fitting]:
        raise InputError(f"{unfit[0]} does not go with the rest of this command. See roll-out --help.")

    with open_record(address) as database:
        number = None
        if file and is_model:
            number = plan.roll_out_model(database, file, job, **how)
        elif file:
            number = plan.roll_out_recipes(database, file, anyway=how["anyway"], to=how["to"])
        elif back:
            number = plan.take_back(database, job)
        elif cancel:
            click.echo(f"Deliveries cancelled: {plan.cancel(database)}.")
        found, recording = await_answers(database, number, wait if number else 0)

    for progress in found:
        click.echo(f"Roll-out {progress.number}: {progress.change}")
        width = max((len(answer.station) for answer in progress.answers), default=0)
        for answer in progress.answers:
            text = f"{AWAITED.get(answer.awaits or '', '')} {answer.text}".strip()
            state = "changed" if answer.changed else answer.state
            if answer.changed:
                text = f"at the press since, to {answer.has or 'none'}. Roll out again to undo that."
            click.echo(f"  {answer.station:{width}}  {state:9}  {text}".rstrip())
    if not found:
        click.echo("Nothing has been rolled out yet.")
    elif not recording:
        click.echo("`crimpwatch-plant serve` is not connected. It delivers what waits when it is.", err=True)
    elif any(answer.awaits == "retry" for progress in found for answer in progress.answers):
        click.echo(
            "`serve` needs a --username that may send commands, and for presses that have users an "
            f"engineer's --user and {PIN_VARIABLE}. Start it with those, and the presses catch up.",
            err=True,
        )
    if number and not (recording and found[0].went_well):
        sys.exit(1)


@main.command()
@click.argument("station")
@database_option
def retire(station: str, address: str) -> None:
    """Take a press off the page and out of roll-outs, until it is heard again."""
    from crimpwatch_plant.record import stations
    from crimpwatch_plant.record.opening import open_record

    with open_record(address) as database:
        stations.retire(database, station)
    click.echo(f"{station} is retired. Its record stays.")

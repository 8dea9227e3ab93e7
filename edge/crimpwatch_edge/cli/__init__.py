"""`crimpwatch-edge`: parses, calls and prints. Imports wait for their command, to keep --help quick."""

import json
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from crimpwatch_edge.cli.options import FILE, all_of, group, users, where
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.number_options import Setting
from crimpwatch_shared.words import fault_of
from crimpwatch_shared.words.catalogue import for_terminal

SWITCH_INTERVAL_S = 0.0005
"""The longest that a busy thread keeps the loop from a verdict. Python's default is ten times that."""


class _Main(click.Group):
    """The commands of the other files are loaded when they are asked for, so a running agent has none."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        _load_views()
        if cmd_name not in group.commands or cmd_name == users.name:
            import_module("crimpwatch_edge.cli.changes")  # It loads the Judge, which an export does not need.
        return group.commands.get(cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.get_command(ctx, "users")
        return sorted([*self.commands, *group.commands])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from crimpwatch_edge.cli.summaries import summarised_changes

        _load_views()
        listed = click.Group(commands=summarised_changes() | dict(group.commands) | dict(self.commands))
        listed.format_commands(ctx, formatter)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            _fail(for_terminal(fault_of(error)), 2)


def _load_views() -> None:
    for module in ("views", "backups", "labels", "recording", "report"):
        import_module(f"crimpwatch_edge.cli.{module}")


def _fail(error: Exception | str, code: int) -> NoReturn:
    click.echo(f"crimpwatch-edge: {error}", err=True)
    sys.exit(code)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crimpwatch")
def main() -> None:
    """Judge each crimp at the press, signal it, journal it and publish it."""
    # Our arrays are small, and a pool of threads would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


settings = all_of(
    click.option(
        "--source", metavar="SOURCE", help="serial:PORT, mcc118:CHANNEL, mcc128:CHANNEL, raw:PATH or sim."
    ),
    click.option("--rate", "rate_hz", type=Setting(), metavar="HZ", help="Samples a second."),
    click.option("--model", type=FILE, metavar="MODEL.onnx", help="For each job that has none of its own."),
    click.option(
        "--false-reject-rate", type=Setting(), metavar="R", help="Share of good crimps it may reject."
    ),
    click.option("--broker", metavar="mqtt://HOST:PORT", help="Without one, nothing is sent."),
    click.option("--station", metavar="NAME", help="This press's name; by default the host's."),
    click.option("--screen", metavar="HOST:PORT", help="Serve the operator's screen."),
    click.option("--modbus", metavar="HOST:PORT", help="Serve a PLC by Modbus TCP."),
    where,
)


@main.command()
@settings
@click.option("--print", "printing", is_flag=True, help="Write each verdict message to stdout, one a line.")
@click.option("--no-teach", is_flag=True, help="Use the reference stored in the model, for replays.")
def run(printing: bool, no_teach: bool, **flags: Any) -> None:
    """Watch the press until stopped, or until the source ends."""
    early: list[int] = []
    unprinted: list[OSError] = []
    _on_stop(lambda: early.append(1))

    from crimpwatch_edge import presses
    from crimpwatch_edge.agent import Judged
    from crimpwatch_edge.cli.assembly import UndeliveredError, assembled
    from crimpwatch_edge.journal import JournalError
    from crimpwatch_edge.system import memory, service

    def stop() -> None:
        agent.stopping = True

    def show(judged: Judged) -> None:
        try:
            print(json.dumps(judged.message), flush=True)
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # That reader has had enough, as `head` does.
                unprinted.append(error)
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            stop()

    memory.share_one_heap()
    memory.leave_out_curses()
    try:
        with (
            service.logging_to_stderr(),
            assembled(*presses.load_with_others(**flags), teach=not no_teach) as agent,
        ):
            _on_stop(stop)
            if early:
                stop()
            if printing:
                agent.watch(show)
            sys.setswitchinterval(SWITCH_INTERVAL_S)
            memory.settle()
            agent.run()
    except (JournalError, UndeliveredError) as error:
        _fail(error, 1)
    if unprinted:
        _fail(
            f"--print: {unprinted[0].strerror}. The verdicts are in the journal; see `export --verdicts`.", 1
        )


def _on_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


@main.command()
@settings
def doctor(**flags: Any) -> None:
    """Check the config, sensor, model, pins, clock, disk and broker. Exits 1 if one fails."""
    from crimpwatch_edge import presses
    from crimpwatch_edge.cli.doctor import Grade, examine

    failed = False
    for part, grade, text in examine(presses.load_with_others(**flags)[0]):
        click.echo(f"{grade:<5} {part:<8} {text}")
        failed |= grade is Grade.FAIL
    sys.exit(int(failed))


@main.command("config")
@click.option(
    "--check", "path", type=FILE, metavar="FILE.toml", help="Only say whether this one is accepted."
)
def print_config(path: Path | None) -> None:
    """Print a config with every setting, commented."""
    from crimpwatch_edge import config, config_file, presses

    if not path:
        click.echo(config_file.sample(config.Config), nl=False)
        return

    from crimpwatch_edge.commands.control import check_state
    from crimpwatch_edge.sources import check_source
    from crimpwatch_edge.station.models import check_model
    from crimpwatch_shared.model import Model

    checked, _ = presses.load_with_others(path)
    checked.screen.check(environment=False)
    if checked.state:
        check_state(checked.state)
    if checked.broker.url:
        checked.broker.check()
    sensor = checked.source is not None and check_source(checked.source, checked.rate_hz)
    if checked.model:
        check_model(Model.load(checked.model), checked.model, sensor=sensor)
    click.echo(f"{path} is accepted.")
    if checked.source is None:
        click.echo("It sets no source, so `run` needs --source.", err=True)
    try:
        checked.screen.check()
    except InputError as error:  # The service's environment may have the password that this one lacks.
        click.echo(f"In this environment `run` would refuse it: {error}", err=True)

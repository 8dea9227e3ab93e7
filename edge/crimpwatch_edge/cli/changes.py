"""The commands that ask the running agent for a change. An option is named as its field in `commands/`."""

import base64
import os
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import argument, option

from crimpwatch_edge.cli.options import FILE, Decorator, all_of, anyway, changing, obeyed, where
from crimpwatch_shared.errors import InputError

group = click.Group()
"""`views.py` adds its commands too."""


def send(action: str, **options: Any) -> None:
    click.echo(obeyed(action, **options)["text"])


def forward(name: str, summary: str, *options: Decorator) -> None:
    """Add a command that only passes its options on, to the action of its name."""
    group.command(name, help=summary)(all_of(*options)(partial(send, name.replace("-", "_"))))


def _measured(_: click.Context, field: click.Parameter, text: str | None) -> float | None:
    from crimpwatch_shared.recipes import parse_number

    return None if text is None else parse_number(text, str(field.name))


def _context(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"{pair!r} has no text. Write NAME=TEXT, as in order=A-1042.")
    return dict(pair.split("=", 1) for pair in pairs)


measurement = partial(option, callback=_measured, help="As measured on the teach crimps.")
quick = option("--quick", is_flag=True, help="Fewer crimps, checked against the job's approved reference.")
quantity = option("--quantity", type=int, metavar="N", help="Stop after so many good crimps; 0 for never.")
scope = all_of(
    option("--job", metavar="NAME", help="This job, in place of the running one."),
    option("--all", is_flag=True, help="Every job that has no model of its own."),
)

# A shift at the press

forward("teach", "Begin a new set-up: the next crimps are its teach-in.", changing, quick)
forward(
    "confirm",
    "Say that the teach-in's crimps were checked and are good.",
    changing,
    measurement("--crimp-height", "crimp_height_mm", metavar="MM"),
    measurement("--pull-force", "pull_force_n", metavar="N"),
    option("--anyway", is_flag=True, help="Even if the teach-in is doubtful."),
    option("--new-baseline", is_flag=True, help="Forget the job's earlier teach-ins, as after a new tool."),
)
forward(
    "acknowledge",
    "Release the press after a reject, or after a fault that has gone.",
    changing,
    option("--as", type=click.Choice(["scrap", "good"]), help="What the held crimps turned out to be."),
    option("--if-hold", type=int, metavar="N", help="Only the holds that `status` showed under this number."),
)
forward(
    "job",
    "Change to the job NAME, which begins with a teach-in. Pairs such as wire_lot=77 set the context.",
    changing,
    argument("job", metavar="NAME"),
    argument("context", metavar="[NAME=TEXT]...", nargs=-1, callback=_context),
    quick,
    option("--order", metavar="ORDER", help="Begin a batch too."),
    quantity,
    option("--anyway", is_flag=True, help="Even if a known job's name differs only in case."),
)
forward(
    "context",
    "Set what verdicts are traced by, such as order=A-1042. NAME= removes a name.",
    changing,
    argument("context", metavar="NAME=TEXT...", nargs=-1, required=True, callback=_context),
)
forward(
    "challenge",
    "Say that the next crimps are bad on purpose, to prove that the monitor sees them.",
    changing,
    argument("kind", type=click.Choice(["empty", "missing_strand", "insulation"])),
    option("--count", type=int, default=1, metavar="N", help="How many; 0 cancels the challenge."),
)
forward("sign-in", "Make --user the operator that verdicts name.", changing)


@group.command()
@changing
@argument("order", required=False)
@quantity
@option("--end", is_flag=True, help="End the batch.")
def batch(order: str | None, end: bool, **options: Any) -> None:
    """Count the crimps of ORDER, or change its quantity."""
    if bool(order) == end:
        raise InputError("Give an ORDER to begin a batch, or --end to end it.")
    send("batch", order=order or "", **options)


# Jobs and their models

forward(
    "rename",
    "Give JOB another name. Its recorded crimps keep the old one.",
    changing,
    argument("job"),
    argument("to", metavar="NEW_NAME"),
    anyway,
)
forward(
    "retire",
    "Take JOB out of use. Nothing of it is deleted.",
    changing,
    argument("job"),
    option("--restore", is_flag=True, help="Take it back into use."),
)
forward(
    "void",
    "Strike out the set-up with this number, such as one made on the wrong wire.",
    changing,
    argument("setup", type=int),
)
forward("unload", "Take a model off.", changing, scope, option("--shadow", is_flag=True, help="The shadow."))
forward("rollback", "Undo the latest load or unload.", changing, scope)


@group.command()
@changing
@argument("model", type=FILE, metavar="MODEL.onnx")
@scope
@option("--shadow", is_flag=True, help="It judges beside the job's own model, and decides nothing.")
@anyway
def load(model: Path, **options: Any) -> None:
    """Check a model, and swap it in between strokes."""
    from crimpwatch_edge.commands.models import MAX_MODEL_BYTES
    from crimpwatch_shared.model import file
    from crimpwatch_shared.recipes import MAX_TEXT

    data = file.read(model)
    if len(data) > MAX_MODEL_BYTES:
        raise InputError(f"{model}: over {MAX_MODEL_BYTES >> 20} MB, so not a model to load. Check the name.")
    send("load", model=base64.b64encode(data).decode(), name=model.name[-MAX_TEXT:], **options)


# The journal

forward(
    "resend",
    "Send kept verdicts or events to the broker again, under their old ids.",
    where,
    option("--from-seq", type=int, metavar="N", help="The first verdict to send."),
    option("--to-seq", type=int, metavar="N", help="The last one; by default the newest."),
    option("--from-event", type=int, metavar="N", help="The first event to send."),
    option("--to-event", type=int, metavar="N", help="The last one; by default the newest."),
)
forward("undo-label", "Take back the latest labelling that has not been taken back.", changing)


@group.command()
@changing
@argument("label")
@argument("first", type=click.IntRange(1))
@argument("last", type=click.IntRange(1), required=False)
@option("--overwrite", is_flag=True, help="In a range, also teach crimps, challenges and other labels.")
@option("--preview", is_flag=True, help="Only count what would change.")
def label(first: int, last: int | None, **options: Any) -> None:
    """Give the crimp with seq FIRST, or FIRST to LAST, its true class. "" takes a label away."""
    from crimpwatch_edge.commands.record import MAX_LABELLED

    last = last or first
    if not 0 <= last - first < MAX_LABELLED:
        raise InputError(f"{first} to {last}: give the lower seq first, and at most {MAX_LABELLED:,} crimps.")
    send("label", seqs=list(range(first, last + 1)), **options)


# Users


@group.group()
def users() -> None:
    """Name who may change what. With no users, anyone may."""


@users.command()
@where
@argument("name")
@option("--role", type=click.Choice(["operator", "engineer"]), default="operator", show_default=True)
@option(
    "--pin",
    "new_pin",
    envvar="CRIMPWATCH_NEW_PIN",
    show_envvar=True,
    prompt="PIN",
    hide_input=True,
    confirmation_prompt=os.isatty(0),
    help="4 to 12 digits. Without it, it is asked for.",
)
def add(**options: Any) -> None:
    """Add a user, or give one another PIN and role. The first must be an engineer."""
    send("add_user", **options)


@users.command()
@where
@argument("name")
def remove(**options: Any) -> None:
    """Remove a user. Their name stays in the journal."""
    send("remove_user", **options)

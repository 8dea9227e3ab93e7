"""The options that commands share, and their way to the running agent."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from crimpwatch_shared.errors import InputError
from crimpwatch_shared.number_options import WholeNumber
from crimpwatch_shared.words import RefusalError, Remark, marked, say
from crimpwatch_shared.words.catalogue import for_terminal

FILE = click.Path(path_type=Path, readable=False)
CONFIGS = Path("/etc/crimpwatch")
PIN_VARIABLE = "CRIMPWATCH_PIN"
HINTS = {
    "teach_doubtful": marked("hint", "For that, add --anyway."),
    "job_case_slip": marked("hint", "For that, add --anyway."),
    "would_change": marked("hint", "To store it, add --anyway."),
    "measurement_needed": marked("hint", "Give --crimp-height and --pull-force."),
    "labels_kept": marked("hint", "To label them too, add --overwrite."),
    "no_engineer_left": marked("hint", "Add one first, with `users add NAME --role engineer`."),
    "user_exists": marked("hint", "To give them a new PIN or role, add --replace."),
    "users_lost": marked("hint", "Add one first, with `users add NAME --role engineer`."),
    "sign_in_needed": marked("hint", "Give --user."),
    "quick_offered": marked("hint", "For that, use `teach --quick`."),
}
"""What the command line adds to the agent's words, which name no flags."""

group = click.Group()
"""Holds the commands of this folder's other files."""
users = click.Group("users", help="Name who may change what. With no users, anyone may.")
group.add_command(users)
SENT_BY_VIEWS = ("jobs", "models", "users", "recipes", "backup")
"""The actions that get no command from their class: `views.py` and `backups.py` do more than send them."""

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def place_of(action: str) -> tuple[click.Group, str]:
    """The group and the name of an action's command. `add_user` is `users add`."""
    return users if action.endswith("_user") else group, action.removesuffix("_user").replace("_", "-")


def all_of(*options: Decorator) -> Decorator:
    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _note_press(ctx: click.Context, _: click.Parameter, name: str | None) -> None:
    ctx.meta["press"] = name


def _state_path(ctx: click.Context, _: click.Parameter, state: Path | None) -> Path | None:
    if state and ctx.meta.get("press") is not None:  # It may be the other press's.
        raise click.UsageError("Give --press or --state, not both.")
    return state


def _config_path(ctx: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    """A press that is named goes before the environment's config, which may be the other press's."""
    if (name := ctx.meta.get("press")) is None:
        return path
    if ctx.get_parameter_source("path") is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("Give --press or --config, not both.")
    path = CONFIGS / f"edge@{name}.toml"
    if os.access(CONFIGS, os.R_OK) and path not in (known := sorted(CONFIGS.glob("edge@*.toml"))):
        names = [file.stem.removeprefix("edge@") for file in known]
        raise RefusalError(
            "bad_config", "There is no {file}. The presses here are: {names}.", file=path, names=names
        )
    return path


where = all_of(
    click.option(
        "--press",
        metavar="NAME",
        is_eager=True,
        expose_value=False,
        callback=_note_press,
        help=f"One of several on this computer: short for --config {CONFIGS}/edge@NAME.toml.",
    ),
    click.option(
        "--state",
        type=FILE,
        metavar="DIR",
        callback=_state_path,
        help="The directory of the journal and the jobs.",
    ),
    click.option(
        "--config",
        "path",
        type=FILE,
        metavar="FILE.toml",
        callback=_config_path,
        envvar="CRIMPWATCH_CONFIG",
        show_envvar=True,
        help="The settings; `config` prints them all.",
    ),
)
changing = all_of(
    where,
    click.option(
        "--user",
        metavar="NAME",
        envvar="CRIMPWATCH_USER",
        show_envvar=True,
        help=f"At a station with users. The PIN is asked for, unless it is in {PIN_VARIABLE}.",
    ),
    click.option("--if-job", metavar="NAME", help="Only while this job runs."),
    click.option("--if-setup", type=WholeNumber(0), metavar="N", help="Only during this set-up."),
)

anyway = click.option("--anyway", is_flag=True, help="Go on where the agent has asked back.")


def state_directory(state: Path | None, path: Path | None) -> Path:
    if state:
        return state
    from crimpwatch_edge import presses  # It loads the trigger, which an export does not need.

    return presses.load(path).state_directory


def ask(action: str, state: Path | None, path: Path | None, **fields: Any) -> dict[str, Any]:
    from crimpwatch_edge.commands import control

    return control.ask(state_directory(state, path), {"action": action, **fields})


def signed(user: str | None) -> dict[str, str]:
    """The fields that say who gives a command. For several commands, the PIN is asked for once."""
    if not user:
        return {}
    pin = os.environ.get(PIN_VARIABLE) or click.prompt(f"PIN of {user}", hide_input=True, err=True)
    return {"user": user, "pin": pin}


def obeyed(action: str, user: str | None = None, **options: Any) -> dict[str, Any]:
    """The result of a command. A refusal raises InputError."""
    options |= {"user": user} if "pin" in options else signed(user)
    seen = {name: options.pop(f"if_{name}", None) for name in ("job", "setup", "hold")}
    result = ask(action, seen=seen, **options)
    codes = [result["code"], *(note["code"] for note in result["values"].get("notes", ()))]
    remark = Remark(result["code"], result["text"], result["values"])
    hints = [say("hint", HINTS[code]) for code in codes if code in HINTS]
    result["text"] = " ".join(map(for_terminal, [remark, *hints]))
    if not result["ok"]:
        raise InputError(result["text"])
    return result

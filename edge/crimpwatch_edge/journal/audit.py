"""Which events stood behind a verdict: what an auditor asks of one crimp."""

from collections.abc import Iterable
from dataclasses import dataclass

from crimpwatch_edge.journal.rows import Message

_OF_A_SETUP = ("job", "teach", "taught", "confirm", "challenge_result", "void")
KINDS = ("settings", "recipes", "load", *_OF_A_SETUP, "acknowledge", "labelled")


@dataclass(frozen=True)
class Background:
    verdict: Message
    """It names the model, and in its context the operator."""
    label: str | None
    settings: Message | None
    """The event that gives the content of the verdict's `settings`. Release 0.1.0 wrote none."""
    teach_in: list[Message]
    events: list[Message]
    """Who last changed its recipe and loaded its model, what was done with its set-up, and with itself."""


def background(
    verdict: Message, label: str | None, teach_in: list[Message], events: Iterable[Message]
) -> Background:
    """`events` are the journal's of these KINDS, oldest first."""
    in_force, about_it = {}, []
    for event in events:
        if event["after_seq"] < verdict["seq"] and _sets_the_rules_of(verdict, event):
            in_force[event["kind"]] = event
        elif _is_about(verdict, event):
            about_it.append(event)
    settings = in_force.pop("settings", None)
    ordered = sorted([*in_force.values(), *about_it], key=lambda event: event["number"])
    return Background(verdict, label, settings, teach_in, ordered)


def _sets_the_rules_of(verdict: Message, event: Message) -> bool:
    detail, job = event["detail"], verdict["job"]
    match detail:
        case {"code": "recipes_stored", "values": {"changed": changed, "added": added}}:
            return job in changed or job in added
        case {"code": "loaded", "values": values}:
            return values["model"] == verdict["model"] and values.get("job") in (None, job)
    return event["kind"] == "settings" and detail["settings"] == verdict.get("settings")


def _is_about(verdict: Message, event: Message) -> bool:
    detail = event["detail"]
    if event["kind"] in _OF_A_SETUP:
        return detail.get("voided_setup", detail.get("setup")) == verdict["setup"] and detail.get("ok", True)
    named = [detail.get("seqs", ()), *detail.get("labels", {}).values()]
    return event["after_seq"] >= verdict["seq"] and any(verdict["seq"] in seqs for seqs in named)

"""An inspection's labels: what a labelling would change, and how one is undone.

Each change is a `labelled` event that holds the labels before and after. So subscribers learn of it, it
can be sent again, and it can be undone without a table of its own.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from crimpwatch_edge.journal.query import ORIGIN_OF_CRIMP, sqlite_integer
from crimpwatch_edge.journal.rows import to_json
from crimpwatch_shared.verdict import Outcome

NO_LABEL = ""


@dataclass(frozen=True)
class Labelling:
    """What a labelling did, in numbers of crimps. Seqs that the journal does not hold are in none."""

    changed: int = 0
    unchanged: int = 0
    """They had this label already."""
    relabelled: int = 0
    """Of the changed: they had another label, or that of their challenge."""
    teach: int = 0
    """Of the changed: they belong to a teach-in."""
    left_alone: int = 0
    without_curve: int = 0
    """Of those that now have the label: their curve has gone, so no export can train on them."""
    event: int | None = None
    """The number of its `labelled` event, by which it is undone. None if nothing changed."""

    @property
    def text(self) -> str:
        remarks = {
            "Had another label": self.relabelled,
            "Teach-in crimps": self.teach,
            "Had this label already": self.unchanged,
            "Left as they were": self.left_alone,
            "Have no curve any more, so they cannot be trained on": self.without_curve,
        }
        counts = {"Crimps changed": self.changed} | {what: count for what, count in remarks.items() if count}
        return " ".join(f"{what}: {count:,}." for what, count in counts.items())


class _Found(NamedTuple):
    seq: int
    label: str
    teach: bool
    has_curve: bool
    challenge: bool

    @property
    def has_class(self) -> bool:
        return self.label != NO_LABEL or bool(self.challenge)


class Plan(NamedTuple):
    counts: Labelling
    detail: dict[str, Any]
    """For the `labelled` event."""


def plan(db: sqlite3.Connection, seqs: Collection[int], label: str, *, overwrite: bool) -> Plan:
    """Without `overwrite`, teach-in crimps, challenges and those that have a label are left alone."""
    found = _find(db, seqs)
    allowed = [
        crimp for crimp in found if overwrite or crimp.label == label or not (crimp.has_class or crimp.teach)
    ]
    return _plan(allowed, dict.fromkeys(seqs, label), len(found) - len(allowed), undoes=None)


def plan_undo(db: sqlite3.Connection, number: int | None) -> Plan | None:
    """Of the labelling with this event's number, or the latest. What was relabelled since is left alone."""
    undoes = "json_extract(message, '$.detail.undoes')"
    event = db.execute(
        f"SELECT number, message FROM events WHERE kind = 'labelled' AND {undoes} IS NULL "
        f"AND number NOT IN (SELECT {undoes} FROM events WHERE kind = 'labelled' AND {undoes}) "
        "AND number = coalesce(?, number) ORDER BY number DESC LIMIT 1",
        (number and sqlite_integer(number),),
    ).fetchone()
    if event is None:
        return None
    detail = json.loads(event[1])["detail"]
    given = by_seq(detail["labels"])
    found = _find(db, given)
    allowed = [crimp for crimp in found if crimp.label == given[crimp.seq]]
    return _plan(allowed, by_seq(detail["before"]), len(found) - len(allowed), undoes=event[0])


def by_seq(grouped: Mapping[str, list[int]]) -> dict[int, str]:
    return {seq: label for label, seqs in grouped.items() for seq in seqs}


def _plan(crimps: list[_Found], wanted: Mapping[int, str], left_alone: int, undoes: int | None) -> Plan:
    changed = [crimp for crimp in crimps if crimp.label != wanted[crimp.seq]]
    before, after = defaultdict(list), defaultdict(list)
    for crimp in changed:
        before[crimp.label].append(crimp.seq)
        after[wanted[crimp.seq]].append(crimp.seq)
    counts = Labelling(
        changed=len(changed),
        unchanged=len(crimps) - len(changed),
        relabelled=sum(crimp.has_class for crimp in changed),
        teach=sum(crimp.teach for crimp in changed),
        left_alone=left_alone,
        without_curve=sum(wanted[crimp.seq] != NO_LABEL and not crimp.has_curve for crimp in crimps),
    )
    return Plan(
        counts, {"labels": dict(after), "before": dict(before), "undoes": undoes, "text": counts.text}
    )


def _find(db: sqlite3.Connection, seqs: Collection[int]) -> list[_Found]:
    found = db.execute(
        "SELECT seq, coalesce(label, ?), verdict = ?, EXISTS (SELECT 1 FROM curves WHERE seq = crimps.seq), "
        f"json_extract({ORIGIN_OF_CRIMP}, '$.challenge') IS NOT NULL "
        "FROM crimps LEFT JOIN labels USING (seq) WHERE seq IN (SELECT value FROM json_each(?))",
        (NO_LABEL, Outcome.TEACH.value, to_json(list(seqs))),
    )
    return [_Found(*row) for row in found]

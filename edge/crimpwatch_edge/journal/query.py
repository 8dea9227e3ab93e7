"""Which crimps are wanted, and the SQL that finds them. History, labelling and export all ask this way."""

from dataclasses import dataclass
from typing import Any

from crimpwatch_edge.journal.database import LARGEST_INTEGER, span_of_crimp, sqlite_integer

SETUP = "json_extract(origin, '$.setup')"
JOB = "json_extract(origin, '$.job')"
CHALLENGE = "json_extract(origin, '$.challenge')"
VOIDED = f"{SETUP} IN (SELECT setup FROM voided)"
HAS_CURVE = "EXISTS (SELECT 1 FROM curves WHERE curves.seq = crimps.seq)"
_IN_CONTEXT = "SELECT 1 FROM json_each(origin, '$.context')"

# Saying "!= 'ok'" as well lets SQLite use the index of the crimps that did not pass.
_NOT_PASSED = "verdict != 'ok'"
VERDICTS = {
    "ok": "verdict = 'ok'",
    **{name: f"verdict = '{name}' AND {_NOT_PASSED}" for name in ("nok", "undecided", "teach")},
    "rejects": f"verdict IN ('nok', 'undecided') AND {_NOT_PASSED} AND {CHALLENGE} IS NULL",
    "challenges": f"{CHALLENGE} IS NOT NULL",
    "disagreements": "json_extract(detail, '$.shadow.agrees') = 0",
}
"""What `Query.verdict` may be: an outcome, or a group of crimps. `disagreements` are a shadow model's."""

_CONDITIONS = {
    "first_seq": f"""first_seq >= coalesce({span_of_crimp("first_seq", ":first_seq")}, 0)
        AND seq >= max(first_seq, :first_seq)""",
    "last_seq": "first_seq <= :last_seq AND seq <= min(last_seq, :last_seq)",
    "job": f"""({JOB} = :job
        OR casefold({JOB}) = casefold(:job) AND NOT EXISTS (SELECT 1 FROM spans WHERE {JOB} = :job))""",
    "since": "latest_ms >= :since * 1000 AND time_ms >= :since * 1000",
    "until": "earliest_ms < :until * 1000 AND time_ms < :until * 1000",
    "order": f"EXISTS ({_IN_CONTEXT} WHERE key = 'order' AND casefold(value) = casefold(:order))",
    "lot": f"EXISTS ({_IN_CONTEXT} WHERE key LIKE '%lot' AND casefold(value) = casefold(:lot))",
    "label": "EXISTS (SELECT 1 FROM labels WHERE seq = crimps.seq AND casefold(label) = casefold(:label))",
    "setup": f"{SETUP} = :setup",
    # A challenge that the monitor missed is `undecided` only so that it never passes.
    "trainable": f"""NOT {VOIDED} AND {HAS_CURVE}
        AND (verdict IN ('ok', 'nok') OR instr(detail, '"challenge_missed"'))""",
    "without_challenges": f"{CHALLENGE} IS NULL",
    "label_without_curve": f"seq IN (SELECT seq FROM labels) AND NOT {HAS_CURVE}",
}
"""By the field of a Query that asks for it."""


@dataclass(frozen=True)
class Query:
    """Every part that is given must hold. Texts match whole, in any letter case."""

    job: str | None = None
    """Where jobs differ only in case, the one that is spelt exactly so."""
    verdict: str | None = None
    since: float | None = None
    until: float | None = None
    """Seconds since 1970: from `since`, to just before `until`."""
    order: str | None = None
    lot: str | None = None
    """The value of any key of the context that ends in "lot"."""
    label: str | None = None
    """The class that a person gave."""
    setup: int | None = None
    trainable: bool = False
    """Only judged crimps whose curve is kept, of set-ups that are not void."""
    without_challenges: bool = False
    label_without_curve: bool = False
    first_seq: int = 1
    last_seq: int = LARGEST_INTEGER

    def sql(self) -> tuple[str, dict[str, Any]]:
        """The FROM and WHERE clauses, and their parameters."""
        given = {
            name: sqlite_integer(part) if isinstance(part, int) else part
            for name, part in vars(self).items()
            if part is not None and part is not False
        }
        conditions = [_CONDITIONS[name] for name in given if name != "verdict"]
        if self.verdict:
            conditions.append(VERDICTS[self.verdict])
        # CROSS JOIN makes SQLite try the spans first, which spares the look at most of their crimps.
        return f"FROM spans CROSS JOIN crimps WHERE {' AND '.join(conditions)}", given

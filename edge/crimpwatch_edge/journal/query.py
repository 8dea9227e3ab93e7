"""The SQL that finds a filter's crimps in the journal."""

from typing import Any

from crimpwatch_edge.journal.database import LARGEST_INTEGER, span_of_crimp, sqlite_integer
from crimpwatch_shared.record.crimps import CHALLENGE_LABELS
from crimpwatch_shared.record.filter import Filter

SETUP = "json_extract(origin, '$.setup')"
JOB = "json_extract(origin, '$.job')"
CHALLENGE = "json_extract(origin, '$.challenge')"
MONITOR = "json_extract(detail, '$.monitor')"
VOIDED = f"{SETUP} IN (SELECT setup FROM voided)"
HAS_CURVE = "EXISTS (SELECT 1 FROM curves WHERE curves.seq = crimps.seq)"
TRAINABLE = f"""NOT {VOIDED} AND {HAS_CURVE}
    AND (verdict IN ('ok', 'nok') OR instr(detail, '"challenge_missed"'))"""
"""Not void, with its curve, and as `RecordedCrimp.was_judged` has it."""
_CHALLENGE_CLASS = "CASE {} {} END".format(
    CHALLENGE, " ".join(f"WHEN '{kind}' THEN '{label}'" for kind, label in CHALLENGE_LABELS.items())
)
_IN_CONTEXT = "SELECT 1 FROM json_each(origin, '$.context')"

# Saying "!= 'ok'" as well lets SQLite use the index of the crimps that did not pass.
_NOT_PASSED = "verdict != 'ok'"
_SHADOW_DIFFERS = "json_extract(detail, '$.shadow.agrees') = 0"
_MONITOR_DIFFERS = f"(verdict, {MONITOR}) IN (VALUES ('ok', 'nok'), ('nok', 'ok')) AND {CHALLENGE} IS NULL"
_VERDICTS = {
    "ok": "verdict = 'ok'",
    **{name: f"verdict = '{name}' AND {_NOT_PASSED}" for name in ("nok", "undecided", "teach")},
    "rejects": f"verdict IN ('nok', 'undecided') AND {_NOT_PASSED} AND {CHALLENGE} IS NULL",
    "challenges": f"{CHALLENGE} IS NOT NULL",
    "disagreements": f"({_SHADOW_DIFFERS} OR {_MONITOR_DIFFERS})",
    "shadow_differs": _SHADOW_DIFFERS,
    "monitor_differs": _MONITOR_DIFFERS,
}

_CONDITIONS = {
    "first_seq": f"""first_seq >= coalesce({span_of_crimp("first_seq", ":first_seq")}, 0)
        AND seq >= max(first_seq, :first_seq)""",
    "last_seq": "first_seq <= :last_seq AND seq <= min(last_seq, :last_seq)",
    "job": f"""({JOB} = :job
        OR casefold({JOB}) = casefold(:job) AND NOT EXISTS (SELECT 1 FROM spans WHERE {JOB} = :job))""",
    "since_ms": "latest_ms >= :since_ms AND time_ms >= :since_ms",
    "until_ms": "earliest_ms < :until_ms AND time_ms < :until_ms",
    "order": f"EXISTS ({_IN_CONTEXT} WHERE key LIKE 'order' AND casefold(value) = casefold(:order))",
    "lot": f"EXISTS ({_IN_CONTEXT} WHERE key LIKE '%lot' AND casefold(value) = casefold(:lot))",
    "part": "casefold(coalesce(json_extract(detail, '$.part'), '')) = casefold(:part)",
    "label": f"""coalesce((SELECT casefold(label) FROM labels WHERE seq = crimps.seq), {_CHALLENGE_CLASS})
        = casefold(:label)""",
    "setup": f"{SETUP} = :setup",
}
"""By the field of a Filter that asks for it."""


def sql(wanted: Filter, *conditions: str) -> tuple[str, dict[str, Any]]:
    """The FROM and WHERE clauses, with any further `conditions`, and their parameters."""
    given: dict[str, Any] = {"first_seq": 1, "last_seq": LARGEST_INTEGER} | wanted.given()
    parts = [_VERDICTS[part] if name == "verdict" else _CONDITIONS[name] for name, part in given.items()]
    parameters = {
        name: sqlite_integer(part) if isinstance(part, int) else part for name, part in given.items()
    }
    # CROSS JOIN makes SQLite try the spans first, which spares the look at most of their crimps.
    return f"FROM spans CROSS JOIN crimps WHERE {' AND '.join([*parts, *conditions])}", parameters

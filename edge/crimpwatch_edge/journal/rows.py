"""A verdict message as a row, and the messages that are made from rows.

Every message, printed, published or sent again, is made from the row. A row keeps the fields that its
message had when it was written, so that one id has one content in every later release too.
"""

import json
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from crimpwatch_edge.journal.database import GarbledError
from crimpwatch_edge.journal.entries import CrimpEntry
from crimpwatch_edge.journal.packing import KeptCurve
from crimpwatch_shared.messages import (
    SAMPLE_DIGITS,
    SCHEMA,
    CurveBand,
    CurveMessage,
    Origin,
    VerdictMessage,
    message_id,
    plain,
    rounded,
    timestamp,
    verdict_message,
    with_peak_newtons,
)
from crimpwatch_shared.record.events import EventMessage
from crimpwatch_shared.verdict import Check, Outcome

SCORE_DIGITS, LATENCY_DIGITS = 4, 3
"""As in the message. Format 1 stored both unrounded."""
CURVE_DIGITS = 4
"""The curve and its band are only drawn."""
_ORIGIN_FIELDS = tuple(field.name for field in fields(Origin))
_ALWAYS = [
    field.name for field in msgspec.structs.fields(VerdictMessage) if field.default is not msgspec.UNSET
]
_COLUMNS = ("clock_synced", "verdict", "score", "latency_ms")
_REBUILT = ("schema", "id", "seq", "time", "findings", "peak_newtons")
_USUALLY_EMPTY = ("defect", "zone", "reasons", "part")
_CHECKS = "c"
"""Every passed crimp has a check, so a row keeps each as the list of its values, under this short name."""
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)

Message = dict[str, Any]


class CrimpRow(NamedTuple):
    seq: int
    time_ms: int
    clock_synced: bool
    verdict: str
    score: float | None
    latency_ms: float
    detail: str | None
    """JSON: the fields of the message that are neither a column nor part of the origin."""


def to_json(document: object) -> str:
    """A number that is not finite becomes null, since JSON has no other way to hold it."""
    try:
        return _ENCODER.encode(document)
    except ValueError:
        return to_json(json.loads(json.dumps(document), parse_constant=lambda _: None))


def to_row(crimp: CrimpEntry, seq: int) -> tuple[CrimpRow, str]:
    """The row, and as JSON the origin, which consecutive crimps share."""
    message = verdict_message(
        crimp.verdict,
        crimp.origin,
        seq=seq,
        time=crimp.time,
        clock_synced=crimp.clock_synced,
        latency_ms=crimp.latency_ms,
        shadow=crimp.shadow,
        monitor=crimp.monitor.result() if crimp.monitor else None,
        part=crimp.part,
    )
    origin = {name: message.pop(name) for name in _ORIGIN_FIELDS if name in message}
    origin["part"] = None  # A row leaves an empty one out, and the messages of earlier releases have none.
    columns = [message.pop(name) for name in _COLUMNS]
    message["reasons"] = [
        finding | {"text": text}
        for finding, text in zip(message["findings"], message["reasons"], strict=True)
    ]
    message[_CHECKS] = [list(check.values()) for check in message.pop("checks")]
    detail = {
        name: content
        for name, content in message.items()
        if name not in _REBUILT and (content or name not in _USUALLY_EMPTY)
    }
    row = CrimpRow._make((seq, round(crimp.time * 1000), *columns, to_json(detail) if detail else None))
    return row, to_json(origin)


def to_message(row: CrimpRow, origin: str) -> Message:
    """With all that the row holds, also fields that this release does not know."""
    try:
        fields = _blank(origin) | (json.loads(row.detail) if row.detail else {})
        findings = fields["reasons"] or []
        fields |= {
            "schema": SCHEMA,
            "id": message_id(fields["journal"], "verdict", row.seq),
            "seq": row.seq,
            "time": timestamp(row.time_ms / 1000),
            "clock_synced": bool(row.clock_synced),
            "context": dict(fields["context"]),
            "verdict": Outcome(row.verdict).value,
            "score": rounded(row.score, SCORE_DIGITS),
            "reasons": [finding.pop("text") for finding in findings],
            "findings": findings,
            "latency_ms": round(row.latency_ms, LATENCY_DIGITS),
        }
        if _CHECKS in fields:
            names = Check.__struct_fields__
            fields["checks"] = [dict(zip(names, check, strict=True)) for check in fields.pop(_CHECKS)]
        return with_peak_newtons(fields) if "newtons_per_unit" in fields else fields
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise GarbledError(f"the verdict of seq {row.seq} is not as it was written") from error


def to_verdict(row: CrimpRow, origin: str) -> VerdictMessage:
    try:
        return msgspec.convert(to_message(row, origin), VerdictMessage)
    except msgspec.ValidationError as error:
        raise GarbledError(f"the verdict of seq {row.seq} is not as it was written") from error


def to_event(message: str) -> EventMessage:
    try:
        return msgspec.convert(json.loads(message), EventMessage)
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        raise GarbledError("an event is not as it was written") from error


def curve_message(verdict: VerdictMessage, kept: KeptCurve) -> Message:
    drawn = verdict.verdict is not Outcome.OK
    message = CurveMessage(
        id=message_id(verdict.journal, "curve", verdict.seq),
        station=verdict.station,
        journal=verdict.journal,
        seq=verdict.seq,
        verdict_time=verdict.time,
        rate_hz=kept.rate_hz,
        samples=_numbers(kept.samples, SAMPLE_DIGITS),
        curve=_numbers(kept.curve) if drawn and kept.curve is not None else None,
        band=CurveBand(*map(_numbers, kept.band)) if drawn and kept.band else None,
        newtons_per_unit=verdict.newtons_per_unit,
    )
    return plain(message)


def _numbers(values: np.ndarray, digits: int = CURVE_DIGITS) -> list[float | None]:
    return [float(f"{number:.{digits}g}") for number in values.tolist()]


@lru_cache(maxsize=16)
def _blank(origin: str) -> Message:
    """A message in its order, with only its origin filled in."""
    known = json.loads(origin)
    return {name: known[name] if name in _ORIGIN_FIELDS else None for name in _ALWAYS} | known

"""Which crimps are wanted. The screen's history, labelling, exports and reports all ask this way."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from crimpwatch_shared import barcodes
from crimpwatch_shared.record.crimps import CHALLENGE_LABELS, RecordedCrimp
from crimpwatch_shared.record.options import VERDICTS
from crimpwatch_shared.times import instants, quoted, time_zone
from crimpwatch_shared.verdict import Outcome
from crimpwatch_shared.words import RefusalError


@dataclass(frozen=True, kw_only=True)
class Filter:
    """Every field that is given must hold. Texts match whole, in any letter case.

    `matches` says what each means. The journal and the plant's record find the same by their indexes.
    """

    order: str | None = None
    job: str | None = None
    """At a press whose jobs differ only in case, the one that is spelt exactly so."""
    lot: str | None = None
    """Of wire, of terminals, or any other entry of the context whose name ends in "lot"."""
    part: str | None = None
    """The id that a PLC announced."""
    label: str | None = None
    """The class that a person gave, or else that of its challenge."""
    verdict: str | None = None
    """One of `VERDICTS`."""
    setup: int | None = None
    first_seq: int | None = None
    last_seq: int | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    """Since 1970: from `since_ms`, to just before `until_ms`."""
    stations: tuple[str, ...] | None = None
    tool: str | None = None
    """The applicator, which the plant looks up in the context and in the recipe."""
    shift: str | None = None
    """The id of a `shift` event, which the plant looks up for its suspect crimps. It stands alone."""

    @classmethod
    def parse(cls, typed: Mapping[str, Any]) -> Self:
        """From texts as people type them, by the names of `FLAGS`. None is off."""
        given: dict[str, Any] = {"stations": typed.get("stations") or None}
        for name in ("order", "job", "lot", "part", "label", "tool", "shift"):
            given[name] = text = None if typed.get(name) is None else barcodes.printable(typed[name].strip())
            if text is not None and not (text and "".join(text.split()).isprintable()):
                raise RefusalError(
                    "bad_filter", "{field} is empty, or is not text. Give its name.", field=name
                )
        texts = {name: text.strip() for name, text in typed.items() if isinstance(text, str) and text.strip()}
        given |= {name: _seq(texts[name]) for name in ("first_seq", "last_seq") if name in texts}
        if verdict := texts.get("verdict"):
            given["verdict"] = _verdict(verdict.lower())
        # On the night when the clocks go back, a time comes twice. Both lie inside the filter.
        zone = time_zone(texts.get("time_zone"))
        if since := texts.get("since"):
            given["since_ms"] = round(1000 * min(instants(since, zone)))
        if until := texts.get("until"):
            given["until_ms"] = round(1000 * max(instants(until, zone, end_of_day=True)))
        wanted = cls(**given)
        if wanted.shift and len(wanted.given()) > 1:
            raise RefusalError(
                "bad_filter", "A process shift names its own crimps. Give no order, job, lot or time with it."
            )
        return wanted

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def within(self, first_seq: int, last_seq: int) -> Self:
        last = last_seq if self.last_seq is None else min(self.last_seq, last_seq)
        return replace(self, first_seq=max(self.first_seq or 1, first_seq), last_seq=last)

    def matches(self, crimp: RecordedCrimp) -> bool:
        verdict = crimp.verdict
        context = [(name.lower(), text) for name, text in verdict.context.items()]
        return (
            _among(self.job, [verdict.job])
            and _among(self.order, [text for name, text in context if name == "order"])
            and _among(self.lot, [text for name, text in context if name.endswith("lot")])
            and _among(self.part, [verdict.part or ""])
            and _among(self.label, [_class_of(crimp)])
            and (self.verdict is None or self.verdict in _groups(crimp))
            and self.setup in (None, verdict.setup)
            and (self.first_seq is None or verdict.seq >= self.first_seq)
            and (self.last_seq is None or verdict.seq <= self.last_seq)
            and self.spans(verdict.time_ms)
            and (self.stations is None or crimp.station in self.stations)
        )

    def spans(self, time_ms: int) -> bool:
        begun = self.since_ms is None or time_ms >= self.since_ms
        return begun and (self.until_ms is None or time_ms < self.until_ms)


def _among(wanted: str | None, texts: list[str]) -> bool:
    return wanted is None or any(wanted.casefold() == text.strip().casefold() for text in texts)


def _class_of(crimp: RecordedCrimp) -> str:
    return (crimp.label and crimp.label.word) or CHALLENGE_LABELS.get(crimp.verdict.challenge or "", "")


def _groups(crimp: RecordedCrimp) -> list[str]:
    verdict = crimp.verdict
    differing = {
        "shadow_differs": verdict.shadow and not verdict.shadow.agrees,
        "monitor_differs": verdict.monitor_agrees is False,
    }
    groups = differing | {
        "rejects": verdict.kind in (Outcome.NOK, Outcome.UNDECIDED),
        "challenges": verdict.challenge,
        "disagreements": any(differing.values()),
    }
    return [verdict.verdict, *(name for name, belongs in groups.items() if belongs)]


def _verdict(text: str) -> str:
    if text not in VERDICTS:
        raise RefusalError(
            "bad_verdict",
            "{text} is no verdict. Choose from {known}.",
            text=quoted(text),
            known=list(VERDICTS),
        )
    return text


def _seq(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise RefusalError(
            "bad_number", "{text} is no crimp's number. Give a whole number.", text=quoted(text)
        ) from None

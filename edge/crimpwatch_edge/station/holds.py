"""The one policy of when the press is held. Its functions take values and return values.

A cause is *present* while it lasts. Most causes are also *latched*: they hold the press after they have gone,
until someone acknowledges them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from crimpwatch_edge.station.checks import Due, overdue
from crimpwatch_edge.station.production import Batch, Challenge
from crimpwatch_shared.verdict import Notice, Outcome, Reason, Verdict
from crimpwatch_shared.words import Remark, marked, say

MAX_HELD_CRIMPS = 1000
"""That a hold lists, in every status. More gather only where a press runs on although it is held."""
MAX_SUSPECTS = 20_000
"""Of the crimps since the last good reading, that one acknowledgement covers."""


class HoldCode(StrEnum):
    # Their order gives each its bit in a Modbus register, so a new one goes at the end.
    STARTING = "starting"
    """The sensor's first samples are not in yet. It ends by itself."""
    SENSOR = "sensor"
    """No samples for 0.25 s, one same value for 2 s, values that are not numbers, too much noise or droop, a
    wrong serial rate, or a stroke turned by hand. Repair it, then `acknowledge`."""
    GAP = "gap"
    """Samples were lost. Ends with `acknowledge`."""
    JOURNAL = "journal"
    """The disk is full, fails or does not answer, nothing in a full journal may go, or the journal was
    damaged. Repair it, then `acknowledge`."""
    HANG = "hang"
    """The judging loop stalled for over 2 s. Ends with `acknowledge`."""
    UNCLEAN_STOP = "unclean_stop"
    """A crash or a power cut. Check the crimps made since, then `acknowledge`."""
    UNCONFIRMED = "unconfirmed"
    """The teach-in is complete, and waits for `confirm`. A crimp made now is `undecided`."""
    TEACH_REFUSED = "teach_refused"
    """The teach crimps disagree. Ends with `teach`."""
    REJECT = "reject"
    """A `nok`, or a stroke that could not be judged. Take the part out, then `acknowledge`."""
    SHIFT = "shift"
    """A process shift: the crimps have moved toward a defect, each by too little to reject it. Inspect those
    that the hold names, then `acknowledge`."""
    DRIFT = "drift"
    """The reference has followed the crimps as far as it may. Check the tool, `acknowledge`, and teach
    again."""
    BATCH_COMPLETE = "batch_complete"
    """The order has its quantity. Ends with `batch` or `job`."""
    REJECTS_IN_A_ROW = "rejects_in_a_row"
    """Three, or as many as the recipe says. Ends with an engineer's `acknowledge`."""
    CHALLENGE_FAILED = "challenge_failed"
    """A crimp made bad on purpose would have passed. Ends with a passed `challenge`, or an engineer's
    `waive`."""
    CHALLENGE_DUE = "challenge_due"
    """The recipe asks for a challenge. Ends when one of any kind is passed whole."""
    MEASUREMENT_DUE = "measurement_due"
    """A measurement has no recent reading inside its limits. Ends with `measure`, or a new teach-in's
    `confirm`."""
    MEASURED_OUTSIDE = "measured_outside"
    """A reading was outside its limits. Inspect the crimps since the last good reading, then
    `acknowledge`."""
    MODEL = "model"
    """The job's model is damaged, gone, or simulated while the sensor is real. After `acknowledge`, the job
    goes on without it."""


_TEMPLATES = {
    HoldCode.STARTING: marked("starting", "listening to the sensor's first samples"),
    HoldCode.SENSOR: "{problem}",
    HoldCode.GAP: "samples were lost: {problem}",
    HoldCode.JOURNAL: "{problem}",
    HoldCode.HANG: marked(
        "hang", "the monitor stalled for over {seconds} s, so crimps may have gone unwatched"
    ),
    HoldCode.UNCLEAN_STOP: (
        "the agent did not stop cleanly, and {span} went unwatched; check the crimps made since"
    ),
    HoldCode.UNCONFIRMED: marked(
        "unconfirmed", "the teach-in is not confirmed yet; check its crimps and confirm it"
    ),
    HoldCode.TEACH_REFUSED: marked("teach_refused", "{reason}"),
    HoldCode.REJECT: "{reasons}",
    HoldCode.SHIFT: marked("shift", "{reason}; check crimps {first_seq} to {last_seq}"),
    HoldCode.DRIFT: marked("drift", "{reason}"),
    HoldCode.BATCH_COMPLETE: marked(
        "batch_complete",
        "order {order} has its {quantity} good crimps; begin the next order, or end the batch",
    ),
    HoldCode.REJECTS_IN_A_ROW: marked("rejects_in_a_row", "{count} rejects in a row; call the engineer"),
    HoldCode.CHALLENGE_FAILED: marked(
        "challenge_failed", "the monitor caught only {caught} of {made} crimps of the challenge '{kind}'"
    ),
    HoldCode.CHALLENGE_DUE: marked("challenge_due", "a challenge is due"),
    HoldCode.MEASUREMENT_DUE: marked("measurement_due", "a reading inside its limits is due: {fields}"),
    HoldCode.MEASURED_OUTSIDE: marked(
        "measured_outside", "{readings}; check crimps {first_seq} to {last_seq}"
    ),
    HoldCode.MODEL: marked(
        "model", "model {model} cannot be used, so the job goes on without it; load it again"
    ),
}
# What a page says of the holds that are not marked, whose own text may name devices and files.
marked("reject", "rejected: {reasons}")
marked("outage", "the sensor sends nothing; check it and its cable")
marked("unwritable", "crimps cannot be recorded; check the disk and the broker")
marked("salvaged", "the record was damaged, and what could be read is saved")
marked("unclean_stop", "the monitor did not stop cleanly, and up to {unwatched_s:.0f} s went unwatched")
marked("unclean_stop", "the monitor did not stop cleanly, and an unknown time went unwatched")


class Needs(StrEnum):
    """What ends a hold."""

    WAIT = "wait"
    """It ends by itself."""
    REPAIR = "repair"
    """Its cause must go first."""
    ACKNOWLEDGE = "acknowledge"
    """The command of this name."""
    ENGINEER = "engineer"
    """An engineer's `acknowledge`."""
    CONFIRM = "confirm"
    """The command of this name."""
    TEACH = "teach"
    """The command of this name."""
    BATCH = "batch"
    """`batch` or `job`."""
    MEASURE = "measure"
    """The command of this name."""
    CHALLENGE = "challenge"
    """A passed challenge."""


class Hold(Struct, frozen=True):
    """One reason why the press may not cycle."""

    code: HoldCode
    text: str
    """For people."""
    needs: Needs = Needs.ACKNOWLEDGE
    values: dict[str, Any] = {}
    seqs: tuple[int, ...] = ()
    """The crimps that it is about: at most the latest 1,000."""

    @property
    def crimps(self) -> Sequence[int]:
        """All that it is about. A reading outside its limits may be about more than it lists."""
        if self.code is HoldCode.MEASURED_OUTSIDE:
            return range(self.values["first_seq"], self.values["last_seq"] + 1)[-MAX_SUSPECTS:]
        return self.seqs

    @property
    def remark(self) -> Remark:
        return Remark(self.code.value, self.text, self.values)


class Latches(Struct, frozen=True):
    holds: tuple[Hold, ...] = ()
    number: int = 0
    """Goes up with each new cause, so that an acknowledgement can name those that its sender saw."""


@dataclass(frozen=True)
class Health:
    """What the loop knows of the sensor and the journal."""

    starting: bool = True
    faults: tuple[Hold, ...] = ()
    sensor_is_late: bool = False
    """Nothing goes unwatched before a sensor's first sample, or while a pipe pauses."""


@dataclass(frozen=True)
class CrimpFacts:
    """A crimp, and what it meant for its set-up, batch and challenge."""

    verdict: Verdict
    seq: int
    awaits_setup: bool = False
    """It was not judged for want of an accepted teach-in or a check, and that hold is enough."""
    suspects: Sequence[int] = ()
    """The crimps that a notice of a shift or of drift names."""
    too_many_rejects: int = 0
    """How many in a row, if this one reached the recipe's limit."""
    completes_batch: bool = False
    challenge: Challenge | None = None
    """As it stands after this crimp, if the crimp belongs to one."""


def hold(
    code: HoldCode, needs: Needs = Needs.ACKNOWLEDGE, seqs: Iterable[int] = (), **values: object
) -> Hold:
    remark = say(code, _TEMPLATES[code], **values)
    return Hold(code, remark.text, needs, remark.values, tuple(seqs)[-MAX_HELD_CRIMPS:])


def present(
    health: Health, refusal: Reason | None, unconfirmed: Sequence[Reason] | None, batch: Batch | None
) -> tuple[Hold, ...]:
    """The causes that last. `unconfirmed` holds the doubts about a teach-in that awaits its confirmation."""
    holds = list(health.faults)
    if health.starting:
        holds.append(hold(HoldCode.STARTING, Needs.WAIT))
    if refusal:
        holds.append(hold(HoldCode.TEACH_REFUSED, Needs.TEACH, reason=refusal))
    if unconfirmed is not None:
        waiting = hold(HoldCode.UNCONFIRMED, Needs.CONFIRM, doubts=unconfirmed)
        holds.append(replace(waiting, text="; ".join([waiting.text, *(doubt.text for doubt in unconfirmed)])))
    if batch and batch.complete:
        holds.append(hold(HoldCode.BATCH_COMPLETE, Needs.BATCH, order=batch.order, quantity=batch.quantity))
    return tuple(holds)


def for_checks(due: Sequence[Due], failed: Sequence[Challenge]) -> Iterable[Hold]:
    """These last until the check is made. No crimp passes meanwhile, with pins or without."""
    if missing := overdue(due, "measurement"):
        fields = [say("measurement", "{field}", field=each.name) for each in missing]
        yield hold(HoldCode.MEASUREMENT_DUE, Needs.MEASURE, fields=fields)
    if failed:
        values = {"kind": failed[0].kind, "made": failed[0].made, "caught": failed[0].caught}
        yield hold(HoldCode.CHALLENGE_FAILED, Needs.CHALLENGE, (), **values)
    elif overdue(due, "challenge"):
        yield hold(HoldCode.CHALLENGE_DUE, Needs.CHALLENGE)


def holding(latches: Latches, lasting: Sequence[Hold]) -> tuple[Hold, ...]:
    """All that holds the press now."""
    return tuple({held.code: held for held in (*latches.holds, *lasting)}.values())


def latch(latches: Latches, new: Hold) -> Latches:
    """A second cause of one kind takes the place of the first, and names the crimps of both."""
    holds = {held.code: held for held in latches.holds}
    earlier = holds[new.code].seqs if new.code in holds else ()
    holds[new.code] = replace(new, seqs=tuple(sorted({*earlier, *new.seqs}))[-MAX_HELD_CRIMPS:])
    return Latches(tuple(holds.values()), latches.number + 1)


def after_health(latches: Latches, before: Health, now: Health) -> Latches:
    for fault in now.faults:
        harmless = fault.code is HoldCode.SENSOR and now.sensor_is_late
        if not harmless and (fault not in before.faults or before.sensor_is_late):
            latches = latch(latches, replace(fault, needs=Needs.ACKNOWLEDGE))
    return latches


def after_crimp(
    latches: Latches, lasting: Sequence[Hold], crimp: CrimpFacts, *, driven: bool, hold_on_reject: bool
) -> Latches:
    """`driven` says whether a press obeys this station."""
    if crimp.verdict.outcome is not Outcome.UNDECIDED and not driven:
        latches = after_acknowledge(latches, lasting)  # Nobody comes to a station that stops no press.
    if crimp.challenge:
        return latches
    for new in _of_production(crimp, driven and hold_on_reject):
        latches = latch(latches, new)
    return latches


def after_acknowledge(latches: Latches, lasting: Sequence[Hold]) -> Latches:
    """Only the latches whose cause is still present stay."""
    codes = {held.code for held in lasting}
    return replace(latches, holds=tuple(held for held in latches.holds if held.code in codes))


def _of_production(crimp: CrimpFacts, hold_on_reject: bool) -> Iterable[Hold]:
    verdict = crimp.verdict
    rejected = verdict.outcome is Outcome.NOK and hold_on_reject
    if rejected or (verdict.outcome is Outcome.UNDECIDED and not crimp.awaits_setup):
        values = {"verdict": verdict.outcome, "defect": verdict.defect, "reasons": verdict.reasons}
        yield hold(HoldCode.REJECT, Needs.ACKNOWLEDGE, [crimp.seq], **values)
    # Sorting out rejects does not help against these: the suspect crimps have passed.
    for notice in verdict.notices:
        if code := {"shift": HoldCode.SHIFT, "tool_wear": HoldCode.DRIFT}.get(notice.kind):
            yield hold(code, Needs.ACKNOWLEDGE, crimp.suspects, **suspicion(notice, crimp.suspects))
    if crimp.too_many_rejects:
        yield hold(HoldCode.REJECTS_IN_A_ROW, Needs.ENGINEER, count=crimp.too_many_rejects)


def suspicion(notice: Notice, suspects: Sequence[int]) -> dict[str, Any]:
    """The values that a shift's or a drift's hold and event share."""
    return {"reason": notice.reason, "first_seq": suspects[0], "last_seq": suspects[-1]}

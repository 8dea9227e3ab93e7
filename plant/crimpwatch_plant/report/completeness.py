"""What the record may lack of a report's crimps.

A report is complete only as far as each press has vouched for its last number, and the record has all up to
that number. What may yet come puts every report of its time in doubt, since its order and lot are not known.
What is lost for good does so only near the report's crimps, or no report would ever be complete again.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Any

from msgspec import structs
from sqlalchemy import Connection, select

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.branches import split, table_of, trunk_of
from crimpwatch_plant.record.database import look_up
from crimpwatch_plant.record.events import read_events
from crimpwatch_plant.record.messages import BRANCH_MARK, Status, decode, read_again
from crimpwatch_plant.record.renewals import heirs_of, read_renewals
from crimpwatch_plant.record.search import SeqRange
from crimpwatch_plant.record.subgroups import SIZE, read_subgroups, seqs_of
from crimpwatch_plant.record.vouches import (
    CLOCK_TOLERANCE_MS,
    STATUS_LATE_MS,
    Vouch,
    as_vouches,
    at_once,
    patience_ms,
    shared_names,
)
from crimpwatch_plant.report.doubts import Completeness, Doubt
from crimpwatch_shared.messages import VerdictMessage, message_id, timestamp
from crimpwatch_shared.record.crimps import RecordedCrimp
from crimpwatch_shared.record.events import Shift
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.verdict import Outcome

RECORDER_LATE_MS = 4000
"""The recorder notes every second that it has caught up."""
AT_WORK_MS = 10_000
"""A press that has crimped so lately has probably crimped again since its status."""
IN_TRANSIT = 10
"""A running press's status may overtake this many of its messages."""
_ANY_VERDICT = VerdictMessage(journal="", seq=1, time=timestamp(0), verdict=Outcome.OK)


@dataclass(frozen=True)
class Missing:
    """A gap in the record: verdicts or events that a press made, and that have not come."""

    station: str
    journal: str
    topic: str
    first: int
    last: int
    after_ms: int | None = None
    before_ms: int | None = None
    """The times of the messages on either side. None at the beginning or the end of what has come."""


class Audit:
    """Of the crimps in `ranges`, which are those that the record has of `scope`."""

    def __init__(
        self, connection: Connection, scope: Filter, ranges: Sequence[SeqRange], now_ms: int
    ) -> None:
        self._connection, self._scope, self._now_ms = connection, scope, now_ms
        self._at_any_time = replace(scope, since_ms=None, until_ms=None, part=None)
        self._ranges: dict[str, list[SeqRange]] = defaultdict(list)
        for seqs in ranges:
            self._ranges[trunk_of(seqs.journal)].append(seqs)
        self._span = (min(r.first_ms for r in ranges), max(r.last_ms for r in ranges)) if ranges else None
        rows = connection.execute(select(tables.vouches).order_by("station", "first_ms"))
        vouches = as_vouches(rows)
        told = {vouch.journal for vouch in vouches if vouch.status}
        # A clone sends its original's messages, and never that journal's status.
        self._vouches = [vouch for vouch in vouches if vouch.status or vouch.journal not in told]
        self._statuses = {(v.station, v.journal): decode(v.status, Status) for v in self._vouches if v.status}
        self._highest = {
            (s.journal, s.topic): s.highest for s in connection.execute(select(tables.sequences))
        }
        self._lost_sessions = connection.execute(select(tables.lost_sessions)).all()
        self._ended: dict[tuple[str, str], int] = {}
        """When each journal gave way to another, or was retired."""
        self._doubts: list[Doubt] = []
        self._other_times: list[Doubt] = []
        self.missing: list[Missing] = []
        self.conflicts = self._conflicts()

        twins, stopped, vouched = self._compare_journals(), dict[str, int](), [scope.until_ms or now_ms]
        if scope.shift:  # Its crimps are known by number, and the press has made them all.
            self._check_shift(scope.shift)
        else:
            recorder = connection.execute(select(tables.recorder)).one()
            recorded_ms = recorder.caught_up_ms
            for vouch in self._vouches:
                if not self._concerns(vouch.station):
                    continue
                if vouch.state != "stopped":
                    vouched += self._check_press(vouch, recorded_ms)
                elif _key(vouch) not in self._ended and (vouch.vouched_ms or 0) < vouched[0]:
                    stopped[vouch.station] = vouch.vouched_ms or 0
                    self._check_stopped(vouch)
            self._check_gaps()
            self._check_rewinds()
            self._check_clocks()
            vouched.append(recorded_ms or recorder.connected_ms or 0)
            if recorder.away or now_ms - (recorded_ms or 0) > RECORDER_LATE_MS:
                self._may_come(Doubt("recorder", None, min(vouched) or None, None))
        self.completeness = Completeness(
            _merged(self._doubts), min(vouched), _merged(self._other_times), stopped, twins
        )

    def _compare_journals(self) -> list[str]:
        """Find which have ended, and which were heard at once. Returns the names that two presses had."""
        by_station, by_journal = defaultdict(list), defaultdict(list)
        for vouch in self._vouches:
            by_station[vouch.station].append(vouch)
            by_journal[vouch.journal].append(vouch)
        for vouch in self._vouches:
            heard = [other for other in by_station[vouch.station] if other.status and other is not vouch]
            earlier_ms = vouch.heard_ms if heard and not vouch.status else None
            if ended_ms := vouch.replaced_ms or vouch.retired_ms or earlier_ms:
                self._ended[_key(vouch)] = ended_ms
        for one, other in chain.from_iterable(combinations(same, 2) for same in by_journal.values()):
            if one.status and other.status and not self._scope.shift:  # cloned under release 0.2.0
                last = max(one, other, key=lambda vouch: vouch.heard_ms)
                if overlap := at_once(one, other):
                    for vouch in (one, other):
                        self._lost(Doubt("shared", vouch.station, overlap[0], last.heard_ms))
        twins = {
            name
            for name, since_ms, until_ms in shared_names(self._vouches)
            if self._concerns(name) and self._overlaps_crimps(since_ms, until_ms + AT_WORK_MS)
        }
        return sorted(twins)

    def _check_press(self, vouch: Vouch, recorded_ms: int | None) -> list[int]:
        """Returns up to when it has vouched, if it is running and heard."""
        since_ms, status = vouch.vouched_ms, self._statuses.get(_key(vouch))
        if ended_ms := self._ended.get(_key(vouch)):
            last_seq = self._highest.get((vouch.journal, "verdict"), 0)
            since_ms = since_ms or self._times([(vouch.journal, "verdict", last_seq)])[0]
            near = self._is_on_it(vouch) or self._touches(vouch.journal, last_seq, last_seq)
            self._lost(Doubt("replaced", vouch.station, since_ms, ended_ms), near=near)
        elif not (status and since_ms and self._is_heard(vouch, recorded_ms or self._now_ms)):
            self._may_come(Doubt("unheard", vouch.station, since_ms, None))
        else:
            busy = since_ms - (vouch.crimped_ms or 0) < AT_WORK_MS and vouch.state != "held"
            if busy and self._is_on_it(vouch):
                self._may_come(Doubt("at_work", vouch.station, since_ms, None))
            return [since_ms]
        return []

    def _check_stopped(self, vouch: Vouch) -> None:
        """It may have run and stopped again while the broker kept nothing. Its next status will tell."""
        for lost in self._lost_sessions:
            if lost.until_ms > (vouch.vouched_ms or 0):
                since_ms = max(lost.since_ms, vouch.vouched_ms or 0)
                self._may_come(Doubt("unheard", vouch.station, since_ms, lost.until_ms))

    def _check_gaps(self) -> None:
        columns = tables.gaps.c["station", "journal", "topic", "first_seq", "last_seq"]
        gaps = [*(Missing(*row) for row in self._connection.execute(select(*columns))), *self._tails()]
        heirs = heirs_of(read_renewals(self._connection))
        speaking = {name for journal in self._ranges for name in (journal, *heirs.get(journal, ()))}
        gaps = [gap for gap in gaps if gap.topic == "verdict" or gap.journal in speaking]
        times = self._times([(g.journal, g.topic, n) for g in gaps for n in (g.first - 1, g.last + 1)])
        stretches = defaultdict(list)
        for row in look_up(self._connection, tables.unwitnessed.c.journal, {gap.journal for gap in gaps}):
            stretches[row.journal].append(row)
        for bare, after_ms, before_ms in zip(gaps, times[::2], times[1::2], strict=True):
            key = bare.station, bare.journal
            gap = replace(bare, after_ms=after_ms, before_ms=before_ms or self._ended.get(key))
            doubt, status = _doubt_of(gap, stretches[gap.journal]), self._statuses.get(key)
            kept_from = (status.first_seq if gap.topic == "verdict" else status.first_event) if status else 0
            if key not in self._ended and gap.last >= kept_from:
                counts = self._may_come(doubt)
            else:
                near = gap.topic == "verdict" and self._touches(gap.journal, gap.first - 1, gap.last + 1)
                counts = self._lost(doubt, near=near)
            self.missing += [gap] * counts
        self.missing.sort(key=lambda gap: (gap.station, gap.journal, gap.first))

    def _tails(self) -> Iterator[Missing]:
        """What still waited at a press when it last told its numbers."""
        for vouch in self._vouches:
            for topic, last in (("verdict", vouch.last_seq), ("event", vouch.last_event)):
                highest = self._highest.get((vouch.journal, topic), 0)
                if last > highest and not (last - highest <= IN_TRANSIT and self._is_at_other_work(vouch)):
                    yield Missing(vouch.station, vouch.journal, topic, highest + 1, last)

    def _is_at_other_work(self, vouch: Vouch) -> bool:
        """Whether it crimps for something else just now, as it did for all the messages on their way."""
        just_now = self._now_ms - (vouch.crimped_ms or 0) < STATUS_LATE_MS
        # Each change of job, order or lot is an event, and messages come in the order they were made.
        is_unchanged = vouch.last_event <= self._highest.get((vouch.journal, "event"), 0)
        highest = self._highest.get((vouch.journal, "verdict"), 0)
        was_on_it = self._touches(vouch.journal, highest, highest)
        return just_now and is_unchanged and not (was_on_it or self._is_on_it(vouch))

    def _check_shift(self, event_id: str) -> None:
        for _, message in read_events(self._connection, table_of(event_id).c.id == event_id):
            shift = message.event
            assert isinstance(shift, Shift)
            gaps = select(tables.gaps).filter_by(journal=trunk_of(message.journal), topic="verdict")
            for gap in self._connection.execute(gaps):
                if gap.first_seq <= (shift.last_seq or 0) and (shift.first_seq or 0) <= gap.last_seq:
                    sides = [(gap.journal, gap.topic, seq) for seq in (gap.first_seq - 1, gap.last_seq + 1)]
                    after_ms, before_ms = self._times(sides)
                    numbers = gap.topic, gap.first_seq, gap.last_seq
                    self.missing.append(Missing(gap.station, gap.journal, *numbers, after_ms, before_ms))
                    self._doubts.append(Doubt("gap", gap.station, after_ms, before_ms))

    def _check_rewinds(self) -> None:
        for row in self._connection.execute(select(tables.rewinds)).all():
            since_ms = row.since_ms
            if row.whole_seq is not None:
                (whole_ms,) = self._times([(row.journal, "verdict", row.whole_seq)])
                since_ms = whole_ms and min(whole_ms, since_ms)
            until_ms = row.until_ms or self._ended.get((row.station, row.journal))
            self._lost(Doubt("rewound", row.station, since_ms, until_ms))

    def _conflicts(self) -> list[str]:
        """The ids under which a crimp of the report, and another, came. Each is counted where it belongs."""
        found, columns = [], tables.branches.c
        for trunk in split(self._connection, self._ranges):
            later = select(columns.taken, columns.seq).filter_by(
                journal=f"{trunk}{BRANCH_MARK}2", topic="verdict"
            )
            contested = self._connection.execute(later.order_by("seq")).all()
            seqs = [seq for _, seq in contested]
            for r in self._ranges[trunk]:
                if some := contested[bisect_left(seqs, r.first_seq) : bisect_right(seqs, r.last_seq)]:
                    found += [name for name, _ in some]
                    self._doubts.append(Doubt("shared", r.station, r.first_ms, r.last_ms))
        return list(dict.fromkeys(found))

    def _check_clocks(self) -> None:
        """Crimps are chosen by their press's clock, and a person means the true time."""
        since_ms, until_ms = self._scope.since_ms, self._scope.until_ms
        if since_ms is None and until_ms is None:
            return
        columns = tables.unwitnessed.c
        query = select(tables.unwitnessed)
        if since_ms is not None:
            query = query.where(
                (columns.until_ms >= since_ms) | (columns.until_ms + columns.clock_error_ms >= since_ms)
            )
        for row in self._connection.execute(query).all():
            doubt = Doubt("clock", row.station, row.since_ms or None, row.until_ms)
            error_ms = row.clock_error_ms
            as_stamped = replace(doubt, since_ms=row.since_ms + error_ms, until_ms=row.until_ms + error_ms)
            if (self._in_scope(doubt) or self._in_scope(as_stamped)) and (
                abs(error_ms) > CLOCK_TOLERANCE_MS or self._is_misdated(row)
            ):
                self._doubts.append(doubt)

    def _is_misdated(self, stretch: Any) -> bool:
        """Whether crimps of a row of `unwitnessed` bear times that cannot be right, or cannot be checked."""
        columns, origins = tables.subgroups.c, select(tables.origins.c.id).filter_by(journal=stretch.journal)
        signs: list[Any] = []
        if stretch.until_ms - stretch.since_ms > CLOCK_TOLERANCE_MS:
            signs.append(columns.origin.in_(origins.filter_by(clock_synced=False)))
        if stretch.since_ms:  # Else it is all that the press made before the record knew it.
            early = columns.first_ms < stretch.since_ms - CLOCK_TOLERANCE_MS
            late = columns.last_ms > stretch.until_ms + CLOCK_TOLERANCE_MS
            signs.append(columns.origin.in_(origins) & (early | late))
        near = columns.base_seq.between(stretch.first_seq - SIZE, stretch.last_seq)
        # Only the subgroups at the stretch's two ends can have none of its crimps.
        queries = (
            select(tables.subgroups).where(near, sign).order_by(*tables.subgroups.primary_key)
            for sign in signs
        )
        seqs = (
            seq
            for query in queries
            for seq in seqs_of(read_subgroups(self._connection, query.limit(4 * SIZE)))
        )
        return any(stretch.first_seq <= seq <= stretch.last_seq for seq in seqs)

    def _may_come(self, doubt: Doubt) -> bool:
        if counts := self._in_scope(doubt):
            self._doubts.append(doubt)
        return counts

    def _lost(self, doubt: Doubt, *, near: bool = False) -> bool:
        if not self._in_scope(doubt):
            return False
        by_time = (
            self._scope.since_ms is not None or not replace(self._scope, until_ms=None, stations=None).given()
        )
        counts = near or by_time or self._overlaps_crimps(doubt.since_ms, doubt.until_ms)
        (self._doubts if counts else self._other_times).append(doubt)
        return counts

    def _in_scope(self, doubt: Doubt) -> bool:
        scope = self._scope
        begun = (doubt.since_ms or -math.inf) < (scope.until_ms or math.inf)
        return (
            begun and (doubt.until_ms or math.inf) >= (scope.since_ms or 0) and self._concerns(doubt.station)
        )

    def _concerns(self, station: str | None) -> bool:
        return station is None or not self._scope.stations or station in self._scope.stations

    def _overlaps_crimps(self, since_ms: int | None, until_ms: int | None) -> bool:
        first_ms, last_ms = self._span or (-math.inf, math.inf)
        return (since_ms or first_ms) <= last_ms and (until_ms or last_ms) >= first_ms

    def _touches(self, journal: str, first_seq: int, last_seq: int) -> bool:
        return any(r.first_seq <= last_seq and first_seq <= r.last_seq for r in self._ranges.get(journal, ()))

    def _is_heard(self, vouch: Vouch, now_ms: int) -> bool:
        in_time = now_ms - (vouch.vouched_ms or 0) <= patience_ms(self._statuses[_key(vouch)])
        return in_time and vouch.state != "offline"

    def _is_on_it(self, vouch: Vouch) -> bool:
        """Whether, by its last status, its next crimp would be of the report's order, job and lot."""
        if not (status := self._statuses.get(_key(vouch))):
            return False
        # A status names no part, but a lead's other end follows soon or not at all.
        if self._scope.part and not (self._span and self._now_ms - self._span[1] < AT_WORK_MS):
            return False
        verdict = structs.replace(_ANY_VERDICT, job=status.job or "", context=status.context)
        return self._at_any_time.matches(RecordedCrimp(vouch.station, verdict))

    def _times(self, numbered: Sequence[tuple[str, str, int]]) -> list[int | None]:
        """Of messages, each given by its journal, topic and number. None for one that the record lacks."""
        names = [message_id(*message) for message in numbered]
        stored, _ = read_again(look_up(self._connection, tables.messages.c.id, names))
        times = {message.id: message.content.time_ms for message in stored}
        return [times.get(name) for name in names]


def _key(vouch: Vouch) -> tuple[str, str]:
    return vouch.station, vouch.journal


def _doubt_of(gap: Missing, stretches: Sequence[Any]) -> Doubt:
    """The times at its sides are by the press's clock. Rows of `unwitnessed` tell where that was wrong."""
    times = [time_ms for time_ms in (gap.after_ms, gap.before_ms) if time_ms]
    for row in stretches if gap.topic == "verdict" else ():
        earliest_ms, latest_ms = row.since_ms - CLOCK_TOLERANCE_MS, row.until_ms + CLOCK_TOLERANCE_MS
        for seq, time_ms in ((gap.first - 1, gap.after_ms), (gap.last + 1, gap.before_ms)):
            if not (time_ms and row.first_seq <= seq <= row.last_seq):
                continue
            if abs(row.clock_error_ms) > CLOCK_TOLERANCE_MS or not earliest_ms <= time_ms <= latest_ms:
                times += row.since_ms, row.until_ms
    since_ms, until_ms = gap.after_ms and min(times), gap.before_ms and max(times)
    return Doubt("gap", gap.station, since_ms or None, until_ms)


def _merged(doubts: Sequence[Doubt]) -> list[Doubt]:
    """One for each press and cause, from the earliest to the latest."""
    merged: dict[tuple[str, str], Doubt] = {}
    for doubt in doubts:
        known = merged.setdefault(key := (doubt.station or "", doubt.cause), doubt)
        merged[key] = replace(
            doubt,
            since_ms=known.since_ms and doubt.since_ms and min(known.since_ms, doubt.since_ms),
            until_ms=known.until_ms and doubt.until_ms and max(known.until_ms, doubt.until_ms),
        )
    return [merged[key] for key in sorted(merged)]

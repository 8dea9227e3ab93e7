"""Gathers all that a report says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from crimpwatch_plant.record.crimps import crimps_of
from crimpwatch_plant.record.database import Database
from crimpwatch_plant.record.renewals import later_ids
from crimpwatch_plant.record.search import SeqRange, by_whole_minutes, find, seq_ranges, without_tool
from crimpwatch_plant.record.store import now_ms
from crimpwatch_plant.record.subgroups import KINDS, Subgroup, count, grouped
from crimpwatch_plant.record.tools import introduced, settings_reader
from crimpwatch_plant.report.capability import Capability, capabilities
from crimpwatch_plant.report.completeness import Audit, Missing
from crimpwatch_plant.report.doubts import Completeness, Doubt
from crimpwatch_plant.report.fates import WITHDRAWALS, Remarked, rejects_let_through, remarked
from crimpwatch_plant.report.findings import findings, has_failed
from crimpwatch_plant.report.leads import Leads, count_leads
from crimpwatch_plant.report.notices import Covered, notices, releases
from crimpwatch_plant.report.setups import SetupEvents, read_setups
from crimpwatch_plant.report.trends import Trend, trends
from crimpwatch_shared.record.crimps import RecordedCrimp
from crimpwatch_shared.record.events import EventMessage, Load
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.report.locale import Locale
from crimpwatch_shared.words import RefusalError

MAX_LISTED = 2000
"""Rejects, leads, or a recall's crimps. That is some hundred printed pages; the CSV file has no limit."""


@dataclass(frozen=True)
class Line:
    """The crimps of one press, job and order."""

    station: str
    job: str
    order: str
    first_ms: int
    last_ms: int
    counts: dict[str, int]
    good: int
    suspect: int
    """Of the good ones."""


@dataclass(frozen=True)
class SettingsInUse:
    hash: str | None
    model: str | None
    model_name: str | None
    content: dict[str, Any] | None
    """None if the record lacks the event that gives it."""
    stations: list[str]
    jobs: list[str]
    crimps: int


@dataclass(frozen=True)
class Report:
    completeness: Completeness
    scope: Filter
    subgroups: list[Subgroup]
    crimps: int
    """Verdicts of any kind."""
    stations: list[str]
    counts: dict[str, int]
    """By verdict."""
    good: int
    """Those that passed, and were not scrapped, inspected as bad or made in a void set-up."""
    leads: Leads | None
    """None if none of the crimps has a part."""
    remarked: list[Remarked]
    findings: dict[str, int]
    simulated: bool
    clock_synced: bool
    unsynced: list[str]
    """The presses whose clocks were not."""
    lines: list[Line]
    ranges: list[SeqRange]
    missing: list[Missing]
    conflicts: list[str]
    without_tool: list[tuple[str, str]]
    """In a report by tool: the presses and jobs that made crimps with no tool on record."""
    notices: list[tuple[str, EventMessage]]
    releases: dict[str, EventMessage]
    """By the id of a notice or of a failed challenge."""
    capabilities: list[Capability]
    trends: list[Trend]
    setups: list[SetupEvents]
    challenges: list[tuple[str, EventMessage]]
    settings: list[SettingsInUse]
    rejects: list[RecordedCrimp]
    recall: list[RecordedCrimp]
    """Each crimp, for a lot, a tool or a shift that has no more than `MAX_LISTED`."""

    @property
    def may_be_incomplete(self) -> bool:
        return bool(self.completeness.doubts)

    def summary(self, locale: Locale) -> list[str]:
        """What is said wherever a report is handed over: whether it is complete, and its leads."""
        return self.completeness.lines(locale) + (self.leads.lines(locale) if self.leads else [])

    @property
    def unwired(self) -> list[str]:
        """The presses whose monitor drove no pins, for some or all of these crimps."""
        without = (used for used in self.settings if used.content and used.content.get("outputs") is False)
        return sorted({station for used in without for station in used.stations})


def gather(database: Database, scope: Filter, *, listed: bool = True, locale: Locale | None = None) -> Report:
    """Of a filter, a report takes the CHOICES, and its times by whole minutes.

    Unless they are `listed`, these are empty: `rejects`, `recall`, `trends` and `releases`. The `locale`
    words the doubts of a refusal.
    """
    scope = by_whole_minutes(scope)
    with database.reading() as connection:
        asked_ms = now_ms()
        subgroups = _find(connection, scope, locale or Locale())
        origins = dict.fromkeys(subgroup.origin for subgroup in subgroups)
        counts, ranges = _counts(subgroups), seq_ranges(subgroups)
        crimps = sum(counts.values())
        later, covered = later_ids(connection), Covered(ranges)
        setups, settings = read_setups(connection, subgroups, later), _settings(connection, subgroups)
        noticed = notices(connection, setups, covered, later)
        fates = remarked(connection, subgroups, setups, [message for _, message in noticed], later)
        challenges = [(setup.station, result) for setup in setups for result in setup.of("challenge_result")]
        causes = [message for _, message in noticed] + [m for _, m in challenges if has_failed(m)]
        contents = {used.hash: used.content or {} for used in settings}
        void = {(setup.journal, setup.number) for setup in setups if setup.void}
        recalled = listed and (scope.lot or scope.tool or scope.shift) and crimps <= MAX_LISTED
        leads = count_leads(connection, subgroups, covered, MAX_LISTED, list_good=bool(scope.part))
        audit, no_tool = _audit(connection, scope, ranges, leads, asked_ms), without_tool(connection, scope)
        return Report(
            completeness=_completeness(audit, no_tool),
            scope=scope,
            subgroups=subgroups,
            crimps=crimps,
            stations=sorted({origin.station for origin in origins}),
            counts=counts,
            simulated=any(origin.simulated for origin in origins),
            clock_synced=all(origin.clock_synced for origin in origins),
            unsynced=sorted({origin.station for origin in origins if not origin.clock_synced}),
            good=_good(counts, fates),
            leads=leads,
            remarked=fates,
            findings=findings(fates, setups, noticed, rejects_let_through(connection, subgroups)),
            lines=_lines(subgroups, fates),
            ranges=ranges,
            missing=audit.missing,
            conflicts=audit.conflicts,
            without_tool=no_tool,
            notices=noticed,
            releases=releases(connection, causes if listed else []),
            capabilities=capabilities(setups, covered),
            trends=trends(connection, subgroups, contents, void) if listed else [],
            setups=setups,
            challenges=challenges,
            settings=settings,
            rejects=list(
                islice(crimps_of(connection, subgroups, "rejects", curves=True), MAX_LISTED if listed else 0)
            ),
            recall=list(crimps_of(connection, subgroups)) if recalled else [],
        )


def _find(connection: Connection, scope: Filter, locale: Locale) -> list[Subgroup]:
    try:
        return find(connection, scope)
    except RefusalError as error:
        if error.remark.code != "no_crimps" or scope.shift:
            raise
        completeness = _completeness(Audit(connection, scope, [], now_ms()), without_tool(connection, scope))
        if not completeness.doubts:
            raise
        doubts = " ".join(completeness.lines(locale)[1:])  # A recall must not take this for a plain "no".
        raise RefusalError(
            "no_crimps_yet", "{fault} But it may lack some. {doubts}", fault=error.remark, doubts=doubts
        ) from None


def _audit(
    connection: Connection, scope: Filter, ranges: list[SeqRange], leads: Leads | None, now_ms: int
) -> Audit:
    """What is said of leads rests on their other ends too. One that is missing may be at any press."""
    if leads and scope.stations:
        presses = (*scope.stations, *(seqs.station for seqs in leads.other_ends))
        scope = replace(scope, stations=None if "one_end" in leads.not_good else presses)
    return Audit(connection, scope, ranges + (leads.other_ends if leads else []), now_ms)


def _completeness(audit: Audit, no_tool: Sequence[tuple[str, str]]) -> Completeness:
    untraced = [Doubt("no_tool", station, None, None) for station in dict(no_tool)]
    return replace(audit.completeness, doubts=audit.completeness.doubts + untraced)


def _counts(subgroups: Sequence[Subgroup]) -> dict[str, int]:
    return {kind: count(subgroups, kind) for kind in KINDS}


def _good(counts: dict[str, int], fates: Sequence[Remarked]) -> int:
    return counts["ok"] - sum(some.crimps for some in fates if some.fate in WITHDRAWALS)


def _lines(subgroups: Sequence[Subgroup], fates: Sequence[Remarked]) -> list[Line]:
    of_line = defaultdict(list)
    for some in fates:
        of_line[some.station, some.job, some.order].append(some)
    return [
        Line(
            *key,
            min(s.first_ms for s in alike),
            max(s.last_ms for s in alike),
            counts := _counts(alike),
            _good(counts, of_line[key]),
            sum(some.crimps for some in of_line[key] if some.fate == "suspect"),
        )
        for key, alike in grouped(subgroups, lambda o: (o.station, o.job, o.order)).items()
    ]


def _settings(connection: Connection, subgroups: Sequence[Subgroup]) -> list[SettingsInUse]:
    content = settings_reader(connection)
    return [
        SettingsInUse(
            hash=settings,
            model=model,
            model_name=load.name if isinstance(load := introduced(connection, model), Load) else None,
            content=content(settings),
            stations=sorted({subgroup.origin.station for subgroup in alike}),
            jobs=sorted({subgroup.origin.job for subgroup in alike}),
            crimps=count(alike),
        )
        for (settings, model), alike in grouped(subgroups, lambda o: (o.settings, o.model)).items()
    ]

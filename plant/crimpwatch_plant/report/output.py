"""A report as a page to print, as JSON, and as a spreadsheet with a row for each crimp."""

from pathlib import Path
from typing import Any

import msgspec

from crimpwatch_plant.record.crimps import crimps_of
from crimpwatch_plant.record.database import Database
from crimpwatch_plant.report.capability import LEAST_FOR_AN_INDEX
from crimpwatch_plant.report.content import MAX_LISTED, Report, gather
from crimpwatch_plant.report.drawings import draw_course
from crimpwatch_plant.report.findings import has_failed, is_unchecked
from crimpwatch_plant.report.notices import suspects
from crimpwatch_plant.report.setups import APPROVAL
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.files import replacing
from crimpwatch_shared.messages import plain
from crimpwatch_shared.record.events import EventMessage
from crimpwatch_shared.record.export import Progress, quietly, write_verdicts
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.report.locale import Locale
from crimpwatch_shared.report.page import render


def write_report(
    database: Database, scope: Filter, output: Path, locale: Locale, progress: Progress = quietly
) -> Report:
    """A .csv file gets a row for each crimp, and any other the page to print."""
    database.check_not_itself(output)
    if output.suffix.lower() not in ("", ".html", ".htm", ".csv"):
        raise InputError(
            f"{output}: a report is .html, which a browser prints as PDF, or .csv. End its name so."
        )
    as_csv = output.suffix.lower() == ".csv"
    report = gather(database, scope, listed=not as_csv, locale=locale)
    if as_csv:
        names = {name for subgroup in report.subgroups for name, _ in subgroup.origin.context}
        with database.reading() as connection:
            crimps = crimps_of(connection, report.subgroups)
            said = " ".join(report.summary(locale))
            lead = report.leads.state_of if report.leads else None
            write_verdicts(output, crimps, report.crimps, names, locale.zone, progress, said, lead)
    else:
        with replacing(output) as scratch:
            scratch.write_text(to_html(report, locale), "utf-8")
    return report


def to_html(report: Report, locale: Locale) -> str:
    return render(
        "crimpwatch_plant.report",
        "report.html",
        locale,
        report=report,
        max_listed=MAX_LISTED,
        least_for_an_index=LEAST_FOR_AN_INDEX,
        approval=APPROVAL,
        has_failed=has_failed,
        is_unchecked=is_unchecked,
        context_titles=lambda names: [locale.words.name("context", name) for name in names],
        suspects=suspects,
        remark_of=_remark_of,
        draw_course=draw_course,
    )


def to_json(report: Report) -> str:
    """Without the subgroups, the rejects' curves and the leads past those listed, which are long."""
    rejects = [msgspec.structs.replace(crimp, curve=None) for crimp in report.rejects]
    content = {"may_be_incomplete": report.may_be_incomplete} | vars(report) | {"rejects": rejects}
    del content["subgroups"]
    if report.leads:
        content["leads"] = {
            name: getattr(report.leads, name) for name in ("total", "good", "not_good", "listed")
        }
    return msgspec.json.format(msgspec.json.encode(content)).decode()


def _remark_of(message: EventMessage, *, notes: bool = True) -> dict[str, Any]:
    """With all its values, which a translation needs. The event's type keeps only some."""
    values = message.detail.get("values")
    kept = (
        {name: told for name, told in values.items() if notes or name != "notes"}
        if isinstance(values, dict)
        else {}
    )
    return plain(message.event) | {"values": kept}

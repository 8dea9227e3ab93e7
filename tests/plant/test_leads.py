"""A lead is good only if both its ends are."""

import csv
import json
import random
import sqlite3
import subprocess
from collections import Counter, defaultdict
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import Engine, event

from crimpwatch_plant.record.database import chunks
from crimpwatch_plant.record.opening import open_record
from crimpwatch_plant.record.store import store
from crimpwatch_plant.report import content
from crimpwatch_plant.report.content import gather
from crimpwatch_plant.report.output import to_html, to_json, write_report
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.report.locale import Locale
from crimpwatch_shared.spreadsheet import ENCODING
from tests.plant.test_record import changed
from tests.plant.test_report import Page
from tests.support.large_record import add_machine, fill
from tests.support.made_messages import START, MadePress, ms
from tests.support.plant import FORMAT_1, PLANT, old_record

UTC = Locale("en", ZoneInfo("UTC"))


class Machine:
    """Two presses, each with its own job and terminal, under one order."""

    def __init__(self, order="A-1"):
        self.left = MadePress("left", step_s=0.1, job="ring", order=order, terminal_lot="T-1", tool="AP-1")
        self.right = MadePress("right", step_s=0.1, job="blade", order=order, terminal_lot="T-2")
        self.presses = self.left, self.right

    def lead(self, part, left="ok", right="ok", **of_right):
        """None is an end that was never made."""
        self.wait(0)
        sent = [self.left.verdict(left, part=part)] if left else []
        return sent + ([self.right.verdict(right, part=part, **of_right)] if right else [])

    def wait(self, seconds):
        self.left.time = self.right.time = max(self.left.time, self.right.time) + seconds

    def order(self, name):
        for press in self.presses:
            press.context = press.context | {"order": name}


def a_lead_of_each_kind():
    machine = Machine()
    right = machine.right
    sent = [machine.left.verdict("teach"), right.verdict("teach", part=None), *machine.lead("good")]
    sent += [*machine.lead("nok", "nok", None), *machine.lead("undecided", "ok", "undecided")]
    sent += [*machine.lead("teach", "teach"), *machine.lead("challenge", right="nok", challenge="empty")]
    sent += [*machine.lead("held", held=True), *machine.lead("one_end", None)]
    sent += [*machine.lead("repeated", right=None), *machine.lead("repeated", right=None)]
    sent += [*machine.lead("scrapped"), right.event("acknowledge", seqs=[right.seq], word="scrap", ok=True)]
    sent += [*machine.lead("inspected_bad"), right.event("labelled", labels={"insulation": [right.seq]})]
    sent += [*machine.lead("inspected"), right.event("labelled", labels={"ok": [right.seq]})]
    right.setup = 2
    return [*sent, *machine.lead("voided"), right.event("void", ok=True, voided_setup=2)]


FAULTS = ["nok", "undecided", "teach", "challenge", "held", "one_end", "repeated", "scrapped"]
FAULTS += ["inspected_bad", "voided"]


def counted(record, **wanted):
    leads = gather(record, Filter(**wanted)).leads
    return leads.good, leads.not_good


def test_each_fault_makes_a_lead_not_good_in_every_form_of_the_report(record, tmp_path):
    store(record, a_lead_of_each_kind() * 2)
    report = write_report(record, Filter(order="a-1"), tmp_path / "report.csv", UTC)

    leads = json.loads(to_json(report))["leads"]
    assert (leads["total"], leads["good"], leads["not_good"]) == (12, 2, dict.fromkeys(FAULTS, 1))
    assert [(lead["part"], lead["fault"]) for lead in leads["listed"]] == [(name, name) for name in FAULTS]

    with (tmp_path / "report.csv").open(encoding=ENCODING) as file:
        rows = list(csv.DictReader(file))
    assert rows[0]["completeness"].endswith("Good leads: 2 of 12.")
    others = {("", ""), ("good", "good"), ("inspected", "good")}
    assert {(row["part"], row["lead"]) for row in rows} == {(name, name) for name in FAULTS} | others

    text = Page(to_html(report, UTC)).text
    assert "Good leads: 2 of 12." in text and "only one end is on record 1" in text
    assert "scrapped · an end was scrapped" in text and "inspected ·" not in text


def test_a_part_is_found_with_each_of_its_ends(record, address, tmp_path):
    machine = Machine()
    sent = [*machine.lead("L-1"), *machine.lead("L-2", right="nok"), *machine.lead("L-3")]
    store(record, [*sent, machine.right.event("acknowledge", seqs=[2], word="scrap", ok=True)])

    def run(part, *flags):
        command = [PLANT, "report", "--database", address, "--part", part, "--time-zone", "UTC", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    done = run("l-2", "--json", "-o", tmp_path / "lead.html")
    assert "Lead L-2 is not good: an end was rejected." in done.stderr
    (lead,) = json.loads(done.stdout)["leads"]["listed"]
    names = ("station", "seq", "time_ms", "job", "order", "verdict", "defect", "fate")
    assert [tuple(end[name] for name in names) for end in lead["ends"]] == [
        ("left", 2, ms(0.2), "ring", "A-1", "ok", None, None),
        ("right", 2, ms(0.2), "blade", "A-1", "nok", "missing_strand", "scrapped"),
    ]
    text = Page((tmp_path / "lead.html").read_text("utf-8")).text
    assert "blade A-1 Rejected: Missing strand scrapped" in text and "2 crimps in all" in text

    good = gather(record, Filter(part="L-3"))
    assert good.summary(UTC)[-1] == "Lead L-3 is good." and len(good.leads.listed[0].ends) == 2
    assert gather(record, Filter(part="L-2")).summary(Locale("es"))[-1].endswith("fue rechazado.")
    for wanted in (Filter(part="L"), Filter(part="L-1", order="B-2"), Filter(part="L-1", tool="AP-9")):
        with pytest.raises(InputError, match="no crimp of"):
            gather(record, wanted)


@pytest.mark.parametrize(
    "narrowed",
    [{"stations": ("left",)}, {"job": "ring"}, {"lot": "T-1"}, {"tool": "AP-1"}, {"until_ms": ms(60)}],
    ids=lambda narrowed: next(iter(narrowed)),
)
def test_a_report_that_holds_one_end_looks_the_other_up(record, narrowed):
    machine = Machine()
    machine.wait(59)
    machine.right.step_s = 2  # so that its ends lie in the next minute
    sent = [machine.left.verdict(part=part) for part in "123"]
    store(record, [*sent, machine.right.verdict(part="1"), machine.right.verdict("nok", part="2")])
    assert gather(record, Filter(**narrowed)).crimps == 3
    assert counted(record, **narrowed) == (1, {"nok": 1, "one_end": 1})
    assert counted(record, part="1", **narrowed) == (1, {})


def test_ends_of_other_orders_or_of_another_letter_case_never_add_up(record):
    machine = Machine()
    sent = [*machine.lead("1", right=None), *machine.lead("2"), *machine.lead("3", "nok")]
    sent += [*machine.lead("a", right=None), *machine.lead("A", left=None)]
    machine.order("B-2")
    store(record, [*sent, *machine.lead("1", left=None), *machine.lead("2"), *machine.lead("3")])
    assert counted(record, order="A-1") == (1, {"nok": 1, "one_end": 3})
    assert counted(record, order="B-2") == (2, {"one_end": 1})
    assert counted(record, part="a") == counted(record, part="1") == (0, {"one_end": 2})
    assert counted(record, part="3") == (1, {"nok": 1})
    assert counted(record, part="3", order="B-2") == (1, {})


def test_ids_that_a_restarted_plc_gives_again_make_no_good_lead(record):
    machine = Machine()
    sent = [*machine.lead("1"), *machine.lead("2", right=None), *machine.lead("3"), *machine.lead("4")]
    machine.wait(3700)
    store(record, [*sent, *machine.lead("1"), *machine.lead("2", left=None), *machine.lead("3", left=None)])
    assert counted(record) == (1, {"repeated": 2, "apart": 1})


@pytest.mark.parametrize(("minutes", "expected"), [(20, (1, {"nok": 1})), (70, (0, {"nok": 1, "apart": 1}))])
def test_a_machine_may_stop_between_a_leads_ends_for_up_to_an_hour(record, minutes, expected):
    machine = Machine()
    sent = [*machine.lead("1", "nok", None), *machine.lead("2", right=None)]
    machine.wait(60 * minutes)
    store(record, [*sent, *machine.lead("2", left=None)])
    assert counted(record) == expected


def test_a_stroke_that_came_twice_is_one_end_and_another_under_its_id_is_another(record):
    machine = Machine()
    sent = [*machine.lead("1"), *machine.lead("2")]
    machine.right.seq = 1  # as after a restore from a copy
    store(record, [*sent, changed(sent[1], latency_ms=9), *machine.lead("3")])
    assert counted(record) == (3, {})
    assert [end.journal[-2:] for end in gather(record, Filter(part="3")).leads.listed[0].ends][1] == "~2"
    machine.right.seq = 1
    store(record, machine.lead("1", left=None))
    assert counted(record) == (2, {"repeated": 1})


def test_what_a_renewed_journal_says_of_an_earlier_end_counts(record):
    machine = Machine()
    store(record, [*machine.lead("1"), *machine.lead("2", right=None)])
    right, previous = machine.right, machine.right.journal
    right.journal = "f" * 32
    sent = [
        right.event("renewed", previous=previous, previous_station="right"),
        *machine.lead("2", left=None),
    ]
    store(record, [*sent, right.event("labelled", labels={"insulation": [1]})])
    assert counted(record) == (1, {"inspected_bad": 1})


def test_a_loss_at_the_other_press_puts_a_report_on_one_press_in_doubt(record, hear):
    def doubts(**wanted):
        report = gather(record, Filter(stations=("left",), **wanted))
        return [(doubt.cause, doubt.station) for doubt in report.completeness.doubts]

    machine = Machine()
    sent = [*machine.lead("1"), *machine.lead("2")]
    label, lost = machine.right.event("labelled", labels={"insulation": [1]}), sent.pop()
    machine.wait(30)
    hear(30, *sent, *(press.status("stopped") for press in machine.presses))
    assert counted(record, stations=("left",)) == (1, {"one_end": 1})
    assert doubts() == doubts(part="2") == [("gap", "right")]
    hear(31, lost)
    assert counted(record, stations=("left",)) == (2, {})
    assert doubts() == doubts(part="1") == [("gap", "right")]
    hear(32, label)
    assert (counted(record, stations=("left",)), doubts()) == ((1, {"inspected_bad": 1}), [])


def test_a_running_machine_puts_only_its_latest_leads_in_doubt(record, hear):
    machine = Machine()
    hear(0, *machine.lead("old"), *(press.status() for press in machine.presses))
    machine.wait(30)
    hear(30, *machine.lead("last"), *machine.lead("new", right=None), *(p.status() for p in machine.presses))
    assert not gather(record, Filter(part="old")).may_be_incomplete
    assert {doubt.cause for doubt in gather(record, Filter(part="new")).completeness.doubts} == {"at_work"}


def test_lists_are_bounded_and_counts_are_not(record, monkeypatch):
    monkeypatch.setattr(content, "MAX_LISTED", 2)
    machine = Machine()
    parts = ["stuck"] * 1100 + ["1", "2"]
    store(record, [message for part in parts for message in machine.lead(part, right="undecided")])
    report = gather(record, Filter())
    assert report.leads.not_good == {"repeated": 1, "undecided": 2}
    assert [(lead.crimps, len(lead.ends)) for lead in report.leads.listed] == [(2200, 10), (2, 2)]
    assert "the first 2 of 3" in Page(to_html(report, UTC)).text


def test_any_id_is_text_and_stops_nothing(record, sql, tmp_path):
    long = "".join(map(chr, random.Random(0).sample(range(0x20000, 0x2A000), 500)))
    machine, parts = Machine(order=long), ["=1+1", "<img src=x>", 'a,"b', "线-ß", long]
    store(record, [message for part in [*parts, "a\x00", ""] for message in machine.lead(part, "nok")])
    assert sql("SELECT count(*) FROM set_aside") == [(2,)]
    assert [counted(record, part=part.upper()) for part in parts] == [(0, {"nok": 1})] * 5
    assert "img" not in Page(to_html(gather(record, Filter(part=parts[1])), UTC)).tags
    write_report(record, Filter(stations=("left",)), tmp_path / "crimps.csv", UTC)
    with (tmp_path / "crimps.csv").open(encoding=ENCODING) as file:
        assert [row["part"] for row in csv.DictReader(file)] == ["'=1+1", *parts[1:], ""]


def test_crimps_with_no_part_take_no_row_and_make_no_leads(record, sql):
    press = MadePress()
    store(record, [press.verdict(), press.verdict(part=None)])
    report = gather(record, Filter())
    assert (report.leads, sql("SELECT * FROM parts")) == (None, [])
    assert "Leads" not in Page(to_html(report, UTC)).text


def naive_good_leads(crimps, stations):
    """For each lead that has an end at one of these stations, whether it is good."""
    leads = defaultdict(list)
    for crimp in crimps:
        leads[crimp["lead"]].append(crimp)
    return {
        lead: len(ends) == len({end["station"] for end in ends}) == 2
        and all(end["good"] for end in ends)
        and abs(ends[0]["time"] - ends[1]["time"]) <= 3600
        for lead, ends in leads.items()
        if any(end["station"] in stations for end in ends)
    }


@pytest.mark.parametrize("seed", range(3))
def test_leads_are_counted_as_a_naive_reading_of_the_rule_counts_them(record, seed):
    chance, now, crimps, sent = random.Random(seed), START, [], []
    presses = [MadePress(name, step_s=0) for name in "abc"]
    for _ in range(400):
        order, part = chance.choice(["A", "a", "B"]), chance.choice("xX") + str(chance.randrange(250))
        for press in (
            press for press, share in zip(presses, (0.9, 0.9, 0.05), strict=True) if chance.random() < share
        ):
            now += chance.choices([1, 59, 61, 3599, 3601], [30, 1, 3, 1, 1])[0]
            press.time, press.context = now, {"order": order}
            press.setup += chance.random() < 0.1
            twist = chance.choices(
                ["", "nok", "undecided", "teach", "held", "bad", "ok", "scrap", "good", "challenge"],
                [60, *[1] * 9],
            )[0]
            verdict = twist if twist in ("nok", "undecided", "teach") else "ok"
            challenge = "empty" if twist == "challenge" else None
            sent.append(press.verdict(verdict, part=part, held=twist == "held", challenge=challenge))
            if twist in ("bad", "ok"):
                sent.append(press.event("labelled", labels={twist: [press.seq]}))
            if twist in ("scrap", "good"):
                sent.append(press.event("acknowledge", seqs=[press.seq], word=twist, ok=True))
            good = twist in ("", "ok", "good") and (press.station, press.setup) != ("b", 7)
            where = {"station": press.station, "seq": press.seq, "time": now}
            crimps.append(where | {"lead": (order.lower(), part), "good": good})
    sent.append(presses[1].event("void", ok=True, voided_setup=7))
    sent += chance.sample(sent, 100)
    chance.shuffle(sent)
    for batch in chunks(sent, 300):
        store(record, batch)

    for stations in ("abc", "a", "bc"):
        expected, leads = (
            naive_good_leads(crimps, stations),
            gather(record, Filter(stations=(*stations,))).leads,
        )
        assert Counter(expected.values()) == {True: leads.good, False: sum(leads.not_good.values())}
        assert {lead for lead, good in expected.items() if not good} == set(leads.faults)
    # A report on a part reads every verdict, where the others pass over those that are plainly good.
    expected = naive_good_leads(crimps, "abc")
    for order, part in chance.sample(sorted(expected), 15):
        listed = gather(record, Filter(order=order, part=part)).leads.listed
        assert [lead.good for lead in listed if lead.part == part] == [expected[order, part]]


def test_a_part_and_an_orders_leads_are_found_by_an_index(record, address):
    fill(address, 2000)
    order, part = add_machine(address, 2000, 500)
    asked = []

    def note(_connection, _cursor, statement, parameters, *_):
        if "parts" in statement:
            asked.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        assert gather(record, Filter(part=part)).leads.total == 4
        assert gather(record, Filter(order=order)).leads.total == 500
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    with record.reading() as connection:
        if not record.path:  # It would rightly scan so small a table.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        explain = "EXPLAIN QUERY PLAN" if record.path else "EXPLAIN"
        steps = [row[-1] for s, p in asked for row in connection.exec_driver_sql(f"{explain} {s}", p)]
    assert any("parts_by_tags" in step for step in steps)
    assert not [step for step in steps if step.startswith(("SCAN parts", "SCAN marks")) or "Seq Scan" in step]


def test_a_record_of_format_3_keeps_its_leads(tmp_path):
    path = old_record(tmp_path / "record.sqlite", FORMAT_1.with_name("record-format-3.sql"))
    with open_record(path) as record:
        assert counted(record, order="C-3") == (1, {"nok": 1, "one_end": 1})
        assert counted(record, part="l-1") == (1, {})


def test_a_record_that_did_not_index_parts_finds_its_leads_once_it_is_opened(record, address):
    machine = Machine()
    sent = [*machine.left.verdicts(150), *(m for part in range(150) for m in machine.lead(str(part)))]
    machine.right.seq = 1
    store(record, [*sent, changed(sent[-1], latency_ms=9), *machine.lead("other", right="nok")])
    with record.writing() as connection:
        connection.exec_driver_sql("DROP TABLE parts")
    with open_record(address) as again:
        assert counted(again) == (150, {"nok": 1})


def test_the_leads_that_release_0_2_0_stored_and_passed_over_are_found(tmp_path):
    path = old_record(tmp_path / "record.sqlite", FORMAT_1.with_name("record-format-2.sql"))
    with closing(sqlite3.connect(path)) as db, db:  # as if a newer press had sent it
        db.execute("UPDATE messages SET payload = json_set(payload, '$.part', 'L-' || seq) WHERE seq = 4")
    with open_record(path) as record:
        assert [end.seq for end in gather(record, Filter(part="L-4")).leads.listed[0].ends] == [4]

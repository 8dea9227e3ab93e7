"""The same crimps give the same rows, from a press or from the plant."""

import csv
import subprocess
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from crimpwatch_edge.journal import Journal
from crimpwatch_edge.journal import export as at_press
from crimpwatch_plant import export as at_plant
from crimpwatch_plant.record.messages import Arrival
from crimpwatch_plant.record.store import store
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import Measures
from tests.support.journals import START, backlog, crimp
from tests.support.mosquitto import wait_until
from tests.support.plant import PLANT, Plant
from tests.support.plant_press import PlantPress

FILTERS = [
    {},
    {"job": "a", "lot": "w-1"},
    {"order": "B-7", "verdict": "rejects"},
    {"verdict": "challenges"},
    {"label": "BENT"},
    {"part": "=Ö,18"},
    {"first_seq": "30", "last_seq": "90"},
    {"since": "2027-01-15 16:20:30", "until": "2027-01-15 19:10:10", "time_zone": "Asia/Shanghai"},
]


def test_a_days_crimps_at_a_real_press_are_exported_alike_there_and_at_the_plant(tmp_path):
    with Plant(tmp_path, ["one"]) as plant:
        plant.start_recorder().await_recorder()
        with PlantPress(plant, "one") as press:
            for job, order in (("wrong wire", "1"), ("A", "2"), ("B", "=3")):
                press.command(
                    "job", job=job, order=order, context={"wire_lot": f"W{order}", "operator": "王"}
                )
                made = press.crimp(*["ok"] * 8, "no_wire", "ok", "no_wire")
                press.command("label", seqs=[made[8]["seq"]], label="no_wire")
                press.command("challenge", kind="empty")
                press.crimp("no_wire")
            press.command("void", setup=2)
            last = press.status()
            wait_until(lambda: plant.sql("SELECT count(*) FROM curves") == [(last["last_seq"],)])
            wait_until(
                lambda: (plant.count(), plant.count("event")) == (last["last_seq"], last["last_event"])
            )

        def exported(*flags):
            command = [PLANT.with_name("crimpwatch-edge"), "export", "--state", press.state, *flags]
            subprocess.run([*command, "-o", tmp_path / "press.csv"], check=True)
            return (tmp_path / "press.csv").read_text("utf-8").splitlines()

        def recorded(*words):
            assert plant.run(*words, "-o", tmp_path / "plant.csv").returncode == 0
            return (tmp_path / "plant.csv").read_text("utf-8").splitlines()

        curves, verdicts = exported(), exported("--verdicts")
        assert (len(curves), len(verdicts)) == (1 + 24, 1 + 36)
        assert sum(",empty,true," in row for row in verdicts) == 1  # the void set-up's challenge
        assert recorded("export") == curves
        assert recorded("export", "--verdicts") == verdicts
        assert [row[1:] for row in csv.reader(recorded("report"))][1:] == list(csv.reader(verdicts))[1:]


@pytest.fixture
def day(tmp_path, record):
    """Strokes of many lengths, on a sensor with an offset, so that each is thinned, rounded and resampled."""
    random, seq = np.random.default_rng(0), 0
    with Journal(tmp_path, "press-1", outbox=True, curve_share=1) as journal:
        for setup, job in enumerate("ABAB", 1):
            origin = {"job": job, "setup": setup, "context": {"order": f"{job}-7", "wire_lot": f"W-{setup}"}}
            for outcome in ["teach"] * 5 + random.choice(["ok", "ok", "nok", "undecided"], 35).tolist():
                seq += 1
                samples = 2.5 * setup + np.hanning(random.integers(1400, 1600)) + random.normal(0, 0.01)
                fields = {"stroke": Stroke(samples, 10_000.0), "measures": Measures(*random.normal(size=4))}
                fields["challenge"] = "empty" if seq % 20 == 19 else None
                made = crimp(journal, outcome, time=START + 101 * seq, **fields, **origin)
                journal.submit(replace(made, part=f"=ö,{seq % 40}" if job == "A" else None), wait=True)
        journal.label(range(6, 160, 7), "bent", "Ana")
        journal.label([13], "", "Ana")
        for seqs, word in ((range(1, 160, 3), "good"), (range(1, 160, 4), "scrap"), (range(1, 160, 5), None)):
            journal.event(
                "acknowledge", {"ok": True, "seqs": list(seqs), "word": word, "operator": f"{word}."}
            )
        journal.event("void", {"ok": True, "setup": 4, "voided_setup": 3}).result()
    sent = [message for topic in ("verdict", "event", "curve") for message in backlog(tmp_path, topic)]
    store(record, [Arrival(f"crimpwatch/press-1/{m.topic}", m.payload.encode()) for m in reversed(sent)])
    return tmp_path


def test_each_filter_gives_the_same_rows(day, record):
    one, other = day / "press.csv", day / "plant.csv"
    for wanted in map(Filter.parse, FILTERS):
        at_press.export_curves(day, one, wanted), at_plant.export_curves(record, other, wanted)
        assert one.read_text("utf-8").splitlines() == other.read_text("utf-8").splitlines(), wanted
        zone = ZoneInfo("America/St_Johns")
        (
            at_press.export_verdicts(day, one, wanted, zone),
            at_plant.export_verdicts(record, other, wanted, zone),
        )
        assert one.read_text("utf-8").splitlines() == other.read_text("utf-8").splitlines(), wanted


def test_a_parts_id_is_text_in_both_exports_and_is_not_shared(day):
    def rows(export, wanted):
        export(day, day / "out.csv", wanted)
        with (day / "out.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    found = rows(at_press.export_verdicts, Filter(part="=Ö,18"))
    assert [(row["seq"], row["part"]) for row in found] == [("18", "'=ö,18"), ("98", "'=ö,18")]
    curves = rows(at_press.export_curves, Filter())
    assert [row["part"] for row in curves if row["seq"] in ("1", "41")] == ["'=ö,1", ""]
    assert "label label_source simulated s1" in " ".join(curves[0])  # as release 0.2.0 had them
    assert "part" not in rows(at_press.export_to_share, Filter())[0]
    assert "ö" not in (day / "out.csv").read_text("utf-8")

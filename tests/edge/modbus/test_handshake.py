"""No PLC can take an old `ok` for a new part's."""

import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crimpwatch_edge.machine import Announcement, Machine, Reply, Result
from crimpwatch_edge.outputs import OutputSettings
from crimpwatch_shared.stroke import Stroke
from crimpwatch_shared.verdict import Outcome, Verdict
from tests.support import modbus
from tests.support.modbus import NOK, NONE, OK, UNDECIDED, announcement, holds_of
from tests.support.mosquitto import wait_until
from tests.support.rig import CYCLE, GOOD, pin, rises


def test_a_verdict_names_the_announced_part_and_hides_until_the_next_has_its_own(station):
    station.announce("L-1 线")
    assert station.crimp()["part"] == "L-1 线"
    station.sees(seq=6, verdict=OK, good=1, recorded=1, part="L-1 线", defect=0, permit=1)
    station.announce("L-2")
    seen = station.plc.read()
    assert (seen.seq, seen.verdict, seen.good, seen.recorded, seen.part) == (6, NONE, 0, 0, "")
    assert station.crimp("no_wire")["part"] == "L-2"
    seen = station.sees(seq=7, verdict=NOK, good=0, part="L-2", defect=2, defect_name="no_wire", permit=0)
    assert holds_of(seen) == {"reject"}


def test_a_stroke_that_nobody_announced_names_no_part(station):
    station.announce("L-1")
    assert [station.crimp()["part"] for _ in range(2)] == ["L-1", None]
    station.sees(seq=7, verdict=OK, part="")


def test_a_part_with_no_stroke_in_time_is_undecided(start):
    start().set_up().crimp()
    station = start(outputs=OutputSettings(cycle_ms=1))
    station.send(station.signal.rest())
    station.announce("L-1")
    station.send(station.signal.rest(0.1))
    seen = station.sees(seq=7, verdict=UNDECIDED, recorded=1, part="L-1", good=0, permit=0)
    assert holds_of(seen) == {"reject"}
    (verdict,) = wait_until(lambda: station.verdicts)
    assert (verdict["part"], verdict["findings"][0]["code"]) == ("L-1", "no_stroke")


def test_a_part_waits_for_samples_that_are_held_up_but_not_for_a_dead_sensor(start, monkeypatch):
    start().set_up()
    station = start(outputs=OutputSettings(cycle_ms=800))
    station.send(station.signal.rest())
    station.announce("L-1")
    time.sleep(1)
    assert station.crimp()["part"] == "L-1"
    station.announce("L-2")
    monkeypatch.setattr("crimpwatch_edge.sources.raw.SILENT_S", 0)
    station.sees(verdict=UNDECIDED, part="L-2")


@pytest.mark.parametrize(("after_seq", "exception"), [(5, modbus.HELD), (2, modbus.ILLEGAL_VALUE)])
def test_a_machine_that_moves_on_leaves_its_part_undecided(station, after_seq, exception):
    station.announce("L-1")
    assert station.refused(*announcement(after_seq, "L-2")) == exception
    seen = station.plc.read()
    assert (seen.seq, seen.verdict, seen.permit) == (6, NONE, 0)
    wait_until(lambda: len(station.verdicts) == 6)
    station.crimp()
    said = [(each["part"], each["verdict"], each["held"]) for each in station.verdicts[5:]]
    assert said == [("L-1", "undecided", False), (None, "ok", True)]
    station.sees(seq=7, verdict=OK, good=0)


def test_no_part_is_taken_while_the_press_is_held(station):
    station.crimp("no_wire")
    assert station.refused(*announcement(6, "L-1")) == modbus.HELD
    assert station.ask("acknowledge") == ""
    station.announce("L-1")
    assert station.crimp()["part"] == "L-1"


def test_writing_an_announcement_again_changes_nothing(station):
    write = station.announce("L-1")
    station.plc.write(*write)
    station.crimp()
    station.plc.hang_up()
    station.plc.write(*write)
    station.sees(seq=6, verdict=OK, part="L-1", permit=1)
    assert station.crimp()["part"] is None


def test_the_same_id_again_is_a_new_part_that_waits_for_its_own_stroke(station):
    station.announce("1")
    station.crimp()
    station.announce("1")
    assert station.plc.read().verdict == NONE
    assert station.crimp()["part"] == "1"


@pytest.mark.parametrize("outdated", [(5, "L-2"), (0, "L-1")])
def test_a_refused_announcement_leaves_no_old_ok_to_be_read(station, outdated):
    station.announce("L-1")
    station.crimp()
    assert station.refused(*announcement(*outdated)) == modbus.ILLEGAL_VALUE
    assert station.plc.read().verdict == NONE


@pytest.mark.parametrize("text", [b"", b"  ", b"\xff\xfe", b"a\nb "])
def test_an_id_that_is_no_text_is_refused_and_leaves_no_old_ok_to_be_read(station, text):
    station.announce("L-1")
    station.crimp()
    assert station.refused(modbus.PART, (6).to_bytes(4) + text) == modbus.ILLEGAL_VALUE
    assert station.plc.read().verdict == NONE
    assert station.crimp()["part"] is None


def test_after_a_restart_only_the_plc_that_asks_for_its_part_gets_the_old_verdict(start):
    station = start().set_up()
    write = station.announce("L-1")
    station.crimp()
    station = start()
    seen = station.plc.read()
    assert (seen.seq, seen.verdict, seen.part) == (6, NONE, "")
    station.plc.write(*write)
    station.sees(seq=6, verdict=OK, good=1, recorded=1, part="L-1")


def test_a_part_that_is_open_when_the_agent_stops_is_undecided(start):
    station = start().set_up()
    write = station.announce("L-1")
    station = start()
    station.plc.write(*write)
    station.sees(seq=6, verdict=UNDECIDED, good=0, part="L-1", permit=0)


def test_a_stroke_that_waited_in_the_pipe_is_not_the_next_parts(station, monkeypatch):
    """The loop is slow, so the stroke of a part that the PLC has given up on is judged after it announces."""
    asleep, awake, nap = threading.Event(), threading.Event(), Machine.nap

    def oversleep(machine, seconds):
        asleep.set()
        awake.wait()
        nap(machine, seconds)

    monkeypatch.setattr(Machine, "nap", oversleep)
    assert asleep.wait(60)
    station.send(station.signal.crimp())
    reply = station.agent.machine.announce(Announcement(5, "L-2"))
    awake.set()
    assert reply.result(60) is Reply.INVALID
    assert wait_until(lambda: station.verdicts[5:])[0]["part"] is None
    assert station.plc.read().verdict == NONE


@pytest.mark.parametrize(("announced_at", "part"), [(0.42, "L-1"), (0.505, None)])
def test_a_stroke_is_the_parts_only_if_it_began_after_the_announcement(station, announced_at, part):
    samples = station.signal.crimp()
    before, after = np.split(samples, [int(announced_at * len(samples))])
    assert len(before) < samples.argmax()
    station.send(before)
    station.announce("L-1")
    assert station.judge(after)["part"] == part
    station.sees(seq=6, verdict=OK if part else NONE)


def test_pins_and_registers_tell_the_same_of_one_cycle(start):
    station = start(outputs=OutputSettings(good_pin=GOOD, cycle_pin=CYCLE, cycle_ms=60_000)).set_up()
    station.announce("L-1")
    pin(CYCLE).drive_high()
    assert station.crimp()["part"] == "L-1"
    station.settle()
    assert (len(station.verdicts), rises(GOOD)) == (6, 1)
    station.sees(seq=6, good=1, permit=1)


def test_the_last_crimp_of_a_batch_is_good_and_takes_the_permit_away(station):
    assert station.ask("batch", order="A-1", quantity=1) == ""
    station.announce("L-1")
    station.crimp()
    assert holds_of(station.sees(good=1, permit=0, good_crimps=1, order="A-1")) == {"batch_complete"}


def test_the_heartbeat_counts_while_the_press_is_held_and_stops_with_the_loop(station, monkeypatch):
    station.crimp("no_wire")
    first = station.sees(permit=0).heartbeat
    wait_until(lambda: station.plc.read().heartbeat > first + 1)
    assert station.ask("acknowledge") == ""
    station.sees(permit=1)
    asleep, awake = threading.Event(), threading.Event()
    monkeypatch.setattr(Machine, "nap", lambda *_: (asleep.set(), awake.wait()))
    try:
        assert asleep.wait(60)
        last = station.plc.read().heartbeat
        monkeypatch.setattr("crimpwatch_edge.agent.HANG_S", 0.3)
        monkeypatch.setattr("crimpwatch_edge.modbus.plc.ANNOUNCE_S", 0.01)
        seen = station.sees(permit=0)
        assert (seen.heartbeat, holds_of(seen)) == (last, {"hang"})
        assert station.refused(*announcement(6, "L-1")) == modbus.BUSY
    finally:
        awake.set()


STEPS = st.one_of(
    st.tuples(st.just("announce"), st.sampled_from("AB"), st.integers(0, 1)),
    st.tuples(st.sampled_from(["stroke", "time out", "restart"]), st.none(), st.none()),
)


@given(st.lists(STEPS, max_size=30))
def test_in_any_order_a_new_part_is_good_only_by_a_stroke_after_its_announcement(steps):
    machine, latest, samples = Machine(OutputSettings(), 1000, Result()), Result(), 0
    announced, strokes_since = None, 0

    def crimp(stroke):
        nonlocal latest
        verdict, part = Verdict(Outcome.OK if stroke else Outcome.UNDECIDED), machine.take_part(stroke)
        machine.signal(latest.seq + 1, verdict, part, held=False, stops=False)
        latest = Result(latest.seq + 1, verdict.outcome, bool(stroke), None, part)

    for step, part, behind in steps:
        if step == "announce":
            wanted = Announcement(latest.seq - behind, part)
            if not behind and wanted != announced:
                announced, strokes_since = wanted, 0
            machine.tick(0, held=False)
            machine.announce(wanted)
            machine.nap(0)
            machine.caught_up(samples, lambda: crimp(None))
        elif step == "stroke":
            crimp(Stroke(np.array([0.0, 1, 0]), start=samples))
            samples, strokes_since = samples + 3, strokes_since + 1
        elif step == "restart":
            machine = Machine(OutputSettings(), 1000, latest)
        elif machine.is_overdue(np.inf, np.inf):
            crimp(None)
        shown = machine.signals.result
        if announced and shown.good and shown.part == announced.part and shown.seq > announced.after_seq:
            assert strokes_since
        if announced and not strokes_since and step == "announce" and not behind:
            assert not shown.good

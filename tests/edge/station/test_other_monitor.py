"""Another monitor's signals on mock pins, and the verdicts that are read from them."""

import csv
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest

from crimpwatch_edge.agent import Agent
from crimpwatch_edge.commands import parse
from crimpwatch_edge.inputs import InputPin
from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_edge.journal import JournalReader
from crimpwatch_edge.journal.export import export_curves, export_verdicts
from crimpwatch_edge.outputs import Outputs
from crimpwatch_edge.sources import Gap
from crimpwatch_shared.playback import play, signalled
from crimpwatch_shared.record.filter import Filter
from crimpwatch_shared.simulator import Press
from crimpwatch_trainer.reading import DataOptions, read_crimps
from tests.support.beside import INPUTS, RATE_HZ, REJECT, TEACH, Drive, beside, pulsed, run_beside
from tests.support.mosquitto import wait_until

TEACH_IN = ["teach"] * 5


def chunks(count, period_ms=1000, bad=(), **options):
    """A second of rest, and then a chunk for each crimp."""
    press = Press(1)
    crimps = [press.crimp("missing_strand", 1.0) if n in bad else press.crimp() for n in range(count)]
    played = list(play(crimps, RATE_HZ, period_ms=period_ms, **options))
    return np.random.default_rng(0).normal(0, played[0][1:20].std(), RATE_HZ).astype(np.float32), played


def theirs(verdicts):
    return [verdict["monitor"] for verdict in verdicts]


@pytest.mark.parametrize("period_ms", [1000, 333, 250])
def test_each_signal_goes_to_its_stroke_at_any_pace(tmp_path, period_ms):
    said = TEACH_IN + list(np.random.default_rng(period_ms).choice(["ok", "nok"], 40))
    rest, played = chunks(len(said), period_ms)
    assert theirs(run_beside(tmp_path, chain([rest], beside(played, said), [rest]))) == said


def test_the_loop_learns_of_each_teach_in_before_its_first_crimp(tmp_path, monkeypatch):
    heard, said = [], [*TEACH_IN, "ok", "ok", *TEACH_IN, "ok"]
    monkeypatch.setattr(Agent, "_on_teach_signal", lambda agent: heard.append(agent._intake.next_seq))
    rest, played = chunks(len(said))
    run_beside(tmp_path, chain([rest], beside(played, said)))
    assert heard == [1, 8]


def test_a_simulated_stream_carries_the_signals_of_a_simulated_monitor(tmp_path):
    said = [*TEACH_IN, "ok", "nok", "nok", "ok"]
    rest, played = chunks(len(said))
    marked = [signalled(c, reject=s == "nok", teach=s == "teach") for c, s in zip(played, said, strict=True)]
    assert theirs(run_beside(tmp_path / "a", [rest, *marked])) == said
    assert set(theirs(run_beside(tmp_path / "b", [rest, *marked], simulated=False))) == {"ok"}


def heard(folder, signals, period_ms=1000, high=(), **settings):
    """Its verdicts on crimps whose `signals` are each a list of (ms after the peak, the pin's level)."""
    rest, played = chunks(len(signals), period_ms)
    stream = np.concatenate([rest, *played, rest, rest])
    starts = np.cumsum([len(rest), *map(len, played)])
    changes = sorted(
        (start + int(np.abs(chunk).argmax()) + round(ms * RATE_HZ / 1000), bool(level))
        for start, chunk, own in zip(starts, played, signals, strict=False)
        for ms, level in own
    )
    first, *pieces = np.split(stream, [at for at, _ in changes])
    later = ((Drive(REJECT, level), piece) for (_, level), piece in zip(changes, pieces, strict=True))
    inputs = InputSettings(monitor_reject_pin=REJECT, **settings)
    return theirs(run_beside(folder, chain([first], *later), inputs=inputs, high=high, simulated=False))


def pulse(after_ms, lasts_ms=30):
    return [(after_ms, 1), (after_ms + lasts_ms, 0)]


@pytest.mark.parametrize(
    ("period_ms", "after_ms"),
    [(1000, -10), (1000, 0), (1000, 60), (1000, 190), (1000, 800), (3000, 1900), (250, 5), (250, 190)],
)
def test_a_pulse_before_or_after_the_stroke_s_end_is_that_stroke_s(tmp_path, period_ms, after_ms):
    signals = [[], pulse(after_ms), [], pulse(after_ms), pulse(after_ms), []]
    assert heard(tmp_path, signals, period_ms) == ["ok", "nok", "ok", "nok", "nok", "ok"]


def test_a_signal_in_the_stroke_needs_no_wait(tmp_path):
    assert heard(tmp_path, [[], pulse(0), []], monitor_ms=1) == ["ok", "nok", "ok"]


def test_a_contact_that_bounces_as_it_closes_and_opens_is_one_reject(tmp_path):
    bouncing = [(at + n, (n + closes) % 2) for at, closes in ((50, 1), (600, 0)) for n in range(5)]
    assert heard(tmp_path, [[], bouncing, [], bouncing, []]) == ["ok", "nok", "ok", "nok", "ok"]


def test_a_latched_signal_hides_the_crimps_until_it_is_reset(tmp_path):
    signals = [[(50, 1)], [], [(500, 0)], [], [(50, 1), (970, 0)], []]
    assert heard(tmp_path, signals) == ["nok", None, None, "ok", "nok", "ok"]


def test_a_signal_that_is_on_at_a_start_is_no_reject_and_no_pass(tmp_path):
    assert heard(tmp_path, [[], [(500, 0)], []], high=[REJECT]) == [None, None, "ok"]


def test_a_contact_that_opens_at_a_reject_gives_no_verdicts_once_its_wire_is_off(tmp_path):
    signals = [[], [(50, 0), (80, 1)], [(600, 0)], [], []]
    said = heard(tmp_path, signals, high=[REJECT], monitor_reject_active="low")
    assert said == ["ok", "nok", "nok", None, None]  # Coming off looks like a reject.


def test_a_signal_after_monitor_ms_is_reported(tmp_path, caplog):
    assert heard(tmp_path, [pulse(500), []], monitor_ms=200) == ["ok", "ok"]
    assert "fits no stroke" in caplog.text


def test_a_teach_signal_that_is_only_a_pulse_marks_a_whole_teach_in_each_time(tmp_path):
    rest, played = chunks(14)
    teach = [Drive(TEACH, True), rest, Drive(TEACH, False), rest]
    verdicts = run_beside(tmp_path, [rest, *teach, *played[:7], *teach, *played[7:]])
    assert theirs(verdicts) == [*TEACH_IN, "ok", "ok"] * 2


@pytest.mark.parametrize("ending", [[], [Gap("lost", 100)]])
def test_silence_that_was_not_heard_to_the_end_is_not_ok(tmp_path, ending):
    rest, played = chunks(2)
    cut = played[1][: int(np.abs(played[1]).argmax()) + RATE_HZ // 5]
    readings = [rest, played[0], cut, *ending, *[rest] * len(ending)]
    assert theirs(run_beside(tmp_path, readings)) == ["ok", None]


def test_our_pins_are_set_before_the_other_monitor_is_waited_for(tmp_path, monkeypatch):
    def samples_read_at_each_verdict(folder, inputs):
        agents, read = [], []
        monkeypatch.setattr(Outputs, "signal", lambda *_, **__: read.append(agents[0]._trigger.position))
        rest, played = chunks(7)
        run_beside(folder, [agents.append, rest, *played], inputs=inputs)
        return read

    alone = samples_read_at_each_verdict(tmp_path / "a", InputSettings())
    assert len(alone) == 7
    assert samples_read_at_each_verdict(tmp_path / "b", replace(INPUTS, monitor_ms=2000)) == alone


def test_a_change_that_is_stamped_by_another_clock_is_timed_as_it_arrives(monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.inputs.monotonic", lambda: 50.0)
    driver = SimpleNamespace(ticks=lambda: 50.0, ticks_diff=lambda later, earlier: later - earlier)
    pin = SimpleNamespace(_device=SimpleNamespace(pin_factory=driver), _active_high=True, changes=[])
    for stamp in (49.5, 1.8e9):
        InputPin._changed(pin, stamp, 1)
    assert pin.changes == [(49.5, True), (50.0, True)]


def test_it_is_counted_found_and_exported_as_a_second_opinion_through_a_restart(tmp_path):
    said, agents = [*TEACH_IN, "ok", "nok", "ok", "nok", "teach", "ok", "nok"], []
    rest, played = chunks(len(said), bad={7, 8})
    verdicts = run_beside(tmp_path, chain([rest], beside(played[:9], said[:9]), [rest]))
    verdicts += run_beside(tmp_path, chain([agents.append, rest], beside(played[9:], said[9:]), [rest]))
    assert [verdict["verdict"] for verdict in verdicts[5:]] == ["ok", "ok", "nok", "nok", "ok", "ok", "ok"]
    counts = {"crimps": 6, "would_reject": 2, "would_pass": 1, "seqs": (7, 8, 12), "first_seq": 7}
    assert agents[0].status().message()["monitor"] == counts

    def exported(verdict):
        export_verdicts(tmp_path / "state", tmp_path / "out.csv", Filter(verdict=verdict), None)
        with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
            return [(int(row["seq"]), row["monitor"], row["label"]) for row in csv.DictReader(file)]

    assert exported(None) == [(seq, word, "") for seq, word in enumerate(said, 1)]
    differing = [(7, "nok", ""), (8, "ok", ""), (12, "nok", "")]
    assert exported("disagreements") == exported("monitor_differs") == differing
    with JournalReader(tmp_path / "state") as reader:  # The plant sifts by `matches`.
        crimps = list(reader.records(Filter()))
    for name, seqs in [
        ("disagreements", [7, 8, 12]),
        ("monitor_differs", [7, 8, 12]),
        ("shadow_differs", []),
    ]:
        assert [crimp.verdict.seq for crimp in crimps if Filter(verdict=name).matches(crimp)] == seqs


def test_a_crimp_is_counted_for_its_own_job_though_the_job_changes_while_it_waits(tmp_path):
    agents, counts = [], []
    rest, played = chunks(6)

    def job(name):
        def change(agent):
            agent.submit(parse({"action": "job", "job": name}, "cli"))
            wait_until(lambda: agent._commands.ready)

        return change

    def note(agent):
        counts.append((agent.status().job, agent.status().monitor.would_reject))

    *rejected, tail = pulsed(played[5], (20, REJECT, True), (200, REJECT, False))
    readings = [agents.append, rest, *played[:5], *rejected, job("other"), tail, rest, rest, rest, note]
    run_beside(tmp_path, [*readings, job("default"), rest, note], inputs=replace(INPUTS, monitor_ms=2000))
    assert counts == [("other", 0), ("default", 1)]


def test_an_export_with_its_verdicts_trains_as_one_without_them(tmp_path):
    said = [*TEACH_IN, *["ok", "nok"] * 4]
    rest, played = chunks(len(said), bad={6, 8})

    def exported(name, inputs):
        run_beside(tmp_path / name, chain([rest], beside(played, said), [rest]), inputs=inputs)
        export_curves(tmp_path / name / "state", path := tmp_path / f"{name}.csv", Filter())
        return path

    files = exported("alone", InputSettings()), exported("both", INPUTS)
    alone, both = (read_crimps(file, DataOptions()) for file in files)
    assert [list(row.samples) for row in both.rows] == [list(row.samples) for row in alone.rows]
    assert list(both.labels) == list(alone.labels) and not both.extra_columns and both.monitor is None
    scored = read_crimps(files[1], DataOptions(monitor="monitor"))
    assert list(scored.monitor) == [""] * 5 + said[5:] and list(scored.labels) == list(alone.labels)

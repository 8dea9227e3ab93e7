"""A command acts on what its sender saw, and its failure harms nothing."""

import json
import time

import pytest

from crimpwatch_edge.commands import ACTIONS, Action, parse
from crimpwatch_edge.commands.press import Teach
from crimpwatch_shared.messages import timestamp
from crimpwatch_shared.mqtt.settings import BrokerSettings
from tests.support.mosquitto import Mosquitto, Subscriber, wait_until
from tests.support.rig import Rig, model_fields, patient  # noqa: F401


def begin_stroke(rig, label="ok"):
    """Returns the rest of it."""
    samples = rig.signal.crimp(label)
    peak = samples.argmax()
    rig.send(samples[:peak])
    wait_until(lambda: rig.agent._trigger.in_stroke)
    return samples[peak:]


def test_a_second_acknowledge_does_not_lift_the_next_strokes_reject(tmp_path):
    with Rig(tmp_path) as rig:
        rig.set_up().crimp("no_wire")
        assert rig.do("acknowledge")["seqs"] == [6]
        rest = begin_stroke(rig, "no_wire")
        second = rig.agent.submit(parse({"action": "acknowledge"}, "cli"))
        assert rig.judge(rest)["verdict"] == "nok"
        assert second.result(60).code == "hold_changed"
        rig.assert_held("reject")
        assert rig.do("acknowledge")["seqs"] == [7]


def test_over_mqtt_a_command_is_bound_when_it_arrives_and_not_when_its_turn_comes(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Subscriber(broker.port) as seen,
        Rig(tmp_path, broker=BrokerSettings(broker.url, commands=True)) as rig,
    ):
        rig.set_up()
        seen.wait_for("verdict", 5)
        rest = begin_stroke(rig, "no_wire")
        for name in ("first", "second"):
            command = {"id": name, "expires": timestamp(time.time() + 300), "action": "acknowledge"}
            seen.client.publish("crimpwatch/press/command", json.dumps(command), qos=1)
        wait_until(lambda: rig.agent._commands.ready and rig.agent.publisher._remote._waiting)
        rig.judge(rest)
        wait_until(lambda: len(rig.events("acknowledge")) == 2)
        assert [event["code"] for event in rig.events("acknowledge")] == ["hold_changed"] * 2
        assert "reject" in rig.holds and rig.status.commands


def test_a_dialog_left_open_acts_on_no_other_job_or_set_up(tmp_path):
    with Rig(tmp_path) as rig:
        rig.teach_in()
        first = rig.status.message()["seen"]
        rig.do("teach")
        rig.teach_in()
        assert rig.refusal("confirm", seen=first) == "setup_changed"
        second = rig.status.message()["seen"]
        rig.do("job", job="B")
        rig.teach_in()
        for action, fields in (("confirm", {}), ("load", model_fields()), ("batch", {"order": "7"})):
            assert rig.refusal(action, seen=second, **fields) == "job_changed"
        status = rig.status
        assert (status.reference, status.model, status.batch) == ("unconfirmed", None, None)
        rig.do("confirm", seen=status.message()["seen"])


def test_a_confirm_sent_during_the_last_teach_stroke_confirms_nothing(tmp_path):
    with Rig(tmp_path) as rig:
        for _ in range(4):
            rig.crimp()
        rest = begin_stroke(rig)
        early = rig.agent.submit(parse({"action": "confirm"}, "cli"))
        assert rig.judge(rest)["verdict"] == "teach"
        assert early.result(60).code == "nothing_to_confirm"
        rig.assert_held("unconfirmed")
        rig.do("confirm")


def test_a_confirm_that_waited_in_the_mqtt_queue_is_judged_by_when_it_came(tmp_path):
    with Rig(tmp_path) as rig:
        arrived = rig.status.message()
        rig.teach_in()
        assert (
            rig.agent.submit(parse({"action": "confirm"}, "mqtt", arrived)).result(60).code
            == "nothing_to_confirm"
        )


def test_after_a_confirm_nothing_says_that_it_is_still_wanted(tmp_path):
    with Rig(tmp_path) as rig:
        rig.teach_in()
        assert rig.crimp()["verdict"] == "undecided"
        rig.do("confirm")
        assert rig.holds == {"reject": "the crimp was made before the teach-in was confirmed"}
        assert "not confirmed" not in rig.command("acknowledge").text


def test_a_new_hold_refuses_only_its_own_release(tmp_path):
    with Rig(tmp_path) as rig:
        rig.set_up().crimp("no_wire")
        seen = rig.status.message()["seen"]
        rig.crimp("no_wire")
        rig.do("context", context={"wire_lot": "7"}, seen=seen)
        assert rig.refusal("acknowledge", seen=seen) == "hold_changed"


def test_a_command_that_waits_behind_a_change_of_job_is_refused(tmp_path):
    with Rig(tmp_path) as rig:
        rest = begin_stroke(rig.set_up())
        commands = {"action": "job", "job": "B"}, {"action": "load", **model_fields()}
        answers = [rig.agent.submit(parse(fields, "screen")) for fields in commands]
        rig.judge(rest)
        assert [answer.result(60).code for answer in answers] == ["job_begun", "job_changed"]


@pytest.mark.parametrize("step", ["prepare", "apply"])
def test_a_command_that_fails_halfway_changes_nothing_and_ends_no_loop(tmp_path, monkeypatch, step):
    def fail(action, station, command):
        if step == "apply":
            station.begin_setup(job="B")
        raise KeyError("a fault of the program")

    with Rig(tmp_path) as rig:
        rig.set_up()
        monkeypatch.setattr(Teach, step, fail)
        assert rig.refusal("teach") == "failed"
        verdict = rig.crimp()
        assert (verdict["verdict"], verdict["job"], verdict["setup"]) == ("ok", "default", 1)
        rig.do("context", context={"order": "7"})


def test_a_refusal_of_one_part_of_a_command_undoes_the_others(tmp_path):
    with Rig(tmp_path) as rig:
        rig.set_up().do("batch", order="7")
        assert rig.refusal("job", job="B", order="8", context={"order": "9"}) == "batch_running"
        assert (rig.status.job, rig.status.batch.order, rig.status.reference) == ("default", "7", "judging")
        assert not rig.events("batch_ended")


def test_every_action_that_is_declared_can_be_asked_for():
    def leaves(kind):
        return {leaf for child in kind.__subclasses__() for leaf in leaves(child)} or {kind}

    assert leaves(Action) == set(ACTIONS.values())

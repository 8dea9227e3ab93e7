"""Curves over MQTT: which are sent, what they hold, and that verdicts never wait for them."""

import json
import signal
from contextlib import closing
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from crimpwatch_edge.journal import Journal, JournalReader
from crimpwatch_edge.mqtt import delivery, publisher
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.messages import CurveMessage
from crimpwatch_shared.mqtt.settings import BrokerSettings
from crimpwatch_shared.stroke import Stroke
from tests.support.journals import BAND, CURVE, backlog, fill
from tests.support.mosquitto import Mosquitto, Subscriber, wait_until

SHORT = Stroke(np.array([2.5, 3, np.nan, 2.5], np.float32), 2000.0)


def opened(directory, share=0.0):
    return Journal(directory, "press", outbox=True, curve_share=share)


def publishing(journal, broker, curves=True):
    return closing(publisher.Publisher(BrokerSettings(broker.url, curves=curves), journal, dict, submit=None))


def waiting_curves(directory):
    return [json.loads(message.payload)["seq"] for message in backlog(directory, "curve")]


def test_rejects_teach_ins_challenges_and_labelled_crimps_send_their_curves(tmp_path):
    with opened(tmp_path) as journal, Mosquitto(tmp_path) as broker, Subscriber(broker.port) as seen:
        fill(journal, 1, "teach", band=None)
        fill(journal, 3, stroke=SHORT)
        fill(journal, 1, "nok")
        fill(journal, 1, "undecided", challenge="empty", settings="a")
        fill(journal, 1, "undecided", stroke=None)
        journal.label([3], "bent")
        journal.event("acknowledge", {"ok": True, "seqs": [4], "word": "scrap"}).result()
        with publishing(journal, broker) as sender:
            assert sender.drain(60) and not journal.usage.curves_waiting
            assert journal.resend(5, 5).result().curves == 1
            seen.wait_for("curve", 6)
    payloads = [message.payload for message in seen.received if message.topic == "crimpwatch/press/curve"]
    teach, reject, _, labelled, *_ = curves = [msgspec.json.decode(p, type=CurveMessage) for p in payloads]
    assert [curve.seq for curve in curves] == [1, 5, 6, 3, 4, 5]
    assert payloads[-1] == payloads[1]
    assert (reject.id, teach.band) == (f"{journal.id}-c5", None)
    assert len(reject.samples) / reject.rate_hz == pytest.approx(0.15)
    np.testing.assert_allclose(reject.curve, CURVE, atol=0.003)
    np.testing.assert_allclose(msgspec.structs.astuple(reject.band), BAND, atol=1e-3)
    assert (labelled.samples, labelled.rate_hz, labelled.curve) == ([2.5, 3, None, 2.5], 2000, None)


def test_the_sample_has_the_share_asked_for_and_follows_no_rhythm_of_the_press(tmp_path):
    with opened(tmp_path, share=0.1) as journal:
        fill(journal, 3000, stroke=SHORT)
    sampled = np.array(waiting_curves(tmp_path))
    assert len(sampled) == pytest.approx(300, abs=3)
    for period in (2, 3, 4, 5, 10):  # as of a press that crimps the two ends of each wire by turns
        assert np.bincount(sampled % period) == pytest.approx(300 / period, rel=0.25)


def test_no_curve_is_sent_unless_the_setting_asks(tmp_path):
    assert BrokerSettings().curves_sent is None
    with opened(tmp_path) as journal:
        fill(journal, 1, "nok")
    with opened(tmp_path, None) as journal, Mosquitto(tmp_path) as broker, Subscriber(broker.port) as seen:
        fill(journal, 1, "nok")
        with publishing(journal, broker, curves=False) as sender:
            assert sender.drain(60)
        wait_until(lambda: any(status.get("state") == "stopped" for status in seen.on("status")))
    assert (seen.on("curve"), waiting_curves(tmp_path)) == ([], [1])


def test_a_verdict_never_waits_for_a_curve(tmp_path):
    with opened(tmp_path) as journal, JournalReader(tmp_path) as reader:
        queue = delivery.Delivery(reader, SimpleNamespace(due=lambda: None), curves=True)

        def send():
            queue.refresh()
            before = len(queue.in_flight)
            while message := queue.next(settled=True):
                queue.in_flight[message.position] = message
            return [message.topic for message in queue.in_flight.values()][before:]

        fill(journal, 3, "nok")
        assert journal.usage.backlog == 3
        assert send() == ["verdict"] * 3
        queue.in_flight.clear()
        assert (send(), send()) == (["curve"], [])
        fill(journal, 2, "nok")
        assert send() == ["verdict"] * 2


@pytest.mark.parametrize("more", ["", "max_queued_messages 0"], ids=["stays", "hangs up after each refusal"])
def test_a_broker_that_refuses_curves_gets_every_verdict_and_the_curves_once_it_allows_them(
    tmp_path, monkeypatch, more
):
    monkeypatch.setattr(publisher, "CONNECT_INTERVAL_S", 0.05)
    monkeypatch.setattr(delivery, "FIRST_RETRY_S", 0.1)
    monkeypatch.setattr(delivery, "LAST_CURVE_RETRY_S", 0.4)
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny crimpwatch/+/curve\n")
    with (
        opened(tmp_path) as journal,
        Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {acl}\n{more}") as broker,
        Subscriber(broker.port) as seen,
        publishing(journal, broker) as sender,
    ):
        fill(journal, 10, "nok")
        wait_until(lambda: "did not take a curve" in (sender.state.problem or ""))
        fill(journal, 10, "nok")
        wait_until(lambda: len({verdict["seq"] for verdict in seen.on("verdict")}) == 20)
        wait_until(lambda: journal.usage.backlog == sender.state.refused == 0)
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: {curve["seq"] for curve in seen.on("curve")} == set(range(1, 21)))
        wait_until(lambda: not journal.usage.curves_waiting and "curve" not in (sender.state.problem or ""))


@pytest.mark.parametrize("share", [-0.1, 5, float("nan")])
def test_a_senseless_share_is_refused(share):
    with pytest.raises(InputError, match="curve_share"):
        BrokerSettings(curve_share=share)

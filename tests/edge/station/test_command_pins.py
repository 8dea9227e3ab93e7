"""A key switch, or a machine with no network."""

import time

import pytest

from crimpwatch_edge.config import Config
from crimpwatch_edge.inputs.buttons import STEADY_S
from crimpwatch_edge.inputs.settings import InputSettings
from crimpwatch_shared.errors import InputError
from tests.support.mosquitto import wait_until
from tests.support.rig import GOOD, PINS, Rig, patient, pin  # noqa: F401

KEYS = {"teach": 5, "confirm": 6, "acknowledge": 25}


def wired(pull="down"):
    return InputSettings(**{f"{action}_pin": number for action, number in KEYS.items()}, pull=pull)


def contact(action, *, closed, pull="down"):
    key = pin(KEYS[action])
    key.drive_high() if closed == (pull == "down") else key.drive_low()


def turn(rig, action, pull="down"):
    """With bounce. Returns the command's event."""
    before = len(rig.events(action))
    for closed in (True, False, True):
        contact(action, closed=closed, pull=pull)
    event = wait_until(lambda: rig.events(action)[before:])[0]
    contact(action, closed=False, pull=pull)
    time.sleep(STEADY_S)
    return event


@pytest.mark.parametrize("pull", ["down", "up"])
def test_a_set_up_and_a_reject_need_no_screen(tmp_path, pull):
    with Rig(tmp_path, inputs=wired(pull)) as rig:
        rig.do("add_user", name="Engineer", role="engineer", new_pin="4711")
        assert turn(rig, "teach", pull)["ok"]
        rig.teach_in()
        event = turn(rig, "confirm", pull)
        assert (event["ok"], event["via"], event["user"]) == (True, "pin", "confirm_pin")
        for _ in range(2):
            rig.crimp("no_wire")
            assert turn(rig, "acknowledge", pull)["ok"]
            wait_until(lambda: pin(PINS.permit_pin).state)


def test_a_key_cannot_confirm_a_doubtful_teach_in(tmp_path):
    with Rig(tmp_path, inputs=wired()) as rig:
        rig.set_up().do("teach")
        rig.teach_in(gain=0.8)
        assert turn(rig, "confirm")["code"] == "teach_doubtful"
        rig.assert_held("unconfirmed")


def test_a_key_that_is_left_on_releases_no_later_hold_even_after_a_restart(tmp_path, monkeypatch):
    with Rig(tmp_path, inputs=wired()) as rig:
        rig.set_up()
        contact("acknowledge", closed=True)
        wait_until(lambda: rig.events("acknowledge"))
        rig.crimp("no_wire")
        with monkeypatch.context() as patch:  # A dropout of no length, however slow this computer is.
            patch.setattr("crimpwatch_edge.inputs.buttons.monotonic", lambda: 1.0)
            contact("acknowledge", closed=False)
            contact("acknowledge", closed=True)
        time.sleep(3 * STEADY_S)
        rig.assert_held("reject")
    # A mock pin follows its pull, where a real one follows the contact.
    monkeypatch.setattr(pin(KEYS["acknowledge"]), "_set_pull", lambda _: contact("acknowledge", closed=True))
    with Rig(tmp_path, inputs=wired()) as rig:
        assert pin(KEYS["acknowledge"]).state
        time.sleep(3 * STEADY_S)
        rig.assert_held("reject")
        assert len(rig.events("acknowledge")) == 1


def test_a_spike_sends_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.inputs.buttons.STEADY_S", 30)
    with Rig(tmp_path, inputs=wired()) as rig:
        rig.set_up().crimp("no_wire")
        contact("acknowledge", closed=True)
        rig.assert_held("reject")
        contact("acknowledge", closed=False)
        rig.assert_held("reject")


def test_a_key_needs_a_pin_of_its_own():
    with pytest.raises(InputError, match=f"shares GPIO {GOOD}"):
        Config(outputs=PINS, inputs=InputSettings(teach_pin=GOOD))

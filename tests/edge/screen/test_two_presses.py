"""One panel for two agents: it shows both, and works one at a time."""

import json
import signal
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.edge.screen.test_people import LI, enter_pin, with_users
from tests.support.mosquitto import free_port, wait_until
from tests.support.panel import opened
from tests.support.station import PATIENCE_S, RATE_HZ, Station

PASSWORD = "for-tests-only"


@pytest.fixture
def start(tmp_path):
    """Starts the agent of the press `left` or `right`."""
    for name, pin in (("left", 22), ("right", 23)):
        (tmp_path / f"edge@{name}.toml").write_text(
            f'station = "{name}"\nsource = "raw:-"\nrate_hz = {RATE_HZ}\nstate = "{name}/state"\n'
            f'[outputs]\nready_pin = {pin}\n[screen]\nlisten = "{free_port()}"\n'
        )
    with ExitStack() as agents:
        yield lambda name, **options: agents.enter_context(Station(tmp_path, press=name, **options))


def tile(panel, name):
    return panel["presses"].locator("button").filter(has=panel.page.locator(f".name:text-is('{name}')"))


def expect_word(panel, name, word):
    expect(tile(panel, name).locator(".word")).to_have_text(word)


def expect_worked(panel, name):
    expect(panel["presses"].locator("[aria-current] .name")).to_have_text(name)
    expect(panel["station"]).to_have_text(name)
    panel.catch_up()


def turn_to(panel, name):
    panel.touch(tile(panel, name))
    expect_worked(panel, name)


def test_both_are_seen_and_a_tap_or_a_scan_reaches_only_the_one_that_is_worked(panel, start):
    left, right = start("left").set_up(), start("right").set_up()
    panel.page.goto(left.url)
    left.crimp()
    right.crimp("no_wire")
    expect_word(panel, "left", "OK")
    expect_word(panel, "right", "REJECT")
    expect(tile(panel, "right")).to_contain_text("No. 6 REJECT")
    expect(tile(panel, "right").locator(".why")).not_to_be_empty()
    expect(panel["acknowledge"]).to_be_disabled()
    panel.shot("two-presses")

    left.crimp("no_wire")
    panel["language"].select_option("es")
    expect(panel["to-history"]).to_have_text("Historial")
    turn_to(panel, "right")
    expect(panel["language"]).to_have_value("es")
    panel.shot("two-presses-es")
    panel["language"].select_option("en")
    panel.tap("Acknowledge")
    assert (left.status()["state"], right.status()["state"]) == ("held", "ready")

    panel.open("Order / reel")
    panel.field("key0").tap()
    panel.scan("W-200\n")
    # Both stay in view above a dialog, which no tap on them leaves.
    box = tile(panel, "left").bounding_box()
    assert box["y"] + box["height"] <= panel.dialog.bounding_box()["y"]
    panel.page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
    panel.shot("two-presses-dialog")
    panel.finish("Save")
    assert (left.status()["context"], right.status()["context"]) == ({}, {"wire_lot": "W-200"})
    panel.tap(panel["to-history"])
    panel.shot("two-presses-history")


def test_the_living_one_is_shown_whichever_is_down(browser, start):
    with opened(browser, patient=False) as panel:
        right = start("right").set_up()
        panel.page.goto(right.url)
        expect_word(panel, "left", "OFFLINE")
        expect(tile(panel, "left")).to_be_disabled()
        left = start("left")
        expect_word(panel, "left", "TEACH")

        left.process.send_signal(signal.SIGSTOP)
        expect_word(panel, "left", "OFFLINE")
        right.crimp()
        expect(panel.word).to_have_text("OK")
        left.process.send_signal(signal.SIGCONT)
        left.process.send_signal(signal.SIGUSR1)
        expect_word(panel, "left", "HELD")
        expect(tile(panel, "left")).to_contain_text("stalled")


def test_the_other_is_still_shown_and_reached_when_the_page_s_own_agent_has_died(panel, start):
    left, right = start("left"), start("right").set_up()
    panel.page.goto(left.url)
    expect_worked(panel, "left")
    left.close()
    expect_word(panel, "left", "OFFLINE")
    right.crimp()
    expect_word(panel, "right", "OK")
    panel.shot("two-presses-dead")
    turn_to(panel, "right")
    expect_word(panel, "left", "OFFLINE")
    start("left")
    turn_to(panel, "left")


def test_the_page_stays_if_the_other_agent_dies_before_its_page_has_come(panel, start):
    left, right = start("left"), start("right")
    panel.page.goto(left.url)
    expect_word(panel, "right", "TEACH")
    given_up = []
    panel.page.on("requestfailed", lambda request: given_up.append(request.url))
    panel.page.route(right.url, lambda route: right.close())
    tile(panel, "right").evaluate("button => button.click()")  # A tap would wait for the page.
    wait_until(lambda: panel.page.wait_for_timeout(1) or right.url in given_up)
    expect_word(panel, "right", "OFFLINE")
    expect_worked(panel, "left")
    panel.open("More")


def test_a_login_opens_one_press_and_ends_when_the_panel_turns_away(panel, start):
    left, right = (start(name, password=PASSWORD) for name in ("left", "right"))
    for station in (left, right):
        with_users(station)

    def is_open(station):
        return panel.page.request.get(f"{station.url}api/crimps").ok

    panel.page.goto(left.url)
    panel.open("Sign in")
    enter_pin(panel, **LI)
    assert (is_open(left), is_open(right)) == (True, False)
    turn_to(panel, "right")
    expect(panel["lock"]).to_have_text("Sign in")
    wait_until(lambda: not is_open(left))

    assert panel.page.request.post(f"{left.url}api/login", data=PASSWORD).ok  # as in another tab
    panel.open("Sign in")
    enter_pin(panel, **LI)
    assert (is_open(left), is_open(right)) == (True, True)
    panel.tap("Lock")
    assert (is_open(left), is_open(right)) == (True, False)


def test_the_other_press_s_page_may_read_the_live_feed_and_nothing_more(start):
    left, right = start("left"), start("right")
    feed, neighbour = f"ws://127.0.0.1:{left.port}/api/live", right.url.rstrip("/")
    with connect(feed, origin=neighbour, proxy=None) as socket:
        assert json.loads(socket.recv(PATIENCE_S))["status"]["station"] == "left"
    for stranger in (f"http://127.0.0.1:{free_port()}", f"http://other.example:{right.port}", "null"):
        with pytest.raises(InvalidStatus, match="403"), connect(feed, origin=stranger, proxy=None):
            pass

    ask = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    command = urllib.request.Request(f"{left.url}api/command", b'{"action": "teach"}', {"Origin": neighbour})
    with pytest.raises(urllib.error.HTTPError, match="403") as refused:
        ask(command)
    refused.value.close()
    with ask(left.url) as page:
        policy = page.headers["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors 'none'; connect-src 'self' ws://127.0.0.1:{right.port}/api/live")
    with ask(urllib.request.Request(left.url, headers={"Host": "localhost"})) as proxied:
        assert "connect-src" not in proxied.headers["Content-Security-Policy"]

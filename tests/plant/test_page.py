import gc
import re
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event

from crimpwatch_plant.page.overview import overview
from crimpwatch_plant.page.server import STATIC, serving_page
from crimpwatch_plant.record import tables
from crimpwatch_plant.record.crimps import crimps_of
from crimpwatch_plant.record.opening import open_record
from crimpwatch_plant.record.stations import retire
from crimpwatch_plant.record.store import now_ms, store
from crimpwatch_plant.report.content import Report
from crimpwatch_plant.roll_out.plan import roll_out_model
from crimpwatch_shared.web.settings import PageSettings
from tests.support.made_messages import START, MadePress, a_day_at_two_presses
from tests.support.mosquitto import wait_until
from tests.support.panel import set_constants, texts
from tests.support.plant import MODEL
from tests.support.station import CHROMIUM, chromium

MARKUP = "<img src=x onerror=alert(1)>"
NOW_MS = int(START * 1000)
in_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


def states(record, at_ms=NOW_MS):
    return [(press["station"], press["state"]) for press in overview(record, at_ms)["presses"]]


def test_the_worst_press_comes_first(record):
    press = {name: MadePress(name, time=START - 60) for name in "abcdefg"}
    store(record, [press["g"].status()], NOW_MS - 91_000)
    sent = [press["a"].status("stopped"), press["f"].status("held"), press["e"].event("shift")]
    sent += [*press["c"].verdicts(9), *press["c"].verdicts(2, "nok"), press["d"].verdict("nok")]
    store(record, [*sent, *(press[name].status() for name in "bcde")], NOW_MS)
    assert states(record) == [
        *(("g", "silent"), ("f", "held")),
        *((name, "ready") for name in "dceb"),
        ("a", "stopped"),
    ]


def test_the_page_asks_no_more_of_the_record_for_more_presses_that_run_well(record):
    def queries(names):
        for press in (MadePress(name, time=START - 600) for name in names):
            store(record, [*press.verdicts(5, "nok"), *press.verdicts(100), press.status()], NOW_MS)
        asked = []
        event.listen(Engine, "before_cursor_execute", note := lambda *told: asked.append(told))
        try:
            overview(record, NOW_MS)
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        return len(asked)

    assert queries("a") == queries("bcd")


def rejecting_press(time):
    """It rejects 24 of 100, mostly for one defect."""
    press, sent = MadePress("press-9", time=time, order="C-3"), []
    for number in range(24):
        defect = "insulation" if number % 4 == 3 else "missing_strand"
        sent += [*press.verdicts(3), press.verdict("nok", defect=defect), press.curve(0.88)]
    return press, [*sent, *press.verdicts(4), press.status()]


def test_a_press_that_rejects_many_leads_with_its_defect_until_it_is_mended(record):
    bad, sent = rejecting_press(START - 600)
    calm, held = MadePress("calm", time=START - 900), MadePress("held", time=START - 60)
    sent += [*calm.verdicts(597), *calm.verdicts(3, "nok"), calm.event("shift"), calm.status()]
    store(record, [*sent, held.status("held")], NOW_MS)
    assert [(press["station"], press["rejecting"]) for press in overview(record, NOW_MS)["presses"]] == [
        ("press-9", {"rejects": 24, "crimps": 100, "defect": "missing_strand"}),
        ("held", None),
        ("calm", None),
    ]
    store(record, bad.verdicts(90), NOW_MS)
    assert [name for name, _ in states(record)] == ["held", "press-9", "calm"]


def test_a_teach_in_and_challenges_are_no_crimps_of_a_press_that_rejects(record):
    press = MadePress(time=START - 600)
    sent = [*press.verdicts(150), *press.verdicts(5, "teach"), *press.verdicts(6, "nok", challenge="empty")]
    store(record, [*sent, *press.verdicts(3, "nok"), press.status()], NOW_MS)
    assert overview(record, NOW_MS)["presses"][0]["rejecting"] is None
    store(record, press.verdicts(2, "undecided") * 2, NOW_MS)
    assert overview(record, NOW_MS)["presses"][0]["rejecting"] == {
        "rejects": 5,
        "crimps": 89,
        "defect": "missing_strand",
    }


def two_with_one_name(record, at_ms):
    one, twin = (MadePress("twin", time=at_ms / 1000 - 5) for _ in range(2))
    twin.journal = "another"
    for seconds_ago, press in ((4, one), (3, twin), (2, one), (1, twin)):
        store(record, [press.status()], at_ms - 1000 * seconds_ago)
    return one


def test_two_presses_with_one_name_lead_the_page_until_one_has_gone(record):
    def flags(at_ms):
        return [(press["station"], press["twin"]) for press in overview(record, at_ms)["presses"]]

    dead, new = (MadePress("replaced", time=START - 10) for _ in range(2))
    new.journal = "new"
    store(record, [dead.status()], NOW_MS - 2000)
    store(record, [new.status("held")], NOW_MS - 1000)
    one = two_with_one_name(record, NOW_MS)
    assert flags(NOW_MS) == [("twin", True), ("replaced", False)]
    store(record, [one.status(), new.status("held")], NOW_MS + 100_000)
    assert flags(NOW_MS + 100_000) == [("replaced", False), ("twin", False)]


def test_a_retained_status_does_not_make_a_silent_press_heard(record):
    press = MadePress()
    old, latest = press.status("held"), press.status()
    store(record, [old, latest], NOW_MS - 100_000)
    store(record, [latest._replace(retained=True), old._replace(retained=True)], NOW_MS)
    assert states(record) == [("press-1", "silent")]
    store(record, [press.will()._replace(retained=True)], NOW_MS)
    (shown,) = overview(record, NOW_MS)["presses"]
    assert (shown["state"], shown["status"]["job"]) == ("offline", "A-12")


def test_the_time_held_adds_up_and_counts_only_within_the_chosen_hours(record):
    press = MadePress(time=START - 7200, step_s=50)
    sent = [press.status(state) for state in ("held", "held", "ready", "ready")] + [press.verdict("nok")]
    press.time, press.step_s = START - 30, 10
    store(record, [*sent, press.status("held"), press.status("held")], NOW_MS - 5000)
    for hours, held_s, rejects in ((8, 115, 1), (1, 15, 0)):
        (shown,) = overview(record, NOW_MS, hours)["presses"]
        assert (shown["held_ms"], shown["hold_ms"], shown["rejects"]) == (1000 * held_s, 15_000, rejects)


def test_a_press_without_a_status_is_not_silent(record):
    press = MadePress(time=START - 60)
    store(record, press.verdicts(3), NOW_MS)
    (shown,) = overview(record, NOW_MS)["presses"]
    assert (shown["state"], shown["crimps"]) == ("unknown", 3)


def test_a_retired_press_leaves_the_page_until_it_is_heard(record):
    press = MadePress()
    store(record, [press.status(), press.will()], NOW_MS)
    retire(record, "press-1")
    store(record, [press.will()._replace(retained=True)], NOW_MS)
    assert states(record) == []
    store(record, [press.status()], NOW_MS)
    assert states(record) == [("press-1", "ready")]


def fill_hall(record):
    """Presses in each state, as of now."""
    now = now_ms() / 1000
    store(record, a_day_at_two_presses(now - 600))
    batch = {"order": "A-1042", "quantity": 500, "counts": {"ok": 154}}
    shadow = {"model": "9c01d2e3f4a5", "name": "new.onnx", "crimps": 40, "would_reject": 2, "would_pass": 1}
    one, two, quiet, gone, odd = (
        MadePress(name, time=now - 200, step_s=60)
        for name in ("press-1", "press-2", "press-3", "press-4", MARKUP)
    )
    odd.job, odd.context = "=1+1", {"order": MARKUP}
    why = {"code": "below", "text": "peak force 12.0% below reference", "feature": "peak", "percent": 12.0}
    reject = {"code": "reject", "text": why["text"], "values": {"reasons": [why | {"values": {}}]}}
    held = {"holds": [reject], "backlog": 30}
    store(record, [quiet.status()], now_ms() - 600_000)
    sent = [
        one.status(
            batch=batch,
            model="3f66e1d2a07c",
            model_name="wire-a.onnx",
            shadow=shadow,
            monitor={"crimps": 170, "would_reject": 4, "would_pass": 1},
            simulated=True,
        )
    ]
    sent += [two.status("held", **held) for _ in range(3)]
    store(record, [*sent, gone.status(), gone.will(), odd.verdict(), odd.status("teaching", commands=False)])
    roll_out_model(record, MODEL, "A-12", shadow=True)
    # As if the recorder were connected for as long as the test may take.
    with record.writing() as connection:
        connection.execute(tables.recorder.update().values(connected_ms=now_ms() + 3_600_000))


@pytest.fixture
def hall(tmp_path):
    with open_record(tmp_path / "record.sqlite", create=True) as record:
        fill_hall(record)
        yield record


@contextmanager
def opened(url, **context):
    errors = []
    with chromium() as browser:
        page = browser.new_context(viewport={"width": 1280, "height": 720}, **context).new_page()
        page.set_default_timeout(60_000)
        # On a loaded machine, a slow tap could outlast the time for which the page keeps still.
        set_constants(page.context, STATIC / "main.js", LONGEST_PRESS_MS=600_000)
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.goto(url)
        yield page
    assert not errors


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    told = page.get_by_role("dialog").filter(has=page.locator("p > b"))
    assert told.locator("p > b").inner_text() in download.value.path().read_text("utf-8-sig")
    told.get_by_role("button").first.click()
    return download.value.path().read_text("utf-8-sig")


@in_browser
def test_a_supervisor_sees_each_press_and_saves_reports(hall):
    with (
        serving_page(PageSettings("127.0.0.1:0"), hall) as url,
        opened(url, timezone_id="Asia/Shanghai") as page,
    ):
        rows = "#presses tbody tr"
        page.wait_for_selector(rows)
        assert texts(page, f"{rows} b") == ["press-3", "press-4", "press-2", "press-1", MARKUP]
        assert texts(page, "tr.unwatched .verdict") == ["SILENT", "OFFLINE"]
        shown = [" ".join(text.split()) for text in texts(page, rows)]
        assert re.search(r"3 messages missing.* HELD \d+ min · .+ A-12 79 2 2.53% 1 \d+ min", shown[2])
        assert "A-1042 154 / 500 177 3 1.69% 0 0 wire-a.onnx shadow new.onnx: differs on 3 of 40" in shown[3]
        assert "Other monitor: differs on 5 of 170" in shown[3]
        assert f"=1+1 {MARKUP}" in shown[4]
        assert not page.locator("img").count()
        assert f"commands are off (1): {MARKUP}" in page.inner_text("#roll-outs")

        report = saved(page, page.get_by_role("button", name="A-1042"))
        assert "247 crimps in all" in report and "Asia/Shanghai" in report
        assert "8 crimps in all" in saved(page, page.locator("#shifts button"))
        page.click("#report")
        page.fill("[name=lot]", "W-7")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("The record has no crimp of lot=W-7.").wait_for()
        page.fill("[name=lot]", "w-78")
        page.select_option("[name=kind]", "csv")
        assert len(saved(page, page.get_by_role("button", name="Save")).splitlines()) == 1 + 84

        page.select_option("#language", "zh")
        page.get_by_text("最后一次消息在").first.wait_for()
        text = page.inner_text("body").replace(MARKUP, "").replace(page.inner_text("#language"), "")
        assert set(re.findall(r"[A-Za-z]{3,}", text)) <= {
            "press",
            "wire",
            "new",
            "onnx",
            "demo",
        }


@in_browser
def test_on_a_phone_a_slow_tap_on_a_row_opens_its_latest_rejects(hall):
    store(hall, rejecting_press(now_ms() / 1000 - 200)[1])
    with serving_page(PageSettings("127.0.0.1:0"), hall) as url, opened(url) as page:
        page.set_viewport_size({"width": 360, "height": 740})
        row = page.locator("#presses tbody tr", has_text="press-9")
        assert re.match(r"press-9\s+REJECTING\s+Missing strand.*\s+24 of the last 100 ", row.inner_text())
        widths = page.evaluate(
            "[...document.body.querySelectorAll('*')].map(e => e.getBoundingClientRect().right)"
        )
        assert max(widths) <= 360

        page.locator("#press-press-9").hover()
        page.mouse.down()
        for _ in range(2):  # By the second request, the first one's answer has been dealt with.
            with page.expect_request("**/overview*"):
                pass
        page.mouse.up()
        rejects = page.locator(".reject")
        rejects.first.wait_for()
        assert re.findall(r"No. (\d+)", page.inner_text("dialog")) == [str(n) for n in range(96, 56, -4)]
        assert rejects.locator(".curve").count() == 10
        assert "6.1% below" in rejects.first.inner_text()
        page.get_by_role("button", name="Close").click()
        page.click("#press-press-4")
        page.get_by_text("No reject in these hours.").wait_for()


@in_browser
def test_a_late_overview_in_the_language_before_is_not_drawn(hall):
    def request(number):
        wait_until(lambda: page.title() and len(asked) > number)  # Playwright calls back only when called.
        return asked[number]

    with serving_page(PageSettings("127.0.0.1:0"), hall) as url, opened(url) as page:
        page.wait_for_selector("#presses table")
        asked = []
        page.route("**/api/overview*", lambda route: asked.append(route))
        english = request(0)
        page.select_option("#language", "zh")
        request(1).continue_()
        page.get_by_text("最后一次消息在").first.wait_for()
        english.continue_()
        request(2)  # The page asks again only once it has dealt with the late answer.
        assert "peak force" not in page.inner_text("#presses")


@in_browser
def test_the_page_says_that_two_presses_have_one_name(hall):
    two_with_one_name(hall, now_ms() + 3_600_000)  # They are heard for as long as the test may take.
    with serving_page(PageSettings("127.0.0.1:0"), hall) as url, opened(url) as page:
        page.locator("#presses tbody tr").first.get_by_text("two presses have this name").wait_for()


@in_browser
def test_a_supervisor_asks_whether_a_lead_is_good(record):
    store(record, [MadePress(name).verdict(part="L-7") for name in ("left", "right")])
    with serving_page(PageSettings("127.0.0.1:0"), record) as url, opened(url) as page:
        page.click("#report")
        page.fill("[name=part]", "l-7")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Lead L-7 is good.").wait_for()


def test_the_server_keeps_no_report_that_it_has_sent(hall):
    def kept():
        return sum(type(each) is Report for each in gc.get_objects())

    gc.collect()
    before = kept()
    gc.disable()
    try:
        with (
            serving_page(PageSettings("127.0.0.1:0"), hall) as url,
            urllib.request.urlopen(f"{url}api/report.html") as answer,
        ):
            assert b"Counts" in answer.read()
        assert kept() <= before
    finally:
        gc.enable()


@in_browser
def test_the_page_says_when_it_is_out_of_date(hall):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        with serving_page(PageSettings("127.0.0.1:0"), hall) as url:
            page.goto(url)
            page.locator("#presses table").wait_for()
            assert page.is_hidden("#alarm")
            with hall.writing() as connection:
                connection.execute(tables.recorder.update().values(connected_ms=0))
            page.get_by_text("no connection to the broker").wait_for()
        page.get_by_text(
            "There is no answer. Check the connection. What this page shows is out of date"
        ).wait_for()


@in_browser
def test_the_page_shows_how_far_a_csv_report_has_come(hall, monkeypatch):
    seen = threading.Event()

    def halting(*arguments):
        for number, crimp in enumerate(crimps_of(*arguments)):
            assert number != 124 or seen.wait(60)
            yield crimp

    monkeypatch.setattr("crimpwatch_plant.report.output.crimps_of", halting)
    with serving_page(PageSettings("127.0.0.1:0"), hall) as url, opened(url) as page:
        page.click("#report")
        page.fill("[name=order]", "A-1042")
        page.select_option("[name=kind]", "csv")
        with page.expect_download():
            page.get_by_role("button", name="Save").click()
            page.wait_for_selector("#download[value^='0.49']")  # 123 of 247
            seen.set()
        assert not page.locator("#download").count()


@in_browser
def test_from_another_computer_the_page_and_its_reports_open_after_the_password(hall, tmp_path, monkeypatch):
    def log_in(secret):
        page.fill("[name=secret]", secret)
        page.keyboard.press("Enter")

    monkeypatch.setattr("crimpwatch_shared.web.handlers.PageHandler.is_local", False)
    monkeypatch.setattr("crimpwatch_shared.web.access.RETRY_S", 0)
    (password := tmp_path / "password").write_text("密码 for tests", "utf-8")
    with serving_page(PageSettings("127.0.0.1:0", password), hall) as url, opened(url) as page:
        page.get_by_role("button", name="Cancel").click()
        page.get_by_text("This page needs the password.").wait_for()
        log_in("wrong")
        page.get_by_text("not the password").wait_for()
        assert not page.locator("#presses table").count()
        log_in("密码 for tests")
        assert "247 crimps in all" in saved(page, page.get_by_role("button", name="A-1042"))
        assert page.is_hidden("#alarm")


def test_through_a_proxy_the_page_needs_its_password(hall, tmp_path):
    (password := tmp_path / "password").write_text("for-tests-only")

    def status(path, **headers):
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url + path, headers=headers), timeout=60
            ) as answer:
                return answer.status
        except urllib.error.HTTPError as error:
            return error.code

    with serving_page(PageSettings("127.0.0.1:0", password, hosts=("plant",)), hall) as url:
        for path in ("api/overview", "api/rejects", "api/report.html", "api/report.csv"):
            assert status(path, Host="plant") == 401
            assert status(path, Host="plant", Authorization="Bearer for-tests-only") == 200
            assert status(path, Host="elsewhere") == 403
        for query in ("since=soon", "time_zone=Mars", "shift=1&job=a"):
            assert status(f"api/report.html?{query}", Authorization="Bearer for-tests-only") == 400

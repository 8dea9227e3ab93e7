"""The operator's screen in a browser, worked as on a 7-inch touch panel."""

import csv
import json
import os
import re
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect
from websockets.sync.client import connect

from crimpwatch_edge.screen.server import STATIC
from crimpwatch_shared.web.server import COMMON
from tests.support.mosquitto import wait_until
from tests.support.station import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)

CTRL = 2
WATCH_WORK = """{
    const work = (window.work = { requests: 0, address: location.hash });
    const bodies = Response.prototype;
    for (const [owner, name] of [[window, "fetch"], [bodies, "json"], [bodies, "blob"]]) {
        const call = owner[name];
        owner[name] = function (...parts) {
            work.requests++;
            return call.apply(this, parts).finally(() => work.requests--);
        };
    }
    addEventListener("hashchange", () => (work.address = location.hash));
}"""
# A busy button under a dialog waits for the user. In the topmost layer it waits for the agent.
IS_IDLE = """async ({ last_seq, last_event }) => {
    const { agent } = await import("./agent.js");
    const top = [...document.querySelectorAll("dialog")].at(-1) ?? document.body;
    return !agent.lost && agent.status.last_seq >= last_seq && agent.status.last_event >= last_event
        && !work.requests && work.address === location.hash
        && !document.querySelector("dialog:not([open])")
        && !top.querySelector("[aria-disabled], .title .primary:disabled");
}"""


def texts(page, selector):
    """Read in one step. `all_inner_texts` takes two, and a redraw between them loses the line breaks."""
    return page.evaluate("css => [...document.querySelectorAll(css)].map(node => node.innerText)", selector)


class Panel:
    """Its taps are those of a user who waits for the screen. `touch` is for one who does not."""

    def __init__(self, page):
        self.page = page
        self.word, self.rows = page.locator("#word"), page.locator("#rows tr")
        self.dialogs = page.locator("dialog[open]")
        self.dialog = self.dialogs.last
        self.problem = self.dialog.locator("form > .problem")
        self._scanned_at = 0

    def __getitem__(self, element_id):
        return self.page.locator(f"#{element_id}")

    def catch_up(self):
        """Wait until the page has ended its work, and shows all that the agent has done so far."""
        self._wait_until_idle({"last_seq": 0, "last_event": 0})
        with connect(f"ws://{urlsplit(self.page.url).netloc}/api/live", proxy=None) as feed:
            status = json.loads(feed.recv(PATIENCE_S))["status"]
        self._wait_until_idle(status)

    def _wait_until_idle(self, status):
        wait_until(lambda: self.page.evaluate(IS_IDLE, status), PATIENCE_S)

    def touch(self, target):
        """A locator, or the button with that first line, in the topmost dialog or else on the page."""
        if isinstance(target, str):
            button = f":is(button, button > span):text-is({json.dumps(target, ensure_ascii=False)}):visible"
            target = self.page.locator("body, dialog[open]").last.locator(button).first
        target.tap()

    def tap(self, target):
        """Touch it on a page that is up to date, and wait until its work has ended or opened a dialog."""
        self.catch_up()
        self.page.evaluate("document.getElementById('toast')?.remove()")  # It would pass for this tap's.
        self.touch(target)
        self.catch_up()

    def hold_back(self, pattern, action):
        """Do `action`, and return the request that it causes, which waits to be continued."""
        held = []
        self.page.route(pattern, lambda route: held.append(route), times=1)
        action()
        wait_until(lambda: self.page.title() and held)  # Playwright calls back only while it is being called.
        return held[0]

    def open(self, *names):
        """Tap buttons that each open a dialog, and wait for it."""
        for name in names:
            before = self.dialog.locator("h2").all_inner_texts()
            self.tap(name)
            expect(self.dialog.locator("h2")).to_be_visible()
            if before:
                expect(self.dialog.locator("h2")).not_to_have_text(before[0])

    def finish(self, name):
        self.tap(name)
        expect(self.page.locator("dialog")).to_have_count(0)

    def field(self, name):
        return self.dialog.locator(f"[name={name}]")

    def type(self, name, text):
        """Into a field, with the page's own keys."""
        self.field(name).tap()
        keyboard = self.dialog.locator(".keyboard")
        for letter in text:
            key = keyboard.get_by_role("button", name=letter, exact=True)
            if letter.isalpha() and not key.count():
                keyboard.get_by_role("button", name="⇧").tap()
            key.tap()
        expect(self.field(name)).to_have_value(text)

    def scan(self, text):
        """With the times that a scanner's keys have, however loaded this machine is."""
        special = {"\n": {"key": "Enter", "text": "\r"}, "\x1d": {"key": "]", "modifiers": CTRL}}
        browser = self.page.context.new_cdp_session(self.page)
        self._scanned_at = max(self._scanned_at, time.time()) + 2
        for number, letter in enumerate(text):
            key = special.get(letter, {"key": letter, "text": letter})
            timestamp = self._scanned_at + number / 200
            browser.send("Input.dispatchKeyEvent", {"type": "keyDown", "timestamp": timestamp, **key})

    def download(self, name):
        """Tap that button, and return the rows of the file that it saves."""
        with self.page.expect_download() as saved:
            self.tap(name)
        with Path(saved.value.path()).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def listed(self, column=0):
        """A column of the history, oldest first."""
        self.catch_up()
        cells = texts(self.page, f"#rows td:nth-child({column + 1})")
        return [" ".join(text.split()) for text in reversed(cells)]

    def shot(self, name):
        """With CRIMPWATCH_SHOTS set to a folder, the tests leave their screenshots there."""
        if folder := os.environ.get("CRIMPWATCH_SHOTS"):
            self.page.evaluate("document.getElementById('toast')?.hidePopover()")
            self.page.screenshot(path=Path(folder, f"{name}.png"))


@contextmanager
def opened(browser, *, patient=True, double_tap_ms=0, **options):
    """A script that fails on the panel fails the test. With `double_tap_ms=None` the page keeps its own."""
    panel = {"viewport": {"width": 800, "height": 480}, "has_touch": True, "locale": "en-GB"}
    with browser.new_context(**panel | options) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        context.add_init_script(WATCH_WORK)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        # A stall of a second would pass for a lost agent, and disable a button just as it is tapped.
        if patient:
            set_constants(context, STATIC / "link.js", SILENCE_MS=600_000, GIVE_UP_MS=600_000)
            set_constants(context, STATIC / "agent.js", CATCH_UP_MS=600_000)
        set_constants(context, COMMON / "dom.js", TOAST_MS=600_000)
        if double_tap_ms is not None:
            set_constants(context, COMMON / "dialog.js", DOUBLE_TAP_MS=double_tap_ms)
        try:
            yield Panel(page)
        finally:
            assert not errors, errors[0].stack


def set_constants(context, path, **constants):
    script = path.read_text("utf-8")
    for name, value in constants.items():
        script, count = re.subn(rf"{name} = \d+", f"{name} = {value}", script)
        assert count == 1
    context.route(f"**/{path.name}", lambda route: route.fulfill(body=script, content_type="text/javascript"))

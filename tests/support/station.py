"""A real agent with its screen, a pretend press on its standard input, and a real browser."""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np

from crimpwatch_edge.commands import control
from crimpwatch_shared.playback import play
from crimpwatch_shared.simulator import GOOD, Press
from tests.support import patient_agent

RATE_HZ = 2000
PATIENCE_S = 60
BIN = Path(sys.executable).parent
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


class Station:
    """The sensor rests, with noise, until `crimp` is called. With `pins`, rejects hold the press."""

    def __init__(self, folder: Path, *, pins=False, port=0, password=None, settings="", press=None):
        """With `press`, it is that one of the presses whose configs are in `folder`."""
        config = folder / (f"edge@{press}.toml" if press else "agent.toml")
        folder = folder / (press or "")
        folder.mkdir(exist_ok=True)
        self.state = folder / "state"
        self.press = Press(1)
        self._login = {"Authorization": f"Bearer {quote(password)}"} if password else {}
        self._log = folder / "agent.log"
        self._chunks = queue.Queue()
        self._verdicts = queue.Queue()
        options = "--print"
        if not press:
            config.write_text(settings + ("[outputs]\nready_pin = 17\n" if pins else ""))
            options += f" --source raw:- --rate {RATE_HZ} --station press-1 --screen 127.0.0.1:{port}"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*patient_agent.COMMAND, "run", *options.split(), "--state", self.state, "--config", config],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ
                | {"GPIOZERO_PIN_FACTORY": "mock", "CRIMPWATCH_SCREEN_PASSWORD": password or ""},
            )
        self._threads = [threading.Thread(target=work) for work in (self._sense, self._listen)]
        for thread in self._threads:
            thread.start()
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(r"screen at (http://\S+:(\d+)/)", self._log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RuntimeError(f"the agent did not start:\n{self._log.read_text()}")
            time.sleep(0.02)
        self.url, self.port = found[1], int(found[2])

    def crimp(self, label=GOOD, severity=None):
        """Make one crimp, and return its verdict message."""
        self._chunks.put(next(play([self.press.crimp(label, severity)], RATE_HZ, period_ms=600)))
        return self._verdicts.get(timeout=PATIENCE_S)

    def send(self, samples):
        self._chunks.put(samples)

    def command(self, **fields):
        request = urllib.request.Request(f"{self.url}api/command", json.dumps(fields).encode(), self._login)
        with urllib.request.urlopen(request, timeout=PATIENCE_S) as response:
            return json.load(response)["values"]

    def status(self):
        return control.ask(self.state, {"action": "status"})

    def teach(self):
        assert [self.crimp()["verdict"] for _ in range(5)] == ["teach"] * 5

    def set_up(self, **user):
        self.teach()
        self.command(action="confirm", **user)
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        for thread in self._threads:
            thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        assert "Traceback" not in self._log.read_text(), self._log.read_text()

    def _sense(self):
        random = np.random.default_rng(0)
        with suppress(BrokenPipeError), self.process.stdin as sensor:
            chunk = random.normal(0, 0.004, RATE_HZ)
            while True:
                sensor.write(chunk.astype("<f4").tobytes())
                sensor.flush()
                try:
                    chunk = self._chunks.get(timeout=0.1)
                except queue.Empty:
                    chunk = random.normal(0, 0.004, RATE_HZ // 10)

    def _listen(self):
        with self.process.stdout as lines:
            for line in lines:
                self._verdicts.put(json.loads(line))


@contextmanager
def chromium():
    """The system's browser, which can look up no name and so reaches nothing but loopback."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[rules, "--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()

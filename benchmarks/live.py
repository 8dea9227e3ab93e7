"""A real agent process on mock pins, fed real crimps by the clock, for the benchmarks of its speed.

Run as a module, this is `crimpwatch-edge` itself, except that it notes when each verdict is signalled.
"""

import atexit
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BATCH = 256
MEMORY_COLUMNS = "peak resident memory", "its own data, at the end"
GOOD_PIN, REJECT_PIN = 17, 27
CONFIG = f"""[outputs]
good_pin = {GOOD_PIN}
reject_pin = {REJECT_PIN}
ready_pin = 22
hold_on_reject = false
cycle_ms = 5000
[modbus]
writers = ["127.0.0.1"]
"""


def _song():
    from benchmarks.figures import DATA
    from crimpwatch_trainer.reading import DataOptions, read_crimps

    return read_crimps([DATA / "song" / "wire-24awg.csv"], DataOptions())


def good_strokes() -> list:
    crimps = _song()
    return list(crimps.rows[crimps.labels == crimps.good])


def real_crimps(folder: Path) -> tuple[Path, list]:
    """A model trained on a file of real crimps, and that file's good strokes."""
    from crimpwatch_trainer.training import train

    (folder / "model.onnx").write_bytes(train(_song()).model.data)
    return folder / "model.onnx", good_strokes()


@contextmanager
def agent(
    folder: Path, rate_hz: int, *flags: object, module: str = "crimpwatch_edge"
) -> Iterator[tuple[subprocess.Popen, float]]:
    """Yields the process once it tells systemd that it is ready, and the seconds that took."""
    folder.mkdir(exist_ok=True)
    (folder / "notify").unlink(missing_ok=True)
    (folder / "edge.toml").write_text(CONFIG)
    command = [sys.executable, "-m", module, "run", "--source", "raw:-", "--rate", rate_hz, *flags]
    command += ["--state", folder / "state", "--config", folder / "edge.toml"]
    env = os.environ | {"GPIOZERO_PIN_FACTORY": "mock", "NOTIFY_SOCKET": str(folder / "notify")}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, (folder / "out").open("w") as out:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(60)
        start = time.monotonic()
        with subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=out, env=env, bufsize=0
        ) as process:
            systemd.recv(99)
            yield process, time.monotonic() - start
    if process.returncode:
        raise SystemExit(f"The agent exited with {process.returncode}.")


def feed(process: subprocess.Popen, signal, rate_hz: int) -> float:
    """Send each batch when its last sample is due. Returns the time of the first sample."""
    start = time.monotonic()
    for first in range(0, len(signal), BATCH):
        time.sleep(max(0, start + (first + BATCH) / rate_hz - time.monotonic()))
        process.stdin.write(signal[first : first + BATCH].tobytes())
    return start


def teach(process: subprocess.Popen, folder: Path, strokes: list, rate_hz: int) -> None:
    """Set up the agent of `folder` with the first of `strokes`, so that a model guards those that follow."""
    from crimpwatch_edge.commands import control
    from crimpwatch_shared.playback import play
    from tests.support.mosquitto import wait_until

    def status() -> dict:
        return control.ask(folder / "state", control.STATUS)

    for second in play(strokes[: status()["teach_crimps"]], rate_hz):
        feed(process, second, rate_hz)
    wait_until(lambda: status()["reference"] == "unconfirmed")
    answer = control.ask(folder / "state", {"action": "confirm"})
    if problem := status()["guard"]["alone"] if answer["ok"] else answer["text"]:
        raise SystemExit(f"No model guards the set-up: {problem}")


def memory(process: subprocess.Popen) -> list[str]:
    """The most that has been resident, and how much is now the agent's own data and not libraries' code."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    sizes_kib = (int(re.findall(rf"{name}:\s+(\d+)", status)[0]) for name in ("VmHWM", "RssAnon"))
    return [f"{kib * 1024 / 1e6:.1f} MB" for kib in sizes_kib]


def open_page(address: str) -> None:
    import urllib.request

    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/").read()


def _run_with_timed_pins() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does before it loads numpy
    from gpiozero.pins.mock import MockPin

    from crimpwatch_edge.cli import main
    from crimpwatch_edge.machine import Machine

    pulses, set_state = [], MockPin._set_state
    registers, signal = [], Machine.signal

    def timed_signal(*arguments: object, **named: object) -> None:
        signal(*arguments, **named)
        registers.append(time.monotonic())

    def timed(pin: MockPin, level: bool) -> None:
        set_state(pin, level)
        if level and pin.info.name in (f"GPIO{GOOD_PIN}", f"GPIO{REJECT_PIN}"):
            pulses.append(time.monotonic())

    MockPin._set_state, Machine.signal = timed, timed_signal
    atexit.register(lambda: print(json.dumps({"pin": pulses, "register": registers})))
    main()


if __name__ == "__main__":
    _run_with_timed_pins()

"""What the agent takes with the built-in model, pins and a broker: time to be ready, memory, processor."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import live
from benchmarks.figures import publish, table
from benchmarks.watching import cpu_seconds
from crimpwatch_shared.judge import TEACH_CRIMPS
from crimpwatch_shared.playback import play
from tests.support.mosquitto import Mosquitto, Subscriber, free_port

RATE_HZ = 100_000


def measure(folder: Path, strokes: list, flags: list, starts: int, screen: str | None) -> list[str]:
    folder.mkdir()
    ready, flags = [], [*flags, "--screen", screen] if screen else flags
    for number in range(starts):
        with live.agent(folder / str(number), RATE_HZ, *flags) as (_, seconds):
            ready.append(seconds)
    signal = np.concatenate(list(play(strokes, RATE_HZ)))
    with live.agent(folder / "run", RATE_HZ, *flags) as (agent, _):
        if screen:
            live.open_page(screen)
        live.teach(agent, folder / "run", strokes, RATE_HZ)
        before = cpu_seconds(agent.pid)
        start = live.feed(agent, signal, RATE_HZ)
        share = (cpu_seconds(agent.pid) - before) / (time.monotonic() - start)
        memory = live.memory(agent)
    return [f"{statistics.median(ready):.2f} s", *memory, f"{share:.2%}"]


def main(quick: bool) -> str:
    seconds, starts = (6, 1) if quick else (30, 5)
    page, plc = (f"127.0.0.1:{free_port()}" for _ in range(2))
    cases = (
        ("the built-in model, pins and broker", None, []),
        ("and the screen", page, []),
        ("and Modbus, with no client", page, ["--modbus", plc]),
    )
    strokes, lines = live.good_strokes()[:seconds], []
    with tempfile.TemporaryDirectory() as name, Mosquitto(folder := Path(name)) as broker:
        for title, screen, more in cases:
            with Subscriber(broker.port) as seen:
                flags = ["--broker", broker.url, *more]
                lines.append([title, *measure(folder / title, strokes, flags, starts, screen)])
                seen.wait_for("verdict", TEACH_CRIMPS + len(strokes))
    return table(["agent with", "ready after", *live.MEMORY_COLUMNS, "share of a core"], lines) + (
        f"\n\nReady is from starting the process to its word to systemd, the median of {starts} starts with "
        f"files in the cache. Processor time, of all threads, is over {seconds} s of 100 kS/s in "
        f"{live.BATCH}-sample batches after the teach-in, with one of Song and Kim's crimps a second judged, "
        "journalled and published. The peak is that of the agent's whole life; what is not its own data is "
        "libraries' code. The pins are gpiozero's mocks. The screen has served its page, and no browser is "
        "open."
    )


if __name__ == "__main__":
    publish(main)

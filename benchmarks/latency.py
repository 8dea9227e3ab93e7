"""From the end of a stroke in the stream to the output pin, and to an MQTT subscriber."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import live
from benchmarks.figures import publish, table
from crimpwatch_shared.playback import play
from tests.support.mosquitto import Mosquitto, Subscriber, free_port, wait_until
from tests.support.station import chromium

RATES_HZ = (50_000, 100_000)
PERIOD_MS = 330
END_SHARE = 0.05
EARLIER_STROKES = 3


def stream(strokes: list, rate_hz: int) -> tuple[np.ndarray, np.ndarray]:
    """The signal, after a second of rest, and the second at which each stroke ends in it."""
    chunks = list(play(strokes, rate_hz, period_ms=PERIOD_MS))
    rest = np.random.default_rng(0).normal(0, chunks[0][: rate_hz // 20].std(), rate_hz).astype(np.float32)
    clean = (np.abs(chunk) for chunk in play(strokes, rate_hz, period_ms=PERIOD_MS, noise=0))
    ends = [
        n * len(force) + np.flatnonzero(force > END_SHARE * force.max())[-1] for n, force in enumerate(clean)
    ]
    return np.concatenate([rest, *chunks, rest]), (len(rest) + np.array(ends)) / rate_hz


@contextmanager
def signal_view(screen: str) -> Iterator[None]:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 800, "height": 480})
        page.goto(f"http://{screen}/#signal")
        page.locator("#advice p").first.wait_for()
        yield
        page.locator("#advice-gain").wait_for()


def delays_ms(
    folder: Path, model: Path, strokes: list, rate_hz: int, screen: str | None = None
) -> tuple[dict[str, np.ndarray], str]:
    """Also the agent's peak memory. With a `screen`, a browser has its Signal view open."""
    signal, ends = stream(strokes, rate_hz)
    arrivals: list[float] = []
    with (
        Mosquitto(folder, "allow_anonymous true\nset_tcp_nodelay true") as broker,
        Subscriber(broker.port, "crimpwatch/+/verdict") as seen,
    ):
        seen.client.on_message = lambda *_: arrivals.append(time.monotonic())
        flags = (
            "--model",
            model,
            "--no-teach",
            "--broker",
            broker.url,
            *(("--screen", screen) if screen else ()),
        )
        with live.agent(folder / str(rate_hz), rate_hz, *flags, module=live.__name__) as (agent, _):
            with signal_view(screen) if screen else nullcontext():
                ends += live.feed(agent, signal, rate_hz)
            peak, _ = live.memory(agent)
        wait_until(lambda: len(arrivals) >= len(ends))
    pulses = json.loads((folder / str(rate_hz) / "out").read_text())["pin"]
    if not len(pulses) == len(arrivals) == len(ends):
        raise SystemExit(f"{len(ends)} strokes gave {len(pulses)} pulses and {len(arrivals)} messages.")
    return {"output pin": 1000 * (pulses - ends), "subscriber": 1000 * (arrivals - ends)}, peak


def main(quick: bool) -> str:
    count, lines = 20 if quick else 220, []
    with tempfile.TemporaryDirectory() as folder:
        model, good = live.real_crimps(Path(folder))
        strokes = list(islice(cycle(good), count))
        for rate_hz in RATES_HZ:
            new, _ = delays_ms(Path(folder), model, good[-EARLIER_STROKES:], rate_hz)
            restarted, _ = delays_ms(Path(folder), model, strokes, rate_hz)
            for goal, delays in restarted.items():
                times = *np.percentile(delays, [50, 99, 100]), delays[0], new[goal][0]
                figures = (f"{ms:.1f} ms" for ms in times)
                lines.append([f"{rate_hz // 1000} kS/s", goal, *figures])
        viewed, peak = delays_ms(Path(folder), model, strokes, RATES_HZ[-1], f"127.0.0.1:{free_port()}")
    header = ["sample rate", "from the stroke's end to the", "median", "p99", "worst"]
    header += ["first after a restart", "a new station's first"]
    return table(header, lines) + (
        f"\n\n{count} good crimps of Song and Kim's wire-24awg.csv, played by the clock at three a second "
        f"into the agent's process in {live.BATCH}-sample batches, and judged by a model. A stroke ends at "
        f"its last sample above {END_SHARE:.0%} of its peak, so the batching and the trigger's wait are "
        f"included. The station had made {EARLIER_STROKES} crimps before, and was restarted. Its very first "
        "stroke is given apart, as the trigger knows no usual stroke yet. The pin is gpiozero's mock. The "
        "subscriber's time includes the journal's sync and Mosquitto on loopback with `set_tcp_nodelay`. "
        f"With the Signal view open in Chromium on the same computer, at {RATES_HZ[-1] // 1000} kS/s, p99 to "
        f"the pin is {np.percentile(viewed['output pin'], 99):.1f} ms, and the agent's peak memory {peak}."
    )


if __name__ == "__main__":
    publish(main)

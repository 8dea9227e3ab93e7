"""From a stroke's end to the Modbus register, also beside clients that misbehave, and the memory."""

import json
import multiprocessing
import random
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import live
from benchmarks.figures import publish, table
from benchmarks.latency import EARLIER_STROKES, RATES_HZ, stream
from tests.support import modbus
from tests.support.mosquitto import free_port

POLL_S = 0.005
READ_ALL = bytes.fromhex("0001 0000 0006 01 04 0000 007a")
ONLOOKER = "127.0.0.2", 0
"""An address on loopback that may not write."""
OFF, POLLED, ABUSED = "off", "polled", "polled, and abused"


def poll(port: int, verdicts: int, times: multiprocessing.SimpleQueue) -> None:
    """As a PLC does. It gives the time at which it had each verdict."""
    seen_at: list[float] = []
    with modbus.Client(port) as plc:
        while len(seen_at) < verdicts:
            while not (seen := plc.read()).permit:
                time.sleep(POLL_S)
            plc.write(*modbus.announcement(seen.seq, part := f"L{len(seen_at)}"))
            start = time.monotonic()
            for number in count(1):
                if (seen := plc.read()).verdict:
                    break
                time.sleep(max(0, start + number * POLL_S - time.monotonic()))
            seen_at.append(time.monotonic())
            if seen.part != part:
                raise SystemExit(f"The verdict of {part} names {seen.part!r}.")
            time.sleep(random.uniform(0, POLL_S))  # So the polls keep no step with the strokes.
    times.put(seen_at)


def abuse(port: int) -> None:
    def flood(connection: socket.socket) -> None:
        threading.Thread(target=never_read, args=[connection], daemon=True).start()
        while connection.recv(2**16):
            pass

    def never_read(connection: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection.sendall(READ_ALL * 1000)

    def malformed(connection: socket.socket) -> None:
        while True:
            connection.sendall(READ_ALL[:7] + random.randbytes(5))
            connection.recv(2**16)

    def garbage(connection: socket.socket) -> None:
        connection.sendall(random.randbytes(300))
        connection.recv(1)

    def again_and_again(deed: Callable[[socket.socket], None]) -> None:
        while True:
            with (
                suppress(OSError),
                socket.create_connection(("127.0.0.1", port), None, ONLOOKER) as connection,
            ):
                deed(connection)

    for deed in (flood, flood, flood, flood, never_read, malformed, garbage, garbage):
        threading.Thread(target=again_and_again, args=[deed]).start()


def measure(folder: Path, model: Path, strokes: list, rate_hz: int, case: str) -> list[str]:
    (signal, ends), port, times = stream(strokes, rate_hz), free_port(), multiprocessing.SimpleQueue()
    flags = ["--model", model, "--no-teach", *(("--modbus", f"127.0.0.1:{port}") if case != OFF else ())]
    clients = {
        OFF: [],
        POLLED: [(poll, (port, len(ends), times))],
        ABUSED: [(poll, (port, len(ends), times)), (abuse, (port,))],
    }[case]
    processes = [multiprocessing.Process(target=work, args=given, daemon=True) for work, given in clients]
    with live.agent(folder, rate_hz, *flags, module=live.__name__) as (agent, _):
        for process in processes:
            process.start()
        ends += live.feed(agent, signal, rate_hz)
        peak, _ = live.memory(agent)
        for process in processes[1:]:
            process.kill()
        if processes:
            processes[0].join(5)
            if processes[0].exitcode != 0:
                raise SystemExit("The PLC did not get each part's verdict.")
    noted = json.loads((folder / "out").read_text())
    goals = [noted["pin"], *((noted["register"], times.get()) if processes else ())]
    delays = (np.percentile(1000 * (np.array(at) - ends), [50, 99]) for at in goals)
    cells = [f"{median:.1f} / {p99:.1f} ms" for median, p99 in delays]
    return [f"{rate_hz // 1000} kS/s", case, *cells, *[""] * (3 - len(cells)), peak]


def main(quick: bool) -> str:
    strokes, lines = 30 if quick else 300, []
    with tempfile.TemporaryDirectory() as name:
        model, good = live.real_crimps(Path(name))
        for rate_hz in RATES_HZ:
            folder = Path(name) / str(rate_hz)
            measure(folder, model, good[-EARLIER_STROKES:], rate_hz, OFF)
            for case in (OFF, POLLED, ABUSED):
                lines.append(measure(folder, model, list(islice(cycle(good), strokes)), rate_hz, case))
    header = ["sample rate", "Modbus", "to the pin", "to the register", "to the PLC", "peak resident memory"]
    return table(header, lines) + (
        f"\n\nThe median and p99 from a stroke's end, over {strokes} strokes played as for `latency`. "
        "The PLC is a process on libmodbus, which announces each part and reads all registers every "
        f"{1000 * POLL_S:.0f} ms. Its time includes the wait for its next poll. The abuse is all of these at "
        "once, from an unlisted address: four clients that flood requests, one that floods and never reads, "
        "one that sends malformed requests, and two that connect again and again with garbage. There is no "
        "broker or screen, which would share some of the memory that Modbus takes."
    )


if __name__ == "__main__":
    publish(main)

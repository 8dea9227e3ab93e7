"""`crimpwatch-plant serve` under a large plant's load, on a backlog, and on a large record."""

import argparse
import json
import re
import statistics
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from benchmarks.figures import publish, table
from benchmarks.watching import cpu_seconds
from crimpwatch_plant.record.messages import Arrival
from crimpwatch_shared.mqtt.link import Link
from tests.support.large_record import (
    CRIMPS_A_SECOND,
    PRESSES,
    PRESSES_AN_ORDER,
    add_machine,
    fill,
    production,
)
from tests.support.made_messages import MadePress
from tests.support.mosquitto import wait_until
from tests.support.plant import Plant
from tests.support.postgresql import PostgreSQL

REFRESH_S = 2
"""As the page does."""
LEADS_AN_ORDER = 10_000
VERDICTS_A_LEAD = 20
"""So a tenth as many verdicts again have a part."""


class Hall:
    """Publishes for all presses over one connection, as fast as it is told to."""

    def __init__(self, plant: Plant) -> None:
        self._link, self._sent = Link(plant.settings("hall"), "hall"), 0
        presses = [
            MadePress(f"live-{n}", time=time.time(), step_s=1 / CRIMPS_A_SECOND) for n in range(PRESSES)
        ]
        self.presses = [(press, production(press, seed)) for seed, press in enumerate(presses)]
        self.verdicts = 0

    def send(self, messages: list[Arrival]) -> None:
        for message in messages:
            self._link.publish(message.topic, message.payload.decode())
            self._sent += 1
            while self._sent - len(self._link.answers) >= self._link.window:
                self._link.poll(1)

    def crimp(self, *, status: bool = False) -> None:
        """At the next press. A status is padded with jobs' names, to the size of a real one."""
        press, crimps = self.presses[self.verdicts % PRESSES]
        self.verdicts += 1
        self.send(next(crimps) + ([press.status(jobs=[f"job-{n}" for n in range(100)])] if status else []))

    @property
    def produced(self) -> int:
        """The verdicts that are no teach-in's."""
        return sum(press.seq - min(press.seq, 5) for press, _ in self.presses)

    def flush(self) -> None:
        while len(self._link.answers) < self._sent:
            self._link.poll(1)


def fetch(url: str) -> tuple[float, bytes]:
    began = time.perf_counter()
    with urllib.request.urlopen(url, timeout=600) as answer:
        body = answer.read()
    return time.perf_counter() - began, body


def peak_megabytes(plant: Plant) -> float:
    status = Path(f"/proc/{plant.recorder.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def await_stored(plant: Plant, hall: Hall) -> None:
    """The broker delivers in order, so all is stored once the last verdict is."""
    press, _ = hall.presses[(hall.verdicts - 1) % PRESSES]
    last = f"SELECT 1 FROM messages WHERE id = '{press.journal}-{press.seq}'"
    wait_until(lambda: time.sleep(0.1) or plant.sql(last), 600)


def steady(plant: Plant, hall: Hall, seconds: int) -> dict[str, str]:
    url, rate = plant.page_url(), PRESSES * CRIMPS_A_SECOND
    fetch(f"{url}api/overview")
    began, cpu = time.monotonic(), cpu_seconds(plant.recorder.pid)
    for turn in range(seconds * rate):
        time.sleep(max(0, began + turn / rate - time.monotonic()))
        hall.crimp(status=turn % rate < PRESSES)
        if turn % (REFRESH_S * rate) == 0:
            fetch(f"{url}api/overview")
    hall.flush()
    await_stored(plant, hall)
    took = time.monotonic() - began
    return {
        "verdicts a second, as achieved": f"{seconds * rate / took:.0f}",
        "`serve` then takes, of one core": f"{(cpu_seconds(plant.recorder.pid) - cpu) / took:.0%}",
        "its memory at most": f"{peak_megabytes(plant):.0f} MB",
    }


def backlog(plant: Plant, hall: Hall, count: int) -> dict[str, str]:
    plant.kill_recorder()
    for _ in range(count):
        hall.crimp()
    hall.flush()
    plant.start_recorder("--listen", "127.0.0.1:0").page_url()  # after which it connects
    began, cpu = time.monotonic(), cpu_seconds(plant.recorder.pid)
    await_stored(plant, hall)
    return {
        f"a backlog of {count:,}, in verdicts a second": f"{count / (time.monotonic() - began):,.0f}",
        "and in a second of its core time": f"{count / (cpu_seconds(plant.recorder.pid) - cpu):,.0f}",
        "its memory at most, with that": f"{peak_megabytes(plant):.0f} MB",
    }


def answers(plant: Plant, order: str, order_of_leads: str, part: str) -> dict[str, str]:
    url, found = plant.page_url(), {}
    paths = {
        "the page": "overview",
        "a part's report": f"report.html?part={part}",
        f"the report of an order of {LEADS_AN_ORDER:,} leads": f"report.html?order={order_of_leads}",
        "an order's report": f"report.html?order={order}",
    }
    for name, path in paths.items():
        seconds, bodies = zip(*(fetch(f"{url}api/{path}") for _ in range(5)), strict=True)
        found[f"{name}: first, median"] = f"{seconds[0]:.2f} s, {statistics.median(seconds):.2f} s"
        if path == "overview" and len(json.loads(bodies[0])["presses"]) < PRESSES:
            raise SystemExit("The page lacks presses.")
    crimps = len(fetch(f"{url}api/report.csv?order={order}")[1].splitlines()) - 1
    return found | {"crimps of that order": f"{crimps:,}"}


def measure(directory: Path, database: str | None, size: int, seconds: int, waiting: int) -> dict[str, str]:
    with Plant(directory, ["hall"], database=database) as plant:
        with (plant.etc / "acl").open("a") as rules:
            rules.write("user hall\ntopic write crimpwatch/#\n")
        plant.broker.restart()
        stored, order = fill(plant.database, size)
        leads = max(size // VERDICTS_A_LEAD, LEADS_AN_ORDER)
        of_leads = add_machine(plant.database, leads, LEADS_AN_ORDER)
        plant.start_recorder("--listen", "127.0.0.1:0").await_recorder()
        found = {"verdicts in the record": f"{stored:,}", "and more that have a part": f"{2 * leads:,}"}
        found |= answers(plant, order, *of_leads)
        hall = Hall(plant)
        found |= steady(plant, hall, seconds) | backlog(plant, hall, waiting)
        live = "SELECT sum(crimps) FROM activity WHERE station LIKE 'live-%'"
        if plant.sql("SELECT * FROM gaps") or plant.sql(live) != [(hall.produced,)]:
            raise SystemExit("Verdicts were lost, or counted twice.")
        return found


def main(quick: bool, verdicts: int | None = None, only: str | None = None) -> str:
    size = verdicts or (50_000 if quick else 10_000_000)
    seconds, waiting = (5, 10_000) if quick else (20, 100_000)
    columns = {}
    for name in ("SQLite", "PostgreSQL"):
        if only in (None, name.lower()):
            with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
                url = stack.enter_context(PostgreSQL()).new_database() if name == "PostgreSQL" else None
                columns[name] = measure(Path(directory), url, size, seconds, waiting)
    rows = [[row, *(column[row] for column in columns.values())] for row in next(iter(columns.values()))]
    return table(["", *columns], rows) + (
        f"\n\nMade-up messages of {PRESSES} presses at {CRIMPS_A_SECOND} crimps a second: 1% rejects, "
        f"curves of those and of 5% of the rest, and orders that {PRESSES_AN_ORDER} presses share. The "
        "record is filled with one press's history, copied in SQL for the others. The leads are of one "
        "more machine, which gives the same ids in each order. On top of all that the presses "
        f"publish for {seconds} s, each with a status a second, over TLS to the Mosquitto of `deploy/`, "
        "with one page open. The broker, the database and the sender share this machine; only the core "
        "time of `serve` itself is counted."
    )


if __name__ == "__main__":
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--verdicts", type=int, help="in the record; 10 million take about 10 GB of disk")
    options.add_argument("--only", choices=["sqlite", "postgresql"])
    publish(main, options)

"""A simulated cut-strip-crimp machine makes 5,000 leads through Modbus, and is compared with the report."""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.figures import publish, table
from tests.support.automatic import JOBS, MOMENTS, RATE_HZ, Machine
from tests.support.plant import Plant

DEFECTS = ("no_wire", "insulation", "missing_strand", "deformed", "too_shallow")


def main(quick: bool) -> str:
    leads, order_leads, troubles = (200, 100, 4) if quick else (5000, 250, 40)
    with tempfile.TemporaryDirectory() as folder, Plant(Path(folder), Machine.NAMES) as plant:
        plant.start_recorder().await_recorder()
        with Machine(plant, [sys.executable, "-m", "crimpwatch_edge"], seed=1) as machine:
            start = time.monotonic()
            faults = {"defects": DEFECTS, "defect_share": 0.02, "missed_share": 0.004}
            machine.run(leads, order_leads=order_leads, **faults, drops=2 * troubles, kills=troubles)
            minutes = (time.monotonic() - start) / 60
            reported = {order: report["leads"] for order, report in machine.reports().items()}
    differing = [order for order, good in machine.good.items() if reported[order]["good"] != good]
    faults = sum((Counter(each["not_good"]) for each in reported.values()), Counter())
    lines = [
        ("bad or unjudged ends that the PLC took for good", len(machine.taken_wrongly)),
        ("good leads, by the PLC", f"{machine.good.total():,}"),
        ("good leads, by the reports", f"{sum(each['good'] for each in reported.values()):,}"),
        ("orders whose two counts differ", f"{len(differing)} of {len(reported)}"),
        *((f"leads that the reports list as `{fault}`", count) for fault, count in faults.most_common()),
        *((name, f"{count:,}") for name, count in sorted(machine.tally.items())),
    ]
    markdown = table(["", "count"], lines) + (
        f"\n\n**Simulated** crimps, so this shows the handshake and no accuracy. The PLC speaks through "
        f"libmodbus to two agents with `hold_on_reject = false`, each fed {RATE_HZ // 1000} kS/s by the "
        f"clock. It makes three leads a second, and took {minutes:.0f} minutes with its stops. Each order "
        f"changes to another of {JOBS} jobs. The defects are gross ones of: {', '.join(DEFECTS)}. "
        f"Connections are dropped, and agents killed by SIGKILL, at each of these moments: "
        f"{', '.join(MOMENTS)}. The reports are `crimpwatch-plant report --order`, of a record that was fed "
        "through Mosquitto."
    )
    if machine.taken_wrongly or differing:
        raise SystemExit(
            f"{markdown}\n\nTaken for good: {machine.taken_wrongly}. Counts differ: {differing}."
        )
    return markdown


if __name__ == "__main__":
    publish(main)

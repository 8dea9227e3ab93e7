"""A PLC, two agents, a broker and the plant's record together. benchmarks/machine.py runs 5,000 leads."""

import json

from tests.support import patient_agent
from tests.support.automatic import Machine
from tests.support.plant import Plant


def test_a_troubled_machine_takes_no_bad_end_for_good_and_counts_as_the_report_does(tmp_path):
    with Plant(tmp_path, Machine.NAMES) as plant:
        plant.start_recorder().await_recorder()
        with Machine(plant, patient_agent.COMMAND) as machine:
            faults = {"defects": ("no_wire", "too_shallow"), "defect_share": 0.08, "missed_share": 0.02}
            machine.run(80, order_leads=40, **faults, drops=4, kills=4)
            reports = machine.reports()
        found = json.loads(plant.run("report", "--part", "L000001", "--json").stdout)["leads"]
    assert not machine.taken_wrongly
    assert {order: report["leads"]["good"] for order, report in reports.items()} == machine.good
    assert min(machine.good.values()) > 10
    for trouble in ("defects at end-1", "defects at end-2", "missed strokes", "killed agents"):
        assert machine.tally[trouble]
    (lead,) = found["listed"]
    assert (lead["good"], {end["station"] for end in lead["ends"]}) == (False, set(Machine.NAMES))

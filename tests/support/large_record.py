"""A record of many presses, made quickly: one press's history is stored, and copied in SQL for the others."""

import random
import time
from itertools import count, islice

from crimpwatch_plant.record import tables
from crimpwatch_plant.record.database import chunks
from crimpwatch_plant.record.opening import open_record
from crimpwatch_plant.record.store import store
from tests.support.made_messages import MadePress

PRESSES, CRIMPS_A_SECOND = 200, 3
BATCH, PRESSES_AN_ORDER = 2000, 10
REJECT_SHARE, CURVE_SHARE = 0.01, 0.05
COPIED = (
    "messages",
    "curves",
    "sequences",
    "origins",
    "tags",
    "subgroups",
    "activity",
    "events",
    "marks",
    "unpassed",
    "stations",
    "vouches",
)


def production(press, seed=0):
    """Yields the messages of one crimp after another, in batches that each have their job and teach-in."""
    chance = random.Random(seed)
    for batch in count():
        press.job, press.setup = f"job-{batch % 20}", batch + 1
        press.context = {"order": f"order-000-{batch}", "wire_lot": f"W-{batch // 4}", "operator": "ann"}
        for _ in range(4):
            yield [press.verdict("teach"), press.curve()]
        confirm = {"crimp_height_mm": 1.25, "pull_force_n": 92.0, "user": "ann"}
        yield [
            press.verdict("teach"),
            press.settings(),
            press.event("taught"),
            press.event("confirm", **confirm),
        ]
        for _ in range(BATCH - 5):
            if chance.random() < REJECT_SHARE:
                reject = [press.verdict("nok"), press.curve(0.9)]
                yield [*reject, press.event("acknowledge", seqs=[press.seq], word="scrap", user="ann")]
            else:
                passed = [press.verdict(peak=round(chance.gauss(0, 1), 2), work=round(chance.gauss(0, 1), 2))]
                yield passed + ([press.curve(drawn=False)] if chance.random() < CURVE_SHARE else [])


def fill(address, verdicts):
    """Returns how many verdicts it stored, and an order. Their times end now."""
    each = verdicts // PRESSES
    first = MadePress("press-000", time=time.time() - each / CRIMPS_A_SECOND, step_s=1 / CRIMPS_A_SECOND)
    with open_record(address, create=True) as record:
        for crimps in chunks(islice(production(first), each)):
            store(record, [message for crimp in crimps for message in crimp])
        store(record, [first.status()])
        with record.writing() as connection:
            for name in COPIED:
                connection.exec_driver_sql(f"CREATE TEMPORARY TABLE first_{name} AS SELECT * FROM {name}")
        for number in range(1, PRESSES):
            with record.writing() as connection:  # the same connection, which has the temporary tables
                for name in COPIED:
                    connection.exec_driver_sql(_copy(tables.metadata.tables[name], first, number))
        with record.writing() as connection:
            if not record.path:
                connection.exec_driver_sql("ANALYZE")  # as its autovacuum would have done by now
    return each * PRESSES, f"order-000-{each // BATCH // 2}"


def add_machine(address, leads, leads_an_order):
    """Two more presses, whose PLC counts from 1 in each order. Returns an order and a part."""
    chance, began = random.Random(0), time.time() - leads / CRIMPS_A_SECOND
    presses = [MadePress(f"machine-{end}", time=began, step_s=1 / CRIMPS_A_SECOND, job=end) for end in "ab"]

    def ends():
        for number in range(leads):
            order, part = divmod(number, leads_an_order)
            for press in presses:
                press.context = {"order": f"leads-{order}"}
                yield press.verdict("nok" if chance.random() < REJECT_SHARE else "ok", part=f"L-{part + 1}")

    with open_record(address, create=True) as record:
        for some in chunks(ends()):
            store(record, some)
        store(record, [press.status() for press in presses])
        with record.writing() as connection:
            if not record.path:
                connection.exec_driver_sql("ANALYZE")
    return f"leads-{leads // leads_an_order // 2}", f"L-{leads_an_order // 2}"


def _copy(table, first, number):
    press = MadePress(f"press-{number:03}")
    names = {first.journal: press.journal, first.station: press.station}
    names["order-000"] = f"order-{number // PRESSES_AN_ORDER:03}"

    def renamed(column):
        if column.name == "origin" or column is tables.origins.c.id:
            return f"'p{number:03}' || substr({column.name}, 5)"  # no hash begins with a p
        expression = f'"{column.name}"'
        if column.name in ("id", "station", "journal", "payload", "context", "value", "status"):
            for old, new in names.items():
                expression = f"replace({expression}, '{old}', '{new}')"
        return expression

    return f"INSERT INTO {table.name} SELECT {', '.join(map(renamed, table.columns))} FROM first_{table.name}"

#!/usr/bin/env python3
"""Keeps every station's verdicts and events in one SQLite file, each once. Needs only paho-mqtt.

Nothing is missed, because the broker keeps this client's session while it is away, and a message is
acknowledged only once it is on disk. The password is taken from CRIMPWATCH_MQTT_PASSWORD.
"""

import argparse
import json
import logging
import os
import signal
import sqlite3
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

BATCH = 200
NEVER_EXPIRES = 0xFFFFFFFF
GAP_CHECK_S = 5
TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS messages (
        id TEXT PRIMARY KEY, topic TEXT, station TEXT, journal TEXT, seq INTEGER, payload TEXT);
    CREATE INDEX IF NOT EXISTS by_seq ON messages (journal, seq);
    CREATE TABLE IF NOT EXISTS conflicts (id TEXT, payload TEXT);
    CREATE TABLE IF NOT EXISTS gaps (
        station TEXT, journal TEXT, first_seq INTEGER, UNIQUE (journal, first_seq));
"""

log = logging.getLogger("subscriber")


def store(db: sqlite3.Connection, message: MQTTMessage) -> None:
    _, station, topic = message.topic.split("/")
    payload = message.payload.decode()
    fields = json.loads(payload)
    name, journal = str(fields["id"]), str(fields["journal"])
    seq = int(fields["seq"]) if topic == "verdict" else None
    if known := db.execute("SELECT payload FROM messages WHERE id = ?", (name,)).fetchone():
        if json.loads(known[0]) != fields:
            log.error("%r came again with other content. Was a journal copied or restored?", name)
            db.execute("INSERT INTO conflicts VALUES (?, ?)", (name, payload))
        return
    db.execute(
        "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?)", (name, topic, station, journal, seq, payload)
    )
    if seq is not None:
        update_gaps(db, station, journal, seq)


def update_gaps(db: sqlite3.Connection, station: str, journal: str, seq: int) -> None:
    """`gaps` has a row for each run of missing verdicts between two that have come."""
    db.execute("DELETE FROM gaps WHERE journal = ? AND first_seq = ?", (journal, seq))
    before, after = db.execute(
        "SELECT (SELECT max(seq) FROM messages WHERE journal = :journal AND seq < :seq), "
        "(SELECT min(seq) FROM messages WHERE journal = :journal AND seq > :seq)",
        {"journal": journal, "seq": seq},
    ).fetchone()
    for low, high in ((before, seq), (seq, after)):
        if low and high and high > low + 1:
            db.execute("INSERT OR IGNORE INTO gaps VALUES (?, ?, ?)", (station, journal, low + 1))


def report_gaps(db: sqlite3.Connection, client: Client, reported: set[tuple[str, int]], ask: bool) -> None:
    """A broker that crashes loses what it had acknowledged but not saved. The station still has it."""
    asked = set()
    for station, journal, first in db.execute("SELECT * FROM gaps ORDER BY first_seq").fetchall():
        if (journal, first) in reported:
            continue
        reported.add((journal, first))
        log.warning(
            "verdicts of %r are missing. There, run: crimpwatch-edge resend --from-seq %d", station, first
        )
        if ask and station not in asked:
            asked.add(station)
            expires = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
            command = {"id": uuid.uuid4().hex, "expires": expires, "action": "resend", "from_seq": first}
            client.publish(f"crimpwatch/{station}/command", json.dumps(command), qos=1)


def subscribe(client: Client, _data: object, _flags: object, reason: ReasonCode, _offer: object) -> None:
    if reason.is_failure:
        log.error("the broker refused the connection: %s", reason)
    else:
        client.subscribe([("crimpwatch/+/verdict", 1), ("crimpwatch/+/event", 1)])


def record(db: sqlite3.Connection, client: Client, ask: bool) -> None:
    """Until the connection is lost. What was not acknowledged by then, the broker sends again."""
    arrived: list[MQTTMessage] = []
    client.on_message = lambda _client, _data, message: arrived.append(message)
    reported: set[tuple[str, int]] = set()
    check_at = time.monotonic() + GAP_CHECK_S
    while True:
        count = len(arrived)
        if client.loop(0 if arrived else 1):
            return
        if count == len(arrived) or len(arrived) >= BATCH:
            with db:
                for message in arrived:
                    try:
                        store(db, message)
                    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
                        log.warning(
                            "skipped a message on %r that is not crimpwatch's: %r", message.topic, error
                        )
            for message in arrived:
                client.ack(message.mid, message.qos)
            arrived.clear()
            if time.monotonic() > check_at:
                report_gaps(db, client, reported, ask)
                check_at = time.monotonic() + GAP_CHECK_S


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", help="the SQLite file to fill")
    parser.add_argument("--host", default="localhost")
    parser.add_argument("--port", type=int, help="8883 with --ca-file, else 1883")
    parser.add_argument("--ca-file", help="use TLS, and trust this authority")
    parser.add_argument("--username")
    parser.add_argument(
        "--client-id", default="crimpwatch-recorder", help="names the session: one a database"
    )
    parser.add_argument("--ask-again", action="store_true", help="on a gap, send the station `resend`")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())

    client = Client(CallbackAPIVersion.VERSION2, args.client_id, protocol=MQTTv5, manual_ack=True)
    try:
        if args.username:
            client.username_pw_set(args.username, os.environ.get("CRIMPWATCH_MQTT_PASSWORD"))
    except UnicodeError:
        parser.error("--username or CRIMPWATCH_MQTT_PASSWORD is not UTF-8 text. Set it again, in UTF-8.")
    client.on_connect = subscribe
    client.on_subscribe = lambda _client, _data, _mid, reasons, _props: log.info("subscribed: %s", reasons[0])
    session = Properties(PacketTypes.CONNECT)
    session.SessionExpiryInterval = NEVER_EXPIRES
    session.ReceiveMaximum = BATCH
    try:
        if args.ca_file:
            client.tls_set(args.ca_file)
        db = sqlite3.connect(args.database)
        db.executescript(TABLES)
    except (OSError, sqlite3.Error) as error:
        parser.error(f"cannot use the database or --ca-file: {error}")

    port = args.port or (8883 if args.ca_file else 1883)
    while True:
        try:
            client.connect(args.host, port, clean_start=False, properties=session)
            record(db, client, args.ask_again)
        except OSError as error:
            log.warning("no connection to %s:%d: %s", args.host, port, error)
        except ValueError as error:
            parser.error(f"cannot connect: {error} Check --host, --port and --client-id.")
        except sqlite3.Error as error:
            # What was not stored was not acknowledged either, so it comes again.
            log.error("%s cannot be written, and will be tried again: %s", args.database, error)
        time.sleep(1)


if __name__ == "__main__":
    main()

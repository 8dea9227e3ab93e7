"""The Mosquitto of deploy/, with `crimpwatch-plant serve` and agents as real processes."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from sqlalchemy import text

from crimpwatch_plant.record.database import Database
from crimpwatch_shared.mqtt.settings import PASSWORD_VARIABLE, BrokerSettings
from tests.support.mosquitto import Mosquitto, program, wait_until

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
FORMAT_1 = Path(__file__).resolve().parents[1] / "plant" / "record-format-1.sql"
MODEL = DEPLOY.parent / "models" / "demo.onnx"
PLANT = Path(sys.executable).with_name("crimpwatch-plant")
PASSWORD = "for-tests-only"
RATE_HZ = 2000


def certify(directory, file, name):
    program("openssl")
    directory.mkdir(exist_ok=True)
    subprocess.run(
        [DEPLOY / "mosquitto/certificate.sh", file, name], cwd=directory, check=True, capture_output=True
    )


def start_agent(state, *flags, **popen):
    """`crimpwatch-edge run` on a stream that the caller writes to its stdin."""
    agent = Path(sys.executable).with_name("crimpwatch-edge")
    command = [agent, "run", "--source", "raw:-", "--rate", str(RATE_HZ), "--state", state, *flags]
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, env=_environment(), **popen)


def resources(process):
    """Resident megabytes and open files."""
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGESIZE") / 1e6, len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


def rows(database, sql):
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def old_record(path, dump=FORMAT_1):
    """By default, a record that release 0.1.0's agents and subscriber wrote."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(dump.read_text("utf-8"))
    return path


def _environment():
    return os.environ | {PASSWORD_VARIABLE: PASSWORD}


class Plant:
    """The broker's config is deploy/'s own, with other paths and a loopback port."""

    def __init__(self, directory, stations=("press",), edit=lambda config: config, database=None):
        self.directory = directory
        self.etc = etc = directory / "etc"
        certify(etc, "broker", "127.0.0.1")
        users = [*stations, "recorder", "supervisor"]
        (etc / "passwords").write_text("".join(f"{user}:{PASSWORD}\n" for user in users))
        subprocess.run(
            [program("mosquitto_passwd"), "-U", etc / "passwords"], check=True, capture_output=True
        )
        (etc / "acl").write_text((DEPLOY / "mosquitto/acl").read_text())
        (etc / "password").write_text(PASSWORD)
        config = (DEPLOY / "mosquitto/crimpwatch.conf").read_text()
        self.broker = Mosquitto(
            directory,
            edit(config.replace("/etc/mosquitto/crimpwatch", str(etc)).replace("listener 8883", "")),
        )
        self.url = f"mqtts://127.0.0.1:{self.broker.port}"
        self.database = database or directory / "record.sqlite"
        self.recorder_log = directory / "recorder.log"
        self.recorder = None

    def settings(self, station="press", **changes):
        fields = {"username": station, "password_file": self.etc / "password", "ca_file": self.etc / "ca.crt"}
        return BrokerSettings(self.url, **fields | changes)

    def agent_flags(self, more_config=""):
        config = self.directory / "edge.toml"
        config.write_text(
            f'station = "press"\n[broker]\nurl = "{self.url}"\nusername = "press"\n'
            f'ca_file = "{self.etc}/ca.crt"\n{more_config}'
        )
        return "--config", config

    def start_recorder(self, *flags, username="recorder"):
        login = ["--broker", self.url, "--ca-file", self.etc / "ca.crt", "--username", username]
        command = [PLANT, "serve", *login, "--database", self.database, *flags]
        with self.recorder_log.open("w") as log:
            self.recorder = subprocess.Popen(command, stderr=log, env=_environment())
        return self

    def await_recorder(self):
        wait_until(lambda: "subscribed" in self.recorder_log.read_text())
        return self

    def page_url(self):
        return wait_until(lambda: re.search(r"page at (\S+)", self.recorder_log.read_text()))[1]

    def kill_recorder(self):
        if self.recorder:
            self.recorder.kill()
            self.recorder.wait()
            self.recorder = None

    def run(self, command, *words):
        """Another command of `crimpwatch-plant`, on the record."""
        line = [PLANT, command, *words, "--database", self.database]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    def sql(self, statement):
        with closing(Database(self.database)) as database, database.reading() as connection:
            return [tuple(row) for row in connection.execute(text(statement))]

    def count(self, topic="verdict"):
        return self.sql(f"SELECT count(*) FROM messages WHERE topic = '{topic}'")[0][0]

    def recorded(self, topic="verdict"):
        """From SQLite, in the order of arrival."""
        found = self.sql(f"SELECT payload FROM messages WHERE topic = '{topic}' ORDER BY rowid")
        return [json.loads(payload) for (payload,) in found]

    def __enter__(self):
        self.broker.start()
        return self

    def __exit__(self, *_):
        self.kill_recorder()
        self.broker.stop()

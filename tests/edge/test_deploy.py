import re
import ssl
import subprocess
import sys
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from crimpwatch_edge import presses
from crimpwatch_edge.journal import Journal
from crimpwatch_edge.mqtt import publisher
from crimpwatch_edge.mqtt.publisher import Publisher
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.mqtt.link import BrokerError, check_broker
from crimpwatch_shared.mqtt.settings import BrokerSettings
from tests.support.journals import fill
from tests.support.mosquitto import Subscriber, program, wait_until
from tests.support.plant import DEPLOY, PASSWORD, Plant, certify


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "LAST_BACKOFF_S", 0.25)
    with Journal(tmp_path, "press", outbox=True) as journal:
        yield journal


@pytest.fixture
def plant(tmp_path):
    with Plant(tmp_path, ["press", "other"]) as plant:
        yield plant


def publishing(settings, journal):
    def resend(command):
        return journal.resend(command.from_seq) if command.action == "resend" else Future()

    return closing(Publisher(settings, journal, lambda: {"state": "ready"}, resend))


def seqs(plant):
    return [message["seq"] for message in plant.recorded()]


def test_an_untrusted_certificate_is_named_and_loses_nothing(plant, journal, tmp_path):
    plant.start_recorder().await_recorder()
    certify(tmp_path / "stranger", "x", "x")
    fill(journal, 5)
    for ca_file in (None, tmp_path / "stranger/ca.crt"):
        with publishing(plant.settings(ca_file=ca_file), journal) as sender:
            assert "certificate is not trusted" in wait_until(lambda: sender.state.problem)
    with publishing(plant.settings(), journal):
        wait_until(lambda: seqs(plant) == [1, 2, 3, 4, 5])


@pytest.fixture
def as_strict_as_python_3_13(monkeypatch):
    usual = ssl.create_default_context

    def strict(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


def test_the_scripts_certificates_pass_the_strict_checks(plant, as_strict_as_python_3_13):
    check_broker(plant.settings())


def test_a_stock_authority_is_named_and_the_manual_mends_it(plant, as_strict_as_python_3_13):
    stock = "openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=plant"
    subprocess.run(stock.split(), cwd=plant.etc, check=True, capture_output=True)
    with pytest.raises(subprocess.CalledProcessError) as warned:
        certify(plant.etc, "broker", "127.0.0.1")
    assert b"Your own authority" in warned.value.stderr
    plant.broker.restart()
    with pytest.raises(BrokerError, match=r"key usage.*Your own authority"):
        check_broker(plant.settings())

    manual = (DEPLOY.parent / "docs/broker.md").read_text("utf-8")
    commands = re.search(r"### Your own authority.*?```sh(.*?)```", manual, re.S)[1]
    subprocess.run(["sh", "-ec", commands], cwd=plant.etc, check=True)
    check_broker(plant.settings(ca_file=plant.etc / "new-ca.crt"))


def test_a_certificate_for_another_host_is_not_trusted(plant):
    certify(plant.etc, "broker", "elsewhere.example")
    plant.broker.restart()
    with pytest.raises(BrokerError, match=r"not trusted.*mismatch"):
        check_broker(plant.settings())


def test_no_one_gets_in_without_tls_or_a_login(plant):
    with pytest.raises(BrokerError, match="mqtts://"):
        check_broker(BrokerSettings(plant.broker.url))
    with pytest.raises(BrokerError, match="refused the login"):
        check_broker(BrokerSettings(plant.url, ca_file=plant.etc / "ca.crt"))


def test_a_station_cannot_speak_for_another(plant, journal):
    fill(journal, 1)
    with publishing(plant.settings("other"), journal) as sender:
        wait_until(lambda: "verdict topic: Not authorized" in (sender.state.problem or ""))
    assert journal.usage.backlog == 1


def test_only_its_station_reads_a_command_which_may_hold_a_pin(plant):
    logins, ca_file = ("press", "other", "recorder", "supervisor"), plant.etc / "ca.crt"
    with ExitStack() as clients:
        seen = {
            name: clients.enter_context(
                Subscriber(plant.broker.port, login=(name, PASSWORD), ca_file=ca_file)
            )
            for name in logins
        }
        seen["supervisor"].client.publish("crimpwatch/press/command", "{}", qos=1)
        seen["press"].wait_for("command", 1)
        seen["supervisor"].client.publish("crimpwatch/other/command", "[]", qos=1)
        seen["press"].client.publish("crimpwatch/press/curve", "{}", qos=1)
        for name in ("recorder", "supervisor"):
            assert (seen[name].wait_for("curve", 1), seen[name].on("command")) == ([{}], [])
        assert seen["other"].wait_for("command", 1) == [[]]


def test_a_station_can_be_known_by_its_certificate(tmp_path, journal):
    def uncomment(config):
        return config.replace("#require_", "require_").replace("#use_", "use_")

    with Plant(tmp_path, edit=uncomment) as plant:
        certify(plant.etc, "press", "press")
        files = {"ca_file": plant.etc / "ca.crt", "cert_file": plant.etc / "press.crt"}
        with pytest.raises(BrokerError, match="client certificate"):
            check_broker(plant.settings())
        for key, complaint in (("broker.key", "cannot be used"), ("lost.key", "No such file")):
            with pytest.raises(InputError, match=f"{key}: {complaint}"):
                publishing(BrokerSettings(plant.url, **files, key_file=plant.etc / key), journal)
        fill(journal, 1)
        with publishing(
            BrokerSettings(plant.url, **files, key_file=plant.etc / "press.key"), journal
        ) as sender:
            assert sender.drain(60)


def test_the_authoritys_key_is_not_replaced_when_its_certificate_was_moved_away(tmp_path):
    certify(tmp_path, "broker", "localhost")
    key = (tmp_path / "ca.key").read_bytes()
    (tmp_path / "ca.crt").unlink()
    command = [DEPLOY / "mosquitto/certificate.sh", "press", "press"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, (tmp_path / "ca.key").read_bytes()) == (2, key)
    assert "ca.crt is missing" in ended.stderr


@pytest.mark.parametrize("press", ["", "@left"])
def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path, press):
    for file in [*DEPLOY.glob("crimpwatch-edge*.service"), *DEPLOY.glob("*.service.d/*")]:
        copy = tmp_path / file.relative_to(DEPLOY)
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(file.read_text().replace("/opt/crimpwatch/bin", str(Path(sys.executable).parent)))
    unit = tmp_path / f"crimpwatch-edge{press}.service"

    def analyze(*words, **environment):
        command = [program("systemd-analyze"), *words, unit]
        return subprocess.run(command, capture_output=True, text=True, check=True, env=environment)

    assert "crimpwatch-edge" not in analyze("verify", "--man=no").stderr
    analyze("security", "--offline=true", "--threshold=26")
    read = [
        line.strip() for line in analyze("verify", "--man=no", SYSTEMD_LOG_LEVEL="debug").stdout.split("\n")
    ]

    def values(key):
        return [line.removeprefix(f"{key}: ") for line in read if line.startswith(f"{key}: ")]

    (command,) = values("Command Line")
    assert command.replace('"', "").endswith(f" run --config /etc/crimpwatch/edge{press}.toml")
    assert values("StateDirectory") == [f"crimpwatch{press}"]
    assert values("WorkingDirectory") == [f"{presses.STATE}{press}"]
    assert values("CapabilityBoundingSet") == values("AmbientCapabilities") == ["cap_net_bind_service"]
    assert (values("PrivateTmp"), values("LimitCORE")) == (["no"], ["1"])


def test_systemd_accepts_the_kiosk_s_unit(tmp_path):
    unit = tmp_path / "crimpwatch-kiosk.service"
    unit.write_text(re.sub("/usr/bin/cage", "/bin/true", (DEPLOY / unit.name).read_text()))
    verified = subprocess.run(
        [program("systemd-analyze"), "verify", "--man=no", unit], capture_output=True, text=True, check=True
    )
    assert unit.name not in verified.stderr


def test_shellcheck_accepts_the_scripts():
    subprocess.run([program("shellcheck"), *DEPLOY.rglob("*.sh")], check=True)

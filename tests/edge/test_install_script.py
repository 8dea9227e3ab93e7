"""install.sh under a root of its own, with stand-ins for all that would change this computer."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "deploy" / "install.sh"
NOTED = "apt-get", "apt-cache", "useradd", "usermod", "install", "ln", "systemctl", "systemd-tmpfiles", "pip"


def upgrade(root, config, *programs, options=(), had_kiosk=False, presses=()):
    """The script's result, and the commands that it gave. With no config, it is a first install."""

    def program(path, body):
        (root / path).write_text(f"#!/bin/sh\n{body}\n")
        (root / path).chmod(0o755)

    for folder in (
        "opt",
        "usr/bin",
        "etc/crimpwatch",
        "etc/tmpfiles.d",
        "run/systemd/system",
        "var/lib/crimpwatch",
    ):
        (root / folder).mkdir(parents=True)
    if config is not None:
        (root / "etc/crimpwatch/edge.toml").write_text(config)
    for name, text in dict(presses).items():
        (root / f"etc/crimpwatch/edge@{name}.toml").write_text(text)
        (root / f"var/lib/crimpwatch@{name}").mkdir()
    for name in *NOTED, *programs:
        program(f"usr/bin/{name}", f'echo "$0 $*" >>{root}/given')
    program(
        "usr/bin/systemctl",
        f'[ "$1" = is-enabled ] && exit {int(not had_kiosk)}; echo "$0 $*" >>{root}/given',
    )
    program("usr/bin/python", f'exec {sys.executable} "$@"')
    program("usr/bin/id", "echo 0")
    program("usr/bin/crimpwatch-edge", f'exec {sys.executable} -m crimpwatch_edge "$@"')
    program("usr/bin/python3", f'[ "$1" = -c ] || {{ mkdir -p "$4" && cp -r {root}/usr/bin "$4"; }}')
    script = re.sub(r"(?<=[ =>\n])/(?=(opt|etc|var|run|usr)/)", f"{root}/", SCRIPT.read_text())
    done = subprocess.run(
        ["bash", "-c", script, "install.sh", *options],
        env={"PATH": f"{root}/usr/bin:/usr/bin:/bin", "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        capture_output=True,
        text=True,
    )
    return done, (root / "given").read_text().replace(str(root), "")


@pytest.mark.parametrize("outputs", ["permit_pin = 23", "ready_pin = 22\npermit_pin = 2"])
def test_a_config_that_is_now_refused_leaves_the_running_agent_as_it_is(tmp_path, outputs):
    done, given = upgrade(tmp_path, f"[outputs]\n{outputs}\n")
    assert done.returncode == 2
    assert "permit_pin" in done.stderr and "nothing was replaced" in done.stderr
    assert "/opt/crimpwatch/" not in given and "systemctl" not in given
    assert list((tmp_path / "opt").iterdir()) == []


def test_an_accepted_config_is_upgraded_with_the_package_of_the_hats(tmp_path):
    done, given = upgrade(tmp_path, "[outputs]\nready_pin = 22\npermit_pin = 23\n", "daqhats_list_boards")
    assert done.returncode == 0, done.stderr
    assert "/opt/crimpwatch/bin/pip install --quiet daqhats" in given
    assert given.endswith("systemctl try-restart crimpwatch-edge\n")
    assert [path.name for path in (tmp_path / "opt").iterdir()] == ["crimpwatch"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('source = "mcc128:0"\n[outputs]\nready_pin = 16', "uses GPIO 16"),
        ('source = "mcc118:0"\n[outputs]\nready_pin = 12', "uses GPIO 12"),
        ('source = "serial:/dev/ttyACM0"', "does not tell its sample rate"),
        ('model = "edge.toml"', "not a crimpwatch model"),
        ('[screen]\nlisten = "8080"\ncert_file = "gone.pem"', "gone.pem"),
    ],
)
def test_so_does_one_that_the_agent_would_refuse_at_its_start(tmp_path, config, cause):
    done, given = upgrade(tmp_path, config)
    assert done.returncode == 2 and cause in done.stderr
    assert "/opt/crimpwatch/" not in given and "systemctl" not in given


def test_the_screen_s_password_may_be_in_the_service_s_own_environment(tmp_path):
    done, _ = upgrade(tmp_path, '[screen]\nlisten = "0.0.0.0:8080"')
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("config", "asked", "address"),
    [
        (None, {"options": ["--kiosk"]}, "http://127.0.0.1:8080/"),
        ('[screen]\nlisten = "0.0.0.0:8100"', {"options": ["--kiosk"]}, "http://localhost:8100/"),
        ('[screen]\nlisten = "[::1]:8200"', {"had_kiosk": True}, "http://[::1]:8200/"),
    ],
)
def test_the_kiosk_opens_the_screen_that_the_config_serves(tmp_path, config, asked, address):
    done, given = upgrade(tmp_path, config, **asked)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "etc/crimpwatch/kiosk.env").read_text() == f"SCREEN={address}\n"
    assert "cage chromium" in given and "systemctl enable crimpwatch-kiosk" in given


def test_a_kiosk_with_no_screen_to_show_replaces_nothing(tmp_path):
    done, given = upgrade(tmp_path, 'source = "sim"', options=["--kiosk"])
    assert done.returncode == 2 and "Set listen" in done.stderr
    assert "/opt/crimpwatch/" not in given and "systemctl" not in given


def test_no_kiosk_is_installed_unasked(tmp_path):
    done, given = upgrade(tmp_path, None)
    assert done.returncode == 0 and "kiosk" not in given and "cage" not in given


def press(port, pin):
    return f'source = "sim"\n[outputs]\nready_pin = {pin}\n[screen]\nlisten = "{port}"\n'


def test_each_new_press_gets_a_config_a_state_directory_and_a_port(tmp_path):
    done, given = upgrade(tmp_path, None, options=["--press", "left", "--kiosk", "--press", "right"])
    assert done.returncode == 0, done.stderr
    etc = tmp_path / "etc/crimpwatch"
    assert {path.name for path in etc.iterdir()} == {"edge@left.toml", "edge@right.toml", "kiosk.env"}
    assert (etc / "kiosk.env").read_text() == "SCREEN=http://127.0.0.1:8080/ http://127.0.0.1:8081/\n"
    for made in ("/var/lib/crimpwatch@right", "crimpwatch-edge@.service ", "instance.conf", "kiosk.sh"):
        assert made in given
    assert "doctor --press right" in done.stdout and "--now crimpwatch-edge@right" in done.stdout


def test_a_second_press_joins_the_one_that_is_there(tmp_path):
    done, _ = upgrade(tmp_path, press(8080, 22), options=["--press", "b"], had_kiosk=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "etc/crimpwatch/edge.toml").read_text() == press(8080, 22)
    assert "8080/ http://127.0.0.1:8081/" in (tmp_path / "etc/crimpwatch/kiosk.env").read_text()


def test_an_upgrade_restarts_every_press_and_makes_no_further_config(tmp_path):
    done, given = upgrade(tmp_path, None, presses={"a": press(8080, 22), "b": press(8081, 23)})
    assert done.returncode == 0, done.stderr
    assert given.endswith("systemctl try-restart crimpwatch-edge@a crimpwatch-edge@b\n")
    assert not (tmp_path / "etc/crimpwatch/edge.toml").exists()


@pytest.mark.parametrize(("second", "cause"), [(press(8081, 2), "edge@b.toml"), (press(8081, 22), "GPIO 22")])
def test_a_fault_in_any_press_s_config_replaces_nothing(tmp_path, second, cause):
    done, given = upgrade(tmp_path, None, presses={"a": press(8080, 22), "b": second})
    assert done.returncode == 2 and cause in done.stderr
    assert "/opt/crimpwatch/" not in given and "systemctl" not in given


@pytest.mark.parametrize("options", [["--press"], ["--press", "--kiosk"], ["--press", "a/b"], ["left"]])
def test_a_bad_option_does_nothing(tmp_path, options):
    (tmp_path / "given").touch()
    done, given = upgrade(tmp_path, None, options=options)
    assert (done.returncode, given) == (2, "") and "--press" in done.stderr

"""The configs of several presses on one computer, and the ways to name one."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from crimpwatch_edge import cli, presses
from crimpwatch_edge.presses import Press
from crimpwatch_shared.errors import InputError
from crimpwatch_shared.web.settings import PageSettings
from tests.support.mosquitto import free_port, program
from tests.support.rig import Rig, patient  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]
KIOSK = ROOT / "deploy/kiosk.sh"
LEFT, RIGHT = 'source = "mcc128:0@0"\n', 'source = "mcc118:0@1"\n'


def written(folder, **configs):
    """Each one's path. `edge` is that of the single service."""
    paths = [folder / ("edge.toml" if name == "edge" else f"edge@{name}.toml") for name in configs]
    for path, text in zip(paths, configs.values(), strict=True):
        path.write_text(text)
    return paths


def test_each_press_has_a_name_and_a_state_directory_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/crimpwatch")
    paths = written(
        tmp_path, edge='source = "sim"', left=LEFT, right=f'{RIGHT}station = "p2"\nstate = "/srv/p2"'
    )
    configs, host = [presses.load_with_others(path)[0] for path in paths], socket.gethostname()
    assert [(config.station_name, str(config.state_directory)) for config in configs] == [
        (host, "/var/lib/crimpwatch"),
        (f"{host}-left", "/var/lib/crimpwatch@left"),
        ("p2", "/srv/p2"),
    ]


@pytest.mark.parametrize(
    ("left", "right", "shared"),
    [
        (LEFT, 'source = "mcc128:1@0"', "HAT 0"),
        ('source = "serial:/dev/ttyACM0"', 'source = "serial:/dev/../dev/ttyACM0@9600"', "/dev/ttyACM0"),
        (f'{LEFT}station = "p"', f'{RIGHT}station = "p"', 'station = "p"'),
        (LEFT, f'{RIGHT}state = "/var/lib/crimpwatch@left"', 'state = "/var/lib/crimpwatch@left"'),
        (f"{LEFT}[outputs]\ngood_pin = 17", f"{RIGHT}[outputs]\ncycle_pin = 17", "GPIO 17"),
        (LEFT, f"{RIGHT}[outputs]\ngood_pin = 16", "GPIO 16"),
        (f'{LEFT}[screen]\nlisten = "8080"', f'{RIGHT}[screen]\nlisten = "localhost:8080"', "TCP 8080"),
        (f'{LEFT}[screen]\nlisten = "8080"', f'{RIGHT}[screen]\nlisten = "127.0.0.2:8080"', "TCP 8080"),
        (f'{LEFT}[modbus]\nlisten = "502"', f'{RIGHT}[modbus]\nlisten = "0.0.0.0:502"', "TCP 502"),
    ],
)
def test_two_that_share_something_are_both_refused_also_while_neither_runs(tmp_path, left, right, shared):
    for path in written(tmp_path, left=left, right=right):
        with pytest.raises(InputError, match=f"both use {shared}\\. Give each"):
            presses.load_with_others(path)


@pytest.mark.parametrize("command", [["run", "--config"], ["doctor", "--config"], ["config", "--check"]])
def test_beside_another_press_a_board_needs_its_address(tmp_path, command):
    single, _ = written(tmp_path, edge=f'source = "mcc128:0"\nstate = "{tmp_path}/state"', right=RIGHT)
    done = subprocess.run(
        [sys.executable, "-m", "crimpwatch_edge", *command, single], capture_output=True, text=True
    )
    assert done.returncode == 2 and "as in mcc128:0@0" in done.stderr


def test_two_copies_of_one_config_with_no_address_are_both_refused(tmp_path):
    for path in written(tmp_path, left='source = "mcc128:0"', right='source = "mcc128:0"'):
        with pytest.raises(InputError, match="as in mcc128:0@0"):
            presses.load_with_others(path)


def test_another_press_whose_state_is_a_loop_of_links_keeps_none_from_starting(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    left, _ = written(tmp_path, left=LEFT, right=f'{RIGHT}state = "loop"')
    assert presses.load_with_others(left)[0].source == "mcc128:0@0"


def test_the_manual_s_two_configs_go_together(tmp_path):
    left, right = re.findall(
        "^```toml\n(.*?)^```", (ROOT / "docs/two-presses.md").read_text("utf-8"), re.M | re.S
    )
    for path in written(tmp_path, left=left, right=right):
        assert [press.port for press in presses.load_with_others(path)[1]] == [8080, 8081]


def test_a_config_with_no_source_is_no_press(tmp_path):
    single, _ = written(tmp_path, edge='source = "mcc128:0"', right="")
    assert presses.load_with_others(single)[1] == []


@pytest.mark.parametrize("text", ["source =", 'source = "mcc128:0"', f'{RIGHT}[screen]\nlisten = "eighty"'])
def test_a_refused_config_does_not_keep_the_other_press_from_starting(tmp_path, caplog, text):
    left, _ = written(tmp_path, left=f'{LEFT}station = "p1"\n[screen]\nlisten = "8080"', right=text)
    assert presses.load_with_others(left)[1] == [Press("p1", 8080, own=True), Press("right")]
    assert "refused" in caplog.text


def test_the_command_line_reaches_the_press_that_it_names(tmp_path, monkeypatch):
    monkeypatch.setattr("crimpwatch_edge.cli.options.CONFIGS", tmp_path)
    left, right = written(tmp_path, left='state = "state"', right='state = "none"')

    def status(*words):
        return CliRunner().invoke(cli.main, ["status", *words], env={"CRIMPWATCH_CONFIG": str(right)})

    with Rig(tmp_path, station="the-left-one"):
        assert "the-left-one" in status("--press", "left").output
        assert status("--press", "right").exit_code == status().exit_code == 2
        assert "here are: left, right" in status("--press", "lfet").output
        assert "not both" in status("--config", str(left), "--press", "left").output
        assert "not both" in status("--state", str(tmp_path / "state"), "--press", "right").output


def test_the_kiosk_opens_a_press_that_answers(tmp_path):
    program("curl")
    (tmp_path / "chromium").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "chromium").chmod(0o755)
    living = free_port()
    with socket.create_server(("127.0.0.1", 0)) as frozen, Rig(tmp_path, screen=PageSettings(str(living))):
        screens = [f"http://127.0.0.1:{port}/" for port in (free_port(), frozen.getsockname()[1], living)]
        opened = subprocess.check_output(
            [KIOSK, *screens], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True
        )
    assert "--kiosk" in opened and opened.split()[-1] == screens[-1]

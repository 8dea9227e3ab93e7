"""The manual: its examples run as written, its links lead somewhere, and its reference is current."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from crimpwatch_edge import config
from tests.support.mosquitto import free_port, wait_until
from tools import write_reference

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("shared/**/*.md"), *DOCS.rglob("*.md")])
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def blocks(page, language):
    found = re.findall(f"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)
    assert found
    return "\n".join(found)


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_newcomer_gets_from_the_readme_to_a_pilots_report(tmp_path):
    first_step = re.search(r"^1\. \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text("utf-8"), re.M)[1]
    page = (ROOT / first_step).read_text("utf-8").replace(":8080", f":{free_port()}")
    install, first_terminal, second_terminal = re.findall("^```sh\n(.*?)^```", page, re.M | re.S)
    assert install == "make install\n. .venv/bin/activate\n"  # which is where the tests run

    def has_judged_a_crimp():
        assert agent.poll() is None
        command = ["crimpwatch-edge", "status", "--json", "--state", "press"]
        asked = subprocess.run(command, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, check=False)
        return asked.returncode == 0 and json.loads(asked.stdout)["last_seq"] >= 6

    # With `exec`, the signal that ends the shell reaches the agent.
    script = first_terminal.replace("crimpwatch-edge run", "exec crimpwatch-edge run")
    with subprocess.Popen(["bash", "-ec", script], cwd=tmp_path, env=ENVIRONMENT) as agent:
        try:
            wait_until(has_judged_a_crimp)
            run(["bash", "-ec", second_terminal], tmp_path)
        finally:
            agent.terminate()
    assert agent.returncode == 0
    report = (tmp_path / "report.html").read_text("utf-8")
    for told in ("Pilot report", "Simulated crimps", "Unchecked set-ups", "Inspected: Good crimp 1"):
        assert told in report


def test_each_command_that_the_manual_shows_exists_with_its_options():
    """Also those that no test can run as they stand, since they need a Pi, a broker or a plant's data."""
    shown = r"(?:^ *|`|\| |-u crimpwatch )(crimpwatch(?:-edge|-plant)?) ([a-z][^`|#\n]*)"
    checked, unknown = 0, []
    for page in {ROOT / "README.md", *DOCS.rglob("*.md")} - write_reference.pages().keys():
        text = page.read_text("utf-8").replace("\\\n", "")
        code = re.findall(r"^```sh\n.*?^```|^    [^\n]*|`[^`\n]+`", text, re.M | re.S)
        for program, rest in re.findall(shown, "\n".join(code), re.M):
            command, words = write_reference.PROGRAMS[program], shlex.split(rest)
            while isinstance(command, click.Group) and words:
                command = command.get_command(click.Context(command), words.pop(0))
            options = {word for word in words if re.match("--?[a-z]", word)}
            if not command or options - {name for each in command.params for name in each.opts}:
                unknown.append(f"{page.name}: {program} {rest}")
            checked += 1
    assert checked > 50
    assert not unknown


def test_the_training_guide_ends_with_a_verdict_on_each_crimp(tmp_path):
    out = run(["bash", "-euo", "pipefail", "-c", blocks("train.md", "sh")], tmp_path)
    messages = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
    assert [message["seq"] for message in messages] == list(range(1, 101))
    assert len((tmp_path / "verdicts.csv").read_text("utf-8").splitlines()) == 101


def test_the_worked_crimp_gets_the_verdict_that_the_page_shows(tmp_path):
    assert run([sys.executable, "-c", blocks("one-crimp.md", "python")], tmp_path) == blocks(
        "one-crimp.md", "text"
    )


def test_the_python_examples_run(tmp_path):
    assert "Escapes" in run([sys.executable, "-c", blocks("reference/python-api.md", "python")], tmp_path)


@pytest.mark.parametrize("page", ["pilot.md", "production.md"])
def test_the_short_paths_configs_are_accepted(page, tmp_path):
    (tmp_path / "edge.toml").write_text(blocks(page, "toml"))
    station = config.load(tmp_path / "edge.toml")
    drawn = re.findall(r"GPIO (\d+)", (DOCS / f"wiring-{page}").with_suffix(".svg").read_text("utf-8"))
    assert sorted(station.pins.values()) == sorted(map(int, drawn))
    assert (station.pilot is not None) == (page == "pilot.md")


def test_the_plc_pages_configs_are_accepted_together(tmp_path):
    (tmp_path / "edge.toml").write_text(blocks("machine.md", "toml"))
    station = config.load(tmp_path / "edge.toml")
    assert station.driven and station.modbus.writers and len(station.inputs.command_pins) == 3


def test_the_reference_is_that_of_the_declarations():
    stale = [path.name for path, text in write_reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run: make reference"


def links(page):
    """Each as a path, and the heading in it."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, heading = target.partition("#")
        yield (page.parent / path).resolve() if path else page, heading


def anchor(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return set(map(anchor, re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)))


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {path.name}#{heading}"
        for page in PAGES
        for path, heading in links(page)
        if not path.exists() or (heading and heading not in anchors(path))
    ]
    assert not broken


def test_the_contents_list_every_page():
    assert set(DOCS.rglob("*.md")) - {path for path, _ in links(DOCS / "README.md")} == {DOCS / "README.md"}


def test_the_code_names_only_pages_and_headings_that_exist():
    """As `docs/page.md`, `docs/page.md#heading` or `"Heading" in docs/page.md`, in a file of any kind."""
    folders = "shared", "edge", "trainer", "plant", "deploy", "benchmarks", "tools", "schemas", ".github"
    files = [ROOT / "Makefile", ROOT / "pyproject.toml"]
    files += [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        found
        for path in files
        if "__pycache__" not in path.parts and not path.parent.name.endswith(".egg-info")
        for found in re.findall(
            r'(?:"([\w ]+)" in )?(docs/[\w/-]+\.md)(?:#([\w-]+))?', path.read_text("utf-8", "replace")
        )
    }
    assert any(title for title, _, _ in named)
    broken = [
        (title, name, heading)
        for title, name, heading in named
        if not (ROOT / name).exists() or {anchor(title), heading} - {""} - anchors(ROOT / name)
    ]
    assert not broken

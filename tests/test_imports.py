"""Imports run one way: each package imports only shared, and each folder only those of a lower layer."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
HEAVY = {"joblib", "matplotlib", "numba", "onnx", "pandas", "pyarrow", "scipy", "skl2onnx", "sklearn"}
FORBIDDEN = {
    "shared": {"crimpwatch_edge", "crimpwatch_plant", "crimpwatch_trainer", "sqlalchemy", *HEAVY},
    "edge": {"crimpwatch_plant", "crimpwatch_trainer", "sqlalchemy", *HEAVY},
    "plant": {"crimpwatch_edge", "crimpwatch_trainer", *HEAVY},
    "trainer": {"crimpwatch_edge", "crimpwatch_plant"},
}

# A package's folders and modules, from the lowest layer up. docs/architecture.md explains them.
LAYERS = {
    "shared": [
        "beta errors median newtons number_options verdict",
        "words",
        "barcodes budget files messages passwords rates spreads stroke times",
        "mqtt spreadsheet trace validation web workbook",
        "features lists playback record report trigger",
        "forms simulator",
        "model",
        "judge",
        "recipes",
    ],
    "trainer": [
        "compiled crimps missing parameters",
        "forest prediction reading selection",
        "export leaks records",
        "inspection training",
        "demo evaluation",
        "classifier report",
        "cli",
    ],
    "edge": [
        "config_file outputs sources system",
        "inputs journal machine scope",
        "config report",
        "presses station",
        "commands",
        "mqtt schemas",
        "agent",
        "modbus screen",
        "cli",
        "__main__",
    ],
    "plant": ["record", "export report roll_out", "page recorder", "cli", "__main__"],
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, whose layer cannot be checked"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("side", FORBIDDEN)
def test_each_side_imports_only_what_it_may(side):
    found = {(name, path.name) for path in (ROOT / side).rglob("*.py") for name, *_ in imported(path)}
    assert "crimpwatch_shared" in {name for name, _ in found}
    assert not {(name, file) for name, file in found if name in FORBIDDEN[side]}


@pytest.mark.parametrize("side", LAYERS)
def test_each_folder_imports_only_from_lower_layers(side):
    package = ROOT / side / f"crimpwatch_{side}"
    layer = {name: number for number, names in enumerate(LAYERS[side]) for name in names.split()}
    parts = {path: path.relative_to(package).parts[0].removesuffix(".py") for path in package.rglob("*.py")}
    assert set(parts.values()) - {"__init__"} == set(layer)
    upward = {
        (part, names[1])
        for path, part in parts.items()
        for names in imported(path)
        if names[0] == package.name and names[1] != part and layer[names[1]] >= layer[part]
    }
    assert not upward


def test_tests_never_import_benchmarks():
    """The rigs that both need are in tests/support."""
    assert not [
        path.name
        for path in (ROOT / "tests").rglob("*.py")
        if "benchmarks" in (name for name, *_ in imported(path))
    ]

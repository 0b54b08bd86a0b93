"""The layout is the design: imports run one way, and the core touches nothing outside itself."""

import ast
import configparser
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {"covey": "firmware_py", "covey_sitl": "sitl", "covey_tools": "tools"}
LAYERS = ["covey.core", "covey", "covey_sitl", "covey_tools"]  # each may import only itself and those before it
OUTSIDE_WORLD = {"asyncio", "datetime", "logging", "os", "pathlib", "serial", "socket", "subprocess", "sys", "time"}


def imports(layer):
    folder = ROOT / FOLDERS[layer.partition(".")[0]] / layer.replace(".", "/")
    found = set()
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found |= {(path.name, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                found |= {(path.name, f"{node.module}.{alias.name}") for alias in node.names}
    assert found
    return found


def rank(module):
    return next((index for index, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}.")), -1)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    assert not [(file, module) for file, module in imports(layer) if rank(module) > rank(layer)]


def test_the_core_has_no_sockets_files_or_clocks():
    assert not [(file, module) for file, module in imports("covey.core") if module.partition(".")[0] in OUTSIDE_WORLD]


def test_the_daemon_loads_no_simulator_and_no_trainer():
    script = "import sys, covey.cli, covey.fly; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"covey_sitl", "covey_tools", "tensorflow", "matplotlib", "scipy"} & set(loaded)


def test_every_package_is_in_the_wheel():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    present = {
        ".".join(path.parent.relative_to(ROOT / folder).parts)
        for folder in FOLDERS.values()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert present <= set(setup["options"]["packages"].split())

import json
import subprocess
import sys
from pathlib import Path

import pytest

import topojax

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.bank"
SHORT = "--steps=256", "--lanes=8", "--episodes=4"
ABSENT = [
    "gudhi",
    "gymnasium",
    "topogym",
    "platformdirs",
    "matplotlib",
    "PIL",
    "networkx",
    "joblib",
    "charset_normalizer",
]


def run(code, cwd):
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_exported_name_exists():
    assert all(getattr(topojax, name) is not None for name in topojax.__all__)
    assert topojax.ActionMode("fourway").actions.MOVE_LEFT == topojax.MOVE_LEFT == 2


def test_importing_any_module_starts_no_backend(tmp_path):
    code = """
import importlib, pkgutil, topojax, topojax_gym_bridge
for package in topojax, topojax_gym_bridge:
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
from jax._src import xla_bridge
print("started:", xla_bridge.backends_are_initialized())
"""
    assert "started: False" in run(code, tmp_path)


@pytest.mark.parametrize(
    ("command", "result"),
    [
        (["bench", "--bank", str(FIXTURE), "--lanes=4", "--seconds=0"], "bench.json"),
        pytest.param(
            ["train", "--bank", str(FIXTURE), *SHORT], "summary.json", marks=pytest.mark.portable
        ),
        (["train", *SHORT], "summary.json"),
        pytest.param(
            ["train", "--levels=scatter", "--set=size=7", *SHORT],
            "summary.json",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_gpu_host_needs_only_a_few_packages(command, result, tmp_path):
    code = f"""
import os, sys
del os.environ["TOPOJAX_CACHE"]
sys.modules.update(dict.fromkeys({ABSENT}))
from topojax import *
from topojax.cli import main
sys.argv = ["topojax", *{command}, "--out=out"]
main()
"""
    run(code, tmp_path)
    assert json.loads((tmp_path / "out" / result).read_text())

import subprocess
import sys
from pathlib import Path

import topojax

FIXTURE = Path(__file__).parent / "fixtures" / "format-1.bank"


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


def test_a_saved_bank_loads_and_is_benchmarked_without_gudhi_and_gymnasium(tmp_path):
    code = f"""
import sys
sys.modules.update(gudhi=None, gymnasium=None, topogym=None)
from topojax import *
from topojax.cli import main
sys.argv = ["topojax", "bench", "--bank", {str(FIXTURE)!r}, "--lanes", "4", "--seconds", "0"]
main()
"""
    assert "format-1.bank" in run(code, tmp_path)

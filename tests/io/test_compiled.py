import os
import subprocess
import sys

SCRIPT = """
import os, pathlib, sys, warnings, jax
from topojax.cli.arguments import use_compilation_cache

def double(x):
    return 2 * x

def command():
    jax.clear_caches()
    jax.config.update("jax_compilation_cache_dir", None)
    use_compilation_cache()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    assert jax.jit(double)(3) == 6
    (entry,) = pathlib.Path(os.environ["TOPOJAX_CACHE"]).rglob("jit_double*-cache")
    return entry, entry.stat().st_size, entry.stat().st_mtime_ns

sys.modules["platformdirs"] = None
chosen = os.environ.pop("TOPOJAX_CACHE")
use_compilation_cache()
assert jax.config.values["jax_compilation_cache_dir"] is None, "only a chosen cache is used"
os.environ["TOPOJAX_CACHE"] = chosen

entry, size, _ = first = command()
assert entry.parent.name == "compiled" and command() == first, "a whole entry is kept"
os.truncate(entry, size // 2)
with warnings.catch_warnings(record=True, action="always") as caught:
    command()
assert "compilation cache entry" in str(caught[0].message)
print(jax.config.values["jax_compilation_cache_max_size"])
"""


def test_the_cache_is_capped_needs_no_platformdirs_and_survives_an_entry_that_is_cut_short(
    tmp_path, unshared_programs
):
    environment = os.environ | {"TOPOJAX_CACHE": str(tmp_path)}
    command = [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT]
    assert int(subprocess.check_output(command, env=environment)) == 2**30

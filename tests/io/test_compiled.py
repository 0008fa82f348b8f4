import os
import subprocess
import sys

SCRIPT = """
import os, pathlib, time, jax
from topojax.cli.arguments import use_compilation_cache

def command():
    jax.clear_caches()
    jax.config.update("jax_compilation_cache_dir", None)
    use_compilation_cache()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    assert jax.jit(double)(3) == 6
    (entry,) = pathlib.Path(os.environ["TOPOJAX_CACHE"]).rglob("jit_double*-cache")
    time.sleep(0.05)
    return entry, entry.stat().st_size, entry.stat().st_mtime_ns

def double(x):
    return 2 * x

entry, size, _ = first = command()
assert command() == first, "a whole entry is kept"
os.truncate(entry, size // 2)
assert command()[1] > 0.9 * size
print(jax.config.values["jax_compilation_cache_max_size"])
"""


def test_an_entry_that_is_cut_short_is_replaced_and_the_cache_is_capped(
    tmp_path, unshared_programs
):
    (tmp_path / "compiled").mkdir()
    (tmp_path / "compiled" / "jit_old-0-cache").write_text("from a release that set no cap")
    environment = os.environ | {"TOPOJAX_CACHE": str(tmp_path)}
    command = [sys.executable, "-W", "error::UserWarning", "-c", SCRIPT]
    assert int(subprocess.check_output(command, env=environment)) == 2**30

import gc
import os
import tempfile
from pathlib import Path

import gymnasium
import jax
import pytest
from hypothesis import HealthCheck, settings

from topojax.worlds import registry

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

gc.set_threshold(200_000, 20, 1000)  # tracing makes many small objects, in a large heap


def pytest_configure(config):
    """Let all processes of a run share worlds, and later runs its compiled programs too."""
    if hasattr(config, "workerinput"):  # a worker of xdist inherits these variables
        return
    folder = tempfile.TemporaryDirectory(prefix="topojax-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ["TOPOJAX_CACHE"] = folder.name
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # many tests start a Python of their own
    # Most of the tests' time goes on compiling programs that run once. `.ci/versions` optimises.
    for name, value in {
        "jax_disable_most_optimizations": True,
        "jax_compilation_cache_dir": str(config.cache.mkdir("programs")),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        if name.upper() not in os.environ:
            os.environ[name.upper()] = str(value)
            jax.config.update(name, value)


@pytest.fixture(autouse=True, scope="module")
def release_programs():
    """Drop the compiled programs after a file, once they hold many memory mappings.

    Linux allows a process 65,530, and XLA crashes at that limit. One file adds up to 8,000.
    """
    yield
    mappings = Path("/proc/self/maps")
    if mappings.exists() and mappings.read_bytes().count(b"\n") > 35_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def unshared_programs(monkeypatch):
    """Start processes with JAX's own settings for the cache of compiled programs."""
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.delenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", raising=False)


@pytest.fixture(autouse=True)
def forget_registrations():
    """Forget the families that a test registers, and restore the ids that it takes over."""
    families, specs = set(registry.user_ids()), dict(gymnasium.registry)
    yield
    gymnasium.registry.update(specs)
    for world_id in set(registry.user_ids()) - families:
        del registry._ENTRIES[world_id], registry._IDS[world_id]
        gymnasium.registry.pop(world_id, None)

"""Generated worlds, kept in the user's cache: a bank file for each. Any failure is a miss."""

import contextlib
import hashlib
from pathlib import Path

from topojax.bank.storage import read_worlds, write_worlds
from topojax.io.files import cache_dir
from topojax.worlds.recipe import Recipe
from topojax.worlds.world import World

_EDITION = 2  # raise it when certificates gain a key or a correction


def entry_path(recipe: Recipe, seed: int) -> Path | None:
    """Where the world would be; None for one that is not to be cached."""
    if (key := recipe.key) is not None:
        folder = hashlib.sha256(key.encode()).hexdigest()[:32]
        with contextlib.suppress(ImportError):  # without platformdirs, there is no cache
            return cache_dir() / f"worlds-{_EDITION}" / folder / f"{seed}.bank"
    return None


def recall(path: Path | None) -> World | None:
    if path is not None:
        with contextlib.suppress(OSError, ValueError):
            (world,) = read_worlds(path)
            return world
    return None


def build_and_keep(recipe: Recipe, seed: int, path: Path | None) -> World:
    world = recipe.build(seed)
    if path is not None:
        with contextlib.suppress(OSError):
            write_worlds(path, [world], durable=False)  # the checksum exposes a lost write
    return world

"""When chambers were first entered. As for the recorders, that is to end a step in the interior."""

from collections.abc import Iterable

import numpy as np

from topojax.evaluation.world_run import NEVER
from topojax.worlds.world import World


def no_entries(worlds: Iterable[World] = ()) -> np.ndarray:
    """Zeros, one for each chamber of the world that has most, so that all worlds' entries stack."""
    return np.zeros(max([1, *(int(world.chambers.max()) for world in worlds)]), np.int32)


def entries_of(first_stood: np.ndarray, world: World, like: np.ndarray) -> np.ndarray:
    """The step that first entered each chamber, or `NEVER`, in an array of the shape of `like`.

    `first_stood` has that step for each cell, and may be larger than the world. A chamber that
    holds the start is entered by step 1.
    """
    y, x = np.nonzero(world.chambers)
    entries = np.full_like(like, NEVER)
    np.minimum.at(entries, world.chambers[y, x] - 1, np.maximum(first_stood[y, x], 1))
    return entries


def entry_columns(entries: np.ndarray) -> tuple[int, list[int]] | tuple[None, None]:
    """How many chambers were entered, and their steps in order; None if a release kept none."""
    if not entries.all():
        return None, None
    steps = sorted(entries[entries != NEVER].tolist())
    return len(steps), steps

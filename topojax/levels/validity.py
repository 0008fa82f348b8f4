"""Checks of a user's level. A concrete one that is not valid raises; a traced one is flagged."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.arrays import strong
from topojax.core.inputs import is_traced, read_integers
from topojax.core.types import Array, Flag
from topojax.levels.level import SURFACES, Level, extent_of, inside
from topojax.levels.spec import OWN_ENVIRONMENT, LevelSpec
from topojax.worlds.codes import Cell
from topojax.worlds.surface import MAX_SIDE, MIN_SIDE

MAX_ROWS = 256  # of bump doors, and of wormholes
MAX_TRIES = 255
_ALL = np.ones(1, bool)
_SHAPES: dict[str, tuple[int | str, ...]] = {
    "cells": ("H", "W"),
    "start": (2,),
    "goal": (2,),
    "surface": (),
    "size": (2,),
    "bump_doors": ("doors", 3),
    "wormholes": ("pairs", 2, 2),
}


def read_level(
    level: object, spec: LevelSpec | None = None, raises: bool = True
) -> tuple[Level, Flag]:
    """One level in its proper dtypes, padded with walls and to any `spec`; and whether it is valid.

    A concrete one that is not valid raises, if it `raises`.
    """
    read = typed_level(level)
    assert isinstance(level, Level)
    if spec is not None:
        spec.require_room_for(LevelSpec.of(read))
    valid: Flag = True
    if is_traced(level[:-1]) or not raises:
        valid = jnp.stack(list(_conditions(read, spec).values())).all()
    else:
        fields = (name for name in _SHAPES if getattr(read, name) is not None)
        given = read._replace(**{name: np.asarray(getattr(level, name)) for name in fields})  # type: ignore[arg-type]
        for complaint, holds in _conditions(given, spec).items():
            if not holds:
                shown = {name: np.asarray(getattr(given, name)).tolist() for name in _SHAPES}
                goals = np.argwhere(given.cells.T == Cell.GOAL).tolist()
                raise ValueError(
                    complaint.format(codes=np.unique(given.cells), goals=goals, **shown)
                )
    if read.size is not None:
        read = read._replace(cells=jnp.where(inside(read), read.cells, Cell.WALL))
    return read if spec is None else spec.fitted(read), valid


def typed_level(level: object) -> Level:
    """One level as JAX arrays of the proper dtypes and shapes. Its values are not looked at."""
    if not isinstance(level, Level):
        fix = "convert a World with levels.from_world" if hasattr(level, "digest") else "sample one"
        raise ValueError(f"expected a Level, got {type(level).__name__}; {fix}")
    parts: dict[str, jax.Array] = {}
    for name, shape in _SHAPES.items():
        given = getattr(level, name)
        if name in Level._field_defaults and not jax.tree.leaves(given):
            continue
        part = read_integers(f"a level's {name}", given, np.uint8 if name == "cells" else np.int32)
        lengths = zip(shape, part.shape, strict=False)
        if part.ndim != len(shape) or any(isinstance(a, int) and a != b for a, b in lengths):
            wanted = str(shape).replace("'", "")
            raise ValueError(
                f"expected one level, whose {name} has the shape {wanted}, got {part.shape}; "
                "use jax.vmap for a batch"
            )
        if name in ("bump_doors", "wormholes"):
            checks.integer(f"the number of a level's {name}", len(part), 0, MAX_ROWS)
        if part.size or name == "cells":
            parts[name] = part
    for length in parts["cells"].shape:
        checks.integer("each side of a level", length, MIN_SIDE, MAX_SIDE)
    return Level(**parts, extras=jax.tree.map(_extra, level.extras))


def _extra(leaf: object) -> jax.Array:
    try:
        array = strong(leaf)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"a level's extras must be arrays of numbers, got {leaf!r:.60}") from error
    is_integer = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "iu"
    if is_integer and np.any(np.asarray(leaf).astype(array.dtype) != leaf):
        raise ValueError(f"a level's extras hold {leaf!r:.60}, which does not fit {array.dtype}")
    return array


def _conditions(level: Level, spec: LevelSpec | None) -> dict[str, Flag]:
    """What holds of a valid level, by the complaint if it does not. For NumPy or JAX arrays."""
    cells, extent = level.cells, np.array(extent_of(level), np.int32)
    size = extent if level.size is None else level.size
    y, x = np.indices(cells.shape, np.int32)
    within = (size[0] > x) & (size[1] > y)

    def count(kind: int) -> Array:
        return ((cells == kind) & within).sum(dtype=np.int32)

    def are_on(kind: int, places: Array, used: Array = _ALL) -> Flag:
        """The `used` of (n, 2) places are distinct cells of this type."""
        px, py = places.T
        held = (px >= 0) & (py >= 0) & (px < size[0]) & (py < size[1])
        types = cells[py.clip(0, extent[1] - 1), px.clip(0, extent[0] - 1)]
        same = (px[:, None] == px[None]) & (py[:, None] == py[None]) & used[None]
        return (~used | (held & (types == kind) & (same.sum(axis=1) == 1))).all()

    found = {
        f"a level's size is from {MIN_SIDE} to that of its cells, got {{size}}": (
            (size >= MIN_SIDE) & (size <= extent)
        ).all(),
        "a level's cell types are from 0 to 6, got {codes}": (
            ~within | ((cells >= 0) & (cells <= Cell.WORMHOLE))
        ).all(),
        "a level's surface is from 0 to 5, got {surface}": (level.surface >= 0)
        & (level.surface < len(SURFACES)),
        "the level's start {start} is not one of its floor cells": are_on(
            Cell.EMPTY, level.start[None]
        ),
        "the level's goal is {goal}, but its cells have it at {goals}": are_on(
            Cell.GOAL, level.goal[None]
        )
        & (count(Cell.GOAL) == 1),
    }
    if level.bump_doors is not None:
        tries = level.bump_doors[:, 2]
        found[
            f"a level's bump_doors are distinct cells of type 3, with up to {MAX_TRIES} tries; got "
            "{bump_doors}"
        ] = (
            are_on(Cell.DOOR, level.bump_doors[:, :2], tries != 0)
            & ((tries >= 0) & (tries <= MAX_TRIES)).all()
        )
    paired = count(Cell.WORMHOLE) == 0
    if level.wormholes is not None:
        used = (level.wormholes != -1).any(axis=(1, 2)).repeat(2)
        paired = are_on(Cell.WORMHOLE, level.wormholes.reshape(-1, 2), used)
        paired &= count(Cell.WORMHOLE) == used.sum(dtype=np.int32)
    found["a level's wormholes must pair up its cells of type 6, got {wormholes}"] = paired
    if spec is not None and not spec.padded:
        complaint = f"this environment plays levels of {extent[0]}×{extent[1]}"
        found[complaint + ", and this one's size is {size}"] = (size == extent).all()
    if spec is not None and not spec.hazards:
        complaint = f"this level has hazards, and this environment's have none; {OWN_ENVIRONMENT}"
        found[complaint] = count(Cell.HAZARD) == 0
    return found

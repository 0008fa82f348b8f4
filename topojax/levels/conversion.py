"""Between levels on the device and worlds on the host."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.inputs import is_traced
from topojax.levels.level import SURFACES, Level
from topojax.levels.validity import read_level, typed_level
from topojax.worlds.surface import Surface
from topojax.worlds.textmap import drawn_world
from topojax.worlds.world import World


def to_world(level: Level) -> World:
    """Bring a level to the host, to draw it, play it or save it in a bank.

    Args:
        level: one level with `(H, W)` cells, outside `jit`.

    Returns:
        The same layout as a `World` of the level's true size, certified by GUDHI. A world has no
        `extras`.
    """
    if is_traced(level):
        raise ValueError(
            "to_world works on the host; return the level from jit, and convert it then"
        )
    level = jax.device_get(read_level(level)[0]._replace(extras=None))
    width, height = level.cells.shape[::-1] if level.size is None else level.size.tolist()
    cells, tries = np.asarray(level.cells)[:height, :width], np.zeros((height, width), np.uint8)
    for x, y, count in [] if level.bump_doors is None else level.bump_doors.tolist():
        if count:
            tries[y, x] = count
    pairs = [] if level.wormholes is None else level.wormholes.tolist()
    links = [(tuple(pair[k]), tuple(pair[1 - k])) for pair in pairs for k in (0, 1)]
    return drawn_world(
        World,
        Surface(level.base, width, height),
        cells,
        start=tuple(level.start.tolist()),
        goal=tuple(level.goal.tolist()),
        tries=tries,
        wormholes=tuple(sorted(link for link in links if link[0][0] >= 0)),
    )


def from_world(world: World) -> Level:
    """Put a world on the device, to edit it or to play it in an environment of levels.

    Args:
        world: one with a goal, and with no seasons, boat or clowns.

    Returns:
        The same layout as a `Level`, with `(h, w)` uint8 cells for a world of size `(w, h)`. A
        level has no textures, and its horizon follows from its route even if the world's is pinned.
    """
    if not isinstance(world, World):
        raise ValueError(f"from_world takes a World, such as bank.world(0), got {world!r:.60}")
    lacking = {
        "seasons": world.seasonal,
        "the boat": world.boat,
        "clowns": world.clowns,
        "one-way wormholes": set(world.wormholes) != {(b, a) for a, b in world.wormholes},
    }
    if found := [name for name, there in lacking.items() if there]:
        raise ValueError(f"{world!r} has what levels lack: {', '.join(found)}; keep it in a bank")
    if world.goal is None:
        raise ValueError(f"{world!r} has no goal, and every level has one")
    y, x = np.nonzero(world.tries)
    pairs = sorted(link for link in world.wormholes if link[0] < link[1])
    return typed_level(
        Level(
            jnp.asarray(world.cells),
            jnp.array(world.start),
            jnp.array(world.goal),
            jnp.array(SURFACES.index(world.surface.name)),
            bump_doors=jnp.stack([x, y, world.tries[y, x].astype(x.dtype)], axis=1),
            wormholes=jnp.array(pairs, jnp.int32).reshape(-1, 2, 2),
        )
    )

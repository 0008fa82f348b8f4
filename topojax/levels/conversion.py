"""Between levels on the device and worlds on the host."""

import jax
import jax.numpy as jnp

from topojax.levels.level import SURFACES, Level, read_level
from topojax.worlds.codes import Cell
from topojax.worlds.surface import Surface
from topojax.worlds.textmap import format_map
from topojax.worlds.world import World


def to_world(level: Level) -> World:
    """Bring a level to the host, to draw it, play it or save it in a bank.

    Args:
        level: one level with `(H, W)` cells, outside `jit`.

    Returns:
        The same layout as a `World` of size `(W, H)`, certified by GUDHI.
    """
    cells, start, goal, surface = jax.device_get(read_level(level)[0])
    drawn = World(Surface(SURFACES[surface], *cells.shape[::-1]), cells, tuple(start), tuple(goal))
    return World.from_text(format_map(drawn), SURFACES[surface])


def from_world(world: World) -> Level:
    """Put a world on the device, to edit it or to play it in an environment of levels.

    Args:
        world: one with a goal, and none of the mechanics that levels lack.

    Returns:
        The same layout as a `Level`, with `(h, w)` uint8 cells for a world of size `(w, h)`.
    """
    if not isinstance(world, World):
        raise ValueError(f"from_world takes a World, such as bank.world(0), got {world!r:.60}")
    lacking = {
        "bump doors": world.tries.any(),
        "hazards": (world.cells == Cell.HAZARD).any(),
        "wormholes": world.wormholes,
        "seasons": world.seasonal,
        "the boat": world.boat,
        "clowns": world.clowns,
        "textures": world.scenario or world.textures.any(),
        "a pinned horizon": world.pinned_horizon,
    }
    if found := [name for name, there in lacking.items() if there]:
        raise ValueError(f"{world!r} has what levels lack: {', '.join(found)}; keep it in a bank")
    if world.goal is None:
        raise ValueError(f"{world!r} has no goal, and every level has one")
    start, goal = (jnp.array(place, jnp.int32) for place in (world.start, world.goal))
    return Level(
        jnp.asarray(world.cells), start, goal, jnp.int32(SURFACES.index(world.surface.name))
    )

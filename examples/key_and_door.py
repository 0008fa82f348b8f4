"""A mechanic of your own, in levels of your own: a key to pick up, which unlocks the door.

Importing this file registers the ids:

    topojax train Example/KeyAndDoor-v1 --import examples/key_and_door.py --steps 500000
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

import topojax
from topojax import Effect, Lane, Mark, Move, Tile, levels

WALL, DOOR, GOAL = 1, 3, 4  # cell types
KEY = Tile("k", (238, 236, 228), (("ellipse", (12, 12, 35, 35), (230, 180, 0)),))
LOCK = Tile("L", (150, 100, 20), (("rectangle", (20, 14, 27, 33), (0, 0, 0)),), opaque=True)
ROOMS = topojax.World.from_text("#########\n#@...#..#\n#..../..#\n#....#.G#\n#########")


def two_rooms(key: jax.Array) -> levels.Level:
    """A wall with a door. The start and the key are left of it, and the goal is right of it."""
    keys = jax.random.split(key, 3)
    wall, door = jax.random.randint(keys[0], (2,), jnp.array([2, 0]), jnp.array([5, 5]))
    goal = jax.random.randint(keys[1], (2,), jnp.array([wall + 1, 0]), jnp.array([7, 5]))
    first, step = jax.random.randint(keys[2], (2,), jnp.array([0, 1]), 5 * wall)
    start, key_at = (jnp.array(divmod(n % (5 * wall), 5)) for n in (first, first + step))
    cells = jnp.zeros((5, 7), jnp.uint8).at[:, wall].set(WALL).at[door, wall].set(DOOR)
    cells = cells.at[goal[1], goal[0]].set(GOAL)
    return levels.Level(cells, start, goal, surface=0, extras={"key": key_at})


class KeyAndDoor(topojax.Mechanic):
    """Its own state is one flag: whether the agent holds the key."""

    tiles = (KEY, LOCK)

    def begin(self, lane: Lane) -> jax.Array:
        return jnp.bool_(False)

    def blocks(self, lane: Lane, cell: jax.Array) -> jax.Array:
        return ~lane.own & (lane.state.level.cells[cell[1], cell[0]] == DOOR)

    def step(self, lane: Lane, move: Move) -> Effect:
        picks_up = ~lane.own & (lane.state.position == lane.state.level.extras["key"]).all()
        return Effect(own=lane.own | picks_up, reward=0.1 * picks_up)

    def marks(self, lane: Lane) -> list[Mark]:
        """What shows in the agent's view, and in pictures."""
        level, locked = lane.state.level, ~lane.own
        return [Mark(KEY, level.extras["key"], locked), Mark(LOCK, level.cells == DOOR, locked)]


def make_key_and_door(sample: Callable = two_rooms, **options: object) -> tuple:
    """Fetch the key, and then pass the door"""
    # A level's own horizon knows nothing of the way round by the key.
    options = {"max_steps": 50, "mechanics": [KeyAndDoor()], **options}
    return topojax.make(levels.sampler(sample), **options)


def one_map(key: jax.Array) -> levels.Level:
    return levels.from_world(ROOMS)._replace(extras={"key": jnp.array([1, 3])})


topojax.register("Example/KeyAndDoor-v0", functools.partial(make_key_and_door, one_map))
topojax.register("Example/KeyAndDoor-v1", make_key_and_door)

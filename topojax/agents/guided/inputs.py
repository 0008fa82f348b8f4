"""What the guided network reads: the percept and the episodic memory, in the agent's frame."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.chart import is_floor
from topojax.agents.explorers.method import VIEW_RADIUS, TexturedPercept
from topojax.agents.guided.memory import BLOCK_BITS, GOAL_PRIORS, REGIONS, EpisodicMemory, frame_of
from topojax.core.specs import ArraySpec
from topojax.env.observations import SLOTS
from topojax.worlds.codes import DOWN, LEFT, RIGHT, STRIDES, UP, Seen, Texture

SIDE = 2 * VIEW_RADIUS + 1
COMPASS = np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)])
Inputs = dict[str, jax.Array]


def inputs_of(memory: EpisodicMemory, percept: TexturedPercept) -> Inputs:
    """One lane's inputs, kept small: the network spreads them out."""
    summary, here = memory.summary, percept.position
    stood = memory.cells.read(memory.episode, *_around(memory, here, 2))
    ages, beside = percept.steps + 1 - stood, _sides(stood)
    beside = jnp.where(is_floor(_sides(percept.view)), beside, 2**30)
    blocks = memory.blocks.read(memory.episode, *_around(memory, here >> BLOCK_BITS, 3))
    shown = percept.textures[VIEW_RADIUS - 1 : VIEW_RADIUS + 1, VIEW_RADIUS, Texture.WATER :]
    counts = summary.goal_prior, summary.actions, summary.doors, summary.stale, percept.steps
    return {
        "view": percept.view,
        "ages": jnp.where(ages > percept.steps, 0, jnp.clip(ages, 1, 255)).astype(jnp.uint8),
        "oldest": (beside == beside.min()).astype(jnp.uint8),
        "blocks": blocks.astype(jnp.uint8),
        "regions": summary.regions.astype(jnp.uint8),
        "textures": (shown * 255).astype(jnp.uint8),
        "frame": jnp.stack([frame_of(summary.bearing), summary.bearing.heading < 0]).astype(
            jnp.uint8
        ),
        "places": jnp.stack([here, percept.size, summary.start, *summary.landmarks]),
        "counts": jnp.stack(counts),
        "loops": jnp.stack([summary.loops, percept.steps - summary.closed_at]),
    }


@functools.cache
def inputs_spec() -> dict[str, ArraySpec]:
    def amounts(shape: tuple[int, ...], high: int) -> ArraySpec:
        small = high < 256
        return ArraySpec(shape, np.uint8 if small else np.int32, 0 if small else -high, high, True)

    most = 2**31 - 1
    return {
        "view": ArraySpec((SIDE, SIDE), np.uint8, 0, Seen.WORMHOLE),
        "ages": amounts((5, 5), 255),
        "oldest": amounts((4,), 1),  # of the free cells beside it, those least recently stood on
        "blocks": amounts((7, 7), 2),
        "regions": amounts((2, REGIONS), 255),
        "textures": amounts((2, SLOTS - Texture.WATER), 255),
        "frame": amounts((2,), 7),
        "places": amounts((5, 2), most),
        "counts": amounts((5,), most),
        "loops": amounts((2,), most),
    }


def spread(inputs: Inputs, topology: bool) -> jax.Array:
    """(samples, features) float32. Without `topology`, the loops of the path are left out."""
    view, blocks, ages = inputs["view"], inputs["blocks"], inputs["ages"].astype(jnp.float32)
    near, regions = np.s_[:, 1:-1, 1:-1], inputs["regions"][..., None]
    planes = [
        _shades(view, WALL=1, HOLE=1, HAZARD=1, OUTSIDE=1, UNSEEN=0.5),
        _shades(view, DOOR=1.5, GOAL=3, OUTSIDE=-0.5),
        _shades(view[near], WORMHOLE=1.5, HAZARD=-1.5),
        jnp.where(ages > 0, 0.5 + 4 / (ages + 7), 0),
        2 * inputs["oldest"],
        blocks > 0,
        blocks[near] > 1,
        (regions[:, 0] >> np.arange(REGIONS, dtype=np.uint8)[None, None]) & 1,
        (regions[:, 1, ::2] | regions[:, 1, 1::2]) & np.array([[[3, 12, 48, 192]]], np.uint8) > 0,
        inputs["textures"] / np.float32(255),
    ]
    rows = [plane.astype(jnp.float32).reshape(len(view), -1) for plane in planes]
    return jnp.concatenate([*rows, *_whereabouts(inputs), *_history(inputs, topology)], axis=1)


def to_own_frame(dx: jax.Array, dy: jax.Array, frame: jax.Array) -> tuple[jax.Array, jax.Array]:
    """An offset on the screen as (ahead, to the right)."""
    heading = frame & 3
    ahead = jnp.select([heading == UP, heading == RIGHT, heading == DOWN], [-dy, dx, dy], -dx)
    aside = jnp.select([heading == RIGHT, heading == DOWN, heading == LEFT], [dy, -dx, -dy], dx)
    return ahead, jnp.where(frame >= 4, -aside, aside)


def _sides(window: jax.Array) -> jax.Array:
    """(4,): the entries ahead of the centre, to its right, behind it and to its left."""
    return jnp.stack([window[len(window) // 2 + dy, len(window) // 2 + dx] for dx, dy in STRIDES])


def _around(memory: EpisodicMemory, centre: jax.Array, radius: int) -> tuple[jax.Array, jax.Array]:
    """The x and the y of a window of places, in the agent's frame."""
    row, aside = np.indices((2 * radius + 1,) * 2, np.int32) - radius
    frame = frame_of(memory.summary.bearing)
    (ahead_x, aside_x), (ahead_y, aside_y) = (
        to_own_frame(jnp.int32(dx), jnp.int32(dy), frame) for dx, dy in ((1, 0), (0, 1))
    )
    return centre[0] - row * ahead_x + aside * aside_x, centre[1] - row * ahead_y + aside * aside_y


def _whereabouts(inputs: Inputs) -> list[jax.Array]:
    frame, unsure = inputs["frame"].astype(jnp.int32).T
    here, size, start, door, goal = inputs["places"].astype(jnp.float32).swapaxes(0, 1)
    side, middle = size.max(axis=1, keepdims=True), (size - 1) / 2
    compass = jnp.asarray(COMPASS, jnp.float32)[inputs["counts"][:, 0]]

    def towards(place: jax.Array) -> jax.Array:
        dx, dy = (place - here).T
        return jnp.stack(to_own_frame(dx, dy, frame), axis=1)

    def softly(offset: jax.Array, scale: float | jax.Array) -> jax.Array:
        return offset / (jnp.abs(offset) + scale)

    def landmark(place: jax.Array) -> jax.Array:
        signs = jnp.concatenate([softly(towards(place), 1), softly(towards(place), 8), side**0], 1)
        return jnp.where(place[:, :1] >= 0, signs, 0)

    return [
        *(_bumps(axis, 12) for axis in (here / (size - 1)).T),
        *(_bumps(axis, 5) for axis in (start / (size - 1)).T),
        _bumps(jnp.log2(side[:, 0] / 25) / 4, 5),
        *(softly(towards(middle), scale) for scale in (4, side / 4)),
        softly(here - middle, 4),
        softly(towards(start), side / 8),
        *(softly(towards(middle * (1 + 0.8 * compass)), scale) for scale in (4, side / 4)),
        8 / (8 + jnp.concatenate([here, size - 1 - here], axis=1)),
        landmark(door),
        landmark(goal),
        jnp.where(unsure[:, None] > 0, 0, _one_of(frame & 3, 4)),
        jnp.stack([unsure, frame >> 2], axis=1).astype(jnp.float32),
    ]


def _history(inputs: Inputs, topology: bool) -> list[jax.Array]:
    goal_prior, actions, doors, stale, steps = inputs["counts"].T
    time = steps.astype(jnp.float32) / inputs["places"][:, 1].max(axis=1).astype(jnp.float32)
    loops, since = inputs["loops"].T
    parts = [
        _one_of(goal_prior, GOAL_PRIORS),
        *(_one_of((actions >> shift & 3) - 1, 3) for shift in (0, 2, 4)),
        _one_of(jnp.minimum(doors, 4) - 1, 4),
        _bumps(time / (time + 2), 4),
        _fading(stale, 4, 32),
    ]
    recent = jnp.where(loops[:, None] > 0, _fading(since, 4, 32), 0)
    return [*parts, 1 - _fading(loops, 1, 8), recent] if topology else parts


def _shades(view: jax.Array, **levels: float) -> jax.Array:
    cases = [view == getattr(Seen, name) for name in levels]
    return functools.reduce(
        lambda rest, case: jnp.where(case[0], np.float32(case[1]), rest),
        zip(cases, levels.values(), strict=True),
        jnp.zeros(view.shape, jnp.float32),
    )


def _bumps(share: jax.Array, count: int) -> jax.Array:
    """(samples, count): a number from 0 to 1, shared between its two nearest of `count` units."""
    gaps = jnp.clip(share, 0, 1)[:, None] * (count - 1) - np.arange(count, dtype=np.float32)[None]
    return jnp.maximum(1 - jnp.abs(gaps), 0)


def _one_of(index: jax.Array, count: int) -> jax.Array:
    return (index[:, None] == np.arange(count, dtype=np.int32)[None]).astype(jnp.float32)


def _fading(count: jax.Array, *scales: int) -> jax.Array:
    scale = jnp.array([scales], jnp.float32)
    return scale / (scale + jnp.maximum(count, 0).astype(jnp.float32)[:, None])

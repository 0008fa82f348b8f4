"""The frames of a policy's episodes."""

from collections.abc import Iterator

import jax
import numpy as np

from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax.env.rules import terrain_of
from topojax.levels import to_world
from topojax.paint.picture import default_tile
from topojax.render.topology import overlay_h1
from topojax.worlds.world import World
from topojax.wrappers.bonus import grid_state

EPISODES, FRAMES = 6, 120  # in a GIF, and the most of each
STEPS = 600  # of an episode, that are kept to draw it
_PIXELS = 360
_PAUSE = 4  # frames, at the end of an episode


def first_states(
    env: Environment[PyTree, PyTree], state: PyTree, action: jax.Array, ts: TimeStep, params: PyTree
) -> PyTree:
    """A `Watch` that keeps what it takes to draw the first lanes."""
    drawn = grid_state(state) if isinstance(env.unwrapped, Env) else state
    return jax.tree.map(lambda leaf: leaf[:EPISODES], drawn)


def frames_of(
    env: Environment[PyTree, PyTree],
    params: PyTree,
    states: PyTree,
    lane: int,
    steps: int,
    overlay: World | bool = False,
) -> Iterator[np.ndarray]:
    """One episode of `(1 + steps, lanes, ...)` states; a long one, sped up.

    `overlay` draws the loops of the visited cells: it is the lane's world, or True for a level.
    """
    grid, count = env.unwrapped, min(steps + 1, len(jax.tree.leaves(states)[0]))
    shown = np.unique(np.linspace(0, count - 1, FRAMES).round().astype(int))
    for step in shown:
        state = jax.tree.map(lambda leaf, step=step: leaf[step, lane], states)
        if not isinstance(grid, Env):
            yield (frame := env.render_rgb(state, params))
            continue
        if step == 0:
            surface = terrain_of(state, params, grid).geometry.surface()
            overlay = to_world(state.level) if overlay is True else overlay
        frame = grid.render_rgb(state, params, tile=default_tile(surface, _PIXELS))
        if isinstance(overlay, World):
            visited, (x, y) = np.zeros(surface.shape, bool), states.xy
            visited[y[: step + 1, lane], x[: step + 1, lane]] = True
            frame = overlay_h1(frame, overlay, visited)
        yield frame
    yield from [frame] * _PAUSE

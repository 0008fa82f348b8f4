"""Pictures of episodes: the frames of a GIF, and heat maps of the visits."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.environment import Environment
from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax.env.observations import view, view_cells
from topojax.env.params import Params
from topojax.env.rules import terrain_of
from topojax.env.state import State
from topojax.evaluation.episodes import WorldEpisodes
from topojax.io.files import atomic_write
from topojax.levels import to_world
from topojax.paint.picture import default_tile
from topojax.render.animation import with_caption
from topojax.render.topology import overlay_h1, visit_heatmap
from topojax.worlds.codes import Seen
from topojax.worlds.surface import Surface
from topojax.worlds.world import World

EPISODES, FRAMES = 6, 120  # in a GIF, and the most of each
STEPS = 600  # of an episode, that are kept to draw it where states may be large
_PIXELS, _DARKER = 360, 3
_PAUSE = 4  # frames, at the end of an episode


def frames_of(
    env: Environment,
    params: PyTree,
    played: WorldEpisodes,
    lane: int,
    overlay: World | bool = False,
    mapped: bool = False,
) -> Iterator[np.ndarray]:
    """The episode of a drawn lane; a long one, sped up.

    `overlay` draws the loops of the visited cells: it is the lane's world, or True for a level.
    `mapped` darkens the cells of a gridworld that have not yet been in view.
    """
    grid, states = env.unwrapped, played.states
    count = min(played.metrics["length"][lane] + 1, len(jax.tree.leaves(states)[0]))
    for step in np.unique(np.linspace(0, count - 1, FRAMES).round().astype(int)):
        state = jax.tree.map(lambda leaf, step=step: leaf[step, lane], states)
        if not isinstance(grid, Env):
            yield (frame := env.render_rgb(state, params))
            continue
        if step == 0:
            surface = terrain_of(state, params, grid).geometry.surface()
            overlay = to_world(state.level) if overlay is True else overlay
            tile = default_tile(surface, _PIXELS)
            first_seen = _first_seen(grid, params, states, lane, surface) if mapped else None
        frame = grid.render_rgb(state, params, tile=tile)
        if first_seen is not None:
            frame[(first_seen > step).repeat(tile, 0).repeat(tile, 1)] //= _DARKER
        if isinstance(overlay, World):
            visited, (x, y) = np.zeros(surface.shape, bool), states.xy
            visited[y[: step + 1, lane], x[: step + 1, lane]] = True
            frame = overlay_h1(frame, overlay, visited)
        yield frame
    yield from [frame] * _PAUSE


def _first_seen(
    grid: Env, params: Params, states: State, lane: int, surface: Surface
) -> np.ndarray:
    """(H, W): the step at which each cell first came into the lane's view."""
    own = jax.tree.map(lambda leaf: leaf[:, lane], states)
    cells = np.asarray(_cells_in_view(own, params, grid)).reshape(len(own.steps), -1)
    first = np.full(surface.width * surface.height + 1, len(cells))  # the last takes those of -1
    np.minimum.at(first, cells, np.arange(len(cells))[:, None])
    return first[:-1].reshape(surface.shape)


@functools.partial(jax.jit, static_argnums=2)
def _cells_in_view(states: State, params: Params, grid: Env) -> jax.Array:
    def one(state: State) -> jax.Array:
        unseen = view(state, params, grid) == Seen.UNSEEN
        return jnp.where(unseen, -1, view_cells(state, params, grid))

    return jax.vmap(one)(states)


def captioned_frames(
    env: Environment, params: object, played: WorldEpisodes, title: str, mapped: bool = False
) -> Iterator[np.ndarray]:
    """The episodes of all drawn lanes, each under the title and its outcome."""
    metrics = played.metrics
    for lane in range(jax.tree.leaves(played.states)[0].shape[1]):
        outcome = f"return {metrics['return'][lane]:.2f}"
        if "success" in metrics:
            outcome = "goal" if metrics["success"][lane] else "no goal"
        caption = f"{title}: {outcome} in {metrics['length'][lane]} steps"
        frames = frames_of(env, params, played, lane, mapped=mapped)
        yield from (with_caption(frame, caption) for frame in frames)


def save_heat_maps(path: Path, worlds: Sequence[tuple[str, World, WorldEpisodes]]) -> None:
    """One for each titled world."""
    from matplotlib.figure import Figure

    columns = min(len(worlds), 3)
    lines = -(-len(worlds) // columns)
    figure = Figure(figsize=(5 * columns, 4.6 * lines), layout="constrained")
    for place, (title, world, played) in enumerate(worlds, 1):
        ax, (width, height) = figure.add_subplot(lines, columns, place), world.size
        visit_heatmap(world, np.asarray(played.visits)[:height, :width], ax)
        ax.set_title(title, parse_math=False)
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=100)

"""The peers and the floors, each in a form that the shared loops can time.

A peer is imported only when it is asked for: some start JAX's threads as they load.
"""

import functools
import importlib.machinery
import importlib.util
import math
import os
import sys
from collections.abc import Callable
from importlib import metadata
from types import ModuleType

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from timing import Played

from topojax import ArraySpec, Env
from topojax.core.arrays import look_up
from topojax.core.types import Key, PyTree
from topojax.throughput.workload import Stepper

WORK_DONE = {
    "topogym": "The same world and view, in Python. More work: a full info at every step.",
    "XLand-MiniGrid": (
        "More work: a 7×7×2 view, six actions, and rules and goals for objects. Less: an empty "
        "room has nothing to occlude."
    ),
    "Navix": (
        "More work: a 7×7 view of int32, and seven actions with objects. Less: an empty room has "
        "nothing to occlude."
    ),
    "gymnax": "Less work: it observes four numbers, with no view and no heading, in one layout.",
    "JaxUED": (
        "More work: a 7×7×3 view and a heading; with new levels, one is generated for every lane "
        "at every step. Less: its view passes through walls; its walls fall at random on a plane, "
        "with no search for a route; and its episodes last up to 250 steps, so fewer end."
    ),
    "EnvPool": (
        "C++ on one thread, called from Python at every step. More work: a 7×7×3 view, 96 bytes of "
        "mission text, and new doorways every 100 steps or fewer. Less: a smaller world, and an "
        "info that measures nothing."
    ),
    "PufferLib": (
        "C on one thread, called from Python at every step, without its Python wrapper. More work: "
        "five actions, a key and a locked door, and a grid of its own in each lane. Less: its 7×7 "
        "view is neither turned nor occluded, and overwrites the last; it writes no done flag; and "
        "it has one 19×19 map, which it draws again every 512 steps and never generates."
    ),
}
_SHORT_CALL = 2**12  # steps: for a slow environment these already hide the cost of a call
_JAXUED_WALLS = 0.064  # the share of the cells that a chamber and a decoy take of 25×25


def fill_floor(env: Env) -> Stepper:
    """A lane that only sets every entry of its observation to one value: a memset."""

    def step(key: Key, state: PyTree, action: jax.Array, params: PyTree) -> tuple[PyTree, PyTree]:
        specs = env.observation_spec
        return state, jax.tree.map(lambda spec: jnp.full(spec.shape, action, spec.dtype), specs)

    return Stepper(lambda key, params: (), step, (), env.action_spec)


def copy_floor(env: Env) -> Stepper:
    """A lane that only writes out one of three stored views, so its bytes differ as a view's do."""

    def step(key: Key, state: PyTree, action: jax.Array, views: jax.Array) -> tuple[PyTree, PyTree]:
        return state, look_up(views, action)

    shape = env.num_actions, *env.observation_spec.shape
    views = jnp.arange(math.prod(shape)).astype(env.observation_spec.dtype).reshape(shape)
    return Stepper(lambda key, params: (), step, views, env.action_spec)


def topogym_env(name: str, **fields: object) -> gymnasium.Env:
    import topogym  # noqa: F401  (registers its ids)

    return gymnasium.make(f"TopoGym/{name}-v0", **fields)


def envpool_four_rooms(lanes: int) -> Played:
    import envpool

    envs = envpool.make_gymnasium("MiniGrid-FourRooms-v0", num_envs=lanes, num_threads=1)
    return Played(envs, lanes)


class PufferGrid:
    """PufferLib's C grid, behind as much of a vector environment as `Played` calls."""

    def __init__(self, lanes: int) -> None:
        self.views, self.actions = np.zeros((lanes, 49), np.uint8), np.zeros(lanes, np.uint32)
        self.rewards, self.dones = np.zeros((2, lanes), np.float32)
        self.grid = _cy_grid().CGrid(self.views, self.actions, self.rewards, self.dones, lanes)

    def reset(self) -> None:
        self.grid.reset()

    def step(self, actions: np.ndarray) -> None:
        self.actions[:] = actions
        self.grid.step()


def pufferlib_grid(lanes: int) -> Played:
    grid = PufferGrid(lanes)
    played = Played(grid, lanes, actions=5)
    first = grid.views.copy()
    played.rate(0)
    if np.array_equal(grid.views, first):
        raise RuntimeError("PufferLib's step changes no observation, so its rate would be false")
    return played


@functools.cache
def _cy_grid() -> ModuleType:
    """The compiled module alone: its package needs older versions of NumPy and Gymnasium."""
    folder = metadata.distribution("pufferlib").locate_file("pufferlib/ocean/grid")
    spec = importlib.machinery.PathFinder.find_spec("cy_grid", [str(folder)])
    flags = sys.getdlopenflags()
    # Without this its C function `step` binds to glibc's of that name, and does nothing.
    sys.setdlopenflags(os.RTLD_NOW | getattr(os, "RTLD_DEEPBIND", 0))
    try:
        module = importlib.util.module_from_spec(spec)
    finally:
        sys.setdlopenflags(flags)
    spec.loader.exec_module(module)
    return module


def xland_empty() -> Stepper:
    import xminigrid
    from xminigrid.wrappers import GymAutoResetWrapper

    env, params = xminigrid.make("MiniGrid-Empty-16x16")
    env = GymAutoResetWrapper(env)

    def step(key: Key, ts: PyTree, action: jax.Array, params: PyTree) -> tuple[PyTree, PyTree]:
        ts = env.step(params, ts, action)
        return ts, (ts.observation, ts.reward, ts.last())

    actions = choices(env.num_actions(params))
    return with_raw_keys(
        Stepper(lambda key, p: env.reset(p, key), step, params, actions, _SHORT_CALL)
    )


def navix_empty() -> Stepper:
    import navix

    view = navix.observations.categorical_first_person
    env = navix.make("Navix-Empty-16x16-v0", observation_fn=view)

    def step(key: Key, ts: PyTree, action: jax.Array, _: PyTree) -> tuple[PyTree, PyTree]:
        ts = env.step(ts, action)
        return ts, (ts.observation, ts.reward, ts.is_done())

    actions = choices(len(env.action_set))
    return with_raw_keys(Stepper(lambda key, _: env.reset(key), step, (), actions, _SHORT_CALL))


def gymnax_four_rooms() -> Stepper:
    import gymnax

    env, params = gymnax.make("FourRooms-misc")

    def step(key: Key, state: PyTree, action: jax.Array, _: PyTree) -> tuple[PyTree, PyTree]:
        obs, state, reward, terminated, truncated, _ = env.step(key, state, action, params)
        return state, (obs, reward, terminated | truncated)

    return Stepper(lambda key, _: env.reset(key, params)[1], step, (), choices(env.num_actions))


def jaxued_generator(side: int) -> Callable[[Key], PyTree]:
    from jaxued.environments.maze import make_level_generator

    return make_level_generator(side, side, round(_JAXUED_WALLS * side**2))


def jaxued_maze(side: int, new_levels: bool) -> Stepper:
    """With a view of our size. Without `new_levels`, a lane plays one level again and again."""
    from jaxued.environments import Maze
    from jaxued.wrappers import AutoReplayWrapper, AutoResetWrapper

    jax.tree_map = jax.tree.map  # JaxUED 0.0.1 calls it by a name that JAX has since removed
    maze, generate = Maze(side, side, agent_view_size=7), jaxued_generator(side)
    env = AutoResetWrapper(maze, generate) if new_levels else AutoReplayWrapper(maze)
    params = maze.default_params

    def reset(key: Key, _: PyTree) -> PyTree:
        level_key, reset_key = jax.random.split(key)
        return env.reset_to_level(reset_key, generate(level_key), params)[1]

    def step(key: Key, state: PyTree, action: jax.Array, _: PyTree) -> tuple[PyTree, PyTree]:
        obs, state, reward, done, _ = env.step(key, state, action, params)
        return state, (obs, reward, done)

    stepper = with_raw_keys(Stepper(reset, step, (), choices(maze.action_space(params).n)))
    return stepper._replace(steps_per_call=_SHORT_CALL) if new_levels else stepper


def with_raw_keys(stepper: Stepper) -> Stepper:
    """For a peer that keeps a key in its state, as the two words that `PRNGKey` returns."""
    return stepper._replace(
        reset=lambda key, params: stepper.reset(jax.random.key_data(key), params),
        step=lambda key, *rest: stepper.step(jax.random.key_data(key), *rest),
    )


def choices(count: int) -> ArraySpec:
    return ArraySpec((), np.dtype(np.int32), 0, count - 1)

"""Random walks and random goals on the plane, in batches."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax import checks
from topojax.core.types import Key
from topojax.tasks.goals.points import check_found, first_accepted, inside, read_points, read_span
from topojax.tasks.point_mass.plane import Plane
from topojax.tasks.point_mass.types import BodyT, PlaneParamsT


def collect(
    key: Key,
    env: Plane[BodyT, PlaneParamsT],
    params: PlaneParamsT,
    steps: int,
    batch_size: int = 1,
) -> dict[str, jax.Array]:
    """Record random walks from random starts, with no time limit.

    Args:
        key: draws the starts and the actions.
        env: a PointMass or Macaw environment.
        params: its params.
        steps: how many states each walk has, at least 2.
        batch_size: how many walks there are, B.

    Returns:
        `pixels` `(B, steps, 3, size, size)`, `actions` `(B, steps, 2)` and `states`
            `(B, steps, 2)`, all float32. Action t applies at state t, and the last is zero.
    """
    steps = checks.integer("steps", steps, 2)
    keys = jax.random.split(key, checks.integer("batch_size", batch_size, 1))
    return _walk_randomly(env, steps, keys, params)


def sample_goals(
    key: Key,
    env: Plane[BodyT, PlaneParamsT],
    states: npt.ArrayLike,
    distance: tuple[float, float] = (0.2, 0.5),
) -> jax.Array:
    """Draw a goal within the bounds for each state, at a uniform angle and distance.

    Args:
        key: a PRNG key.
        env: a PointMass or Macaw environment.
        states: `(B, 2)` positions.
        distance: the nearest and the farthest that a goal may be.

    Returns:
        `(B, 2)` float32 goals.

    Raises:
        ValueError: if 10,000 draws find no goal for a state. Under `jit` its goal is NaN instead.
    """
    starts = read_points("states", states, (None, 2), env.bounds)
    goals = _draw_goals(env.bounds, jax.random.split(key, len(starts)), starts, read_span(distance))
    return check_found(goals, starts, distance, env.bounds)


@functools.partial(jax.jit, static_argnums=0)
def _draw_goals(
    bounds: tuple[float, float], keys: Key, starts: jax.Array, span: jax.Array
) -> jax.Array:
    def propose(key: Key, start: jax.Array, attempt: jax.Array) -> tuple[jax.Array, jax.Array]:
        turn, reach = jax.random.uniform(jax.random.fold_in(key, attempt), (2,), jnp.float32)
        angle, radius = 2 * np.pi * turn, span[0] + reach * (span[1] - span[0])
        goal = start + radius * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
        return goal, inside(goal, bounds)[0]

    def draw(key: Key, start: jax.Array) -> jax.Array:
        return first_accepted(functools.partial(propose, key, start), 2)

    return jax.vmap(draw)(keys, starts)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _walk_randomly(
    env: Plane[BodyT, PlaneParamsT], steps: int, keys: Key, params: PlaneParamsT
) -> dict[str, jax.Array]:
    def advance(state: BodyT, action: jax.Array) -> tuple[BodyT, tuple[jax.Array, jax.Array]]:
        return env._move(state, action, params), (state.position, env._phase(state))

    def walk(key: Key) -> dict[str, jax.Array]:
        reset_key, action_key = jax.random.split(key)
        actions = jax.random.uniform(action_key, (steps, 2), jnp.float32, -1, 1).at[-1].set(0)
        _, visited = jax.lax.scan(advance, env._seeded(reset_key, None, params), actions)
        states, phases = visited
        return {"pixels": env._render(states, phases, params), "actions": actions, "states": states}

    return jax.vmap(walk)(keys)

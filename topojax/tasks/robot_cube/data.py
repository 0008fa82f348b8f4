"""Tasks, and the expert's solutions and demonstrations, in batches. No time limit applies."""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax import checks
from topojax.core.inputs import is_traced, read_floats, real
from topojax.core.types import Key, TreeT
from topojax.tasks.goals.points import check_found, read_span
from topojax.tasks.goals.trajectories import move_lanes
from topojax.tasks.robot_cube import rules
from topojax.tasks.robot_cube.env import RobotCube
from topojax.tasks.robot_cube.types import RobotCubeParams, RobotCubeState

_Recorded = tuple[RobotCubeState, jax.Array]  # the lanes, and the actions that they take


def sample_targets(
    key: Key,
    env: RobotCube,
    states: RobotCubeState | npt.ArrayLike,
    distance: tuple[float, float] | None = None,
) -> jax.Array:
    """Draw a goal for each lane, uniformly from the workspace at some distance from its cube.

    Args:
        key: a PRNG key.
        env: a RobotCube environment.
        states: the state of B lanes, or their `(B, 7)` coordinates.
        distance: the nearest and the farthest that a goal may be, seen from above. By default
            from 0.07 to 0.3, or from 0.044 to 0.17 for the SO-101.

    Returns:
        `(B, 3)` float32 goals: on the table for `"pick"`, and above it for `"reach"`.

    Raises:
        ValueError: if 10,000 draws find no goal for a lane. Under `jit` its x and y are NaN.
    """
    cubes = read_floats("states", env._read_states(states), (None, env.state_dim))[:, 4:]
    distance = env._arm.goal_span if distance is None else distance
    goals = _draw_goals(env, key, cubes, read_span(distance))
    return check_found(goals, cubes, distance, "the workspace")


def tasks(
    key: Key,
    env: RobotCube,
    params: RobotCubeParams,
    batch_size: int = 1,
    distance: tuple[float, float] | None = None,
) -> tuple[RobotCubeState, jax.Array]:
    """Draw pairs of a start and a goal, for `solve`, `run_policy` or `goal_reaching`.

    Args:
        key: a PRNG key.
        env: a RobotCube environment.
        params: its params.
        batch_size: how many pairs there are, B.
        distance: as in `sample_targets`. If it is left out, the goals are those of `env.reset`.

    Returns:
        The state of B new lanes, and their `(B, 3)` goals, which are also the state's `goal`.
    """
    start_key, goal_key = jax.random.split(key)
    keys = jax.random.split(start_key, checks.integer("batch_size", batch_size, 1))
    start = _start_lanes(env, keys, params)
    if distance is not None:
        start = start.replace(goal=sample_targets(goal_key, env, start, distance))
    return start, start.goal


def solve(
    env: RobotCube,
    params: RobotCubeParams,
    start: RobotCubeState,
    target: npt.ArrayLike | None = None,
    steps: int = 60,
) -> RobotCubeState:
    """Let the expert act, and return where it ends. Render that for an image of the goal.

    Args:
        env: a RobotCube environment.
        params: its params.
        start: the state of B lanes.
        target: `(B, 3)` goals. The lanes' own if left out.
        steps: how many actions the expert takes.

    Returns:
        The state of the B lanes after the last action. Their clocks have not advanced.
    """

    def advance(lanes: RobotCubeState, _: jax.Array) -> tuple[RobotCubeState, None]:
        return move_lanes(env, lanes, _ask_expert(env, lanes, params), params), None

    env._check_params(params)
    lanes = env._read_lanes(start, target, params)
    return _scan(advance, lanes, jnp.zeros(checks.integer("steps", steps, 1)), params)[0]


def collect(
    key: Key,
    env: RobotCube,
    params: RobotCubeParams,
    steps: int,
    batch_size: int = 1,
    noise: float = 0.04,
    cameras: Sequence[str] | None = None,
) -> dict[str, jax.Array]:
    """Record the expert from random starts. A lane that reaches its goal draws another.

    Args:
        key: draws the starts, the goals and the noise.
        env: a RobotCube environment.
        params: its params.
        steps: how many states each recording has, at least 2.
        batch_size: how many recordings there are, B.
        noise: the standard deviation of the Gaussian noise that is added to each action.
        cameras: a list of V cameras. If it is left out, the environment's own camera is used.

    Returns:
        `pixels` `(B, steps, 3, size, size)`, or `(B, steps, V, 3, size, size)` with `cameras`;
            `actions` `(B, steps, 4)`; `states` `(B, steps, 7)`; and `goals` `(B, steps, 3)`.
            Action t applies at state t and aims at goal t, and the last action is zero. The
            images do not show the goal.
    """
    steps, names = checks.integer("steps", steps, 2), _read_cameras(env, cameras)
    if real("noise", noise) < 0:
        raise ValueError(f"noise must be at least 0, got {noise!r}")

    def advance(lanes: RobotCubeState, key: Key) -> tuple[RobotCubeState, _Recorded]:
        lanes, actions = _demonstrate(env, key, lanes, params, jnp.float32(noise))
        return move_lanes(env, lanes, actions, params), (lanes, actions)

    start_key, step_key = jax.random.split(key)
    start = tasks(start_key, env, params, batch_size)[0]
    last, earlier = _scan(advance, start, jax.random.split(step_key, steps - 1), params)
    states, actions = _append_last(earlier, (last, jnp.zeros_like(earlier[1][0])))
    views = [env.render(states, params, name) for name in names]
    return {
        "pixels": views[0] if cameras is None else jnp.stack(views, axis=2),
        "actions": actions,
        "states": states.coordinates,
        "goals": states.goal,
    }


def _read_cameras(env: RobotCube, cameras: object) -> list[str]:
    if cameras is None:
        return [env.camera]
    if not isinstance(cameras, list | tuple) or not cameras:
        raise ValueError(f"cameras must be a list of one or more names, got {cameras!r}")
    return [env._view(name).camera for name in cameras]


def _scan(
    advance: Callable[[RobotCubeState, jax.Array], tuple[RobotCubeState, TreeT]],
    lanes: RobotCubeState,
    inputs: jax.Array,
    params: RobotCubeParams,
) -> tuple[RobotCubeState, TreeT]:
    """`jax.lax.scan`. Outside `jit` it loops in Python, so that calls share one compiled step."""
    if is_traced((lanes, inputs, params)):
        return jax.lax.scan(advance, lanes, inputs)
    outputs = []
    for item in inputs:
        lanes, output = advance(lanes, item)
        outputs.append(output)
    return lanes, jax.tree.map(lambda *rows: jnp.asarray(np.stack(rows)), *outputs)


@jax.jit
def _append_last(earlier: TreeT, last: TreeT) -> TreeT:
    """Leaves (B, T + 1, ...), from leaves (T, B, ...) and (B, ...)."""
    return jax.tree.map(lambda a, b: jnp.concatenate([a, b[None]]).swapaxes(0, 1), earlier, last)


@functools.partial(jax.jit, static_argnums=0)
def _start_lanes(env: RobotCube, keys: Key, params: RobotCubeParams) -> RobotCubeState:
    return jax.vmap(lambda key: env._seeded(key, None, params))(keys)


@functools.partial(jax.jit, static_argnums=0)
def _draw_goals(env: RobotCube, key: Key, cubes: jax.Array, span: jax.Array) -> jax.Array:
    draw = functools.partial(rules.draw_goal, env._arm, env.task)
    noise = jax.random.bits(key, (len(cubes),), jnp.uint32)
    return jax.vmap(draw, in_axes=(0, 0, None))(noise, cubes, span)


@functools.partial(jax.jit, static_argnums=0)
def _ask_expert(env: RobotCube, lanes: RobotCubeState, params: RobotCubeParams) -> jax.Array:
    return jax.vmap(env.expert, in_axes=(0, None))(lanes, params)


@functools.partial(jax.jit, static_argnums=0)
def _demonstrate(
    env: RobotCube, key: Key, lanes: RobotCubeState, params: RobotCubeParams, noise: jax.Array
) -> tuple[RobotCubeState, jax.Array]:
    """The lanes, with a new goal for each that has succeeded, and the expert's noisy actions."""
    goal_key, noise_key = jax.random.split(key)
    fresh = sample_targets(goal_key, env, lanes)
    renew = env.success(lanes, lanes.goal) & jnp.isfinite(fresh[:, 0])
    lanes = lanes.replace(goal=jnp.where(renew[:, None], fresh, lanes.goal))
    actions = _ask_expert(env, lanes, params)
    actions += noise * jax.random.normal(noise_key, actions.shape, jnp.float32)
    return lanes, jnp.clip(actions, -1, 1)

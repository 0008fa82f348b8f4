"""A rollout, the listing of stages, and the table of results by stage."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.static import replace
from topojax.core.timestep import TimeStep
from topojax.core.types import Int
from topojax.tasks.curriculum.env import CurriculumGrid
from topojax.tasks.curriculum.types import Cell, CurriculumParams, CurriculumState
from topojax.tasks.table import Table

Policy = Callable[[jax.Array, dict[str, jax.Array]], Int]  # (key, one lane's obs) -> action
_Step = tuple[CurriculumState, TimeStep]
_Carry = tuple[CurriculumState, TimeStep, jax.Array]  # and whether any action was invalid
_Ending = tuple[dict[str, jax.Array], jax.Array]  # the last info, and that flag


class EpisodeStart(NamedTuple):
    episode: int
    stage: str
    changed: bool
    goal: Cell
    obstacles: int


class StageResult(NamedTuple):
    stage: str
    episodes: int
    mean_return: float
    mean_steps: float
    success_rate: float


def rollout(
    key: jax.Array, env: CurriculumGrid, params: CurriculumParams, policy: Policy | None = None
) -> list[tuple[CurriculumState, TimeStep]]:
    """Play one episode.

    Args:
        key: a PRNG key.
        env: what `topojax.make("TopoJAX/Curriculum-v0")` returned.
        params: likewise.
        policy: a JAX function `policy(key, obs)` that gives one lane's action. If left out,
            actions are random.

    Returns:
        The state and the time step after the reset, and after every step up to the last.
    """
    env = replace(env, autoreset=False)
    act = jax.jit(functools.partial(_act, env, policy))
    reset_key, key = jax.random.split(key)
    history = [jax.jit(env.reset)(reset_key, params)]
    while not history[-1][1].done:
        history.append(act(key, *history[-1], params))
    return history


def list_stages(
    key: jax.Array, env: CurriculumGrid, params: CurriculumParams, episodes: int = 30
) -> Table[EpisodeStart]:
    """Show how each of a lane's first episodes begins.

    Args:
        key: a PRNG key.
        env: what `topojax.make("TopoJAX/Curriculum-v0")` returned.
        params: likewise.
        episodes: how many.

    Returns:
        A tuple that prints as a table. Each row has `episode`, `stage` (its name), `changed`,
        `goal` and the number of `obstacles`.
    """
    keys = jax.random.split(key, checks.integer("episodes", episodes, 1))
    info = jax.device_get(_openings(env, keys, params)[1].info)
    return Table(
        EpisodeStart(
            episode=int(info["episode_index"][index]),
            stage=env.stage_names[info["stage"][index]],
            changed=bool(info["stage_changed"][index]),
            goal=tuple(info["goal"][index].tolist()),
            obstacles=int((info["obstacles"][index, :, 0] >= 0).sum()),
        )
        for index in range(len(keys))
    )


def evaluate_stages(
    key: jax.Array,
    env: CurriculumGrid,
    params: CurriculumParams,
    policy: Policy | None = None,
    episodes: int = 30,
    lanes: int = 1,
) -> Table[StageResult]:
    """Score a policy in each stage.

    Args:
        key: a PRNG key.
        env: what `topojax.make("TopoJAX/Curriculum-v0")` returned.
        params: likewise.
        policy: a JAX function `policy(key, obs)` that gives one lane's action. If left out,
            actions are random.
        episodes: how many each lane plays, from its first.
        lanes: how many lanes play.

    Returns:
        A tuple that prints as a table. Each stage that was reached has a row with `stage` (its
        name), `episodes`, `mean_return`, `mean_steps` and `success_rate`.
    """
    shape = checks.integer("lanes", lanes, 1), checks.integer("episodes", episodes, 1)
    env = replace(env, autoreset=False)

    @jax.jit
    def play_all(key: jax.Array, params: CurriculumParams) -> _Ending:
        def play(key: jax.Array, state: CurriculumState, ts: TimeStep) -> _Ending:
            def advance(carry: _Carry) -> _Carry:
                state, ts = _act(env, policy, key, carry[0], carry[1], params)
                return state, ts, carry[2] | ts.info["invalid_input"]

            first = state, ts, jnp.bool_(False)
            _, last, invalid = jax.lax.while_loop(lambda carry: ~carry[1].done, advance, first)
            return last.info, invalid

        opening_keys, keys = jax.random.split(key, (2, *shape))
        openings = jax.vmap(lambda keys: _openings(env, keys, params))(opening_keys)
        return jax.vmap(jax.vmap(play))(keys, *openings)

    info, invalid = jax.device_get(play_all(key, params))
    if invalid.any():
        raise ValueError(f"the policy chose an action outside 0 to {env.num_actions - 1}")

    def result(stage: int) -> StageResult:
        played = info["stage"] == stage
        fields = ("episode_return", "steps", "goal_reached")
        means = (float(info[field][played].mean(dtype=np.float64)) for field in fields)
        return StageResult(env.stage_names[stage], int(played.sum()), *means)

    return Table(map(result, np.unique(info["stage"])))


@functools.partial(jax.jit, static_argnums=0)
def _openings(env: CurriculumGrid, keys: jax.Array, params: CurriculumParams) -> _Step:
    """The first state and time step of one lane's successive episodes, stacked."""

    def restart(opening: _Step, key: jax.Array) -> tuple[_Step, _Step]:
        return env.restart(key, opening[0], params), opening

    return jax.lax.scan(restart, env.reset(keys[-1], params), keys)[1]


def _act(
    env: CurriculumGrid,
    policy: Policy | None,
    key: jax.Array,
    state: CurriculumState,
    ts: TimeStep,
    params: CurriculumParams,
) -> tuple[CurriculumState, TimeStep]:
    policy_key, step_key = jax.random.split(jax.random.fold_in(key, state.steps))
    action: Int
    if policy is None:
        action = jax.random.randint(policy_key, (), 0, env.num_actions, jnp.int32)
    else:
        action = policy(policy_key, ts.obs)
    return env.step(step_key, state, action, params)

"""Episodes as arrays, for offline learning: one `.npz`, with all episodes end to end."""

from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from topojax.agents.guided.wrappers import WithEpisodicMemory
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax.env.observations import observe
from topojax.evaluation.episodes import Episodes
from topojax.io.files import atomic_write
from topojax.runs.leaves import named_leaves
from topojax.wrappers.bonus import grid_state

FILE_NAME, FORMAT = "episodes.npz", 1


def step_of(
    env: Environment[PyTree, PyTree], state: PyTree, action: jax.Array, ts: TimeStep, params: PyTree
) -> dict[str, PyTree]:
    """What is kept of all lanes' step. Observations are always the environment's own."""
    step = {"actions": action, "rewards": ts.reward, "next_observations": ts.final_obs}
    if isinstance(grid := env.unwrapped, Env):
        lanes = grid_state(state)
        step["next_positions"] = lanes.position
        if isinstance(env, WithEpisodicMemory):
            step["next_observations"] = jax.vmap(lambda lane: observe(lane, params, grid))(lanes)
    return step | {"terminations": ts.terminated, "truncations": ts.truncated}


def step_bytes(env: Environment[PyTree, PyTree]) -> int:
    return 64 + 2 * sum(spec.bounds[0].nbytes for spec in jax.tree.leaves(env.observation_spec))


def episodes_of(played: Episodes, world: int) -> dict[str, np.ndarray]:
    """The steps that were taken, episode after episode."""
    lengths, arrays = played.figures["length"], {}
    for name, steps in named_leaves(played.watched["steps"]).items():
        lanes = steps.swapaxes(0, 1)
        taken = np.arange(len(steps) - 1)[None] < lengths[:, None]
        arrays[name] = lanes[:, 1:][taken]
        if name.startswith("next_"):
            arrays[name.removeprefix("next_")] = lanes[:, :-1][taken]
    return arrays | {"episode_lengths": lengths, "episode_worlds": np.full_like(lengths, world)}


def save(path: Path, worlds: Sequence[dict[str, np.ndarray]]) -> None:
    arrays = {name: np.concatenate([world[name] for world in worlds]) for name in worlds[0]}
    with atomic_write(path) as stream:
        np.savez_compressed(stream, allow_pickle=False, version=FORMAT, **arrays)

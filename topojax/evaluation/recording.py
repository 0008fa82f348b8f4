"""Episodes as arrays, for offline learning: one `.npz`, with all episodes end to end."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jax
import numpy as np

from topojax.agents.explorers.method import Trajectory
from topojax.agents.guided.wrappers import WithEpisodicMemory
from topojax.core.environment import Environment
from topojax.core.types import Obs, PyTree
from topojax.env.environment import Env
from topojax.env.observations import observe
from topojax.env.params import Params
from topojax.io.files import atomic_write
from topojax.io.memory import require_memory
from topojax.runs.leaves import named_leaves
from topojax.wrappers.bonus import grid_state

if TYPE_CHECKING:
    from topojax.evaluation.protocols import WorldBatch

RECORDING, FORMAT = "episodes.npz", 1


def seen_in(env: Environment, state: object, obs: Obs | None, params: Params) -> dict[str, object]:
    """The lanes' observations, which are the environment's own whatever the agent reads."""
    if not isinstance(grid := env.unwrapped, Env):
        return {"observations": obs}
    lanes = grid_state(state)
    if obs is None or isinstance(env, WithEpisodicMemory):
        obs = jax.vmap(lambda lane: observe(lane, params, grid))(lanes)
    return {"observations": obs, "positions": lanes.position}


def steps_of(seen: object, taken: Trajectory, truncated: jax.Array) -> tuple[object, jax.Array]:
    """A round's `(steps, lanes, ...)` arrays by name, and which of the steps were taken."""
    steps = {"actions": taken.action, "rewards": taken.reward}
    for name, history in named_leaves(seen).items():
        steps |= {name: history[:-1], f"next_{name}": history[1:]}
    return steps | {"terminations": taken.terminated, "truncations": truncated}, taken.live


def require_room_to_record(batches: Sequence["WorldBatch"]) -> None:
    """By episodes that all last as long as they may."""
    needed = 0
    for batch in batches:
        env, params = batch.schedule.env, batch.params()
        step = 64 + 2 * sum(spec.bounds[0].nbytes for spec in jax.tree.leaves(env.observation_spec))
        steps = len(batch.rows) * (env.step_limit(params) or batch.schedule.limit)
        if isinstance(params, Params) and params.tables and params.max_steps is None:
            worlds = np.unique((batch.assignment.options or {}).get("world", 0))
            steps = min(steps, int(np.asarray(params.tables.horizon)[worlds].sum()))
        needed += 2 * batch.schedule.episodes * steps * step
    require_memory("--record", needed, "use fewer episodes or worlds")


class Tape:
    """What the host has kept of a batch's rounds. Each world has `lanes` adjacent lanes."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._states: list[object] = []
        self._steps: list[dict[str, np.ndarray]] = []

    def add_states(self, history: object) -> None:
        """Each round's begins with the last state of the round before."""
        first = min(len(self._states), 1)
        self._states.append(jax.tree.map(lambda leaf: np.array(leaf)[first:], history))

    def add_steps(self, found: tuple[Mapping[str, jax.Array], jax.Array], turn: np.ndarray) -> None:
        """What `steps_of` returned. `turn` is `(lanes,)`, and grows with each episode."""
        steps, taken = found[0], np.asarray(found[1])
        lane = taken.nonzero()[1]
        kept = {name: np.asarray(array)[taken] for name, array in steps.items()}
        self._steps.append(kept | {"lane": lane, "turn": turn[lane]})

    def states(self, place: int, drawn: np.ndarray | None) -> PyTree:
        if drawn is None or not self._states or not (own := drawn // self._lanes == place).any():
            return None
        return jax.tree.map(lambda *rounds: np.concatenate(rounds)[:, own], *self._states)

    def steps(self, place: int) -> dict[str, np.ndarray] | None:
        if not self._steps:
            return None
        steps = jax.tree.map(lambda *rounds: np.concatenate(rounds), *self._steps)
        self._steps = [dict(steps)]
        lane, turn = steps.pop("lane"), steps.pop("turn")
        own = np.flatnonzero(lane // self._lanes == place)
        order = own[np.lexsort((lane[own], turn[own]))]
        return {name: array[order] for name, array in steps.items()}


def save_recording(path: Path, worlds: Sequence[Mapping[str, np.ndarray]]) -> None:
    """Each world has its steps and its `episode_lengths`."""
    arrays = {name: np.concatenate([world[name] for world in worlds]) for name in worlds[0]}
    counts = [len(world["episode_lengths"]) for world in worlds]
    arrays["episode_worlds"] = np.arange(len(worlds), dtype=np.int32).repeat(counts)
    with atomic_write(path) as stream:
        np.savez_compressed(stream, allow_pickle=False, version=FORMAT, **arrays)

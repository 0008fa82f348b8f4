"""What the host keeps of episodes: states to draw, and steps to save for offline learning."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from topojax.agents.guided.wrappers import WithEpisodicMemory
from topojax.agents.searcher.wrapper import WithMap
from topojax.core.environment import Environment
from topojax.core.types import Obs, PyTree
from topojax.env.environment import Env
from topojax.env.observations import observe
from topojax.env.params import Params
from topojax.io.files import atomic_write
from topojax.runs.leaves import named_leaves
from topojax.wrappers.bonus import grid_state

RECORDING, FORMAT = "episodes.npz", 1


class Capture(NamedTuple):
    """What is to be kept. By default, nothing."""

    drawn: np.ndarray | None = None  # the lanes whose first episode is to be drawn; -1 is none
    max_steps: int = 2**31  # that are kept of those
    record: bool = False  # keep every step of every lane


class Moves(NamedTuple):
    """A round's `(rollout, lanes)` arrays, under the names that they are saved by."""

    actions: jax.Array
    rewards: jax.Array
    terminations: jax.Array
    truncations: jax.Array
    live: jax.Array  # the step was taken


class Captured(NamedTuple):
    """The lanes at one step; or, stacked, before each step of a round and after the last."""

    states: PyTree  # of a gridworld's lanes, if their visits are counted
    drawn: object  # the states of the lanes to be drawn
    recorded: dict[str, object] | None  # from `seen_in`


def seen_in(env: Environment, state: object, obs: Obs | None, params: Params) -> dict[str, object]:
    """The lanes' observations, which are the environment's own whatever the agent reads."""
    if not isinstance(grid := env.unwrapped, Env):
        return {"observations": obs}
    lanes = grid_state(state)
    if obs is None or isinstance(env, WithEpisodicMemory | WithMap):
        obs = jax.vmap(lambda lane: observe(lane, params, grid))(lanes)
    return {"observations": obs, "positions": lanes.position}


class Recorder:
    """The rounds of a batch, as far as they are captured. Each world has `lanes` adjacent lanes."""

    def __init__(self, capture: Capture, lanes: int) -> None:
        self._drawn = np.zeros(0, int) if capture.drawn is None else capture.drawn
        self._drawing, self._room = self._drawn[self._drawn >= 0], capture.max_steps
        self._lanes = lanes
        self._states: list[object] = []
        self._steps: list[dict[str, np.ndarray]] = []

    def add(
        self, history: Captured, moves: Moves | None, over: jax.Array, turn: np.ndarray
    ) -> None:
        """A round, after which some lanes are `over`. A lane's `turn` grows with each episode."""
        if len(self._drawing) and self._room > 0:
            first = min(len(self._states), 1)  # a round begins where the one before ended
            self._states.append(jax.tree.map(lambda leaf: np.array(leaf)[first:], history.drawn))
            self._room -= len(jax.tree.leaves(history.drawn)[0]) - 1
            self._drawing = self._drawing[~np.array(over)[self._drawing]]
        if moves is not None:
            steps = jax.device_get(moves._asdict())
            for name, seen in named_leaves(jax.device_get(history.recorded)).items():
                steps |= {name: seen[:-1], f"next_{name}": seen[1:]}
            live = steps.pop("live")
            kept, lane = {name: array[live] for name, array in steps.items()}, live.nonzero()[1]
            self._steps.append(kept | {"lane": lane, "turn": turn[lane]})

    def states(self, place: int) -> PyTree:
        """`(1 + steps, drawn lanes, ...)` of the world at `place`, or None."""
        if not self._states or not (own := self._drawn // self._lanes == place).any():
            return None
        return jax.tree.map(lambda *rounds: np.concatenate(rounds)[:, own], *self._states)

    def steps(self, place: int) -> dict[str, np.ndarray] | None:
        """Those of the world at `place`, episode after episode."""
        if not self._steps:
            return None
        steps = jax.tree.map(lambda *rounds: np.concatenate(rounds), *self._steps)
        self._steps = [dict(steps)]
        lane, turn = steps.pop("lane"), steps.pop("turn")
        own = np.flatnonzero(lane // self._lanes == place)
        order = own[np.lexsort((lane[own], turn[own]))]
        return {name: array[order] for name, array in steps.items()}


def save_recording(path: Path, worlds: Sequence[Mapping[str, np.ndarray]]) -> None:
    """One `.npz`, with all episodes end to end. A world has its steps and `episode_lengths`."""
    arrays = {name: np.concatenate([world[name] for world in worlds]) for name in worlds[0]}
    counts = [len(world["episode_lengths"]) for world in worlds]
    arrays["episode_worlds"] = np.arange(len(worlds), dtype=np.int32).repeat(counts)
    with atomic_write(path) as stream:
        np.savez_compressed(stream, allow_pickle=False, version=FORMAT, **arrays)

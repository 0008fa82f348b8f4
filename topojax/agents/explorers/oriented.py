"""PPO for one world's route: its network is also told the heading, and the position more finely."""

import dataclasses
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers.bearing import Bearing, apparent_moves, reckon
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.learner import FEATURES, Learner, LearnerState, features
from topojax.agents.explorers.method import Percept, Trajectory, on_wormhole
from topojax.core.types import Key

_PERIODS = (16, 32, 64, 128)  # in cells, of the waves that encode a coordinate
_HEADINGS = 4


class OrientedState(NamedTuple):
    learnt: LearnerState
    bearings: Bearing  # (lanes,)
    round_bearings: Bearing  # what those were as the round began


@dataclasses.dataclass(frozen=True)
class WideLearner(Learner):
    """The `Learner` of an `Oriented`, which works out its inputs."""

    epochs: int = 1

    _inputs: ClassVar[int] = FEATURES + 4 * len(_PERIODS) + _HEADINGS + 1


@dataclasses.dataclass(frozen=True)
class Oriented:
    """It has a `Method`'s functions. In open ground no view tells which way the agent faces."""

    learner: WideLearner

    def init(self, key: Key, gluing: Gluing) -> OrientedState:
        blank = jax.vmap(Bearing.blank, axis_size=self.learner.lanes)()
        return OrientedState(self.learner.init(key, gluing), blank, blank)

    def act(
        self, state: OrientedState, percept: Percept, draw: jax.Array
    ) -> tuple[Bearing, jax.Array]:
        """The state's next `bearings`, which are all that acting changes, and the actions."""
        bearings = _reckon(state.bearings, percept)
        _, action = self.learner._act_on(_inputs(percept, bearings), state.learnt, percept, draw)
        return bearings._replace(action=action), action

    def learn(self, state: OrientedState, trajectory: Trajectory) -> OrientedState:
        inputs = _inputs(trajectory.percepts, bearings_in(trajectory, state.round_bearings))
        learnt, _ = self.learner._update_on(inputs, state.learnt, trajectory)
        return OrientedState(learnt, state.bearings, state.bearings)


def bearings_in(trajectory: Trajectory, first: Bearing) -> Bearing:
    """(rollout + 1, lanes): those that `act` had in a round that began with `first`."""

    def step(before: Bearing, taken: tuple[Percept, jax.Array]) -> tuple[Bearing, Bearing]:
        bearings = _reckon(before, taken[0])
        return bearings._replace(action=taken[1]), bearings

    actions = jnp.concatenate([trajectory.action, trajectory.action[-1:]])
    return jax.lax.scan(step, first, (trajectory.percepts, actions))[1]


@jax.vmap
def _reckon(before: Bearing, percept: Percept) -> Bearing:
    warped = on_wormhole(percept.view)
    moves, flips = apparent_moves(before.position, percept.position, percept.size)
    return reckon(before, percept.position, percept.steps, warped, moves, flips)


def _inputs(percept: Percept, bearings: Bearing) -> jax.Array:
    """A `Learner`'s features, waves of x and y, the heading if it is known, and the mirroring."""
    periods = np.repeat(np.array(_PERIODS, np.float32), 4)
    shifts = np.tile(np.array([0, 0, 0.25, 0.25], np.float32), len(_PERIODS))
    turns = jnp.tile(percept.position.astype(jnp.float32), 2 * len(_PERIODS)) / periods + shifts
    waves = 4 * jnp.abs(turns - jnp.round(turns)) - 1  # triangular, which is cheaper than a sine
    heading = jax.nn.one_hot(bearings.heading, _HEADINGS, dtype=jnp.float32)
    mirrored = bearings.mirrored[..., None].astype(jnp.float32)
    return jnp.concatenate([features(percept), waves, heading, mirrored], axis=-1)

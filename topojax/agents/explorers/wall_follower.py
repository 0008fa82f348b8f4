"""A scripted agent that keeps a wall on its right."""

import dataclasses

import jax
import jax.numpy as jnp

from topojax.agents.explorers.chart import is_floor
from topojax.agents.explorers.gluing import Gluing
from topojax.agents.explorers.method import VIEW_RADIUS, Method, Percept
from topojax.core.types import Key
from topojax.env.actions import FORWARD, TURN_LEFT, TURN_RIGHT
from topojax.worlds.codes import Seen


@dataclasses.dataclass(frozen=True)
class WallFollower(Method[jax.Array]):
    """Walks straight until it meets a wall, and then keeps that wall on its right.

    It heads for a goal in view, and takes no notice of the world's edge. Its memory is its last
    action.

    Attributes:
        restlessness: the chance at each step of a random turn, which frees it from a wall that
            leads nowhere.
    """

    lanes: int = 50
    rollout: int = 32
    restlessness: float = 0.02

    def init(self, key: Key, gluing: Gluing) -> jax.Array:
        return jnp.zeros(self.lanes, jnp.int32)

    def act(
        self, memory: jax.Array, percept: Percept, draw: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        view, r = percept.view, VIEW_RADIUS
        goal, free = view == Seen.GOAL, is_floor(view)
        ahead, right, left = free[:, r - 1, r], free[:, r, r + 1], free[:, r, r - 1]
        corner = (view[:, r + 1, r + 1] == Seen.WALL) & right & (memory == int(FORWARD))
        in_the_open = ahead & left | ahead & right
        rules = (
            (goal[:, :r].any(axis=(1, 2)) & ahead, FORWARD),
            (goal[:, :, r + 1 :].any(axis=(1, 2)) & right, TURN_RIGHT),
            (goal[:, :, :r].any(axis=(1, 2)) & left, TURN_LEFT),
            (in_the_open & (draw < self.restlessness / 2), TURN_LEFT),
            (in_the_open & (draw < self.restlessness), TURN_RIGHT),
            (corner, TURN_RIGHT),
            (ahead, FORWARD),
        )
        conditions, actions = zip(*rules, strict=True)
        action = jnp.select(conditions, list(map(jnp.int32, actions)), jnp.int32(TURN_LEFT))
        return action, action

"""What an exploration method is given, and what it must do."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.explorers.gluing import Gluing

ACTIONS = 3  # turn left, turn right, forward
VIEW_RADIUS = 3


class Percept(NamedTuple):
    """All that the lanes know at one step."""

    view: jax.Array  # (lanes, 7, 7) uint8
    position: jax.Array  # (lanes, 2) int32: (x, y)
    size: jax.Array  # (lanes, 2) int32: the surface's (w, h)
    steps: jax.Array  # (lanes,) int32: the actions taken so far in the episode


class Trajectory(NamedTuple):
    """One round. A lane whose episode ends stands still for the rest of it."""

    percepts: Percept  # (rollout + 1, lanes, ...): before each action, and after the last
    action: jax.Array  # (rollout, lanes) int32
    reward: jax.Array  # (rollout, lanes) float32
    terminated: jax.Array  # (rollout, lanes) bool: ended by the goal or by death, not by time
    live: jax.Array  # (rollout, lanes) bool: the action was taken; ignore the other entries


@dataclasses.dataclass(frozen=True)
class Method:
    """Uniformly random actions from the start. Subclass it, and override what differs.

    A method is a frozen value of pure functions, for one world. All that it keeps is its `memory`,
    a pytree of arrays. It is never handed the environment, its state or its params.
    """

    lanes: int = 1  # episodes that run at once in a world, sharing its memory and its budget
    rollout: int = 128  # steps between calls of `learn`

    archive: ClassVar[bool] = False  # it may `choose` starts, and gets ⌊steps / horizon⌋ episodes
    branches: ClassVar[bool] = False  # it relies on `lax.cond`, which `vmap` would make slow

    def __post_init__(self) -> None:
        for name in ("lanes", "rollout"):
            checks.integer(name, getattr(self, name), 1, 2**14)

    def init(self, key: jax.Array, gluing: Gluing) -> Any:
        """The memory before the first step."""
        return None

    def choose(self, memory: Any, key: jax.Array, starting: jax.Array) -> tuple[Any, jax.Array]:
        """For an `archive` method: where the lanes that are `starting` an episode begin.

        The answer is `(lanes, 2)` int32: a cell `(x, y)` that has been stood on, or -1 for the
        world's own start. The heading is drawn.
        """
        return memory, jnp.full((self.lanes, 2), -1, jnp.int32)

    def act(self, memory: Any, percept: Percept, draw: jax.Array) -> tuple[Any, jax.Array]:
        """The memory and `(lanes,)` actions, given a `draw` for each, uniform in [0, 1).

        Until the round ends, a lane whose episode is over repeats its percept, `steps` included,
        and its action is ignored.
        """
        return memory, (draw * ACTIONS).astype(jnp.int32)

    def learn(self, memory: Any, key: jax.Array, trajectory: Trajectory) -> Any:
        """The memory after a round. Frozen evaluation calls neither this nor `choose`."""
        return memory

    def finished(self, memory: Any) -> Any:
        """Whether to give up the rest of the budget."""
        return False

"""What an exploration method is given, and what it must do."""

import dataclasses
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import jax
import jax.numpy as jnp

from topojax import checks
from topojax.agents.explorers.gluing import Gluing
from topojax.core.static import Static
from topojax.core.types import Flag, Key
from topojax.env.observations import textures, view
from topojax.env.params import Params
from topojax.env.rules import Rules, terrain_of
from topojax.env.state import State
from topojax.worlds.codes import Seen

ACTIONS = 3  # turn left, turn right, forward
VIEW_RADIUS = 3

MemoryT = TypeVar("MemoryT")


class Percept(NamedTuple):
    """All that the lanes know at one step.

    Attributes:
        view: `(lanes, 7, 7)` uint8: the codes round each agent, in its own frame.
        position: `(lanes, 2)` int32: `(x, y)`.
        size: `(lanes, 2)` int32: the surface's `(w, h)`.
        steps: `(lanes,)` int32: the actions taken so far in the episode.
    """

    view: jax.Array
    position: jax.Array
    size: jax.Array
    steps: jax.Array


class TexturedPercept(NamedTuple):
    """A `Percept`, and the textures that TopoGym's observations show."""

    view: jax.Array
    position: jax.Array
    size: jax.Array
    steps: jax.Array
    textures: jax.Array  # (lanes, 7, 7, 16) float32


class Trajectory(NamedTuple):
    """One round. A lane whose episode ends stands still for the rest of it.

    Attributes:
        percepts: `(rollout + 1, lanes, ...)`: before each action, and after the last.
        action: `(rollout, lanes)` int32.
        reward: `(rollout, lanes)` float32.
        terminated: `(rollout, lanes)` bool: ended by the goal or by death, not by time.
        live: `(rollout, lanes)` bool: the action was taken. Ignore the other entries.
    """

    percepts: Percept
    action: jax.Array
    reward: jax.Array
    terminated: jax.Array
    live: jax.Array

    @property
    def wins(self) -> jax.Array:
        """`(rollout, lanes)` bool: the step reached the goal."""
        return self.terminated & (self.reward > 0.5)


def perceive(state: State, params: Params, rules: Rules) -> TexturedPercept:
    """All that crosses from one lane of an environment to a method."""
    patch, geometry = view(state, params, rules), terrain_of(state, params, rules).geometry
    size = jnp.array([geometry.width, geometry.height], jnp.int32)
    shown = textures(patch, state, params, rules)
    return TexturedPercept(patch, state.position, size, state.steps, shown)


def on_wormhole(patch: jax.Array) -> jax.Array:
    """Whether the agent stands on one, by one lane's view."""
    return patch[VIEW_RADIUS, VIEW_RADIUS] == Seen.WORMHOLE


def require_percepts(grid: Rules, agent: str) -> None:
    """Raise unless the gridworld has the actions and the view that a `Percept` stands for."""
    for name, needed in ("actions", "egocentric"), ("view_radius", VIEW_RADIUS):
        if (found := getattr(grid, name)) != needed:
            raise ValueError(
                f"{agent} needs {name}={needed!r}, and this environment has {name}={found!r}"
            )


@dataclasses.dataclass(frozen=True)
class Method(Static, Generic[MemoryT]):
    """Uniformly random actions from the start. Subclass it, and override what differs.

    A method is a frozen value of pure functions, for one world. All that it keeps is its `memory`,
    a pytree of arrays. It is never handed the environment, its state or its params.

    Attributes:
        lanes: episodes that run at once in a world, sharing its memory and its budget.
        rollout: steps between calls of `learn`.
        archive: a class sets it to `choose` starts. It then gets ⌊steps / horizon⌋ episodes.
        short_episodes: an `archive` class sets it to get as many episodes as its steps allow.
        branches: a class sets it if it relies on `lax.cond`, which `vmap` would make slow. It
            then runs on the CPU, even where there is an accelerator.
        reads_textures: a class sets it to get percepts with a fifth field, `textures`:
            `(lanes, 7, 7, 16)` float32.
    """

    lanes: int = 1
    rollout: int = 128

    archive: ClassVar[bool] = False
    short_episodes: ClassVar[bool] = False
    branches: ClassVar[bool] = False
    reads_textures: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in ("lanes", "rollout"):
            checks.integer(name, getattr(self, name), 1, 2**14)

    def init(self, key: Key, gluing: Gluing) -> MemoryT:
        """Begin in a world.

        Args:
            key: a PRNG key.
            gluing: the world's size and seams.

        Returns:
            The memory before the first step.
        """
        return cast(MemoryT, None)

    def choose(self, memory: MemoryT, key: Key, starting: jax.Array) -> tuple[MemoryT, jax.Array]:
        """Say where episodes begin. Only an `archive` method is asked. The heading is drawn.

        Args:
            memory: the method's.
            key: a PRNG key.
            starting: `(lanes,)` bool: the lanes that are about to begin an episode.

        Returns:
            The memory, and `(lanes, 2)` int32: a cell `(x, y)` that has been stood on, or -1 for
            the world's own start.
        """
        return memory, jnp.full((self.lanes, 2), -1, jnp.int32)

    def act(self, memory: MemoryT, percept: Percept, draw: jax.Array) -> tuple[MemoryT, jax.Array]:
        """Choose the next actions.

        Until the round ends, a lane whose episode is over repeats its percept, `steps` included,
        and its action is ignored.

        Args:
            memory: the method's.
            percept: what each lane knows now.
            draw: `(lanes,)` float32, uniform in [0, 1).

        Returns:
            The memory, and `(lanes,)` int32: 0 turns left, 1 turns right and 2 goes forward.
        """
        return memory, (draw * ACTIONS).astype(jnp.int32)

    def learn(self, memory: MemoryT, key: Key, trajectory: Trajectory) -> MemoryT:
        """Take in a round. An evaluation of independent episodes calls neither this nor `choose`.

        Args:
            memory: the method's.
            key: a PRNG key.
            trajectory: the last `rollout` steps.

        Returns:
            The memory.
        """
        return memory

    def finished(self, memory: MemoryT) -> Flag:
        """Say whether to give up the rest of the budget.

        Args:
            memory: the method's.

        Returns:
            `()` bool.
        """
        return False

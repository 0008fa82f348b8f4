"""TopoJAX/MultiArea-v0: rewarded trials in a world of linked rectangles."""

import dataclasses
import os

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core import stream
from topojax.core.environment import NO_LIMIT
from topojax.core.specs import ArraySpec
from topojax.io.files import StrPath
from topojax.tasks.multi_area import viewer
from topojax.tasks.multi_area.builder import GridWorld
from topojax.tasks.multi_area.layout import ACTIONS
from topojax.tasks.multi_area.storage import load_env
from topojax.tasks.multi_area.types import MultiAreaParams, MultiAreaState
from topojax.tasks.task import Task, TaskOutcome


@dataclasses.dataclass(frozen=True, kw_only=True)
class MultiArea(Task[MultiAreaState, MultiAreaParams]):
    """Rewarded trials in a world of linked rectangles.

    Make it with `topojax.make("TopoJAX/MultiArea-v0")`.

    Attributes:
        largest: the largest area, x and y that an observation can have.
        num_actions: 5: stay, up, down, right and left.
    """

    largest: tuple[int, ...]
    _params_class = MultiAreaParams

    @property
    def observation_spec(self) -> ArraySpec:
        """`(3,)` int32: the agent's cell, `(area, x, y)`."""
        return ArraySpec((3,), np.int32, 0, self.largest)

    @property
    def action_spec(self) -> ArraySpec:
        """`()` int32: 0 stay, 1 up, 2 down, 3 right or 4 left."""
        return ArraySpec((), np.int32, 0, len(ACTIONS) - 1)

    def render_rgb(self, state: MultiAreaState, params: MultiAreaParams) -> np.ndarray:
        """Draw the areas side by side, with their objects and the agent, on the host.

        Args:
            state: the state of one lane.
            params: as `make` returned them.

        Returns:
            `(height, width, 3)` uint8.
        """
        return viewer.draw(int(state.cell), jax.device_get(params))

    def _begin(
        self, noise: jax.Array, previous: MultiAreaState | None, params: MultiAreaParams
    ) -> MultiAreaState:
        earlier_steps = jnp.int32(0) if previous is None else previous.time
        return MultiAreaState(cell=params.start, earlier_steps=earlier_steps)

    def _transition(
        self, state: MultiAreaState, action: jax.Array, noise: jax.Array, params: MultiAreaParams
    ) -> TaskOutcome[MultiAreaState]:
        cell = params.next_cell[state.cell, action]
        lucky = stream.unit(stream.bits(noise, 0)) < params.prob[cell]
        payout = jnp.where(lucky, params.reward[cell], params.punish[cell])
        reward = params.descent[state.cell, action] + payout
        return TaskOutcome(state.replace(cell=cell), reward, params.has_object[cell])

    def _observe(self, state: MultiAreaState, params: MultiAreaParams) -> jax.Array:
        return params.coords[state.cell]

    def _describe(self, state: MultiAreaState, params: MultiAreaParams) -> dict[str, jax.Array]:
        return {"time": state.time}

    def _serves(self, params: MultiAreaParams) -> bool:
        return bool(np.less_equal(params.largest, self.largest).all())


def make(
    *,
    world: GridWorld | StrPath | None = None,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[MultiArea, MultiAreaParams]:
    """What `topojax.make("TopoJAX/MultiArea-v0")` calls. See docs/tasks/multi-area.md."""
    if world is None:
        world = _t_maze()
    elif isinstance(world, str | os.PathLike):
        world = load_env(world)
    elif not isinstance(world, GridWorld):
        raise ValueError(f"world must be a GridWorld or the path of a saved one, got {world!r}")
    limit = NO_LIMIT if max_steps is None else checks.integer("max_steps", max_steps, 1, NO_LIMIT)
    params = _compile(world, limit)
    return MultiArea(largest=params.largest, autoreset=autoreset), params


def _compile(world: GridWorld, max_steps: int) -> MultiAreaParams:
    layout, agent, _ = world._snapshot()
    numbers = [layout.number(cell) for cell in layout.objects]
    has_object = np.zeros(layout.offsets[-1], bool)
    has_object[numbers] = True
    objects = np.zeros((layout.offsets[-1], 3), np.float32)
    objects[numbers] = np.reshape(list(layout.objects.values()), (-1, 3))
    reward, prob, punish = map(jnp.asarray, objects.T)
    # Subtracting in float64 keeps small slopes exact at great altitudes.
    descent = layout.altitude[:, None] - layout.altitude[layout.next_cell]
    return MultiAreaParams(
        start=jnp.int32(0 if agent is None else layout.number(agent.init)),
        max_steps=jnp.int32(max_steps),
        coords=jnp.asarray(layout.coords),
        next_cell=jnp.asarray(layout.next_cell),
        descent=jnp.asarray(descent, jnp.float32),
        has_object=jnp.asarray(has_object),
        prob=prob,
        reward=reward,
        punish=punish,
        altitude=jnp.asarray(layout.altitude, jnp.float32),
        blocked=jnp.asarray(layout.is_blocked),
        largest=tuple(layout.coords.max(axis=0).tolist()),
    )


def _t_maze() -> GridWorld:
    """A stem and two arms, whose ends pay 1 with chances 0.8 and 0.2."""
    world = GridWorld()
    for shape, name in [((3, 1), "stem"), ((1, 3), "left"), ((1, 3), "right")]:
        world.add_area(shape, name)
    world.add_path(("origin", 0, 0), ("stem", 0, 0), (1, 0))
    world.add_path(("stem", 2, 0), ("left", 0, 2), (0, -1))
    world.add_path(("stem", 2, 0), ("right", 0, 0), (0, 1))
    world.add_object(("left", 0, 0), reward=1, prob=0.8)
    world.add_object(("right", 0, 2), reward=1, prob=0.2)
    return world

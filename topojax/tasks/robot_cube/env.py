"""TopoJAX/RobotCube-v0: a robot arm picks up a cube and puts it down at a goal."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax import checks
from topojax.core.inputs import Shape, check_floats, read_floats, real
from topojax.core.specs import ArraySpec
from topojax.core.timestep import TimeStep
from topojax.core.types import Key
from topojax.tasks.goals.points import anywhere, chosen_start, read_points
from topojax.tasks.goals.task import MAX_SIZE, PICTURE_SIZE, GoalTask, episode_length, positive
from topojax.tasks.robot_cube import expert, rules, viewer
from topojax.tasks.robot_cube.arms import ARMS, RobotArm, floats
from topojax.tasks.robot_cube.physics import Simulation, import_mujoco
from topojax.tasks.robot_cube.types import RobotCubeParams, RobotCubeState
from topojax.tasks.task import TaskOutcome

_RESTING = 0.01  # a cube that is lower than this above the table counts as put down
_OBSERVED_MARGIN = 0.1  # the state observation is clipped this far beyond the gripper's range
_CONTROL_DT = (0.001, 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RobotCube(GoalTask[RobotCubeState, RobotCubeParams]):
    """An arm and a cube on a table, simulated by MJX. Lengths are in metres.

    An action `(dx, dy, dz, grip)` moves the gripper, and opens (+1) or shuts (−1) its fingers.
    Only contact and friction hold the cube. A step pays minus the distance to the goal.

    Attributes:
        robot: `"ur10e"` or `"so101"`.
        task: `"pick"` scores the cube, seen from above; `"reach"` scores the gripper.
        camera: `"front"`, `"top"` or `"wrist"`.
        control_dt: the seconds that one action lasts.
    """

    steps_per_call: ClassVar[int] = 64  # that a benchmark needs to hide the cost of a call

    robot: str
    task: str
    camera: str
    control_dt: float
    state_dim: ClassVar[int] = 7
    action_dim: ClassVar[int] = 4
    _goal_dim: ClassVar[int] = 3
    _params_class = RobotCubeParams

    @property
    def radius(self) -> float:
        """The greatest distance that counts as success. It is the cube's width."""
        return self._arm.radius

    @property
    def mjcf(self) -> str:
        """The simulated model, as text for `mujoco.MjModel.from_xml_string`."""
        return self._simulation.xml

    def reset(
        self,
        key: Key,
        params: RobotCubeParams,
        *,
        gripper: npt.ArrayLike | None = None,
        cube: npt.ArrayLike | None = None,
    ) -> tuple[RobotCubeState, TimeStep]:
        """Begin a lane's first episode, with the open gripper hovering and the cube at rest.

        A place outside the workspace raises `ValueError`. If it is traced, it is ignored and sets
        `info["invalid_input"]`.

        Args:
            key: draws the places of the gripper, the cube and the goal.
            params: the arrays that all lanes share.
            gripper: `(2,)`, the gripper's `(x, y)`. Anywhere in the workspace if left out.
            cube: `(2,)`, likewise for the cube.

        Returns:
            The lane's state, and a `TimeStep` with the first observation and zero reward.
        """
        state, workspace = self._seeded(key, None, params), self._arm.workspace
        if gripper is None and cube is None:
            return self._open(state, params)
        above, bad_gripper = chosen_start("gripper", gripper, state.gripper[:2], workspace)
        place, bad_cube = chosen_start("cube", cube, state.cube[:2], workspace)
        moved = _arrange(self, state.stream, params, above, place)
        return self._open(moved.started(state.stream, state.stride), params, bad_gripper | bad_cube)

    def expert(self, state: RobotCubeState, params: RobotCubeParams) -> jax.Array:
        """Choose the scripted action towards the lane's goal.

        Args:
            state: the state of one lane. Use `jax.vmap` for a batch.
            params: the arrays that all lanes share.

        Returns:
            `(4,)` float32 in [−1, 1].
        """
        self._check_params(params)
        if _read_state("state", state).cube.ndim != 1:
            raise ValueError("state must be that of one lane; use jax.vmap for a batch")
        if self.task == "reach":
            return expert.reach(state, params.max_step)
        return expert.pick(self._simulation, state, params.max_step)

    def success(self, states: npt.ArrayLike | RobotCubeState, goal: npt.ArrayLike) -> jax.Array:
        """Tell which states have reached their goals. In `"pick"`, the cube must also be down.

        Args:
            states: `(B, ..., 7)` coordinates, or the state of one or more lanes.
            goal: `(3,)` for all, or `(B, 3)` with one goal for each lane.

        Returns:
            `(B, ...)` bool.
        """
        near = super().success(states, goal)
        if self.task == "reach":
            return near
        return near & (self._read_states(states)[..., 6] < self._arm.cube_half + _RESTING)

    def position(self, states: npt.ArrayLike | RobotCubeState) -> jax.Array:
        """Locate the cube (`"pick"`) or the gripper (`"reach"`) in the top camera's image.

        Args:
            states: `(..., 7)` coordinates, or the state of one or more lanes.

        Returns:
            `(..., 2)` float32: to the right and then down, each from 0 to 1 across the image.
        """
        point, (x, y) = self._scored_point(self._read_states(states)), self._arm.centre
        return 0.5 - jnp.stack([point[..., 1] - y, point[..., 0] - x], -1) / self._arm.top_width

    def render(
        self,
        states: RobotCubeState,
        params: RobotCubeParams,
        camera: str | None = None,
        size: int | None = None,
        goal: npt.ArrayLike | None = None,
    ) -> jax.Array:
        """Draw any number of states, on the device.

        Args:
            states: the state of one lane, or of lanes along any leading axes `...`.
            params: the arrays that all lanes share.
            camera: `"front"`, `"top"` or `"wrist"`. The environment's own if left out.
            size: the image's side. The environment's own if left out.
            goal: `(3,)` or `(..., 3)`, where to draw a translucent green marker. None by default.

        Returns:
            `(..., 3, size, size)` float32 in [0, 1].
        """
        self._check_params(params)
        view, qpos = self._view(camera, size), _read_state("states", states).qpos
        lanes, goals = qpos.shape[:-1], None
        if goal is not None:
            goals = read_floats("goal", goal, (3,) if np.ndim(goal) == 1 else (*lanes, 3))
            goals = jnp.broadcast_to(goals, (*lanes, 3)).reshape(-1, 3)
        draw = jax.vmap(functools.partial(viewer.draw, view))
        return draw(qpos.reshape(-1, qpos.shape[-1]), goals).reshape(*lanes, 3, view.size, -1)

    def render_rgb(self, state: RobotCubeState, params: RobotCubeParams) -> np.ndarray:
        """Draw one lane and its goal for a person to look at, through the environment's camera.

        Args:
            state: the state of one lane, outside `jit`.
            params: the arrays that all lanes share.

        Returns:
            A `(256, 256, 3)` uint8 picture, with four rays for each pixel.
        """
        fine = np.asarray(self.render(state, params, size=2 * PICTURE_SIZE, goal=state.goal))
        image = fine.reshape(3, PICTURE_SIZE, 2, PICTURE_SIZE, 2).mean(axis=(2, 4))
        return np.rint(255 * np.moveaxis(image, 0, -1)).astype(np.uint8, order="C")

    @property
    def _arm(self) -> RobotArm:
        return ARMS[self.robot]

    @property
    def _simulation(self) -> Simulation:
        return Simulation(self._arm, self.control_dt)

    def _view(self, camera: object = None, size: object = None) -> viewer.View:
        return viewer.View(
            self._arm,
            self.camera if camera is None else checks.choice("camera", camera, viewer.CAMERAS),
            self.size if size is None else checks.integer("size", size, 1, MAX_SIZE),
        )

    def _begin(
        self, noise: jax.Array, previous: RobotCubeState | None, params: RobotCubeParams
    ) -> RobotCubeState:
        gripper, cube = (anywhere(self._arm.workspace, noise, salt) for salt in (0, 2))
        return _arrange(self, noise, params, gripper, cube)

    def _move(
        self, state: RobotCubeState, action: jax.Array, params: RobotCubeParams
    ) -> RobotCubeState:
        return rules.move(self._simulation, state, action, params.max_step)

    def _transition(
        self, state: RobotCubeState, action: jax.Array, noise: jax.Array, params: RobotCubeParams
    ) -> TaskOutcome[RobotCubeState]:
        state = self._move(state, action, params)
        return TaskOutcome(state, -self.distance(state, state.goal), terminated=state.blew_up)

    def _observe(self, state: RobotCubeState, params: RobotCubeParams) -> jax.Array:
        if self.observation == "rgb":
            return viewer.draw(self._view(), state.qpos, state.goal)
        return jnp.clip(jnp.append(state.coordinates, state.goal), *self._state_spec().bounds)

    def _describe(self, state: RobotCubeState, params: RobotCubeParams) -> dict[str, jax.Array]:
        return {
            "goal_reached": self.success(state, state.goal) & ~state.blew_up,
            "distance": self.distance(state, state.goal),
            "blew_up": state.blew_up,
        }

    def _state_spec(self) -> ArraySpec:
        low, high = self._arm.gripper_range
        low, high = (low - _OBSERVED_MARGIN).tolist(), (high + _OBSERVED_MARGIN).tolist()
        return ArraySpec((10,), np.float32, (*low, 0, *low, *low), (*high, 1, *high, *high))

    def _scored_point(self, coordinates: jax.Array) -> jax.Array:
        return coordinates[..., :3] if self.task == "reach" else coordinates[..., 4:6]

    def _read_states(self, states: object) -> jax.Array:
        if isinstance(states, RobotCubeState):
            return states.coordinates
        return read_floats("states", states, (..., self.state_dim))

    def _read_lanes(self, start: object, goal: object, params: RobotCubeParams) -> RobotCubeState:
        lanes = _read_state("start", start)
        if lanes.cube.ndim != 2:
            raise ValueError(
                f"start must be the state of a batch of lanes, got cubes of shape "
                f"{lanes.cube.shape}; use `tasks`, or `jax.vmap` over `env.reset`"
            )
        if goal is None:
            return lanes
        return lanes.replace(goal=self._read_goals(goal, lanes.goal.shape))

    def _read_goals(self, goal: object, shape: Shape) -> jax.Array:
        low, high = self._arm.gripper_range
        return read_points("goal", goal, shape, (low * floats((1, 1, 0)), high))


def make(
    *,
    robot: str = "ur10e",
    task: str = "pick",
    observation: str = "rgb",
    camera: str = "front",
    size: int = 64,
    control_dt: float = 0.1,
    max_step: float | None = None,
    goal: tuple[float, ...] | None = None,
    max_episode_steps: int = 100,
    max_steps: int | None = None,
    autoreset: bool = True,
) -> tuple[RobotCube, RobotCubeParams]:
    """What `topojax.make("TopoJAX/RobotCube-v0")` calls. See docs/tasks/robot-cube.md."""
    env = RobotCube(
        robot=checks.choice("robot", robot, ARMS),
        task=checks.choice("task", task, ("pick", "reach")),
        camera=checks.choice("camera", camera, viewer.CAMERAS),
        control_dt=real("control_dt", control_dt, positive=True),
        size=size,
        observation=observation,
        autoreset=autoreset,
    )
    if not _CONTROL_DT[0] <= env.control_dt <= _CONTROL_DT[1]:
        raise ValueError(f"control_dt must lie within {_CONTROL_DT} seconds, got {control_dt!r}")
    params = RobotCubeParams(
        max_step=positive("max_step", env._arm.max_step if max_step is None else max_step),
        goal=jnp.zeros(3, jnp.float32) if goal is None else _fixed_goal(env, goal),
        fixed_goal=jnp.bool_(goal is not None),
        max_steps=episode_length(max_episode_steps, max_steps),
    )
    import_mujoco()
    return env, params


@functools.partial(jax.jit, static_argnums=0)
def _arrange(
    env: RobotCube, noise: jax.Array, params: RobotCubeParams, gripper: jax.Array, cube: jax.Array
) -> RobotCubeState:
    drawn = rules.draw_goal(env._arm, env.task, noise, cube, jnp.float32(env._arm.goal_span))
    goal = jnp.where(params.fixed_goal, params.goal, drawn)
    return rules.begin(env._arm, gripper, cube, goal)


def _fixed_goal(env: RobotCube, goal: object) -> jax.Array:
    point = np.asarray(check_floats("goal", goal, (...,)))
    if point.shape not in ((2,), (3,)):
        raise ValueError(f"goal must be (x, y) or (x, y, z), got {goal!r}")
    height = env._arm.cube_half if env.task == "pick" else env._arm.hover
    return env._read_goals(np.append(point, [height])[:3], (3,))


def _read_state(name: str, value: object) -> RobotCubeState:
    if not isinstance(value, RobotCubeState):
        raise ValueError(
            f"{name} must be a state that RobotCube returned, got a {type(value).__name__}"
        )
    return value

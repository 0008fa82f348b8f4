"""The layer over one gridworld, and the gridworld that may have it built in."""

import copy
from collections.abc import Callable

import gymnasium
import numpy as np

from topojax import checks
from topojax.core.types import PyTree
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.canonical import actions
from topojax_gym_bridge.canonical.goals import Goal, WorldGoals, goals_of
from topojax_gym_bridge.canonical.lane import Lane
from topojax_gym_bridge.canonical.observations import Observer, look, observation_space
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.single import Step
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym.readonly import fixed
from topojax_gym_bridge.topogym.settings import GridSettings
from topojax_gym_bridge.topogym.single import GridEnv, LaneResult, owned


class SingleLayer:
    """Plays a gridworld through its own steps, and adds to what they return."""

    def __init__(self, env: GridEnv, options: LayerOptions) -> None:
        self.options, rules = options, env._kernel.env
        self.lane, self._observer = Lane(options, rules), None
        if options.obs == "canonical":
            self._observer = Observer(options, rules, env._settings.device, compiled=False)
        self._goals = goals_of(env.layout, env._settings, options.n_goals)

    def spaces(self, env: GridEnv) -> tuple[gymnasium.Space, gymnasium.Space]:
        """Those of observations and of actions."""
        observations = env.observation_space
        if self._observer:
            observations = observation_space(self.options, env.view_radius)
        return observations, actions.action_space(self.options, env._kernel.env)

    def goals(self, env: GridEnv) -> WorldGoals:
        """Those of the present world."""
        if self._goals.world is not env.world:
            self._goals = goals_of(env.layout, env._settings, self.options.n_goals)
        return self._goals

    def begin(
        self, env: GridEnv, seed: int | None, options: Info, reset: Callable[[Info], Info]
    ) -> tuple[Obs, Info]:
        """`reset` begins the gridworld's episode with the other options, and returns its `info`."""
        rest = dict(options)
        goal_index = checked_goal_index(rest.pop("goal_index", None), self.options)
        info, lane = reset(rest), self.lane
        lane.begin(self.goals(env), _last(env).report, seed, goal_index)
        env._episode.aim = lane.aim(derived=env._settings.options.max_steps is None)
        obs, info = self._observe(env), info | lane.info() | {"instruction": lane.task()}
        info["privileged"] |= lane.goals.described()
        return obs, info

    def step(self, env: GridEnv, action: object, step: Callable[[int], Step]) -> Step:
        """`step` carries out one of the gridworld's own actions."""
        lane, episode, total = self.lane, env._episode, 0.0
        given: int | list[float] = Idle.SKIP
        if action is not Idle.SKIP:
            given = actions.checked(action, self.options, env._kernel.env, None).tolist()
        for primitive in lane.primitives(given, episode.seen.cells.__contains__):
            _, reward, terminated, truncated, info = step(primitive)
            lane.follow(_last(env).report)
            total += reward
            if terminated or truncated:
                break
        if lane.stopped:
            total, terminated, truncated = lane.stop(episode.steps, env.horizon), True, False
            episode.episode_return += total
            info = env._info(_last(env).report)
        return self._observe(env), total, terminated, truncated, info | lane.info()

    def _observe(self, env: GridEnv) -> Obs:
        last, lanes = _last(env), [self.lane]
        if self._observer is None:
            look(lanes, env._kernel, last.in_sight)
            return owned(last.obs)
        states = np.array(last.state, np.int32)[:, None]
        batch = self._observer.observe(
            lanes, env._kernel, states, last.in_sight, lambda _: env.cell_mask("observed").ravel()
        )
        return {name: part[0] for name, part in batch.items()}


class _LayerOption:
    """Under the layer, an attribute of this name refuses a change that would have no effect."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, env: object, value: object) -> None:
        if getattr(env, "_layer", None):
            raise AttributeError(
                f"{self._name} is fixed when the environment is made; make another"
            )
        vars(env)[self._name] = value

    def __get__(self, env: object, owner: type) -> object:
        if env is None:
            return self
        if self._name not in vars(env):
            raise AttributeError(f"there is no {self._name}; the layer's options are in env.layer")
        return vars(env)[self._name]


class LayeredEnv(GridEnv):
    """A gridworld that has the image-and-language layer if its options ask for it."""

    n_goals, stop_to_succeed, image_size, topdown, phrasing = (_LayerOption() for _ in range(5))

    def __init__(self, settings: GridSettings, layer: LayerOptions | None) -> None:
        super().__init__(settings)
        self._layer = SingleLayer(self, layer) if layer else None
        if self._layer:
            self.observation_space, self.action_space = self._layer.spaces(self)
            self._reset_options = (*self._reset_options, "goal_index")

    @fixed
    def layer(self) -> LayerOptions | None:
        """The settings of the image-and-language layer; None if it is off."""
        return self._layer.options if self._layer else None

    @fixed
    def goals(self) -> tuple[Goal, ...]:
        """The `cell` and the `category` of each goal of the present world, its own first."""
        layer = self._layer
        return (layer.goals(self) if layer else goals_of(self.layout, self._settings, 1)).goals

    @fixed
    def actions(self) -> str:
        """The option: "egocentric", "fourway", "words" or "waypoint"."""
        layer = self.layer
        return layer.actions if layer and layer.actions != "native" else super().actions

    @fixed
    def obs_mode(self) -> str:
        """The kind of observation."""
        return "canonical" if self.layer and self.layer.obs == "canonical" else super().obs_mode

    def _begin(self, seeded: bool, options: Info) -> tuple[Obs, Info]:
        begin = super()._begin
        if self._layer is None:
            return begin(seeded, options)
        seed = self.np_random_seed if seeded else None
        return self._layer.begin(self, seed, options, lambda rest: begin(seeded, rest)[1])

    def _step(self, action: object) -> Step:
        if self._layer is None:
            return GridEnv._step(self, action)
        return self._layer.step(self, action, super()._step)

    def _identity(self) -> object:
        return super()._identity(), self.layer

    def _save(self) -> PyTree:
        return super()._save(), copy.deepcopy(self._layer.lane) if self._layer else None

    def _restore(self, carry: PyTree) -> None:
        super()._restore(carry[0])
        if self._layer:
            self._layer.lane = copy.deepcopy(carry[1])


def checked_goal_index(index: object, options: LayerOptions) -> int | None:
    return None if index is None else checks.integer("goal_index", index, 0, options.n_goals - 1)


def _last(env: GridEnv) -> LaneResult:
    assert env._last is not None
    return env._last

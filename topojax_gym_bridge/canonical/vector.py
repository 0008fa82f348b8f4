"""The layer over many lanes."""

import copy

import numpy as np

from topojax.bank import Bank
from topojax.core.types import PyTree
from topojax.env.options import LAYER_NAMES
from topojax_gym_bridge.canonical import actions
from topojax_gym_bridge.canonical.columns import layer_columns, with_worlds
from topojax_gym_bridge.canonical.goals import Goal, WorldGoals, goals_of
from topojax_gym_bridge.canonical.lane import Lane
from topojax_gym_bridge.canonical.observations import Observer, look, observation_space
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.single import LayeredEnv, SingleLayer, checked_goal_index
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym.kernel import REPORT, Report
from topojax_gym_bridge.topogym.procedural import ProceduralVectorEnv
from topojax_gym_bridge.topogym.settings import GridSettings
from topojax_gym_bridge.topogym.single import GridEnv
from topojax_gym_bridge.topogym.vector import GridLanes, GridVectorEnv
from topojax_gym_bridge.vector import LaneResults, Seeds, VectorOptions


class LayeredVectorEnv(GridVectorEnv):
    """Lanes under the image-and-language layer. Get them from `make_vec`."""

    reset_options, _fixed_options = ("teleport", "goal_index"), LAYER_NAMES

    def __init__(
        self, bank: Bank, settings: GridSettings, layer: LayerOptions, lanes: VectorOptions
    ) -> None:
        _require_room(layer, lanes)
        super().__init__(bank, settings, lanes)
        self._options, rules = layer, self._kernel.env
        observations, self._observer = self.single_observation_space, None
        if layer.obs == "canonical":
            observations = observation_space(layer, rules.view_radius)
            self._observer = Observer(layer, rules, settings.device, compiled=True)
        self._use_spaces(observations, actions.action_space(layer, rules))
        self._layered = [Lane(layer, rules) for _ in range(self.num_envs)]
        self._goals: dict[int, WorldGoals] = {}
        if layer.n_goals > 1:  # a world without room for them is refused now
            for world in range(len(bank) if settings.procedural else min(len(bank), self.num_envs)):
                self._goals_in(world)

    @property
    def layer(self) -> LayerOptions:
        """The settings of the layer."""
        return self._options

    @property
    def goals(self) -> tuple[tuple[Goal, ...], ...]:
        """For each lane, the goals of its present world."""
        return tuple(self._goals_in(world).goals for world in self.worlds.tolist())

    def _checked_actions(self, given: object) -> np.ndarray:
        return actions.checked(given, self.layer, self._kernel.env, self.num_envs)

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        chosen = _goal_index_of_each(options, self.layer, self.num_envs)
        obs, info = super()._reset(mask, seeds, options)
        self._begin(mask, seeds, chosen)
        obs, info = self._observed(obs, info)
        return obs, with_worlds(info, [lane.goals.described() for lane in self._layered])

    def _advance(
        self, given: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        """Each compiled call carries out the next primitive of all the lanes that have one."""
        lanes, count, seen = self._layered, self.num_envs, self._lanes.episodes.seen
        acting, listed = np.flatnonzero(stepping).tolist(), given.tolist()
        plans = {k: lanes[k].primitives(listed[k], seen.of(k).item) for k in acting}
        reward, (terminated, truncated) = np.zeros(count), np.zeros((2, count), bool)
        info: Info = {}
        while True:
            due = {k: step for k, plan in plans.items() if (step := next(plan, None)) is not None}
            if info and not due:
                break
            primitives, moving = np.zeros(count, np.int32), np.zeros(count, bool)
            primitives[list(due)], moving[list(due)] = list(due.values()), True
            found = self._play(primitives, moving, np.zeros_like(moving) if info else beginning)
            if info:
                for name, column in info.items():
                    column[moving] = found.info[name][moving]
            else:
                info = found.info
                self._begin(beginning, [None] * count, [None] * count)
            for k, report in zip(due, self._reports(moving), strict=True):
                lanes[k].follow(report)
            reward += found.reward
            terminated |= found.terminated
            truncated |= found.truncated & moving
            ended = (terminated | truncated).tolist()
            plans = {k: plans[k] for k in due if not ended[k]}

        for k in acting:
            if lanes[k].stopped:
                self._stop(k, reward, info)
                terminated[k] = True
        obs, info = self._observed(found.obs, info)
        return LaneResults(obs, reward, terminated, truncated, info)

    def _stop(self, lane: int, reward: np.ndarray, info: Info) -> None:
        report, returns = (
            Report(*self._lanes.outputs[:REPORT, lane].tolist()),
            self._lanes.episodes.returns,
        )
        reward[lane] = self._layered[lane].stop(report.steps, report.horizon)
        returns[lane] += reward[lane]
        info["episode_return"][lane] = returns[lane]

    def _begin(self, mask: np.ndarray, seeds: Seeds, chosen: list[int | None]) -> None:
        """Give their tasks to the lanes whose episodes have just begun."""
        command, derived = self._command(), self._settings.options.max_steps is None
        for k, report in zip(np.flatnonzero(mask).tolist(), self._reports(mask), strict=True):
            self._layered[k].begin(self._goals_in(report.world), report, seeds[k], chosen[k])
            command.goal[k], command.horizon[k] = self._layered[k].aim(derived)

    def _reports(self, mask: np.ndarray) -> list[Report[int]]:
        return list(map(Report._make, self._lanes.outputs[:REPORT, mask].T.tolist()))

    def _observed(self, obs: Obs, info: Info) -> tuple[Obs, Info]:
        """The gridworld's observations and `info`, under the layer."""
        lanes, kernel, sights = self._layered, self._kernel, self._lanes.sights
        if self._observer is None:
            look(lanes, kernel, sights)
        else:
            states, seen = self._lanes.inputs[: kernel.state_size], self._lanes.episodes.seen
            obs = self._observer.observe(lanes, kernel, states, sights, seen.of)
        infos, tasks = [lane.info() for lane in lanes], [lane.task() for lane in lanes]
        return obs, info | layer_columns(infos, tasks, self.layer)

    def _goals_in(self, world: int) -> WorldGoals:
        if world not in self._goals:
            self._goals[world] = goals_of(self._layouts[world], self._settings, self.layer.n_goals)
        return self._goals[world]

    def _ask(self, lane: int, name: str) -> object:
        if name == "goals":
            return self._goals_in(self.worlds.item(lane)).goals
        own: dict[str, object] = {"layer": self.layer}
        own |= {"actions": self.layer.actions} if self.layer.actions != "native" else {}
        own |= {"obs_mode": "canonical"} if self._observer else {}
        return own[name] if name in own else super()._ask(lane, name)

    def _identity(self) -> object:
        return super()._identity(), self.layer

    def _save(self) -> tuple[GridLanes, list[Lane]]:  # type: ignore[override]
        return super()._save(), copy.deepcopy(self._layered)

    def _restore(self, carry: tuple[GridLanes, list[Lane]]) -> None:  # type: ignore[override]
        super()._restore(carry[0])
        self._layered = copy.deepcopy(carry[1])


class LayeredProceduralEnv(ProceduralVectorEnv):
    """Lanes under the layer that generate a world for each episode, and so play one by one."""

    reset_options, _fixed_options = LayeredVectorEnv.reset_options, LAYER_NAMES

    def __init__(self, first: LayeredEnv, lanes: VectorOptions) -> None:
        assert first.layer is not None
        _require_room(first.layer, lanes)
        super().__init__(first, lanes)
        self._options = first.layer
        self._use_spaces(first.observation_space, first.action_space)

    @property
    def layer(self) -> LayerOptions:
        """The settings of the layer."""
        return self._options

    @property
    def goals(self) -> tuple[tuple[Goal, ...], ...]:
        """For each lane, the goals of its present world."""
        return tuple(_layer_of(env).goals(env).goals for env in self._envs)

    @property
    def _layered(self) -> list[Lane]:
        return [_layer_of(env).lane for env in self._envs]

    def _checked_actions(self, given: object) -> np.ndarray:
        return actions.checked(given, self.layer, self._envs[0]._kernel.env, self.num_envs)

    def _options_of_each(self, options: Info) -> list[Info]:
        chosen = _goal_index_of_each(options, self.layer, self.num_envs)
        each = zip(super()._options_of_each(options), chosen, strict=True)
        return [given | {"goal_index": index} for given, index in each]

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        obs, info = super()._reset(mask, seeds, options)
        return obs, with_worlds(info, [lane.goals.described() for lane in self._layered])

    def _gathered(self) -> tuple[Obs, Info]:
        lanes = self._layered
        infos, tasks = [lane.info() for lane in lanes], [lane.task() for lane in lanes]
        obs, info = super()._gathered()
        return obs, info | layer_columns(infos, tasks, self.layer)


def _layer_of(env: GridEnv) -> SingleLayer:
    assert isinstance(env, LayeredEnv) and env._layer is not None
    return env._layer


def _goal_index_of_each(options: Info, layer: LayerOptions, lanes: int) -> list[int | None]:
    wanted: PyTree = options.get("goal_index")
    if not isinstance(wanted, list | tuple) and not np.ndim(wanted):
        return [checked_goal_index(wanted, layer)] * lanes
    if len(wanted) != lanes:
        raise ValueError(f"give one goal_index, or one for each of {lanes} lanes: {len(wanted)}")
    return [checked_goal_index(index, layer) for index in wanted]


def _require_room(layer: LayerOptions, lanes: VectorOptions) -> None:
    images = (layer.obs == "canonical") * (1 + layer.topdown)
    lanes.require_room(8 * images * 3 * layer.image_size**2)

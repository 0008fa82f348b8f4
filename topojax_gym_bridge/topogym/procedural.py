"""Lanes that generate a new world for each episode. Generating is the cost, so each plays alone."""

import copy

import jax
import numpy as np

from topojax.bank import Bank
from topojax_gym_bridge.lanes import Frame, Info, Snapshot
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym.settings import target_of_each
from topojax_gym_bridge.topogym.single import GridEnv
from topojax_gym_bridge.vector import BridgeVectorEnv, LaneResults, Seeds, VectorOptions, as_columns


class ProceduralVectorEnv(BridgeVectorEnv):
    """Lane i plays what a single environment with `procedural=True` would."""

    reset_options: tuple[str, ...] = ("teleport",)

    def __init__(self, first: GridEnv, lanes: VectorOptions) -> None:
        lanes.require_room(2**22)
        specs = first._kernel.env.observation_spec, first._kernel.env.action_spec
        super().__init__(lanes, specs, ["rgb_array", "ansi"], first.render_mode)
        self._envs = [copy.deepcopy(first) for _ in range(self.num_envs)]
        self._last: list[tuple[Obs, Info]] = [({}, {})] * self.num_envs

    @property
    def bank(self) -> Bank:
        """The lanes' present worlds."""
        return Bank(env.world for env in self._envs)

    @property
    def worlds(self) -> np.ndarray:
        """`(num_envs,)`: the index in `bank` of each lane's present world."""
        return np.arange(self.num_envs)

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        envs, last = copy.deepcopy(self._envs) if options else self._envs, list(self._last)
        each = self._options_of_each(options)
        for lane in np.flatnonzero(mask).tolist():
            last[lane] = envs[lane].reset(seed=seeds[lane], options=each[lane])
        self._envs, self._last = envs, last
        obs, info = self._gathered()
        certificates = [env._played.topology() for env in envs]
        return obs, info | {"topology": as_columns(certificates, self.worlds)}

    def _advance(
        self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for lane, env in enumerate(self._envs):
            if beginning[lane]:
                self._last[lane] = env.reset()
            elif stepping[lane]:
                obs, reward[lane], terminated[lane], truncated[lane], info = env.step(actions[lane])
                self._last[lane] = obs, info
        obs, info = self._gathered()
        return LaneResults(obs, reward, terminated, truncated, info)

    def _options_of_each(self, options: Info) -> list[Info]:
        wanted, count = options.get("teleport"), self.num_envs
        targets = [None] * count if wanted is None else target_of_each(wanted, count)
        return [{"teleport": target} for target in targets]

    def _gathered(self) -> tuple[Obs, Info]:
        observations, infos = zip(*self._last, strict=True)
        shared = [name for name in infos[0] if all(name in info for info in infos)]
        names = [name for name in shared if not isinstance(infos[0][name], dict)]
        obs = jax.tree.map(_stacked, *observations)
        return obs, {name: np.array([info[name] for info in infos]) for name in names}

    def _frame(self, lane: int) -> Frame:
        return self._lane(lane)._draw(self.render_mode)

    def _lane(self, lane: int) -> GridEnv:
        if shown := self._attributes.get("reveal_hidden"):
            self._envs[lane].reveal_hidden = bool(shown[lane])
        return self._envs[lane]

    def _route(self, name: str) -> np.ndarray:
        return np.array([env._route(name) for env in self._envs])

    def _identity(self) -> object:
        return self._envs[0]._identity()

    def _save(self) -> tuple[list[Snapshot], list[tuple[Obs, Info]]]:
        return [env.get_state() for env in self._envs], list(self._last)

    def _restore(self, carry: tuple[list[Snapshot], list[tuple[Obs, Info]]]) -> None:
        for env, snapshot in zip(self._envs, carry[0], strict=True):
            env.set_state(snapshot)
        self._last = list(carry[1])


def _stacked(*parts: np.ndarray) -> np.ndarray | tuple[np.ndarray, ...]:
    """As Gymnasium batches the parts of observations: texts in a tuple."""
    return parts if isinstance(parts[0], str) else np.stack(parts)

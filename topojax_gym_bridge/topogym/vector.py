"""Many lanes of gridworlds as a `gymnasium.vector.VectorEnv`, on one compiled step."""

import copy
import dataclasses
import functools

import jax
import numpy as np

from topojax.bank import Bank
from topojax.env.rewards import as_float64
from topojax.env.state import State
from topojax.env.transition import out_of_time
from topojax.paint.picture import default_tile
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.device import require_unforked
from topojax_gym_bridge.lanes import Frame, Info
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym import kernel, noise
from topojax_gym_bridge.topogym import settings as given
from topojax_gym_bridge.topogym.kernel import COMMAND, EARNED, REPORT, Aim, Command, Kernel, Report
from topojax_gym_bridge.topogym.layout import Layout, topology_info
from topojax_gym_bridge.topogym.queries import Queries
from topojax_gym_bridge.topogym.records import BAD_START, Episode, LaneEpisodes, info_of
from topojax_gym_bridge.vector import BridgeVectorEnv, LaneResults, Seeds, VectorOptions, as_columns

_WIDE = Report._fields.index("at_goal")  # the fields before it are counts and indices


@dataclasses.dataclass(eq=False, repr=False)
class GridLanes:
    """All that changes as the lanes play. The arrays have a column for each lane."""

    inputs: np.ndarray  # of the next call: a state, a `Command`, and the clowns' picks
    outputs: np.ndarray  # of the last call, without the state: a `Report`, and the clowns' choices
    sights: np.ndarray  # of the last call, with a row for each lane: `in_sight`
    noise: noise.NumpyNoise
    episodes: LaneEpisodes


class GridVectorEnv(BridgeVectorEnv):
    """Lane i plays what a single environment of its world would. Get one from `make_vec`."""

    reset_options: tuple[str, ...] = ("teleport",)

    def __init__(self, bank: Bank, settings: given.GridSettings, lanes: VectorOptions) -> None:
        self.bank, self._settings = bank, settings
        self._kernel = Kernel(bank, settings.options, settings.device)
        env, size, clowns = self._kernel.env, self._kernel.state_size, self._kernel.clowns
        count, cells = lanes.num_envs, self._kernel.chambers.shape[1]
        lanes.require_room(24 * cells + 64 * self._kernel.views.entries + 8192)
        specs = env.observation_spec, env.action_spec
        super().__init__(lanes, specs, ["rgb_array", "ansi"], settings.render_mode)
        self._seasonal = np.array([world.seasonal for world in bank.worlds])
        self._layouts = [Layout(world) for world in bank.worlds]
        self._lanes = GridLanes(
            inputs=np.zeros((size + COMMAND + clowns, count), np.int32),
            outputs=np.zeros((REPORT + clowns, count), np.int32),
            sights=np.zeros((count, 0, 0), np.uint8),
            noise=noise.NumpyNoise(count),
            episodes=LaneEpisodes(self._kernel, count),
        )
        command = self._command()
        command.world[:], command.slip[:] = np.arange(count) % len(bank), -1
        command.goal[:], command.horizon[:] = Aim()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_call"}

    @property
    def worlds(self) -> np.ndarray:
        """`(num_envs,)`: the index in `bank` of each lane's present world."""
        return self._command().world.astype(np.int64)

    def _command(self) -> Command[np.ndarray]:
        """Its rows of the next call's input."""
        return Command(*self._lanes.inputs[self._kernel.state_size :][:COMMAND])

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[Obs, Info]:
        require_unforked()
        lanes = np.flatnonzero(mask)
        targets = self._teleport_targets(lanes, options.get("teleport"))
        self._lanes.noise.seed(lanes, seeds)
        found = self._play(np.zeros(1, np.int32), np.zeros_like(mask), mask, targets)
        worlds, which = np.unique(self.worlds, return_inverse=True)
        certificates = [topology_info(self.bank.worlds[world]) for world in worlds]
        return found.obs, found.info | {"topology": as_columns(certificates, which)}

    def _advance(
        self, actions: np.ndarray, stepping: np.ndarray, beginning: np.ndarray
    ) -> LaneResults:
        return self._play(actions, stepping, beginning)

    def _play(
        self,
        actions: np.ndarray,
        stepping: np.ndarray,
        beginning: np.ndarray,
        targets: np.ndarray | None = None,
    ) -> LaneResults:
        """One compiled call."""
        lanes, episodes, size = self._lanes, self._lanes.episodes, self._kernel.state_size
        lanes.inputs[size], lanes.inputs[size + 1] = stepping, actions  # STEP is 1, and WAIT 0
        self._draw_step(stepping)
        if begins := np.count_nonzero(beginning):
            self._draw_opening(np.flatnonzero(beginning), targets)
        outputs, sights, obs = self._call(lanes.inputs)
        words, lanes.sights = np.asarray(outputs), np.asarray(sights)
        lanes.inputs[:size], lanes.outputs = words[:size], words[size:]

        wide = lanes.outputs[:_WIDE].astype(np.int64)
        report = Report(*wide, *lanes.outputs[_WIDE:REPORT])
        new, counts = episodes.record(report, lanes.sights, stepping, beginning)
        if begins and report.invalid[beginning].any():
            raise ValueError(BAD_START)
        terminated, reward = report.terminated != 0, np.zeros(self.num_envs)
        if np.count_nonzero(parts := lanes.outputs[EARNED]):
            earned = kernel.earnings(report[EARNED], paid=np.logical_or.reduce(parts, axis=1))
            if self._kernel.counts_new_cells:
                earned = earned._replace(whole=report.whole * new)
            reward[:] = as_float64(earned, report.steps, report.horizon)  # type: ignore[arg-type]
            episodes.returns += reward
        so_far = episodes.teleported.copy(), episodes.returns.copy()
        info = info_of(report, wide[1:3].T, counts, report.steps, *so_far)
        if self._settings.options.mechanics:
            info["invalid_input"] = report.invalid != 0
        obs = jax.tree.map(np.array, obs) if isinstance(obs, dict) else np.array(obs)
        truncated = out_of_time(terminated, report.steps, report.horizon)
        return LaneResults(obs, reward, terminated, truncated, info)

    def _draw_step(self, stepping: np.ndarray) -> None:
        lanes, env, clowns = self._lanes, self._kernel.env, self._kernel.clowns
        if env.slip:
            command = self._command()
            moving = stepping & (command.action != Idle.STAY)
            draws = noise.SomeLanes(lanes.noise, np.flatnonzero(moving))
            slips = noise.draw_slip(draws, self._settings.options.p_slip, env.num_actions)
            command.slip[:], command.slip[moving] = -1, slips
        if clowns:
            choices = np.multiply(lanes.outputs[REPORT:], stepping, dtype=np.int64)
            lanes.inputs[-clowns:] = lanes.noise.integers(slice(None), choices)

    def _draw_opening(self, lanes: np.ndarray, targets: np.ndarray | None) -> None:
        settings, command = self._settings, self._command()
        draws = noise.SomeLanes(self._lanes.noise, lanes)
        forget = settings.procedural or not self._begun
        command.kind[lanes] = kernel.BEGIN_LIFE if forget else kernel.BEGIN
        if settings.procedural:
            command.world[lanes] = draws.integers(len(self.bank))
        worlds, turns = command.world[lanes], self._kernel.env.actions == "egocentric"
        command.winter[lanes], command.heading[lanes] = noise.draw_opening(
            draws, self._seasonal[worlds], settings.options.season, turns
        )
        if self._kernel.custom:
            command.stream[lanes], command.stride[lanes] = noise.draw_stream(draws)
        command.x[lanes], command.y[lanes] = (-1, -1) if targets is None else targets
        self._lanes.episodes.begin(lanes, forget, targets is not None)

    def _teleport_targets(self, lanes: np.ndarray, wanted: object) -> np.ndarray | None:
        """(2, lanes): the x and y of each lane's target, if all are allowed."""
        if wanted is None:
            return None
        targets, worlds = given.target_of_each(wanted, self.num_envs), self.worlds
        lifetime, check = self._lanes.episodes.lifetime, self._settings.checked_target
        cells = [check(targets[k], self.bank.worlds[worlds[k]], lifetime[k].item) for k in lanes]
        return np.reshape(cells, (-1, 2)).T

    def _frame(self, lane: int) -> Frame:
        return self._lane(lane)._draw(self.render_mode)

    def _largest_frame(self) -> tuple[int, ...]:
        worlds = (
            self.bank.worlds if self._settings.procedural else self.bank.worlds[: self.num_envs]
        )
        shapes = (np.array(world.surface.shape) * default_tile(world.surface) for world in worlds)
        return *np.max(list(shapes), axis=0), 3

    def _lane(self, lane: int) -> "LaneView":
        return LaneView(self, lane)

    def _identity(self) -> object:
        return self._kernel.identity

    def _save(self) -> GridLanes:
        return copy.deepcopy(self._lanes)

    def _restore(self, carry: GridLanes) -> None:
        self._lanes = copy.deepcopy(carry)

    def _route(self, name: str) -> np.ndarray:
        self._settings.require_privileged()
        return self._lanes.outputs[Report._fields.index(name)]

    @functools.cached_property
    def _call(self) -> kernel.Call:
        return self._kernel.compile(self.num_envs)


class LaneView(Queries):
    """One lane of a vector environment, to be asked what a single environment could."""

    def __init__(self, envs: GridVectorEnv, lane: int) -> None:
        self._envs, self._lane, self._index = envs, lane, int(envs.worlds[lane])
        super().__init__(envs._settings, self.layout._seed)
        if shown := envs._attributes.get("reveal_hidden"):
            self.reveal_hidden = bool(shown[lane])

    @property
    def layout(self) -> Layout:
        return self._envs._layouts[self._index]

    @property
    def _kernel(self) -> Kernel:
        return self._envs._kernel

    @functools.cached_property
    def _episode(self) -> Episode:  # type: ignore[override]
        return self._envs._lanes.episodes.episode(self._lane)

    def _aim(self) -> Aim:
        command = self._envs._command()
        return Aim(command.goal.item(self._lane), command.horizon.item(self._lane))

    def _lane_state(self) -> State | None:
        words = self._envs._lanes.inputs[:, self._lane]
        return self._kernel.state(words) if self._envs._begun else None

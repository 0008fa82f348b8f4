"""Many lanes of gridworlds as a `gymnasium.vector.VectorEnv`, on one compiled step."""

import copy
import dataclasses
import functools
from collections.abc import Callable

import jax
import numpy as np

from topojax.bank import Bank
from topojax.core.types import PyTree
from topojax.env.rewards import as_float64
from topojax.env.state import State
from topojax.env.transition import out_of_time
from topojax.paint.picture import default_tile
from topojax_gym_bridge.device import require_unforked
from topojax_gym_bridge.single import Frame, Info
from topojax_gym_bridge.topogym import settings as given
from topojax_gym_bridge.topogym.info import info_of, refused_start
from topojax_gym_bridge.topogym.kernel import (
    BEGIN,
    BEGIN_LIFE,
    EARNED,
    ORDERS,
    REPORT,
    Kernel,
    Orders,
    Report,
    earnings,
)
from topojax_gym_bridge.topogym.layout import Layout, topology_info
from topojax_gym_bridge.topogym.noise import (
    NumpyNoise,
    SomeLanes,
    draw_opening,
    draw_slip,
    draw_stream,
)
from topojax_gym_bridge.topogym.queries import Queries
from topojax_gym_bridge.topogym.vector_calls import Arrays, call_for, rows_for_host
from topojax_gym_bridge.vector import Batch, BridgeVectorEnv, Lanes, Seeds, as_columns

_ROW = Report(*range(REPORT))  # of each field, in the figures


@dataclasses.dataclass(eq=False, repr=False)
class Progress:
    """All that changes as the lanes play."""

    orders: np.ndarray  # (ORDERS + clowns, N) int32
    choices: np.ndarray  # (clowns, N): the moves that each clown has
    noise: NumpyNoise
    returns: np.ndarray
    teleported: np.ndarray
    arrays: Arrays

    def __getstate__(self) -> dict[str, object]:
        host = {name: value.copy() for name, value in vars(self).items() if name != "arrays"}
        return host | {"arrays": jax.tree.map(np.array, self.arrays)}


class GridVectorEnv(BridgeVectorEnv):
    """Lane i plays what a single environment of its world would. Get one from `make_vec`."""

    reset_options = ("teleport",)

    def __init__(self, bank: Bank, settings: given.Settings, lanes: Lanes) -> None:
        count, cells = lanes.num_envs, int(bank.sizes.prod(axis=1).max())
        chambers = max(8, *(int(world.chambers.max()) for world in bank.worlds))
        lanes.require_room(2 * (12 * cells + 4 * chambers + 4096))
        if count * cells >= 2**30:
            raise ValueError(f"num_envs must be below {2**30 // cells:,} for worlds of this size")
        self.bank, self._settings = bank, settings
        self._kernel = kernel = Kernel(bank, settings.options, settings.device)
        specs = kernel.env.observation_spec, kernel.env.action_spec
        super().__init__(lanes, specs, ["rgb_array", "ansi"], settings.render_mode)
        self._seasonal = np.array([world.seasonal for world in bank.worlds])
        self._layouts = [Layout(world) for world in bank.worlds]
        orders = np.zeros((ORDERS + kernel.clowns, count), np.int32)
        Orders(*orders[:ORDERS]).world[:] = np.arange(count) % len(bank)
        arrays, self._told = Arrays.empty(kernel, count, cells, chambers), rows_for_host(kernel)
        choices, blank = np.zeros((kernel.clowns, count), np.int32), np.zeros(count)
        self._progress = Progress(orders, choices, NumpyNoise(count), blank, blank != 0, arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_call"}

    @property
    def worlds(self) -> np.ndarray:
        """`(num_envs,)`: the index in `bank` of each lane's present world."""
        return Orders(*self._progress.orders[:ORDERS]).world.astype(np.int64)

    def _reset(self, mask: np.ndarray, seeds: Seeds, options: Info) -> tuple[PyTree, Info]:
        require_unforked()
        lanes = np.flatnonzero(mask)
        targets = self._teleport_targets(lanes, options.get("teleport"))
        self._progress.noise.seed(lanes, seeds)
        batch = self._advance(np.zeros(1, np.int32), np.zeros_like(mask), mask, targets)
        worlds, which = np.unique(self.worlds, return_inverse=True)
        certificates = [topology_info(self.bank.worlds[world]) for world in worlds]
        return batch.obs, batch.info | {"topology": as_columns(certificates, which)}

    def _advance(
        self,
        actions: np.ndarray,
        stepping: np.ndarray,
        beginning: np.ndarray,
        targets: np.ndarray | None = None,
    ) -> Batch:
        progress, kernel = self._progress, self._kernel
        progress.orders[0], progress.orders[1] = stepping, actions  # a command of 1 is a step
        self._draw_step(stepping)
        if begins := np.count_nonzero(beginning):
            self._draw_opening(np.flatnonzero(beginning), targets)
        records, rows, obs = self._call(progress.arrays, progress.orders)
        progress.arrays = Arrays(records, rows)

        figures = np.asarray(rows)
        progress.choices = figures[REPORT : REPORT + kernel.clowns]
        if begins and figures[_ROW.refused].any():
            raise refused_start()
        free_cells, horizon, *counts = figures[REPORT + kernel.clowns : self._told].astype(np.int64)
        wide = figures[:4].astype(np.int64)
        position, steps, doors = wide[:2].T, wide[_ROW.steps], wide[_ROW.doors]
        terminated, reward = figures[_ROW.terminated] != 0, np.zeros(self.num_envs)
        if np.count_nonzero(earned := figures[EARNED]):
            paid = np.logical_or.reduce(earned, axis=1).tolist()
            reward[:] = as_float64(earnings(earned, paid), steps, horizon)
            progress.returns += reward
        info = info_of(
            position,
            figures[_ROW.at_goal] != 0,
            steps,
            doors,
            counts,
            free_cells,
            progress.teleported.copy(),
            progress.returns.copy(),
        )
        obs = jax.tree.map(np.array, obs) if isinstance(obs, dict) else np.array(obs)
        return Batch(obs, reward, terminated, out_of_time(terminated, steps, horizon), info)  # type: ignore[arg-type]

    def _draw_step(self, stepping: np.ndarray) -> None:
        progress, env = self._progress, self._kernel.env
        if env.slip:
            lanes = np.flatnonzero(stepping)
            draws, p_slip = SomeLanes(progress.noise, lanes), self._settings.options.p_slip
            Orders(*progress.orders[:ORDERS]).slip[lanes] = draw_slip(
                draws, p_slip, env.num_actions
            )
        if self._kernel.clowns:
            progress.orders[ORDERS:] = progress.noise.integers(
                slice(None), np.multiply(progress.choices, stepping, dtype=np.int64)
            )

    def _draw_opening(self, lanes: np.ndarray, targets: np.ndarray | None) -> None:
        progress, settings = self._progress, self._settings
        orders, draws = Orders(*progress.orders[:ORDERS]), SomeLanes(progress.noise, lanes)
        orders.command[lanes] = BEGIN_LIFE if settings.procedural or self._ended is None else BEGIN
        if settings.procedural:
            orders.world[lanes] = draws.integers(len(self.bank))
        seasonal, turns = (
            self._seasonal[orders.world[lanes]],
            self._kernel.env.actions == "egocentric",
        )
        orders.winter[lanes], orders.heading[lanes] = draw_opening(
            draws, seasonal, settings.options.season, turns
        )
        if self._kernel.custom:
            orders.stream[lanes], orders.stride[lanes] = draw_stream(draws)
        orders.x[lanes], orders.y[lanes] = (-1, -1) if targets is None else targets
        progress.returns[lanes], progress.teleported[lanes] = 0.0, targets is not None

    def _teleport_targets(self, lanes: np.ndarray, wanted: object) -> np.ndarray | None:
        """(2, lanes): the x and y of each lane's target, if all are allowed."""
        if wanted is None:
            return None
        self._settings.require_teleports()
        targets = np.asarray(wanted)
        if targets.shape not in ((2,), (self.num_envs, 2)) or targets.dtype.kind not in "iu":
            raise ValueError(
                f"teleport must be one (x, y) of integers, or one for each of {self.num_envs} "
                f"lanes, got {targets.dtype} of shape {targets.shape}"
            )
        x, y = np.broadcast_to(targets, (self.num_envs, 2))[lanes].T.astype(np.int64)
        width, height = self.bank.sizes[self.worlds[lanes]].T
        known = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (not self._settings.procedural)
        cells = np.where(known, y * width + x, 0)
        known &= self._progress.arrays.records.lifetime_visits(lanes, cells, self.num_envs) > 0
        for cell in zip(x[~known].tolist(), y[~known].tolist(), strict=True):
            if cell not in self._settings.demonstration:
                raise given.unvisited_target(cell)
        return np.stack([x, y])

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

    def _save(self) -> Progress:
        return copy.copy(self._progress)

    def _restore(self, carry: Progress) -> None:
        self._progress = copy.copy(carry)

    @functools.cached_property
    def _call(self) -> Callable[..., PyTree]:
        return call_for(self._kernel, self._progress.orders)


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
    def _episode(self) -> PyTree:  # type: ignore[override]
        arrays = self._envs._progress.arrays
        tallies = arrays.lane(self._kernel, self._lane)[0]
        return arrays.records.episode(self._lane, self._envs.num_envs, tallies)

    def _lane_state(self) -> State | None:
        words = self._envs._progress.arrays.lane(self._kernel, self._lane)[1]
        return None if self._envs._ended is None else self._kernel.state(words)

"""Many lanes of gridworlds as a `gymnasium.vector.VectorEnv`, on one compiled step."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from topojax.bank import Bank
from topojax.worlds.codes import RIGHT
from topojax_gym_bridge import kernel as k
from topojax_gym_bridge import settings as given
from topojax_gym_bridge.autoreset import Batch, Lanes
from topojax_gym_bridge.dice import Dice
from topojax_gym_bridge.display import checked_render_mode, frame_of
from topojax_gym_bridge.layout import topology_info
from topojax_gym_bridge.ledger import Atlas, Ledger
from topojax_gym_bridge.rewards import reward_of
from topojax_gym_bridge.spaces import checked_actions, owned, space_of


@dataclasses.dataclass(eq=False, repr=False)
class Progress:
    """All that changes as the lanes play."""

    lanes: np.ndarray  # (width, N): see `kernel`
    dice: Dice
    ledger: Ledger
    returns: np.ndarray
    teleported: np.ndarray

    def copy(self) -> "Progress":
        return Progress(**{name: part.copy() for name, part in vars(self).items()})


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class VectorSnapshot:
    """All that decides the lanes' future. It can be restored any number of times."""

    kernel: k.Kernel
    progress: Progress
    ended: np.ndarray


class GridVectorEnv(Lanes):
    """Lane i plays what a single environment of its world would. Get one from `make_vec`."""

    reset_options = ("teleport",)

    def __init__(
        self, bank: Bank, settings: given.Settings, num_envs: int, autoreset_mode: AutoresetMode
    ) -> None:
        self.render_mode = checked_render_mode(settings.render_mode, ("rgb_array", "ansi"))
        self.bank, self._settings = bank, settings
        self._kernel = k.Kernel(bank, settings.options, settings.device)
        rules = self._kernel.env
        spaces = space_of(rules.observation_spec), space_of(rules.action_spec)
        super().__init__(num_envs, *spaces, autoreset_mode, ["rgb_array", "ansi"])
        self._atlas = Atlas(bank, rules.view_radius)
        self._starts = np.array([world.start for world in bank.worlds]).T
        self._seasonal = np.array([world.seasonal for world in bank.worlds])
        goals = [w.index(w.goal) if rules.goal and w.goal else -1 for w in bank.worlds]
        self._goals = np.array(goals)
        lanes = np.zeros((self._kernel.width, num_envs), np.int32)
        lanes[k.WORLD] = np.arange(num_envs) % len(bank)
        ledger, blank = Ledger(self._atlas, num_envs), np.zeros(num_envs)
        self._progress = Progress(lanes, Dice(num_envs), ledger, blank, blank != 0)

    @property
    def worlds(self) -> np.ndarray:
        """(N,): the index in `bank` of each lane's present world."""
        return self._progress.lanes[k.WORLD].astype(np.int64)

    def render(self) -> Any:
        """A frame of each lane."""
        if self.render_mode is None:
            return None
        self._started()
        mode, reveal = self.render_mode, self._settings.reveal_hidden
        return tuple(frame_of(self._kernel, lane, mode, reveal) for lane in self._progress.lanes.T)

    def get_state(self) -> VectorSnapshot:
        """Every lane's episode, lifetime state and random generator, for `set_state`."""
        return VectorSnapshot(self._kernel, self._progress.copy(), self._started().copy())

    def set_state(self, state: VectorSnapshot) -> None:
        """Go on from what `get_state` returned, here or in an environment made the same way."""
        if not isinstance(state, VectorSnapshot):
            raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
        if len(state.ended) != self.num_envs or not self._kernel.plays_like(state.kernel):
            raise ValueError(
                "this state is of other worlds, options or lanes; restore it in an environment "
                "made with the same arguments"
            )
        self._progress, self._ended = state.progress.copy(), state.ended.copy()

    def _checked_actions(self, actions: Any) -> np.ndarray:
        return checked_actions(actions, self._kernel.env.action_spec, self.num_envs)

    def _reset(
        self, mask: np.ndarray, seeds: list[int | None], options: Mapping[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        self._kernel.place()
        lanes = np.flatnonzero(mask)
        targets = self._teleport_targets(lanes, options.get("teleport"))
        self._progress.dice.seed(lanes, seeds)
        batch = self._advance(0, np.zeros_like(mask), mask, targets)
        worlds, index = np.unique(self.worlds[lanes], return_inverse=True)
        which = np.zeros(self.num_envs, np.intp)
        which[lanes] = index
        certificates = [topology_info(self.bank.worlds[world]) for world in worlds]
        return batch.obs, batch.info | {"topology": _columns(certificates, which)}

    def _advance(
        self, actions: Any, stepping: np.ndarray, beginning: np.ndarray, targets: Any = None
    ) -> Batch:
        progress, rules, ledger = self._progress, self._kernel.env, self._progress.ledger
        progress.lanes[k.COMMAND], progress.lanes[k.ACTION] = stepping * k.STEP, actions
        if rules.slip or self._kernel.clowns:
            self._draw_noise(np.flatnonzero(stepping))
        if len(beginners := np.flatnonzero(beginning)):
            self._open(beginners, targets)
        report, obs, patch = self._kernel.advance(progress.lanes)
        progress.lanes = report.copy()

        world, active = report[k.WORLD].astype(np.intp), stepping | beginning
        cells = report[k.Y] * self._atlas.width.take(world) + report[k.X]
        discovered = ledger.visit(cells, active) & stepping
        if rules.mechanics.wormholes:
            ledger.visit(report[k.ENTERED], active)
        ledger.enter_chambers(world, cells, stepping)
        reward = reward_of(report, rules.reward_mode, discovered, self._kernel.horizons.take(world))
        progress.returns += reward
        sightings = ledger.sightings.copy()  # as in TopoGym, a step's info precedes its view
        ledger.look(report, cells, obs if patch is None else patch, active)
        at_goal = report[k.AT_GOAL] != 0
        if len(beginners):
            sightings[:, beginners] = ledger.sightings[:, beginners]
            at_goal[beginners] = cells[beginners] == self._goals[world[beginners]]

        free_cells = self._atlas.free_cells.take(world)
        info = {
            "position": report[k.X : k.Y + 1].T.astype(np.int64),
            "goal_reached": at_goal,
            "steps": report[k.STEPS].astype(np.int64),
            "coverage": ledger.visited / free_cells,
            "lifetime_coverage": ledger.ever / free_cells,
            "observed_frac": sightings[0] / free_cells,
            "known_components": sightings[1],
            "h0_merges": sightings[2],
            "doors_opened": report[k.DOORS].astype(np.int64),
            "teleport_start": progress.teleported.copy(),
            "chambers_entered": ledger.chambers.copy(),
            "episode_return": progress.returns.copy(),
        }
        return Batch(owned(obs), reward, report[k.TERMINATED] != 0, report[k.TRUNCATED] != 0, info)

    def _draw_noise(self, lanes: np.ndarray) -> None:
        orders, dice = self._progress.lanes, self._progress.dice
        if p_slip := self._settings.options.p_slip:
            slipping = lanes[dice.random(lanes) < p_slip]
            orders[k.SLIP] = -1
            orders[k.SLIP, slipping] = dice.integers(slipping, self._kernel.env.num_actions)
        for clown in orders[k.CLOWNS : k.CLOWNS + self._kernel.clowns]:
            clown[lanes] = dice.integers(lanes, clown[lanes])

    def _open(self, lanes: np.ndarray, targets: np.ndarray | None) -> None:
        progress, settings = self._progress, self._settings
        orders, dice = progress.lanes, progress.dice
        born = settings.procedural or self._ended is None
        orders[k.COMMAND, lanes] = k.BEGIN_LIFE if born else k.BEGIN
        if settings.procedural:
            orders[k.WORLD, lanes] = dice.integers(lanes, len(self.bank))
        world = orders[k.WORLD, lanes]
        orders[k.X : k.Y + 1, lanes] = self._starts[:, world] if targets is None else targets
        if len(seasonal := lanes[self._seasonal[world]]):
            season = settings.options.season
            winter = dice.random(seasonal) >= 0.5 if season is None else season == "winter"
            orders[k.WINTER, seasonal] = winter
        if settings.options.actions == "egocentric":
            orders[k.HEADING, lanes] = (RIGHT - dice.integers(lanes, 4)) % 4
        progress.ledger.clear(lanes, lifetime_too=born)
        progress.returns[lanes], progress.teleported[lanes] = 0.0, targets is not None

    def _teleport_targets(self, lanes: np.ndarray, wanted: Any) -> np.ndarray | None:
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
        known &= self._progress.ledger.has_visited(lanes, np.where(known, y * width + x, 0))
        for cell in zip(x[~known].tolist(), y[~known].tolist(), strict=True):
            if cell not in self._settings.demonstration:
                raise given.unvisited_target(cell)
        return np.stack([x, y])


def _columns(rows: Sequence[Mapping[str, Any]], which: np.ndarray) -> dict[str, Any]:
    """`rows[which]` as a dict of arrays, as Gymnasium batches info. Unshared keys hold None."""
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        types = set(map(type, values))
        if types == {dict}:
            columns[name] = _columns(values, which)  # type: ignore[arg-type]
        else:
            numeric = len(types) == 1 and types <= {bool, int, float}
            columns[name] = np.fromiter(values, types.pop() if numeric else object)[which]
    return columns

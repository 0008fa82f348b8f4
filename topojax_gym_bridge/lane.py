"""One lane of a gridworld as a `gymnasium.Env` that replays TopoGym's episodes."""

import copy
import dataclasses
import logging
from typing import Any, ClassVar

import gymnasium
import numpy as np

from topojax import checks
from topojax.bank.build import assemble
from topojax.worlds.codes import RIGHT, Seen
from topojax.worlds.recipe import resolve
from topojax.worlds.world import Position
from topojax_gym_bridge import kernel as k
from topojax_gym_bridge import settings as given
from topojax_gym_bridge.display import FRAMES_A_SECOND, Window, frame_of
from topojax_gym_bridge.journal import LOOKS_FREE, Journal, cells_in_view
from topojax_gym_bridge.queries import Queries
from topojax_gym_bridge.rewards import reward_of
from topojax_gym_bridge.spaces import owned, space_of
from topojax_gym_bridge.stage import Stage

logger = logging.getLogger("topojax_gym_bridge")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """All that decides an environment's future. It can be restored any number of times."""

    stage: Stage
    lane: np.ndarray
    sight: np.ndarray
    journal: Journal
    generator: dict[str, Any]
    seed: int | None


class GridEnv(Queries, gymnasium.Env):
    """A gridworld with TopoGym's interface. Get one from `make`."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["rgb_array", "ansi", "human"],
        "render_fps": FRAMES_A_SECOND,
    }

    def __init__(self, settings: given.Settings) -> None:
        self._settings, self._recipe = settings, resolve(settings.source, **settings.fields)
        if settings.procedural and self._recipe.world is not None:
            raise ValueError("procedural=True needs an id or a spec; a World or a map never varies")
        self._stage = Stage(assemble([(self._recipe, settings.seed)]).worlds[0], settings)
        if not settings.procedural:
            settings.require_demonstration_in(self.world)
        rules = self._stage.kernel.env
        self.observation_space = space_of(rules.observation_spec)
        self.action_space = space_of(rules.action_spec)
        self.actions, self.obs_mode, self.view_radius = (
            rules.actions,
            rules.obs_mode,
            rules.view_radius,
        )
        self.reward_mode, self.goal_exists = rules.reward_mode, rules.goal
        self.p_slip, self.complex_backend = settings.options.p_slip, self._recipe.complex
        self.layout_seed = None if settings.procedural else settings.seed
        self.teleport, self.demonstration = settings.teleport, settings.demonstration
        self.render_mode, self.reveal_hidden = settings.render_mode, settings.reveal_hidden
        self._choices, self._window = rules.num_actions, Window()
        self._journal = Journal({})
        self._lane: Any = None  # see `kernel`
        self._sight: Any = None  # the codes of the view, or of the whole world when "global"
        self._futures: Any = None  # what `kernel.futures` returned, and the lane's row in it

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """A new episode; with `options={"teleport": (x, y)}`, one that starts there."""
        settings, target = self._settings, self._teleport_target(options)
        seed, previous = given.checked_seed(seed), (self._np_random, self._np_random_seed)
        if settings.procedural:
            previous = copy.deepcopy(previous)
        super().reset(seed=seed)
        stage, lifetime, rng = self._stage, self._journal.lifetime, self.np_random
        try:
            if settings.procedural:
                world = self._recipe.build(int(rng.integers(given.PROCEDURAL_SEEDS)))
                if target is not None:
                    given.require_free("the teleport's target", target, world)
                stage, lifetime = Stage(world, settings), {}
            stage.kernel.place()
        except BaseException:
            self._np_random, self._np_random_seed = previous
            raise

        world, born = stage.layout.world, self._lane is None or settings.procedural
        lane = np.zeros(stage.kernel.width, np.int32) if born else self._lane.copy()
        lane[k.COMMAND] = k.BEGIN_LIFE if born else k.BEGIN
        lane[k.X], lane[k.Y] = start = target or world.start
        if world.seasonal:
            season = settings.options.season
            lane[k.WINTER] = rng.random() >= 0.5 if season is None else season == "winter"
        if self.actions == "egocentric":
            lane[k.HEADING] = (RIGHT - rng.integers(4)) % 4
        self._stage, self._journal = stage, Journal(lifetime, target is not None)
        obs, report = self._advance(lane)
        self._journal.visit(report[k.ENTERED])
        self._look(report, report[k.ENTERED])
        info = self._info(report)
        info["goal_reached"] = self.goal_exists and start == world.goal
        info["topology"] = stage.topology()
        logger.debug("reset: %r at %s, horizon %d", world, start, stage.horizon)
        if self.render_mode == "human":
            self.render()
        return obs, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """One action. An ended episode goes on if it is stepped; it never resets itself."""
        lane, stage, journal = self._started(), self._stage, self._journal
        if type(action) not in (int, np.int64) or not 0 <= action < self._choices:
            action = checks.integer("action", action, 0, self._choices - 1)
        taken = action
        if self.p_slip and self.np_random.random() < self.p_slip:
            taken = self.np_random.integers(self._choices)
        if stage.kernel.foresees:
            obs, report = self._follow(int(taken))
        else:
            lane[k.COMMAND], lane[k.ACTION], lane[k.SLIP] = k.STEP, taken, -1
            for clown in range(k.CLOWNS, k.CLOWNS + stage.kernel.clowns):
                if moves := lane.item(clown):
                    lane[clown] = self.np_random.integers(moves)
            obs, report = self._advance(lane)

        world = stage.layout.world
        cell = report[k.Y] * world.surface.width + report[k.X]
        discovered = journal.visit(cell)
        if report[k.ENTERED] != cell:
            journal.visit(report[k.ENTERED])
        if chamber := world.chambers.item(cell):
            journal.chambers.setdefault(chamber - 1, report[k.STEPS])
        reward = reward_of(report, self.reward_mode, discovered, stage.horizon)
        journal.episode_return += reward
        info = self._info(report)  # as in TopoGym, it does not yet count this step's view
        self._look(report, cell)
        terminated, truncated = bool(report[k.TERMINATED]), bool(report[k.TRUNCATED])
        if logger.isEnabledFor(logging.DEBUG):
            message = "step %d: action=%d reward=%g terminated=%s truncated=%s info=%s"
            logger.debug(message, info["steps"], action, reward, terminated, truncated, dict(info))
        if self.render_mode == "human":
            self.render()
        return obs, reward, terminated, truncated, info

    def render(self) -> Any:
        """A picture in "rgb_array", text in "ansi"; "human" draws in a window."""
        if self.render_mode is None:
            return None
        frame = frame_of(self._stage.kernel, self._started(), self.render_mode, self.reveal_hidden)
        if self.render_mode != "human":
            return frame
        self._window.show(frame, self._recipe.id or "TopoJAX", self.metadata["render_fps"])
        return None

    def close(self) -> None:
        self._window.close()

    def get_state(self) -> Snapshot:
        """The world, the episode, lifetime state and the random generator, for `set_state`."""
        lane, generator = self._started().copy(), dict(self.np_random.bit_generator.state)
        return Snapshot(
            self._stage, lane, self._sight, self._journal.copy(), generator, self._np_random_seed
        )

    def set_state(self, state: Snapshot) -> None:
        """Go on from what `get_state` returned, here or in an environment made the same way."""
        if not isinstance(state, Snapshot):
            raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
        ours, theirs, world = self._stage.kernel, state.stage.kernel, state.stage.layout.world
        if self._settings.procedural:
            alike = all(world.facts.get(key) == self.world.facts[key] for key in ("id", "config"))
            fits = alike and ours.options == theirs.options
        else:
            fits = ours.plays_like(theirs)
        if not fits:
            raise ValueError(
                f"this state is of another world or of other options ({world!r}); restore it in an "
                "environment made with the same arguments"
            )
        if self._settings.procedural:
            self._stage = state.stage
        rng = self.np_random
        if rng.bit_generator.state["bit_generator"] != state.generator["bit_generator"]:
            rng = np.random.Generator(getattr(np.random, state.generator["bit_generator"])())
        rng.bit_generator.state = state.generator
        self._np_random, self._np_random_seed = rng, state.seed
        self._lane, self._sight, self._futures = state.lane.copy(), state.sight, None
        self._journal = state.journal.copy()

    @property
    def horizon(self) -> int:
        """The steps after which an episode is truncated."""
        return self._stage.horizon

    @property
    def season(self) -> str | None:
        """This episode's season, in a world that has seasons."""
        if self._lane is None or not self.world.seasonal:
            return None
        return "winter" if self._lane[k.WINTER] else "summer"

    def visible_cells(self) -> set[Position]:
        """The cells that the agent sees now, obstacles included."""
        cells, codes = self._in_sight(self._started().tolist())
        return set(self._positions(cells[(cells >= 0) & (codes != Seen.UNSEEN)].tolist()))

    def _started(self) -> np.ndarray:
        if self._lane is None:
            raise gymnasium.error.ResetNeeded("no episode has begun; call reset() first")
        return self._lane

    def _teleport_target(self, options: Any) -> Position | None:
        target = given.checked_options(options, ("teleport",)).get("teleport")
        if target is None:
            return None
        self._settings.require_teleports()
        cell = given.checked_cell("the teleport's target", target)
        if cell not in self.demonstration:
            known = not self._settings.procedural and 0 <= cell[0] < self.world.size[0]
            if not known or self.world.index(cell) not in self._journal.lifetime:
                raise given.unvisited_target(cell)
        return cell

    def _advance(self, lane: np.ndarray) -> tuple[Any, list[int]]:
        lane, obs, patch = self._stage.kernel.advance(lane)
        self._lane, self._sight = lane.copy(), obs[0] if patch is None else patch
        self._futures = None
        return owned(obs), lane.tolist()

    def _follow(self, action: int) -> tuple[Any, list[int]]:
        tree, row = self._futures or (None, -1)
        row = self._choices * (row + 1) + action
        if tree is None or row >= len(tree[0]):
            tree, row = self._stage.kernel.futures(self._lane), action
        self._futures = tree, row
        lanes, observations, views = tree
        self._lane, self._sight = lanes[row], views[row]
        return observations[row].copy(), self._lane.tolist()

    def _in_sight(self, report: list[int]) -> tuple[np.ndarray, np.ndarray]:
        if self.obs_mode == "global":
            return np.arange(self._sight.size), self._sight.ravel()
        x, y, frame = report[k.X], report[k.Y], report[k.FRAME]
        cells = cells_in_view(self.world.surface, x, y, frame, self.view_radius)
        return cells, self._sight[::-1].ravel()

    def _look(self, report: list[int], cell: int) -> None:
        # Turning shows nothing new: what is visible depends on the cell, the ice and the doors.
        viewpoint = 0 if self.obs_mode == "global" else cell, report[k.PHASE], report[k.DOORS]
        if viewpoint not in self._journal.looked_from:
            self._journal.looked_from.add(viewpoint)
            cells, codes = self._in_sight(report)
            self._journal.observe(cells[LOOKS_FREE.take(codes)], self.world.surface)

    def _info(self, report: list[int]) -> dict[str, Any]:
        journal, free_cells = self._journal, self._stage.free_cells
        return {
            "position": (report[k.X], report[k.Y]),
            "goal_reached": bool(report[k.AT_GOAL]),
            "steps": report[k.STEPS],
            "coverage": len(journal.visits) / free_cells,
            "lifetime_coverage": len(journal.lifetime) / free_cells,
            "observed_frac": len(journal.observed) / free_cells,
            "known_components": journal.components,
            "h0_merges": journal.merges,
            "doors_opened": report[k.DOORS],
            "teleport_start": journal.teleported,
            "chambers_entered": len(journal.chambers),
            "episode_return": journal.episode_return,
        }

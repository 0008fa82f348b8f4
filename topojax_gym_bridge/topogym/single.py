"""One lane of a gridworld as a `gymnasium.Env` that replays TopoGym's episodes."""

import copy
import logging
import pickle

import jax
import numpy as np

from topojax import checks
from topojax.bank import Bank
from topojax.bank.build import assemble
from topojax.core.types import PyTree
from topojax.env.rewards import as_float64
from topojax.env.state import State
from topojax.env.transition import out_of_time
from topojax.worlds.recipe import resolve
from topojax.worlds.world import Position, World
from topojax_gym_bridge.device import require_unforked
from topojax_gym_bridge.display import FRAMES_A_SECOND
from topojax_gym_bridge.single import BridgeEnv, Frame, Info, Step
from topojax_gym_bridge.topogym import settings as given
from topojax_gym_bridge.topogym.episode import Episode
from topojax_gym_bridge.topogym.foresight import Foresight, Moment
from topojax_gym_bridge.topogym.info import info_of, refused_start
from topojax_gym_bridge.topogym.internals import INTERNALS, refuse_internal
from topojax_gym_bridge.topogym.kernel import BEGIN, BEGIN_LIFE, Kernel, Orders
from topojax_gym_bridge.topogym.layout import Layout, topology_info
from topojax_gym_bridge.topogym.noise import (
    OneLane,
    draw_integers,
    draw_opening,
    draw_slip,
    draw_stream,
)
from topojax_gym_bridge.topogym.queries import Queries
from topojax_gym_bridge.topogym.readonly import Constant
from topojax_gym_bridge.topogym.switches import log_if_asked, logger


class PlayedWorld:
    """One world, compiled for a single environment. Copies and snapshots share it."""

    def __init__(self, world: World, settings: given.Settings) -> None:
        self.layout = Layout(world)
        self.kernel = Kernel(Bank([world]), settings.options, settings.device)
        self.foresight = Foresight(self.kernel)
        self.free_cells = int(world.free.sum())
        self.neighbours = world.surface.neighbours
        self._topology = pickle.dumps(topology_info(world))  # loading is the fastest deep copy

    def __deepcopy__(self, memo: dict[int, object]) -> "PlayedWorld":
        return self

    def topology(self) -> Info:
        """A copy of the certificate."""
        return pickle.loads(self._topology)


class GridEnv(Queries, BridgeEnv):
    """A gridworld with TopoGym's interface. Get one from `make`.

    An ended episode goes on if it is stepped.
    """

    metadata = {"render_modes": ["rgb_array", "ansi", "human"], "render_fps": FRAMES_A_SECOND}  # noqa: RUF012
    _reset_options = ("teleport",)

    def __init__(self, settings: given.Settings) -> None:
        self._recipe = resolve(settings.source, **settings.fields)
        if settings.procedural and self._recipe.world is not None:
            raise ValueError("procedural=True needs an id or a spec; a World or a map never varies")
        self._played = PlayedWorld(assemble([(self._recipe, settings.seed)]).worlds[0], settings)
        if not settings.procedural:
            settings.require_demonstration_in(self.world)
        env, title = self._kernel.env, self._recipe.id or "TopoJAX"
        specs = env.observation_spec, env.action_spec
        BridgeEnv.__init__(self, specs, ["rgb_array", "ansi"], settings.render_mode, title)
        Queries.__init__(self, settings, None if settings.procedural else settings.seed)
        self._episode, self._choices = Episode(), env.num_actions
        self._moment: Moment | None = None
        log_if_asked()

    def __init_subclass__(cls) -> None:
        for name in vars(cls):
            if name in INTERNALS:
                refuse_internal(name)
            if isinstance(constant := vars(Queries).get(name), Constant):
                constant.__set__(cls, None)
        super().__init_subclass__()

    def set_wrapper_attr(self, name: str, value: object, *, force: bool = True) -> bool:
        """Set an attribute, as Gymnasium's wrappers and vector environments ask.

        Args:
            name: the attribute. One that would have no effect raises.
            value: its value.
            force: whether to add it if it is missing.

        Returns:
            Whether it was set.
        """
        return super().set_wrapper_attr(name, value, force=force or name in INTERNALS)

    @property
    def layout(self) -> Layout:
        """The present world, in TopoGym's terms."""
        return self._played.layout

    @property
    def _kernel(self) -> Kernel:
        return self._played.kernel

    def _lane_state(self) -> State | None:
        return None if self._moment is None else self._kernel.state(self._moment.state)

    def _begin(self, seeded: bool, options: Info) -> tuple[PyTree, Info]:
        settings, target = self._settings, self._teleport_target(options.get("teleport"))
        played, last, draws = self._played, self._episode, OneLane(self.np_random)
        if settings.procedural:
            world = self._recipe.build(draws.integers(given.PROCEDURAL_SEEDS))
            if target is not None:
                given.require_free("the teleport's target", target, world)
            played, last = PlayedWorld(world, settings), Episode()
        world, kernel = played.layout.world, played.kernel
        require_unforked()
        turns = self.actions == "egocentric"
        winter, heading = draw_opening(draws, world.seasonal, settings.options.season, turns)
        stream = draw_stream(draws) if kernel.custom else (0, 0)
        if self._moment is None or settings.procedural:
            command, state = BEGIN_LIFE, [0] * kernel.state_size
        else:
            command, state = BEGIN, self._moment.state
        orders = Orders(command, 0, -1, 0, heading, winter, *(target or (-1, -1)), *stream)
        moment = played.foresight.obey(state, orders)
        if moment.report.refused:
            raise refused_start()

        self._played, self._moment = played, moment
        horizon = kernel.horizon(0, self._lane_state() if kernel.custom else None)
        self._episode = Episode(last.lifetime, target is not None, horizon)
        self._episode.visit(moment.report.cell)
        self._episode.seen.note(moment.sight, played.neighbours)
        info = self._info(moment) | {"topology": played.topology()}
        logger.debug("reset: %r at %s, horizon %d", world, info["position"], horizon)
        return _owned(moment.obs), info

    def _step(self, action: PyTree) -> Step:
        if type(action) not in (int, np.int64) or not 0 <= action < self._choices:
            action = checks.integer("action", action, 0, self._choices - 1)
        played, episode = self._played, self._episode
        moment = self._moment = self._advance(action)
        report, earned, cell = moment.report, moment.earned, moment.report.cell
        steps = episode.steps = episode.steps + 1
        new, jumped = episode.visit(cell), report.entered != cell
        if not new and played.kernel.counts_new_cells:
            earned = earned._replace(whole=0)
        if jumped:
            episode.visit(report.entered)
        if chamber := played.layout.world.chambers.item(cell):
            episode.chambers.setdefault(chamber - 1, steps)
        reward = float(as_float64(earned, steps, episode.horizon))
        episode.episode_return += reward
        info = self._info(moment)
        if new or jumped or not played.foresight.still:
            episode.seen.note(moment.sight, played.neighbours)
        terminated = bool(report.terminated)
        truncated = bool(out_of_time(terminated, steps, episode.horizon))
        if logger.isEnabledFor(logging.DEBUG):
            message = "step %d: action=%d reward=%g terminated=%s truncated=%s info=%s"
            logger.debug(message, episode.steps, action, reward, terminated, truncated, dict(info))
        return _owned(moment.obs), reward, terminated, truncated, info

    def _advance(self, action: int) -> Moment:
        moment, foresight = self._moment, self._played.foresight
        assert moment is not None
        slip, picks = self._draw_step(moment.choices)
        if not foresight.foresees:
            taken = action if slip < 0 or self._kernel.env.slip else slip
            return foresight.step(moment.state, taken, slip, picks)
        taken = action if slip < 0 else slip
        if picks:
            return foresight.follow_clowns(moment, taken, picks, self._peek)
        return foresight.follow(moment, taken)

    def _draw_step(self, counts: list[int]) -> tuple[int, list[int]]:
        """The slip, or -1; and for each clown a number below its count."""
        p_slip = self._p_slip
        slip = draw_slip(OneLane(self.np_random), p_slip, self._choices) if p_slip else -1
        return slip, draw_integers(self.np_random, counts) if counts else counts

    def _peek(self, steps: int, counts: list[int]) -> list[int]:
        """What the clowns would draw in the next `steps`. The generator stays where it is."""
        source = self.np_random.bit_generator
        position = source.state
        if self.p_slip:
            drawn = [pick for _ in range(steps) for pick in self._draw_step(counts)[1]]
        else:
            drawn = draw_integers(self.np_random, counts * steps)
        source.state = position
        return drawn

    def _frame(self) -> Frame:
        return self._draw(self.render_mode)

    def _identity(self) -> object:
        if not self._settings.procedural:
            return self._kernel.identity
        return self._settings.options, self._recipe.id, self._recipe.config

    def _save(self) -> PyTree:
        return self._played, self._moment, copy.copy(self._episode)

    def _restore(self, carry: PyTree) -> None:
        played, moment, episode = carry
        self._played = played if self._settings.procedural else self._played
        self._moment, self._episode = moment, copy.copy(episode)

    def _teleport_target(self, target: object) -> Position | None:
        if target is None:
            return None
        self._settings.require_teleports()
        cell = given.checked_cell("the teleport's target", target)
        if cell not in self.demonstration:
            known = not self._settings.procedural and 0 <= cell[0] < self.world.size[0]
            if not known or self.world.index(cell) not in self._episode.lifetime:
                raise given.unvisited_target(cell)
        return cell

    def _info(self, moment: Moment) -> Info:
        report, episode, seen = moment.report, self._episode, self._episode.seen
        stood = len(episode.visits), len(episode.lifetime), len(episode.chambers)
        return info_of(
            (report.x, report.y),
            bool(report.at_goal),
            episode.steps,
            report.doors,
            (*stood, len(seen.cells), seen.components, seen.merges),
            self._played.free_cells,
            episode.teleported,
            episode.episode_return,
        )


def _owned(obs: PyTree) -> PyTree:
    return jax.tree.map(np.array, obs) if isinstance(obs, dict) else obs.copy()

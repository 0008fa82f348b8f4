"""One lane of a gridworld as a `gymnasium.Env` that replays TopoGym's episodes."""

import copy
import dataclasses
import functools
import logging
import pickle

import jax
import numpy as np

from topojax import checks
from topojax.bank import Bank
from topojax.bank.build import assemble
from topojax.env.rewards import Earnings, as_float64
from topojax.env.state import State
from topojax.env.transition import out_of_time
from topojax.stats.sightings import ViewCells
from topojax.worlds.codes import WAVE_STEPS
from topojax.worlds.recipe import resolve
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.device import require_unforked
from topojax_gym_bridge.display import FRAMES_A_SECOND
from topojax_gym_bridge.lanes import Frame, Info
from topojax_gym_bridge.single import BridgeEnv, Step
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym import settings as given
from topojax_gym_bridge.topogym.internals import INTERNALS, refuse_internal
from topojax_gym_bridge.topogym.kernel import (
    BEGIN,
    BEGIN_LIFE,
    COMMAND,
    EARNED,
    POSE,
    REPORT,
    STEP,
    Aim,
    Call,
    Command,
    Kernel,
    Report,
    earnings,
)
from topojax_gym_bridge.topogym.layout import Layout, topology_info
from topojax_gym_bridge.topogym.noise import OneLane, draw_opening, draw_slip, draw_stream
from topojax_gym_bridge.topogym.queries import Queries
from topojax_gym_bridge.topogym.readonly import Constant
from topojax_gym_bridge.topogym.records import BAD_START, Episode, info_of
from topojax_gym_bridge.topogym.switches import log_if_asked, logger

CACHED_STEPS = 2**15  # results that a world remembers
_NO_OPENING = (0,) * (COMMAND - Command._fields.index("world"))


@dataclasses.dataclass
class LaneResult:
    """What the compiled call returns for one lane. It may be shared, and is never changed."""

    state: tuple[int, ...]
    report: Report[int]
    choices: list[int]
    earned: Earnings[float]
    obs: Obs
    in_sight: np.ndarray
    views: ViewCells

    @functools.cached_property
    def sight(self) -> list[int]:
        """The free cells in sight. Most steps have no need of them."""
        cells = self.views.of(self.in_sight, np.array(self.report[POSE])[:, None])
        return cells[cells >= 0].tolist()


class CompiledWorld:
    """One world, compiled for a single environment. Copies and snapshots share it."""

    def __init__(self, kernel: Kernel) -> None:
        (world,) = kernel.bank.worlds
        self.kernel, self.layout, self.neighbours = kernel, Layout(world), world.surface.neighbours
        self._topology = pickle.dumps(topology_info(world))  # loading is the fastest deep copy
        # A call costs more than all the rest of a step, and agents keep returning to a state if its
        # clock stops when that changes nothing more. Large observations are not worth keeping.
        repeats = not (kernel.custom or kernel.clowns) and kernel.env.obs_mode in (
            "local",
            "vector",
        )
        self._clock = WAVE_STEPS[-1] * world.seasonal if repeats else None
        self.advance = functools.lru_cache(CACHED_STEPS if repeats else 0)(self._advance)

    def __reduce__(self) -> tuple[type, tuple[Kernel]]:
        return CompiledWorld, (self.kernel,)

    def __deepcopy__(self, memo: dict[int, object]) -> "CompiledWorld":
        return self

    def topology(self) -> Info:
        """A copy of the certificate."""
        return pickle.loads(self._topology)

    def _advance(self, state: tuple[int, ...], command: tuple[int, ...]) -> LaneResult:
        call = self._step if command[0] == STEP else self._begin
        words, sights, obs = call(np.array(state + command, np.int32)[:, None])
        found, size = np.asarray(words).ravel().tolist(), len(state)
        report = found[size : size + REPORT]
        return LaneResult(
            state=tuple(found[:size]),
            report=Report._make(report),
            choices=found[size + REPORT :],
            earned=earnings(report[EARNED], paid=report[EARNED]),
            obs=jax.tree.map(lambda part: np.array(part)[0, ...], obs),
            in_sight=np.array(sights),
            views=self.kernel.views,
        )

    @functools.cached_property
    def _begin(self) -> Call:
        return self.kernel.compile(1, self._clock)

    @functools.cached_property
    def _step(self) -> Call:
        """JAX runs so small a program at once, and hands a larger one to another thread."""
        return self.kernel.compile(1, self._clock, may_begin=False)


class GridEnv(Queries, BridgeEnv):
    """A gridworld with TopoGym's interface. Get one from `make`.

    An ended episode goes on if it is stepped.
    """

    metadata = {"render_modes": ["rgb_array", "ansi", "human"], "render_fps": FRAMES_A_SECOND}  # noqa: RUF012
    _reset_options: tuple[str, ...] = ("teleport",)

    def __init__(self, settings: given.GridSettings) -> None:
        self._recipe = resolve(settings.source, **settings.fields)
        if settings.procedural and self._recipe.world is not None:
            raise ValueError("procedural=True needs an id or a spec; a World or a map never varies")
        bank = assemble([(self._recipe, settings.seed)])
        self._played = CompiledWorld(Kernel(bank, settings.options, settings.device))
        if not settings.procedural:
            settings.require_demonstration_in(self.world)
        env, title = self._kernel.env, self._recipe.id or "TopoJAX"
        specs = env.observation_spec, env.action_spec
        BridgeEnv.__init__(self, specs, ["rgb_array", "ansi"], settings.render_mode, title)
        Queries.__init__(self, settings, None if settings.procedural else settings.seed)
        self._episode, self._choices = Episode(), env.num_actions
        self._last: LaneResult | None = None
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
        return None if self._last is None else self._kernel.state(self._last.state)

    def _route(self, name: str) -> int:
        self._settings.require_privileged()
        assert self._last is not None
        return getattr(self._last.report, name)

    def _changed(self, **arguments: object) -> None:
        self._arguments = {**self._arguments, **arguments}
        self.spec = self.spec

    def _begin(self, seeded: bool, options: Info) -> tuple[Obs, Info]:
        settings, target = self._settings, options.get("teleport")
        played, lifetime, draws = self._played, self._episode.lifetime, OneLane(self.np_random)
        if target is not None:
            target = settings.checked_target(target, self.world, lifetime.get)
        if settings.procedural:
            world = self._recipe.build(draws.integers(given.PROCEDURAL_SEEDS))
            if target is not None:
                given.require_free("the teleport's target", target, world)
            played = CompiledWorld(Kernel(Bank([world]), settings.options, settings.device))
        world, kernel = played.layout.world, played.kernel
        require_unforked()
        turns = kernel.env.actions == "egocentric"
        winter, heading = draw_opening(draws, world.seasonal, settings.options.season, turns)
        stream = draw_stream(draws) if kernel.custom else (0, 0)
        if self._last is None or settings.procedural:
            kind, state, lifetime = BEGIN_LIFE, (0,) * kernel.state_size, {}
        else:
            kind, state = BEGIN, self._last.state
        command = Command(kind, 0, -1, *Aim(), 0, heading, winter, *(target or (-1, -1)), *stream)
        first = played.advance(state, command + (0,) * kernel.clowns)
        if first.report.invalid:
            raise ValueError(BAD_START)

        self._played, self._last = played, first
        self._episode = Episode(lifetime, teleported=target is not None)
        self._episode.visit(first.report.cell)
        self._episode.seen.add(first.sight, played.neighbours)
        info = self._info(first.report) | {"topology": played.topology()}
        logger.debug("reset: %r at %s, horizon %d", world, info["position"], first.report.horizon)
        return owned(first.obs), info

    def _step(self, action: object) -> Step:
        if type(action) not in (int, np.int64) or not 0 <= action < self._choices:  # type: ignore[operator]
            action = action if isinstance(action, Idle) else self._checked(action)
        played, episode, last, p_slip = self._played, self._episode, self._last, self._p_slip
        assert last is not None
        slips = p_slip and not isinstance(action, Idle)
        slip = draw_slip(OneLane(self.np_random), p_slip, self._choices) if slips else -1
        picks = map(OneLane(self.np_random).integers, last.choices) if last.choices else ()
        command = (STEP, action, slip, *episode.aim, *_NO_OPENING, *picks)
        self._last = last = played.advance(last.state, command)
        report, earned = last.report, last.earned

        steps = episode.steps = episode.steps + 1
        new = episode.visit(cell := report.cell)
        if not new and played.kernel.counts_new_cells:
            earned = earned._replace(whole=0)
        if report.entered != cell:
            episode.visit(report.entered)
        if chamber := played.layout.world.chambers.item(cell):
            episode.chambers.setdefault(chamber - 1, steps)
        reward = float(as_float64(earned, steps, report.horizon))
        episode.episode_return += reward
        info = self._info(report)
        if new or report.look:
            episode.seen.add(last.sight, played.neighbours)
        terminated = bool(report.terminated)
        truncated = bool(out_of_time(terminated, steps, report.horizon))
        if logger.isEnabledFor(logging.DEBUG):
            message = "step %d: action=%d reward=%g terminated=%s truncated=%s info=%s"
            logger.debug(message, steps, action, reward, terminated, truncated, dict(info))
        return owned(last.obs), reward, terminated, truncated, info

    def _checked(self, action: object) -> int:
        return checks.integer("action", action, 0, self._choices - 1)

    def _frame(self) -> Frame:
        return self._draw(self.render_mode)

    def _identity(self) -> object:
        if not self._settings.procedural:
            return self._kernel.identity
        return self._settings.options, self._recipe.id, self._recipe.config

    def _save(self) -> tuple[CompiledWorld, LaneResult | None, Episode]:
        return self._played, self._last, copy.copy(self._episode)

    def _restore(self, carry: tuple[CompiledWorld, LaneResult | None, Episode]) -> None:
        played, self._last, episode = carry
        self._played = played if self._settings.procedural else self._played
        self._episode = copy.copy(episode)

    def _info(self, report: Report[int]) -> Info:
        episode, seen = self._episode, self._episode.seen
        stood = len(episode.visits), len(episode.lifetime), len(episode.chambers)
        counts = *stood, len(seen.cells), seen.components.count, seen.components.merges
        position = report.x, report.y
        info = info_of(
            report, position, counts, episode.steps, episode.teleported, episode.episode_return
        )
        if self._settings.options.mechanics:
            info["invalid_input"] = bool(report.invalid)
        return info


def owned(obs: Obs) -> Obs:
    return jax.tree.map(np.array, obs) if isinstance(obs, dict) else obs.copy()

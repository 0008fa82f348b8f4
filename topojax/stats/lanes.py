"""Episode rows from a jitted rollout. Lanes keep a few integers a step; the host does the rest."""

import collections
import dataclasses
import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from topojax.bank import Bank
from topojax.core.inputs import read_index
from topojax.core.timestep import TimeStep
from topojax.core.types import Array, Int, Key
from topojax.core.wrapper import Wrapper
from topojax.env.environment import Env
from topojax.env.mechanics.doors import Doors
from topojax.env.params import Params
from topojax.env.rules import Rules, lane_for, require_served, terrain_of
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.env.transition import draw_noise, transition
from topojax.levels import to_world
from topojax.levels.tables import LevelTables
from topojax.stats.rows import EpisodeInfo, Milestones, episode_row, optimal_steps
from topojax.stats.sightings import SeenCells, ViewCells, in_sight
from topojax.tda.cubical import ring_of
from topojax.worlds.world import World

Row = dict[str, object]


class Trace(NamedTuple):
    """One step, as `LaneRecorder.rows` reads it."""

    before: State  # without visits, or the larger tables of a level
    cells: Array  # (3,) int32: stood on before, moved to, and stood on after any wormhole
    doors: Array  # () int32: opened so far
    reward: Array
    at_goal: Array
    done: Array
    taken: Array  # () bool: false at a reset, in a lane that has ended, and in a broken level


@dataclasses.dataclass(frozen=True)
class LaneRecorder(Wrapper):
    """A gridworld with `info["trace"]`. Stack those over a rollout, and `rows` makes episodes.

    Attributes:
        env: a gridworld, inside any other wrappers.
    """

    env: Env

    def __post_init__(self) -> None:
        if not isinstance(self.env, Env):
            raise ValueError(
                f"env must be a gridworld from topojax.make, got {type(self.env).__name__}; put "
                "LaneRecorder inside any other wrappers"
            )

    def reset(self, key: Key, params: Params, **options: object) -> tuple[State, TimeStep]:
        state, ts = self.env.reset_with(key, params, **options)
        no, zero = jnp.bool_(False), jnp.int32(0)
        trace = Trace(_slim(state), jnp.zeros(3, jnp.int32), zero, ts.reward, no, no, no)
        return state, ts._replace(info=ts.info | {"trace": trace})

    def step(self, key: Key, state: State, action: Int, params: Params) -> tuple[State, TimeStep]:
        env, before = self.env, state._replace(visits=None)
        state, ts = env.step(key, state, action, params)
        # An auto-reset hides where the step ended, so the move is made again beside it.
        action, valid = read_index("action", action, env.num_actions)
        rules = dataclasses.replace(env, reward_fn=None)
        after, outcome = transition(
            before, action, draw_noise(key, before, params, env), params, rules, valid
        )
        geometry = (terrain := terrain_of(before, params, env)).geometry
        cells = jnp.stack([geometry.cell(*xy) for xy in (before.xy, outcome.entered, after.xy)])
        taken = (ts.info["steps"] > before.steps) & terrain.playable
        doors = doors_opened(after, params, env)
        trace = Trace(_slim(before), cells, doors, ts.reward, outcome.at_goal, ts.done, taken)
        return state, ts._replace(info=ts.info | {"trace": trace})

    def rows(self, trace: Trace, params: Params, bank: Bank | None = None) -> list[Row]:
        """Turn a rollout's traces into a row for each episode, on the host.

        An episode gets a row if the trace holds all of it. Lifetime coverage counts from the
        trace's first step.

        Args:
            trace: `info["trace"]`, stacked to `(steps, lanes)`, or to `(steps,)` for one lane.
            params: those of the rollout.
            bank: the bank that they were made from. Levels need none, since the trace holds them.

        Returns:
            The rows of `StatsRecorder.episodes`, with `lane` and `world`, for `pandas.DataFrame`.
        """
        require_served(self.env, params)
        if not isinstance(trace, Trace) or np.ndim(trace.done) not in (1, 2):
            raise ValueError(
                "trace must be info['trace'] stacked to the axes (steps, lanes), as jax.lax.scan "
                "over a vmapped step returns it"
            )
        if params.tables is None and bank is not None:
            raise ValueError("these params sample levels, which the trace holds; leave bank out")
        if params.tables is not None and not (
            isinstance(bank, Bank)
            and np.array_equal(
                [np.count_nonzero(world.free) for world in bank.worlds], params.tables.free_cells
            )
        ):
            raise ValueError(f"bank must be the one that these params were made from, got {bank!r}")
        trace = jax.device_get(trace)
        if trace.done.ndim == 1:
            trace = _part(trace, np.s_[:, None])
        bank, places = (bank, trace.before.world) if bank else _bank_of(trace.before)
        views = ViewCells(bank, self.env, params.extent)
        return [
            {"lane": lane, **row}
            for lane, own in enumerate(np.transpose(places))
            for row in self._lane_rows(_part(trace, np.s_[:, lane]), params, bank, own, views)
        ]

    def _lane_rows(
        self, trace: Trace, params: Params, bank: Bank, places: np.ndarray, views: ViewCells
    ) -> Iterator[Row]:
        """`places` is (steps,): the world's in the `bank`."""
        before = trace.before
        poses = np.array([places, *before.xy, before.frame])
        sights = views.of(np.asarray(_in_sight(before, params, self.env)), poses)
        steps = np.flatnonzero(trace.taken)
        episodes = np.split(steps, 1 + np.flatnonzero(trace.before.steps[steps[1:]] == 0))
        lifetime: set[int] = set()
        count, stayed_in = 0, None
        for span in episodes if len(steps) else []:
            part = _part(trace, span)
            index = int(places[span[0]])
            world = bank.world(index)
            if index != stayed_in:
                lifetime = set()
            lifetime.update(part.cells.ravel().tolist())
            if part.before.steps[0] == 0 and (part.done[-1] or span[-1] != steps[-1]):
                optimal = optimal_steps(world, self.env.actions, self.env.goal)
                row = _row(count, part, sights[span], world, len(lifetime), optimal)
                yield {"world": int(part.before.world[0]), **row}
                count += 1
            sampled = part.done[-1] and self.env.autoreset and self.env.next_world == "sample"
            stayed_in = None if sampled else index


def doors_opened(state: State, params: Params, rules: Rules) -> jax.Array:
    """() int32: the bump doors that this episode has opened."""
    doors = Doors()
    if doors not in rules.mechanics:
        return jnp.int32(0)
    return doors.opened(lane_for(doors, state, params, rules))


def _slim(state: State) -> State:
    tables = state.level_tables and LevelTables(*state.level_tables[:3])
    return state._replace(visits=None, level_tables=tables)


def _bank_of(states: State) -> tuple[Bank, np.ndarray]:
    """The levels of (steps, lanes) states as a bank, and the place of each state's in it."""
    levels = present(states.level)._replace(extras=None)
    changes = np.zeros(states.steps.shape, bool)
    changes[0] = True
    for leaf in jax.tree.leaves(levels):
        changes[1:] |= (leaf[1:] != leaf[:-1]).any(axis=tuple(range(2, leaf.ndim)))
    entered = [(step, lane) for lane, step in np.argwhere(changes.T)]
    worlds = [to_world(jax.tree.map(operator.itemgetter(at), levels)) for at in entered]
    return Bank(worlds), np.cumsum(changes.T).reshape(changes.T.shape).T - 1


def _part(trace: Trace, index: object) -> Trace:
    return jax.tree.map(lambda leaf: leaf[index], trace)


_in_sight = jax.jit(jax.vmap(in_sight, (0, None, None)), static_argnums=2)


def _row(
    episode: int, trace: Trace, sights: np.ndarray, world: World, lifetime: int, optimal: int | None
) -> Row:
    start, free = int(trace.cells[0, 0]), int(np.count_nonzero(world.free))
    visits, entries, milestones = collections.Counter([start]), dict[int, int](), Milestones()
    for step, (_, entered, stood) in enumerate(trace.cells.tolist(), 1):
        for cell in {entered, stood}:
            visits[cell] += 1
        if chamber := world.chambers.item(stood):
            entries.setdefault(_outer_shells(world) + chamber - 1, step)
        milestones.mark(step, len(visits) / free, trace.at_goal.item(step - 1))
    seen = SeenCells()
    seen.add(sights[sights >= 0].tolist(), world.surface.neighbours)
    info: EpisodeInfo = {
        "steps": len(trace.cells),
        "episode_return": float(trace.reward.sum(dtype=float)),
        "coverage": len(visits) / free,
        "lifetime_coverage": lifetime / free,
        "doors_opened": int(trace.doors[-1]),
        "h0_merges": seen.components.merges,
        "teleport_start": start != world.index(world.start),
    }
    return dict(episode_row(episode, info, list(visits.values()), entries, milestones, optimal))


@functools.lru_cache(maxsize=256)
def _outer_shells(world: World) -> int:
    """The shells that bound no chamber. TopoGym numbers chambers after them."""
    parts, count = ndimage.label(world.shells, np.ones((3, 3)))
    touched = np.append(parts, np.int32(0))[ring_of(world.surface, np.flatnonzero(world.chambers))]
    return int(count - np.count_nonzero(np.unique(touched)))

"""Episode rows from a jitted rollout. Lanes keep a few integers a step; the host does the rest."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from topojax.bank import Bank
from topojax.env.actions import checked_index
from topojax.env.interface import TimeStep
from topojax.env.observations import observe, view, view_cells
from topojax.env.params import Params, Terrain, look_up, require_served
from topojax.env.rules import Rules
from topojax.env.state import State
from topojax.env.transition import draw_noise, transition
from topojax.stats.rows import MILESTONES, episode_row, optimal_steps
from topojax.tda.wrapper import Wrapper
from topojax.worlds.codes import Seen
from topojax.worlds.world import World

_NOT_FREE = np.array([Seen.WALL, Seen.HOLE, Seen.OUTSIDE, Seen.UNSEEN])


class Trace(NamedTuple):
    """One step, as `LaneRecorder.rows` reads it."""

    before: State  # without visits
    cells: Any  # (3,) int32: stood on before, moved to, and stood on after any wormhole
    doors: Any  # () int32: opened so far
    reward: Any
    at_goal: Any
    done: Any
    taken: Any  # () bool: false at a reset, and in a lane that has ended


@dataclasses.dataclass(frozen=True)
class LaneRecorder(Wrapper):
    """`env` with `info["trace"]`. Stack those over a rollout, and `rows` makes episodes of them."""

    def reset(self, key: jax.Array, params: Params, **options: Any) -> tuple[State, TimeStep]:
        """As `env.reset`."""
        return _untraced(*self.env.reset(key, params, **options))

    def restart(
        self, key: jax.Array, state: State, params: Params, **options: Any
    ) -> tuple[State, TimeStep]:
        """As `env.restart`."""
        return _untraced(*self.env.restart(key, state, params, **options))

    def step(
        self, key: jax.Array, state: State, action: Any, params: Params
    ) -> tuple[State, TimeStep]:
        """As `env.step`."""
        env, before = self.env, state._replace(visits=None)
        state, ts = env.step(key, state, action, params)
        # An auto-reset hides where the step ended, so the move is made again beside it.
        action, valid = checked_index("action", action, env.num_actions)
        noise = draw_noise(key, before, params, env)
        after, outcome = transition(before, action, noise, params, env, valid)
        terrain, doors = Terrain.of(before.world, params), jnp.int32(0)
        cells = jnp.stack([terrain.cell(*xy) for xy in (before.xy, outcome.entered, after.xy)])
        if env.mechanics.doors:
            opened = (look_up(params.tables.tries, before.world) > 0) & (after.tries == 0)
            doors = opened.sum(dtype=jnp.int32)
        taken = ts.info["steps"] > before.steps
        trace = Trace(before, cells, doors, ts.reward, outcome.at_goal, ts.done, taken)
        return state, _traced(ts, trace)

    def rows(self, trace: Trace, params: Params, bank: Bank) -> list[dict[str, Any]]:
        """`StatsRecorder`'s rows, with `lane` and `world`, for `pandas.DataFrame`.

        `trace` has the axes (steps, lanes), or (steps,) for one lane. An episode gets a row if the
        trace holds all of it. Lifetime coverage counts from the trace's first step.
        """
        require_served(self.env, params)
        if not isinstance(trace, Trace) or np.ndim(trace.done) not in (1, 2):
            raise ValueError(
                "trace must be info['trace'] stacked to the axes (steps, lanes), as jax.lax.scan "
                "over a vmapped step returns it"
            )
        if not isinstance(bank, Bank) or not np.array_equal(
            [np.count_nonzero(world.free) for world in bank.worlds], params.tables.free_cells
        ):
            raise ValueError(f"bank must be the one that these params were made from, got {bank!r}")
        trace = jax.device_get(trace)
        if trace.done.ndim == 1:
            trace = _part(trace, np.s_[:, None])
        return [
            {"lane": lane, **row}
            for lane in range(trace.done.shape[1])
            for row in self._lane_rows(_part(trace, np.s_[:, lane]), params, bank)
        ]

    def _lane_rows(self, trace: Trace, params: Params, bank: Bank) -> Iterator[dict[str, Any]]:
        sights = np.asarray(_free_in_sight(trace.before, params, self.env))
        steps = np.flatnonzero(trace.taken)
        episodes = np.split(steps, 1 + np.flatnonzero(trace.before.steps[steps[1:]] == 0))
        lifetime: set[int] = set()
        count, stayed_in = 0, None
        for span in episodes if len(steps) else []:
            part = _part(trace, span)
            index = int(part.before.world[0])
            world = bank.world(index)
            if index != stayed_in:
                lifetime = set()
            lifetime.update(part.cells.ravel().tolist())
            if part.before.steps[0] == 0 and (part.done[-1] or span[-1] != steps[-1]):
                optimal = optimal_steps(world, self.env.actions, self.env.goal)
                row = _row(count, part, sights[span], world, len(lifetime), optimal)
                yield {"world": index, **row}
                count += 1
            sampled = part.done[-1] and self.env.autoreset and self.env.next_world == "sample"
            stayed_in = None if sampled else index


def _traced(ts: TimeStep, trace: Any) -> TimeStep:
    return ts._replace(info=ts.info | {"trace": trace})


def _untraced(state: State, ts: TimeStep) -> tuple[State, TimeStep]:
    no, zero = jnp.bool_(False), jnp.int32(0)
    trace = Trace(state._replace(visits=None), jnp.zeros(3, jnp.int32), zero, ts.reward, no, no, no)
    return state, _traced(ts, trace)


def _part(trace: Trace, index: Any) -> Trace:
    return jax.tree.map(lambda leaf: leaf[index], trace)


@functools.partial(jax.jit, static_argnums=2)
@functools.partial(jax.vmap, in_axes=(0, None, None))
def _free_in_sight(state: State, params: Params, rules: Rules) -> jax.Array:
    """The cells seen to be free, else -1, in TopoGym's order, which `h0_merges` depends on."""
    if rules.obs_mode == "global":
        codes = observe(state, params, rules)[0]
        y, x = jnp.indices(codes.shape, jnp.int32)
        cells = Terrain.of(state.world, params).cell(x, y)
    else:
        codes, cells = view(state, params)[::-1], view_cells(state, params)[::-1]
    return jnp.where(jnp.isin(codes, _NOT_FREE.astype(codes.dtype)), -1, cells).ravel()


def _row(
    episode: int, trace: Trace, sights: np.ndarray, world: World, lifetime: int, optimal: int | None
) -> dict[str, Any]:
    start, entered, stood = trace.cells[0, 0], trace.cells[:, 1], trace.cells[:, 2]
    warps = np.flatnonzero(entered != stood)
    times = np.concatenate([[0], 1 + np.arange(len(stood)), 1 + warps])
    order = np.argsort(times, kind="stable")
    visits = np.concatenate([[start], stood, entered[warps]])[order]
    _, first, counts = np.unique(visits, return_index=True, return_counts=True)
    found = np.sort(times[order][first]).clip(1)  # the step of each new cell
    free = int(np.count_nonzero(world.free))
    places = np.searchsorted(np.arange(1, len(found) + 1) / free, MILESTONES)
    milestones = {
        m: int(found[k]) for m, k in zip(MILESTONES, places, strict=True) if k < len(found)
    }

    chambers, entry = np.unique(world.chambers.ravel()[stood], return_index=True)
    entries = {
        _outer_shells(world) + int(chamber) - 1: int(step) + 1
        for step, chamber in sorted(zip(entry, chambers, strict=True))
        if chamber
    }
    info = {
        "steps": len(stood),
        "episode_return": float(trace.reward.sum(dtype=float)),
        "coverage": len(counts) / free,
        "lifetime_coverage": lifetime / free,
        "doors_opened": int(trace.doors[-1]),
        "h0_merges": _merges(world, sights[sights >= 0]),
        "teleport_start": bool(start != world.index(world.start)),
    }
    success = int(trace.at_goal.argmax()) + 1 if trace.at_goal.any() else None
    return episode_row(episode, info, counts.tolist(), entries, milestones, success, optimal)


def _merges(world: World, sightings: np.ndarray) -> int:
    """How often known parts joined: the parts that ever began, less those that are left."""
    cells, first = np.unique(sightings, return_index=True)
    when = np.full(world.cells.size + 1, len(sightings))
    when[cells] = first
    begun = (when[world.surface.neighbours[cells]] > first[:, None]).all(axis=1).sum()
    seen = (when[:-1] < len(sightings)).reshape(world.surface.shape)
    return int(begun - world.surface.components(seen)[0])


@functools.lru_cache(maxsize=256)
def _outer_shells(world: World) -> int:
    """The shells that bound no chamber. TopoGym numbers chambers after them."""
    parts, count = ndimage.label(world.shells, np.ones((3, 3)))
    windows = np.lib.stride_tricks.sliding_window_view(world.surface.unfolded(1), (3, 3))
    touched = np.append(parts, 0)[windows[world.chambers > 0]]
    return int(count - np.count_nonzero(np.unique(touched)))

"""New levels for the lanes of a batch that need one. The others cost nothing."""

import functools
from typing import TypeAlias

import jax

from topojax.core import stream
from topojax.core.arrays import in_memory, side_by_side
from topojax.core.groups import (
    Group,
    large_group,
    serve_flagged,
    serve_in_turns,
    serve_without_waiting,
)
from topojax.core.varying import vary_as
from topojax.levels.level import Level
from topojax.levels.samplers import Mixture, Sampler, traced_once
from topojax.levels.search import Ground, Search, search_further
from topojax.levels.tables import LevelTables, Needs, tabulate

Held: TypeAlias = tuple[Level, LevelTables]
_CPU_GROUPS, _ACCELERATOR_GROUPS = 128, 16  # a group is this fraction of the batch
_BUSY_GROUPS = 8  # the same on a CPU, where most lanes may need a level
# A turn of the search goes a width, a height and a detour far; but each action is code to compile.
_DETOUR, _MOST_ACTIONS = 6, 96


def new_level(needs: Needs, position: jax.Array, stride: jax.Array, sampler: Sampler) -> Held:
    """That of one lane's random stream."""
    drawn = sampler._draw(stream.as_key(position, stride))
    return drawn.level, tabulate(drawn, sampler.spec, needs)


def renew_levels(
    needs: Needs,
    held: Held,
    needed: jax.Array,
    position: jax.Array,
    stride: jax.Array,
    sampler: Sampler,
) -> Held:
    """Every array has a first axis of lanes, and so have the sampler's."""
    lanes, sources = len(needed), (position, stride, sampler)

    def serve(held: Held, group: Group) -> Held:
        new = functools.partial(traced_once(new_level, sampler, 0), needs)
        return group.put(held, side_by_side(new, *group.take(sources)))

    def serve_many(held: Held, group: Group) -> Held:
        return serve(held, group._replace(lanes=in_memory(group.lanes)))

    def serve_a_turn(held: Held, group: Group, search: Search) -> tuple[Held, Search, jax.Array]:
        new = functools.partial(traced_once(_new_level_so_far, sampler, 0), needs)
        drawn, search = jax.vmap(new)(*group.take(sources), search)
        return group.put(held, drawn), search, search.growing

    def on_cpu(held: Held) -> Held:
        # A group would run every part of a mixture, and search as long as its longest route.
        size = max(lanes // _CPU_GROUPS, min(lanes // 8 + 1, 8))
        return serve_flagged(serve, held, needed, 1 if isinstance(sampler, Mixture) else size)

    def on_accelerator(held: Held) -> Held:
        size = large_group(lanes, _ACCELERATOR_GROUPS)
        if not sampler._has_short_routes or needs.all_distances or not needs.goal:
            return serve_flagged(serve, held, needed, size)
        blank = jax.vmap(lambda: Search.blank(sampler.extent), axis_size=size)()
        return serve_in_turns(serve_a_turn, held, needed, size, blank)

    if sampler._is_often_renewed:
        return serve_without_waiting(serve_many, held, needed, max(lanes // _BUSY_GROUPS, 8))
    return jax.lax.platform_dependent(vary_as(held, needed), cpu=on_cpu, default=on_accelerator)


def _new_level_so_far(
    needs: Needs, position: jax.Array, stride: jax.Array, sampler: Sampler, search: Search
) -> tuple[Held, Search]:
    """`new_level`, whose horizon is right once the search for its route has stopped growing."""
    drawn = sampler._draw(stream.as_key(position, stride))
    level, ground = drawn.level, Ground.of(*drawn[:3])
    actions = min(sum(sampler.extent) + _DETOUR, _MOST_ACTIONS)
    search = search_further(search, ground, level.start, level.goal, actions)
    return (level, tabulate(drawn, sampler.spec, needs, search.distance)), search

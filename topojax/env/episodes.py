"""The beginning of an episode. As in a step, chance is an argument."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core import stream
from topojax.core.arrays import select, strong
from topojax.core.inputs import read_index
from topojax.core.types import Flag
from topojax.env.params import Params
from topojax.env.rules import Rules, lane_for, starts_at_home, terrain_of
from topojax.env.state import Place, Position, State, make_pose
from topojax.env.terrain import Terrain
from topojax.env.visits import Visits
from topojax.worlds.codes import UP, Cell
from topojax.worlds.surface import MAX_SIDE

HEADING_DRAW, START_DRAW = 1, 4  # salts of the lane's stream


class Opening(NamedTuple):
    """What is settled about a new episode. The rest is drawn from the lane's stream."""

    heading: jax.Array | None = None  # four-way agents face up regardless
    start: Place | None = None
    mechanics: Mapping[str, object] = {}  # the first state of some of them, by name


def blank_state(position: jax.Array, stride: jax.Array) -> State:
    """A lane that has a random stream, and is still to enter a world and begin an episode."""
    zero = jnp.int32(0)
    return State(zero, zero, zero, jnp.float32(0), position, stride, {})


def draw_heading(state: State) -> jax.Array:
    return (stream.bits(state.stream, HEADING_DRAW) >> 30).astype(jnp.int32)


@jax.named_scope("rule.begin_episode")
def begin(
    state: State, opening: Opening, params: Params, rules: Rules, forget: bool, when: Flag = True
) -> tuple[State, Flag]:
    """A new episode in the lane's world where `when` holds, and whether its start was allowed.

    To `forget` is to clear what outlasts an episode as well. A blank state must forget.
    """
    terrain = terrain_of(state._replace(mechanics={}), params, rules)
    (x, y), allowed = (
        (opening.start, True) if opening.start else _start(state, terrain, params, rules)
    )
    heading = draw_heading(state) if opening.heading is None else opening.heading
    fresh = state._replace(
        pose=make_pose(x, y, heading if rules.actions == "egocentric" else UP),
        steps=jnp.int32(0),
        episode_return=jnp.float32(0),
        stream=state.stream + state.stride,
        mechanics={} if forget else state.mechanics,
        return_error=None if _pays_whole_numbers(rules) else jnp.float32(0),
        ending=None if rules.autoreset else jnp.zeros(3, bool),
        start_horizon=terrain.horizon_from(x, y),
        goal_visited=jnp.bool_(False) if rules.goal and not rules.goal_ends_episode else None,
    )
    begun = {
        m.name: m.begin(lane_for(m, fresh, params, rules, state.stream)) for m in rules.mechanics
    }
    own = {name: jax.tree.map(strong, each) for name, each in begun.items() if each is not None}
    fresh = fresh._replace(mechanics=own | dict(opening.mechanics))
    if rules.reward_mode == "deceptive":  # from the world's start even after a teleport, as TopoGym
        fresh = fresh._replace(
            lure=terrain.lure(*(terrain.start if starts_at_home(rules) else (x, y)))
        )
    state = fresh if when is True else select(when, fresh, state)
    if rules.track == "none":
        return state, allowed
    visits = state.visits or _no_visits(params, rules)  # they are too large to select between
    return state._replace(visits=visits.begun(*state.xy, terrain.geometry, when, forget)), allowed


def read_start(start: Position, terrain: Terrain) -> tuple[Place, jax.Array]:
    """`start`, or the world's own if it is no free cell; and which. A concrete bad one raises."""
    if (len(start) if isinstance(start, Sequence) else np.shape(start)) not in (2, (2,)):
        raise ValueError(f"start must be one (x, y), got {start!r}")
    x, x_valid = read_index("the start's x", start[0], MAX_SIDE)
    y, y_valid = read_index("the start's y", start[1], MAX_SIDE)
    inside = x_valid & y_valid & terrain.geometry.holds(x, y)
    kind = terrain.kind(*select(inside, (x, y), terrain.start))
    free = inside & (kind != Cell.WALL) & (kind != Cell.HOLE)
    if not isinstance(free, jax.core.Tracer) and not free:
        width, height, *_ = terrain.geometry
        where = "a wall or a hole" if inside else f"off its {width}×{height} grid"
        raise ValueError(f"start ({start[0]}, {start[1]}) is {where}; choose a free cell")
    return select(free, (x, y), terrain.start), free


def _start(state: State, terrain: Terrain, params: Params, rules: Rules) -> tuple[Place, Flag]:
    if starts_at_home(rules):
        return terrain.start, True
    draw = stream.bits(state.stream, START_DRAW)
    if rules.start_fn is None:
        return terrain.any_start(draw), True
    return read_start(
        rules.start_fn(stream.as_key(draw, state.stride), state.world, params), terrain
    )


def _no_visits(params: Params, rules: Rules) -> Visits:
    cells = params.extent[0] * params.extent[1]
    teleports = any(mechanic.may_teleport for mechanic in rules.mechanics)
    return Visits.empty(cells, rules.track == "lifetime", rules.track_betti, teleports)


def _pays_whole_numbers(rules: Rules) -> bool:
    paying = any(mechanic.may_pay for mechanic in rules.mechanics) or rules.reward_fn is not None
    return rules.reward_mode != "deceptive" and not paying

"""The scene of one lane, for pictures and for text."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.phases import SWITCH
from topojax.env.observations import view, view_cells
from topojax.env.params import Params
from topojax.env.rules import Rules, lane_for, terrain_of
from topojax.env.state import State
from topojax.paint.scene import Scene
from topojax.worlds.codes import Cell, Seen


def scene_of(state: State, params: Params, rules: Rules, reveal_hidden: bool = False) -> Scene:
    """What the agent cannot see is dimmed. `reveal_hidden` dims nothing, and marks shut doors."""
    if np.ndim(state.pose) != 0:
        raise ValueError("draw one lane: pick it with jax.tree.map(lambda a: a[i], state)")
    parts = _parts(rules, reveal_hidden, state._replace(visits=None), params)
    geometry, agent, cells, textures, lit, marks = jax.device_get(parts)
    surface, visible = geometry.surface(), None
    if not reveal_hidden and rules.obs_mode != "global":
        visible = np.isin(np.arange(surface.width * surface.height), lit).reshape(surface.shape)
    own = np.s_[: surface.height, : surface.width]
    return Scene(surface, cells[own], textures[own], marks, tuple(agent.tolist()), visible)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _parts(rules: Rules, reveal_hidden: bool, state: State, params: Params) -> tuple[object, ...]:
    terrain = terrain_of(state, params, rules)
    kinds, unseen = terrain.kinds(), view(state, params, rules) == Seen.UNSEEN
    marks = [
        mark
        for mechanic in rules.mechanics
        for mark in mechanic.picture(lane_for(mechanic, state, params, rules), reveal_hidden)
    ]
    return (
        terrain.geometry,
        jnp.stack([*state.xy, state.heading]),
        jnp.where(kinds >= SWITCH, Cell.WALL, kinds),
        terrain.textures(terrain.geometry.plane(params.extent)),
        jnp.where(unseen, -1, view_cells(state, params, rules)),
        [
            mark._replace(where=jnp.asarray(mark.where))
            if isinstance(mark.where, tuple | list)
            else mark
            for mark in marks
        ],
    )

"""The observation modes, and the spaces that they live in."""

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.specs import ArraySpec, Spec
from topojax.core.types import Obs
from topojax.env.params import Params
from topojax.env.pixels import draw_view
from topojax.env.rules import Rules, built_ins, lane_for, terrain_of
from topojax.env.state import State
from topojax.env.terrain import present
from topojax.grid.geometry import Geometry
from topojax.grid.light import occlude
from topojax.paint.scene import Mark
from topojax.worlds.codes import Seen, Texture

SLOTS = len(Texture)


def observation_spec(rules: Rules) -> Spec:
    """The spec of the mode's observation, before any `observation_fn`."""
    side, highest = 2 * rules.view_radius + 1, Seen.WORMHOLE + len(rules.codes)
    patch = ArraySpec((side, side), np.uint8, 0, highest)
    if rules.tile is not None:
        return ArraySpec(
            (side * rules.tile, side * rules.tile, 3), np.uint8, 0, 255, magnitudes=True
        )
    if rules.extent is None:
        return patch
    width, height = rules.extent
    if rules.obs_mode == "global":
        return ArraySpec((2, height, width), np.uint8, 0, highest)
    if rules.obs_mode == "vector":
        return ArraySpec((2 + SLOTS,), np.float32, 0, (width - 1, height - 1) + (1,) * SLOTS)
    return {
        "patch": patch,
        "position": ArraySpec((2,), np.float32, 0, (width - 1, height - 1)),
        "textures": ArraySpec((side, side, SLOTS), np.float32, 0, 1),
    }


@jax.named_scope("rule.observe")
def observe(state: State, params: Params, rules: Rules) -> Obs:
    obs = _observe(state, params, rules)
    if rules.observation_fn is None:
        return obs
    return jax.tree.map(jnp.asarray, rules.observation_fn(state, obs, params))


def _observe(state: State, params: Params, rules: Rules) -> Obs:
    if rules.obs_mode == "global":
        codes, (x, y) = whole_world(state, params, rules), state.xy
        rows, columns = jnp.indices(codes.shape, jnp.int32)
        return jnp.stack([codes, jnp.where((rows == y) & (columns == x), jnp.uint8(Seen.AGENT), 0)])
    position = state.position.astype(jnp.float32)
    if rules.obs_mode == "vector":
        return jnp.concatenate([position, textures(None, state, params, rules)[0, 0]])
    patch = view(state, params, rules)
    if rules.obs_mode == "dict":
        return {
            "patch": patch,
            "position": position,
            "textures": textures(patch, state, params, rules),
        }
    return patch if rules.obs_mode == "local" else draw_view(patch, present(params.atlas))


def view(state: State, params: Params, rules: Rules) -> jax.Array:
    """(n, n) uint8: what the agent sees, in its own frame."""
    codes = terrain_of(state, params, rules).view(state, rules.view_radius)
    if len(built_ins(rules)) == len(rules.mechanics):
        return codes
    cells = jnp.where(codes == Seen.UNSEEN, -1, view_cells(state, params, rules))
    codes = _with_marks(codes, cells, state, params, rules)
    opaque = [code for tile, code in rules.codes.items() if tile.opaque]
    return occlude(codes, opaque) if opaque else codes


def view_cells(state: State, params: Params, rules: Rules) -> jax.Array:
    """(n, n) int32: the cell `y * width + x` under each entry of the view; -1 outside the world."""
    geometry = terrain_of(state, params, rules).geometry
    return geometry.window(*state.xy, state.frame, rules.view_radius)


def whole_world(state: State, params: Params, rules: Rules) -> jax.Array:
    """(H, W) uint8: the code of every cell."""
    terrain = terrain_of(state, params, rules)
    return _with_marks(terrain.codes(), terrain.geometry.plane(params.extent), state, params, rules)


def textures(patch: jax.Array | None, state: State, params: Params, rules: Rules) -> jax.Array:
    """(n, n, SLOTS) float32, of the lit cells of the view `patch`; without one, of the agent's."""
    if params.tables is None or params.tables.textures is None:
        return jnp.zeros((*((1, 1) if patch is None else patch.shape), SLOTS), jnp.float32)
    slots, levels = texture_bits(patch, state, params, rules), jnp.ones(SLOTS, jnp.float32)
    for mechanic in built_ins(rules):
        levels = mechanic.weigh_textures(lane_for(mechanic, state, params, rules), levels)
    masks = (1 << np.arange(SLOTS, dtype=np.int32))[None, None]
    return jnp.where(slots.astype(jnp.int32)[..., None] & masks != 0, levels[None, None], 0)


def texture_bits(patch: jax.Array | None, state: State, params: Params, rules: Rules) -> jax.Array:
    """(n, n) uint16, with a bit for each slot that `textures` sets."""
    terrain = terrain_of(state, params, rules)
    if patch is None:
        slots = terrain.textures(terrain.geometry.cell(*state.xy))[None, None]
    else:
        slots = terrain.view_textures(state, rules.view_radius)
    for mechanic in built_ins(rules):
        slots = mechanic.add_textures(lane_for(mechanic, state, params, rules), slots)
    if patch is None:
        return slots
    return jnp.where((patch == Seen.UNSEEN) | (patch == Seen.OUTSIDE), 0, slots)


def _with_marks(
    codes: jax.Array, cells: jax.Array, state: State, params: Params, rules: Rules
) -> jax.Array:
    """`codes`, with the marks of the user's mechanics on the `cells` that are not -1."""
    for mechanic in rules.mechanics:
        lane = lane_for(mechanic, state, params, rules)
        for mark in mechanic.marks(lane):
            if mark.tile not in rules.codes:
                raise ValueError(f"{type(mechanic).__name__} marks a tile that its `tiles` lack")
            covered = (cells >= 0) & _covers(mark, cells, lane.terrain.geometry) & mark.shown
            codes = jnp.where(covered, jnp.uint8(rules.codes[mark.tile]), codes)
    return codes


def _covers(mark: Mark, cells: jax.Array, geometry: Geometry) -> jax.Array:
    where = jnp.asarray(mark.where)
    if where.dtype == bool:
        return where[cells // geometry.width, cells % geometry.width]
    x, y = where.reshape(-1, 2).T
    marked = jnp.where(geometry.holds(x, y), geometry.cell(x, y), -1)
    return (cells[None] == marked[:, None, None]).any(axis=0)

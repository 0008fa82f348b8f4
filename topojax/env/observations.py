"""The four observation modes, and the spaces that they live in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.phases import KIND_BITS
from topojax.bank.views import FRAMES, frame_offsets
from topojax.env.doors import occlude, show_doors
from topojax.env.interface import ArraySpec, select
from topojax.env.params import Params, Terrain, look_up
from topojax.env.rules import Rules
from topojax.env.state import State, phase_of
from topojax.worlds.codes import DOWN, Seen, Texture

SLOTS = len(Texture)


def observation_spec(rules: Rules) -> ArraySpec | dict[str, ArraySpec]:
    side = 2 * rules.view_radius + 1
    codes, reals = np.dtype(np.uint8), np.dtype(np.float32)
    patch = ArraySpec((side, side), codes, 0, Seen.WORMHOLE)
    if rules.extent is None:
        return patch
    width, height = rules.extent
    if rules.obs_mode == "global":
        return ArraySpec((2, height, width), codes, 0, Seen.WORMHOLE)
    if rules.obs_mode == "vector":
        return ArraySpec((2 + SLOTS,), reals, 0, (width - 1, height - 1) + (1,) * SLOTS)
    return {
        "patch": patch,
        "position": ArraySpec((2,), reals, 0, (width - 1, height - 1)),
        "textures": ArraySpec((side, side, SLOTS), reals, 0, 1),
    }


def observe(state: State, params: Params, rules: Rules) -> Any:
    if rules.obs_mode == "local":
        return view(state, params)
    if rules.obs_mode == "global":
        return _whole_world(state, params)
    position = state.position.astype(jnp.float32)
    if rules.obs_mode == "vector":
        return jnp.concatenate([position, _textures_here(state, params, rules)])
    patch = view(state, params)
    return {
        "patch": patch,
        "position": position,
        "textures": _textures(patch, state, params, rules),
    }


def view(state: State, params: Params) -> jax.Array:
    """(n, n) uint8: what the agent sees, in its own frame."""
    window = look_up(params.tables.views, _view_row(state, params))
    return window if state.tries is None else occlude(show_doors(window, state.tries))


def view_cells(state: State, params: Params) -> jax.Array:
    """(n, n) int32: the cell `y * width + x` under each entry of the view; -1 outside the world."""
    radius, terrain = params.tables.views.shape[-1] // 2, Terrain.of(state.world, params)
    offsets = look_up(jnp.asarray(frame_offsets(radius)), state.frame)
    x, y = state.xy
    cells = terrain.fold(x + offsets[..., 0], y + offsets[..., 1], near=radius <= 3)
    return jnp.where(cells.inside, terrain.cell(cells.x, cells.y), -1)


def _view_row(state: State, params: Params) -> jax.Array:
    terrain = Terrain.of(state.world, params)
    word = look_up(params.tables.words, terrain.entry(*state.xy, phase_of(state, terrain)))
    return (word >> KIND_BITS) * FRAMES + state.frame


def _whole_world(state: State, params: Params) -> jax.Array:
    planes = params.tables.planes
    phase = phase_of(state, Terrain.of(state.world, params))
    codes = look_up(planes.reshape(-1, *planes.shape[2:]), state.world * planes.shape[1] + phase)
    if state.tries is not None:
        codes = show_doors(codes, state.tries)
    (x, y), (rows, columns) = state.xy, jnp.indices(codes.shape, jnp.int32)
    return jnp.stack([codes, jnp.where((rows == y) & (columns == x), jnp.uint8(Seen.AGENT), 0)])


def _textures_here(state: State, params: Params, rules: Rules) -> jax.Array:
    if not rules.shows_textures:
        return jnp.zeros(SLOTS, jnp.float32)
    radius = rules.view_radius
    table = params.tables.textures
    centre = _view_row(state, params), radius, radius
    slots = table.at[centre].get(mode="promise_in_bounds", wrap_negative_indices=False)
    if state.clowns is not None:
        slots |= _clown_slot(state, 0)[0, 0]
    return _expand(slots, state)


def _textures(patch: jax.Array, state: State, params: Params, rules: Rules) -> jax.Array:
    if not rules.shows_textures:
        return jnp.zeros((*patch.shape, SLOTS), jnp.float32)
    slots = look_up(params.tables.textures, _view_row(state, params))
    if state.clowns is not None:
        slots |= _clown_slot(state, rules.view_radius)
    if state.clowns is not None or state.tries is not None:
        slots = jnp.where((patch == Seen.UNSEEN) | (patch == Seen.OUTSIDE), 0, slots)
    return _expand(slots, state)


def _clown_slot(state: State, radius: int) -> jax.Array:
    """(n, n) uint16: the clown's bit on the entries of the view within one cell of a clown."""
    (x, y), heading = state.xy, state.heading
    places = np.arange(2 * radius + 1, dtype=np.uint32)

    def band(offset: jax.Array) -> jax.Array:
        """A bit for each row or column within one of `offset` from the middle."""
        low = offset + radius - 1
        return jnp.where(
            low < 0,
            jnp.uint32(7) >> (-low).astype(jnp.uint32),
            jnp.uint32(7) << low.astype(jnp.uint32),
        )

    near = jnp.uint32(0)
    for clown in state.clowns:
        dx, dy = clown[0] - x, clown[1] - y
        row, column = select(heading & 1 == 1, (-dx, dy), (dy, dx))
        row, column = select(heading >= DOWN, (-row, -column), (row, column))
        rows = jnp.where(clown[0] >= 0, band(row), 0)
        columns = band(jnp.where(state.mirrored, -column, column))
        near |= rows >> places[:, None] & columns >> places[None, :]
    return (near & 1).astype(jnp.uint16) << int(Texture.CLOWN)


def _expand(slots: jax.Array, state: State) -> jax.Array:
    """(..., SLOTS) float32 from a bit for each slot. Winter's water reads a half."""
    shape = (1,) * slots.ndim + (SLOTS,)
    masks = (1 << np.arange(SLOTS, dtype=np.int32)).reshape(shape)
    level: Any = np.ones(shape, np.float32)
    if state.winter is not None:
        level = jnp.where(state.winter & (masks == 1 << Texture.WATER), np.float32(0.5), level)
    return jnp.where(slots.astype(jnp.int32)[..., None] & masks != 0, level, 0)

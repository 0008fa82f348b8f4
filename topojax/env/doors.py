"""Views with bump doors in them: the one case in which light is traced at run time."""

import functools
import operator

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.phases import FIRST_DOOR
from topojax.env.params import look_up
from topojax.worlds.codes import Seen


def show_doors(codes: jax.Array, tries: jax.Array) -> jax.Array:
    """uint8 codes in which each bump door is a wall, or a door once it needs no more tries."""
    door = jnp.maximum(codes.astype(jnp.int32) - FIRST_DOOR, 0)
    if len(tries) <= 32:  # a shift is cheaper than a gather
        places = np.arange(len(tries), dtype=np.uint32)
        opened = ((tries == 0).astype(jnp.uint32) << places).sum(dtype=jnp.uint32)
        is_open = opened >> door.astype(jnp.uint32) & 1 == 1
    else:
        is_open = look_up(tries, door) == 0
    shown = jnp.where(is_open, jnp.uint8(Seen.DOOR), jnp.uint8(Seen.WALL))
    return jnp.where(codes >= FIRST_DOOR, shown, codes.astype(jnp.uint8))


def occlude(window: jax.Array) -> jax.Array:
    """The (n, n) window with what light from its centre misses unseen. Rows are bitboards."""
    side = len(window)
    columns = np.arange(side, dtype=np.uint32)
    passes = ((window != Seen.WALL) & (window != Seen.OUTSIDE)).astype(jnp.uint32)
    clear = [
        functools.reduce(operator.or_, (passes[row, column] << column for column in range(side)))
        for row in range(side)
    ]

    def spread(rows: list[jax.Array]) -> list[jax.Array]:
        wide = [row | row << 1 | row >> 1 for row in rows]
        return [functools.reduce(operator.or_, wide[max(k - 1, 0) : k + 2]) for k in range(side)]

    def grow(carry: tuple[list[jax.Array], jax.Array]) -> tuple[list[jax.Array], jax.Array]:
        glowing = carry[0]
        grown = [
            old | lit & ok for old, lit, ok in zip(glowing, spread(glowing), clear, strict=True)
        ]
        changes = (old != new for old, new in zip(glowing, grown, strict=True))
        return grown, functools.reduce(operator.or_, changes)

    centre = [jnp.uint32((row == side // 2) << side // 2) for row in range(side)]
    glowing, _ = jax.lax.while_loop(lambda carry: carry[1], grow, (centre, jnp.bool_(True)))
    lit = jnp.stack(spread(glowing))[:, None] >> columns[None, :] & 1 == 1
    return jnp.where(lit, window, Seen.UNSEEN)

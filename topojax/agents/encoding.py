"""From observations to the vector that a network reads."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from topojax.env.interface import ArraySpec
from topojax.worlds.codes import Seen

Fields = tuple[tuple[str, ArraySpec], ...]  # a hashable observation spec; a bare array is named ""
_VIEW_CODES = tuple(code for code in range(Seen.WALL, Seen.WORMHOLE + 1) if code != Seen.AGENT)


def fields_of(spec: ArraySpec | Mapping[str, ArraySpec]) -> Fields:
    return tuple(sorted(spec.items())) if isinstance(spec, Mapping) else (("", spec),)


def blank_observation(fields: Fields, *batch: int) -> Any:
    arrays = {name: jnp.zeros((*batch, *spec.shape), spec.dtype) for name, spec in fields}
    return arrays.get("", arrays)


def encode(obs: Any, fields: Fields, codes: tuple[int, ...] | None = None) -> jax.Array:
    """(..., features) float32: integers one-hot, and reals scaled by their bounds.

    With `codes`, a uint8 array gets a plane for those values only, and any other value reads as
    all zeros. The first layer is most of a small network's work, so each plane saved counts.
    """
    parts = []
    for name, spec in fields:
        array = obs[name] if name else obs
        batch = array.shape[: array.ndim - len(spec.shape)]
        if array.shape[len(batch) :] != spec.shape:
            raise ValueError(
                f"the network reads observations of shape {spec.shape}, got {array.shape}; "
                "make the environment with the options that it was trained with"
            )
        flat = array.reshape(-1, math.prod(spec.shape))
        part = _scaled(flat, spec) if spec.dtype.kind == "f" else _one_hot(flat, spec, codes)
        parts.append(part.reshape(*batch, -1))
    return jnp.concatenate(parts, axis=-1)


def _one_hot(flat: jax.Array, spec: ArraySpec, codes: tuple[int, ...] | None) -> jax.Array:
    values: Any = codes
    if codes is None or spec.dtype != np.uint8:
        values = range(int(np.min(spec.low)), int(np.max(spec.high)) + 1)
    # Planes outermost: the comparison then runs along contiguous cells, and vectorises.
    return (flat[:, None, :] == np.array(values, spec.dtype)[None, :, None]).astype(jnp.float32)


def _scaled(flat: jax.Array, spec: ArraySpec) -> jax.Array:
    """A vector spans [-1, 1]. An image keeps its zeros, since most of its entries may be zero."""
    low, high = (
        np.broadcast_to(np.array(bound, np.float32), spec.shape).reshape(1, -1)
        for bound in (spec.low, spec.high)
    )
    bounded = np.isfinite(low) & np.isfinite(high) & (high > low)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre = (low + high) / 2 if len(spec.shape) <= 1 else np.zeros_like(low)
    return (flat.astype(jnp.float32) - centre) * (1 / np.maximum(high - centre, centre - low))


def visible_codes(env: Any, params: Any) -> tuple[int, ...] | None:
    """The codes, other than floor, that a gridworld's views can show; None for any other `env`."""
    if getattr(env, "obs_mode", None) not in ("local", "dict"):
        return None
    views = np.asarray(params.tables.views)
    if views.dtype != np.uint8:  # bump doors: views are finished at run time
        return _VIEW_CODES
    return tuple(code for code in _VIEW_CODES if (views == code).any()) or (Seen.WALL,)

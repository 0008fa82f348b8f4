"""From observations to the numbers that a network reads."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.bank.phases import FIRST_SWITCH
from topojax.bank.tables import Tables
from topojax.core.environment import Environment
from topojax.core.specs import ArraySpec, Spec, widest_spec
from topojax.core.types import Obs, PyTree
from topojax.core.wrapper import Wrapper
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.terrain import present
from topojax.worlds.codes import Seen

Fields = tuple[tuple[str, ArraySpec], ...]  # a hashable observation spec; a bare array is named ""
_NEVER_UNDERFOOT = {Seen.WALL, Seen.HOLE, Seen.OUTSIDE, Seen.UNSEEN}
_MOST_PLANES, _MOST_JOINED = 2**16, 32


class Planes(NamedTuple):
    """Which codes of a uint8 array get a plane. The first layer is most of the work."""

    codes: tuple[int, ...] | None = None  # all of them, if None
    marks_others: bool = False  # any other code but floor is a half in every plane


def fields_of(spec: Spec, name: str = "") -> Fields:
    """The arrays of an observation, in the order of its leaves."""
    if not isinstance(spec, dict):
        return ((name, spec),)
    parts = (fields_of(spec[key], f"{name}/{key}" if name else key) for key in sorted(spec))
    return tuple(field for part in parts for field in part)


def blank_observation(fields: Fields, *batch: int) -> Obs:
    arrays: dict[str, PyTree] = {}
    for name, spec in fields:
        *folders, last = name.split("/")
        inner = arrays
        for folder in folders:
            inner = inner.setdefault(folder, {})
        inner[last] = jnp.zeros((*batch, *spec.shape), spec.dtype)
    return arrays.get("", arrays)


def is_codes(spec: ArraySpec) -> bool:
    return spec.dtype.kind in "iu" and not spec.magnitudes


def encode(array: jax.Array, spec: ArraySpec, planes: Planes) -> jax.Array:
    """(samples, planes, entries) float32: codes one-hot, or one plane of amounts, scaled."""
    flat = array.reshape(-1, math.prod(spec.shape))
    return _one_hot(flat, spec, planes) if is_codes(spec) else _scaled(flat, spec)[:, None]


def _one_hot(flat: jax.Array, spec: ArraySpec, planes: Planes) -> jax.Array:
    chosen = planes.codes if spec.dtype == np.uint8 else None
    low, high = int(np.min(spec.low)), int(np.max(spec.high))
    if chosen is None and high - low >= _MOST_PLANES:
        raise ValueError(
            f"integers from {low} to {high} are too many to read as codes; if they are amounts, "
            "give their ArraySpec magnitudes=True"
        )
    values = np.array(chosen or range(low, high + 1), spec.dtype)
    if len(values) > _MOST_JOINED:
        hot = (flat[:, None] == values[None, :, None]).astype(jnp.float32)
    else:  # XLA vectorises one long row for each sample, but not a third axis
        cells, wanted = jnp.concatenate([flat] * len(values), axis=1), values.repeat(flat.shape[1])
        hot = (cells == wanted[None]).astype(jnp.float32).reshape(len(flat), len(values), -1)
    if chosen is None or not planes.marks_others:
        return hot
    other = ~hot.any(axis=1, keepdims=True) & (flat[:, None] != Seen.EMPTY)
    return jnp.where(other, jnp.float32(0.5), hot)


def _scaled(flat: jax.Array, spec: ArraySpec) -> jax.Array:
    """A vector spans [-1, 1]. An image keeps its zeros, since most of its entries may be zero."""
    low, high = (np.float64(bound).reshape(1, -1) for bound in spec.bounds)
    widest = widest_spec((), spec.dtype).high if spec.dtype.itemsize > 1 else np.inf
    bounded = (np.maximum(-low, high) < widest) & (high > low)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre = (low + high) / 2 if len(spec.shape) <= 1 else np.zeros_like(low)
    scale = 1 / np.maximum(high - centre, centre - low)
    return (flat.astype(jnp.float32) - np.float32(centre)) * np.float32(scale)


def visible_codes(env: object, params: PyTree, *, edited: bool = False) -> tuple[int, ...] | None:
    """Find the codes that a gridworld's views can show, so that a network can skip the others.

    Args:
        env: any environment.
        params: its params, outside `jit`. A sampler's counts may rise to their maxima.
        edited: the sampler's levels will also be played after `levels.mutate`.

    Returns:
        The codes other than floor, for the `codes` of `PPO`. None, which stands for all codes,
        unless `env` is a bare gridworld that observes its view.
    """
    if not isinstance(env, Env) or env.obs_mode not in ("local", "dict") or env.observation_fn:
        return None
    return codes_in_sight(env, params, edited=edited)


def codes_in_sight(
    env: Env, params: Params, surely: bool = False, edited: bool = False
) -> tuple[int, ...]:
    """The codes that views can show; `surely`, with no count of a sampler raised."""
    if params.sampler is None:
        found = _bank_codes(present(params.tables))
    else:
        found = params.sampler._codes(surely, edited) | ({Seen.GOAL} if env.goal else set())
    found |= set(env.codes.values())
    if any(tile.opaque for tile in env.codes):
        found.add(Seen.UNSEEN)
    if env.view_radius < 2:  # light reaches all the neighbours, and radius 0 shows none of them
        found -= {Seen.UNSEEN} if env.view_radius else _NEVER_UNDERFOOT
    return tuple(sorted(found - {Seen.EMPTY})) or (Seen.WALL,)


def may_change_observations(env: Environment) -> bool:
    if isinstance(env, Wrapper):
        ours = type(env).__module__.startswith("topojax.")  # those that change it change its spec
        kept = ours and env.observation_spec == env.env.observation_spec
        return not kept or may_change_observations(env.env)
    return not isinstance(env, Env) or env.observation_fn is not None


def _bank_codes(tables: Tables) -> set[int]:
    found = set(np.flatnonzero(np.bincount(np.ravel(tables.views))).tolist())
    if tables.views.dtype == np.uint8:
        return found
    # These views have bump doors in place of their codes, and are not yet occluded.
    return {code for code in found if code < FIRST_SWITCH} | {Seen.WALL, Seen.DOOR, Seen.UNSEEN}

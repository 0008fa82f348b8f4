"""Samplers: checked once on the host, and then called with a key inside jit."""

import dataclasses
import functools
import operator
from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.inputs import is_traced, read_integers
from topojax.core.types import Array, Flag, Key, PyTree
from topojax.levels.boxes import Chambers, Scatter, capacity
from topojax.levels.draws import Draws, is_at
from topojax.levels.level import SURFACES, Level, geometry_of
from topojax.levels.maze import Maze, lattice
from topojax.worlds.codes import Cell
from topojax.worlds.surface import parse_size

Count = int | Sequence[int] | Array  # one number, or the lowest and the highest
MAX_SIDE = 256
_STATIC = {"static": True}
# Each sampler's counts, and their defaults. That of obstacles follows the size.
_COUNTS = {
    "chambers": {"n_chambers": 1, "n_decoys": 1},
    "maze": {"n_loops": 0},
    "scatter": {"n_obstacles": 0},
}
_SIDES = {"chambers": "chamber_side", "scatter": "obstacle_side"}
NAMES = tuple(_COUNTS)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Sampler:
    """A function from a key to a `Level`. Get one from `sampler`.

    It is a pytree whose counts are arrays, so a jitted function that takes it as an argument does
    not compile again when they change.

    Attributes:
        extent: the `(w, h)` of its levels.
        counts: for each count, `(2,)` int32: its lowest and its highest value.
    """

    counts: dict[str, Array]
    extent: tuple[int, int] = dataclasses.field(metadata=_STATIC)
    surfaces: tuple[int, ...] = dataclasses.field(metadata=_STATIC)
    design: Chambers | Maze | Scatter = dataclasses.field(metadata=_STATIC)
    maxima: tuple[tuple[str, int], ...] = dataclasses.field(metadata=_STATIC)

    @property
    def valid(self) -> Flag:
        """`()` bool: every count is in range. Only a traced one can fail to be."""
        spans = ((*self.counts[name], most) for name, most in self.maxima)
        flags = ((low >= 0) & (low <= high) & (high <= most) for low, high, most in spans)
        return functools.reduce(operator.and_, flags)

    def __call__(self, key: Key, **counts: Count) -> Level:
        """Generate one level.

        Args:
            key: a PRNG key. Equal keys give equal levels.
            **counts: counts for this level alone, as `replace` takes them.

        Returns:
            A solvable `Level` with the topology that the counts ask for. Its `cells` are `(h, w)`
            uint8, its `start` and `goal` `(2,)` int32, and its `surface` `()` int32. If a
            traced count is out of range, `surface` is -1, which `reset` and `certify` flag.
        """
        sampler = self.replace(**counts)
        level = generate(clipped(sampler), key)
        return level._replace(surface=jnp.where(sampler.valid, level.surface, -1))

    def replace(self, **counts: Count) -> "Sampler":
        """This sampler with other counts. It works inside `jax.jit`.

        Args:
            **counts: each an integer, `()`; or `(lowest, highest)`, `(2,)`, to draw one for every
                level. Beyond its maximum, a concrete count raises. A traced one sets
                `invalid_input` wherever the sampler or its levels are played or certified.

        Returns:
            A sampler of the same structure.
        """
        maxima = dict(self.maxima)
        for name in counts:
            checks.choice("count", name, maxima)
        spans = {name: _span(name, value, maxima[name]) for name, value in counts.items()}
        return dataclasses.replace(self, counts=self.counts | spans)


def clipped(sampler: Sampler) -> Sampler:
    """With its counts in range. An environment plays such levels, and flags what is not `valid`."""
    ends = {name: jnp.clip(sampler.counts[name], 0, most) for name, most in sampler.maxima}
    counts: dict[str, Array] = {name: jnp.stack([a.min(), a.max()]) for name, a in ends.items()}
    return dataclasses.replace(sampler, counts=counts)


def generate(sampler: Sampler, key: Key) -> Level:
    """A level of a sampler that has been `clipped`, which is done once for all the lanes."""
    draws, spans = Draws(key), sorted(sampler.counts.items())
    surface = jnp.array(sampler.surfaces, jnp.int32)[draws.below(len(sampler.surfaces))]
    drawn = {name: low + draws.below(high - low + 1) for name, (low, high) in spans}
    cells, starts, goals = sampler.design(draws, geometry_of(surface, sampler.extent), drawn)
    start = draws.cell(starts)
    goal = draws.cell(goals & ~is_at(start, cells.shape))
    cells = jnp.where(is_at(goal, cells.shape), Cell.GOAL, cells).astype(jnp.uint8)
    return Level(cells, start, goal, surface)


def sampler(
    name: str,
    *,
    size: int | tuple[int, int] = 25,
    base: str | Sequence[str] = "square",
    **fields: Count,
) -> Sampler:
    """Make a sampler of levels, for `topojax.make` or to call with a key.

    A count is an integer, or `(lowest, highest)` to draw one for every level. It can later be
    raised as far as its static maximum, which a field such as `max_decoys` sets.

    Args:
        name: "chambers" has `n_chambers` (1) rings with an open door, one of which holds the goal,
            and `n_decoys` (1) solid blocks, all of `chamber_side` (5, or less if need be). "maze"
            is a depth-first maze with `n_loops` (0) loops. "scatter" has `n_obstacles` separate
            blocks (by default half of those that fit), of up to `obstacle_side` (2) cells a side.
        size: one side, or `(w, h)`; each from 5 to 256.
        base: the name of a surface; or several names, or "all", to draw one for every level.
        **fields: the counts, maxima and sides named above.

    Returns:
        The sampler. Fields that cannot fit are refused here, with the cause.
    """
    defaults, extent = _COUNTS[checks.choice("sampler", name, NAMES)], parse_size(size)
    for length in extent:
        checks.integer("the size of a level", length, 5, MAX_SIDE)
    limits = {count: f"max_{count.removeprefix('n_')}" for count in defaults}
    for field in fields:
        known = *defaults, *limits.values(), *([_SIDES[name]] if name in _SIDES else ())
        checks.choice(f"field of {name!r}", field, ("size", "base", *known))
    bases = (
        SURFACES if base == "all" else base if isinstance(base, list | tuple) and base else [base]
    )
    surfaces = tuple(SURFACES.index(checks.choice("base", each, SURFACES)) for each in bases)

    side = fields.get(_SIDES.get(name, ""))
    if name == "scatter":
        side = checks.integer("obstacle_side", 2 if side is None else side, 1, min(extent) - 2)
        defaults = {"n_obstacles": max(1, capacity(extent, side) // 2)}
    counts = {count: fields.get(count, default) for count, default in defaults.items()}
    maxima = {count: _maximum(count, counts[count], limits[count], fields) for count in counts}
    design = _design(name, extent, side, sum(maxima.values()))
    return Sampler({}, extent, surfaces, design, tuple(maxima.items())).replace(**counts)


def _maximum(name: str, count: Count, limit: str, fields: Mapping[str, object]) -> int:
    if fields.get(limit) is not None:
        return checks.integer(limit, fields[limit], 0, MAX_SIDE**2)
    if is_traced(count):
        raise ValueError(f"{name} is traced, so it needs a static maximum; give {limit} too")
    return int(_span(name, count, MAX_SIDE**2)[1])


def _design(name: str, size: tuple[int, int], side: object, most: int) -> Chambers | Maze | Scatter:
    where = f"{size[0]}×{size[1]}"
    if name == "maze":
        columns, rows = lattice(size)
        if most > (room := (columns - 1) * (rows - 1)):
            raise ValueError(f"a maze of {where} has room for {room} loops, not {most}")
        return Maze(most)
    if side is None:
        side = next((side for side in (5, 4) if capacity(size, side) >= max(most, 1)), 3)
    side = checks.integer(_SIDES[name], side, 3 if name == "chambers" else 1, min(size) - 2)
    if most > (room := capacity(size, side)):
        what = "chambers and decoys" if name == "chambers" else "obstacles"
        raise ValueError(
            f"{most} {what} of side {side} do not fit in {where}, which holds {room}; use a larger "
            "size, or fewer of them"
        )
    return (Chambers if name == "chambers" else Scatter)(side, max(most, 1))


def _span(name: str, value: PyTree, most: int) -> Array:
    """(2,) int32: the lowest and the highest value of a count."""
    if jnp.shape(jnp.asarray(value) if is_traced(value) else np.asarray(value, object)) not in (
        (),
        (2,),
    ):
        raise ValueError(f"{name} must be an integer or (lowest, highest), got {value!r}")
    if is_traced(value):
        return jnp.broadcast_to(read_integers(name, value), 2)
    low, high = (checks.integer(name, end) for end in (value if np.ndim(value) else (value, value)))
    if low > high:
        raise ValueError(f"{name} must be (lowest, highest), got {value!r}; swap them")
    if high > most:
        limit = f"max_{name.removeprefix('n_')}"
        raise ValueError(f"{name}={high} is beyond this sampler's maximum of {most}; raise {limit}")
    return np.array([low, high], np.int32)

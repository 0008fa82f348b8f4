"""The sampler of one family: its counts, and how a layout becomes a level."""

import dataclasses
import functools
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax import checks
from topojax.core.inputs import is_traced, read_integers
from topojax.core.types import Array, Flag, Int, Key, PyTree
from topojax.levels import boards
from topojax.levels.boxes import Scatter
from topojax.levels.cell_types import TypeBoards
from topojax.levels.chambers import Chambers
from topojax.levels.design import Design
from topojax.levels.draws import Draws
from topojax.levels.level import SURFACES, Level, geometry_of
from topojax.levels.samplers import STATIC, Count, Sampler
from topojax.levels.spec import LevelSpec
from topojax.levels.tables import Candidate
from topojax.worlds.codes import Cell, Seen
from topojax.worlds.surface import GLUINGS, WALL


class Limits(NamedTuple):
    """Of one count."""

    least: int
    most: int
    field: str  # that sets `most`


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class FamilySampler(Sampler):
    """Its levels are solvable by construction, and have the topology that the counts ask for."""

    counts: dict[str, Array]  # (2,) int32 each: the lowest and the highest value
    spec: LevelSpec = dataclasses.field(metadata=STATIC)
    surfaces: tuple[int, ...] = dataclasses.field(metadata=STATIC)
    design: Design = dataclasses.field(metadata=STATIC)
    limits: tuple[tuple[str, Limits], ...] = dataclasses.field(metadata=STATIC)
    min_size: int | None = dataclasses.field(default=None, metadata=STATIC)  # if sizes are drawn

    @property
    def valid(self) -> Flag:
        spans = ((*self.counts[name], *limits[:2]) for name, limits in self.limits)
        flags = (
            (low >= least) & (low <= high) & (high <= most) for low, high, least, most in spans
        )
        return functools.reduce(operator.and_, flags)

    def replace(self, **counts: Count) -> "FamilySampler":
        limits = dict(self.limits)
        for name in counts:
            checks.choice("count", name, limits)
        spans = {name: read_span(name, value, limits[name]) for name, value in counts.items()}
        return dataclasses.replace(self, counts=self.counts | spans)

    @property
    def _has_short_routes(self) -> bool:
        return isinstance(self.design, Chambers | Scatter)

    def _clipped(self) -> "FamilySampler":
        ends = {name: jnp.clip(self.counts[name], *limits[:2]) for name, limits in self.limits}
        counts: dict[str, Array] = {name: jnp.stack([a.min(), a.max()]) for name, a in ends.items()}
        return dataclasses.replace(self, counts=counts)

    def _draw(self, key: Key) -> Candidate:
        draws, spans = Draws(key), sorted(self.counts.items())
        surface = jnp.array(self.surfaces, jnp.int32)[draws.below(len(self.surfaces))]
        counts = {name: low + draws.below(high - low + 1) for name, (low, high) in spans}
        size: tuple[Int, Int] = self.extent
        if (least := self.min_size) is not None:
            size = (
                least + draws.below(size[0] - least + 1),
                least + draws.below(size[1] - least + 1),
            )
        geometry = geometry_of(surface if len(self.surfaces) > 1 else self.surfaces[0], size)
        layout = self.design(draws, geometry, self.extent, counts)
        shape = boards.shape_of(self.extent)
        own = boards.own_cells(geometry, shape)
        start = draws.cell(layout.starts & own)
        goal = draws.cell(layout.goals & own & ~boards.boards_of(start[None], shape)[0])
        ends = None if layout.wormholes is None else layout.wormholes.reshape(-1, 2)
        types = TypeBoards.of(
            {
                Cell.WALL: layout.walls & own,
                Cell.DOOR: layout.doors,
                Cell.GOAL: boards.boards_of(goal[None], shape)[0],
                Cell.HAZARD: layout.hazards,
                Cell.WORMHOLE: None
                if ends is None
                else boards.union(boards.boards_of(ends, shape)),
            }
        )
        cells = boards.unpack([types.low | ~own, *types[1:]], self.extent[0])
        true_size = None if least is None else jnp.stack(size)
        level = Level(cells, start, goal, surface, true_size, layout.bump_doors, layout.wormholes)
        return Candidate(level, geometry, types, solvable=True)

    def _on_square(self) -> "FamilySampler":
        return dataclasses.replace(self, surfaces=(SURFACES.index("square"),))

    def _codes(self, surely: bool, edited: bool) -> set[int]:
        highest = {
            n: int(self.counts[n][1]) if surely else limits.most for n, limits in self.limits
        }
        found = self.design.codes(highest)
        found |= {Seen.WALL, Seen.OUTSIDE, Seen.UNSEEN} if edited else set()
        if not any(WALL in GLUINGS[SURFACES[surface]] for surface in self.surfaces):
            return found - {Seen.OUTSIDE}
        return found | {Seen.UNSEEN} if Seen.OUTSIDE in found else found


def read_span(name: str, value: PyTree, limits: Limits) -> Array:
    """(2,) int32: the lowest and the highest value of a count."""
    shape = jnp.shape(jnp.asarray(value) if is_traced(value) else np.asarray(value, object))
    if shape not in ((), (2,)):
        raise ValueError(f"{name} must be an integer or (lowest, highest), got {value!r}")
    if is_traced(value):
        return jnp.broadcast_to(read_integers(name, value), 2)
    ends = value if shape else (value, value)
    low, high = (checks.integer(name, end, limits.least) for end in ends)
    if low > high:
        raise ValueError(f"{name} must be (lowest, highest), got {value!r}; swap them")
    if high > limits.most:
        raise ValueError(
            f"{name}={high} is beyond this sampler's maximum of {limits.most}; raise {limits.field}"
        )
    return np.array([low, high], np.int32)

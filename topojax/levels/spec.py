"""What all the levels of one sampler have in common, so that a lane can hold any of them."""

import dataclasses
from collections.abc import Hashable, Sequence

import jax
import jax.numpy as jnp

from topojax.core.specs import describe
from topojax.levels.level import Level, extent_of
from topojax.worlds.codes import Cell


@dataclasses.dataclass(frozen=True)
class LevelSpec:
    """The shapes of a level's arrays, and the mechanics that it may need."""

    extent: tuple[int, int]
    padded: bool = False  # it has a `size`
    hazards: bool = False
    bump_doors: int = 0  # the most
    wormholes: int = 0  # the most pairs
    extras: tuple[Hashable, tuple[jax.ShapeDtypeStruct, ...]] | None = None  # flattened

    @classmethod
    def of(cls, level: Level, hazards: bool = True) -> "LevelSpec":
        """That of one level, or of a batch's. Shapes do not tell whether there are `hazards`."""
        batch = level.cells.ndim - 2
        leaves, structure = jax.tree.flatten(level.extras)
        shapes = tuple(jax.ShapeDtypeStruct(leaf.shape[batch:], leaf.dtype) for leaf in leaves)
        return cls(
            extent=extent_of(level),
            padded=level.size is not None,
            hazards=hazards,
            bump_doors=0 if level.bump_doors is None else level.bump_doors.shape[batch],
            wormholes=0 if level.wormholes is None else level.wormholes.shape[batch],
            extras=None if level.extras is None else (structure, shapes),
        )

    @classmethod
    def holding(cls, specs: Sequence["LevelSpec"]) -> "LevelSpec":
        """The least that the levels of all `specs` fit."""
        for spec in specs:
            if spec.extras != specs[0].extras:
                raise ValueError(
                    "the samplers of a mixture must give the same kind of extras, got "
                    f"{specs[0].extras_in_words} and {spec.extras_in_words}"
                )
        extent = max(spec.extent[0] for spec in specs), max(spec.extent[1] for spec in specs)
        return cls(
            extent=extent,
            padded=any(spec.padded or spec.extent != extent for spec in specs),
            hazards=any(spec.hazards for spec in specs),
            bump_doors=max(spec.bump_doors for spec in specs),
            wormholes=max(spec.wormholes for spec in specs),
            extras=specs[0].extras,
        )

    @property
    def mechanics(self) -> tuple[str, ...]:
        """The names of the built-in mechanics that its levels need."""
        needs = {"doors": self.bump_doors, "wormholes": self.wormholes, "hazards": self.hazards}
        return tuple(name for name, needed in needs.items() if needed)

    @property
    def extras_in_words(self) -> str:
        return "none" if self.extras is None else str(describe(self._blank_extras()))

    def require_room_for(self, other: "LevelSpec") -> None:
        """Raise unless `fitted` can give the shapes of `other` these."""
        (width, height), (w, h) = self.extent, other.extent
        if w > width or h > height or not (self.padded or other.extent == self.extent):
            sizes = f"{'up to ' * self.padded}{width}×{height}"
            raise ValueError(f"this environment plays levels of {sizes}, and this one is {w}×{h}")
        for name in "bump_doors", "wormholes":
            if (given := getattr(other, name)) > (most := getattr(self, name)):
                raise ValueError(
                    f"this environment's levels have up to {most} rows of {name}, and this one "
                    f"has {given}; {OWN_ENVIRONMENT}"
                )
        if other.extras != self.extras:
            raise ValueError(
                f"the extras of this environment's levels are {self.extras_in_words}, and this "
                f"one's are {other.extras_in_words}; {OWN_ENVIRONMENT}"
            )

    def fitted(self, level: Level) -> Level:
        """`level` with its arrays padded to these shapes."""
        extent = extent_of(level)
        beyond = [(0, most - own) for most, own in zip(self.extent, extent, strict=True)]
        size = jnp.array(extent, jnp.int32) if level.size is None else level.size
        return level._replace(
            cells=jnp.pad(level.cells, beyond[::-1], constant_values=Cell.WALL),
            size=size if self.padded else None,
            bump_doors=_padded_rows(level.bump_doors, (self.bump_doors, 3), 0),
            wormholes=_padded_rows(level.wormholes, (self.wormholes, 2, 2), -1),
        )

    def empty_room(self) -> Level:
        """A square of floor, with the start and the goal in opposite corners."""
        cells = jnp.zeros(self.extent[::-1], jnp.uint8).at[-1, -1].set(Cell.GOAL)
        start, goal = jnp.zeros(2, jnp.int32), jnp.array(self.extent, jnp.int32) - 1
        level = Level(cells, start, goal, jnp.int32(0), extras=self._blank_extras())
        return self.fitted(level)

    def _blank_extras(self) -> object:
        if self.extras is None:
            return None
        structure, leaves = self.extras
        zeros = [jnp.zeros(leaf.shape, leaf.dtype) for leaf in leaves]
        return jax.tree.unflatten(structure, zeros)  # type: ignore[arg-type]


OWN_ENVIRONMENT = "play it in topojax.make(levels.sampler(lambda key: level))"


def _padded_rows(rows: jax.Array | None, shape: tuple[int, ...], unused: int) -> jax.Array | None:
    if not shape[0]:
        return None
    blank = jnp.full(shape, unused, jnp.int32)
    return blank if rows is None else jnp.concatenate([rows, blank[len(rows) :]])

"""Worlds described by composition: `Torus(15).holes(3).chambers(1)` goes wherever an id does."""

import dataclasses
from typing import Any

from topojax.worlds.cell_complex import CellComplex
from topojax.worlds.config import FIELDS, Config
from topojax.worlds.metadata import Metadata
from topojax.worlds.recipe import resolve
from topojax.worlds.world import World

__all__ = [
    "RP2",
    "Annulus",
    "Cylinder",
    "Klein",
    "Mobius",
    "Spec2D",
    "Square",
    "Torus",
    "XHoles",
]

_Size = int | tuple[int, int]
_BARE = Config(n_holes=0, n_chambers=0, n_decoys=0)


@dataclasses.dataclass(frozen=True, repr=False)
class Spec2D:
    """A surface and its features. Every modifier returns a new spec; a count replaces the last."""

    cfg: Config

    def _with(self, **fields: Any) -> "Spec2D":
        return Spec2D(self.cfg.updated(**fields))

    def holes(self, n: int) -> "Spec2D":
        """`n` obstacles that can be seen across."""
        return self._with(n_holes=n)

    def chambers(self, n: int) -> "Spec2D":
        """`n` rooms, each behind a door that looks like wall until it is bumped."""
        return self._with(n_chambers=n)

    def decoys(self, n: int) -> "Spec2D":
        """`n` solid blocks that look like chambers."""
        return self._with(n_decoys=n)

    def partitions(
        self,
        n: int,
        gaps: _Size | None = None,
        hidden: _Size | None = None,
        material: str | None = None,
    ) -> "Spec2D":
        """`n` lines of "wall" or "moat", each with `gaps` gaps of which `hidden` are bump doors.

        Either count is a number or `(lowest, highest)`.
        """
        given = {"gaps": gaps, "hidden_gaps": hidden, "material": material}
        fields = {f"partition_{name}": value for name, value in given.items() if value is not None}
        return self._with(n_partitions=n, **fields)

    def maze(self) -> "Spec2D":
        """A maze without loops, on the square."""
        return self._with(style="maze")

    def zigzag(self) -> "Spec2D":
        """One winding corridor, on the square."""
        return self._with(style="zigzag")

    def target_b1(self, b1: int) -> "Spec2D":
        """As many holes as make the walkable first Betti number `b1`."""
        return self._with(target_b1=b1)

    def door_tries(self, lo: int, hi: int | None = None) -> "Spec2D":
        """Each bump door opens after `lo` to `hi` bumps; exactly `lo` without `hi`."""
        return self._with(door_tries=(lo, lo if hi is None else hi))

    def goal_in_chamber(self, flag: bool = True) -> "Spec2D":
        """Put the goal inside a chamber, if there is one."""
        return self._with(goal_in_chamber=flag)

    def layout(self, seed: int = 0) -> World:
        """The certified world of this seed."""
        return resolve(self).build(seed)

    def metadata(self, seed: int = 0) -> Metadata:
        """Its certificate: a dict whose keys also read as attributes."""
        return Metadata(self.layout(seed).certificate or {})

    def complex(self, seed: int = 0) -> CellComplex:
        """The cell complex of its free cells."""
        world = self.layout(seed)
        return CellComplex(world.surface, world.free)

    def compile(self, seed: int | None = None, **options: Any) -> Any:
        """A Gymnasium environment: of one seed's world, or of a new world in each episode."""
        import topojax_gym_bridge

        layout = {"procedural": True} if seed is None else {"seed": seed}
        return topojax_gym_bridge.make(self, **layout | options)

    def __repr__(self) -> str:
        changed = [name for name in FIELDS if getattr(self.cfg, name) != getattr(_BARE, name)]
        fields = self.cfg.plain(["base", "size", *changed])
        return f"Spec2D({', '.join(f'{name}={value!r}' for name, value in fields.items())})"


def _bare(base: str, size: _Size) -> Spec2D:
    return Spec2D(_BARE.updated(base=base, size=size))


def Square(size: _Size = 15) -> Spec2D:
    """A rectangle with no edges glued."""
    return _bare("square", size)


def Cylinder(size: _Size = 15) -> Spec2D:
    """Left and right edges glued."""
    return _bare("cylinder", size)


def Mobius(size: _Size = 15) -> Spec2D:
    """Left and right edges glued with a flip."""
    return _bare("mobius", size)


def Torus(size: _Size = 15) -> Spec2D:
    """Both pairs of edges glued."""
    return _bare("torus", size)


def Klein(size: _Size = 15) -> Spec2D:
    """Both pairs of edges glued, left and right with a flip."""
    return _bare("klein", size)


def RP2(size: _Size = 15) -> Spec2D:
    """Both pairs of edges glued with a flip."""
    return _bare("rp2", size)


def Annulus(size: _Size = 15) -> Spec2D:
    """A square with one large hole."""
    return _bare("annulus", size)


def XHoles(size: _Size = 15, n: int = 4) -> Spec2D:
    """A square with `n` holes."""
    return _bare("x_holes", size)._with(n_base_holes=n)

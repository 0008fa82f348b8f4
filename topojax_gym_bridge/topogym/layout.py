"""A world in the terms of TopoGym's layouts: cells are `(x, y)`, and layers are dicts."""

import copy
import functools
import importlib.util

import numpy as np

from topojax.core.types import PyTree
from topojax.worlds import protocols
from topojax.worlds.codes import WAVE_STEPS, Cell, Texture
from topojax.worlds.importer import generate_layout
from topojax.worlds.world import CLOWN_PAYMENT, Position, World
from topojax_gym_bridge.topogym.base import RectGluing2D, make_base_map_2d
from topojax_gym_bridge.topogym.config import TopoGenConfig2D, config_of, with_tuples
from topojax_gym_bridge.topogym.curvature import curvature
from topojax_gym_bridge.topogym.features import DoorSpec, Feature, cells_of, read_features
from topojax_gym_bridge.topogym.metadata import TopologyMetadata
from topojax_gym_bridge.topogym.readonly import ReadOnlyDict, ReadOnlyList, refuse_change

__all__ = ["Layout"]

_shared_base = functools.lru_cache(maxsize=16)(make_base_map_2d)


class Layout:
    """A read-only account of a world. Each part is worked out when it is first asked for.

    Args:
        world: a certified `World`.
    """

    dim = 2
    world: World
    start: Position
    goal: Position | None
    __setattr__ = __delattr__ = refuse_change

    def __init__(self, world: World | None = None, *parts: object, **named: object) -> None:
        if parts or named or not isinstance(world, World):
            raise TypeError(
                "a Layout describes a World and is not put together from parts; draw one with "
                "topojax.World.from_text, and pass it to make as layout="
            )
        vars(self).update(world=world, start=world.start, goal=world.goal)

    def __reduce__(self) -> tuple[type, tuple[World]]:
        return Layout, (self.world,)

    def __repr__(self) -> str:
        return f"Layout({self.world!r})"

    @functools.cached_property
    def metadata(self) -> TopologyMetadata:
        """The certificate."""
        return TopologyMetadata(topology_info(self.world))

    @functools.cached_property
    def base(self) -> RectGluing2D:
        """The bare surface."""
        return _shared_base(self.world.surface.name, self.world.size)

    @functools.cached_property
    def free_cells(self) -> list[Position]:
        """The cells that are neither wall nor hole, row by row."""
        return ReadOnlyList(cells_of(self.world.free))

    @functools.cached_property
    def cell_types(self) -> dict[Position, int]:
        """The type of every cell that is not empty."""
        return ReadOnlyDict(values_of(self.world.cells, self.world.cells != Cell.EMPTY))

    @functools.cached_property
    def doors(self) -> dict[Position, DoorSpec]:
        """The door on each cell that has one."""
        tries = values_of(self.world.tries, self.world.cells == Cell.DOOR)
        return ReadOnlyDict({c: DoorSpec(c, "bump" if n else "open", n) for c, n in tries.items()})

    @functools.cached_property
    def features(self) -> list[Feature]:
        """What stands in the world: topogym's own list for its worlds, or else the grid's."""
        if self._original is None:
            return ReadOnlyList(self._read_features)
        return ReadOnlyList(
            Feature(
                each.kind,
                tuple(each.cells),
                tuple(each.interior),
                tuple(self.doors[door.cell] for door in each.doors),
                copy.deepcopy(each.meta),
            )
            for each in self._original.features
        )

    @functools.cached_property
    def extras(self) -> dict[str, PyTree]:
        """The world's mechanics and `optimal_actions`; and the scenery of topogym's scenarios."""
        extras = self._mechanics()
        if self.world.scenario and self._original is not None:
            extras |= self._original.extras
        extras["optimal_actions"] = self.metadata["optimal_actions"]
        return ReadOnlyDict(
            {k: ReadOnlyDict(v) if type(v) is dict else v for k, v in extras.items()}
        )

    def neighbors(self, cell: Position) -> list[Position]:
        """List the cells that share a side with one, through seams too.

        Args:
            cell: `(x, y)`.

        Returns:
            Those to the right, above, to the left and below, walls included.
        """
        return self.base.neighbors(cell)

    @property
    def _seed(self) -> int:
        """The seed that was asked for. In topogym's ClownChase, `layout_seed` is a derived one."""
        facts = self.world.require_certificate()
        name = facts["canonical_config"]
        return int(name.rpartition("-seed")[2]) if name else facts["layout_seed"]

    @functools.cached_property
    def _curvature(self) -> np.ndarray:
        return curvature(self.world.surface, self.world.free)

    @functools.cached_property
    def _curvature_of_cells(self) -> dict[Position, float]:
        return ReadOnlyDict(values_of(self._curvature, self.world.free))

    @functools.cached_property
    def _cfg(self) -> TopoGenConfig2D:
        drawn = {"base": self.world.surface.name, "size": self.world.size}
        return config_of(self.world.require_certificate()["config"] or drawn)

    @functools.cached_property
    def _read_features(self) -> list[Feature]:
        return read_features(self.world, self.doors)

    @functools.cached_property
    def _original(self) -> protocols.LayoutLike | None:
        """topogym's layout of a `TopoGym/` world. A world keeps only what decides an episode."""
        facts = self.world.require_certificate()
        if not str(facts["id"]).startswith("TopoGym/") or not importlib.util.find_spec("topogym"):
            return None
        return generate_layout(str(facts["id"]), self._seed, with_tuples(facts["config"]))

    def _mechanics(self) -> dict[str, PyTree]:
        world, clowns = self.world, self.world.clowns
        slots = values_of(world.textures, world.textures != 0)
        named = {
            bits: tuple(int(s) for s in Texture if bits >> s & 1) for bits in {*slots.values()}
        }

        def layers(sign: int) -> tuple[tuple[Position, ...], ...]:
            waves = range(1, int((sign * world.ice).max()) + 1)
            return tuple(tuple(sorted(cells_of(world.ice == sign * wave))) for wave in waves)

        extras = {
            "textures": {cell: named[bits] for cell, bits in slots.items()},
            "hazards": frozenset(cells_of(world.cells == Cell.HAZARD)),
            "wormholes": dict(world.wormholes),
            "clown": clowns
            and {
                "anchors": clowns.anchors,
                "radius": clowns.leash,
                "budget": clowns.payments * CLOWN_PAYMENT,
                "step_reward": CLOWN_PAYMENT,
            },
            "seasonal": world.seasonal
            and {"grow_layers": layers(1), "melt_layers": layers(-1), "wave_steps": WAVE_STEPS},
            "boat": world.boat,
        }
        return {name: value for name, value in extras.items() if value}


def values_of(layer: np.ndarray, mask: np.ndarray) -> dict[Position, PyTree]:
    return dict(zip(cells_of(mask), layer[mask].tolist(), strict=True))


def topology_info(world: World) -> dict[str, PyTree]:
    """The certificate in the types of TopoGym's `info["topology"]`, whose base has tuples."""
    topology = copy.deepcopy(world.require_certificate())
    return {**topology, "base": with_tuples(topology["base"])}

"""TopoGym's keyword arguments and reset options, checked before anything is built or changed."""

import dataclasses
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import cast

import numpy as np

from topojax import checks
from topojax.env.options import LAYER_NAMES, OPTION_NAMES, Options, split_options
from topojax.worlds.importer import from_layout
from topojax.worlds.protocols import LayoutLike
from topojax.worlds.recipe import CONFIG_FIELDS, MAX_SEED, resolve
from topojax.worlds.registry import IDS, Entry, entry
from topojax.worlds.world import Position, World
from topojax_gym_bridge.arguments import checked_render_mode
from topojax_gym_bridge.device import Device, checked_device
from topojax_gym_bridge.topogym.config import fields_of

PROCEDURAL_SEEDS = 2**31 - 1  # a procedural episode draws its layout seed below this
_LANES_ONLY = ("autoreset", "next_world", "track", "track_betti", "world_weights", "final_state")
_OF_THE_WORLD = ("seed", "layout_seed", "layout", "procedural", "config")
_OWN = (*_OF_THE_WORLD, "teleport", "demonstration", "render_mode", "reveal_hidden", "device")


@dataclasses.dataclass(frozen=True)
class GridSettings:
    source: object
    entry: Entry | None  # of the id, even if `layout` has replaced its world
    fields: dict[str, object]  # the generator's
    options: Options
    seed: int
    procedural: bool
    teleport: bool
    demonstration: frozenset[Position]
    render_mode: str | None
    reveal_hidden: bool
    device: Device

    def require_demonstration_in(self, world: World) -> None:
        for cell in sorted(self.demonstration):
            require_free("the demonstration's cell", cell, world)

    def require_privileged(self) -> None:
        if not self.options.privileged:
            raise ValueError("this environment knows no routes; make it with privileged=True")

    def checked_target(
        self, target: object, world: World, visits: Callable[[int], object]
    ) -> Position:
        """The cell of a teleport, if it is allowed. `visits` counts those to a cell of `world`."""
        if not self.teleport:
            raise ValueError(
                "teleport resets are disabled; make the environment with teleport=True"
            )
        x, y = cell = checked_cell("the teleport's target", target)
        inside = 0 <= x < world.size[0] and 0 <= y < world.size[1] and not self.procedural
        if cell not in self.demonstration and not (inside and visits(world.index(cell))):
            raise ValueError(
                f"cannot teleport to {cell}: it has not been visited in this world, and is not in "
                "the demonstration"
            )
        return cell


def read_settings(source: object, given: Mapping[str, object]) -> GridSettings:
    """The settings of a gridworld, from the keyword arguments of `make`."""
    rest = {k: v for k, v in given.items() if k != "theme" or v != "classic"}
    own = {name: rest.pop(name) for name in _OWN if name in rest}
    for name in rest:
        if name in _LANES_ONLY:
            raise ValueError(
                f"{name} is an option of topojax.make, not of the bridge; leave it out"
            )
        if name in ("seeds", "autoreset_mode"):
            raise ValueError(f"{name} is for lanes; pass it to topojax_gym_bridge.make_vec")
        if name not in (known := (*_OWN, *OPTION_NAMES, *LAYER_NAMES, *CONFIG_FIELDS, "theme")):
            allowed = [k for k in known if k not in _LANES_ONLY]
            raise ValueError(checks.unknown("option", name, allowed))
    if rest.get("view_radius", 0) is None:
        del rest["view_radius"]
    options, fields = split_options(fields_of(own.get("config")) | rest)

    asked = [own[name] for name in ("layout_seed", "seed") if own.get(name) is not None]
    seeds = [checks.integer("seed", seed, 0, MAX_SEED) for seed in asked]
    procedural = checks.flag("procedural", own.get("procedural", False))
    named = entry(IDS[source]) if isinstance(source, str) and source in IDS else None
    if own.get("layout") is not None:
        source, procedural = _world_of(own["layout"], source), False
    return GridSettings(
        source=source,
        entry=named,
        fields=fields,
        options=options,
        seed=seeds[0] if seeds else 0,
        procedural=procedural,
        teleport=checks.flag("teleport", own.get("teleport", False)),
        demonstration=checked_demonstration(own.get("demonstration")),
        render_mode=checked_render_mode(own.get("render_mode"), ("rgb_array", "ansi", "human")),
        reveal_hidden=checks.flag("reveal_hidden", own.get("reveal_hidden", False)),
        device=checked_device(own.get("device", "cpu")),
    )


def checked_demonstration(cells: object) -> frozenset[Position]:
    if cells is not None and not isinstance(cells, Iterable):
        raise ValueError(f"demonstration must be a list of cells (x, y), got {cells!r}")
    listed = () if cells is None else cells
    return frozenset(checked_cell("a demonstration's cell", cell) for cell in listed)


def checked_cell(name: str, cell: object) -> Position:
    pair = cell.tolist() if hasattr(cell, "tolist") else cell
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise ValueError(f"{name} must be one (x, y), got {cell!r}")
    if not all(isinstance(k, numbers.Integral) and not isinstance(k, bool) for k in pair):
        raise ValueError(f"{name} must be two integers (x, y), got {cell!r}")
    return int(pair[0]), int(pair[1])


def target_of_each(wanted: object, lanes: int) -> list[object]:
    """The target of each lane's teleport, from one for all or one for each."""
    if np.shape(targets := np.asarray(wanted)) not in ((2,), (lanes, 2)):
        raise ValueError(
            f"teleport must be one (x, y), or one for each of {lanes} lanes, got {wanted!r:.80}"
        )
    return np.broadcast_to(targets, (lanes, 2)).tolist()


def require_free(name: str, cell: Position, world: World) -> None:
    (x, y), (width, height) = cell, world.size
    if not (0 <= x < width and 0 <= y < height):
        raise ValueError(f"{name} {cell} is off the {width}×{height} grid; choose a free cell")
    if not world.free[y, x]:
        raise ValueError(f"{name} {cell} is a wall or a hole; choose a free cell")


def _world_of(layout: object, source: object) -> World:
    world = getattr(layout, "world", layout)
    if isinstance(world, World):
        return world
    if isinstance(layout, np.ndarray) or not hasattr(layout, "cell_types"):
        raise ValueError(
            f"layout must be a World or an environment's `unwrapped.layout`, got {layout!r:.80}"
        )
    named = resolve(source).entry
    scenario = named is not None and named.slice == "Texture"
    return from_layout(cast(LayoutLike, layout), scenario, named.pinned_horizon if named else None)

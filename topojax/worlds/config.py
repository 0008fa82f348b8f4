"""The generator's fields, which are TopoGym's: their defaults, checks and canonical string."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from topojax import checks
from topojax.worlds.surface import GLUINGS, MAX_SIDE, Surface, parse_size

PRESETS = ("annulus", "x_holes")  # squares that come with holes
STYLES = ("rooms", "open", "nested", "corridor", "maze", "zigzag", "spiral")
HOLE_SHAPES = ("rect", "disc", "blob", "plus")
ROOM_SHAPES = {"square": "Sq", "circle": "Ci", "triangle": "Tr", "star": "St", "mixed": "Mx"}
_MOST = 60_000  # of any one feature; chambers are labelled in 16 bits


def _field(default: Any, check: Callable[..., Any], *limits: Any) -> Any:
    """A field whose values pass through `check(name, value, *limits)`, or equal a None default."""
    return dataclasses.field(default=default, metadata={"check": check, "limits": limits})


def _span(name: str, value: Any, low: int, high: int) -> tuple[int, int]:
    ends = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(ends) != 2:
        raise ValueError(f"{name} must be an integer or (lowest, highest), got {value!r}")
    first, last = (checks.integer(name, end, low, high) for end in ends)
    if first > last:
        raise ValueError(f"{name} must be (lowest, highest), got {value!r}; swap them")
    return first, last


def _names(name: str, value: Any, allowed: Iterable[str]) -> tuple[str, ...]:
    names = value if isinstance(value, tuple | list) else [value]
    if not names:
        raise ValueError(f"{name} is empty; choose some of {', '.join(map(repr, allowed))}")
    return tuple(checks.choice(name, each, allowed) for each in names)


@dataclasses.dataclass(frozen=True)
class Config:
    """Every field of the generator. `updated` is the checked way to set them."""

    base: str = _field("square", checks.choice, (*GLUINGS, *PRESETS))
    size: tuple[int, int] = _field((15, 15), lambda _, size: parse_size(size))
    style: str = _field("rooms", checks.choice, STYLES)
    max_attempts: int = _field(80, checks.integer, 1, 10_000)

    n_holes: int = _field(2, checks.integer, 0, _MOST)
    n_base_holes: int = _field(4, checks.integer, 0, _MOST)
    hole_shapes: tuple[str, ...] = _field(HOLE_SHAPES, _names, HOLE_SHAPES)
    hole_size: tuple[int, int] = _field((2, 4), _span, 1, MAX_SIDE)
    target_b1: int | None = _field(None, checks.integer, 0, _MOST)

    n_chambers: int = _field(1, checks.integer, 0, _MOST)
    n_decoys: int = _field(1, checks.integer, 0, _MOST)
    chamber_size: tuple[int, int] = _field((4, 6), _span, 3, MAX_SIDE)
    chamber_side: int | None = _field(None, checks.integer, 3, MAX_SIDE)
    decoy_side: int | None = _field(None, checks.integer, 3, MAX_SIDE)
    chamber_shape: str = _field("square", checks.choice, ROOM_SHAPES)
    decoy_shape: str = _field("square", checks.choice, ROOM_SHAPES)
    goal_in_chamber: bool = _field(False, checks.flag)

    chamber_placement: str = _field(
        "random", checks.choice, ("random", "center", "perimeter", "around")
    )
    decoy_placement: str = _field("random", checks.choice, ("random", "around"))
    start_placement: str = _field("random", checks.choice, ("random", "bottom_left", "center"))
    placement: str | None = _field(None, checks.choice, ("random",))
    placement_jitter: int = _field(0, checks.integer, 0, MAX_SIDE)
    min_sep: int = _field(2, checks.integer, 1, MAX_SIDE)
    min_door_distance: int = _field(0, checks.integer, 0, 2 * MAX_SIDE)
    ring_radius: int = _field(0, checks.integer, 0, MAX_SIDE)

    door_kind: str = _field("bump", checks.choice, ("bump", "open"))
    door_tries: tuple[int, int] = _field((1, 4), _span, 1, 255)
    doors_per_chamber: int = _field(1, checks.integer, 1, MAX_SIDE)
    door_corridor_len: int = _field(0, checks.integer, 0, MAX_SIDE)
    door_textures: bool = _field(False, checks.flag)

    nested_depth: int = _field(1, checks.integer, 1, MAX_SIDE)
    shell_spacing: int = _field(2, checks.integer, 1, MAX_SIDE)
    rooms: int = _field(6, checks.integer, 1, _MOST)
    corridor_len: int = _field(3, checks.integer, 1, MAX_SIDE)
    spiral_arc: int = _field(0, checks.integer, 0, MAX_SIDE**2)
    spiral_width: int = _field(3, checks.integer, 1, MAX_SIDE)
    braid: float = _field(0.0, checks.probability)

    n_partitions: int = _field(0, checks.integer, 0, MAX_SIDE)
    partition_gaps: tuple[int, int] = _field((1, 2), _span, 1, MAX_SIDE)
    partition_hidden_gaps: tuple[int, int] = _field((0, 1), _span, 0, MAX_SIDE)
    partition_material: str = _field("wall", checks.choice, ("wall", "moat"))

    n_clowns: int = _field(2, checks.integer, 0, 64)  # ClownChase only
    warp_sep: int = _field(2, checks.integer, 1, 8)  # SpaceWarp only

    def updated(self, **fields: Any) -> "Config":
        """A copy with these fields, each checked and brought to its plain form."""
        return dataclasses.replace(self, **checked(fields))

    @functools.cached_property
    def surface(self) -> Surface:
        return Surface("square" if self.base in PRESETS else self.base, *self.size)

    def plain(self, names: Iterable[str]) -> dict[str, Any]:
        """These fields as TopoGym writes them: a square's size is one number."""
        values = {name: getattr(self, name) for name in names}
        if "size" in values and self.size[0] == self.size[1]:
            values["size"] = self.size[0]
        return values

    def canonical(self, seed: int) -> str:
        """TopoGym's canonical string of a GridWorld2D configuration."""
        side, style = self.chamber_side or 0, "open" if self.style == "rooms" else self.style
        placed = {"center": "ctr", "perimeter": "per", "around": "rng"}.get(self.chamber_placement)
        start = {"bottom_left": "bl", "center": "sc"}.get(self.start_placement)
        ringed = "around" in (self.chamber_placement, self.decoy_placement)
        options = (
            (self.base != "square", f"b{self.base}"),
            (self.n_holes, f"h{self.n_holes}"),
            (self.base == "x_holes", f"bh{self.n_base_holes}"),
            (self.doors_per_chamber > 1, f"dc{self.doors_per_chamber}"),
            (self.door_corridor_len, f"cor{self.door_corridor_len}"),
            (style == "nested", f"nd{self.nested_depth}"),
            (style == "nested" and self.shell_spacing != 2, f"ss{self.shell_spacing}"),
            (style == "corridor", f"cl{self.corridor_len}-rm{self.rooms}"),
            (style == "spiral", f"arc{self.spiral_arc}-sw{self.spiral_width}"),
            (style == "maze" and self.braid, f"br{self.braid:g}"),
            (self.min_door_distance, f"mdd{self.min_door_distance}"),
            (placed, placed),
            (self.ring_radius and ringed, f"rr{self.ring_radius}"),
            (self.decoy_placement == "around", "ring"),
            (self.door_textures, "dtex"),
            (start, start),
            (self.placement_jitter, f"j{self.placement_jitter}"),
        )
        return (
            f"TG-GridWorld2D-S{max(self.size)}-C{self.n_chambers}-D{self.n_decoys}-cs{side}"
            f"-ds{self.decoy_side or side}-sep{self.min_sep}-shp{ROOM_SHAPES[self.chamber_shape]}"
            + "".join(f"-{text}" for applies, text in options if applies)
            + f"-{style}-slip0-seed{seed}"
        )


FIELDS = {field.name: field for field in dataclasses.fields(Config)}
GRID_FIELDS = tuple(name for name in FIELDS if name not in ("n_clowns", "warp_sep"))


def checked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields in their plain forms; a ValueError for the first that is unknown or wrong."""
    values = {}
    for name, value in fields.items():
        field = FIELDS[checks.choice("field", name, FIELDS)]
        unset = value is None and field.default is None
        check, limits = field.metadata["check"], field.metadata["limits"]
        values[name] = None if unset else check(name, value, *limits)
    return values

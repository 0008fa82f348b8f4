"""The ids of worlds.

Each built-in name serves as `TopoJAX/{name}-v0` and as `TopoGym/{name}-v0`. The name of a user's
family is its whole id.
"""

import dataclasses
from collections.abc import Iterator
from types import MappingProxyType

from topojax import checks
from topojax.worlds.config import Config
from topojax.worlds.families import Family

GENERIC = "Grid2D"


@dataclasses.dataclass(frozen=True)
class Entry:
    """What an id stands for."""

    name: str  # the id without "TopoJAX/" and "-v0"; for a user's family, the whole id
    family: str  # its group of ids, as in TopoGym's split tables
    slice: str  # "GridWorld2D", "Top" or "Texture"
    purpose: str  # what its worlds test, in a few words
    config: Config
    pinned_horizon: int | None = None  # the steps in an episode, if not to follow from the route
    builder: str | Family | None = None  # a key of `FAMILIES` (by default the style), or a user's

    @property
    def size(self) -> int:
        """The width of its worlds."""
        return self.config.size[0]

    @property
    def built_in(self) -> bool:
        """False for a family that a user has registered."""
        return not isinstance(self.builder, Family)


_PURPOSES = {
    GENERIC: "Any configuration of the generator",
    "Dilution": "One chamber in a growing empty space",
    "Chambers": "Two far-apart chambers, at growing scales",
    "ChamberCount": "Many chambers, of which one holds the goal",
    "EnlargedChamberCount": "Doors so far apart that an episode can try only one",
    "OpenFieldChamberCount": "Far-apart doors, with no wall to follow",
    "Decoys": "Solid blocks that look like chambers from outside",
    "ShapeSq": "A square chamber: the control for other outlines",
    "ShapeCi": "A round chamber: same topology, another outline",
    "ShapeTr": "A triangular chamber: same topology, another outline",
    "ShapeSt": "A cross-shaped chamber: same topology, another outline",
    "Nested": "Rings that must be entered in order",
    "GiveUp": "A door at the end of a passage that a random walk seldom finishes",
    "Bottleneck": "Rooms joined by narrow passages",
    "Maze": "A maze without loops",
    "EpicChase": "Chambers an episode apart along one spiral",
}
_PINNED = Config().updated(
    n_holes=0, n_decoys=0, chamber_side=8, decoy_side=8, door_kind="open", goal_in_chamber=True
)
_CENTRED = {"chamber_placement": "center", "start_placement": "bottom_left"}
_CARVED = {"n_chambers": 0, "goal_in_chamber": False}


def _grid(
    family: str, variant: object, size: int, horizon: int | None = None, /, **fields: object
) -> Entry:
    plain = family.removesuffix("Doors")
    purpose = _PURPOSES[plain] + ("" if plain == family else "; doors carry a texture")
    config = _PINNED.updated(size=size, door_textures=plain != family, **fields)
    return Entry(f"{family}{variant}-{size}", family, "GridWorld2D", purpose, config, horizon)


def _far_doors(twin: str) -> Iterator[Entry]:
    apart = {"start_placement": "center", "placement_jitter": 4, "min_door_distance": 61}
    for k, size in (2, 60), (3, 60), (4, 80), (5, 100), (6, 120), (8, 150), (10, 180):
        fields = {**apart, "n_chambers": k, "chamber_placement": "perimeter"}
        yield _grid(f"EnlargedChamberCount{twin}", k, size, 60, **fields)
    for k, size in (2, 480), (3, 490), (4, 500), (5, 510), (6, 530), (8, 570), (10, 610):
        fields = {**apart, "n_chambers": k, "chamber_placement": "around"}
        yield _grid(
            f"OpenFieldChamberCount{twin}", k, size, 60, ring_radius=size // 2 - 200, **fields
        )


def _epic_chases(twin: str) -> Iterator[Entry]:
    spiral = {"style": "spiral", "spiral_arc": 120, "chamber_side": 5, "start_placement": "center"}
    for k, size in (1, 60), (2, 70), (3, 70), (4, 90), (6, 110), (8, 120), (12, 150):
        yield _grid(f"EpicChase{twin}", k, size, 180, n_chambers=k, **spiral)


def _grid_worlds() -> Iterator[Entry]:
    perimeter = {"chamber_placement": "perimeter"}
    for size in 50, 200:
        yield _grid("Dilution", "", size, None, **_CENTRED)
    for size in 50, 100, 200, 400:
        yield _grid("Chambers", 2, size, None, **_CENTRED | perimeter, n_chambers=2)
    for k in 1, 2, 4, 8:
        yield _grid(
            "ChamberCount", k, 200, None, **perimeter, n_chambers=k, start_placement="center"
        )
    yield from _far_doors("")
    for k in 0, 1, 2, 4, 8:
        yield _grid("Decoys", k, 50, None, **_CENTRED, n_decoys=k, decoy_placement="around")
    for code, shape in ("Sq", "square"), ("Ci", "circle"), ("Tr", "triangle"), ("St", "star"):
        yield _grid(f"Shape{code}", "", 50, None, **_CENTRED, chamber_shape=shape)
    for depth in 1, 2, 3:
        yield _grid("Nested", depth, 50, style="nested", nested_depth=depth)
    for length in 1, 2, 4:
        yield _grid("GiveUp", length, 50, None, **_CENTRED, door_corridor_len=length)
    for length in 3, 6:
        rooms = {"style": "corridor", "chamber_side": 24, "corridor_len": length}
        yield _grid("Bottleneck", length, 100, None, **_CARVED, **rooms)
    for size in 50, 100:
        yield _grid("Maze", "", size, None, **_CARVED, style="maze")
    yield from _epic_chases("")
    yield from _far_doors("Doors")
    yield from _epic_chases("Doors")


def _top(label: str, base: str, surface: str) -> Entry:
    purpose = f"Four corner chambers on {surface}"
    config = _PINNED.updated(size=50, base=base, n_chambers=4, start_placement="center")
    return Entry(f"Top{label}-50", f"Top{label}", "Top", purpose, config, builder="top")


def _scenario(name: str, builder: str, size: int, purpose: str, /, **fields: object) -> Entry:
    config = _PINNED.updated(size=size, **fields)
    return Entry(name, name, "Texture", purpose, config, builder=builder)


_LADDERS = {"chamber_side": 6, "rooms": 25, "corridor_len": 4}
_VAULT = {"chamber_side": 6, "nested_depth": 3, "shell_spacing": 3}
_CIRCUS = {"n_decoys": 3, "decoy_side": 6, "min_sep": 3}
_PINNED_ENTRIES = (
    *_grid_worlds(),
    _top("Plane", "square", "a plain square"),
    _top("Cylinder", "cylinder", "a cylinder"),
    _top("Mobius", "mobius", "a Mobius band"),
    _top("Torus", "torus", "a torus"),
    _top("Klein", "klein", "a Klein bottle"),
    _top("RP2", "rp2", "the projective plane"),
    _scenario("IceShip", "ice_ship", 50, "A boat that sinks if it touches ice"),
    _scenario("Ladders", "ladders", 50, "Narrow passages that a texture marks", **_LADDERS),
    _scenario("BankRobber", "bank_robber", 50, "Nested rings that a texture marks", **_VAULT),
    _scenario("DontFall", "dont_fall", 61, "The most novel place is a fatal drop"),
    _scenario("SpaceWarp", "space_warp", 50, "A sealed room that only a wormhole reaches"),
    _scenario("ClownChase", "clown_chase", 60, "Small rewards that lead away", **_CIRCUS),
    _scenario("SearchRescue", "search_rescue", 61, "One large hole among many small ones"),
    _scenario(
        "EnvironmentalIceShip", "environmental_ice_ship", 50, "Ice that grows or melts mid-episode"
    ),
)
NAMES = tuple(pinned.name for pinned in _PINNED_ENTRIES)
_ENTRIES = {pinned.name: pinned for pinned in _PINNED_ENTRIES}
_ENTRIES[GENERIC] = Entry(GENERIC, GENERIC, "GridWorld2D", _PURPOSES[GENERIC], Config())
_IDS = {f"{space}/{name}-v0": name for space in ("TopoJAX", "TopoGym") for name in _ENTRIES}
IDS = MappingProxyType(_IDS)  # every id and its name, those registered later included


def entry(name: str) -> Entry:
    """The entry of one of `NAMES`, of the generic "Grid2D", or of a user's id."""
    return _ENTRIES[checks.choice("world", name, _ENTRIES)]


def user_ids() -> list[str]:
    """The ids of users' families, in the order of their registration."""
    return [name for name, known in _ENTRIES.items() if not known.built_in]


def add(new: Entry) -> None:
    """Register a user's family under the id `new.name`, in place of any earlier one of theirs."""
    known = _ENTRIES.get(IDS.get(new.name, new.name))
    if new.name.lower().startswith("topogym/") or (known and known.built_in):
        why = "is built in" if known else "would pass for one of topogym's own worlds"
        raise ValueError(
            f"{new.name!r} {why}; choose a namespace of your own, such as "
            f"'Mine/{new.name.rpartition('/')[2]}'"
        )
    _ENTRIES[new.name], _IDS[new.name] = new, new.name

"""What we read of an environment with TopoGym's interface, be it topogym's or the bridge's."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypedDict

from topojax.worlds.metadata import Metadata
from topojax.worlds.world import Position, World


class Named(Protocol):
    name: str


class BaseLike(Protocol):
    info: Named
    width: int
    height: int


class DoorLike(Protocol):
    cell: Position
    kind: str
    tries: int


class FeatureLike(Protocol):
    kind: str
    cells: Sequence[Position]
    interior: Sequence[Position]
    doors: Sequence[DoorLike]
    meta: Mapping[str, object] | None


class Clown(TypedDict):
    anchors: tuple[Position, ...]
    radius: int
    budget: float


class Extras(TypedDict, total=False):
    textures: Mapping[Position, Sequence[int]]
    seasonal: Mapping[str, Sequence[Sequence[Position]]]
    wormholes: Mapping[Position, Position]
    clown: Clown
    boat: bool
    optimal_actions: int


class LayoutLike(Protocol):
    base: BaseLike
    start: Position
    goal: Position | None
    cell_types: Mapping[Position, int]
    free_cells: Sequence[Position]
    doors: Mapping[Position, DoorLike]
    features: Sequence[FeatureLike]
    extras: Extras
    metadata: object


class Gridworld(Protocol):
    """An environment without its wrappers. Only the bridge's has `world` and `horizon`."""

    layout: LayoutLike
    world: World
    topology: Metadata
    layout_seed: int | None
    horizon: int
    actions: str
    reward_mode: str
    goal_exists: bool
    p_slip: float
    visit_counts: Mapping[Position, int]
    lifetime_visit_counts: Mapping[Position, int]
    chamber_entry_steps: Mapping[int, int]
    _observed_free: set[Position]

    def visible_cells(self) -> set[Position]: ...
    def observed_betti(self) -> Sequence[int]: ...
    def ollivier_ricci(self) -> Mapping[Position, float]: ...

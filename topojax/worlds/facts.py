"""The keys of a certificate, and the types of their values. docs/banks.md says what they mean."""

from typing import TypedDict


class SurfaceFacts(TypedDict):
    """The bare surface."""

    name: str
    dim: int
    orientable: bool
    closed: bool
    genus: int | None
    demigenus: int | None
    euler_characteristic: int
    betti_z2: list[int]
    betti_q: list[int]
    h1_torsion: list[str]


class Topology(TypedDict):
    """What GUDHI finds."""

    betti_z2: list[int]
    betti_z2_sealed: list[int]
    betti_z2_free: list[int]
    euler_characteristic: int
    orientable: bool
    genus: int | None
    demigenus: int | None
    n_boundary_components: int
    betti_q: list[int]
    betti_q_expected: list[int]
    h1_torsion: list[str]
    homology: dict[str, str]


class Routes(TypedDict):
    """What the planner finds."""

    horizon: int
    optimal_actions: int | None
    shortest_actions: int | None
    solvable: bool


class Certificate(Topology, Routes):
    """All that is known of a world: a plain dict, in JSON's types."""

    dim: int
    base_map: str
    base: SurfaceFacts
    size: list[int]
    style: str
    layout_seed: int
    n_holes: int
    n_chambers: int
    n_decoys: int
    n_partitions: int
    door_tries: list[int]
    n_cells: int
    n_free_cells: int
    connectivity: dict[str, int]
    certified: dict[str, bool]
    complex: str
    id: str | None
    config: dict[str, object]
    canonical_config: str | None

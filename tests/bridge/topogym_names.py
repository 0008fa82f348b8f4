"""Every public name of topogym, and its value in a library that has TopoGym's interface.

A name is public if a module lists it in `__all__`. Without that list, a module's public names are
its constants, and the functions and classes that it defines. The members of classes are read from
instances, under names such as `Layout.doors`.
"""

import dataclasses
import enum
import fnmatch
import functools
import importlib
import inspect
import pkgutil
import re
import types
from pathlib import Path

import gudhi
import gymnasium
import networkx
import numpy as np
import topogym

GUIDE = Path(__file__).parents[2] / "docs" / "moving-from-topogym.md"
NOT_WALKED = ("baselines", "canonical")  # `test_canonical_parity.py` compares the second
ADDED_KEYS = {"betti_z2_free", "canonical_config", "complex", "config", "horizon", "id"}
ADDED_KEYS |= {"optimal_actions", "shortest_actions", "solvable"}  # to certificates and summaries


def listed_differences(section="Differences"):
    """The names and patterns in the first column of the tables in a section of the guide."""
    text = GUIDE.read_text("utf-8").partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\|([^|]*)\|", text, re.M)
    return {name.removesuffix("()") for cell in cells for name in re.findall("`(.+?)`", cell)}


def is_listed(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def module_paths(package=topogym):
    """Such as "core.constants"; and "" for topogym itself."""
    yield package.__name__.partition(".")[2]
    for found in pkgutil.iter_modules(getattr(package, "__path__", ())):
        if found.name not in NOT_WALKED and not found.name.startswith("_"):
            yield from module_paths(importlib.import_module(f"{package.__name__}.{found.name}"))


def exports(module):
    def is_own(name, value):
        if inspect.isroutine(value) or inspect.isclass(value):
            return value.__module__ == module.__name__ and not name.startswith("_")
        imported = inspect.ismodule(value) or name == "TYPE_CHECKING"
        return name.isupper() and name[0] != "_" and not imported

    return getattr(module, "__all__", [k for k, v in vars(module).items() if is_own(k, v)])


def members(instance):
    inherited = {*dir(gymnasium.Wrapper), *dir(int), *dir(str), "env"}
    inherited -= {"reset", "step", "render", "close", "metadata", "spec", "render_mode"}
    inherited -= {"action_space", "observation_space", "np_random_seed"}
    names = {*dir(instance), *(("name", "value") if isinstance(instance, enum.Enum) else ())}
    return sorted(name for name in names - inherited if not name.startswith("_"))


class Library:
    """topogym or the bridge, with objects that are made by the same calls in both."""

    def __init__(self, root):
        self.root = root

    def __getitem__(self, path):
        return importlib.import_module(f"{self.root}.{path}".rstrip("."))

    def make(self, **options):
        return self["envs"].TopoGrid2DEnv(self.config, seed=4, **options)

    def played(self, env):
        """`env` after two episodes: one of chance, and one that heads for the goal."""
        rng = np.random.default_rng(0)
        env.reset(seed=1)
        for action in rng.choice([0, 1, 2, 2, 2], 150):
            if any(env.step(action)[2:4]):
                break
        info, core = env.reset(seed=2)[1], env.unwrapped
        route = networkx.shortest_path_length(core.graph(), core.layout.goal)
        for _ in range(120):
            before = route.get(info["position"])
            *_, terminated, truncated, info = env.step(2)
            if before is None or terminated or truncated or route.get(info["position"], 0) < 2:
                break
            if route[info["position"]] >= before and any(env.step(int(rng.integers(2)))[2:4]):
                break
        return env

    @functools.cached_property
    def config(self):
        return self[""].TopoGenConfig2D(
            size=19, n_partitions=1, n_holes=1, door_kind="open", goal_in_chamber=True
        )

    @functools.cached_property
    def env(self):
        return self.played(
            self.make(reward_mode="deceptive", render_mode="rgb_array", max_steps=400)
        )

    @functools.cached_property
    def klein(self):
        return self["core"].make_base_map_2d("klein", (6, 5))

    @functools.cached_property
    def cells(self):
        """Of `klein`, with a hole and with two cells that touch only at a corner."""
        return sorted(set(self.klein.cells()) - {(1, 1), (2, 2), (4, 3)})

    @functools.cached_property
    def faces(self):
        return [(cell, self.klein.face_cycle(cell)) for cell in self.cells]

    @functools.cached_property
    def complex(self):
        return self["complexes"].CellComplex2D(self.faces)

    @functools.cached_property
    def graph(self):
        return set(self.cells), self.klein.neighbors

    @functools.cached_property
    def instances(self):
        """By class. A name holds only if it holds in every one."""
        root, core, envs, tda = self[""], self["core"], self["envs"], self["tda"]
        top = self.played(envs.TopGrid2DEnv("klein", size=25, max_steps=400))
        scenarios = [
            envs.TextureGrid2DEnv("space_warp", seed=1),
            envs.TextureGrid2DEnv("environmental_ice_ship", seed=1, season="winter"),
        ]
        fall = envs.TextureGrid2DEnv("dont_fall", seed=1)  # unlike a builder, it caches its layout
        for env in scenarios:
            env.reset(seed=0)
        if fall.layout is None:  # topogym's has none before a reset; ours need not compile a step
            fall.reset(seed=0)
        layouts = [env.layout for env in (self.env, top, *scenarios)]
        recorder = self["stats"].StatsRecorder(
            self.make(max_steps=40, p_slip=0.1), True, True, True
        )
        at_top = self["stats"].StatsRecorder(
            envs.TopGrid2DEnv("plane", size=25, max_steps=400), True
        )
        recorders = self.played(recorder), self.played(at_top)
        for each in recorders:  # topogym's adds a row if it is read in the middle of an episode
            each.reset(seed=3)
            while not any(each.step(0)[2:4]):
                pass
        sides = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")]
        square = [[{0: -1, 1: 1}, {1: -1, 2: 1}, {2: -1, 3: 1}, {3: -1, 0: 1}]]
        return {
            "ActionMode": list(root.ActionMode),
            "AgentState": [self.klein.initial_state((5, 0))],
            "BaseMapInfo": [layout.base.info for layout in layouts],
            "BettiNumbers": [root.BettiNumbers(1, 4)],
            "Boundary": [core.Boundary()],
            "CellComplex2D": [self.complex, core.make_base_map_2d("rp2", 6).complex],
            "ChainComplex": [
                tda.ChainComplex([list("abcd"), sides], [[], *square]),
                tda.ChainComplex(
                    [list("abcd"), sides, ["f"]], [[], *square, [dict.fromkeys(range(4), 2)]]
                ),
            ],
            "DoorSpec": [door for _, door in sorted(layouts[0].doors.items())],
            "EgocentricAction": list(root.EgocentricAction),
            "ExplorationTracker": [
                self.played(tda.ExplorationTracker(env))
                for env in (
                    self.make(max_steps=30),  # topogym takes a whole complex for each step
                    envs.TopGrid2DEnv("plane", size=25, max_steps=30),
                )
            ],
            "Feature": [feature for layout in layouts for feature in layout.features],
            "FourwayAction": list(root.FourwayAction),
            "HomologyStats": [self.env.homology_stats()],
            "Layout": layouts,
            "Metrics": [recorder.metrics()],
            "RectGluing2D": [core.make_base_map_2d(name, (6, 5)) for name in core.BASE_MAPS_2D],
            "RicciField": [
                self["curvature"].RicciField(set(self.cells[:20]), self.klein.neighbors)
            ],
            "Spec2D": [root.spec.Mobius(25).holes(1), root.spec.Spec2D(self.config)],
            "StatsRecorder": recorders,
            "Surface2DSummary": [core.analyze_2d(cycle for _, cycle in self.faces)],
            "TextureSlotMap": [self["core.constants"].TextureSlotMap()],
            "TopoGenConfig2D": [self.config, root.TopoGenConfig2D("torus", (9, 11), "rooms")],
            "TopologyMetadata": [layout.metadata for layout in (*layouts, fall.layout)],
            "VisitedComplex": [
                tda.VisitedComplex(base=self.klein, coefficients="Z").add(self.cells),
                tda.VisitedComplex.from_env(self.env),
                tda.VisitedComplex("witness", landmark_radius=2).add(self.cells),
            ],
            "env": [self.env, top, *scenarios],
        }


def _blank_picture(lib, _):
    return lib.env, np.zeros((19 * 14, 19 * 14, 3), np.uint8), 14


def _faces(lib, _):
    return lib.complex.top_cells(), lib.complex.faces_of


def _timed_faces(lib, _):
    return *_faces(lib, _), lambda face: sum(face[1]) % 4


RING = [(np.cos(k / 2), np.sin(k / 2)) for k in range(12)]
MATRIX = [{0: 2, 1: 4}, {0: 4, 1: 2, 2: 6}, {2: 3}]
# The arguments of whatever needs some, from the library and the instance.
ARGUMENTS = {
    "BettiNumbers.from_tuple": lambda *_: [(2, 3)],
    "CellComplex2D.cross": lambda *_: [(5, 0), 1],
    "CellComplex2D.faces_of": lambda *_: [("f", (5, 0))],
    "ChainComplex.torsion": lambda *_: [1],
    "RectGluing2D.canonical_vertex": lambda *_: [(6, 5)],
    "RectGluing2D.face_cycle": lambda *_: [(5, 4)],
    "RectGluing2D.forward": lambda _, base: [base.initial_state((5, 1))],
    "RectGluing2D.initial_state": lambda *_: [(5, 1)],
    "RectGluing2D.layout_coords": lambda *_: [(5, 1)],
    "RectGluing2D.neighbor_states": lambda *_: [(5, 0)],
    "RectGluing2D.neighbors": lambda *_: [(0, 4)],
    "RectGluing2D.turn_left": lambda _, base: base.neighbor_states((5, 0))[:1],
    "RectGluing2D.turn_right": lambda _, base: base.neighbor_states((5, 0))[:1],
    "RicciField.grow": lambda lib, _: [lib.cells[18:]],
    "Layout.neighbors": lambda *_: [(0, 0)],
    "Spec2D.chambers": lambda *_: [2],
    "Spec2D.compile": lambda *_: [3],
    "Spec2D.decoys": lambda *_: [2],
    "Spec2D.door_tries": lambda *_: [2],
    "Spec2D.holes": lambda *_: [2],
    "Spec2D.partitions": lambda *_: [1, (2, 3), (1, 1), "moat"],
    "Spec2D.target_b1": lambda *_: [5],
    "StatsRecorder.coverage_at": lambda *_: [7],
    "StatsRecorder.curvature_coverage": lambda *_: [-0.01],
    "StatsRecorder.save": lambda lib, _: [f"{lib.root}.json"],
    "TextureSlotMap.describe": lambda *_: [4],
    "VisitedComplex.add": lambda *_: [[(0, 0)]],
    "VisitedComplex.from_env": lambda lib, _: [lib.env, "vr", "observed"],
    "env.actions_between": lambda _, env: [env.layout.start, env.layout.goal],
    "env.actions_from": lambda _, env: [env.layout.start],
    "*.step": lambda *_: [2],
    "*.reset": lambda *_: {"seed": 3},
    "analyze_2d": lambda lib, _: [[cycle for _, cycle in lib.faces]],
    "betti_at_scale": lambda *_: [RING, 0.9],
    "betti_of_poset": lambda lib, _: [*_faces(lib, _), 2, 3],
    "bfs_distances": lambda lib, _: [
        lib["generation.graph"].build_adjacency(*lib.graph),
        [(0, 0), (3, 3)],
    ],
    "bottleneck_distance": lambda *_: [[(0, 1), (1, 3)], [(0, 1.5)]],
    "build_adjacency": lambda lib, _: lib.graph,
    "build_scenario": lambda *_: ["ice_ship", 1],
    "build_top": lambda *_: ["rp2", 1, 25],
    "build_*": lambda *_: [1],
    "canonical_string": lambda lib, _: [lib.config, 3, 0.25],
    "declared_family": lambda *_: ["ShapeCi"],
    "draw_*": _blank_picture,
    "edge_curvature": lambda lib, _: [(1, 2), (0, 2), *lib.graph],
    "entry_for": lambda *_: ["Maze"],
    "expected_betti_2d": lambda lib, _: [lib.klein.info, 3],
    "family_of": lambda *_: ["Decoys4-50"],
    "filtered_order_complex": _timed_faces,
    "free_complex_2d": lambda lib, _: [lib.faces],
    "generate_2d": lambda lib, _: [dataclasses.replace(lib.config, base="annulus", size=31), 2],
    "get_config": lambda *_: ["TopoGym/Nested2-50-v0"],
    "h1_classes": lambda lib, _: [lib.env],
    "homology_strings": lambda *_: [None, (), (1, 2, 0)],
    "hungarian": lambda *_: [[[4, 1, 3], [2, 0, 5], [3, 2, 2]]],
    "in_benchmark": lambda *_: ["Maze-50"],
    "is_standalone": lambda *_: ["EpicChase2-70"],
    "jitter_for": lambda *_: [100],
    "make_base_map_2d": lambda *_: ["mobius", 4],
    "manifest": lambda *_: [1, ["TopoGym/Maze-50-v0", "ShapeCi-50"]],
    "ollivier_ricci*": lambda lib, _: lib.graph,
    "order_complex": _faces,
    "per_cell_curvature": lambda *_: [{(0, 1): 0.5, (1, 2): -1.0}],
    "persistence_of_poset": _timed_faces,
    "rank_mod_p": lambda *_: [MATRIX, 3],
    "reachable_from": lambda *_: [{0: [1], 1: [0], 2: []}, 0],
    "render_rgb_2d": lambda lib, _: [lib.env],
    "rips_betti": lambda lib, _: [lib.klein, lib.cells, 1.0, 3],
    "rips_diagram": lambda *_: [RING, 3.0, 1],
    "rips_edges": lambda lib, _: [lib.klein, lib.cells[::-1]],
    "sizes_for": lambda *_: ["Maze", 7],
    "slice_of": lambda *_: ["IceShip"],
    "smith_invariants": lambda *_: [MATRIX],
    "split_of": lambda *_: [3001],
    "split_seeds": lambda *_: ["val", 2],
    "update_ricci_edges": lambda lib, _: [
        lib["curvature"].ollivier_ricci_edges(set(lib.cells[:-1]), lib.klein.neighbors),
        set(lib.cells),
        {lib.cells[-1]},
        lib.klein.neighbors,
    ],
}
UNORDERED = ("rips_edges",)


def value_of(lib, name, owner):
    """An attribute of a module or an instance, or what calling it gives, as plain data."""
    kind, _, short = name.rpartition(".")
    value = getattr(owner, short)
    if not inspect.isroutine(value) or short in ("neighbors_fn", "landmark_policy"):
        return plain(value)
    key = name if kind in lib.instances else short
    found = (made for pattern, made in ARGUMENTS.items() if is_listed(key, [pattern]))
    arguments = next(found, lambda *_: [])(lib, owner)
    result = value(**arguments) if isinstance(arguments, dict) else value(*arguments)
    if short in UNORDERED:
        return sorted(map(plain, result), key=str)
    return plain(arguments[1] if short.startswith("draw_") else result)


def plain(value):
    """`value` in Python's own types, so that equal objects of the two libraries compare equal."""
    kind = type(value).__name__

    def parts(*names):
        return {name: plain(getattr(value, name)) for name in names}

    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, gymnasium.Env):
        return kind, plain(value.reset(seed=0))
    if isinstance(value, gymnasium.spaces.Space | gymnasium.envs.registration.EnvSpec):
        return value
    if isinstance(value, gudhi.SimplexTree):  # its vertices are numbered in no set order
        return sorted((len(simplex), time) for simplex, time in value.get_simplices())
    if isinstance(value, networkx.Graph):
        return set(value), set(map(frozenset, value.edges))
    if isinstance(value, Path):
        return value.read_text()
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tobytes()
    if inspect.isroutine(value) or inspect.isclass(value):
        return value.__name__
    if isinstance(value, types.ModuleType):
        return value.__name__.partition(".")[2]
    if kind in ("Layout", "WorldWithLayout"):
        return parts("base", "cell_types", "doors", "start", "goal", "features")
    if kind == "RectGluing2D":
        return parts("width", "height", "rule_x", "rule_y")
    if kind == "CellComplex2D":  # what its vertices are called is left open
        numbers = {}
        return {
            k: [numbers.setdefault(v, len(numbers)) for v in c] for k, c in value.cycles.items()
        }
    if kind == "VisitedComplex":
        return value.backend, sorted(value.points)
    if kind.endswith("ChainComplex"):
        return list(map(len, value.cells)), value.betti()
    if kind == "Spec2D":  # ours holds the size as a pair
        names = [field.name for field in dataclasses.fields(topogym.TopoGenConfig2D)]
        fields = {name: getattr(value.cfg, name) for name in names}
        return fields | {"size": tuple(np.broadcast_to(value.cfg.size, 2))}
    if kind == "TopologyMetadata":
        return plain(value.to_dict())
    if dataclasses.is_dataclass(value):
        return parts(*(field.name for field in dataclasses.fields(value)))
    if hasattr(value, "_fields"):
        return parts(*value._fields)
    if isinstance(value, dict):
        left_out = ADDED_KEYS if {"betti_z2_sealed", "certified_betti_z2"} & value.keys() else ()
        return {key: plain(each) for key, each in value.items() if key not in left_out}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    return round(value, 9) if isinstance(value, float) else value

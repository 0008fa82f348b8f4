import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from topogym import TopoGenConfig2D
from topogym import registry as published

from topojax import World, spec
from topojax.worlds import registry
from topojax.worlds.config import Config
from topojax.worlds.recipe import resolve
from topojax.worlds.surface import Surface

MAZE = "TopoJAX/Maze-50-v0"
MAP = "@..\n.#.\n..G"


def plain(config):
    return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(config).items()}


def test_the_ids_and_their_fields_are_topogyms():
    import gymnasium

    ids = {name for name in gymnasium.registry if name.startswith("TopoGym/")}
    assert ids == {f"TopoGym/{name}-v0" for name in (*registry.NAMES, "Grid2D")}
    assert resolve("TopoJAX/Grid2D-v0").config == plain(TopoGenConfig2D())
    for entry in map(registry.entry, registry.NAMES):
        if entry.slice == "GridWorld2D":
            twin = published.get_config(f"TopoGym/{entry.name}-v0")
            recipe = resolve(f"TopoJAX/{entry.name}-v0")
            assert recipe.config == plain(twin)
            assert recipe.canonical(7) == published.canonical_string(twin, 7)


FIELDS = {
    "base": st.sampled_from(["square", "klein", "annulus", "x_holes"]),
    "size": st.sampled_from([20, (9, 14)]),
    "style": st.sampled_from(["rooms", "open", "nested", "corridor", "maze", "zigzag", "spiral"]),
    "chamber_shape": st.sampled_from(["circle", "triangle", "star", "mixed"]),
    "chamber_placement": st.sampled_from(["center", "perimeter", "around"]),
    "decoy_placement": st.just("around"),
    "start_placement": st.sampled_from(["center", "bottom_left"]),
    "placement": st.just("random"),
    "braid": st.sampled_from([0.25, 1.0]),
    "door_textures": st.booleans(),
    **dict.fromkeys(["chamber_side", "decoy_side"], st.integers(3, 9)),
    **dict.fromkeys(["min_sep", "doors_per_chamber", "shell_spacing", "rooms"], st.integers(1, 3)),
    **dict.fromkeys(
        ["n_holes", "n_base_holes", "door_corridor_len", "min_door_distance", "ring_radius"],
        st.integers(0, 2),
    ),
    **dict.fromkeys(["placement_jitter", "spiral_arc", "n_partitions"], st.integers(0, 2)),
}


@given(st.fixed_dictionaries({}, optional=FIELDS))
def test_the_canonical_string_of_any_configuration_is_topogyms(fields):
    expected = published.canonical_string(TopoGenConfig2D(**fields), 3)
    assert Config().updated(**fields).canonical(3) == expected


def test_a_topogym_world_gains_its_id_configuration_and_canonical_string():
    recipe = resolve("TopoGym/TopKlein-50-v0", size=50, placement_jitter=0, complex="rips")
    certificate = recipe.build(4000).certificate
    assert certificate["id"] == "TopoGym/TopKlein-50-v0"
    assert certificate["config"] == {"base": "klein", "size": 50}
    assert certificate["canonical_config"] == "TG-Top-TopKlein-seed4000"
    assert (certificate["complex"], certificate["optimal_actions"]) == ("rips", 55)


@pytest.mark.parametrize(
    ("source", "fields", "message"),
    [
        ("TopoJAX/Decoy4-50-v0", {}, "did you mean 'TopoJAX/Decoys4-50-v0'"),
        ("TopoGym/Maze-50", {}, "did you mean 'TopoGym/Maze-50-v0'"),
        ("Maze-50", {}, "did you mean 'TopoJAX/Maze-50-v0'"),
        ("", {}, "unknown id"),
        ("nowhere/map.txt", {}, "no map file 'nowhere/map.txt'"),
        (7, {}, "a world is an id"),
        (MAZE, {"placement_jiter": 3}, "did you mean 'placement_jitter'"),
        (MAZE, {"size": 2}, "size must be an integer from 3"),
        (MAZE, {"size": 20.5}, "size must be an integer"),
        (MAZE, {"braid": 2}, "braid must be a number from 0 to 1"),
        (MAZE, {"base": "moebius"}, "did you mean 'mobius'"),
        (MAZE, {"door_tries": (4, 1)}, "swap them"),
        (MAZE, {"hole_shapes": ()}, "hole_shapes is empty"),
        (MAZE, {"n_holes": None}, "n_holes must be an integer"),
        (MAZE, {"goal_in_chamber": "no"}, "True or False"),
        (MAZE, {"complex": "alpha"}, "unknown complex"),
        (MAZE, {"n_clowns": 3}, "only ClownChase has it"),
        ("TopoGym/IceShip-v0", {"size": 60}, "has the fixed size 50"),
        ("TopoJAX/TopTorus-50-v0", {"n_holes": 1}, "no field 'n_holes'; it takes only size"),
        ("TopoJAX/TopTorus-50-v0", {"size": 20}, "at least 21"),
    ],
)
def test_bad_input_is_refused_at_once(source, fields, message):
    with pytest.raises(ValueError, match=message):
        resolve(source, **fields)


@pytest.mark.parametrize("seed", [-1, 1.5, "3", None, True, 2**70])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match="seed must be an integer"):
        resolve(MAZE).build(seed)


def test_without_the_extra_the_error_names_it_and_the_twin(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"topojax\[topogym\].*'TopoJAX/Maze-50-v0'"):
        resolve("TopoGym/Maze-50-v0")


def test_resolving_imports_neither_gudhi_nor_topogym():
    script = (
        "import sys; from topojax.worlds.recipe import resolve; resolve('TopoGym/Maze-50-v0');"
        "print({'gudhi', 'topogym', 'gymnasium', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_key_follows_the_configuration_and_not_its_spelling():
    key = resolve(MAZE).key
    assert key == resolve(MAZE, size=[50, np.int64(50)], braid=0, complex="cubical").key
    others = [
        resolve(MAZE, braid=0.5),
        resolve(MAZE, complex="rips"),
        resolve("TopoGym" + MAZE[7:]),
    ]
    others += [resolve("TopoJAX/ClownChase-v0", n_clowns=n) for n in (1, 2)]
    others += [resolve(spec.Torus(9)), resolve(spec.Torus(9).holes(1))]
    assert len({key, *(recipe.key for recipe in others)}) == 8


def test_a_pickled_recipe_builds_the_same_world():
    recipe = resolve("TopoJAX/Grid2D-v0", base="klein", size=(14, 17))
    copy = pickle.loads(pickle.dumps(recipe))
    assert (copy.size, copy.build(3).digest()) == ((14, 17), recipe.build(3).digest())


def test_a_certificates_config_builds_its_world_again():
    world = resolve("TopoJAX/GiveUp2-50-v0", placement_jitter=2).build(5)
    again = resolve("TopoJAX/Grid2D-v0", **world.certificate["config"]).build(5)
    assert again.digest() == world.digest()


def test_a_ready_world_is_the_same_for_every_seed_and_takes_no_fields():
    world = World.from_text(MAP)
    recipe = resolve(world, size=3)
    assert (recipe.key, recipe.build(9).digest()) == (None, world.digest())
    with pytest.raises(ValueError, match="already drawn, so n_holes=1 cannot apply"):
        resolve(world, n_holes=1)


def test_a_world_made_by_hand_is_checked_and_certified():
    surface, cells = Surface("torus", 4, 3), np.zeros((3, 4))
    assert resolve(World(surface, cells, (0, 0), None)).build(0).certificate["betti_z2"] == [
        1,
        2,
        1,
    ]
    with pytest.raises(ValueError, match=r"the start at \(4, 0\)"):
        resolve(World(surface, cells, (4, 0), None))
    with pytest.raises(ValueError, match=r"the goal at \(1, 1\)"):
        resolve(World(surface, cells, (0, 0), (1, 1)))

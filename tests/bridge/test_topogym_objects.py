"""TopoGym's objects behave as a program expects, beyond having the right values."""

import collections
import contextlib
import copy
import dataclasses
import json
import logging
import pickle

import gymnasium
import networkx
import numpy as np
import pytest
import topogym.curvature
import topogym.tda

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same, make_twins, walk_twins
from topojax.worlds.registry import NAMES, entry

GRID = "TopoJAX/Grid2D-v0"
SLOW = pytest.mark.slow


@pytest.fixture
def env():
    env = bridge.make(GRID, size=16, render_mode="rgb_array")
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(
    "change",
    [
        "env.lifetime_visit_counts.clear()",
        "env.visit_counts[0, 0] = 1",
        "env.chamber_entry_steps.update({0: 1})",
        "env.layout.cell_types.pop(env.layout.goal)",
        "del env.layout.doors[next(iter(env.layout.doors))]",
        "env.layout.free_cells.append((0, 0))",
        "env.layout.features.pop()",
        "env.layout.extras['boat'] = True",
        "env.layout.start = (0, 0)",
        "env.topology.betti_z2 = (1, 0, 0)",
        "env.lifetime_visit_counts = {}",
        "env.reward_mode = 'none'",
        "env.view_radius = 5",
        "env.goal_exists = False",
        "env.layout_seed = 1",
        "env.cfg = None",
        "env.DECEPTIVE_SHAPING = 1.0",
        "env.ollivier_ricci().clear()",
    ],
)
def test_a_change_that_would_have_no_effect_raises(env, change):
    with pytest.raises((TypeError, AttributeError), match=r"read-only|fixed|certified|no setter"):
        exec(change)


def test_assigning_a_pose_raises_and_leaves_the_picture_as_it_was(env):
    before = env.render()
    with pytest.raises(AttributeError, match="teleport"):
        env._state = env.layout.base.initial_state(env.layout.goal)
    assert np.array_equal(env.render(), before)


@pytest.mark.parametrize(
    "name", ["Grid2D", *(pytest.param(name, marks=SLOW) for name in ("TopKlein-50", "ClownChase"))]
)
def test_each_value_and_private_member_of_topogyms_refuses_nonsense(name):
    ours, oracle = make_twins(name)
    oracle.reset(seed=0)
    gymnasiums = {*dir(gymnasium.Env), "action_space", "observation_space"}
    accepted = set()
    for member in set(dir(oracle)) - gymnasiums:
        if member.startswith("_") or not callable(getattr(type(oracle), member, None)):
            with contextlib.suppress(AttributeError, ValueError):
                setattr(ours, member, object())
                accepted.add(member)
    assert accepted == {"reveal_hidden"}  # any value is true or false


def test_a_change_by_way_of_wrappers_lanes_or_a_subclass_raises_too():
    env = gymnasium.make(GRID, size=16)
    with pytest.raises(AttributeError, match="_max_steps"):
        env.set_wrapper_attr("_max_steps", 5)
    for name in "_max_steps", "render_mode", "np_random_seed", "action_space":
        with pytest.raises(ValueError, match="fixed for all lanes"):
            bridge.make_vec(GRID, 2, size=16).set_attr(name, 5)
    for name in "_step_outcome", "DECEPTIVE_SHAPING":
        with pytest.raises(AttributeError, match=name):
            type("Mine", (bridge.envs.TopoGrid2DEnv,), {name: None})
    env.unwrapped._note = env.unwrapped.note = "mine"
    assert env.get_wrapper_attr("_note") == env.get_wrapper_attr("note") == "mine"


@pytest.mark.parametrize(("teleport", "words"), [(False, "disabled"), (True, "not been visited")])
def test_a_refused_teleport_has_the_words_that_topogyms_has(teleport, words):
    for env in make_twins("Grid2D", size=16, teleport=teleport):
        env.reset(seed=0)
        with pytest.raises(ValueError, match=words):
            env.reset(options={"teleport": env.layout.goal})


@pytest.mark.parametrize("asked", ["ollivier_ricci()", "cfg", "layout.base"])
def test_what_topogym_computes_once_is_computed_once(asked):
    for env, other in zip(*(make_twins("Grid2D", size=16) for _ in range(2)), strict=True):
        env.reset(seed=0), other.reset(seed=0)
        again = other if asked == "layout.base" else env
        assert eval(f"env.{asked} is again.{asked}", {"env": env, "again": again})


def test_a_visited_complex_logs_when_topogyms_does(caplog):
    ring, logged = [(x, y) for x in range(3) for y in range(3) if (x, y) != (1, 1)], []
    for library in bridge, topogym:
        caplog.clear()
        with caplog.at_level(logging.DEBUG, library.__name__):
            visited = library.tda.VisitedComplex("vr").add(ring)
            visited.betti(), visited.add(ring[:1]).betti()
        logged.append([line for line in caplog.messages if line.startswith("visited-complex")])
    for added, built in logged:
        assert "8" in added and "built" in built and "[8, 12, 4]" in built


def test_copies_of_what_is_read_only_are_plain(env):
    counts, cells = env.lifetime_visit_counts, env.layout.free_cells
    for duplicate in (
        copy.copy,
        copy.deepcopy,
        lambda x: x.copy(),
        lambda x: pickle.loads(pickle.dumps(x)),
    ):
        assert_same((duplicate(counts), duplicate(cells)), ({env.layout.start: 1}, list(cells)))
    assert json.loads(json.dumps(cells[:1])) == [[*cells[0]]]


def test_the_options_that_may_be_set_act_as_in_topogym():
    twins, results = make_twins("Grid2D", size=16), []
    for env in twins:
        env.reset(seed=0)
        env.p_slip, env.teleport, env.complex_backend = 0.5, True, "rips"
        env.demonstration = frozenset(env.layout.free_cells[40:41])
        info = env.reset(options={"teleport": env.layout.free_cells[40]})[1]
        results.append((info["position"], *(env.step(2) for _ in range(12)), env.visited_betti()))
    assert_same(*results)
    with pytest.raises(ValueError, match="off the 16×16 grid"):
        twins[0].demonstration = [(99, 0)]


def outline(features):
    """What a feature's kind and grid decide, in any order within a kind."""
    kept = [f for f in features if f.kind not in ("braid", "pocket")]
    about = "level", "gaps", "n_gaps", "floating", "material"
    return [f.kind for f in kept], {
        (f.kind.removeprefix("base_"), *map(frozenset, f[1:4]), *map(f.meta.get, about))
        for f in kept
    }


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Grid2D", {"size": 31, "base": "x_holes", "n_partitions": 2, "n_decoys": 2}),
        ("Grid2D", {"size": 25, "base": "torus", "n_partitions": 2, "partition_material": "moat"}),
        ("Grid2D", {"size": 25, "base": "klein", "n_chambers": 2}),
        ("Grid2D", {"size": 30, "style": "corridor", "rooms": 4}),
        ("Nested2-50", {"size": 30}),
    ],
)
def test_features_read_from_the_grid_are_those_that_topogym_drew(name, config):
    for seed in range(3):
        drawn = bridge.make(f"TopoGym/{name}-v0", seed=seed, **config).layout
        assert outline(drawn._read_features) == outline(drawn.features)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("Decoys4-50", {"chamber": 1, "decoy": 4}),
        ("Bottleneck3-100", {"room": 6, "corridors": 1}),
        ("Nested3-50", {"shell": 3, "chamber": 1}),
        ("IceShip", {"chamber": 3, "decoy": 4}),
        ("SearchRescue", {"chamber": 1, "hole": 160}),
        ("Maze-50", {}),
    ],
)
def test_our_own_worlds_have_features_of_topogyms_kinds(name, kinds):
    features = bridge.make(f"TopoJAX/{name}-v0").layout.features
    assert collections.Counter(feature.kind for feature in features) == kinds
    assert all(feature.meta["components"] == bool(feature.cells) for feature in features)


@SLOW
@pytest.mark.parametrize("name", [name for name in NAMES if entry(name).size <= 100])
def test_every_ids_features_and_configuration_are_topogyms(name):
    ours, oracle = make_twins(name, seed=2)
    oracle.reset(seed=0)
    assert (
        ours.cfg.to_dict() == oracle.cfg.to_dict() and type(ours).__name__ == type(oracle).__name__
    )
    assert ours.layout.features == list(map(dataclasses.astuple, oracle.layout.features))
    read, drawn = (
        [f.kind for f in each] for each in (ours.layout._read_features, oracle.layout.features)
    )
    assert "chamber" not in drawn or read.index("chamber") == drawn.index("chamber")


def test_a_chambers_entry_is_filed_under_its_place_among_the_features():
    config = {"size": 25, "base": "annulus", "n_partitions": 1, "n_holes": 0, "n_decoys": 0}
    ours, oracle, events = walk_twins("Grid2D", 500, goal_in_chamber=True, **config)
    assert events["chambers"] and [f.kind for f in ours.layout.features].index("chamber") == 2
    assert [f.kind for f in oracle.layout.features].index("chamber") == 2


def test_a_spec_gives_a_world_that_is_also_a_layout():
    spec = bridge.spec.Torus(19).holes(2).chambers(1).decoys(1)
    world, cells = spec.layout(3), spec.complex(3)
    assert world.digest() == topojax.spec.Spec2D(spec.cfg).layout(3).digest()
    assert topojax.build_bank(pickle.loads(pickle.dumps(world))).topology(0)["layout_seed"] == 3
    assert [f.kind for f in world.features] == ["chamber", "decoy", "hole", "hole"]
    assert (
        world.metadata == spec.metadata(3)
        and bridge.make(GRID, layout=world).world.start == world.start
    )
    assert cells.betti() == world.metadata.betti_z2_free == (1, 5, 0)
    assert list(cells.cycles) == world.free_cells and cells.orientable()


def test_a_specs_fields_give_topogyms_world_in_its_class_of_environment():
    oracle = topogym.spec.Torus(15).holes(3).chambers(1).layout(7)
    spec = bridge.spec.Torus(15).holes(3).chambers(1)
    assert bridge.envs.TopoGrid2DEnv(spec.cfg, seed=7).layout.cell_types == oracle.cell_types


def test_a_subclass_and_an_id_of_ones_own_work(monkeypatch):
    class Generous(bridge.envs.TopoGrid2DEnv):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward + self.cfg.size, *rest

    spec = gymnasium.envs.registration.EnvSpec(
        "Generous-v0", Generous, kwargs={"config": bridge.TopoGenConfig2D(size=16)}
    )
    env = gymnasium.make(spec, render_mode="ansi")
    env.reset(seed=0)
    assert env.step(env.unwrapped.ACTION_LEFT)[1] == 16 and len(env.render().split("\n")) == 16


def test_curvature_in_any_graph_is_topogyms():
    graph = networkx.connected_watts_strogatz_graph(30, 4, 0.4, seed=1)
    expected = topogym.curvature.ollivier_ricci_edges(set(graph), graph.neighbors)
    field = bridge.curvature.RicciField(range(10), graph.neighbors)
    for node in range(10, 30):
        field.grow([node])
    assert max(dict(graph.degree).values()) > 5 and field.edges == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bridge.core.RectGluing2D(4, 4, "wall", "wrap"), "swap x and y"),
        (lambda: bridge.generation.Layout(dim=2, cell_types={}), "World.from_text"),
        (lambda: bridge.registry.REGISTRY.__setitem__("Mine", None), "gymnasium.register"),
        (lambda: bridge.registry.get_config("TopoGym/Maze-60-v0"), "did you mean"),
        (lambda: bridge.complexes.CellComplex2D([(0, "aab")]), "distinct vertices"),
        (lambda: bridge.spec.Torus(4).complex().betti(4), "prime"),
        (lambda: bridge.envs.TextureGrid2DEnv("iceship"), "did you mean 'ice_ship'"),
        (lambda: bridge.tda.ChainComplex([[0], [0]], [[], [{}]]).h1_representatives(), "subdivide"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_way_round(call, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        call()


def test_a_chain_complexs_representative_is_its_loop():
    sides = [{0: -1, 1: 1}, {2: 1, 1: -1}, {2: -1, 0: 1}, {3: 1, 0: -1}, {3: -1, 2: 1}]
    chains = bridge.tda.ChainComplex(
        [list("abcd"), range(5), [0]], [[], sides, [{0: 1, 1: 1, 2: 1}]]
    )
    (loop,) = chains.h1_representatives("Z")
    assert chains.betti() == (1, 1, 0) and sorted(loop) == ["a", "c", "d"]


def test_topogym_debug_prints_each_step_and_episode(monkeypatch, capfd):
    logger = logging.getLogger("topojax_gym_bridge")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setenv("TOPOGYM_DEBUG", "1")
    try:
        bridge.make(GRID, size=16)
        env = bridge.stats.StatsRecorder(bridge.make(GRID, size=16, max_steps=1))
        env.reset(seed=0), env.step(0)
    finally:
        logger.setLevel(logging.NOTSET)
    lines = [line for line in capfd.readouterr().err.splitlines() if line.startswith("[topojax")]
    assert [line.split()[1] for line in lines] == ["reset:", "step", "episode=0"]


def changed_cells(env, switch, monkeypatch, actions=()):
    """Where a picture differs when the environment variable is set."""
    monkeypatch.setenv(switch, "1")
    shown, pictures = gymnasium.make(env.spec), []
    for each in env, shown:
        each.reset(seed=0)
        for action in actions:
            each.step(action)
        pictures.append(each.render())
    width, height = env.world.size
    changed = (pictures[0] != pictures[1]).reshape(
        height, -1, width, 3 * len(pictures[0]) // height
    )
    return {(x, y) for y, x in np.argwhere(changed.any(axis=(1, 3))).tolist()}


def test_ollivier_heatmap_tints_the_cells_of_negative_curvature(env, monkeypatch):
    below = {cell for cell, value in env.ollivier_ricci().items() if value < 0}
    assert below and changed_cells(env, "OLLIVIER_HEATMAP", monkeypatch) == below


@pytest.mark.parametrize("switch", ["TOPOGYM_OVERLAY", "OVERLAY_ENABLED"])
def test_the_overlay_draws_the_loop_that_was_walked(switch, monkeypatch):
    world = topojax.World.from_text("@....\n.#...\n....G")
    env = bridge.make(world, actions="fourway", render_mode="rgb_array")
    found = changed_cells(env, switch, monkeypatch, [3, 3, 1, 1, 2, 2, 0, 0])
    assert found == {(x, y) for x in range(3) for y in range(3)} - {(1, 1)}

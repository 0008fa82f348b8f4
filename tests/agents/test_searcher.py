"""The searcher: its map, what it may know, its planner, and what it refuses."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

import topojax
from tests.suite.drawn import drawn, split_of
from tests.suite.test_frontier import CORNER, DEAD_END, MAZE, MINEFIELD, SEAM
from topojax import World
from topojax.agents import Policy, Searcher, evaluate, load_policy
from topojax.agents.searcher import memory
from topojax.agents.searcher.inputs import SIDE, enclosed
from topojax.agents.searcher.recipe import HYPERPARAMETERS, SearcherRecipe, training_levels
from topojax.agents.searcher.wrapper import WithMap
from topojax.cli.train import train_and_report
from topojax.env.observations import view, view_cells, whole_world
from topojax.levels.boards import MARGIN
from topojax.suite import explore, score
from topojax.suite.named_agents import named_agent
from topojax.worlds.codes import Seen
from topojax.worlds.surface import GLUINGS

KEY = jax.random.key(0)
HIDDEN_DOOR = """
    @........
    .........
    ..#####..
    ..#...#..
    ..#.G.3..
    ..#...#..
    ..#####..
    .........
    .........
"""
# One pair of wormholes leads to an empty cell, whose only way out is the way in.
TWO_WORMHOLES = """
    .........
    .a.....b.
    .........
    ....@....
    #########
    #..##..G#
    #a.##...#
    #..##b..#
    #########
"""
WALLED_IN = """
    #########
    #@2.....#
    #######.#
    #G......#
    #########
    .........
    .........
    .........
    .........
"""


def test_its_map_holds_just_the_cells_that_were_in_view_on_every_surface():
    worlds = [topojax.spec.Square(9).holes(1).layout(0).cells] * len(GLUINGS)
    texts = ["\n".join("".join(".#O/G!"[c] for c in row) for row in cells) for cells in worlds]
    bank = topojax.Bank(
        World.from_text("@" + text[1:], base) for text, base in zip(texts, GLUINGS, strict=True)
    )
    grid, params = topojax.make(bank, goal=False, max_steps=10**4, obs_mode="global")
    env = WithMap(grid, patience=4)

    def lane(key, world):
        def step(state, action):
            state, _ = env.step(key, state, action, params)
            lit = (view(state.inner, params, grid) != Seen.UNSEEN) & state.own.oriented
            return state, jnp.where(lit, view_cells(state.inner, params, grid), -1)

        actions = jnp.minimum(jax.random.randint(key, (25,), 0, 6), 2)
        state, cells = jax.lax.scan(step, env.reset(key, params, world=world)[0], actions)
        return state.own.cells[:-1], cells, whole_world(state.inner, params, grid), state.mirrored

    maps, cells, truth, mirrored = jax.jit(jax.vmap(lane))(
        jax.random.split(KEY, 24), jnp.arange(24) % 6
    )
    seen = np.array([np.isin(np.arange(81), own) for own in np.asarray(cells)])
    assert mirrored.any() and seen.any(axis=1).all() and not seen.all()
    expected = np.where(seen, truth.reshape(24, -1), Seen.UNSEEN)
    np.testing.assert_array_equal(maps & memory.CODE, expected)


_enclosed = jax.jit(enclosed)


@given(st.integers(0, 2**32 - 1), st.floats(0.2, 0.8))
def test_the_holes_are_the_unseen_regions_that_do_not_reach_the_rim(seed, share):
    unseen = np.random.default_rng(seed).random((SIDE, SIDE)) < share
    bits = 1 << np.arange(MARGIN, MARGIN + SIDE, dtype=np.uint32)
    holes = np.asarray(_enclosed((unseen * bits).sum(axis=1, dtype=np.uint32)))[:, None] & bits > 0
    np.testing.assert_array_equal(holes, ndimage.binary_fill_holes(~unseen) & unseen)


def field(cells, start, base="torus"):
    rows = [[".#O/G"[code] for code in row] for row in cells]
    rows[start[1]][start[0]] = "@"
    return World.from_text("\n".join(map("".join, rows)), base)


def searched(world, out):
    score("searcher", [world], "search", out=out, record=True)
    with np.load(out / "episodes.npz") as steps:
        return steps["actions"], steps["positions"]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """A torus with a few posts, and a search in it."""
    cells = np.zeros((40, 40), np.uint8)
    cells[2::9, 3::7], cells[0, 0] = 1, 4
    return cells, *searched(field(cells, (20, 21)), tmp_path_factory.mktemp("walk"))


def test_it_acts_alike_in_worlds_that_differ_only_where_it_has_not_looked(walk, tmp_path):
    (cells, actions, positions), steps = walk, 20
    looked = np.zeros(cells.shape, bool)
    looked[positions[:steps, 1], positions[:steps, 0]] = True
    looked = ndimage.maximum_filter(looked, 7, mode="wrap")
    assert not looked[0, 0] and len(actions) > 2 * steps
    other = np.where(looked, cells, np.random.default_rng(0).random(cells.shape) < 0.15)
    y, x = np.argwhere(ndimage.binary_dilation(looked) & ~looked)[0]
    other[y, x] = 4  # the goal is now right beside what it has seen
    changed, _ = searched(field(other, (20, 21)), tmp_path)
    np.testing.assert_array_equal(changed[:steps], actions[:steps])
    assert changed.tolist() != actions.tolist()


def test_it_acts_alike_wherever_on_a_torus_the_same_things_lie(walk, tmp_path):
    cells, actions, positions = walk
    moved, places = searched(field(np.roll(cells, (17, 9), (0, 1)), (29, 38)), tmp_path)
    np.testing.assert_array_equal(moved, actions)
    np.testing.assert_array_equal(places, (positions + np.array([9, 17])) % 40)


def test_the_gif_of_a_search_lights_up_as_the_map_grows(walk, tmp_path):
    searched(field(walk[0], (20, 21)), tmp_path)
    with Image.open(tmp_path / "policy.gif") as gif:
        lit = []
        for frame in 0, gif.n_frames // 2, gif.n_frames - 1:
            gif.seek(frame)
            lit.append((np.asarray(gif.convert("L"))[18:] > 120).mean())
    assert lit[0] < 0.06 and lit[0] < lit[1] < lit[2]


@pytest.mark.parametrize("agent", ["searcher", Searcher(patience=0)], ids=["network", "planner"])
def test_a_search_gets_past_seams_hazards_wormholes_and_bump_doors(agent):
    worlds = [drawn(SEAM, "mobius"), *map(drawn, (MAZE, MINEFIELD, TWO_WORMHOLES))]
    worlds += [drawn(HIDDEN_DOOR, horizon=60), drawn(WALLED_IN), drawn(CORNER, "rp2", 30)]
    rows = score(agent, split_of(worlds), "search", episodes=8)
    assert [row["frozen_success"] for row in rows] == [1.0] * 7


def test_its_map_and_its_archive_last_through_consecutive_episodes():
    split = split_of([drawn(MAZE, horizon=10), drawn(HIDDEN_DOOR, horizon=12)])
    assert [row["frozen_solved"] for row in score("searcher", split, episodes=8)] == [0, 0]
    for row in score("searcher", split, "consecutive"):
        assert 1 < row["frozen_first_success"] < 40
        assert all(row["frozen_success_curve"][row["frozen_first_success"] :])


def test_a_restart_gets_it_off_a_wormhole_that_faces_a_wall():
    split = split_of([drawn(DEAD_END, horizon=60)])
    assert score("searcher", split, "consecutive")[0]["frozen_success"] > 0.5


def test_explore_stops_it_at_the_goal_and_its_map_leads_there_again(tmp_path):
    split = split_of([drawn(HIDDEN_DOOR, horizon=40), drawn(MINEFIELD)])
    for row in explore("searcher", split, steps=20_000, out=tmp_path, eval_episodes=5):
        assert (row["steps"], row["refused_restarts"]) == (row["steps_to_goal"], 0)
        assert row["frozen_success"] == 1.0


def test_explore_says_when_the_steps_pay_for_no_episode(tmp_path):
    split = split_of([drawn(HIDDEN_DOOR, horizon=40), drawn(MINEFIELD)])
    steps = min(row["horizon"] for row in split.rows)
    with pytest.warns(UserWarning, match="searcher gets no episode in 1 of these worlds"):
        rows = explore("searcher", split, steps=steps, out=tmp_path, eval_episodes=0)
    assert [row["steps"] > 0 for row in rows] == [row["horizon"] == steps for row in rows]


def test_as_a_policy_it_has_its_planner_too():
    env, params = topojax.make(topojax.Bank(map(drawn, (MAZE, HIDDEN_DOOR))), max_steps=300)
    assert evaluate(load_policy("searcher"), env, params, KEY, 16)["success"] == 1


def test_its_training_has_no_routes_and_pays_less_for_seeing_than_for_the_goal():
    env, params = training_levels()
    assert params.tables is None and not env.privileged
    env, params = topojax.make(drawn(MAZE), max_steps=200)
    paid = SearcherRecipe(wall_reward=1).prepare(env, HYPERPARAMETERS).env

    def step(state, action):
        state, ts = paid.step(KEY, state, action, params)
        return state, ts.reward

    actions = jnp.minimum(jax.random.randint(KEY, (40,), 0, 6), 2)
    rewards = jax.lax.scan(step, paid.reset(KEY, params)[0], actions)[1]
    assert rewards.min() == 0 < rewards.max() / (1 - HYPERPARAMETERS.discount) < 1


def test_the_shipped_weights_are_those_of_the_stored_validation_run():
    stored = Path(__file__).parents[2] / "benchmarks/searcher/val/run.json"
    assert json.loads(stored.read_text())["fields"] == named_agent("searcher").fields


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"actions": "fourway"}, "searcher needs actions='egocentric'"),
        ({"view_radius": 2}, "searcher needs view_radius=3"),
        ({"p_slip": 0.1}, "searcher .* needs p_slip=0"),
        ({"observation_fn": lambda state, obs, params: obs * 0}, "searcher .* observation_fn"),
    ],
)
def test_options_that_would_spoil_its_map_are_refused(options, cause):
    for agent in "searcher", Searcher():
        with pytest.raises(ValueError, match=cause):
            score(agent, [drawn(MAZE)], **options)
    with pytest.raises(ValueError, match=cause):
        evaluate(load_policy("searcher"), *topojax.make(drawn(MAZE), **options), KEY)


def test_another_environment_and_too_large_a_world_are_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="searcher walks gridworlds, and this is a PointMass"):
        score("searcher", "TopoJAX/PointMass-v0")
    fields = {"n_holes": 0, "n_chambers": 0, "n_decoys": 0}
    long = topojax.build_bank("TopoJAX/Grid2D-v0", size=(memory.MAX_SIDE + 1, 5), **fields)
    cause = "up to 1,024 cells a side, and TopoJAX/Grid2D-v0 is 1025×5"
    with pytest.raises(ValueError, match=cause):
        score("searcher", long)
    with pytest.raises(ValueError, match=cause):
        explore("searcher", long, steps=10, out=tmp_path)
    with pytest.raises(ValueError, match="1025×5"):
        evaluate(load_policy("searcher"), *topojax.make(long), KEY, 1)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"ids": ["TopoJAX/Maze-50-v0"]}, "endless levels of its own"),
        ({"options": {"topologie": False}}, "did you mean 'topology'"),
        ({"options": {"patience": 0}}, "patience"),
        ({"curriculum": "learnability"}, "leave out --curriculum"),
    ],
)
def test_the_recipe_refuses_what_it_would_ignore(given, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        train_and_report({"recipe": "searcher", **given}, tmp_path)


@pytest.mark.slow
def test_a_short_training_gives_a_searcher_that_score_plays_with_its_own_weights(tmp_path):
    given = {"recipe": "searcher", "options": {"topology": False}, "episodes": 8}
    train_and_report(given | {"ppo": {"steps": 512, "lanes": 8}}, tmp_path)
    policy, worlds = load_policy(tmp_path), split_of([drawn(HIDDEN_DOOR, horizon=60)])
    assert type(policy) is Policy and not policy.network.module.topology
    own, shipped = (score(agent, worlds, "search", 8)[0] for agent in (tmp_path, "searcher"))
    assert own["frozen_success"] == 1 and own["frozen_length"] != shipped["frozen_length"]
    (held_out,) = score(tmp_path, None, episodes=8, max_steps=5)
    assert held_out["unit"] == "levels" and held_out["frozen_length"] <= 5
    with pytest.raises(ValueError, match="holds a trained policy, which is no method"):
        explore(str(tmp_path), worlds, steps=100, out=tmp_path / "explored")

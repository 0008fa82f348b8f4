"""The guided policy: what it may know, how it is trained, and the pretrained one."""

import csv
import dataclasses
import json

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.suite.drawn import drawn, room, split_of
from topojax import World
from topojax.agents import PPOConfig, evaluate, load_policy
from topojax.agents.explorers import Method
from topojax.agents.explorers.method import perceive
from topojax.agents.guided.inputs import inputs_of
from topojax.agents.guided.memory import EpisodicMemory
from topojax.agents.guided.method import Guided
from topojax.agents.guided.recipe import GuidedRecipe
from topojax.agents.guided.wrappers import WithEpisodicMemory
from topojax.agents.storage import policy_file
from topojax.env.options import Options
from topojax.suite import load_split, report, stages, transfer

KEY = jax.random.key(0)


def wander(env, params, steps=600):
    """(lanes, steps): the states and time steps of random walks that mostly go forward."""

    def lane(key):
        def step(state, action):
            state, ts = env.step(key, state, action, params)
            return state, (state.inner, state.own.summary, ts)

        actions = jnp.minimum(jax.random.randint(key, (steps,), 0, 6), 2)
        return jax.lax.scan(step, env.reset(key, params)[0], actions)[1]

    return jax.device_get(jax.jit(jax.vmap(lane))(jax.random.split(KEY, 12)))


def empty(base, side=8):
    return World.from_text("\n".join(["@" + "." * (side - 1), *["." * side] * (side - 1)]), base)


def test_the_agent_works_out_its_heading_on_every_surface_and_the_loops_of_its_path():
    bank = topojax.Bank(empty(base) for base in ("square", "mobius", "klein", "torus"))
    env, params = topojax.make(bank, goal=False, max_steps=10**4, track_betti=True)
    state, summary, ts = wander(WithEpisodicMemory(env), params)
    known = summary.bearing.heading >= 0
    assert known[:, 50:].all() and state.mirrored.any()
    np.testing.assert_array_equal(summary.bearing.heading[known], state.heading[known])
    np.testing.assert_array_equal(summary.bearing.mirrored, state.mirrored)
    plane = state.world == 0
    assert summary.loops[plane].max() > 1
    np.testing.assert_array_equal(summary.loops[plane], ts.info["visited_betti"][plane][:, 1])


def test_the_inputs_follow_from_percepts_and_actions_alone():
    env, params = topojax.make("TopoJAX/SpaceWarp-v0", max_steps=10**4)
    state, summary, ts = jax.tree.map(lambda a: a[0], wander(WithEpisodicMemory(env), params, 200))

    @jax.jit
    def replay(percepts, actions, goal_prior):
        def step(memory, given):
            memory = memory.chosen(given[1]).moved(given[0])
            return memory, inputs_of(memory, given[0])

        opening = jax.tree.map(lambda a: a[0], percepts)._replace(
            position=summary.start[0], steps=0
        )
        return jax.lax.scan(
            step, EpisodicMemory.blank().begun(opening, goal_prior, True), (percepts, actions)
        )[1]

    percepts = jax.vmap(lambda lane: perceive(lane, params, env))(state)
    chex.assert_trees_all_equal(
        replay(percepts, summary.bearing.action, summary.goal_prior[0]), ts.obs
    )


def test_only_a_method_that_asks_gets_textures(tmp_path):
    fields = []

    @dataclasses.dataclass(frozen=True)
    class Plain(Method):
        def act(self, memory, percept, draw):
            fields.append(percept._fields)
            return super().act(memory, percept, draw)

    class Textured(Plain):
        reads_textures = True

    for method in Plain(rollout=2), Textured(rollout=2):
        transfer(method, test=split_of([room()]), out=tmp_path / str(len(fields)), eval_episodes=1)
    assert (fields[0], fields[-1][4:]) == (("view", "position", "size", "steps"), ("textures",))


def test_without_privilege_training_reads_no_route():
    bank, config = topojax.Bank([room()]), PPOConfig()
    ppo, params = GuidedRecipe(privileged=False).prepare(bank, Options(), config)
    assert params.tables.routes is None and ppo.extra_loss is None and not ppo.env.true_hunches
    assert GuidedRecipe().prepare(bank, Options(), config)[1].tables.routes is not None


@pytest.mark.slow
def test_guided_transfer_learns_resumes_and_leaves_a_policy(tmp_path):
    def rooms(*goals):
        return split_of([room(goal, horizon=40) for goal in goals])

    splits = {"train": rooms((6, 6), (5, 6), (6, 4)), "val": rooms((6, 5)), "test": rooms((5, 5))}
    run = {"steps": 50_000, "group": "all", "out": tmp_path, "eval_episodes": 50} | splits
    (row,) = transfer(Guided(width=32), **run)
    assert row["frozen_success"] > 0.8  # random actions hardly ever succeed
    table = list(csv.DictReader((tmp_path / "validation.csv").read_text().splitlines()))
    assert len(table) == 10 and int(table[-1]["steps"]) >= 150_000
    assert (tmp_path / "training/0/metrics.csv").exists()
    assert load_policy(tmp_path).network.width == 32
    assert transfer(Guided(width=32), **run) == [row]


def test_fresh_worlds_are_twins_of_the_train_units_and_never_a_withheld_layout(tmp_path):
    (tmp_path / "a.csv").write_text("template_id,seed,size\nTopoJAX/Maze-50-v0,1,9\n")
    split = load_split(tmp_path / "a.csv")
    worlds = stages.fresh_worlds(split, 3, ())
    assert [(w.size, w.facts["layout_seed"]) for w in worlds] == [
        ((9, 9), 10_000 + k) for k in range(3)
    ]
    assert len(stages.fresh_worlds(split, 3, worlds[:1])) == 2


def test_only_consecutive_episodes_let_a_map_and_an_archive_last(tmp_path):
    far = split_of([drawn("@" + "." * 40 + "G " + "." * 42 + " " + "." * 42, horizon=20)])
    run = {"method": "frontier", "test": far}
    (apart,) = transfer(**run, out=tmp_path / "a", eval_episodes=5)
    (together,) = transfer(**run, out=tmp_path / "b", protocol="consecutive")
    assert (apart["frozen_solved"], together["frozen_solved"]) == (0, 1)
    assert 2 < together["frozen_first_success"] < 6
    assert json.loads((tmp_path / "b/run.json").read_text())["eval_episodes"] == 50
    assert "frontier, consecutive" in report([tmp_path / "a", tmp_path / "b"])


def test_the_wall_follower_finds_the_end_of_a_maze(tmp_path):
    maze = drawn("####### #@....# #.###.# #...#.# ###.#.# #G..#.# #######", horizon=80)
    (row,) = transfer("wall-follower", test=split_of([maze]), out=tmp_path, eval_episodes=50)
    assert row["frozen_success"] > 0.9


@pytest.mark.portable
def test_the_pretrained_policy_is_small_and_solves_worlds_of_no_split(tmp_path):
    assert policy_file("pretrained").stat().st_size < 2 * 10**6
    bank = topojax.build_bank(["TopoJAX/Nested2-50-v0", "TopoJAX/Decoys4-50-v0"], range(900, 902))
    assert evaluate(load_policy("pretrained"), *topojax.make(bank), KEY, 16)["success"] > 0.8
    rows = transfer(
        "pretrained",
        test=split_of(bank.worlds[:2]),
        out=tmp_path,
        protocol="consecutive",
        eval_episodes=4,
    )
    assert [row["frozen_solved"] for row in rows] == [1, 1]


def test_a_path_called_pretrained_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pretrained").write_text("mine")
    with pytest.raises(ValueError, match="pretrained is not a checkpoint"):
        load_policy("pretrained")


@pytest.mark.parametrize(
    ("source", "options", "difference"),
    [
        (room(), {"actions": "fourway"}, "needs actions='egocentric'.*actions='fourway'"),
        (room(), {"view_radius": 2}, "needs view_radius=3.*view_radius=2"),
        ("TopoJAX/Retina-v0", {}, "walks gridworlds, and this is a Retina"),
    ],
)
def test_an_environment_that_it_does_not_fit_is_named(source, options, difference):
    with pytest.raises(ValueError, match=difference):
        evaluate(load_policy("pretrained"), *topojax.make(source, **options), KEY)

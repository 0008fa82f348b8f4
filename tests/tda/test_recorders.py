import copy
import json
import math

import gymnasium
import jax
import numpy as np
import pandas
import pytest
import topogym.stats
import topogym.tda

import topojax
import topojax_gym_bridge as bridge
from topojax.stats import LaneRecorder, StatsRecorder
from topojax.tda import ExplorationTracker, VisitedComplex
from topojax.worlds.homology import betti_numbers

SMALL = {"size": 15, "seed": 1, "actions": "fourway"}
ROOM = """
@....#....
.#...2...a
.....#..G.
a.O..#....
"""


def twins(world_id="TopoGym/Grid2D-v0", **options):
    return bridge.make(world_id, **options), gymnasium.make(world_id, **options)


def roam(env, steps, seed=0):
    rng = np.random.default_rng(seed)
    env.reset(seed=seed)
    for _ in range(steps):
        if any(env.step(int(rng.integers(env.action_space.n)))[2:4]):
            env.reset()
    return env


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for key, value in theirs.items():
        assert ours[key] == (pytest.approx(value, abs=1e-6) if type(value) is float else value), key


@pytest.fixture(scope="module")
def recorders():
    ours, theirs = twins(**SMALL, max_steps=1300)
    options = {"record_steps": True, "track_curvature": True}
    pair = StatsRecorder(ours, **options), topogym.stats.StatsRecorder(theirs, **options)
    return [roam(recorder, 4000) for recorder in pair]


def test_a_recording_equals_topogyms(recorders, tmp_path):
    ours, theirs = recorders
    for mine, other in zip(ours.episodes, theirs.episodes, strict=True):
        assert_same(mine, other)
    assert ours.steps == theirs.steps
    assert_same(ours.summary(), theirs.summary())
    assert ours.run_key() == theirs.run_key()
    for step in 0, 77, 10**6:
        assert ours.coverage_at(step) == theirs.coverage_at(step)
    for threshold in -9, -0.1, 0.1:
        assert ours.curvature_coverage(threshold) == theirs.curvature_coverage(threshold)
    assert_same(ours.metrics().to_dict(), theirs.metrics().to_dict())
    assert ours.metrics().planning_efficiency
    saved = json.loads(ours.save(tmp_path / "run.json").read_text())
    assert (saved["format_version"], saved["steps"]) == (1, ours.steps)
    assert len(saved["episodes"]) == saved["metrics"]["episodes"] == len(ours.episodes) + 1


def test_steps_to_holes_equal_topogyms():
    ours, theirs = twins(**SMALL, max_steps=230)
    ours = roam(StatsRecorder(ours, track_holes=True), 300).metrics()
    theirs = roam(topogym.stats.StatsRecorder(theirs, track_holes=True), 300).metrics()
    assert ours.steps_to_h0_holes == theirs.steps_to_h0_holes
    assert ours.steps_to_h1_holes == theirs.steps_to_h1_holes != {}


def test_reading_or_a_refused_reset_changes_no_recorder(recorders):
    ours = recorders[0]
    episodes, metrics = copy.deepcopy(ours.episodes), ours.metrics()
    with pytest.raises((ValueError, RuntimeError), match="teleport"):
        ours.reset(options={"teleport": (0, 0)})
    assert (ours.metrics(), ours.episodes) == (metrics, episodes)


@pytest.mark.parametrize("source", ["visited", "observed"])
def test_from_env_equals_topogyms(recorders, source):
    expected = topogym.tda.VisitedComplex.from_env(recorders[1], source=source)
    for env in recorders[0], recorders[0].unwrapped:
        found = VisitedComplex.from_env(env, source=source)
        assert (set(found.points), found.betti()) == (set(expected.points), expected.betti())


@pytest.mark.parametrize(
    "options",
    [
        {**SMALL, "base": "klein", "max_steps": 900, "goal": False},
        {"world_id": "TopoGym/EnvironmentalIceShip-v0", "season": "summer", "max_steps": 900},
    ],
)
def test_a_tracker_equals_topogyms(options):
    ours, theirs = twins(**options)
    ours, theirs = (
        roam(ExplorationTracker(ours), 500),
        roam(topogym.tda.ExplorationTracker(theirs), 500),
    )
    assert (ours.visit_step, ours.observed_step) == (theirs.visit_step, theirs.observed_step)
    for which in "visited", "observed":
        assert ours.betti_curve(which, every=7) == theirs.betti_curve(which, every=7)
    assert set(ours.summary()) == {*theirs.summary(), "betti_z2_free"}


@pytest.mark.parametrize("base", ["square", "rp2"])
def test_a_lifetime_tracker_recovers_the_free_cells_across_episodes(base):
    world = topojax.World.from_text(ROOM.replace("G", "."), base)
    env = bridge.make(world, actions="fourway", view_radius=1, max_steps=60)
    tracker = roam(ExplorationTracker(env, lifetime=True), 2500)
    for which, found in ("visited", tracker.visit_step), ("observed", tracker.observed_step):
        times = np.full(world.surface.shape, np.inf)
        for (x, y), step in found.items():
            times[y, x] = step
        assert np.array_equal(np.isfinite(times), world.free)
        curve = tracker.betti_curve(which)
        assert curve == [
            (t, betti_numbers(world.surface, times <= t)) for t in sorted({*found.values()})
        ]
        summary, target = tracker.summary(which), world.certificate["betti_z2_free"]
        assert summary["recovery"]["betti_z2"] == next(t for t, b in curve if list(b) == target)
        assert [summary["essential_bars"].get(dim, 0) for dim in range(3)] == target
        assert (summary["steps"], summary["coverage"], summary["observed_frac"]) == (2500, 1, 1)


def test_a_loop_round_floor_lives_until_the_floor_is_walked():
    env = bridge.make(topojax.World.from_text("@..\n...\n..."), actions="fourway", max_steps=99)
    tracker = ExplorationTracker(env)
    with pytest.raises(gymnasium.error.ResetNeeded):
        tracker.summary()
    tracker.reset(seed=0)
    for move in "RRDDLLUR":
        tracker.step("UDLR".index(move))
    assert tracker.discovery_diagram("visited") == {0: [(0, math.inf)], 1: [(7, 8)]}
    tracker.reset()
    assert tracker.visit_step == {(0, 0): 0}
    with pytest.raises(ValueError, match="did you mean 'visited'"):
        tracker.betti_curve("visits")


@pytest.mark.parametrize("wrapper", [ExplorationTracker, StatsRecorder])
def test_wrappers_refuse_other_environments(wrapper):
    with pytest.raises(ValueError, match="gridworld"):
        wrapper(gymnasium.make("CartPole-v1"))


def rollout(recorder, params, actions):
    keys = jax.random.split(jax.random.key(0), actions.shape[1])

    def advance(state, actions):
        state, ts = jax.vmap(recorder.step, (0, 0, 0, None))(keys, state, actions, params)
        return state, ts.info["trace"]

    state, _ = jax.vmap(recorder.reset, (0, None))(keys, params)
    return jax.lax.scan(advance, state, actions)[1]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROOM, {"max_steps": 150}),
        pytest.param(
            ROOM,
            {"max_steps": 150, "obs_mode": "global", "reward_mode": "coverage"},
            marks=pytest.mark.slow,
        ),
        ("TopoJAX/Nested2-50-v0", {"max_steps": 300}),
    ],
    ids=["room", "global", "nested"],
)
def test_lanes_give_the_bridges_rows(source, options):
    bank = topojax.build_bank(topojax.World.from_text(ROOM, "mobius") if source == ROOM else source)
    options = {"actions": "fourway", **options}
    env, params = topojax.make(bank, **options)
    single = StatsRecorder(bridge.make(bank.world(0), **options))
    actions = np.random.default_rng(0).integers(4, size=(700, 2))
    route = np.diff(single.unwrapped.shortest_path(), axis=0).tolist() if source != ROOM else []
    actions[: len(route), 1] = [[[0, -1], [0, 1], [-1, 0], [1, 0]].index(move) for move in route]
    single.reset(seed=0)
    for action in actions[:, 1].tolist():
        if any(single.step(action)[2:4]):
            single.reset()

    recorder = LaneRecorder(env)
    trace = jax.jit(rollout, static_argnums=0)(recorder, params, actions)
    rows = recorder.rows(trace, params, bank)
    ours = [row for row in rows if row["lane"] == 1]
    assert any(row["goal_reached"] for row in ours)
    for row, expected in zip(ours, single.episodes, strict=True):
        assert_same(row, {"lane": 1, "world": 0, **expected})
    assert pandas.DataFrame(rows).groupby("lane")["length"].sum().max() <= 700
    later = recorder.rows(jax.tree.map(lambda leaf: leaf[1:, 1], trace), params, bank)
    assert [row["length"] for row in later] == [row["length"] for row in ours[1:]]


def test_a_lane_that_has_ended_has_one_row():
    bank = topojax.build_bank(topojax.World.from_text("@..\n...\n..G"))
    env, params = topojax.make(bank, actions="fourway", autoreset=False)
    recorder = LaneRecorder(env)
    trace = jax.jit(rollout, static_argnums=0)(recorder, params, np.tile([[1], [3]], (5, 1)))
    (row,) = recorder.rows(trace, params, bank)
    assert (row["length"], row["return"], row["coverage_milestones"]) == (4, 1, {0.5: 4})
    with pytest.raises(ValueError, match="bank must be"):
        recorder.rows(trace, params, topojax.build_bank(topojax.World.from_text(ROOM)))
    with pytest.raises(ValueError, match="stacked"):
        recorder.rows({"trace": trace}, params, bank)

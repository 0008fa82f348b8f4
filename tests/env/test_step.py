import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.env.lanes import reset, roll
from topojax import FORWARD, TURN_LEFT, TURN_RIGHT, Env, World
from topojax.env.options import OBS_MODES

CORRIDOR = "G....\n.....\n.....\n@...."  # the goal is three steps ahead
OPEN = "....\n.@..\n....\n....\n...."
KEY = np.array([0, 7], np.uint32)
SMALL = {"n_holes": 1, "n_decoys": 0, "door_kind": "open"}
restart, step = (jax.jit(method, static_argnums=0) for method in (Env.restart, Env.step))


def make(text=CORRIDOR, base="square", **options):
    return topojax.make(World.from_text(text, base), **options)


def same(a, b):
    return jax.tree.all(jax.tree.map(np.array_equal, a, b))


def test_the_goal_on_the_last_allowed_step_only_terminates_and_elsewhere_time_only_truncates():
    env, params = make(max_steps=3)
    _, _, won = roll(env, params, [FORWARD] * 3)
    _, _, lost = roll(env, params, [FORWARD, FORWARD, TURN_LEFT])
    assert won.terminated.tolist() == [False, False, True] and not won.truncated.any()
    assert lost.truncated.tolist() == [False, False, True] and not lost.terminated.any()
    assert won.reward.tolist() == [0, 0, 1] and won.info["episode_return"][-1] == 1


@pytest.mark.portable
def test_at_an_auto_reset_final_obs_is_the_last_view_and_obs_the_next_first():
    env, params = make(max_steps=3)
    last, _, steps = roll(env, params, [FORWARD] * 3)
    assert steps.final_obs[-1][3, 3] == 4  # standing on the goal
    assert same(steps.obs[-1], reset(env, params, heading=last.heading)[1].obs)
    assert same(steps.obs[:-1], steps.final_obs[:-1])
    assert steps.info["steps"][-1] == 3 and last.steps == 0 and last.position.tolist() == [0, 3]


def test_auto_resets_vary_headings_and_worlds_evenly():
    bank = topojax.build_bank("TopoJAX/Grid2D-v0", range(5), size=12, **SMALL)
    _, states, _ = roll(*topojax.make(bank, max_steps=1), [TURN_LEFT] * 4000)
    pairs = np.bincount(np.asarray(4 * states.world + states.heading), minlength=20)
    assert np.abs(pairs - 200).max() < 60  # four standard deviations
    _, states, _ = roll(*topojax.make(bank, max_steps=1, next_world="same"), [0] * 50, world=3)
    assert set(states.world.tolist()) == {3} and len(set(states.heading.tolist())) == 4


def test_without_auto_reset_an_ended_lane_stays_and_pays_nothing():
    env, params = make(autoreset=False, track="episode")
    _, states, steps = roll(env, params, [FORWARD] * 3 + [TURN_RIGHT, FORWARD, FORWARD])
    assert steps.reward.tolist() == [0, 0, 1, 0, 0, 0] and steps.terminated[2:].all()
    for later in jax.tree.leaves((states, steps.obs, steps.info)):
        assert (later[2:] == later[2]).all()


def test_crossing_a_flipped_seam_swaps_left_and_right():
    env, params = make(OPEN, "mobius", max_steps=99)
    _, states, _ = roll(env, params, [FORWARD] * 3 + [TURN_LEFT], heading=1)
    assert states.position[2].tolist() == [0, 3] and states.mirrored[2]
    assert states.heading[3] == 2  # a left turn from facing right now faces down


@pytest.mark.parametrize("obs_mode", OBS_MODES)
def test_a_world_plays_the_same_alone_and_beside_a_larger_one(obs_mode):
    small = World.from_text(CORRIDOR, "cylinder")
    large = topojax.build_bank("TopoJAX/Grid2D-v0", size=(21, 17), base="rp2", **SMALL).world(0)
    actions = np.random.default_rng(0).integers(3, size=200)
    options = {"obs_mode": obs_mode, "next_world": "same", "track": "episode"}
    alone = roll(*topojax.make(small, **options), actions, world=0)[2]
    beside = roll(*topojax.make(topojax.build_bank([large, small]), **options), actions, world=1)[2]
    if obs_mode == "global":
        assert (beside.obs[:, 0, 4:] == 5).all() and (beside.obs[:, 0, :, 5:] == 5).all()
        beside = beside._replace(
            obs=beside.obs[..., :4, :5], final_obs=beside.final_obs[..., :4, :5]
        )
    assert same(alone, beside) and alone.done.any()


def test_the_outside_is_code_5_and_not_a_wall():
    view = reset(*make())[1].obs
    assert view[3, 2] == view[4, 3] == 5 and not (view == 1).any()


@pytest.mark.parametrize("obs_mode", OBS_MODES)
@pytest.mark.parametrize("view_radius", [1, 3, 5])
def test_observations_lie_in_the_declared_space(obs_mode, view_radius):
    env, params = topojax.make(
        "TopoJAX/Grid2D-v0", size=(9, 14), base="klein", n_holes=0, n_decoys=0, door_kind="open",
        obs_mode=obs_mode, view_radius=view_radius,
    )  # fmt: skip
    obs = roll(env, params, np.random.default_rng(0).integers(3, size=100))[2].obs
    inside = jax.tree.map(
        lambda spec, seen: all(map(spec.contains, seen)), env.observation_spec, obs
    )
    assert jax.tree.all(inside)
    side = 2 * view_radius + 1
    shapes = {"local": (side, side), "dict": (side, side), "vector": (18,), "global": (2, 14, 9)}
    shapes["rgb"] = (8 * side, 8 * side, 3)
    assert jax.tree.leaves(obs)[0].shape[1:] == shapes[obs_mode]


@pytest.fixture(scope="module")
def everything():
    names = ["EnvironmentalIceShip", "SpaceWarp", "ClownChase", "DontFall", "Grid2D"]
    return topojax.build_bank([f"TopoJAX/{name}-v0" for name in names])


@pytest.mark.parametrize(
    "options",
    [
        {"obs_mode": "dict", "reward_mode": "goal", "p_slip": 0.3, "track_betti": True},
        {
            "obs_mode": "global",
            "reward_mode": "deceptive",
            "actions": "fourway",
            "autoreset": False,
        },
    ],
)
def test_x64_and_strict_promotion_change_neither_results_nor_dtypes(everything, options):
    def run(dtype, key):
        env, params = topojax.make(everything, max_steps=25, **options)
        actions = np.random.default_rng(0).integers(3, size=(60, 5)).astype(dtype)

        def lane(world, actions):
            state, _ = env.reset(key, params, world=world)
            state, _ = env.restart(key, state, params, start=state.position)
            return jax.lax.scan(lambda s, a: env.step(key, s, a, params), state, actions)

        return jax.device_get(jax.jit(jax.vmap(lane, (0, 1)))(np.arange(5, dtype=dtype), actions))

    plain = run(np.uint8, KEY)
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        strict = run(np.int64, jax.random.wrap_key_data(KEY))
    assert same(plain, strict)
    assert jax.tree.map(np.result_type, plain) == jax.tree.map(np.result_type, strict)


def test_actions_of_any_integer_type_and_keys_of_any_kind_work():
    env, params = make(p_slip=1e-9)
    state, _ = reset(env, params)
    expected = env.step(KEY, state, 2, params)
    assert expected[0].position.tolist() == [0, 2]
    for action in 2, FORWARD, np.int8(2), np.uint8(2), np.int64(2):
        assert same(step(env, KEY, state, action, params), expected)
    assert same(step(env, jax.random.key(0, impl="rbg"), state, 2, params), expected)


def test_the_states_of_reset_step_and_restart_share_one_trace(everything):
    env, params = topojax.make(everything, p_slip=0.1, track="lifetime", track_betti=True)
    first = jax.eval_shape(env.reset, KEY, params)
    action = np.int32(0)
    for later in (
        jax.eval_shape(env.step, KEY, first[0], action, params),
        jax.eval_shape(env.restart, KEY, first[0], params),
    ):
        assert later == first
    assert not any(leaf.weak_type for leaf in jax.tree.leaves(first))


def test_new_banks_of_the_same_shapes_and_new_values_do_not_recompile():
    traces = []

    def step(env, state, params):
        traces.append(env)
        return env.step(KEY, state, 2, params)

    step = jax.jit(step, static_argnums=0)
    for k, name in enumerate(["Decoys4-50", "Maze-50", "TopKlein-50"], 1):
        bank = topojax.build_bank(f"TopoJAX/{name}-v0", [k, 9])
        env, params = topojax.make(bank, p_slip=k / 10, max_steps=k)
        step.eval_shape(env, reset.eval_shape(env, params)[0], params)
    assert len(traces) == 1


def test_no_part_of_a_bank_is_baked_into_the_program():
    def program(count):
        bank = topojax.build_bank(World.from_text(CORRIDOR), range(count))
        env, params = topojax.make(bank, next_world="sample")
        state = jax.eval_shape(env.reset, KEY, params)[0]
        return len(jax.jit(env.step).lower(KEY, state, np.int32(0), params).as_text())

    assert program(4096) < 1.05 * program(2) < 1.5 * program(1)


@pytest.mark.parametrize("action", [np.int32(-1), np.int32(3), np.uint8(255), np.uint32(2**31 + 2)])
def test_a_traced_bad_action_moves_only_the_clock(action):
    env, params = make()
    state, first = reset(env, params)
    after, ts = step(env, KEY, state, action, params)
    assert ts.info["invalid_input"] and not first.info["invalid_input"]
    assert same(after, state._replace(steps=1))


@pytest.mark.parametrize("action", [-1, 3, 1.9, "2", True, np.array([1, 2]), jnp.float32])
def test_a_concrete_bad_action_raises(action):
    env, params = make()
    with pytest.raises(ValueError, match="action must be an integer from 0 to 2"):
        env.step(KEY, reset(env, params)[0], action, params)


def test_restart_teleports_and_keeps_lifetime_visits_while_reset_forgets_them():
    env, params = make(track="lifetime")
    state, _, _ = roll(env, params, [FORWARD] * 2)
    state, ts = jax.jit(env.restart)(KEY, state, params, start=(4, 0), heading=2)
    assert (state.position.tolist(), state.heading, state.steps) == ([4, 0], 2, 0)
    visited = jax.jit(env.visited)(state, params)
    assert np.argwhere(visited).tolist() == [[0, 4], [1, 0], [2, 0], [3, 0]]
    assert (ts.info["coverage"], ts.info["lifetime_coverage"]) == (
        np.float32(0.05),
        np.float32(0.2),
    )
    assert reset(env, params)[1].info["lifetime_coverage"] == np.float32(0.05)


@pytest.mark.parametrize(("next_world", "cells"), [("same", 4), ("sample", 1)])
def test_only_a_sampled_auto_reset_clears_lifetime_visits(next_world, cells):
    env, params = make(track="lifetime", next_world=next_world)
    state, _, steps = roll(env, params, [FORWARD] * 3)
    assert steps.info["lifetime_coverage"][-1] == np.float32(0.2)
    assert np.sum(jax.jit(env.visited)(state, params)) == cells


@pytest.mark.parametrize("start", [(1, 1), (3, 0), (-1, 0), (0, 3), (4096, 0)])
def test_a_bad_start_raises_or_when_traced_changes_nothing(start):
    env, params = make("G..\n.#.\n@..", track="episode")
    state, _, _ = roll(env, params, [FORWARD])
    with pytest.raises(ValueError, match="start"):
        env.restart(KEY, state, params, start=start)
    after, ts = restart(env, KEY, state, params, start=np.array(start))
    assert ts.info["invalid_input"] and same(after, state)


def test_a_bad_world_raises_or_when_traced_is_flagged():
    env, params = make()
    with pytest.raises(ValueError, match="world must be an integer from 0 to 0, got 1"):
        env.reset(KEY, params, world=1)
    assert reset(env, params, world=1)[1].info["invalid_input"]


def test_slip_replaces_actions_at_the_given_rate():
    env, params = make(OPEN, "torus", p_slip=0.3, max_steps=10**6)
    _, states, _ = roll(env, params, [FORWARD] * 6000)
    turns = np.bincount(np.diff(states.heading) % 4, minlength=4) / 6000
    assert np.allclose(turns, [0.8, 0.1, 0, 0.1], atol=0.02)


@pytest.mark.parametrize(("season", "winters"), [("summer", 0), (None, 0.5), ("winter", 1)])
def test_seasons_are_drawn_or_fixed(season, winters):
    env, params = topojax.make(
        "TopoJAX/EnvironmentalIceShip-v0", season=season, max_steps=1, obs_mode="vector"
    )
    water = roll(env, params, [0] * 1000)[2].obs[:, 2 + 4]
    assert np.mean(water == 0.5) == pytest.approx(winters, abs=0.06 * (season is None))


@pytest.mark.portable
def test_the_clowns_pay_two_in_a_lifetime():
    env, params = topojax.make("TopoJAX/ClownChase-v0")
    steps = roll(env, params, [TURN_LEFT] * 8000)[2]
    *whole, last = steps.reward[steps.reward > 0]
    assert whole == 2000 * [np.float32(0.001)]
    assert last == np.float32(1.0925288451701931e-13)  # what topogym's float budget leaves


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"view_radius": 2}, "view_radius"),
        ({"p_slip": 0.5}, "slip"),
        ({"goal": False}, "goal"),
        ({"text": "G1.\n...\n@.."}, "mechanics"),
    ],
)
def test_an_env_refuses_params_that_it_cannot_serve(options, cause):
    with pytest.raises(ValueError, match=f"cannot serve.*{cause}"):
        jax.jit(make()[0].reset)(KEY, make(**options)[1])


def test_a_bank_without_mechanics_keeps_seven_numbers_a_lane():
    assert [leaf.shape for leaf in jax.tree.leaves(reset(*make())[0])] == [()] * 7


def test_more_than_32_bump_doors_open_one_by_one():
    env, params = make("1" * 39 + "2\n" + "." * 39 + "@\nG" + "." * 39)
    _, states, steps = roll(env, params, [FORWARD] * 3)
    assert steps.obs[:2, 2, 2:4].tolist() == [[1, 1], [1, 3]]
    assert states.position[:, 1].tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("TopoJAX/Decoy4-50-v0", {}, "did you mean 'TopoJAX/Decoys4-50-v0'"),
        ("TopoJAX/Retna-v0", {}, "did you mean 'TopoJAX/Retina-v0'"),
        (None, {"obs_mod": "local"}, "did you mean 'obs_mode'"),
        (None, {"reward_mode": "spars"}, "did you mean 'sparse'"),
        (None, {"size": 2}, "size must be an integer from 3"),
        (None, {"p_slip": 2}, "p_slip must be a number from 0 to 1, got 2"),
        (None, {"p_slip": float("nan")}, "p_slip"),
        (None, {"seed": -1}, "seed must be an integer of at least 0, got -1"),
        (None, {"max_steps": 0}, "max_steps"),
        (None, {"goal": "no"}, "goal must be True or False"),
        (None, {"obs_mode": "canonical"}, "image-and-language"),
        (None, {"theme": "hd"}, "image-and-language"),
    ],
)
def test_bad_options_get_one_clear_error(source, options, message):
    with pytest.raises(ValueError, match=message):
        topojax.make(source or "TopoJAX/Grid2D-v0", **options)


def test_generator_fields_with_a_bank_raise():
    with pytest.raises(ValueError, match="pass size to build_bank"):
        topojax.make(topojax.build_bank(World.from_text(CORRIDOR)), size=20)

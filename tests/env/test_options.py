"""The options by which users bend a gridworld, and the faults that must stay ruled out."""

import re
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from tests.core.test_wrappers import LEFT, RIGHT, corridor, walk
from topojax import World
from topojax.env.options import OPTION_NAMES
from topojax.io import memory
from topojax.worlds.registry import NAMES, entry

KEY = jax.random.key(0)
ONE_OF_EACH_FAMILY = {entry(name).family: name for name in reversed(NAMES)}
QUICK = "Maze-50", "TopRP2-50", "SpaceWarp", "DontFall", "ClownChase", "EnvironmentalIceShip"


def lanes(count):
    return jax.random.split(KEY, count)


@pytest.mark.parametrize("name", OPTION_NAMES)
def test_every_option_refuses_nonsense_by_its_name(name):
    with pytest.raises(ValueError, match=name):
        topojax.make(World.from_text("@..\n...\n..G"), **{name: "nonsense"})


def test_the_guide_lists_every_option():
    guide = (Path(__file__).parents[2] / "docs" / "gridworld.md").read_text()
    first_cells = "".join(re.findall(r"^\| (.*?) \|", guide, re.M))
    assert [name for name in OPTION_NAMES if f"`{name}`" not in first_cells] == []


def test_reward_fn_sees_both_states_and_replaces_the_reward_and_the_return():
    def progress(before, action, after, reward, params):
        return 10 * reward + (after.position[0] - before.position[0])

    ts = walk(*corridor(reward_fn=progress), [RIGHT, LEFT, LEFT, *[RIGHT] * 4])
    assert ts.reward.tolist() == [1, -1, 0, 1, 1, 1, 11] and ts.info["episode_return"][-1] == 14


def test_observation_fn_sets_both_observations_and_the_spec_follows():
    env, params = corridor(observation_fn=lambda state, obs, _: {"own": obs, "t": state.steps})
    ts = walk(env, params, [RIGHT] * 4)
    assert (ts.obs["t"].tolist(), ts.final_obs["t"].tolist()) == ([1, 2, 3, 0], [1, 2, 3, 4])
    assert env.observation_spec["own"] == corridor()[0].observation_spec
    assert env.observation_spec["t"].contains(np.int32(10**6))


def test_random_starts_cover_the_cells_that_lead_to_the_goal_at_every_reset():
    env, params = topojax.make(World.from_text("@.#.\n.G#.\n!.#."), start="random", max_steps=1)
    state, _ = jax.vmap(env.reset, (0, None))(lanes(200), params)
    later, _ = jax.vmap(env.step, (0, 0, None, None))(lanes(200), state, 0, params)
    for each in state, later:
        assert set(map(tuple, each.position.tolist())) == {(0, 0), (1, 0), (0, 1), (1, 2)}
    assert (state.position != later.position).any()


def test_start_fn_holds_for_auto_resets_and_a_wall_is_flagged():
    ts = walk(*corridor(start_fn=lambda key, world, params: (3, 1)), [RIGHT] * 4)
    assert ts.terminated.tolist() == [False, True] * 2 and not ts.info["invalid_input"].any()
    env, params = corridor(start_fn=lambda key, world, params: jnp.array([0, 0]))
    assert jax.jit(env.reset)(KEY, params)[1].info["invalid_input"]


def test_world_weights_hold_at_reset_and_auto_reset_and_change_inside_jit():
    bank = topojax.build_bank("TopoJAX/Maze-50-v0", range(3), size=7)
    env, params = topojax.make(bank, world_weights=[1, 0, 3], max_steps=1)

    @jax.jit
    def worlds(weights):
        state, _ = jax.vmap(env.reset, (0, None))(lanes(4000), params)
        changed = params.replace(world_weights=weights)
        later, _ = jax.vmap(env.step, (0, 0, None, None))(lanes(4000), state, 0, changed)
        return state.world, later.world

    first, second = (np.bincount(w, minlength=3) / 4000 for w in worlds(np.float32([0, 1, 1])))
    np.testing.assert_allclose([first, second], [[0.25, 0, 0.75], [0, 0.5, 0.5]], atol=0.025)
    assert first[1] == second[0] == 0


def test_final_state_is_the_one_before_the_auto_reset():
    ts = walk(*corridor(final_state=True), [RIGHT] * 5)
    assert ts.info["final_state"].position[:, 0].tolist() == [2, 3, 4, 5, 2]


class TestRgb(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_each_code_of_the_view_is_one_tile_of_pixels(self):
        world = World.from_text("O.#.\n.@/!\n..G.")
        env, params = topojax.make(world, obs_mode="rgb", tile=4)
        plain, own = topojax.make(world)
        pixels, codes = self.variant(env.reset)(KEY, params)[1].obs, plain.reset(KEY, own)[1].obs
        assert env.observation_spec.contains(pixels) and env.observation_spec.magnitudes
        tiles = np.reshape(pixels, (7, 4, 7, 4, 3)).swapaxes(1, 2).reshape(49, -1)
        codes = np.array(codes).ravel()
        codes[24] = 7  # the agent
        same = (tiles[:, None] == tiles[None]).all(axis=2)
        np.testing.assert_array_equal(same, codes[:, None] == codes[None])


def follow_the_routes(bank, **options):
    """For each world, from its start and three other cells: the distance, and the steps taken."""
    env, params = topojax.make(
        bank, privileged=True, max_steps=10**6, autoreset=False, start="random", **options
    )

    def lane(key, world, start):
        state, ts = env.reset(key, params, world=world)
        home = env.restart(key, state, params, start=start, heading=0)[0]
        state = jax.tree.map(lambda a, b: jnp.where(start[0] >= 0, a, b), home, state)
        distance = env.distance_to_goal(state, params)

        def step(carry):
            return env.step(key, carry[0], env.optimal_action(carry[0], params), params)

        _, ts = jax.lax.while_loop(
            lambda c: ~c[1].done & (c[0].steps <= distance), step, (state, ts)
        )
        return distance, jnp.where(ts.info["goal_reached"], ts.info["steps"], -2)

    starts = np.int32([[world.start, *[(-1, -1)] * 3] for world in bank.worlds]).reshape(-1, 2)
    worlds = np.arange(len(bank), dtype=np.int32).repeat(4)
    return np.reshape(jax.jit(jax.vmap(lane))(lanes(len(worlds)), worlds, starts), (2, -1, 4))


@pytest.mark.parametrize(
    "names",
    [QUICK, pytest.param(ONE_OF_EACH_FAMILY.values(), marks=pytest.mark.slow)],
    ids=["some families", "all families"],
)
@pytest.mark.parametrize("actions", ["egocentric", "fourway"])
def test_the_optimal_actions_reach_the_goal_in_exactly_the_distance(names, actions):
    bank = topojax.build_bank([f"TopoJAX/{name}-v0" for name in names])
    distances, steps = follow_the_routes(bank, actions=actions)
    np.testing.assert_array_equal(steps, distances)
    if actions == "egocentric":
        shortest = [bank.topology(k)["shortest_actions"] for k in range(len(bank))]
        assert distances[:, 0].tolist() == shortest


@pytest.mark.parametrize("season", ["summer", "winter"])
def test_routes_keep_off_whatever_can_be_ice_and_so_hold_in_either_season(season):
    bank = topojax.build_bank("TopoJAX/EnvironmentalIceShip-v0", range(3))
    np.testing.assert_array_equal(*follow_the_routes(bank, season=season))


def test_a_route_counts_a_bump_door_as_untouched_and_there_may_be_no_route():
    world = World.from_text("#####\n#@3G#\n#####")
    env, params = topojax.make(world, actions="fourway", privileged=True)
    (state, _), distances = env.reset(KEY, params), []
    for _ in range(5):
        distances.append(int(env.distance_to_goal(state, params)))
        state, ts = env.step(KEY, state, env.optimal_action(state, params), params)
    assert distances == [5, 5, 5, 5, 1] and ts.terminated
    env, params = topojax.make(World.from_text("@#.\n.#.\n.#G"), privileged=True)
    assert env.distance_to_goal(env.reset(KEY, params)[0], params) == -1


def test_no_two_of_a_million_lanes_share_their_next_episodes():
    bank = topojax.build_bank("TopoJAX/Maze-50-v0", range(256), size=7)
    env, params = topojax.make(bank, max_steps=1)

    def lane(key):
        def step(state, _):
            state, _ = env.step(key, state, 0, params)
            return state, state.world.astype(jnp.uint8)

        return jax.lax.scan(step, env.reset(key, params)[0], length=8)[1]

    futures = np.ascontiguousarray(jax.jit(jax.vmap(lane))(lanes(2**20))).view(np.uint64)
    assert len(np.unique(futures)) == 2**20


def test_a_return_of_five_million_small_rewards_does_not_drift():
    env, params = corridor(max_steps=10**7, reward_fn=lambda *_: 0.001)

    def step(_, state):
        return env.step(KEY, state, LEFT, params)[0]

    state = jax.jit(lambda: jax.lax.fori_loop(0, 5 * 10**6, step, env.reset(KEY, params)[0]))()
    assert env.step(KEY, state, LEFT, params)[1].info["episode_return"] == pytest.approx(
        5000.001, rel=2e-7
    )


def test_a_concrete_state_of_another_bank_is_refused():
    (env, params), (_, other) = (topojax.make("TopoJAX/Maze-50-v0", seed=k, size=7) for k in (0, 1))
    with pytest.raises(ValueError, match="another bank"):
        env.step(KEY, env.reset(KEY, params)[0], 0, other)


def test_views_that_would_not_fit_in_memory_are_refused_by_the_options_name(monkeypatch):
    bank = topojax.build_bank("TopoJAX/Maze-50-v0", range(16))
    monkeypatch.setattr(memory, "available_memory", lambda: 2**26)
    with pytest.raises(MemoryError, match="GiB is available; use a smaller view_radius"):
        topojax.make(bank, view_radius=15)

"""The bridge plays users' own environments and families, and wrapped ones."""

import contextlib
import dataclasses
from unittest import mock

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same
from topojax import ArraySpec, TimeStep
from topojax.worlds import registry as families
from topojax.wrappers import CountBonus, FrameStack

CORRIDOR = topojax.World.from_text("#####\n#@.G#\n#####")


@dataclasses.dataclass(frozen=True)
class Climb(topojax.Environment):
    """Climb from a random rung to `params["top"]`. It has no `info` and no picture."""

    observation_spec = ArraySpec((1,), "float32", 0, 9)
    action_spec = ArraySpec((), "int32", 0, 1)

    def reset(self, key, params):
        rung = jax.random.randint(key, (), 0, 2)
        return rung, TimeStep.of(jnp.float32(rung)[None])

    def step(self, key, state, action, params):
        rung = state + action
        done = rung >= params["top"]
        return rung, TimeStep.of(jnp.float32(rung)[None], done * params["prize"], done)


def climb(top=3):
    return Climb(), {"top": jnp.int32(top), "prize": jnp.float32(2.5)}


def empty_hall(draft):
    draft.place_start()
    draft.place_goal()


@pytest.fixture
def registries():
    tables = gymnasium.registry, topojax.registry._FACTORIES, families._ENTRIES, families._IDS
    with contextlib.ExitStack() as stack:
        for table in tables:
            stack.enter_context(mock.patch.dict(table))
        yield


def test_ones_own_environment_is_a_gymnasium_environment():
    env = bridge.make(*climb(top=4))
    check_env(env, skip_render_check=True)
    obs, info = env.reset(seed=1)
    steps = [env.step(1) for _ in range(4 - int(obs[0]))]
    assert info == {} and steps[-1][1:] == (2.5, True, False, {}) and not steps[-2][2]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_its_lanes_equal_single_environments(mode):
    env, params = climb()
    ours = bridge.make_vec(env, 3, params=params, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda: bridge.make(env, params)] * 3, autoreset_mode=mode)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    total = 0
    for actions in np.random.default_rng(0).integers(2, size=(30, 3)):
        found, expected = ours.step(actions), theirs.step(actions)
        assert_same(found[:4], expected[:4])
        assert found[4].keys() == expected[4].keys()
        total += found[1].sum()
    assert total >= 5 * 2.5


def test_a_registered_id_works_in_gymnasium_with_its_options(registries):
    topojax.register("Mine/Climb-v0", climb)
    env, envs = (
        gymnasium.make("Mine/Climb-v0", top=1),
        gymnasium.make_vec("Mine/Climb-v0", 3, top=1),
    )
    env.reset(seed=0), envs.reset(seed=0)
    assert env.step(1)[1] == 2.5 and envs.step([1, 1, 1])[1].tolist() == [2.5] * 3


@pytest.mark.parametrize("family_id", ["Mine/Hall-v0", "Hall", "Mine/Retina-v0"])
def test_a_family_that_is_registered_after_the_import_works_in_gymnasium(family_id, registries):
    topojax.register_family(family_id, empty_hall, (1, 0, 0), size=5)
    layout = gymnasium.make(family_id, base="square", seed=2).unwrapped.layout
    assert (layout.metadata.id, layout.metadata.layout_seed) == (family_id, 2)
    assert len(layout.free_cells) == 25 and layout.features == []


def test_a_family_and_an_environment_cannot_share_an_id(registries):
    topojax.register("Mine/Climb-v0", climb)
    topojax.register_family("Mine/Hall-v0", empty_hall)
    with pytest.raises(ValueError, match="is taken"):
        topojax.register_family("Mine/Climb-v0", empty_hall)
    with pytest.raises(ValueError, match="is taken"):
        topojax.register("Mine/Hall-v0", climb)
    assert (
        gymnasium.make("Mine/Climb-v0").action_space.n == 2 and "Mine/Climb-v0" not in families.IDS
    )


def test_wrappers_shape_the_observations_and_rewards():
    inner, params = topojax.make(CORRIDOR, actions="fourway", track="episode")
    env = bridge.make(FrameStack(CountBonus(inner, 0.5), 2), params, render_mode="ansi")
    env.reset(seed=0)
    first, last = env.step(topojax.MOVE_RIGHT), env.step(topojax.MOVE_RIGHT)
    assert last[0] in env.observation_space and last[0][:, 0].tolist() == [2, 3]
    assert (first[1:3], last[1:3]) == ((0.5, False), (1.5, True))
    assert env.render() == "#####\n#··@#\n#####"


class Misplacing(topojax.Mechanic):
    """Its second step sends the agent into a wall."""

    may_teleport = True

    def step(self, lane, move):
        return topojax.Effect(position=jnp.array([0, 0]), teleport=lane.state.steps == 2)


@pytest.mark.parametrize("pure", [False, True])
def test_a_mechanics_bad_value_shows_as_invalid_input(pure):
    options = {"actions": "fourway", "mechanics": [Misplacing()]}
    source, options = (topojax.make(CORRIDOR, **options), {}) if pure else (CORRIDOR, options)
    env, envs = bridge.make(source, **options), bridge.make_vec(source, 2, **options)
    assert not env.reset()[1]["invalid_input"] and not envs.reset()[1]["invalid_input"].any()
    for expected in False, True, False:
        assert env.step(0)[-1]["invalid_input"] is expected
        assert envs.step([0, 0])[-1]["invalid_input"].tolist() == [expected] * 2


def test_pixel_observations_are_those_of_the_pure_environment():
    options = {"actions": "fourway", "obs_mode": "rgb", "tile": 4, "view_radius": 1}
    pure, params = topojax.make(CORRIDOR, **options)
    expected = np.asarray(jax.jit(pure.reset)(jax.random.key(0), params)[1].obs)
    env, envs = bridge.make(CORRIDOR, **options), bridge.make_vec(CORRIDOR, 2, **options)
    assert env.observation_space == gymnasium.spaces.Box(0, 255, (12, 12, 3), np.uint8)
    assert_same(env.reset()[0], expected)
    assert_same(envs.reset()[0][1], expected)
    moved = env.step(topojax.MOVE_RIGHT)[0]
    assert_same(envs.step([topojax.MOVE_RIGHT] * 2)[0][0], moved)
    assert (moved != expected).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bridge.make(Climb()), r"pass \(env, params\)"),
        (lambda: bridge.make(*climb(), top=2), "already made"),
        (lambda: bridge.make_vec(climb(), 2, seeds=[1]), "no layout seeds"),
        (lambda: bridge.make(*climb(), render_mode="ansi"), "render_mode"),
    ],
)
def test_what_cannot_apply_to_it_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()

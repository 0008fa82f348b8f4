"""Every environment inside a `shard_map` that checks how values vary, as it does by default."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from topojax import levels
from topojax.tasks import TASK_IDS
from topojax.throughput.modes import MODES
from topojax.wrappers import AutoReset, EpisodeStatistics

LANES, SHARED = jax.sharding.PartitionSpec("lanes"), jax.sharding.PartitionSpec()
ROOM = "@..\n.#.\n..G"


class Clock(topojax.Environment):
    """A user's environment, whose first state is a constant."""

    observation_spec = topojax.ArraySpec((), np.float32, 0, 9)
    action_spec = topojax.ArraySpec((), np.int32, 0, 1)

    def reset(self, key, params):
        return jnp.float32(0), topojax.TimeStep.of(jnp.float32(0))

    def step(self, key, state, action, params):
        state += jax.random.uniform(key)
        return state, topojax.TimeStep.of(state, terminated=state > 2)


def made(source, wrap=lambda env: env, **options):
    env, params = topojax.make(source, **options)
    return wrap(env), params


QUICK = {
    "bank": lambda: made(topojax.World.from_text(ROOM), EpisodeStatistics, reward_mode="none"),
    "maze": lambda: made(levels.sampler("maze", size=7), start="random"),
    "own": lambda: (AutoReset(Clock()), None),
    "companion": lambda: made("TopoJAX/PointMass-v0"),
}
COMPANIONS = [name for name in TASK_IDS if "Robot" not in name]  # MJX needs check_vma=False
OTHERS = MODES | {name: lambda name=name: made(name) for name in COMPANIONS}


def sharded(function, *specs):
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("lanes",))
    return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=LANES))


def rollout_of(env):
    def lane(key, params):
        def step(carry, _):
            action = jnp.zeros(env.action_spec.shape, env.action_spec.dtype)
            return env.step(key, carry[0], action, params), None

        first = env.reset(key, params)
        return jax.lax.scan(step, first, length=3)[0]

    return jax.vmap(lane, (0, None))


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]
)
def test_a_scan_in_a_default_shard_map_carries_what_reset_returns(name):
    env, params = (QUICK | OTHERS)[name]()
    keys, rollout = jax.random.split(jax.random.key(0), 4), rollout_of(env)
    found = sharded(rollout, LANES, SHARED).eval_shape(keys, params)
    chex.assert_trees_all_equal_shapes_and_dtypes(found, jax.eval_shape(rollout, keys, params))
    if name == "bank":
        expected = jax.jit(rollout)(keys, params)
        chex.assert_trees_all_equal(sharded(rollout, LANES, SHARED)(keys, params), expected)


def test_a_scan_in_a_default_shard_map_carries_the_state_of_the_gymnax_adapter():
    env, params = topojax.to_gymnax(*made(topojax.World.from_text(ROOM)))

    def lane(key, params):
        def step(state, _):
            return env.step(key, state, topojax.TURN_LEFT, params)[1], None

        return jax.lax.scan(step, env.reset(key, params)[1], length=3)[0].time

    keys = jax.random.split(jax.random.key(0), 2)
    assert sharded(jax.vmap(lane, (0, None)), LANES, SHARED)(keys, params).tolist() == [3, 3]


def test_each_device_of_a_shard_map_edits_and_certifies_a_shared_level():
    def lane(key, level):
        edited = levels.mutate(key, level, keep_topology=True)
        return levels.certify(edited).betti_z2_free

    level = levels.from_world(topojax.World.from_text(ROOM))
    keys = jax.random.split(jax.random.key(0), 2)
    assert (
        sharded(jax.vmap(lane, (0, None)), LANES, SHARED)(keys, level).tolist() == [[1, 1, 0]] * 2
    )

"""What an accelerator would run, checked without one."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from topojax.agents.explorers import Frontier
from topojax.evaluation import world_run
from topojax.evaluation.protocols import compile_worlds
from topojax.evaluation.runner import Runner
from topojax.throughput import check
from topojax.throughput.modes import MODES, sample_world

# A host waits once to learn that a step has no lane that needs a recount, or a new level.
ASKS_ONCE = ("LoopBonus", "levels")


def waits(function, *arguments, platform):
    """The loops of data-dependent length that `function` always reaches; and all such loops."""
    module = jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,)).compiler_ir()
    functions = {each.sym_name.value: each.operation for each in module.body.operations}

    def inside(operation):
        return [op.operation for region in operation.regions for block in region for op in block]

    def count(operation):
        if operation.name == "func.call":
            return count(functions[operation.attributes["callee"].value])
        always, every = np.sum([(0, 0), *map(count, inside(operation))], axis=0)
        if operation.name == "stablehlo.while":
            test = [op.operation.name for op in operation.regions[0].blocks[0]]
            counted = test == ["stablehlo.constant", "stablehlo.compare", "stablehlo.return"]
            return (always, every) if counted else (1, every + 1)
        branches = operation.name == "stablehlo.case" and len(operation.regions) > 1
        return (0 if branches else always), every

    return tuple(map(int, count(functions["main"])))


def test_the_count_tells_a_fixed_loop_from_one_that_depends_on_the_data():
    def loops(x):
        x = jax.lax.fori_loop(0, 9, lambda _, x: x + 1, x)
        inner = functools.partial(jax.lax.while_loop, lambda x: x.sum() < 9, lambda x: x + 1)
        return jax.lax.while_loop(lambda x: x.sum() < 99, lambda x: inner(x) + 1, inner(x))

    assert waits(loops, np.zeros(2), platform="cuda") == (2, 3)


@pytest.mark.parametrize("mode", MODES)
def test_no_step_makes_the_host_wait_in_a_loop(mode):
    env, params = MODES[mode]()
    keys, actions = jax.random.split(jax.random.key(0), 64), np.zeros(64, np.int32)
    state, _ = jax.eval_shape(jax.vmap(env.reset, (0, None)), keys, params)
    step = jax.vmap(env.step, (0, 0, 0, None))
    for platform in "cuda", "tpu":
        always, every = waits(step, keys, state, actions, params, platform=platform)
        assert always == 1 if mode in ASKS_ONCE else every == 0


def test_frontier_waits_only_in_a_step_that_plans():
    env, params = compile_worlds(sample_world("plain"))
    runner, key = Runner(Frontier(), env), jax.random.key(0)
    run = jax.eval_shape(lambda params: world_run.begin(runner, key, jnp.int32(0), params), params)
    for platform in "cuda", "tpu":
        assert waits(runner.play, run.memory, run.states, key, 32, params, platform=platform) == (
            0,
            2,
        )


@pytest.mark.parametrize(
    "mode",
    [
        mode
        if mode == "lifetime Betti numbers, wormholes"
        else pytest.param(mode, marks=pytest.mark.slow)
        for mode in MODES
    ],
)
def test_an_accelerators_code_gives_the_episodes_of_the_cpus(mode, monkeypatch):
    env, params = MODES[mode]()
    expected = jax.jit(lambda params: check.random_steps(env, params))(params)
    jax.clear_caches()
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *given, cpu, default: default(*given))
    found = jax.jit(lambda params: check.random_steps(env, params))(params)
    jax.clear_caches()
    chex.assert_trees_all_equal(found, expected)

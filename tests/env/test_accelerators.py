"""What an accelerator would run, checked without one."""

import functools
import types

import chex
import jax
import jax.numpy as jnp
import networkx
import numpy as np
import pytest

import topojax
from benchmarks.launches import launches
from topojax import levels
from topojax.agents import PPO, PPOConfig
from topojax.agents.explorers import Frontier
from topojax.core import groups
from topojax.env import renewal
from topojax.evaluation import world_run
from topojax.evaluation.protocols import compile_worlds
from topojax.evaluation.runner import Runner
from topojax.grid.geometry import RING, Geometry
from topojax.grid.homology import connect_further
from topojax.runs import workers
from topojax.suite import explore, score
from topojax.throughput import check
from topojax.throughput.modes import CASES, MODES, sample_world
from topojax.worlds.surface import GLUINGS, Surface

ROOM = topojax.World.from_text("@..\n.#.\n..G")
# A host waits once, to learn that no more lanes need a recount, or a new level.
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
        assert always == every == (mode in ASKS_ONCE)


def test_frontier_waits_only_in_a_step_that_plans():
    env, params = compile_worlds(sample_world("plain"))
    runner, key = Runner(Frontier(), env), jax.random.key(0)
    run = jax.eval_shape(lambda params: world_run.begin(runner, key, jnp.int32(0), params), params)
    for platform in "cuda", "tpu":
        assert waits(runner.play, run.memory, run.states, key, 32, params, platform=platform) == (
            0,
            2,
        )


def both_ways(monkeypatch, function, *arguments):
    """The results of the CPU's branches, and those of an accelerator's, both run on the CPU."""
    expected = jax.jit(lambda *given: function(*given))(*arguments)
    jax.clear_caches()
    with monkeypatch.context() as patch:
        patch.setattr(jax.lax, "platform_dependent", lambda *given, cpu, default: default(*given))
        found = jax.jit(lambda *given: function(*given))(*arguments)
    jax.clear_caches()
    return expected, found


def played(env, lanes, steps):
    lanes = np.arange(lanes, dtype=np.int32)
    return lambda params: check.random_steps(env, params, lanes, lanes, steps)


QUICK = ("lifetime Betti numbers, wormholes", "LoopBonus")


@pytest.mark.parametrize(
    "mode",
    [
        pytest.param(mode, marks=() if mode in QUICK else pytest.mark.slow)
        for mode in (*MODES, "the searcher's map and planner")
    ],
)
def test_an_accelerators_code_gives_the_episodes_of_the_cpus(mode, monkeypatch):
    env, params = CASES[mode].make()
    monkeypatch.setattr(groups, "_FEW_LANES", 1)  # so that some steps need several groups
    chex.assert_trees_all_equal(*both_ways(monkeypatch, played(env, 32, 256), params))


def test_an_accelerator_gives_the_cpus_horizons_to_more_levels_than_a_turn_finishes(monkeypatch):
    monkeypatch.setattr(groups, "_FEW_LANES", 5)
    monkeypatch.setattr(renewal, "_MOST_ACTIONS", 6)
    env, params = topojax.make(levels.sampler("scatter", size=9), final_state=True, max_steps=2)
    expected, found = both_ways(monkeypatch, played(env, 12, 6), params)
    chex.assert_trees_all_equal(found, expected)
    assert expected.info["final_state"].level_tables.horizon[2:].max() > 3 * 6


def test_an_accelerators_ppo_iteration_is_the_cpus(monkeypatch):
    env, params = topojax.make(ROOM, max_steps=9)
    ppo = PPO(env, PPOConfig(lanes=8, rollout=12, minibatches=2, width=4))
    state = jax.jit(ppo.start)(jax.random.key(0), params)
    expected, found = both_ways(monkeypatch, ppo.iterate, state, params)
    chex.assert_trees_all_close(found, expected, atol=1e-6)
    assert expected[1]["episodes"] >= 8


@pytest.mark.parametrize("flagged", [[], [9], range(10)])
def test_each_flagged_lane_gets_turns_until_it_is_finished(flagged):
    needed, flags = jnp.arange(1, 11), np.isin(np.arange(10), flagged)

    def count_up(totals, group, progress):
        progress = jnp.minimum(progress + 2, group.take(needed))
        return group.put(totals, progress), progress, progress < group.take(needed)

    totals = groups.serve_in_turns(count_up, jnp.full(10, -1), flags, 4, jnp.zeros(4, int))
    assert totals.tolist() == np.where(flags, needed, -1).tolist()


@pytest.mark.parametrize("base", GLUINGS)
def test_further_rounds_find_the_regions_that_connect_through_corners(base):
    surface, mask = Surface(base, 23, 17), np.zeros((20, 25), bool)  # within a larger extent
    mask[:17, :23] = np.random.default_rng(0).random(surface.shape) < 0.42
    y, x = np.nonzero(mask)
    graph = networkx.empty_graph((y * 25 + x).tolist())
    for dx, dy in RING:
        near_y, near_x = np.divmod(near := surface.locate(x + dx, y + dy), 23)
        joined = (near >= 0) & mask[near_y, near_x]
        graph.add_edges_from(zip((y * 25 + x)[joined], (near_y * 25 + near_x)[joined], strict=True))
    labels, unfinished = np.arange(mask.size, dtype=np.int32), True
    while unfinished:
        labels, unfinished = jax.jit(connect_further)(
            labels, mask, Geometry(23, 17, *surface.rules)
        )
    for region in networkx.connected_components(graph):
        assert set(np.asarray(labels)[list(region)]) == {min(region)}


@pytest.mark.parametrize(
    "run",
    [
        lambda method, out: score(method, [ROOM], episodes=1),
        lambda method, out: explore(method, [ROOM], steps=99, eval_episodes=0, out=out),
    ],
)
def test_a_method_that_branches_runs_on_the_cpu_beside_an_accelerator(run, monkeypatch, tmp_path):
    cpus, chosen, default_device = jax.local_devices(), [], jax.default_device
    card = types.SimpleNamespace(platform="gpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend=None: cpus if backend else [card])
    monkeypatch.setattr(
        jax, "default_device", lambda d: chosen.append(d) or default_device(cpus[0])
    )
    assert workers.devices_for(branches=False) == [card]
    assert len(run(Frontier(), tmp_path)) == 1
    assert chosen and card not in chosen


def test_kernels_are_counted_through_loops_and_not_inside_fusions():
    program = """
%fused (p: s32[]) -> s32[] {
  ROOT %inner = s32[] copy(%p)
}

%asks (p: s32[]) -> pred[] {
  ROOT %test = pred[] fusion(%p), kind=kLoop, calls=%fused
}

%waiting (p: s32[]) -> s32[] {
  %order = (s32[4]{0}, /*index=1*/s32[4]{0}) sort(%p), to_apply=%fused
}

%step (p: s32[]) -> s32[] {
  %kept = s32[] copy(%p)
  ROOT %loop = (s32[], s32[]) while(%kept), condition=%asks, body=%waiting
}

ENTRY %main (p: s32[]) -> s32[] {
  %first = s32[] custom-call(%p)
  %scan = s32[] while(%p), condition=%asks, body=%step, config={"known_trip_count":{"n":"10"}}
}
"""
    assert launches(program, body_only=True) == (3, 1, 1, 1)
    assert launches(program) == (31, 10, 10, 1)

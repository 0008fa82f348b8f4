"""How a group's network is trained for transfer, one stage at a time.

A trainer's `start` gives what has been learnt so far and the lanes that stages hand on. Its
`advance` gives those after one more stage, and the steps taken in all.
"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers import Method
from topojax.agents.guided.method import Guided
from topojax.agents.policy import Policy
from topojax.bank import Bank
from topojax.bank.build import assemble, require_room
from topojax.core.arrays import select
from topojax.core.types import Key, TreeT
from topojax.env.options import Options
from topojax.env.params import Params
from topojax.env.state import State
from topojax.evaluation.agents import MethodAgent
from topojax.evaluation.protocols import compile_worlds
from topojax.evaluation.runner import Runner, gluing_of, is_over, stopped
from topojax.runs.guard import Record, plain
from topojax.suite.splits import Split
from topojax.training.run import Job, Run, RunOptions
from topojax.training.trainer import fingerprint_of
from topojax.worlds.recipe import resolve
from topojax.worlds.world import World

STAGES = 10  # validations in the course of training
FIRST_FRESH_SEED = 10_000  # past those of every named split
_SAVE_SECONDS = 60.0


class MethodTrainer:
    """A method that learns plays rounds in worlds drawn so that each gets about as many steps."""

    def __init__(
        self, learner: Method, bank: Bank, worlds: Sequence[int], steps: int, keys: Key
    ) -> None:
        env, params = compile_worlds(bank)
        self._runner = Runner(learner, env)
        self._params, self._keys, self._first = jax.device_put(params), keys, np.int32(worlds[0])
        self._size = bank.world(worlds[0]).size
        self._odds = np.full(len(bank), -np.inf, np.float32)
        self._odds[worlds] = [-np.log(bank.horizon(world)) for world in worlds]
        self._marks = steps * np.arange(STAGES + 1) // STAGES

    def start(self) -> tuple[object, State]:
        key = self._keys[0]
        memory = self._runner.method.init(key, gluing_of(self._first, self._params, self._size))
        return memory, stopped(self._runner.reset(key, self._first, self._params))

    def advance(self, stage: int, learnt: object, carried: object) -> tuple[object, State, int]:
        key, share = jax.random.fold_in(self._keys[1], stage), np.int32(np.diff(self._marks)[stage])
        start = learnt, carried, key, share
        memory, states = _train(self._runner, start, self._odds, self._params)
        return memory, states, int(self._marks[stage + 1])


class GuidedTrainer:
    """An ordinary training run in `folder`, which keeps its own checkpoint and metrics."""

    def __init__(self, method: Guided, bank: Bank, steps: int, key: Key, folder: Path) -> None:
        config = method.config(steps)
        ppo, params = method.prepare(bank, Options(), config)
        settings = plain({"ppo": dataclasses.asdict(config)})
        record = Record(settings, fingerprint=fingerprint_of(params))
        job = Job(ppo, params, record, [{"seed": int(jax.random.bits(key))}])
        self._run = Run(job, folder, RunOptions(checkpoint_seconds=_SAVE_SECONDS))

    def start(self) -> tuple[Policy, None]:
        return self._run.policies()[0], None

    def advance(self, stage: int, learnt: object, carried: object) -> tuple[Policy, None, int]:
        run, config = self._run, self._run.algorithm.config
        until = -(-config.iterations * (stage + 1) // STAGES)
        run.advance(until)
        return run.policies()[0], None, run.iterations * config.batch


def trained_agent(method: Method, learnt: object) -> MethodAgent:
    """A guided method learns a policy, and any other a memory."""
    if isinstance(learnt, Policy) and isinstance(method, Guided):
        return MethodAgent(method, policy=learnt)
    return MethodAgent(method, learnt)


def fresh_worlds(split: Split, count: int, withheld: Sequence[World]) -> list[World]:
    """`count` further seeds of each unit, by our own generator, less the `withheld` layouts."""
    units = {row["unit"]: recipe for row, recipe in zip(split.rows, split.recipes, strict=True)}
    recipes = [
        resolve(f"TopoJAX/{recipe.entry.name}-v0", **recipe.entry.config.plain(recipe.overrides))
        if recipe.id and recipe.id.startswith("TopoGym/")
        else recipe
        for recipe in units.values()
        if recipe and recipe.entry
    ]
    if not (recipes and count):
        return []
    require_room(recipes, count, f"fresh={count}")
    seeds, taken = range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + count), {w.digest() for w in withheld}
    worlds = assemble([(recipe, seed) for seed in seeds for recipe in recipes]).worlds
    return [world for world in worlds if world.digest() not in taken]


@functools.partial(jax.jit, static_argnums=0)
def _train(
    runner: Runner, start: tuple[TreeT, State, Key, jax.Array], odds: jax.Array, params: Params
) -> tuple[TreeT, State]:
    """Exactly the steps that end `start`, each episode in a world drawn by its log `odds`."""
    chances = jax.nn.softmax(odds)

    def one_round(carry: tuple) -> tuple:
        memory, states, key, left = carry
        key, world_key, reset_key, play_key, learn_key = jax.random.split(key, 5)
        # Inverting a cumulative sum could round onto a world of no chance: one of another group.
        worlds = jax.random.choice(world_key, len(odds), (runner.method.lanes,), p=chances)
        worlds = jnp.where(chances[worlds] > 0, worlds, chances.argmax()).astype(jnp.int32)
        over, fresh = is_over(states), runner.reset(reset_key, worlds, params)
        states = jax.vmap(select)(over, fresh, states)
        memory, states, trajectory = runner.play(memory, states, play_key, left, params)
        memory = runner.method.learn(memory, learn_key, trajectory)
        return memory, states, key, left - trajectory.live.sum(dtype=jnp.int32)

    return jax.lax.while_loop(lambda carry: carry[3] > 0, one_round, start)[:2]

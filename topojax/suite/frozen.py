"""The test of a method whose weights are frozen, under either protocol."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers import Method
from topojax.agents.guided.method import Guided
from topojax.bank import Bank
from topojax.core import static
from topojax.core.types import Key, PyTree
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.evaluation import world_run
from topojax.evaluation.runner import Frozen, Runner, benchmark_env, by_size, has_won, is_over
from topojax.evaluation.world_run import NEVER, Budget, WorldRun
from topojax.suite.memories import for_lanes

PROTOCOLS = ("independent", "consecutive")
USUAL_EPISODES = {"independent": 100, "consecutive": 50}


class Tested(NamedTuple):
    frozen: Frozen
    first_success: PyTree  # () int32: the number of the episode, from 1; NEVER if there is none


Job = Callable[[], Frozen | Tested]


@dataclasses.dataclass(frozen=True)
class Test:
    """`trained` is a learner's memory, a guided method's policy, or None for a scripted method."""

    method: Method
    trained: PyTree
    protocol: str
    episodes: int
    lanes: int | None = None  # of independent episodes; by default, the method's

    def jobs(self, bank: Bank, keys: Key) -> Iterator[tuple[int, Job]]:
        """Each world's index, and a function that tests in it."""
        consecutive = self.protocol == "consecutive"
        lanes = 1 if consecutive else self.lanes or self.method.lanes
        method, trained = static.replace(self.method, lanes=lanes), self.trained
        if trained is not None and not isinstance(method, Guided):
            trained = for_lanes(trained, method, bank.world(0).size)
        any_size = trained is not None and not consecutive
        for rows in [list(range(len(bank)))] if any_size else by_size(bank):
            env, placed = _compiled(bank, tuple(rows))
            for world, row in enumerate(rows):
                yield (
                    row,
                    functools.partial(
                        self._one, Runner(method, env), trained, placed, keys[row], world
                    ),
                )

    def _one(
        self,
        runner: Runner,
        trained: PyTree,
        placed: Callable[[object], Params],
        key: Key,
        world: int,
    ) -> Frozen | Tested:
        play = _consecutive if self.protocol == "consecutive" else _independent
        params = placed(jax.config.values["jax_default_device"])
        numbers = np.int32(world), np.int32(self.episodes)
        return jax.device_get(play(runner, trained, key, *numbers, params))


@functools.lru_cache(maxsize=1)  # the same worlds validate every stage
def _compiled(bank: Bank, rows: tuple[int, ...]) -> tuple[Env, Callable[[object], Params]]:
    """The environment of those rows, and a function that puts its params on each device once."""
    env, params = benchmark_env(bank.select(rows))
    return env, functools.cache(lambda device: jax.device_put(params))


@functools.partial(jax.jit, static_argnums=0)
def _independent(
    runner: Runner, trained: PyTree, key: Key, world: jax.Array, episodes: jax.Array, params: Params
) -> Frozen:
    method = runner.method
    if trained is None:
        memory = method.init(key, world_run.gluing_of(world, params))
    else:
        memory = method.start(trained) if isinstance(method, Guided) else trained
    return runner.evaluate(memory, key, world, episodes, params)


@functools.partial(jax.jit, static_argnums=0)
def _consecutive(
    runner: Runner, trained: PyTree, key: Key, world: jax.Array, episodes: jax.Array, params: Params
) -> Tested:
    """One lane's episodes, over which its memory and its archive last."""
    run, budget = world_run.begin(runner, key, world, params), Budget(jnp.int32(NEVER), episodes)
    # All that such a method's `learn` changes is frozen. The guided one's keeps only its archive.
    frozen_whole = trained is not None and not isinstance(runner.method, Guided)
    if trained is not None:
        run = run._replace(memory=trained if frozen_whole else run.memory._replace(policy=trained))

    def episode(number: jax.Array, carry: tuple[WorldRun, Tested]) -> tuple[WorldRun, Tested]:
        run, ((goals, reward, cells), first) = carry
        run = jax.lax.while_loop(
            lambda run: ~is_over(run.states)[0],
            lambda run: world_run.play(runner, run, budget, params, learns=not frozen_whole),
            world_run.restart(runner, run, budget, params),
        )
        won = has_won(run.states)[0]
        frozen = Frozen(goals + won.astype(jnp.int32), reward + run.states.episode_return[0], cells)
        return run, Tested(frozen, jnp.where(won, jnp.minimum(first, number + 1), first))

    zero = jnp.int32(0)
    start = run, Tested(Frozen(zero, jnp.float32(0), zero), jnp.int32(NEVER))
    run, (frozen, first) = jax.lax.fori_loop(zero, episodes, episode, start)
    return Tested(frozen._replace(cells=(run.first_stood != NEVER).sum(dtype=jnp.int32)), first)

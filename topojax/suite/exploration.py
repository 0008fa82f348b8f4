"""The exploration benchmark: a method starts afresh in every world of a split."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from topojax import checks
from topojax.agents.explorers import METHODS, Method
from topojax.core.types import Key, PyTree
from topojax.env.params import Params
from topojax.evaluation import world_run
from topojax.evaluation.runner import Frozen, Runner, benchmark_env, by_size, side_by_side
from topojax.evaluation.world_run import NEVER, Budget, WorldRun
from topojax.io import tabular
from topojax.io.files import StrPath
from topojax.io.progress import Progress
from topojax.runs.description import describe
from topojax.runs.devices import on_cpu, require_agreement
from topojax.runs.folder import Parts, Timer
from topojax.runs.termination import Termination
from topojax.runs.workers import work_through
from topojax.suite.results import CURVE_POINTS, RESULTS, coverage, result_row
from topojax.suite.settings import (
    MAX_STEPS,
    describe_method,
    fingerprint,
    horizons,
    key_for,
    method_of,
    opened,
)
from topojax.suite.splits import Split, SplitRow, load_split

_STRIDE = 2**17  # steps of a world between chances to save or stop
_SAVE_SECONDS = 15.0


class Outcome(NamedTuple):
    """What is kept of a finished world. All is int32 but the frozen reward."""

    steps: PyTree = np.int32(0)
    episodes: PyTree = np.int32(0)
    first_goal: PyTree = np.int32(0)
    refused: PyTree = np.int32(0)
    curve: PyTree = np.zeros(CURVE_POINTS, np.int32)  # cells stood on
    frozen: PyTree = Frozen(np.int32(0), np.float32(0), np.int32(0))


class Batch(NamedTuple):
    """Worlds of one size that run in one program."""

    runner: Runner
    params: Params  # of every world of that size
    worlds: tuple[int, ...]  # in `params`
    rows: tuple[int, ...]  # in the split


def explore(
    method: Method | str,
    split: Split | StrPath,
    *,
    steps: int,
    out: StrPath,
    seed: int = 0,
    episodes: int | None = None,
    eval_episodes: int = 100,
    batch: int | None = None,
    progress: bool = True,
    accept_code_change: bool = False,
) -> list[dict[str, PyTree]]:
    """Run a method afresh in every world of a split, and write `out/results.csv`.

    Called again with the same settings, it goes on from where it stopped. Under `jax.distributed`
    every process must call it, and process 0 writes the results.

    Args:
        method: a `Method`, or the name of one in `METHODS`.
        split: a split's name, a CSV or a `Split`.
        steps: the most steps in each world.
        out: the run's directory.
        seed: the method's.
        episodes: the most episodes in each world; by default, as the steps allow.
        eval_episodes: of the frozen evaluation; 0 leaves it out.
        batch: worlds under one `vmap`. By default a CPU runs one world on each core, and an
            accelerator all those of a size.
        progress: show progress on standard error.
        accept_code_change: go on with the run in `out` although your code has changed.

    Returns:
        The rows of `results.csv`: a dict for each world.
    """
    method = method_of(method, METHODS)
    settings = {
        "benchmark": "explore",
        **describe_method(method),
        "steps": checks.integer("steps", steps, 1, MAX_STEPS),
        "episodes": episodes if episodes is None else checks.integer("episodes", episodes, 1),
        "eval_episodes": checks.integer("eval_episodes", eval_episodes, 0, 10**6),
        "seed": checks.integer("seed", seed),
    }
    batch = batch if batch is None else checks.integer("batch", batch, 1)
    split = split if isinstance(split, Split) else load_split(split)
    settings |= {"worlds": fingerprint(split), "world_count": len(split)}
    require_agreement(settings)

    identity = describe(method=method, horizons=horizons(split))
    with opened(out, settings | {"split": split.name}, identity, accept_code_change) as parts:
        mine = range(jax.process_index(), len(split), jax.process_count())
        outcomes = {row: parts.load(f"{row}.done", Outcome()) for row in mine}
        waiting = {row for row, outcome in outcomes.items() if outcome is None}
        shown = Progress("Worlds" if progress else None, len(mine), len(mine) - len(waiting))
        batches = list(_batches(method, split, waiting, batch))
        with Termination() as termination:
            run = _Exploration(split, settings, parts, outcomes, termination)
            work_through(batches, run.play, shown)

        gathered = _from_all_processes(outcomes, len(split))
        rows = [_row(*pair, eval_episodes) for pair in zip(split.rows, gathered, strict=True)]
        if jax.process_index() == 0:
            tabular.write_csv(parts.folder / RESULTS, rows)
    return rows


@dataclasses.dataclass(frozen=True)
class _Exploration:
    split: Split
    settings: dict[str, PyTree]
    parts: Parts
    outcomes: dict[int, Outcome]
    termination: Termination

    def play(self, batch: Batch) -> Iterator[int]:
        """Run a batch to its end or to a SIGTERM, saving it now and then."""
        if self.termination.requested:
            return
        runner, rows, params = batch.runner, batch.rows, jax.device_put(batch.params)
        worlds = np.array(batch.worlds, np.int32)
        fresh = (
            world_run.begin(runner, self._key(row, "train"), jax.device_put(world), params)
            for row, world in zip(rows, worlds, strict=True)
        )
        runs = _stack(
            [self.parts.load(f"{r}.run", run) or run for r, run in zip(rows, fresh, strict=True)]
        )
        budgets = _stack([self._budget(runner.method, row) for row in rows])
        timer, more = Timer(_SAVE_SECONDS), True
        while more:
            runs, unfinished = _advance(runner, runs, budgets, np.int32(_STRIDE), params)
            more = bool(np.any(unfinished))
            if (ending := self.termination.requested) or timer.due:
                for row, run in zip(rows, _unstack(runs, len(rows)), strict=True):
                    self.parts.save(f"{row}.run", run)
                timer.restart()
            if ending:
                return
            yield 0

        frozen = [Outcome().frozen] * len(rows)
        if episodes := self.settings["eval_episodes"]:
            keys = jnp.stack([self._key(row, "frozen") for row in rows])
            totals = _evaluate(runner, runs.memory, keys, worlds, np.int32(episodes), params)
            frozen = _unstack(totals, len(rows))
        marks = self.settings["steps"] * np.arange(1, CURVE_POINTS + 1) // CURVE_POINTS
        for row, run, tally in zip(rows, _unstack(runs, len(rows)), frozen, strict=True):
            curve = np.searchsorted(np.sort(run.first_stood, None), marks, "right").astype(np.int32)
            outcome = Outcome(run.steps, run.episodes, run.first_goal, run.refused, curve, tally)
            self.parts.save(f"{row}.done", outcome)
            self.parts.delete(f"{row}.run")
            self.outcomes[row] = outcome
        yield len(rows)

    def _key(self, row: int, purpose: str) -> jax.Array:
        return key_for(self.settings["seed"], f"{purpose} {self.split.bank.world(row).digest()}")

    def _budget(self, method: Method, row: int) -> Budget:
        steps = self.settings["steps"]
        episodes = steps // self.split.bank.horizon(row) if method.archive else steps
        return Budget(np.int32(steps), np.int32(min(episodes, self.settings["episodes"] or steps)))


@functools.partial(jax.jit, static_argnums=0)
def _advance(
    runner: Runner, runs: WorldRun, budgets: Budget, stride: jax.Array, params: Params
) -> PyTree:
    one = functools.partial(world_run.advance, runner, stride=stride, params=params)
    return side_by_side(one, runs, budgets)


@functools.partial(jax.jit, static_argnums=0)
def _evaluate(
    runner: Runner, memory: PyTree, keys: Key, worlds: jax.Array, count: jax.Array, params: Params
) -> PyTree:
    one = functools.partial(runner.evaluate, episodes=count, params=params)
    return side_by_side(one, memory, keys, worlds)


def _stack(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _unstack(tree: PyTree, count: int) -> list[PyTree]:
    leaves, structure = jax.tree.flatten(jax.device_get(tree))
    return [jax.tree.unflatten(structure, [leaf[k] for leaf in leaves]) for k in range(count)]


def _batches(method: Method, split: Split, waiting: set[int], width: int | None) -> Iterator[Batch]:
    for rows in by_size(split.bank):
        if not (worlds := [world for world, row in enumerate(rows) if row in waiting]):
            continue
        env, params = benchmark_env(split.bank.select(rows))
        share = -(-len(worlds) // jax.local_device_count())
        count = width or (1 if on_cpu() or method.branches else share)
        for first in range(0, len(worlds), count):
            part = tuple(worlds[first : first + count])
            yield Batch(Runner(method, env), params, part, tuple(rows[world] for world in part))


def _from_all_processes(outcomes: dict[int, Outcome], count: int) -> list[Outcome]:
    own = [outcomes.get(row, Outcome()) for row in range(count)]
    if jax.process_count() == 1:
        return own
    everyone = multihost_utils.process_allgather(_stack(own))
    return _unstack(jax.tree.map(lambda leaf: leaf.sum(axis=0), everyone), count)


def _row(row: SplitRow, outcome: Outcome, eval_episodes: int) -> dict[str, PyTree]:
    solved = outcome.first_goal != NEVER
    return result_row(
        row,
        eval_episodes,
        outcome.frozen,
        solved=int(solved),
        steps_to_goal=int(outcome.first_goal) if solved else None,
        steps=int(outcome.steps),
        episodes=int(outcome.episodes),
        coverage=coverage(outcome.curve[-1], row),
        refused_restarts=int(outcome.refused),
    ) | {"coverage_curve": [round(coverage(cells, row), 3) for cells in outcome.curve]}

"""The exploration benchmark: a method starts afresh in every world of a split."""

import dataclasses
import functools
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from topojax import checks
from topojax.agents.explorers import Method
from topojax.agents.guided.method import Guided
from topojax.agents.update import Metrics
from topojax.core.arrays import side_by_side
from topojax.core.types import Key, TreeT
from topojax.env.params import Params
from topojax.evaluation import world_run
from topojax.evaluation.agents import MethodAgent
from topojax.evaluation.chambers import entries_of, entry_columns, no_entries
from topojax.evaluation.episodes import Resets, Schedule, Visits, episodes_in, play_on_device
from topojax.evaluation.protocols import by_size, compile_worlds
from topojax.evaluation.results import (
    CURVE_POINTS,
    RESULTS,
    ResultRow,
    WorldScores,
    coverage,
    result_row,
    scores_of,
)
from topojax.evaluation.runner import Runner
from topojax.evaluation.world_run import NEVER, Budget, WorldRun
from topojax.io.files import StrPath
from topojax.io.progress import Progress
from topojax.io.tabular import write_csv
from topojax.runs.devices import on_cpu, require_agreement
from topojax.runs.folder import Parts
from topojax.runs.termination import Termination
from topojax.runs.workers import work_through
from topojax.suite.named_agents import EXPLORE_METHODS, method_of, named_agent
from topojax.suite.settings import MAX_STEPS, fingerprint, horizons, key_for, opened
from topojax.suite.splits import AnyWorlds, Split, as_split

_STRIDE = 2**17  # steps of a world between chances to save or stop
_SAVE_SECONDS = 15.0


class WorldOutcome(NamedTuple):
    """What is kept of a finished world."""

    steps: np.int32 = np.int32(0)
    episodes: np.int32 = np.int32(0)
    first_goal: np.int32 = np.int32(0)
    refused: np.int32 = np.int32(0)
    curve: np.ndarray = np.zeros(CURVE_POINTS, np.int32)  # cells stood on
    frozen: WorldScores = WorldScores()
    chamber_entries: np.ndarray = no_entries()  # see `entries_of`; zeros before format 4

    @classmethod
    def blank(cls, split: Split) -> "WorldOutcome":
        """Zeros, in the shapes that the outcomes of a split have."""
        entries = no_entries(split.bank.worlds)
        return cls(frozen=WorldScores(chamber_entries=entries), chamber_entries=entries)


class _Batch(NamedTuple):
    """Worlds of one size that run in one program."""

    runner: Runner
    params: Params  # of every world of that size
    worlds: tuple[int, ...]  # in `params`
    rows: tuple[int, ...]  # in the split


def explore(
    method: Method | str,
    split: AnyWorlds,
    *,
    steps: int,
    out: StrPath,
    seed: int = 0,
    episodes: int | None = None,
    eval_episodes: int = 100,
    batch: int | None = None,
    progress: bool = True,
    accept_code_change: bool = False,
) -> list[ResultRow]:
    """Run a method afresh in every world of a split, and write `out/results.csv`.

    Called again with the same settings, it goes on from where it stopped. Under `jax.distributed`
    every process must call it, and process 0 writes the results.

    Args:
        method: a `Method`, the name of one in `METHODS`, or "searcher".
        split: the worlds, in any of the forms that `score` takes.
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
    method = method_of(method, EXPLORE_METHODS)
    if isinstance(method, Guided):
        raise ValueError("guided learns in many worlds at once; give it to transfer")
    named = named_agent(method)
    settings = {
        "benchmark": "explore",
        "method": named.name,
        "fields": named.fields,
        "steps": checks.integer("steps", steps, 1, MAX_STEPS),
        "episodes": episodes if episodes is None else checks.integer("episodes", episodes, 1),
        "eval_episodes": checks.integer("eval_episodes", eval_episodes, 0, 10**6),
        "seed": checks.integer("seed", seed),
    }
    batch = batch if batch is None else checks.integer("batch", batch, 1)
    split = as_split(split)
    named.agent.require_room_in(split.bank)
    world_horizons = horizons(split)
    if _is_charged_horizons(method) and (idle := int((world_horizons > steps).sum())):
        warnings.warn(
            f"{named.name} gets no episode in {idle} of these worlds: it gets as many as whole "
            f"horizons fit in steps={steps}, and the longest is {world_horizons.max()}",
            stacklevel=2,
        )
    settings |= {"worlds": fingerprint(split), "world_count": len(split)}
    require_agreement(settings)

    identity = named.identity(horizons=world_horizons)
    with opened(out, settings | {"split": split.name}, identity, accept_code_change) as parts:
        mine = range(jax.process_index(), len(split), jax.process_count())
        blank = WorldOutcome.blank(split)
        saved = {row: parts.load(f"{row}.done", blank) for row in mine}
        outcomes = {row: outcome for row, outcome in saved.items() if outcome}
        waiting = set(mine) - outcomes.keys()
        shown = Progress("Worlds" if progress else None, len(mine), len(mine) - len(waiting))
        batches = list(_batches(method, split, waiting, batch))
        with Termination() as termination:
            limits = Budget(steps, episodes or steps)
            run = _Exploration(
                split, seed, limits, eval_episodes, parts, blank, outcomes, termination
            )
            work_through(batches, run.play, shown, branches=method.branches)

        rows = _rows(split, _from_all_processes(outcomes, blank, len(split)), eval_episodes)
        if jax.process_index() == 0:
            write_csv(parts.folder / RESULTS, rows)
    return rows


@dataclasses.dataclass(frozen=True)
class _Exploration:
    split: Split
    seed: int
    limits: Budget
    frozen_episodes: int
    parts: Parts
    blank: WorldOutcome
    outcomes: dict[int, WorldOutcome]
    termination: Termination

    def play(self, batch: _Batch) -> Iterator[int]:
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
        saved_at, more = time.monotonic(), True
        while more:
            runs, unfinished = _advance(runner, runs, budgets, np.int32(_STRIDE), params)
            more = bool(np.any(unfinished))
            ending = self.termination.requested
            if ending or time.monotonic() - saved_at >= _SAVE_SECONDS:
                for row, run in zip(rows, _unstack(runs, len(rows)), strict=True):
                    self.parts.save(f"{row}.run", run)
                saved_at = time.monotonic()
            if ending:
                return
            yield 0

        frozen = [self.blank.frozen] * len(rows)
        if self.frozen_episodes:
            frozen = list(self._evaluate(batch, runs.memory, params))
        marks = self.limits.steps * np.arange(1, CURVE_POINTS + 1) // CURVE_POINTS
        for row, run, scores in zip(rows, _unstack(runs, len(rows)), frozen, strict=True):
            curve = np.searchsorted(np.sort(run.first_stood, None), marks, "right").astype(np.int32)
            counts = np.array([run.steps, run.episodes, run.first_goal, run.refused], np.int32)
            world, like = self.split.bank.world(row), self.blank.chamber_entries
            entries = entries_of(np.asarray(run.first_stood), world, like)
            outcome = WorldOutcome._make([*counts, curve, scores, entries])
            self.parts.save(f"{row}.done", outcome)
            self.parts.delete(f"{row}.run")
            self.outcomes[row] = outcome
        yield len(rows)

    def _evaluate(self, batch: _Batch, memories: object, params: Params) -> Iterator[WorldScores]:
        """Independent episodes, each with the memory that the run in its world has left."""
        method, env, episodes = batch.runner.method, batch.runner.env, self.frozen_episodes
        schedule = Schedule(env, episodes, method.lanes, tracks=True)
        keys = jnp.stack([self._key(row, "frozen") for row in batch.rows])
        worlds = np.array(batch.worlds, np.int32)[:, None].repeat(method.lanes, axis=1)
        played = _play_frozen(MethodAgent(method, memories), schedule, params, keys, worlds)
        for row, each in zip(batch.rows, _unstack(played, len(keys)), strict=True):
            world = self.split.bank.world(row)
            yield scores_of(episodes_in(schedule, 0, *each), world, env, self.blank.frozen)

    def _key(self, row: int, purpose: str) -> jax.Array:
        return key_for(self.seed, f"{purpose} {self.split.bank.world(row).digest()}")

    def _budget(self, method: Method, row: int) -> Budget:
        steps = self.limits.steps
        episodes = steps // self.split.bank.horizon(row) if _is_charged_horizons(method) else steps
        return Budget(jnp.int32(steps), jnp.int32(min(episodes, self.limits.episodes)))


def _is_charged_horizons(method: Method) -> bool:
    """Whether each of its episodes is charged a horizon, however soon it ends."""
    return method.archive and not method.short_episodes


@functools.partial(jax.jit, static_argnums=0)
def _advance(
    runner: Runner, runs: WorldRun, budgets: Budget, stride: jax.Array, params: Params
) -> tuple[WorldRun, jax.Array]:
    one = functools.partial(world_run.advance, runner, stride=stride, params=params)
    return side_by_side(one, runs, budgets)


@functools.partial(jax.jit, static_argnums=1)
def _play_frozen(
    agents: MethodAgent, schedule: Schedule, params: Params, keys: Key, worlds: jax.Array
) -> tuple[Metrics, Visits]:
    def one(key: Key, agent: MethodAgent, world: jax.Array) -> tuple[Metrics, Visits]:
        return play_on_device(agent, schedule, params, Resets(key, {"world": world}))

    return side_by_side(one, keys, agents, worlds)


def _stack(trees: list[TreeT]) -> TreeT:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def _unstack(tree: TreeT, count: int) -> list[TreeT]:
    leaves, structure = jax.tree.flatten(jax.device_get(tree))
    return [jax.tree.unflatten(structure, [leaf[k] for leaf in leaves]) for k in range(count)]


def _batches(
    method: Method, split: Split, waiting: set[int], width: int | None
) -> Iterator[_Batch]:
    for rows in by_size(split.bank):
        if not (worlds := [world for world, row in enumerate(rows) if row in waiting]):
            continue
        env, params = compile_worlds(split.bank.select(rows))
        share = -(-len(worlds) // jax.local_device_count())
        count = width or (1 if on_cpu() or method.branches else share)
        for first in range(0, len(worlds), count):
            part = tuple(worlds[first : first + count])
            yield _Batch(Runner(method, env), params, part, tuple(rows[world] for world in part))


def _from_all_processes(
    outcomes: dict[int, WorldOutcome], blank: WorldOutcome, count: int
) -> list[WorldOutcome]:
    own = [outcomes.get(row, blank) for row in range(count)]
    if jax.process_count() == 1:
        return own
    everyone = multihost_utils.process_allgather(_stack(own))
    return _unstack(jax.tree.map(lambda leaf: leaf.sum(axis=0), everyone), count)


def _rows(split: Split, outcomes: Sequence[WorldOutcome], frozen_episodes: int) -> list[ResultRow]:
    if any(np.isnan(outcome.frozen.length) for outcome in outcomes):  # a column is whole, or empty
        unknown = np.float32(np.nan)
        scores = (each.frozen._replace(length=unknown, efficiency=unknown) for each in outcomes)
        outcomes = [each._replace(frozen=s) for each, s in zip(outcomes, scores, strict=True)]
    rows = []
    for labels, world, outcome in zip(split.rows, split.bank.worlds, outcomes, strict=True):
        solved = outcome.first_goal != NEVER
        entered, entry_steps = entry_columns(outcome.chamber_entries)
        training: ResultRow = {
            "solved": int(solved),
            "steps_to_goal": int(outcome.first_goal) if solved else None,
            "steps": int(outcome.steps),
            "episodes": int(outcome.episodes),
            "coverage": coverage(int(outcome.curve[-1]), world),
            "refused_restarts": int(outcome.refused),
            "coverage_curve": [round(coverage(n, world), 3) for n in outcome.curve.tolist()],
            "chambers_entered": entered,
            "chamber_entry_steps": entry_steps,
        }
        rows.append(result_row(labels, world, training, outcome.frozen, frozen_episodes))
    return rows

"""The transfer benchmark: learn on `train`, choose on `val`, and read `test` once."""

import dataclasses
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from topojax import checks
from topojax.agents.explorers import Learner, Method
from topojax.agents.guided.method import Guided
from topojax.agents.policy import Policy
from topojax.agents.storage import FILE_NAME, save_policy
from topojax.bank import Bank
from topojax.core import static
from topojax.core.types import Key
from topojax.env.options import split_options
from topojax.evaluation.agents import BaseAgent, MethodAgent
from topojax.evaluation.conversations import TextAgent
from topojax.evaluation.protocols import Evaluator, ScoreTable, episodes_under, memory_shapes
from topojax.evaluation.results import RESULTS, UNTRAINED, ResultRow
from topojax.io import tabular
from topojax.io.files import StrPath
from topojax.io.progress import Progress
from topojax.runs.folder import SETTINGS, Parts
from topojax.runs.workers import work_through
from topojax.suite.named_agents import TRANSFER_METHODS, AnyAgent, named_agent
from topojax.suite.scoring import set_aside_results
from topojax.suite.settings import MAX_STEPS, fingerprint, horizons, key_for, opened
from topojax.suite.splits import AnyWorlds, Split, as_split, count_seen
from topojax.suite.stages import STAGES, GuidedTrainer, MethodTrainer, fresh_worlds, trained_agent

GROUPS = ("family", "unit", "all")
VAL_EPISODES = 10  # in each world, after each stage
USUAL_STEPS, GUIDED_STEPS = 100_000, 40_000


class GroupState(NamedTuple):
    """One group's training, between stages."""

    learnt: object
    carried: object
    best: object  # what has done best on `val`
    history: np.ndarray  # (STAGES, 3) float64: steps, success and coverage; NaN for those to come


class Group(NamedTuple):
    """The worlds that share a network, as rows of each split."""

    number: int
    name: str
    train: list[int]
    val: list[int]
    test: list[int]


def transfer(
    method: AnyAgent,
    *,
    steps: int | None = None,
    out: StrPath,
    group: str = "family",
    train: AnyWorlds = "train",
    val: AnyWorlds = "val",
    test: AnyWorlds = "test",
    seed: int = 0,
    eval_episodes: int | None = None,
    protocol: str = "independent",
    progress: bool = True,
    accept_code_change: bool = False,
) -> list[ResultRow]:
    """Train a network for each group of worlds, and test it, frozen, in other worlds.

    Training has ten stages, and the one that does best on the group's `val` worlds is tested.
    Called again with the same settings, it goes on from where it stopped.

    Args:
        method: "guided", "ppo", "rnd", "icm", or any `Method` that has `learn` and no `archive`.
            Any other agent that `score` takes, such as "frontier" or a `Policy`, is only tested.
        steps: of training, for each of a group's `train` worlds: 100,000, or 40,000 if guided.
        out: the run's directory. It gets `results.csv` and `validation.csv`.
        group: the worlds that share a network: "family", "unit" or "all".
        train: the worlds to learn in, in any of the forms that `score` takes.
        val: those that choose the stage.
        test: those that are played once, at the end. Their layouts must not be among those of
            `train` or `val`; where named splits share some, `run.json` counts them.
        seed: the method's.
        eval_episodes: in each test world, as the `episodes` of `score`.
        protocol: of the test, as for `score`.
        progress: show progress on standard error.
        accept_code_change: go on with the run in `out` although your code has changed.

    Returns:
        The rows of `results.csv`: a dict for each test world.
    """
    built_in = TRANSFER_METHODS.get(method) if isinstance(method, str) else None
    named = named_agent(built_in or method, out)
    if isinstance(named.agent, TextAgent):
        raise ValueError(f"{named.name} is a text agent, which is not trained; give it to score")
    learner, episodes = _learner_in(named.agent), episodes_under(protocol, eval_episodes)
    if steps is None:
        steps = GUIDED_STEPS if isinstance(learner, Guided) else USUAL_STEPS
    settings: dict[str, object] = {
        "benchmark": "transfer",
        "method": named.name,
        "fields": named.fields,
        "group": checks.choice("group", group, GROUPS) if learner else None,
        "steps": checks.integer("steps", steps, 1, MAX_STEPS) * bool(learner),
        "eval_episodes": episodes,
        "seed": checks.integer("seed", seed),
        "protocol": protocol,
    }
    splits = list(map(as_split, (train, val, test) if learner else (test,)))
    settings |= {"worlds": list(map(fingerprint, splits)), "world_count": len(splits[-1])}
    settings |= {"split": [split.name for split in splits]}
    options, lanes = split_options(named.options({}))[0], learner.lanes if learner else None
    evaluator = Evaluator(splits[-1].bank, protocol, episodes, options, lanes)
    if learner:
        groups = _groups(splits, group)
        _require_trainable(learner, splits, groups, steps)
        settings["test_worlds_seen"] = count_seen(*splits, refuse=not Path(out, SETTINGS).exists())
    else:
        groups = [Group(0, "all", [], [], list(range(len(splits[-1]))))]
        evaluator.require_fit(named.agent)

    identity = named.identity(horizons=horizons(*splits))
    accepts = accept_code_change or named.may_be_mended(out)
    writes = "validation.csv", FILE_NAME, "training"
    with opened(out, settings, identity, accepts, writes) as parts:
        if progress and (seen := settings.get("test_worlds_seen")):
            print(f"{seen} test worlds have the layout of a train or val world.", file=sys.stderr)
        run = _Transfer(splits, seed, steps, parts, progress)
        agents = run.train(learner, groups) if learner else [named.agent]
        return run.test(groups, agents, evaluator)


@dataclasses.dataclass(frozen=True)
class _Transfer:
    splits: list[Split]
    seed: int
    steps: int
    parts: Parts
    shows_progress: bool

    def train(self, method: Method, groups: list[Group]) -> list[BaseAgent]:
        """Each group's agent, at its best stage."""
        states: dict[int, GroupState] = {}
        guided, folder = isinstance(method, Guided), self.parts.folder

        def work(group: Group) -> Iterator[int]:
            for state in self._stages(method, group):
                states[group.number] = state
                yield 1

        progress = self._progress("Stages", STAGES * len(groups))
        work_through(groups, work, progress, alone=guided, branches=method.branches)
        history = [
            {"group": group.name, "steps": int(steps), "val_success": success}
            | {"val_coverage": covered, "chosen": int(stage == _best_stage(stages))}
            for group in groups
            for stages in [states[group.number].history]
            for stage, (steps, success, covered) in enumerate(stages.tolist())
        ]
        tabular.write_csv(folder / "validation.csv", history)
        if guided and len(groups) == 1 and isinstance(policy := states[0].best, Policy):
            save_policy(folder / FILE_NAME, policy)
        return [trained_agent(method, states[group.number].best) for group in groups]

    def test(
        self, groups: list[Group], agents: list[BaseAgent], test: Evaluator
    ) -> list[ResultRow]:
        """A row for each test world."""
        table, batches = ScoreTable(self.splits[-1].rows, test, self.parts), []
        if waiting := set(table.waiting):
            set_aside_results(self.parts.folder, (RESULTS,))
        for group, agent in zip(groups, agents, strict=True):
            keys = dict(zip(group.test, self._keys(group, 3, len(group.test)), strict=True))
            batches += test.batches(agent, keys.__getitem__, waiting & keys.keys())
            for row in group.test:
                table.training[row] = ResultRow(group=group.name) | UNTRAINED
        table.play(batches, self._progress("Test worlds", len(waiting)))
        return table.finish(agents[0])

    def _stages(self, method: Method, group: Group) -> Iterator[GroupState]:
        trainer, bank = self._trainer(method, group), self.splits[1].bank.select(group.val)
        val, keys = Evaluator(bank, "independent", VAL_EPISODES), self._keys(group, 2, len(bank))
        learnt, carried = trainer.start()
        state = GroupState(learnt, carried, learnt, np.full((STAGES, 3), np.nan))
        state = self.parts.load(f"{group.number}.run", state) or state
        for stage in range(STAGES):
            if np.isnan(state.history[stage, 0]):
                learnt, carried, steps = trainer.advance(stage, state.learnt, state.carried)
                agent = trained_agent(static.replace(method, lanes=VAL_EPISODES), learnt)
                history = state.history.copy()
                history[stage] = steps, *_validate(agent, val, keys)
                best = learnt if _best_stage(history[: stage + 1]) == stage else state.best
                state = GroupState(learnt, carried, best, history)
                self.parts.save(f"{group.number}.run", state)
            yield state

    def _trainer(self, method: Method, group: Group) -> MethodTrainer | GuidedTrainer:
        (train, val, test), keys = self.splits, self._group_keys(group)
        steps = self.steps * len(group.train)
        if not isinstance(method, Guided):
            return MethodTrainer(method, train.bank, group.train, steps, keys)
        own, withheld = train.select(group.train), (*val.bank.worlds, *test.bank.worlds)
        bank = Bank([*own.bank.worlds, *fresh_worlds(own, method.fresh, withheld)])
        folder = self.parts.folder / "training" / str(group.number)
        return GuidedTrainer(method, bank, steps, keys[0], folder)

    def _group_keys(self, group: Group) -> Key:
        """Those of its first weights, its training, its validation and its test."""
        return jax.random.split(key_for(self.seed, group.name), 4)

    def _keys(self, group: Group, use: int, count: int) -> list[Key]:
        return list(jax.random.split(self._group_keys(group)[use], count))

    def _progress(self, label: str, total: int) -> Progress:
        return Progress(label if self.shows_progress else None, total)


def _learner_in(agent: BaseAgent) -> Method | None:
    """Its method, if that can be trained. What an archive method learns is of one world."""
    if not isinstance(agent, MethodAgent):
        return None
    if isinstance(method := agent.method, Learner) and method.archive:
        raise ValueError(
            f"{type(method).__name__} has no network that could go from one world to another on "
            "its own; choose from ppo, rnd, icm and guided"
        )
    learns = type(method).learn is not Method.learn and not method.archive
    return method if learns or isinstance(method, Guided) else None


def _require_trainable(
    method: Method, splits: Sequence[Split], groups: Sequence[Group], steps: int
) -> None:
    if (largest := max(len(group.train) for group in groups)) * steps > STAGES * MAX_STEPS:
        raise ValueError(
            f"steps must be at most {STAGES * MAX_STEPS // largest:,} for a group of {largest} "
            f"worlds, got {steps:,}"
        )
    for group in () if isinstance(method, Guided) else groups:
        members = zip(splits, (group.train, group.val, group.test), strict=True)
        first, *others = sorted({s.bank.world(k).size for s, rows in members for k in rows})
        ours = memory_shapes(method, first)
        for size in others:
            if (theirs := memory_shapes(method, size)) != ours:
                raise ValueError(
                    f"{type(method).__name__} has learn, so transfer trains one memory for many "
                    f"worlds. But that has the shapes {ours} at size {first}, and {theirs} at "
                    f"{size}. If it is a map of one world, set archive = True in the class, to "
                    "only test it"
                )


def _validate(agent: BaseAgent, val: Evaluator, keys: Sequence[Key]) -> np.ndarray:
    """The mean success and the mean coverage."""
    scores = []
    for batch in val.batches(agent, keys.__getitem__, range(len(keys))):
        for row, played in batch.play():
            covered = np.count_nonzero(np.asarray(played.visits)) / val.bank.world(row).free.sum()
            scores.append((played.metrics["success"].mean(), covered))
    return np.mean(scores, axis=0).round(6)


def _best_stage(history: np.ndarray) -> int:
    """By success, then by coverage."""
    return max(range(len(history)), key=lambda stage: tuple(history[stage, 1:]))


def _groups(splits: Sequence[Split], column: str) -> list[Group]:
    """A group for each value that `column` has in the test split."""
    members: dict[str, tuple[list[int], ...]] = {}
    for part, split in enumerate(splits):
        for index, row in enumerate(split.rows):
            cells: Mapping[str, object] = row
            name = "all" if column == "all" else str(cells[column])
            members.setdefault(name, ([], [], []))[part].append(index)
    tested = [(name, parts) for name, parts in members.items() if parts[2]]
    groups = [Group(number, name, *parts) for number, (name, parts) in enumerate(tested)]
    for group in groups:
        if not (group.train and group.val):
            raise ValueError(
                f"the {column} {group.name} has test worlds but no "
                f"{'val' if group.train else 'train'} worlds; use the group 'all'"
            )
    return groups

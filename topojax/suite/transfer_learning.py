"""The transfer benchmark: learn on `train`, choose on `val`, and read `test` once."""

import dataclasses
import hashlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from topojax import checks
from topojax.agents.explorers import Learner, Method
from topojax.agents.guided.method import Guided
from topojax.agents.guided.network import Navigator
from topojax.agents.policy import Policy
from topojax.agents.storage import FILE_NAME, PRETRAINED, load_policy, save_policy
from topojax.bank import Bank
from topojax.core.types import Key, PyTree
from topojax.evaluation.runner import Frozen
from topojax.evaluation.world_run import NEVER
from topojax.io import tabular
from topojax.io.files import StrPath
from topojax.io.progress import Progress
from topojax.runs.description import describe
from topojax.runs.folder import SETTINGS, Parts
from topojax.runs.workers import work_through
from topojax.suite.frozen import PROTOCOLS, USUAL_EPISODES, Test, Tested
from topojax.suite.memories import require_portable
from topojax.suite.results import RESULTS, result_row
from topojax.suite.settings import (
    MAX_STEPS,
    TRANSFER_METHODS,
    describe_method,
    fingerprint,
    horizons,
    key_for,
    method_of,
    opened,
)
from topojax.suite.splits import Split, count_seen, load_split
from topojax.suite.stages import STAGES, Course, GuidedCourse, LearnerCourse, fresh_worlds

GROUPS = ("family", "unit", "all")
VAL_EPISODES = 10  # in each world, after each stage
GUIDED_STEPS = 40_000


class _Usual(int):
    """A default that the method or the protocol may replace."""


USUAL_STEPS, _USUAL_EPISODES = _Usual(100_000), _Usual(USUAL_EPISODES["independent"])


class Standing(NamedTuple):
    """One group's training, between stages."""

    learnt: PyTree
    carried: PyTree
    best: PyTree  # what has done best on `val`
    history: np.ndarray  # (STAGES, 3) float64: steps, success and coverage; NaN for those to come


class Group(NamedTuple):
    """The worlds that share a network, as rows of each split."""

    number: int
    name: str
    train: list[int]
    val: list[int]
    test: list[int]


def transfer(
    method: Method | Policy | str,
    *,
    steps: int = USUAL_STEPS,
    out: StrPath,
    group: str = "family",
    train: Split | StrPath = "train",
    val: Split | StrPath = "val",
    test: Split | StrPath = "test",
    seed: int = 0,
    eval_episodes: int = _USUAL_EPISODES,
    protocol: str = "independent",
    progress: bool = True,
    accept_code_change: bool = False,
) -> list[dict[str, PyTree]]:
    """Train a network for each group of worlds, and test it, frozen, in other worlds.

    Training has ten stages, and the one that does best on the group's `val` worlds is tested.
    Called again with the same settings, it goes on from where it stopped.

    Args:
        method: "guided", "ppo", "rnd", "icm", or any `Method` that has `learn` and no `archive`.
            Any other, such as "frontier", has nothing to take from one world to the next, and is
            only tested. So are "pretrained" and any other guided `Policy`.
        steps: of training, for each of a group's `train` worlds: 100,000, or 40,000 if guided.
        out: the run's directory. It gets `results.csv` and `validation.csv`.
        group: the worlds that share a network: "family", "unit" or "all".
        train: the split to learn on: a name, a CSV or a `Split`.
        val: the split that chooses the stage.
        test: the split that is played once, at the end. Its layouts must not be among those of
            `train` or `val`; where named splits share some, `run.json` counts them.
        seed: the method's.
        eval_episodes: in each test world: 100, or 50 if they are consecutive.
        protocol: "independent" episodes each begin at the start with a blank memory. In
            "consecutive" ones, the method's memory lasts and it may restart from its archive.
        progress: show progress on standard error.
        accept_code_change: go on with the run in `out` although your code has changed.

    Returns:
        The rows of `results.csv`: a dict for each test world.
    """
    method, policy, described = _subject(method)
    trains = policy is None and _can_be_trained(method)
    checks.choice("protocol", protocol, PROTOCOLS)
    episodes = USUAL_EPISODES[protocol] if eval_episodes is _USUAL_EPISODES else eval_episodes
    if steps is USUAL_STEPS:
        steps = GUIDED_STEPS if isinstance(method, Guided) else int(steps)
    settings = {
        "benchmark": "transfer",
        **described,
        "group": checks.choice("group", group, GROUPS) if trains else None,
        "steps": checks.integer("steps", steps, 1, MAX_STEPS) * trains,
        "eval_episodes": checks.integer("eval_episodes", episodes, 1, 10**6),
        "seed": checks.integer("seed", seed),
        "protocol": None if protocol == "independent" else protocol,
    }
    named = (train, val, test) if trains else (test,)
    splits = [each if isinstance(each, Split) else load_split(each) for each in named]
    everyone = Group(0, "all", [], [], list(range(len(splits[-1]))))
    groups = _groups(splits, group) if trains else [everyone]
    if (largest := max(len(each.train) for each in groups)) * steps > STAGES * MAX_STEPS:
        raise ValueError(
            f"steps must be at most {STAGES * MAX_STEPS // largest:,} for a group of {largest} "
            f"worlds, got {steps:,}"
        )
    if trains and not isinstance(method, Guided):
        for each in groups:
            members = zip(splits, (each.train, each.val, each.test), strict=True)
            require_portable(method, {s.bank.world(k).size for s, rows in members for k in rows})
    settings |= {"worlds": list(map(fingerprint, splits)), "world_count": len(splits[-1])}

    settings |= {"split": [split.name for split in splits]}
    if trains:
        settings["test_worlds_seen"] = count_seen(*splits, refuse=not Path(out, SETTINGS).exists())
    identity = describe(method=method, horizons=horizons(*splits))
    with opened(out, settings, identity, accept_code_change) as parts:
        if progress and (seen := settings.get("test_worlds_seen")):
            print(f"{seen} test worlds have the layout of a train or val world.", file=sys.stderr)
        run = _Transfer(method, splits, seed, steps, parts, progress)
        best = run.train(groups) if trains else [policy]
        tests = [Test(method, trained, protocol, int(episodes)) for trained in best]
        rows = run.test(groups, tests)
        tabular.write_csv(parts.folder / RESULTS, rows)
    return rows


@dataclasses.dataclass(frozen=True)
class _Transfer:
    method: Method
    splits: list[Split]
    seed: int
    steps: int
    parts: Parts
    shows_progress: bool

    def train(self, groups: list[Group]) -> list[PyTree]:
        """What each group has learnt, at its best stage."""
        standings: dict[int, Standing] = {}
        guided, folder = isinstance(self.method, Guided), self.parts.folder

        def work(group: Group) -> Iterator[int]:
            for standing in self._stages(group):
                standings[group.number] = standing
                yield 1

        work_through(groups, work, self._progress("Stages", STAGES * len(groups)), alone=guided)
        history = [
            {"group": group.name, "steps": int(steps), "val_success": success}
            | {"val_coverage": covered, "chosen": int(stage == _best_stage(stages))}
            for group in groups
            for stages in [standings[group.number].history]
            for stage, (steps, success, covered) in enumerate(stages.tolist())
        ]
        tabular.write_csv(folder / "validation.csv", history)
        if guided and len(groups) == 1:
            save_policy(folder / FILE_NAME, standings[0].best)
        return [standings[group.number].best for group in groups]

    def test(self, groups: list[Group], tests: list[Test]) -> list[dict[str, PyTree]]:
        """A row for each test world."""
        results: dict[int, Frozen | Tested] = {}
        split, jobs = self.splits[-1], []
        blank = Frozen(np.int32(0), np.float32(0), np.int32(0))
        for group, test in zip(groups, tests, strict=True):
            kept = blank if test.protocol == "independent" else Tested(blank, np.int32(0))
            if saved := self.parts.load(f"{group.number}.done", [kept] * len(group.test)):
                results.update(zip(group.test, saved, strict=True))
                continue
            keys = jax.random.split(self._keys(group)[3], len(group.test))
            jobs += [(group, *job) for job in test.jobs(split.bank.select(group.test), keys)]

        def work(job: PyTree) -> Iterator[int]:
            group, index, play = job
            results[group.test[index]] = play()
            if all(row in results for row in group.test):
                self.parts.save(f"{group.number}.done", [results[row] for row in group.test])
            yield 1

        work_through(jobs, work, self._progress("Test worlds", len(jobs)))
        names = {row: group.name for group in groups for row in group.test}
        return [_row(split.rows[k], names[k], results[k], tests[0]) for k in range(len(split))]

    def _stages(self, group: Group) -> Iterator[Standing]:
        course, val = self._course(group), self.splits[1].bank.select(group.val)
        learnt, carried = course.start()
        standing = Standing(learnt, carried, learnt, np.full((STAGES, 3), np.nan))
        standing = self.parts.load(f"{group.number}.run", standing) or standing
        keys, free = (
            jax.random.split(self._keys(group)[2], len(val)),
            [w.free.sum() for w in val.worlds],
        )
        for stage in range(STAGES):
            if np.isnan(standing.history[stage, 0]):
                learnt, carried, steps = course.advance(stage, *standing[:2])
                jobs = Test(self.method, learnt, "independent", VAL_EPISODES, VAL_EPISODES).jobs(
                    val, keys
                )
                goals, _, cells = np.array([play() for _, play in jobs], np.float64).T
                history = standing.history.copy()
                history[stage] = (
                    steps,
                    *np.round([goals.mean() / VAL_EPISODES, (cells / free).mean()], 6),
                )
                best = learnt if _best_stage(history[: stage + 1]) == stage else standing.best
                standing = Standing(learnt, carried, best, history)
                self.parts.save(f"{group.number}.run", standing)
            yield standing

    def _course(self, group: Group) -> Course:
        (train, val, test), keys = self.splits, self._keys(group)
        steps = self.steps * len(group.train)
        if not isinstance(self.method, Guided):
            return LearnerCourse(self.method, train.bank, group.train, steps, keys)
        own, withheld = train.select(group.train), (*val.bank.worlds, *test.bank.worlds)
        bank = Bank([*own.bank.worlds, *fresh_worlds(own.rows, self.method.fresh, withheld)])
        folder = self.parts.folder / "training" / str(group.number)
        return GuidedCourse(self.method, bank, steps, keys[0], folder)

    def _keys(self, group: Group) -> Key:
        """Those of the first weights, of training, of validation and of the test."""
        return jax.random.split(key_for(self.seed, group.name), 4)

    def _progress(self, label: str, total: int) -> Progress:
        return Progress(label if self.shows_progress else None, total)


def _subject(given: Method | Policy | str) -> tuple[Method, Policy | None, dict[str, object]]:
    """The method; its policy, if that is trained already; and their lines in `run.json`."""
    if not (isinstance(given, Policy) or given == PRETRAINED):
        method = method_of(given, TRANSFER_METHODS)
        if isinstance(method, Learner) and method.archive:
            raise ValueError(
                f"{describe_method(method)['method']} has no network that could go from one world "
                "to another on its own; choose from ppo, rnd, icm and guided"
            )
        return method, None, describe_method(method)
    policy = given if isinstance(given, Policy) else load_policy(PRETRAINED)
    if not isinstance(policy.network.module, Navigator):
        raise ValueError("only a guided policy can act on percepts alone; use topojax eval")
    weights = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(policy.weights))
    fields = {"weights": hashlib.sha256(weights).hexdigest()[:12]}
    return Guided(), policy, {"method": "guided" if given is policy else given, "fields": fields}


def _can_be_trained(method: Method) -> bool:
    """What an archive method learns is of one world."""
    return isinstance(method, Guided) or not (type(method).learn is Method.learn or method.archive)


def _row(row: PyTree, group: str, result: Frozen | Tested, test: Test) -> dict[str, PyTree]:
    untrained = {"solved": None, "steps_to_goal": None, "steps": 0, "coverage": None}
    if isinstance(result, Frozen):
        return result_row(row, test.episodes, result, group=group, **untrained)
    first = None if result.first_success == NEVER else int(result.first_success)
    return _row(row, group, result.frozen, test) | {"frozen_first_success": first}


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

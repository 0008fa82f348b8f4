"""What the benchmarks share: one core, turns, reports, and random play in Gymnasium's loop."""

import argparse
import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import gymnasium
import numpy as np

if TYPE_CHECKING:
    from topojax.throughput.workload import Workload

Name = TypeVar("Name", bound=Hashable)
Timer = Callable[[float], float]  # from the seconds to spend, to a rate
RESULTS = Path(__file__).resolve().parent / "results"


def mean_and_range(shares: list[float]) -> str:
    return f"{statistics.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=RESULTS / f"{name}.json")
    return parser


def add_turns(parser: argparse.ArgumentParser, rounds: int, seconds: float) -> None:
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=seconds, help="for an entrant in a round")


def save(args: argparse.Namespace, results: Mapping[str, object]) -> None:
    """Write the results to `--out`, with the machine and the arguments that they belong to."""
    _write(args.out, _report(args, results))


def save_part(args: argparse.Namespace, name: str, results: Mapping[str, object]) -> None:
    """`save` under a name, keeping the file's other parts, which other processes may be adding."""
    import filelock

    from topojax.io.files import cache_dir

    report = _report(args, results)
    with filelock.FileLock(cache_dir() / "benchmarks.lock"):
        parts = json.loads(args.out.read_text()) if args.out.exists() else {}
        _write(args.out, dict(sorted((parts | {name: report}).items())))


def _report(args: argparse.Namespace, results: Mapping[str, object]) -> dict[str, object]:
    from topojax.throughput.sweep import machine

    settings = {name: value for name, value in vars(args).items() if not isinstance(value, Path)}
    return {"machine": machine(), "settings": settings, **results}


def _write(path: Path, report: Mapping[str, object]) -> None:
    from topojax.io.files import write_text

    write_text(path, json.dumps(report, indent=1, default=str) + "\n")


def parse_beside_topogym(
    parser: argparse.ArgumentParser, names: tuple[str, ...], lanes: list[int], seconds: float
) -> argparse.Namespace:
    """Add the options of timing one lane and many beside topogym, and read the command line."""
    parser.add_argument("--names", nargs="+", default=names, help="ids, unprefixed")
    parser.add_argument("--lanes", type=int, nargs="+", default=lanes, help="of make_vec")
    parser.add_argument("--warm-up", type=float, default=2, help="seconds of topogym before timing")
    add_turns(parser, rounds=15, seconds=seconds)
    args = parser.parse_args()
    if min(args.lanes) < 2:
        parser.error("one lane is always measured; give --lanes counts of 2 or more")
    return args


def on_one_core(core: int | None = None) -> None:
    """Pin this process and its children, by default to the last core. Call it before JAX starts."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0)) if core is None else core})


def settled(workload: "Workload", steps: int) -> "Workload":
    """After `steps` in each lane: lanes begin together, and so at first they would end together."""
    for _ in range(0, steps, workload.length):
        workload.rate(0)
    return workload


def in_turns(timers: Mapping[Name, Timer], rounds: int, seconds: float) -> dict[Name, list[float]]:
    """Each round times every entrant once, so that a busy moment falls on all alike."""
    rates: dict[Name, list[float]] = {name: [] for name in timers}
    for _ in range(rounds + 1):
        for name, timer in timers.items():
            began = time.perf_counter()
            rate = timer(seconds / 4)  # brings its tables back into the caches
            too_slow_to_care = time.perf_counter() - began > 2 * seconds
            rates[name].append(rate if too_slow_to_care else timer(seconds))
    return {name: values[1:] for name, values in rates.items()}


def medians(timers: Mapping[Name, Timer], rounds: int, seconds: float) -> dict[Name, float]:
    rates = in_turns(timers, rounds, seconds)
    return {name: statistics.median(values) for name, values in rates.items()}


def ratio(ours: list[float], theirs: list[float]) -> float:
    """The median of the rounds' ratios."""
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))


def elapsed(work: Callable[[], object]) -> float:
    """The seconds of work that cannot be repeated, such as filling an empty cache."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def repeated(work: Callable[[], object], count: int) -> Timer:
    """The timer of a function that does `count` things."""

    def rate(seconds: float) -> float:
        calls, began = 0, time.perf_counter()
        while not calls or time.perf_counter() - began < seconds:
            work()
            calls += 1
        return calls * count / (time.perf_counter() - began)

    return rate


def over_seeds(work: Callable[[int], object]) -> Timer:
    """The timer of a function of a seed. No seed comes twice, so no cache can help."""
    seeds = itertools.count()
    return repeated(lambda: work(next(seeds)), 1)


class Played:
    """A Gymnasium environment or vector of them, stepped as users step it, resets included."""

    def __init__(self, env: gymnasium.Env, lanes: int | None = None, actions: int = 3) -> None:
        self.env, self.lanes, self.actions = env, lanes, actions
        self.rng = np.random.default_rng(0)
        self.rate = repeated(self._many if lanes else self._one, 20 * lanes if lanes else 200)
        env.reset()

    def _one(self) -> None:
        for action in self.rng.integers(self.actions, size=200).tolist():
            _, _, terminated, truncated, _ = self.env.step(action)
            if terminated or truncated:
                self.env.reset()

    def _many(self) -> None:
        for actions in self.rng.integers(self.actions, size=(20, self.lanes)):
            self.env.step(actions)

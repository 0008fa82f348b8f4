"""This checkout beside an earlier revision, on one core.

Each runs in a process of its own, and they take turns, so that a busy moment falls on both alike.
A figure is the median of the rounds' ratios.
"""

import argparse
import functools
import io
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIRST_RELEASE, DECOYS, LANES = "3f2d25a", "TopoJAX/Decoys4-50-v0", 4096
OTHER_MODES = (
    "four-way, with slips",
    "all mechanics, dict",
    "global",
    "rgb",
    "lifetime Betti numbers, wormholes",
    "CountBonus, FrameStack",
    "levels",
)
Timer = Callable[[float], float]


def stepping(seeds: int = 1, loops: bool = False, **settings: object) -> Timer:
    import topojax
    from topojax.throughput.workload import Workload, stepper_for

    fields = {"placement_jitter": 3} if seeds > 1 else {}
    fields |= {name: settings.pop(name) for name in ("door_kind",) if name in settings}
    bank = topojax.build_bank(settings.pop("id", DECOYS), range(seeds), **fields)
    env, params = topojax.make(bank, **settings)
    return Workload(stepper_for(topojax.tda.LoopBonus(env) if loops else env, params), LANES).rate


def endless_levels(name: str, **fields: object) -> Timer:
    from timing import settled

    import topojax
    from topojax import levels
    from topojax.throughput.workload import Workload, stepper_for

    workload = Workload(stepper_for(*topojax.make(levels.sampler(name, **fields))), LANES)
    return settled(workload, 1024).rate


def mixed_levels() -> Timer:
    """Or 25×25 `chambers`, in a revision that has no mixture."""
    from topojax import levels

    return endless_levels("mixed" if hasattr(levels, "mixture") else "chambers")


def mode(name: str) -> Timer:
    from timing import settled

    from topojax.throughput.modes import MODES
    from topojax.throughput.workload import Workload, stepper_for

    return settled(Workload(stepper_for(*MODES[name]()), LANES), 256).rate


def learning() -> Timer:
    import jax
    from timing import repeated

    from topojax.agents import PPO, visible_codes
    from topojax.throughput.modes import MODES

    env, params = MODES["plain"]()
    ppo = PPO(env, codes=visible_codes(env, params))
    state, iterate = jax.jit(ppo.start)(jax.random.key(0), params), jax.jit(ppo.iterate)
    return repeated(lambda: jax.block_until_ready(iterate(state, params)), ppo.config.batch)


def one_lane(name: str) -> Timer:
    from timing import Played

    import topojax_gym_bridge

    return Played(topojax_gym_bridge.make(f"TopoJAX/{name}-v0")).rate


WORK: dict[str, Callable[[], Timer]] = {
    "one world": stepping,
    "1,024 worlds": lambda: stepping(1024),
    "1,024 worlds, track=episode": lambda: stepping(1024, track="episode"),
    "1,024 worlds, track_betti": lambda: stepping(1024, track_betti=True),
    "chambers levels": lambda: endless_levels("chambers", size=25),
    "mixed levels, against chambers before": mixed_levels,
    "maze levels": lambda: endless_levels("maze"),
    "bump doors": lambda: stepping(door_kind="bump"),
    "LoopBonus": lambda: stepping(loops=True),
    "seasons": lambda: stepping(id="TopoJAX/EnvironmentalIceShip-v0"),
    "clowns": lambda: stepping(id="TopoJAX/ClownChase-v0"),
    **{name: functools.partial(mode, name) for name in OTHER_MODES},
    "PPO": learning,
    "one Gymnasium lane, Decoys4-50": lambda: one_lane("Decoys4-50"),
    "one Gymnasium lane, TopKlein-50": lambda: one_lane("TopKlein-50"),
    "one Gymnasium lane, ClownChase": lambda: one_lane("ClownChase"),
}


def serve(source: str, work: str, pipe: Connection) -> None:
    sys.path.insert(0, source)
    timer = WORK[work]()
    while seconds := pipe.recv():
        timer(seconds / 4)  # brings its tables back into the caches
        pipe.send(timer(seconds))


def compare(earlier: str, work: str, rounds: int, seconds: float) -> dict[str, float]:
    context, pipes, rates = multiprocessing.get_context("spawn"), [], []
    for source in earlier, str(ROOT):
        pipe, far_end = context.Pipe()
        context.Process(target=serve, args=(source, work, far_end)).start()
        far_end.close()
        pipes.append(pipe)
    for _ in range(2 + rounds):
        rates.append([(pipe.send(seconds), pipe.recv())[1] for pipe in pipes])
    for pipe in pipes:
        pipe.send(0)
    return _medians(rates[2:])


def compare_training(earlier: str, rounds: int) -> dict[str, object]:
    """`topojax train` from an empty cache, on all the cores. Each round has its own seed."""

    def summary(source: str, seed: int) -> dict[str, float]:
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as cache:
            command = sys.executable, "-m", "topojax", "train", f"--seed={seed}", f"--out={out}"
            empty = os.environ | {"TOPOJAX_CACHE": cache}
            subprocess.run(command, cwd=source, env=empty, check=True, capture_output=True)
            seconds = time.perf_counter() - began
            return json.loads(Path(out, "summary.json").read_text()) | {"seconds": seconds}

    runs = [(summary(earlier, seed), summary(str(ROOT), seed)) for seed in range(rounds)]
    rates = [[each["steps_per_second"] for each in pair] for pair in runs]
    seconds = _medians([[each["seconds"] for each in pair] for pair in runs])
    wall = {f"seconds_{name}": figure for name, figure in seconds.items()}
    before, now = ([each["heldout_success"] for each in side] for side in zip(*runs, strict=True))
    return _medians(rates) | wall | {"heldout_success_before": before, "heldout_success": now}


def _medians(rates: list[list[float]]) -> dict[str, float]:
    before, now = (statistics.median(column) for column in zip(*rates, strict=True))
    return {"before": before, "now": now, "ratio": statistics.median(b / a for a, b in rates)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=["train", *WORK], help="by default, all")
    parser.add_argument("--revision", default=FIRST_RELEASE)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each side in a round")
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks/results/releases.json")
    args = parser.parse_args()

    from timing import on_one_core

    results = {}
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "archive", args.revision], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
        for work in sorted(args.work, key=lambda work: work != "train"):
            if work == "train":
                row = compare_training(earlier, 3)
            else:
                on_one_core()
                row = compare(earlier, work, args.rounds, args.seconds)
            results[work] = row
            print("{:40}{before:14,.0f}{now:14,.0f}{ratio:8.2f}×".format(work, **row), flush=True)

    from topojax.io.files import write_text
    from topojax.throughput.sweep import machine

    report = {"machine": machine(), "revision": args.revision, "results": results}
    write_text(args.out, json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""Fixed worlds, endless levels and both curricula, at equal environment steps.

Each method trains the default PPO on what one sampler makes. The curricula score levels by the
episodes that they learn from, so their steps include all scoring. Each seed draws fixed worlds of
its own. Every policy then plays the same episodes, each in a newly drawn level.
"""

import itertools
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
from timing import mean_and_range, parser_for, save

import topojax
from topojax import levels
from topojax.agents import PPOConfig, evaluate
from topojax.io.printing import format_table
from topojax.training import Learnability, Replay, train

SAMPLERS = {
    "chambers": {"size": 15, "base": "all"},
    "maze": {"size": 15, "base": "all"},
    "corridor": {"size": 25, "rooms": (2, 9)},
}
FIXED = "fixed worlds"
METHODS = {FIXED: None, "plain sampling": None, "Replay": Replay(), "Learnability": Learnability()}
HELDOUT_SEED = 2**31 - 1


def bank_of(sample: levels.Sampler, count: int, seed: int) -> topojax.Bank:
    keys = jax.random.split(jax.random.key(seed), count)
    return topojax.Bank([levels.to_world(level) for level in map(jax.jit(sample), keys)])


def seeds_of(name: str, method: str, options: dict[str, int]) -> list[dict[str, object]]:
    """For each seed: the held-out success, and that which the last tenth of training logged."""
    sample, runs = levels.sampler(name, **SAMPLERS[name]), []
    endless, config = topojax.make(sample), PPOConfig(options["steps"], options["lanes"])
    for seed in range(options["seeds"]):
        made = topojax.make(bank_of(sample, options["fixed"], seed)) if method == FIXED else endless
        with tempfile.TemporaryDirectory() as out:
            run = train(
                *made, config, out=out, curriculum=METHODS[method], seed=seed, progress=False
            )
        score = evaluate(run.policy, *endless, jax.random.key(HELDOUT_SEED), options["episodes"])
        won, ended = (
            np.array_split(run.history[key], 10)[-1].sum() for key in ("success", "episodes")
        )
        runs.append(
            {"seed": seed, "heldout": score["success"], "logged": float(won / max(ended, 1))}
        )
        print(name, method, runs[-1], file=sys.stderr, flush=True)
    return runs


def main() -> None:
    parser = parser_for("curricula", __doc__)
    parser.add_argument("samplers", nargs="*", default=list(SAMPLERS), help="by default, all")
    parser.add_argument("--steps", type=int, default=PPOConfig.steps, help="of each run")
    parser.add_argument("--lanes", type=int, default=PPOConfig.lanes)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--fixed", type=int, default=64, help="the number of fixed worlds")
    parser.add_argument("--episodes", type=int, default=4000, help="held out")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    args = parser.parse_args()

    arms, runs = (
        list(itertools.product(args.samplers, METHODS)),
        {name: {} for name in args.samplers},
    )
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        found = pool.map(seeds_of, *zip(*arms, strict=True), itertools.repeat(vars(args)))
        for (name, method), seeds in zip(arms, found, strict=True):
            runs[name][method] = seeds
    rows = (
        [method, *(mean_and_range([run["heldout"] for run in runs[name][method]]) for name in runs)]
        for method in METHODS
    )
    print(format_table(["held-out success: mean (range)", *runs], rows, "<" + ">" * len(runs)))
    save(args, {"samplers": {name: SAMPLERS[name] for name in runs}, "runs": runs})


if __name__ == "__main__":
    main()

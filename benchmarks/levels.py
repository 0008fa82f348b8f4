"""Levels on one core, in one interleaved run: generating them, stepping in them, and their novelty.

`chambers` levels are set against the host's generator, against one world in a bank, and against
JaxUED's maze if that is installed. Lanes first run through several horizons, so that episodes end,
and levels are generated, as often as in a long run.
"""

import hashlib
import importlib.util
import statistics
from collections.abc import Callable

import entrants
import jax
import numpy as np
from timing import (
    Timer,
    add_turns,
    in_turns,
    on_one_core,
    over_seeds,
    parser_for,
    ratio,
    save,
    settled,
)

import topojax
from topojax import levels
from topojax.core.types import Key, PyTree
from topojax.io.printing import format_table
from topojax.throughput.workload import Workload, stepper_for
from topojax.worlds.recipe import resolve

HOST_FIELDS = {  # the worlds that the sampler makes by default
    "n_holes": 0,
    "n_chambers": 1,
    "n_decoys": 1,
    "chamber_side": 5,
    "door_kind": "open",
    "goal_in_chamber": True,
}
SAMPLED, CERTIFIED = "levels generated", "levels generated and certified"
HOST, THEIR_LEVELS = "host worlds generated and certified", "JaxUED mazes generated"
NEW, SAME, TABLE = "steps, new levels", "steps, same level", "steps, one world of a bank"
MIXED, MIXED_SAME = "steps, new mixed levels", "steps, same mixed level"
THEIR_NEW, THEIR_SAME = "JaxUED steps, new levels", "JaxUED steps, same level"
PAIRS = (
    (SAMPLED, HOST),
    (CERTIFIED, HOST),
    (SAMPLED, THEIR_LEVELS),
    (NEW, TABLE),
    (NEW, THEIR_NEW),
    (NEW, THEIR_SAME),
    (SAME, THEIR_SAME),
    (MIXED, NEW),
)


def generating(generate: Callable[[Key], PyTree], batch: int) -> Timer:
    @jax.jit
    def many(seed: int) -> PyTree:
        return jax.vmap(generate)(jax.random.split(jax.random.key(seed), batch))

    calls = over_seeds(lambda seed: jax.block_until_ready(many(seed)))
    return lambda seconds: batch * calls(seconds)


def novelty(sample: levels.Sampler, lanes: int, resets: int) -> dict[str, float]:
    """Of `resets` auto-resets under random actions, the share into a level that no lane has met."""
    env, params = topojax.make(sample)
    keys, rng = jax.random.split(jax.random.key(0), lanes), np.random.default_rng(0)
    step = jax.jit(jax.vmap(env.step, (0, 0, 0, None)))

    def digests(state: topojax.State, chosen: np.ndarray) -> list[bytes]:
        parts = (part[chosen] for part in jax.device_get(state.level[:4]))
        return [
            hashlib.sha256(b"".join(part.tobytes() for part in level)).digest()
            for level in zip(*parts, strict=True)
        ]

    state = jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)[0]
    first, later, steps = set(digests(state, np.arange(lanes))), list[bytes](), 0
    while len(later) < resets:
        state, ts = step(keys, state, rng.integers(3, size=lanes, dtype=np.int32), params)
        later += digests(state, np.asarray(ts.done))
        steps += lanes
    return {
        "resets": resets,
        "new_share": len(set(later[:resets]) - first) / resets,
        "steps_per_reset": steps / len(later),
    }


def main() -> None:
    parser = parser_for("levels", __doc__)
    parser.add_argument("--size", type=int, default=25)
    parser.add_argument("--lanes", type=int, default=4096)
    parser.add_argument("--batch", type=int, default=256, help="levels generated in a call")
    parser.add_argument("--settle", type=int, default=1024, help="steps of a lane before timing")
    parser.add_argument("--resets", type=int, default=100_000)
    add_turns(parser, rounds=5, seconds=0.6)
    args = parser.parse_args()
    on_one_core()

    def certified(key: Key) -> tuple[levels.Level, levels.Proof]:
        level = sample(key)
        return level, levels.certify(level)

    sample = levels.sampler("chambers", size=args.size)
    recipe = resolve("TopoJAX/Grid2D-v0", size=args.size, **HOST_FIELDS)
    timers = {
        SAMPLED: generating(sample, args.batch),
        CERTIFIED: generating(certified, args.batch),
        HOST: over_seeds(recipe.build),
    }
    made = {
        NEW: topojax.make(sample),
        SAME: topojax.make(sample, next_world="same"),
        TABLE: topojax.make(recipe.build(0)),
        MIXED: topojax.make(levels.sampler("mixed")),
        MIXED_SAME: topojax.make(levels.sampler("mixed"), next_world="same"),
    }
    for name, (env, params) in made.items():
        timers[name] = settled(Workload(stepper_for(env, params), args.lanes), args.settle).rate
    if importlib.util.find_spec("jaxued"):  # its step costs the same whether or not a lane resets
        timers[THEIR_LEVELS] = generating(entrants.jaxued_generator(args.size), args.batch)
        for name in THEIR_NEW, THEIR_SAME:
            stepper = entrants.jaxued_maze(args.size, new_levels=name == THEIR_NEW)
            timers[name] = Workload(stepper, args.lanes).rate
    else:
        print("JaxUED is not installed, and is left out.")
    rates = in_turns(timers, args.rounds, args.seconds)

    median = {name: statistics.median(values) for name, values in rates.items()}
    ratios = [
        {"work": work, "against": other, "ratio": ratio(rates[work], rates[other])}
        for work, other in PAIRS
        if other in rates
    ]
    fresh = novelty(sample, args.lanes, args.resets)
    pairs = ([row["work"], f"{row['ratio']:,.3f}×", row["against"]] for row in ratios)
    print(
        format_table(["work", "a second"], ([n, f"{r:,.0f}"] for n, r in median.items()), "<>"),
        format_table(["work", "ratio", "against"], pairs, "<><"),
        f"{fresh['new_share']:.3%} of {args.resets:,} auto-resets began in a level not met before; "
        f"there was one in {fresh['steps_per_reset']:.0f} steps.",
        f"JaxUED: {entrants.WORK_DONE['JaxUED']}",
        sep="\n\n",
    )
    save(args, {"per_second": median, "ratios": ratios, "novelty": fresh})


if __name__ == "__main__":
    main()

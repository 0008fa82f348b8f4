"""Build time and memory as worlds and lanes grow, from an empty cache, on all cores."""

import json
import os
import tempfile
import time

import jax
from timing import parser_for, save

import topojax
from topojax.core.arrays import tree_bytes

ID = "TopoJAX/Decoys4-50-v0"


def build(count: int) -> tuple[topojax.Bank, dict[str, float]]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TOPOJAX_CACHE"] = cache
        began = time.perf_counter()
        bank = topojax.build_bank(ID, range(count), placement_jitter=3)
        _, params = jax.block_until_ready(topojax.make(bank))
        seconds = time.perf_counter() - began
    distinct = len({world.digest() for world in bank.worlds})
    return bank, {
        "worlds": count,
        "distinct": distinct,
        "seconds": seconds,
        "bytes": tree_bytes(params),
    }


def lane_bytes(bank: topojax.Bank, lanes: int, **options: object) -> int:
    env, params = topojax.make(bank, **options)
    keys = jax.random.split(jax.random.key(0), lanes)
    return tree_bytes(jax.jit(jax.vmap(env.reset, (0, None)))(keys, params)[0])


def main() -> None:
    parser = parser_for("scaling", __doc__)
    parser.add_argument("--worlds", type=int, default=4096)
    args = parser.parse_args()

    build(1)  # imports
    (bank, tenth), (_, whole) = build(max(args.worlds // 10, 1)), build(args.worlds)
    large = topojax.build_bank("TopoJAX/Chambers2-400-v0")
    mixed = topojax.build_bank([*bank.worlds, *large.worlds])
    results = {
        "banks": [tenth, whole],
        "time_ratio": whole["seconds"] / tenth["seconds"],
        "memory_ratio": whole["bytes"] / tenth["bytes"],
        "bytes_added_by_one_400x400": tree_bytes(topojax.make(mixed)[1]) - tenth["bytes"],
        "bytes_per_lane": {
            track: lane_bytes(bank, 1, track=track) for track in ("none", "episode", "lifetime")
        },
        "lane_memory_ratio": lane_bytes(bank, 40_960) / lane_bytes(bank, 4096),
    }
    print(json.dumps(results, indent=2))
    save(args, results)


if __name__ == "__main__":
    main()

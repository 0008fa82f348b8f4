"""How much of the pretrained policy's success comes from knowing where goals usually are.

It counts the test worlds whose goal is near that of a training world of the same unit. Then it
plays new seeds of the room units twice: with chambers and start in their usual places, and with
both anywhere.
"""

import statistics
import tempfile

import numpy as np
from timing import parser_for, save

from topojax import Bank, build_bank
from topojax.agents import Guided
from topojax.io.printing import format_table
from topojax.suite import load_split, transfer
from topojax.suite.splits import split_of_bank
from topojax.suite.stages import fresh_worlds

UNITS = (
    *("Dilution", "Chambers2", "Decoys0", "Decoys2", "Decoys4"),
    *("Decoys8", "ShapeSq", "ShapeCi", "GiveUp1", "GiveUp4"),
)
PLACES = {
    "usual places": {"placement_jitter": 3},
    "anywhere": {"placement": "random", "start_placement": "random"},
}
AGENTS = ("pretrained", "wall-follower", "frontier")
FIRST_SEED, NEAR, LARGEST = 900_000, 3, 100


def familiar_goals() -> dict[str, int]:
    """Of the worlds up to size `LARGEST`, by the larger of the distances along x and y."""
    train, test = load_split("TopoJAX/train"), load_split("TopoJAX/test")
    near = []
    for unit in {row["unit"] for row in test.rows if row["size"] <= LARGEST}:
        known, tested = (
            split.select(k for k, row in enumerate(split.rows) if row["unit"] == unit)
            for split in (train, test)
        )
        fresh = fresh_worlds(known, Guided().fresh, tested.bank.worlds)
        goals = np.array([world.goal for world in (*known.bank.worlds, *fresh)])
        near += [np.abs(goals - w.goal).max(axis=1).min() <= NEAR for w in tested.bank.worlds]
    return {"test_worlds": len(near), "near_a_training_goal": int(sum(near))}


def main() -> None:
    parser = parser_for("placement", __doc__)
    parser.add_argument("--seeds", type=int, default=12, help="of each unit")
    parser.add_argument("--episodes", type=int, default=20, help="in each world")
    args = parser.parse_args()

    print(goals := familiar_goals())
    success: dict[str, dict[str, float]] = {agent: {} for agent in AGENTS}
    for place, fields in PLACES.items():
        worlds = []
        for number, unit in enumerate(UNITS):  # each world has a seed of its own
            seeds = FIRST_SEED + number * args.seeds + np.arange(args.seeds)
            worlds += build_bank(f"TopoJAX/{unit}-50-v0", seeds.tolist(), **fields).worlds
        split = split_of_bank(place, Bank(worlds))
        for agent in AGENTS:
            with tempfile.TemporaryDirectory() as out:
                rows = transfer(agent, test=split, eval_episodes=args.episodes, out=out)
            success[agent][place] = statistics.fmean(row["frozen_success"] for row in rows)

    lines = ([agent, *(f"{x:.0%}" for x in shares.values())] for agent, shares in success.items())
    print(format_table(["episodes won", *PLACES], lines, "<>>"))
    save(args, {**goals, "worlds": len(split), "success": success})


if __name__ == "__main__":
    main()

"""The bridge, with full info, on one core: one lane beside topogym, and many beside EnvPool.

The vectors are also set against a `SyncVectorEnv` over topogym. EnvPool runs MiniGrid's FourRooms
on one thread, and is left out if it is not installed.
"""

import argparse
import functools
import importlib.util
import statistics

import entrants
import gymnasium
import jax
from timing import (
    Played,
    Timer,
    in_turns,
    on_one_core,
    parse_beside_topogym,
    parser_for,
    ratio,
    save,
)

import topojax_gym_bridge as bridge
from topojax.io.printing import format_table

NAMES = "Decoys4-50", "TopKlein-50", "ClownChase"
SYNC_LANES = 4  # a SyncVectorEnv steps its lanes in turn, so more would not speed it up


def compare(name: str, args: argparse.Namespace) -> list[dict[str, object]]:
    """Every pair on one world, all taking turns."""
    env_id, original = f"TopoGym/{name}-v0", functools.partial(entrants.topogym_env, name)
    ours: dict[int, Timer] = {1: Played(bridge.make(env_id)).rate}
    ours |= {lanes: Played(bridge.make_vec(env_id, lanes), lanes).rate for lanes in args.lanes}
    sync = gymnasium.vector.SyncVectorEnv([original] * SYNC_LANES)
    theirs = {
        ("topogym", 1): Played(original()).rate,
        ("topogym's SyncVectorEnv", SYNC_LANES): Played(sync, SYNC_LANES).rate,
    }
    pairs = list(zip((1, max(args.lanes)), theirs, strict=True))
    for timer in theirs.values():  # topogym remembers its views, and so speeds up as it is played
        timer(args.warm_up)
    if importlib.util.find_spec("envpool"):
        theirs |= {("EnvPool", n): entrants.envpool_four_rooms(n).rate for n in args.lanes}
        pairs += [(lanes, ("EnvPool", lanes)) for lanes in args.lanes]
    rates = in_turns(ours | theirs, args.rounds, args.seconds)
    return [
        {
            "world": name,
            "lanes": lanes,
            "steps_per_second": statistics.median(rates[lanes]),
            "against": peer[0],
            "its_steps_per_second": statistics.median(rates[peer]),
            "ratio": ratio(rates[lanes], rates[peer]),
        }
        for lanes, peer in pairs
    ]


def second_compiles(name: str, lanes: int) -> int:
    """The programs compiled for another world of an id that has been played."""
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **__: events.append(event)
    )
    Played(bridge.make(f"TopoGym/{name}-v0", seed=1)).rate(0)
    Played(bridge.make_vec(f"TopoGym/{name}-v0", lanes, seed=1), lanes).rate(0)
    return sum("backend_compile" in event for event in events)


def main() -> None:
    parser = parser_for("bridge", __doc__)
    args = parse_beside_topogym(parser, NAMES, lanes=[16, 256, 1024], seconds=0.2)
    on_one_core()

    rows = [row for name in args.names for row in compare(name, args)]
    compiles = {name: second_compiles(name, max(args.lanes)) for name in args.names}
    lines = (
        [
            row["world"],
            f"{row['lanes']:,}",
            f"{row['steps_per_second']:,.0f}",
            row["against"],
            f"{row['its_steps_per_second']:,.0f}",
            f"{row['ratio']:,.2f}×",
        ]
        for row in rows
    )
    header = "world", "lanes", "steps/s", "against", "its steps/s", "ratio"
    print(format_table(header, lines, "<>><>>"), end="\n\n")
    for name, count in compiles.items():
        print(f"A second environment of {name} compiles {count} programs.")
    if importlib.util.find_spec("envpool"):
        print(f"EnvPool: {entrants.WORK_DONE['EnvPool']}")
    else:
        print("EnvPool is not installed, and is left out.")
    save(args, {"results": rows, "second_compiles": compiles})


if __name__ == "__main__":
    main()

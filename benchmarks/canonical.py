"""Canonical observations, with full info, on one core: one lane and many, beside topogym."""

import argparse
import statistics

import entrants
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


def compare(name: str, args: argparse.Namespace) -> list[dict[str, object]]:
    """Every entrant on one world, all taking turns. Each says the three words that move it."""
    env_id = f"TopoGym/{name}-v0"
    options = {"actions": "words", "image_size": args.image_size, "topdown": args.topdown}
    ours: dict[int | str, Timer] = {1: Played(bridge.make(env_id, **options)).rate}
    ours |= {n: Played(bridge.make_vec(env_id, n, **options), n).rate for n in args.lanes}
    original = Played(entrants.topogym_env(name, **options)).rate
    original(args.warm_up)  # topogym remembers its views, and so speeds up as it is played
    rates = in_turns(ours | {"topogym": original}, args.rounds, args.seconds)
    return [
        {
            "world": name,
            "lanes": lanes,
            "steps_per_second": statistics.median(rates[lanes]),
            "topogym_steps_per_second": statistics.median(rates["topogym"]),
            "ratio": ratio(rates[lanes], rates["topogym"]),
        }
        for lanes in ours
    ]


def main() -> None:
    parser = parser_for("canonical", __doc__)
    parser.add_argument("--image-size", type=int, default=256)
    parser.add_argument("--topdown", action="store_true", help="draw the map as well")
    args = parse_beside_topogym(parser, NAMES, lanes=[64], seconds=0.4)
    on_one_core()

    rows = [row for name in args.names for row in compare(name, args)]
    lines = (
        [
            row["world"],
            f"{row['lanes']:,}",
            f"{row['steps_per_second']:,.0f}",
            f"{row['topogym_steps_per_second']:,.0f}",
            f"{row['ratio']:,.2f}×",
        ]
        for row in rows
    )
    print(format_table(("world", "lanes", "steps/s", "topogym's", "ratio"), lines, "<>>>>"))
    save(args, {"results": rows})


if __name__ == "__main__":
    main()

"""How often a method enters all the chambers of EpicChase, as they become more.

Each method is run afresh in each seed of each world, as `explore` runs it. The figures of other
methods that `--out` already holds are kept, so a method can be added on its own.
"""

import json
import statistics
import tempfile

from scipy import stats
from timing import parser_for, save

from topojax import build_bank
from topojax.evaluation.results import ResultRow
from topojax.io.printing import format_table
from topojax.suite import explore
from topojax.suite.named_agents import EXPLORE_METHODS

SIZES = {6: 110, 8: 120, 12: 150}  # by the number of chambers
USUAL = ("go-explore", "topo-explore", "frontier", "searcher")
SHARED = ("seeds", "steps")  # the settings that all methods of one file have


def summary(rows: list[ResultRow]) -> dict[str, object]:
    """The seeds in which all chambers were entered, with the 95% Wilson interval of their share."""
    complete = sum(row["chambers_entered"] == row["chambers"] for row in rows)
    interval = stats.binomtest(complete, len(rows)).proportion_ci(method="wilson")
    return {
        "entered_all": complete,
        "interval": [round(float(end), 4) for end in interval],
        "mean_entered": round(statistics.fmean(row["chambers_entered"] for row in rows), 2),
        "reached_goal": sum(row["solved"] for row in rows),
        "median_steps": statistics.median(row["steps"] for row in rows),
        "entered_by_seed": " ".join(str(row["chambers_entered"]) for row in rows),
    }


def cell(figures: dict) -> str:
    low, high = figures["interval"]
    return f"{figures['entered_all']} [{low:.0%}, {high:.0%}]; {figures['mean_entered']:.1f}"


def main() -> None:
    parser = parser_for("chambers", __doc__)
    parser.add_argument("--methods", nargs="*", choices=EXPLORE_METHODS, default=USUAL)
    parser.add_argument("--seeds", type=int, default=30, help="of each world")
    parser.add_argument("--steps", type=int, default=1_000_000, help="in each seed")
    args = parser.parse_args()
    if min(args.seeds, args.steps) < 1:
        parser.error("--seeds and --steps must be at least 1")

    results = {}
    if args.out.exists():
        stored = json.loads(args.out.read_text())
        for name in SHARED:
            if (theirs := stored["settings"][name]) != getattr(args, name):
                parser.error(f"{args.out} was run with --{name} {theirs}; choose another --out")
        results = stored["methods"]

    for method in tuple(args.methods):
        results[method] = {}
        for chambers, size in SIZES.items():
            bank = build_bank(f"TopoJAX/EpicChase{chambers}-{size}-v0", range(args.seeds))
            with tempfile.TemporaryDirectory() as out:
                rows = explore(method, bank, steps=args.steps, out=out, eval_episodes=0)
            results[method][str(chambers)] = summary(rows)
        args.methods = list(results)
        save(args, {"methods": results})

    print(f"Seeds of {args.seeds} with all chambers entered [Wilson interval]; the mean entered")
    lines = ([method, *map(cell, figures.values())] for method, figures in results.items())
    print(format_table(["Method", *(f"{k} chambers" for k in SIZES)], lines, markdown=True))


if __name__ == "__main__":
    main()

"""Does learning help the searcher, and does topology?

Each arm is trained with three seeds, and each of those searches every world of
`TopoJAX/anywhere-val`. The scripted arms take their seeds for the episodes alone. Run it again to
resume.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from timing import parser_for, save

from topojax.agents import Searcher, load_policy
from topojax.io.printing import format_table
from topojax.suite import load_split, score
from topojax.suite.statistics import bootstrap

SCRIPTED = {"frontier": "frontier", "planner alone": Searcher(patience=0)}
TRAINED = {
    "network": ["--set", "topology=false"],
    "network with holes": ["--set", "topology=true"],
    "network with holes and LoopBonus": ["--set", "topology=true", "--set", "loop_reward=0.05"],
}
CONTROL = "network"


def main() -> None:
    parser = parser_for("searcher", __doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=2, help="in each world")
    parser.add_argument("--runs", type=Path, default=Path("runs/searcher-arms"))
    args = parser.parse_args()

    agents = {name: [agent] * args.seeds for name, agent in SCRIPTED.items()}
    for name, fields in TRAINED.items():
        out = args.runs / name.replace(" ", "-")
        command = ["train", "--recipe", "searcher", "--runs", str(args.seeds), "--episodes", "100"]
        command += ["--out", str(out), "--resume", *fields]
        subprocess.run([sys.executable, "-m", "topojax", *command], check=True)
        agents[name] = [load_policy(out, run) for run in range(args.seeds)]

    split, steps, found = load_split("TopoJAX/anywhere-val"), {}, {}
    for name, seeds in agents.items():
        runs = [score(a, split, "search", args.episodes, seed=k) for k, a in enumerate(seeds)]
        steps[name] = np.array([[row["frozen_length"] for row in rows] for rows in runs])
        found[name] = float(np.mean([row["frozen_success"] for rows in runs for row in rows]))

    # Every world has a seed of its own, so each is resampled on its own.
    mazes, results = np.array([row["family"] == "Maze" for row in split.rows]), {}
    for name, table in steps.items():
        results[name] = {"found": found[name], "rooms by seed": table[:, ~mazes].mean(1).tolist()}
        for kind, chosen in ("rooms", ~mazes), ("mazes", mazes):
            results[name][kind] = bootstrap(table[:, chosen], np.flatnonzero(chosen))
        control = steps[CONTROL][:, ~mazes]
        gap = bootstrap(table[:, ~mazes], np.flatnonzero(~mazes), minus=control)
        results[name]["rooms, less the network's"] = gap

    columns = "rooms", "rooms, less the network's", "mazes"
    lines = (
        [name, f"{arm['found']:.1%}", *("{:.0f} [{:.0f}, {:.0f}]".format(*arm[c]) for c in columns)]
        for name, arm in results.items()
    )
    print(format_table(["mean steps", "found", *columns], lines, "<>>>>"))
    save(args, {"arms": results})


if __name__ == "__main__":
    main()

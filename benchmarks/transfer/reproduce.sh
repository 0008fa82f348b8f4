#!/bin/sh
# Repeats the runs of this folder in the directory given (by default runs/). It needs the extra
# topojax[topogym]. Run it again to resume.
set -eu
mkdir -p "${1:-runs}"
cd "${1:-runs}"

for method in searcher pretrained wall-follower go-explore frontier; do
    for protocol in independent consecutive; do
        topojax transfer --method "$method" --protocol "$protocol" --out "$method-$protocol"
    done
done

# The units of the test split, with seeds that are in no split and were not trained on.
python -c '
import csv
from topojax.suite import load_split
with open("no-split.csv", "w", newline="") as file:
    table = csv.DictWriter(file, ["template_id", "seed", "size", "placement_jitter"], extrasaction="ignore")
    table.writeheader()
    for row in load_split("TopoJAX/test").rows:
        fixed = {} if row["slice"] == "GridWorld2D" else {"size": "", "placement_jitter": ""}
        table.writerow(row | fixed | {"seed": row["seed"] + 900_000})'
topojax transfer --method pretrained --test no-split.csv --out pretrained-no-split

topojax transfer --method guided --group all --train TopoJAX/train --val TopoJAX/val \
    --test TopoJAX/test --out guided-default

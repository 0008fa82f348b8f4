#!/bin/sh
# Repeats the runs of this folder in the directory given (by default runs/). Run it again to resume.
set -eu
mkdir -p "${1:-runs}"
cd "${1:-runs}"

# The shipped weights are those of this run. Another processor may round its way to others.
topojax train --recipe searcher --out training --resume

topojax eval searcher --split TopoJAX/anywhere-val --protocol search --episodes 4 --out val
topojax eval searcher --split TopoJAX/val --protocol consecutive --out val-consecutive
for agent in searcher frontier pretrained wall-follower; do
    topojax eval "$agent" --split TopoJAX/anywhere-test --protocol search --episodes 4 --out "test-$agent"
done

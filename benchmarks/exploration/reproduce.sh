#!/bin/sh
# Repeats the runs of this folder in the directory given (by default runs/), and reports on them.
# It needs the extra topojax[topogym]. Run it again to resume.
set -eu
mkdir -p "${1:-runs}"
cd "${1:-runs}"

topojax explore --method random --episodes 50 --out random
for method in ppo rnd icm go-explore-phase1and2 topo-explore frontier; do
    topojax explore --method "$method" --out "$method"
done
for seed in 0 1 2; do
    topojax explore --method go-explore --seed "$seed" --out "go-explore-$seed"
done
topojax explore --method icm-go-explore --steps 150000 --out icm-go-explore
python -c '
from topojax.agents.explorers import TopoExplore
from topojax.suite import explore
explore(TopoExplore(growth=1.0), "test", steps=1_000_000, out="topo-explore-flat")'
for group in family all; do
    topojax transfer --group "$group" --train TopoJAX/train --val TopoJAX/val --out "transfer-$group"
done

topojax report random ppo rnd icm go-explore-0 go-explore-1 go-explore-2 go-explore-phase1and2 \
    icm-go-explore topo-explore-flat topo-explore frontier transfer-family transfer-all --out .

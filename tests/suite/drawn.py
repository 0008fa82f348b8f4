"""Splits of worlds drawn as text, small enough to reason about."""

import dataclasses

import numpy as np

from topojax.bank import build_bank
from topojax.suite import Split
from topojax.worlds.certificate import certify
from topojax.worlds.world import World


def split_of(worlds, family="drawn"):
    bank = build_bank(list(worlds))
    rows = [
        {
            "unit": f"{family}{index}",
            "seed": index,
            "template_id": family,
            "slice": "GridWorld2D",
            "family": family,
            "size": world.size[0],
            "placement_jitter": 0,
            "horizon": bank.horizon(index),
            "n_free_cells": int(np.count_nonzero(world.free)),
        }
        for index, world in enumerate(bank.worlds)
    ]
    return Split(family, bank, tuple(rows))


def drawn(text, base="square", horizon=None):
    world = World.from_text("\n".join(text.split()), base)
    return certify(dataclasses.replace(world, pinned_horizon=horizon)) if horizon else world


def room(goal=(4, 4), horizon=None):
    """An empty 7×7 room, entered at its top left."""
    rows = [["."] * 7 for _ in range(7)]
    rows[0][0], rows[goal[1]][goal[0]] = "@", "G"
    return drawn(" ".join(map("".join, rows)), horizon=horizon)

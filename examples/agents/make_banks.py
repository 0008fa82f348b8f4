"""Write the example agents' worlds, in which an open chamber holds the goal."""

from collections.abc import Sequence

import topojax

SURFACES = "square", "cylinder", "mobius", "torus", "klein", "rp2"
ROOM = {"size": 11, "n_holes": 0, "n_decoys": 0, "n_chambers": 1}
CHAMBER = {"chamber_side": 5, "door_kind": "open", "goal_in_chamber": True}


def save_bank(path: str, seeds: Sequence[int]) -> None:
    worlds = []
    for base in SURFACES:
        bank = topojax.build_bank("TopoJAX/Grid2D-v0", seeds, base=base, **ROOM, **CHAMBER)
        worlds += bank.worlds
    topojax.Bank(worlds).save(path)


if __name__ == "__main__":
    save_bank("training.bank", range(100))
    save_bank("test.bank", range(1000, 1010))

"""Each family's drawing function, beside the Betti numbers that it promises."""

from collections.abc import Callable
from typing import NamedTuple

from topojax.worlds.config import Config
from topojax.worlds.families import carved, formulas, ice, rooms, scenarios
from topojax.worlds.families.draft import Draft
from topojax.worlds.families.formulas import Promise, fixed

COUNTS = ("n_holes", "n_chambers", "n_decoys", "n_partitions", "target_b1")


class Family(NamedTuple):
    """A way to draw worlds, with the topology that it promises.

    Attributes:
        draw: fills in a `Draft`, or raises `Redraw`.
        promise: gives the walkable and the sealed Betti numbers of a finished draft. A world in
            which GUDHI finds others is never returned.
        check: raises `ValueError` for a configuration that no seed could draw.
        counts: which of `n_holes`, `n_chambers`, `n_decoys`, `n_partitions` and `target_b1` it
            obeys. A user who asks for one of the others is refused.
        style: its name in certificates, if that is not its key in `FAMILIES`.
    """

    draw: Callable[[Draft], None]
    promise: Callable[[Draft], Promise]
    check: Callable[[Config], None] = lambda config: None
    counts: tuple[str, ...] = ()
    style: str | None = None


FAMILIES = {  # by the name that `Entry.builder` or `Config.style` gives
    "rooms": Family(rooms.rooms, formulas.features, rooms.check_rooms, COUNTS),
    "open": Family(rooms.rooms, formulas.features, rooms.check_rooms, COUNTS),
    "nested": Family(rooms.nested, formulas.features, rooms.check_nested),
    "top": Family(rooms.top, formulas.features, rooms.check_top),
    "corridor": Family(carved.corridor, formulas.carved, carved.check_corridor),
    "maze": Family(carved.maze, formulas.carved, carved.check_maze),
    "zigzag": Family(carved.zigzag, formulas.carved, carved.check_square),
    "spiral": Family(carved.spiral, formulas.carved, carved.check_spiral, ("n_chambers",)),
    "ice_ship": Family(ice.ice_ship, fixed((3, 4, 0), (6, 4, 0))),
    "environmental_ice_ship": Family(ice.seasonal_ice_ship, fixed((3, 4, 0), (6, 4, 0))),
    "ladders": Family(scenarios.ladders, fixed((1, 0, 0), (1, 0, 0)), style="corridor"),
    "bank_robber": Family(scenarios.bank_robber, fixed((1, 0, 0), (5, 4, 0)), style="nested"),
    "dont_fall": Family(scenarios.dont_fall, fixed((1, 0, 0), (13, 12, 0))),
    "space_warp": Family(scenarios.space_warp, fixed((2, 1, 0), (5, 4, 0))),
    "clown_chase": Family(scenarios.clown_chase, fixed((1, 3, 0), (2, 4, 0)), style="rooms"),
    "search_rescue": Family(scenarios.search_rescue, fixed((1, 160, 0), (2, 161, 0))),
}

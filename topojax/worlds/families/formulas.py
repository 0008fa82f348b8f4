"""The Betti numbers that families promise, from counts of features alone.

docs/worlds.md derives them.
"""

from collections.abc import Callable, Sequence

from topojax.worlds.families.draft import Draft, Partition
from topojax.worlds.surface import WALL, Surface
from topojax.worlds.world import Betti

Promise = tuple[Betti, Betti]  # walkable, sealed


def fixed(walkable: Betti, sealed: Betti) -> Callable[[Draft], Promise]:
    return lambda draft: (walkable, sealed)


def carved(draft: Draft) -> Promise:
    """A tree of passages with some loops opened; shutting a door cuts off a pocket."""
    return (1, draft.n_loops, 0), (1 + draft.n_chambers, draft.n_loops, 0)


def features(draft: Draft) -> Promise:
    """Free-standing obstacles, rooms and partitions on any surface."""
    solids, rooms = draft.n_holes + draft.n_decoys, draft.n_chambers + draft.n_shells
    shut = [line._replace(gaps=line.gaps - line.hidden) for line in draft.partitions]
    return betti(draft.surface, solids, draft.partitions), betti(draft.surface, solids, shut, rooms)


def betti(surface: Surface, solids: int, lines: Sequence[Partition], rooms: int = 0) -> Betti:
    """Of a surface less some discs, some parallel lines with gaps, and some closed rings."""
    euler, regions = surface.euler - solids, 1
    if lines:
        across, along = surface.rules if lines[0].vertical else surface.rules[::-1]
        euler -= sum(line.gaps - (along == WALL) for line in lines)
        cuts = sum(line.gaps == 0 for line in lines)
        regions = 1 + cuts if across == WALL else max(1, cuts)
    b0, b2 = regions + rooms, int(surface.closed and not (solids or lines or rooms))
    return b0, b0 + b2 - euler, b2

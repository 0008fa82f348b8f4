"""The Betti numbers that families promise, from counts of features alone.

docs/worlds.md derives them.
"""

from collections.abc import Callable, Sequence

from topojax.worlds.data import Betti
from topojax.worlds.families.draft import Draft, Partition
from topojax.worlds.surface import WALL, Surface

__all__ = ["features"]

Promise = tuple[Betti | None, Betti | None]  # walkable and sealed; None promises nothing


def fixed(walkable: Betti | None, sealed: Betti | None) -> Callable[[Draft], Promise]:
    """The promise of a family whose worlds all have the same numbers."""
    return lambda draft: (walkable, sealed)


def carved(draft: Draft) -> Promise:
    """The promise for a tree of passages with loops opened, in which a door cuts off a pocket."""
    return (1, draft.n_loops, 0), (1 + draft.n_chambers, draft.n_loops, 0)


def features(draft: Draft) -> Promise:
    """The promise for free-standing obstacles, rooms and partitions, on any surface.

    Pass it as the `betti` of `register_family`.

    Args:
        draft: a finished draft, with its `n_holes`, `n_decoys`, `n_chambers`, `n_shells` and
            `partitions` set.

    Returns:
        The walkable and the sealed Betti numbers.
    """
    solids, rooms = draft.n_holes + draft.n_decoys, draft.n_chambers + draft.n_shells
    shut = [line._replace(gaps=line.gaps - line.hidden) for line in draft.partitions]
    return betti(draft.surface, solids, draft.partitions), betti(draft.surface, solids, shut, rooms)


def betti(surface: Surface, solids: int, lines: Sequence[Partition], rooms: int = 0) -> Betti:
    """Of `surface` without `solids` discs, these parallel lines and `rooms` closed rings."""
    euler, regions = surface.euler - solids, 1
    if lines:
        across, along = surface.rules if lines[0].vertical else surface.rules[::-1]
        euler -= sum(line.gaps - (along == WALL) for line in lines)
        cuts = sum(line.gaps == 0 for line in lines)
        regions = 1 + cuts if across == WALL else max(1, cuts)
    b0, b2 = regions + rooms, int(surface.closed and not (solids or lines or rooms))
    return b0, b0 + b2 - euler, b2

"""What one agent has stood on and seen. Cells are flat indices."""

import copy
import dataclasses

from topojax.stats.sightings import SeenCells


@dataclasses.dataclass
class Episode:
    """One episode, and the visits of all episodes in its world."""

    lifetime: dict[int, int] = dataclasses.field(default_factory=dict)  # steps spent on each cell
    teleported: bool = False
    horizon: int = 0
    steps: int = 0
    episode_return: float = 0.0
    visits: dict[int, int] = dataclasses.field(default_factory=dict)
    chambers: dict[int, int] = dataclasses.field(default_factory=dict)  # the step of first entry
    seen: SeenCells = dataclasses.field(default_factory=SeenCells)

    def __getstate__(self) -> dict[str, object]:
        return {name: copy.copy(value) for name, value in vars(self).items()}

    def visit(self, cell: int) -> bool:
        """Count a step on `cell`, and say whether it is new to the episode."""
        before = self.visits.get(cell, 0)
        self.visits[cell] = before + 1
        self.lifetime[cell] = self.lifetime.get(cell, 0) + 1
        return not before

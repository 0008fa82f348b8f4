"""One world, ready to be played by a single environment."""

import pickle
from typing import Any

import numpy as np

from topojax.bank import Bank
from topojax.worlds.world import World
from topojax_gym_bridge.kernel import Kernel
from topojax_gym_bridge.layout import Layout, topology_info
from topojax_gym_bridge.settings import Settings


class Stage:
    """It never changes, so copies and snapshots share it."""

    def __init__(self, world: World, settings: Settings) -> None:
        self.layout = Layout(world)
        self.kernel = Kernel(Bank([world]), settings.options, settings.device)
        self.free_cells = int(world.free.sum())
        self.horizon = int(self.kernel.horizons[0])
        self._topology = pickle.dumps(topology_info(world))  # loading is the fastest deep copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stage":
        return self

    @property
    def lure(self) -> np.ndarray:
        """(cells,): the steps to the cell that the deceptive reward leads to; -1 if cut off."""
        return np.asarray(self.kernel.params.tables.lure)[: self.layout.world.cells.size]

    def topology(self) -> dict[str, Any]:
        """A copy of the certificate, for `info`."""
        return pickle.loads(self._topology)

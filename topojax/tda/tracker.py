"""A Gymnasium wrapper that notes when each cell was found, for discovery-time persistence."""

import math
from typing import Any

import gymnasium
import numpy as np

from topojax import checks
from topojax.tda import sources
from topojax.tda.clouds import parse_cells
from topojax.tda.diagrams import Diagram
from topojax.tda.discovery import betti_at, discovery_diagram
from topojax.tda.visited import VisitedComplex
from topojax.worlds.codes import Cell
from topojax.worlds.world import Position


class ExplorationTracker(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Keeps the step at which each cell was first stood on, and first seen to be free.

    They are `visit_step` and `observed_step`, and `which` picks one as "visited" or "observed".
    A reset clears both. With `lifetime=True` only a new world does, and steps count on.
    """

    def __init__(self, env: gymnasium.Env, lifetime: bool = False) -> None:
        sources.core_of(env)
        self.lifetime = checks.flag("lifetime", lifetime)
        gymnasium.utils.RecordConstructorArgs.__init__(self, lifetime=lifetime)
        super().__init__(env)
        self.visit_step: dict[Position, int] = {}
        self.observed_step: dict[Position, int] = {}
        self._core: Any = env.unwrapped
        self._layout: Any = None
        self._solid: set[Position] = set()  # never free
        self._changing: set[Position] = set()  # bump doors and ice
        self._steps, self._coverage = 0, 0.0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(**kwargs)
        layout = self._core.layout
        if layout is not self._layout or not self.lifetime:
            self.visit_step, self.observed_step, self._steps = {}, {}, 0
        if layout is not self._layout:
            seasons = layout.extras.get("seasonal", {})
            waves = [*seasons.get("grow_layers", ()), *seasons.get("melt_layers", ())]
            doors = {cell for cell, door in layout.doors.items() if door.kind == "bump"}
            self._layout, self._changing = layout, doors.union(*waves)
            solid = {c for c, kind in layout.cell_types.items() if kind in (Cell.WALL, Cell.HOLE)}
            self._solid = solid - self._changing
        self._note(info)
        return obs, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._steps += 1
        self._note(result[4])
        return result

    def betti_curve(
        self, which: str = "observed", every: int = 1
    ) -> list[tuple[int, tuple[int, ...]]]:
        """`(step, (b0, b1, b2))` at each `every`-th step that found a cell, and at the last."""
        steps = sorted(set(self._found(which).values()))
        steps = sorted({*steps[:: checks.integer("every", every, 1)], *steps[-1:]})
        numbers = betti_at(self.discovery_diagram(which), np.array(steps))
        return list(zip(steps, map(tuple, numbers.tolist()), strict=True))

    def discovery_diagram(self, which: str = "observed") -> Diagram:
        """`{dim: [(birth, death)]}` in steps, over Z/2. What has not died, dies at infinity."""
        found, surface = self._found(which), sources.surface_in(self)
        times = np.full(surface.shape, np.inf)
        times.flat[parse_cells(surface, found)] = list(found.values())
        return discovery_diagram(surface, times)

    def recovery_steps(self, which: str = "observed") -> dict[str, Any]:
        """The first step with the Betti numbers of all free cells, and with each; None if none."""
        curve, target = self.betti_curve(which), self._free_betti()

        def first(dims: slice) -> int | None:
            return next((step for step, betti in curve if betti[dims] == target[dims]), None)

        per_dim = {dim: first(slice(dim, dim + 1)) for dim in range(3)}
        return {"betti_z2": first(slice(3)), "per_dim": per_dim}

    def summary(self, which: str = "observed") -> dict[str, Any]:
        """Coverage, recovery, and the numbers of infinite and of finite bars by dimension."""
        diagram, free = self.discovery_diagram(which), len(self._layout.free_cells)
        essential = {k: sum(bar[1] == math.inf for bar in bars) for k, bars in diagram.items()}
        return {
            "which": which,
            "steps": self._steps,
            "coverage": len(self.visit_step) / free,
            "observed_frac": len(self.observed_step) / free,
            "certified_betti_z2": list(self._core.topology.betti_z2),
            "betti_z2_free": list(self._free_betti()),
            "recovery": self.recovery_steps(which),
            "essential_bars": essential,
            "transient_bars": {dim: len(bars) - essential[dim] for dim, bars in diagram.items()},
        }

    def _note(self, info: dict[str, Any]) -> None:
        core, stood = self._core, [info["position"]]
        if info["coverage"] != self._coverage and self._layout.extras.get("wormholes"):
            stood += core.visit_counts  # a wormhole's entry is no position
        self._coverage = info["coverage"]
        for cell in stood:
            self.visit_step.setdefault(cell, self._steps)
        new = core.visible_cells().difference(self.observed_step) - self._solid
        if not new.isdisjoint(self._changing):
            new -= self._changing - sources.observed_cells(core)
        self.observed_step.update(dict.fromkeys(sorted(new), self._steps))

    def _found(self, which: str) -> dict[Position, int]:
        which = checks.choice("which", which, sources.SOURCES)
        if self._layout is None:
            raise gymnasium.error.ResetNeeded("nothing is tracked yet; call reset() first")
        return self.visit_step if which == "visited" else self.observed_step

    def _free_betti(self) -> tuple[int, ...]:
        return VisitedComplex(env=self, max_dim=2).add(self._layout.free_cells).betti()

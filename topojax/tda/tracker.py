"""A Gymnasium wrapper that notes when each cell was found, for discovery-time persistence."""

import math
from collections.abc import Sequence
from typing import TypedDict, Unpack, cast

import gymnasium
import numpy as np

from topojax import checks
from topojax.tda import sources
from topojax.tda.clouds import parse_cells
from topojax.tda.diagrams import Diagram, betti_at, discovery_diagram
from topojax.tda.sources import ResetOptions, StepResult
from topojax.tda.visited import VisitedComplex
from topojax.worlds.codes import Cell
from topojax.worlds.protocols import LayoutLike
from topojax.worlds.world import Position


class Recovery(TypedDict):
    """The first steps at which the cells found had the Betti numbers of all free cells."""

    betti_z2: int | None
    per_dim: dict[int, int | None]


class TrackerSummary(TypedDict):
    """What `ExplorationTracker.summary` returns."""

    which: str
    steps: int
    coverage: float
    observed_frac: float
    certified_betti_z2: list[int]
    betti_z2_free: list[int]
    recovery: Recovery
    essential_bars: dict[int, int]
    transient_bars: dict[int, int]


class _PositionInfo(TypedDict):
    position: Position
    coverage: float


class ExplorationTracker(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """A Gymnasium wrapper that notes when each cell was found, to follow the topology over time.

    Args:
        env: one gridworld from `topojax_gym_bridge.make`, wrapped or not.
        lifetime: keep the record, and count steps on, until the world changes. Otherwise every
            reset clears it.

    Attributes:
        visit_step (dict): the step at which each cell `(x, y)` was first stood on.
        observed_step (dict): the step at which each was first seen to be free.
    """

    def __init__(self, env: gymnasium.Env, lifetime: bool = False) -> None:
        self._core = sources.core_of(env)
        self.lifetime = checks.flag("lifetime", lifetime)
        gymnasium.utils.RecordConstructorArgs.__init__(self, lifetime=lifetime)
        super().__init__(env)
        self.visit_step: dict[Position, int] = {}
        self.observed_step: dict[Position, int] = {}
        self._layout: LayoutLike | None = None
        self._free: Sequence[Position] = ()
        self._has_wormholes = False
        self._solid: set[Position] = set()  # never free
        self._changing: set[Position] = set()  # bump doors and ice
        self._steps, self._coverage = 0, 0.0

    def reset(self, **kwargs: Unpack[ResetOptions]) -> tuple[object, dict[str, object]]:
        """Reset the environment.

        Args:
            **kwargs: `seed` and `options`, as Gymnasium's `reset` takes them.

        Returns:
            The environment's observation and info, unchanged.
        """
        obs, info = self.env.reset(**kwargs)
        layout = self._core.layout
        if layout is not self._layout or not self.lifetime:
            self.visit_step, self.observed_step, self._steps = {}, {}, 0
        if layout is not self._layout:
            seasons = layout.extras.get("seasonal", {})
            waves = [*seasons.get("grow_layers", ()), *seasons.get("melt_layers", ())]
            doors = {cell for cell, door in layout.doors.items() if door.kind == "bump"}
            self._layout, self._changing = layout, doors.union(*waves)
            self._free = layout.free_cells
            self._has_wormholes = bool(layout.extras.get("wormholes"))
            solid = {c for c, kind in layout.cell_types.items() if kind in (Cell.WALL, Cell.HOLE)}
            self._solid = solid - self._changing
        self._note(cast(_PositionInfo, info))
        return obs, info

    def step(self, action: object) -> StepResult:
        """Take one step, and record it.

        Args:
            action: one of the environment's actions.

        Returns:
            The environment's observation, reward, terminated, truncated and info, unchanged.
        """
        result = self.env.step(action)
        self._steps += 1
        self._note(cast(_PositionInfo, result[4]))
        return result

    def betti_curve(
        self, which: str = "observed", every: int = 1
    ) -> list[tuple[int, tuple[int, ...]]]:
        """Follow the Z/2 Betti numbers of the cells found so far.

        Args:
            which: "observed" for the cells seen to be free, or "visited" for those stood on.
            every: of the steps that found a cell, keep one in this many, and the last.

        Returns:
            `(step, (b0, b1, b2))` for each of those steps.
        """
        steps = sorted(set(self._found(which).values()))
        steps = sorted({*steps[:: checks.integer("every", every, 1)], *steps[-1:]})
        numbers = betti_at(self.discovery_diagram(which), np.array(steps))
        return list(zip(steps, map(tuple, numbers.tolist()), strict=True))

    def discovery_diagram(self, which: str = "observed") -> Diagram:
        """Compute when each component and each loop appeared and vanished, over Z/2.

        Args:
            which: "observed" for the cells seen to be free, or "visited" for those stood on.

        Returns:
            `{dim: [(birth, death), ...]}`, in steps. What has not died yet dies at infinity.
        """
        found, surface = self._found(which), sources.surface_in(self)
        times = np.full(surface.shape, np.inf)
        times.flat[parse_cells(surface, found)] = list(found.values())
        return discovery_diagram(surface, times)

    def recovery_steps(self, which: str = "observed") -> Recovery:
        """Find when the cells found first had the Betti numbers of all the free cells.

        Args:
            which: "observed" for the cells seen to be free, or "visited" for those stood on.

        Returns:
            A dict. `betti_z2` is the first step at which all three were right, and `per_dim` has
            that step for each dimension. A step is None if there has been none.
        """
        curve, target = self.betti_curve(which), self._free_betti()

        def first(dims: slice) -> int | None:
            return next((step for step, betti in curve if betti[dims] == target[dims]), None)

        per_dim = {dim: first(slice(dim, dim + 1)) for dim in range(3)}
        return {"betti_z2": first(slice(3)), "per_dim": per_dim}

    def summary(self, which: str = "observed") -> TrackerSummary:
        """Sum up the record.

        Args:
            which: "observed" for the cells seen to be free, or "visited" for those stood on.

        Returns:
            A dict of `which`, `steps`, the shares of free cells `coverage` and `observed_frac`, the
            world's `certified_betti_z2` and `betti_z2_free`, `recovery` as `recovery_steps` gives
            it, and by dimension the numbers of infinite `essential_bars` and of finite
            `transient_bars`.
        """
        diagram, free = self.discovery_diagram(which), len(self._free)
        essential = {k: sum(bar[1] == math.inf for bar in bars) for k, bars in diagram.items()}
        return {
            "which": which,
            "steps": self._steps,
            "coverage": len(self.visit_step) / free,
            "observed_frac": len(self.observed_step) / free,
            "certified_betti_z2": list(cast(Sequence[int], self._core.topology.betti_z2)),
            "betti_z2_free": list(self._free_betti()),
            "recovery": self.recovery_steps(which),
            "essential_bars": essential,
            "transient_bars": {dim: len(bars) - essential[dim] for dim, bars in diagram.items()},
        }

    def _note(self, info: _PositionInfo) -> None:
        core, stood = self._core, [info["position"]]
        if info["coverage"] != self._coverage and self._has_wormholes:
            stood += core.visit_counts  # a wormhole's entry is no position
        self._coverage = info["coverage"]
        for cell in stood:
            self.visit_step.setdefault(cell, self._steps)
        new = core.visible_cells().difference(self.observed_step) - self._solid
        if not new.isdisjoint(self._changing):
            new -= self._changing - core._observed_free
        self.observed_step.update(dict.fromkeys(sorted(new), self._steps))

    def _found(self, which: str) -> dict[Position, int]:
        which = checks.choice("which", which, sources.SOURCES)
        if self._layout is None:
            raise gymnasium.error.ResetNeeded("nothing is tracked yet; call reset() first")
        return self.visit_step if which == "visited" else self.observed_step

    def _free_betti(self) -> tuple[int, ...]:
        return VisitedComplex(env=self, max_dim=2).add(self._free).betti()

"""The editable multi-area world, which also steps one agent on the host."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt

from topojax import checks
from topojax.core.inputs import check_floats, real
from topojax.core.types import Array
from topojax.tasks.multi_area import graph
from topojax.tasks.multi_area.errors import (
    AreaPermissionError,
    CheckpointError,
    ConnectivityError,
    OverwriteError,
)
from topojax.tasks.multi_area.layout import (
    ACTIONS,
    MAX_CELLS,
    AgentCells,
    Area,
    AreaLayout,
    Cell,
    Move,
    Object,
    Path,
    WorldSnapshot,
    action_index,
    opposite,
    parts,
    renumbered,
)

if TYPE_CHECKING:
    import networkx

CellLike = Sequence[int | str] | Array  # (area, x, y); the area is an index or a name
Pair = Sequence[int] | Array


class GridWorld:
    """Rectangular areas joined by paths, which you build by edits and can walk one agent through.

    A cell is `(area, x, y)`, where the area is an index or a name. An edit that raises changes
    nothing. To step many agents at once, pass it as `world` to `make("TopoJAX/MultiArea-v0")`.

    Args:
        origin_shape: `(nx, ny)`, the cells of area 0, which is named "origin".
        seed: seeds the objects' draws in `step`.
    """

    def __init__(self, origin_shape: Pair = (1, 1), *, seed: int | None = None) -> None:
        self._layout = AreaLayout(())
        self._agent: AgentCells | None = None
        self._time = 0
        self._checkpoint: WorldSnapshot | None = None
        self._rng = np.random.default_rng(None if seed is None else checks.integer("seed", seed))
        self.add_area(origin_shape, "origin")

    @property
    def num_area(self) -> int:
        """The number of areas besides the origin."""
        return len(self._layout.areas) - 1

    @property
    def time(self) -> int:
        """The steps taken so far, over all trials."""
        return self._time

    @property
    def actions(self) -> tuple[Move, ...]:
        """Stay, up, down, right and left, as (dx, dy)."""
        return ACTIONS

    @property
    def has_reset_checkpoint(self) -> bool:
        """Whether `reset` has a checkpoint to go back to."""
        return self._checkpoint is not None

    @property
    def world(self) -> "networkx.Graph":
        """A new NetworkX graph of the cells, whose nodes have `altitude` and `blocked`."""
        return graph.as_networkx(self._layout)

    def betti_numbers(self, filled: bool = False) -> tuple[int, int]:
        """Count the parts and the loops of the graph of unblocked cells.

        Args:
            filled: leave out the cycle round each 2×2 square of an area, so that only holes count.

        Returns:
            The number of components, and the number of independent cycles.
        """
        return graph.betti_numbers(self._layout, checks.flag("filled", filled))

    def add_area(self, shape: Pair, name: str | None = None) -> int:
        """Add an area at altitude 0, which no path leads to yet.

        Args:
            shape: `(nx, ny)`, in cells.
            name: a name that no other area has.

        Returns:
            Its index.
        """
        nx, ny = (checks.integer("a side", side, 1) for side in parts("a shape (nx, ny)", shape, 2))
        if self._layout.offsets[-1] + nx * ny > MAX_CELLS:
            raise ValueError(f"an area of {nx}x{ny} takes the world past {MAX_CELLS:,} cells")
        area = Area(None if name is None else self._new_name(name), np.zeros((nx, ny)))
        self._edit(areas=(*self._layout.areas, area))
        return self.num_area

    def remove_area(self, area: int | str) -> None:
        """Remove an area with its paths and objects. Higher indices shift down.

        Args:
            area: its index or its name. It cannot be the origin, or hold the agent.
        """
        index = self.get_area_index(area)
        if index == 0:
            raise AreaPermissionError("the origin cannot be removed")
        if self._agent is not None:
            if any(cell[0] == index for cell in self._agent):
                raise AreaPermissionError(
                    f"the agent stands or respawns in area {area!r}; "
                    "move it first with init_agent(cell, overwrite=True)"
                )
            self._agent = AgentCells(*(renumbered(cell, index) for cell in self._agent))
        self._layout = self._layout.without_area(index)

    def set_area_name(self, area: int | str, name: str) -> None:
        """Name or rename an area.

        Args:
            area: its index or its present name.
            name: a name that no other area has.
        """
        if name is None or name != self.get_area_name(area):
            self._put_area(area, Area(self._new_name(name), self.get_area_altitude(area)))

    def get_area_name(self, area: int | str) -> str | None:
        """Look up the name of an area.

        Args:
            area: its index or its name.

        Returns:
            Its name, or None if it has none.
        """
        return self._layout.areas[self.get_area_index(area)].name

    def get_area_index(self, area: int | str) -> int:
        """Look up the index of an area.

        Args:
            area: its index or its name.

        Returns:
            Its index.
        """
        return self._layout.area_index(area)

    def get_area_shape(self, area: int | str) -> tuple[int, ...]:
        """Look up the shape of an area.

        Args:
            area: its index or its name.

        Returns:
            `(nx, ny)`.
        """
        return self._layout.areas[self.get_area_index(area)].altitude.shape

    def get_area_altitude(self, area: int | str) -> np.ndarray:
        """Look up the altitudes of an area.

        Args:
            area: its index or its name.

        Returns:
            `(nx, ny)` float64, a copy.
        """
        return self._layout.areas[self.get_area_index(area)].altitude.copy()

    def set_altitude(self, area: int | str, altitude_mat: npt.ArrayLike) -> None:
        """Overwrite the altitudes of an area. A move earns the altitude that it loses.

        Args:
            area: its index or its name.
            altitude_mat: `(nx, ny)` finite numbers, indexed `[x, y]`.
        """
        checked = check_floats("altitude_mat", altitude_mat, self.get_area_shape(area))
        self._put_area(area, Area(self.get_area_name(area), np.array(checked, np.float64)))

    def add_path(
        self, coord_from: CellLike, coord_to: CellLike, register_action: Pair | int | None = None
    ) -> None:
        """Link two areas in both directions.

        Args:
            coord_from: a cell `(area, x, y)` on the edge of one area.
            coord_to: a cell on the edge of another.
            register_action: the move that leads there, as `(dx, dy)` or as its index in `actions`.
                If left out, the first of up, down, right and left that is free at both ends.
        """
        layout = self._layout
        source, target = layout.cell(coord_from), layout.cell(coord_to)
        if source[0] == target[0]:
            raise AreaPermissionError(f"a path joins two areas; {source} and {target} share one")
        moves = ACTIONS[1:] if register_action is None else [ACTIONS[action_index(register_action)]]
        for cell in (source, target):
            if not any(layout.is_free(cell, move) for move in ACTIONS[1:]):
                raise ConnectivityError(f"{cell} has four neighbours; choose a cell on a free edge")
        if any({source, target} == set(path[:2]) for path in layout.paths):
            raise OverwriteError(f"a path already joins {source} and {target}")
        free = [
            move
            for move in ACTIONS[1:]
            if layout.is_free(source, move) and layout.is_free(target, opposite(move))
        ]
        usable = [move for move in moves if move in free]
        if not usable:
            asked = "" if register_action is None else f" by {register_action!r}"
            raise ConnectivityError(
                f"no path from {source} to {target}{asked}: it must leave one area and enter the "
                f"other through unlinked sides; free directions: {free or 'none'}"
            )
        self._edit(paths=(*layout.paths, Path(source, target, usable[0])))

    def remove_path(self, coord_from: CellLike, coord_to: CellLike) -> None:
        """Remove a path in both directions. If there is none, it only warns.

        Args:
            coord_from: the cell `(area, x, y)` at one end.
            coord_to: the cell at the other.
        """
        source, target = self._layout.cell(coord_from), self._layout.cell(coord_to)
        kept = tuple(path for path in self._layout.paths if set(path[:2]) != {source, target})
        if len(kept) == len(self._layout.paths):
            warnings.warn(f"no path joins {source} and {target}", RuntimeWarning, stacklevel=2)
        self._edit(paths=kept)

    def add_object(self, coord: CellLike, reward: float, prob: float, punish: float = 0) -> None:
        """Put on a cell an object, which pays the agent that reaches it and ends the trial.

        Args:
            coord: the cell, `(area, x, y)`.
            reward: what it pays with the chance `prob`.
            prob: from 0 to 1.
            punish: what it pays otherwise.
        """
        cell = self._layout.cell(coord)
        if cell in self._layout.objects:
            raise OverwriteError(f"{cell} already has an object; change it with update_object")
        self._put_object(cell, Object(reward, prob, punish))

    def remove_object(self, coord: CellLike) -> None:
        """Remove an object.

        Args:
            coord: the object's cell, `(area, x, y)`.
        """
        cell = self._object_cell(coord)
        self._edit(objects={at: item for at, item in self._layout.objects.items() if at != cell})

    def update_object(self, coord: CellLike, **fields: float) -> None:
        """Change an object.

        Args:
            coord: the object's cell, `(area, x, y)`.
            **fields: new values of `reward`, `prob` or `punish`. Any other name only warns.
        """
        cell = self._object_cell(coord)
        for name in [name for name in fields if name not in Object._fields]:
            message = checks.unknown("object field", name, Object._fields)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            del fields[name]
        self._put_object(cell, self._layout.objects[cell]._replace(**fields))

    def get_object_attribute(self, coord: CellLike, name: str) -> float | Cell:
        """Look up one field of an object.

        Args:
            coord: the object's cell, `(area, x, y)`.
            name: "reward", "prob", "punish" or "coord".

        Returns:
            Its value.
        """
        cell = self._object_cell(coord)
        attributes = self._layout.objects[cell]._asdict() | {"coord": cell}
        return attributes[checks.choice("object field", name, attributes)]

    def block(self, coord: CellLike) -> None:
        """Make a cell refuse entry. An agent that is on it may still leave.

        Args:
            coord: the cell, `(area, x, y)`.
        """
        self._edit(blocked=self._layout.blocked | {self._layout.cell(coord)})

    def unblock(self, coord: CellLike) -> None:
        """Let a cell be entered again.

        Args:
            coord: the cell, `(area, x, y)`.
        """
        self._edit(blocked=self._layout.blocked - {self._layout.cell(coord)})

    def init_agent(self, init_coord: CellLike = (0, 0, 0), overwrite: bool = False) -> None:
        """Place the agent.

        Args:
            init_coord: the cell `(area, x, y)` on which it starts this trial and every later one.
            overwrite: whether it may replace an earlier agent.
        """
        cell = self._layout.cell(init_coord)
        if not checks.flag("overwrite", overwrite) and self._agent is not None:
            raise OverwriteError("there is already an agent; pass overwrite=True to replace it")
        self._agent = AgentCells(cell, cell)

    def get_agent_state(self, when: str = "current") -> Cell:
        """Look up where the agent is.

        Args:
            when: "current" for where it stands, or "init" for where it starts each trial.

        Returns:
            The cell, `(area, x, y)`.
        """
        return getattr(self._placed_agent(), checks.choice("when", when, AgentCells._fields))

    def set_reset_checkpoint(self, overwrite: bool = False) -> None:
        """Remember the layout, the objects, the agent and the time, for `reset`.

        Args:
            overwrite: whether it may replace an earlier checkpoint.
        """
        if not checks.flag("overwrite", overwrite) and self._checkpoint is not None:
            raise OverwriteError("there is already a checkpoint; pass overwrite=True to replace it")
        self._checkpoint = self._snapshot()

    def reset(self) -> None:
        """Go back to the checkpoint's layout, objects, agent and time."""
        if self._checkpoint is None:
            raise CheckpointError("there is no checkpoint; call set_reset_checkpoint() first")
        self._layout, self._agent, self._time = self._checkpoint

    def step(self, action: Pair | int) -> tuple[Cell, float, bool]:
        """Move the agent once. If it reaches an object, it is then put back on its first cell.

        Args:
            action: `(dx, dy)`, or its index in `actions`.

        Returns:
            The cell `(area, x, y)` that it reached, the reward, and whether the trial ended.
        """
        layout, agent = self._layout, self._placed_agent()
        old = layout.number(agent.current)
        new = layout.next_cell[old, action_index(action)]
        cell = tuple(layout.coords[new].tolist())
        reward = float(layout.altitude[old] - layout.altitude[new])
        item = layout.objects.get(cell)
        if item is not None:
            reward += item.reward if self._rng.random() < item.prob else item.punish
        self._time += 1
        self._agent = AgentCells(cell if item is None else agent.init, agent.init)
        return cell, reward, item is not None

    def __repr__(self) -> str:
        layout = self._layout
        sections: dict[str, Sequence[object]] = {
            "areas": [
                f"[{index}] {area.altitude.shape}" + (f" {area.name!r}" if area.name else "")
                for index, area in enumerate(layout.areas)
            ],
            "paths": [
                f"{source} + {action} -> {target}" for source, target, action in layout.paths
            ],
            "objects": [f"{cell} {item}" for cell, item in layout.objects.items()],
            "blocked": sorted(layout.blocked),
        }
        lines = ["GridWorld", f"time: {self._time}"]
        for title, rows in sections.items():
            lines += [f"{title}:{'' if rows else ' none'}", *(f"  {row}" for row in rows)]
        lines += [f"actions: {ACTIONS}", f"agent: {self._agent or 'none'}"]
        return "\n".join([*lines, f"has_reset_checkpoint: {self.has_reset_checkpoint}"])

    def _snapshot(self) -> WorldSnapshot:
        return WorldSnapshot(self._layout, self._agent, self._time)

    def _edit(self, **fields: object) -> None:
        self._layout = dataclasses.replace(self._layout, **fields)  # type: ignore[arg-type]

    def _put_area(self, area: int | str, new: Area) -> None:
        areas = list(self._layout.areas)
        areas[self.get_area_index(area)] = new
        self._edit(areas=tuple(areas))

    def _new_name(self, name: object) -> str:
        if not isinstance(name, str) or not name:
            raise ValueError(f"an area's name must be text that is not empty, got {name!r}")
        if any(area.name == name for area in self._layout.areas):
            raise RuntimeError(f"an area is already named {name!r}; choose another name")
        return str(name)

    def _put_object(self, cell: Cell, given: Object) -> None:
        prob = checks.probability("prob", given.prob)
        item = Object(real("reward", given.reward), prob, real("punish", given.punish))
        self._edit(objects=self._layout.objects | {cell: item})

    def _object_cell(self, coord: CellLike) -> Cell:
        cell = self._layout.cell(coord)
        if cell not in self._layout.objects:
            placed = list(self._layout.objects)
            raise ValueError(f"no object at {cell}; cells with one: {placed[:12] or 'none'}")
        return cell

    def _placed_agent(self) -> AgentCells:
        if self._agent is None:
            raise ValueError("the world has no agent; call init_agent() first")
        return self._agent

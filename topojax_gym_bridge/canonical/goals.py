"""The goals of a world: where they lie, how far they are, and how long an episode may take."""

import functools
import pickle
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from topojax.worlds.codes import RIGHT, Cell
from topojax.worlds.registry import IDS, Entry, entry
from topojax.worlds.routes import Planner, horizon_for, landings
from topojax.worlds.world import Position, World
from topojax_gym_bridge.canonical.regions import ROOMS, Regions
from topojax_gym_bridge.canonical.spec import EXTRA_CATEGORIES
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.topogym.layout import Layout
from topojax_gym_bridge.topogym.settings import GridSettings

_PLACEMENT_SALT = 28481  # with it, a `TopoGym/` world has the goals that it has in TopoGym


class Goal(NamedTuple):
    """Something that an agent may be sent to.

    Attributes:
        cell: its `(x, y)`.
        category: "treasure", "person", "key", "flag", "lamp" or "bell".
    """

    cell: Position
    category: str


class WorldGoals:
    """All that the layer knows of one world. It never changes, so copies share it.

    Attributes:
        goals: the world's own first; none if it has no goal, or `count` is 0.
        cells: their flat indices.
    """

    def __init__(self, layout: Layout, count: int, category: str) -> None:
        self._arguments = layout, count, category
        self.world, self.regions = layout.world, Regions(layout)
        if count > 1 and layout.goal is None:
            raise ValueError(f"n_goals above 1 needs a world with a goal; {self.world!r} has none")
        own = [Goal(layout.goal, category)] if count and layout.goal else []
        self.goals = (*own, *(self._placed(count) if count > 1 else ()))
        self.cells = [self.world.index(goal.cell) for goal in self.goals]
        self._horizons: dict[Position, int] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return WorldGoals, self._arguments

    def __deepcopy__(self, memo: dict[int, object]) -> "WorldGoals":
        return self

    @functools.cached_property
    def distances(self) -> list[np.ndarray]:
        """For each goal, `(cells,)`: the steps to it over free cells, or -1."""
        world = self.world
        return [world.surface.distances(world.free, goal.cell).ravel() for goal in self.goals]

    def horizon(self, start: Position) -> int:
        """That of an episode from `start` to the farthest goal."""
        if start not in self._horizons:
            actions = _actions_from(self.world, start)[self.cells]
            farthest = int(actions[np.isfinite(actions)].max(initial=0))
            self._horizons[start] = horizon_for(self.world, farthest)
        return self._horizons[start]

    def target(self, index: int) -> str:
        """A goal in words, with the place that holds it."""
        place = self.regions.place(self.cells[index])
        return f"the {self.goals[index].category}" + (f" in {place}" if place else "")

    def described(self) -> Info:
        """A copy of what a reset adds to `info["privileged"]`."""
        return pickle.loads(self._described)

    @functools.cached_property
    def _described(self) -> bytes:
        goals = [{"cell": list(cell), "category": category} for cell, category in self.goals]
        return pickle.dumps({"topology": self.regions.topology(), "goals": goals})

    def _placed(self, count: int) -> list[Goal]:
        """The other goals: one to a room that has none yet, and then anywhere."""
        world, regions = self.world, self.regions
        reached = np.isfinite(_actions_from(world, world.start)).reshape(world.surface.shape)
        xs, ys = np.nonzero((reached & (world.cells == Cell.EMPTY)).T)
        cells = ys * world.size[0] + xs
        cells = cells[cells != world.index(world.start)]
        if len(cells) < count - 1:
            raise ValueError(
                f"{world!r} has room for {len(cells) + 1} goals within reach of its start, and "
                f"n_goals is {count}"
            )
        taken = regions.ids[world.index(world.goal or world.start)]
        rooms = np.unique(regions.ids[cells]).tolist()
        rooms = [room for room in rooms if regions.listed[room]["kind"] in ROOMS and room != taken]
        seed = world.require_certificate()["layout_seed"] or 0
        rng, placed = np.random.default_rng([seed, count, _PLACEMENT_SALT]), []
        for category in EXTRA_CATEGORIES[: count - 1]:
            among = cells
            if rooms:
                among = cells[regions.ids[cells] == rooms.pop(rng.integers(len(rooms)))]
            cell = int(among[rng.integers(len(among))])
            cells = cells[cells != cell]
            placed.append(Goal(divmod(cell, world.size[0])[::-1], category))
        return placed


def goals_of(layout: Layout, settings: GridSettings, n_goals: int) -> WorldGoals:
    """The goals that an environment with these settings has in one of its worlds."""
    named = entry_of(layout.world) or settings.entry
    category = "person" if named and named.builder == "search_rescue" else "treasure"
    return WorldGoals(layout, n_goals if settings.options.goal else 0, category)


def entry_of(world: World) -> Entry | None:
    name = IDS.get(str(world.require_certificate()["id"]))
    return None if name is None else entry(name)


def _actions_from(world: World, start: Position) -> np.ndarray:
    """`(cells,)`: the fewest egocentric actions to each, as a horizon counts them; inf if none."""
    planner = Planner(world)
    if world.wormholes and str(world.require_certificate()["id"]).startswith("TopoGym/"):
        # Its published horizons have an agent leave a wormhole facing right, and turn on it freely.
        poses, successors = np.arange(len(planner.successors)), planner.successors
        successors[:, 2] += RIGHT * (np.append(landings(world), -1)[planner.entered[:, 2]] >= 0)
        successors[:, :2] = (poses & ~3)[:, None] | np.add.outer(poses, (3, 1)) % 4
    actions = csgraph.dijkstra(planner.graph(bumps=False), indices=planner.pose(start))
    return actions.reshape(-1, 4).min(axis=1)

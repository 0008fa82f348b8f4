"""What `env.unwrapped` can say about its world and about the agent's discoveries."""

import abc
import dataclasses
from collections.abc import Iterable

import gymnasium
import jax
import networkx
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from topojax import checks
from topojax.bank.routes import lure_table
from topojax.env.actions import EgocentricAction, FourwayAction
from topojax.env.mechanics.seasons import Seasons
from topojax.env.state import State
from topojax.render.topology import overlay_h1
from topojax.stats.sightings import in_sight
from topojax.tda.visited import VisitedComplex
from topojax.worlds.codes import DOWN, LEFT, RIGHT, UP
from topojax.worlds.homology import betti_numbers
from topojax.worlds.registry import Entry
from topojax.worlds.routes import Planner, landings
from topojax.worlds.world import Position, World
from topojax_gym_bridge.lanes import NOT_BEGUN, Frame
from topojax_gym_bridge.topogym.config import TopoGenConfig2D
from topojax_gym_bridge.topogym.curvature import overlay_heat
from topojax_gym_bridge.topogym.features import cells_of
from topojax_gym_bridge.topogym.internals import without_internals
from topojax_gym_bridge.topogym.kernel import Aim, Kernel
from topojax_gym_bridge.topogym.layout import Layout, values_of
from topojax_gym_bridge.topogym.metadata import HomologyStats, TopologyMetadata
from topojax_gym_bridge.topogym.readonly import Constant, ReadOnlyDict, fixed
from topojax_gym_bridge.topogym.records import Episode
from topojax_gym_bridge.topogym.registry import TOP_TOPOLOGIES
from topojax_gym_bridge.topogym.settings import (
    GridSettings,
    checked_cell,
    checked_demonstration,
    require_free,
)
from topojax_gym_bridge.topogym.switches import is_on

_in_sight = jax.jit(in_sight, static_argnums=2)
_CERTIFIED = {"certified": "betti_z2", "certified_sealed": "betti_z2_sealed"}


@without_internals
class Queries(abc.ABC):
    """The members of TopoGym's environments beside Gymnasium's. Cells are `(x, y)`."""

    DIM, DECEPTIVE_SHAPING = Constant(2), Constant(0.01)
    ACTION_LEFT, ACTION_RIGHT, ACTION_FORWARD = (Constant(int(k)) for k in EgocentricAction)
    MOVE_UP, MOVE_DOWN, MOVE_LEFT, MOVE_RIGHT = (Constant(int(k)) for k in FourwayAction)
    _episode: Episode
    _index = 0  # of the world, in the kernel's bank

    def __init__(self, settings: GridSettings, layout_seed: int | None) -> None:
        self._settings, self._layout_seed = settings, layout_seed
        self._shows_heatmap = is_on("OLLIVIER_HEATMAP")
        self._shows_loops = is_on("TOPOGYM_OVERLAY") or is_on("OVERLAY_ENABLED")
        self._p_slip, self._complex = settings.options.p_slip, str(self.topology["complex"])
        self._reveal_hidden = settings.reveal_hidden

    @property
    @abc.abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abc.abstractmethod
    def _kernel(self) -> Kernel: ...

    @abc.abstractmethod
    def _lane_state(self) -> State | None:
        """None before the first episode."""

    def _aim(self) -> Aim:
        return self._episode.aim

    def _changed(self, **arguments: object) -> None:  # noqa: B027
        """Hear which arguments of `make` would give the settings that have just been assigned."""

    @fixed
    def actions(self) -> str:
        """The option: "egocentric" or "fourway"."""
        return self._kernel.env.actions

    @fixed
    def obs_mode(self) -> str:
        """The kind of observation."""
        return self._kernel.env.obs_mode

    @fixed
    def view_radius(self) -> int:
        """The view is twice this and one cells square."""
        return self._kernel.env.view_radius

    @fixed
    def reward_mode(self) -> str:
        """The kind of reward."""
        return self._kernel.env.reward_mode

    @fixed
    def goal_exists(self) -> bool:
        """The option `goal`."""
        return self._kernel.env.goal

    @fixed
    def layout_seed(self) -> int | None:
        """The seed of its one world; None if each episode has a new one."""
        return self._layout_seed

    @fixed
    def theme(self) -> str:
        """The one look that pictures have."""
        return "classic"

    @fixed
    def cfg(self) -> TopoGenConfig2D:
        """The generator's fields. A Top world, a scenario or a map sets only `base` and `size`."""
        return self.layout._cfg

    @fixed
    def identification(self) -> str:
        """The `topology` of a world of the Top slice."""
        return TOP_TOPOLOGIES[self._entry_in("Top", "identification").family]

    @fixed
    def scenario(self) -> str:
        """The name of a scenario of the Texture slice."""
        return str(self._entry_in("Texture", "scenario").builder)

    @fixed
    def forced_season(self) -> str | None:
        """The option `season` of a scenario of the Texture slice."""
        self._entry_in("Texture", "forced_season")
        return self._settings.options.season

    @property
    def p_slip(self) -> float:
        """The chance that a random action replaces the agent's. It may be set."""
        return self._p_slip

    @p_slip.setter
    def p_slip(self, chance: float) -> None:
        self._p_slip = checks.probability("p_slip", chance)
        self._changed(p_slip=self._p_slip)

    @property
    def complex_backend(self) -> str:
        """The complex of the methods' Betti numbers: "cubical" or "rips". It may be set."""
        return self._complex

    @complex_backend.setter
    def complex_backend(self, name: str) -> None:
        self._complex = checks.choice("complex_backend", name, ("cubical", "rips"))

    @property
    def reveal_hidden(self) -> bool:
        """Whether pictures dim nothing, and mark the bump doors that are shut. It may be set."""
        return self._reveal_hidden

    @reveal_hidden.setter
    def reveal_hidden(self, on: bool) -> None:
        self._reveal_hidden = bool(on)
        self._changed(reveal_hidden=bool(on))

    @property
    def teleport(self) -> bool:
        """Whether `reset` takes the option `teleport`. It may be set."""
        return self._settings.teleport

    @teleport.setter
    def teleport(self, on: bool) -> None:
        self._settings = dataclasses.replace(self._settings, teleport=checks.flag("teleport", on))
        self._changed(teleport=self.teleport)

    @property
    def demonstration(self) -> frozenset[Position]:
        """The cells to which `reset` may teleport without an earlier visit. It may be set."""
        return self._settings.demonstration

    @demonstration.setter
    def demonstration(self, cells: Iterable[Position]) -> None:
        settings = dataclasses.replace(self._settings, demonstration=checked_demonstration(cells))
        if not settings.procedural:
            settings.require_demonstration_in(self.world)
        self._settings = settings
        self._changed(demonstration=sorted(self.demonstration))

    @fixed
    def horizon(self) -> int:
        """The steps after which an episode is truncated."""
        return self._aim().horizon or self._kernel.horizon(self._index, self._lane_state())

    @property
    def season(self) -> str | None:
        """This episode's season, in a world that has seasons."""
        if not self.world.seasonal or (state := self._lane_state()) is None:
            return None
        return "winter" if state.mechanics[Seasons().name] else "summer"

    @property
    def world(self) -> World:
        """The present world."""
        return self.layout.world

    @property
    def topology(self) -> TopologyMetadata:
        """Its certificate, whose keys also read as attributes."""
        return self.layout.metadata

    @property
    def visit_counts(self) -> dict[Position, int]:
        """The steps of this episode spent on each cell; the reset counts as one."""
        return self._by_position(self._episode.visits)

    @property
    def lifetime_visit_counts(self) -> dict[Position, int]:
        """`visit_counts` summed over all episodes in this world."""
        return self._by_position(self._episode.lifetime)

    @property
    def chamber_entry_steps(self) -> dict[int, int]:
        """The step at which this episode first entered each chamber, by its place in `features`."""
        entries = self._episode.chambers
        # `features` has the same order, but topogym may take minutes to generate it.
        first = [f.kind for f in self.layout._read_features].index("chamber") if entries else 0
        return ReadOnlyDict({first + chamber: step for chamber, step in entries.items()})

    @property
    def deception(self) -> dict[str, object]:
        """The `distractor` that the deceptive reward leads to, and the `field` of steps to it."""
        if self.reward_mode != "deceptive":
            raise ValueError(f"deception needs reward_mode='deceptive', not {self.reward_mode!r}")
        steps = lure_table(self.world)
        return {"distractor": cells_of(steps == 0)[0], "field": values_of(steps, steps >= 0)}

    @property
    def _observed_free(self) -> set[Position]:
        # Code written for TopoGym reads this name; `cell_mask("observed")` is the public form.
        return set(self._positions(self._episode.seen.cells))

    def cell_mask(self, which: str) -> np.ndarray:
        """Give a set of cells as a mask.

        Args:
            which: "visited" or "observed" in this episode, or "lifetime" for all visits.

        Returns:
            `(H, W)` bool.
        """
        episode = self._episode
        sets = {
            "visited": episode.visits,
            "lifetime": episode.lifetime,
            "observed": episode.seen.cells,
        }
        cells = sets[checks.choice("set of cells", which, sets)]
        mask = np.zeros(self.world.surface.shape, bool)
        mask.flat[np.fromiter(cells, np.intp, len(cells))] = True
        return mask

    def visible_cells(self) -> set[Position]:
        """List what the agent sees now.

        Returns:
            The `(x, y)` of the cells in sight, obstacles included.
        """
        state, kernel = self._begun_state(), self._kernel
        sight = np.asarray(_in_sight(state, kernel.params, kernel.env))
        pose = np.vstack([state.world, *state.xy, state.frame])
        cells = kernel.views.of(sight[None], pose, only_free=False)
        return set(self._positions(cells[cells >= 0].tolist()))

    def optimal_actions(self) -> int | None:
        """Read the certified length of the route from the start to the goal.

        Returns:
            The egocentric actions, without bumps at doors; None without a goal or a route.
        """
        return self.world.require_certificate()["optimal_actions"] if self.goal_exists else None

    def actions_between(self, source: Position, target: Position) -> int | None:
        """Count the fewest egocentric actions from one cell to another.

        Args:
            source: `(x, y)`, on which the agent faces up.
            target: `(x, y)`.

        Returns:
            The actions, without bumps at doors; None without a route.
        """
        return self.actions_from(source).get(checked_cell("target", target))

    def actions_from(self, source: Position) -> dict[Position, int]:
        """Count the fewest egocentric actions from one cell to every other.

        Args:
            source: `(x, y)`, on which the agent faces up.

        Returns:
            `actions_between` for each cell that can be reached.
        """
        x, y = source = checked_cell("source", source)
        if not (0 <= x < self.world.size[0] and 0 <= y < self.world.size[1]):
            require_free("source", source, self.world)
        planner = Planner(self.world)
        steps = csgraph.dijkstra(planner.graph(bumps=False), indices=planner.pose(source))
        fewest = steps.reshape(*self.world.surface.shape, 4).min(axis=2)
        reached = np.isfinite(fewest)
        return values_of(np.where(reached, fewest, 0).astype(int), reached)

    def shortest_path(self, a: Position | None = None, b: Position | None = None) -> list[Position]:
        """Find a shortest walk over free cells.

        Args:
            a: its first `(x, y)`; the start if left out.
            b: its last; the goal if left out.

        Returns:
            Its cells, with a wormhole's exit after its entry. Empty if there is no walk.
        """
        world = self.world
        if b is None and world.goal is None:
            raise ValueError("this world has no goal; give shortest_path its end, b=(x, y)")
        given = [world.start if a is None else a, world.goal if b is None else b]
        ends = [checked_cell("an end of the path", end) for end in given]
        for end in ends:
            require_free("the end of the path", end, world)
        first, last = map(world.index, ends)
        ahead, exits = world.surface.neighbours[:, [RIGHT, UP, LEFT, DOWN]], landings(world)
        cells = np.arange(len(ahead))[:, None]
        ahead = np.where(np.append(world.free.ravel(), False)[ahead], ahead, cells)
        arrivals = np.where((exits[ahead] >= 0) & (ahead != last), exits[ahead], ahead)
        graph = sparse.csr_array(
            (np.ones(arrivals.size), arrivals.ravel(), 4 * np.arange(len(ahead) + 1)),
            (len(ahead),) * 2,
        )
        previous = csgraph.breadth_first_order(graph, first)[1]
        path = [last]
        while (cell := path[-1]) != first:
            if (before := int(previous[cell])) < 0:
                return []
            entered = int(ahead[before, np.argmax(arrivals[before] == cell)])
            path += [before] if entered == cell else [entered, before]
        return self._positions(path[::-1])

    def bottlenecks(self) -> list[Position]:
        """Find the passages that are one cell wide.

        Returns:
            The free cells that are open on two opposite sides and no other, sorted.
        """
        free = self.world.free
        sides = np.append(free.ravel(), False)[self.world.surface.neighbours].T
        straight = (sides[UP] == sides[DOWN]) & (sides[LEFT] == sides[RIGHT])
        return sorted(cells_of(free & (straight & (sides[UP] != sides[LEFT])).reshape(free.shape)))

    def graph(self) -> networkx.Graph:
        """Build the graph of the world.

        Returns:
            The free cells `(x, y)`, joined where they share a side.
        """
        graph = networkx.Graph()
        graph.add_nodes_from(self.layout.free_cells)
        ends = (self._positions(end.tolist()) for end in self.world.surface.edges(self.world.free))
        graph.add_edges_from(zip(*ends, strict=True))
        return graph

    def ollivier_ricci(self) -> dict[Position, float]:
        """Compute the Ollivier-Ricci curvature of `graph()`.

        Returns:
            For each free cell, the mean over its edges. It is computed once, and is read-only.
        """
        return self.layout._curvature_of_cells

    def homology_stats(self, which: str = "observed") -> HomologyStats:
        """Count the holes of a set of cells.

        Args:
            which: "observed" or "visited" in this episode, "certified" or "certified_sealed".

        Returns:
            The Z/2 Betti numbers, as `h0`, `h1` and `h2`.
        """
        which = checks.choice("which", which, ("observed", "visited", *_CERTIFIED))
        if which in _CERTIFIED:
            return HomologyStats(*getattr(self.topology, _CERTIFIED[which]))
        return HomologyStats(*self._betti(self.cell_mask(which)))

    def visited_betti(self) -> tuple[int, ...]:
        """Count the holes of the cells stood on in this episode.

        Returns:
            `(b0, b1, b2)` over Z/2. The Rips complex gives only b0 and b1.
        """
        return self._betti(self.cell_mask("visited"))

    def observed_betti(self) -> tuple[int, ...]:
        """Count the holes of the cells seen to be free in this episode.

        Returns:
            `(b0, b1, b2)` over Z/2. The Rips complex gives only b0 and b1.
        """
        return self._betti(self.cell_mask("observed"))

    def free_betti(self) -> tuple[int, ...]:
        """Count the holes of all free cells.

        Returns:
            `(b0, b1, b2)` over Z/2. The Rips complex gives only b0 and b1.
        """
        return self._betti(self.world.free)

    def h1_representatives(self) -> list[dict[str, frozenset[Position]]]:
        """Find the regions that the visits of all episodes enclose.

        Returns:
            For each, the sets of cells `cycle`, `rim` and `pocket`, as `VisitedComplex.rims` has.
        """
        visited = VisitedComplex(base=self.world).add(self.lifetime_visit_counts)
        return [dict(rim) for rim in visited.rims(self._observed_free)]

    def _entry_in(self, slice: str, name: str) -> Entry:
        if (entry := self._settings.entry) is None or entry.slice != slice:
            raise AttributeError(f"only an environment of the {slice} slice has {name}")
        return entry

    def _begun_state(self) -> State:
        if (state := self._lane_state()) is None:
            raise gymnasium.error.ResetNeeded(NOT_BEGUN)
        return state

    def _draw(self, mode: str | None) -> Frame:
        if mode == "ansi":
            env, params = self._kernel.env, self._kernel.params
            return env.render_text(self._begun_state(), params, reveal_hidden=self.reveal_hidden)
        picture = self._picture(None)
        if self._shows_heatmap:
            picture = self._with_heatmap(picture)
        return self._with_loops(picture) if self._shows_loops else picture

    def _picture(self, tile: int | None) -> np.ndarray:
        env, params = self._kernel.env, self._kernel.params
        return env.render_rgb(
            self._begun_state(), params, reveal_hidden=self.reveal_hidden, tile=tile
        )

    def _with_loops(self, picture: np.ndarray) -> np.ndarray:
        visited, observed = self.cell_mask("lifetime"), self.cell_mask("observed")
        return overlay_h1(picture, self.world, visited, observed)

    def _with_heatmap(self, picture: np.ndarray) -> np.ndarray:
        return overlay_heat(picture, self.layout._curvature)

    def _betti(self, mask: np.ndarray) -> tuple[int, ...]:
        if self.complex_backend == "rips":
            return VisitedComplex("vr", base=self.world).add(np.argwhere(mask)[:, ::-1]).betti()
        return betti_numbers(self.world.surface, mask)

    def _positions(self, cells: Iterable[int]) -> list[Position]:
        width = self.world.size[0]
        return [(cell % width, cell // width) for cell in cells]

    def _by_position(self, counts: dict[int, int]) -> dict[Position, int]:
        return ReadOnlyDict(zip(self._positions(counts), counts.values(), strict=True))

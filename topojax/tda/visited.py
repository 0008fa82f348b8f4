"""The complex of an archive of cells or vectors."""

import logging
import operator
from typing import TYPE_CHECKING, Self, TypedDict, Unpack

import numpy as np

from topojax import checks
from topojax.tda import pockets, simplicial, sources
from topojax.tda.chains import Point, SparseChainComplex, parse_coefficients
from topojax.tda.clouds import MetricSpace, Points, parse_cells, parse_length, parse_points
from topojax.tda.cubical import GrowingRegion, cubical_complex
from topojax.tda.diagrams import MAX_DIM
from topojax.tda.loops import tight_loops
from topojax.worlds.protocols import BaseLike
from topojax.worlds.surface import Surface
from topojax.worlds.world import World

if TYPE_CHECKING:
    import gymnasium

    from topojax.core.types import Int
    from topojax.env.params import Params
    from topojax.env.state import State

_logger = logging.getLogger("topojax_gym_bridge")


class ComplexOptions(TypedDict, total=False):
    """The keywords of `VisitedComplex` that do not name its surface."""

    epsilon: float
    relaxation: float
    coefficients: int | str
    max_dim: int
    metric: simplicial.Metric | None
    landmark_policy: simplicial.Policy | None
    landmark_radius: float


def _option(name: str) -> property:
    return property(operator.attrgetter(f"_{name}"), doc=f"The argument `{name}`. It is read-only.")


class VisitedComplex:
    """The homology of a growing set of cells `(x, y)`, or of any vectors.

    Args:
        backend: "cubical" (cells that share a side, and 2×2 blocks), "vr" (cliques within
            `epsilon`) or "witness" (landmarks that the points see together).
        base: a `Surface`, a `World` or a layout's base. Points are then its cells, and distances
            run through its seams. The cubical backend needs it, or `env`.
        env: a bridge environment that supplies `base`.
        epsilon: the longest edge of "vr".
        relaxation: how much farther than its k-th nearest landmark a witness sees.
        coefficients: a prime, or "Z".
        max_dim: the highest dimension of homology.
        metric: `metric(a, b)`, in place of the Euclidean distance.
        landmark_policy: `policy(point, landmarks, dist) -> (admit, evict)`, asked about each new
            point; `evict` is a landmark or None.
        landmark_radius: without a policy, points this far from every landmark are admitted.
    """

    SOURCES = sources.SOURCES
    backend = _option("backend")
    base = _option("base")
    coefficients = _option("coefficients")
    epsilon = _option("epsilon")
    landmark_policy = _option("landmark_policy")
    landmark_radius = _option("landmark_radius")
    max_dim = _option("max_dim")
    relaxation = _option("relaxation")

    def __init__(
        self,
        backend: str = "cubical",
        *,
        base: Surface | World | BaseLike | None = None,
        env: "gymnasium.Env | None" = None,
        epsilon: float = 1.5,
        relaxation: float = 0.0,
        coefficients: int | str = 2,
        max_dim: int = 1,
        metric: simplicial.Metric | None = None,
        landmark_policy: simplicial.Policy | None = None,
        landmark_radius: float = 4.0,
    ) -> None:
        self._backend = checks.choice("backend", backend, ("cubical", "vr", "witness"))
        self._epsilon = parse_length("epsilon", epsilon)
        self._relaxation = parse_length("relaxation", relaxation)
        self._landmark_radius = parse_length("landmark_radius", landmark_radius)
        self._coefficients, self._modulus = coefficients, parse_coefficients(coefficients)
        self._max_dim = checks.integer("max_dim", max_dim, 0, MAX_DIM)
        for name, function in ("metric", metric), ("landmark_policy", landmark_policy):
            if function is not None and not callable(function):
                raise ValueError(f"{name} must be a function or None, got {function!r}")
        surface = None
        if base is not None:
            surface = sources.surface_of(base)
        elif env is not None:
            surface = sources.surface_in(env)
        self._space, self._landmark_policy = MetricSpace(surface, metric), landmark_policy
        self._base = base if base is not None or env is None else sources.core_of(env).layout.base
        self._region: GrowingRegion | None = None
        if self._backend == "cubical":
            if surface is None:
                raise ValueError(
                    "the cubical backend needs a grid: pass base= or env=, or use backend='vr'"
                )
            self._region = GrowingRegion(surface)
        self._points = np.zeros((0, 2), np.int64)  # sorted and distinct; unused if cubical
        self._landmarks: list[Point] = []
        self._chains: SparseChainComplex | None = None

    @classmethod
    def from_env(
        cls,
        env: "gymnasium.Env",
        backend: str = "cubical",
        source: str = "visited",
        **kwargs: Unpack[ComplexOptions],
    ) -> Self:
        """Take the cells that the agent of a Gymnasium environment has found.

        Args:
            env: one gridworld from `topojax_gym_bridge.make`, wrapped or not, after its reset.
            backend: "cubical", "vr" or "witness".
            source: "visited" for the cells stood on in any episode in this world, or "observed" for
                those seen to be free in this episode.
            **kwargs: the other options of `VisitedComplex`.

        Returns:
            A complex of those cells, on the world's surface. It does not follow later steps.
        """
        source = checks.choice("source", source, cls.SOURCES)
        empty, core = cls(backend, env=env, **kwargs), sources.core_of(env)
        return empty.add(core.lifetime_visit_counts if source == "visited" else core._observed_free)

    @classmethod
    def from_state(
        cls,
        state: "State",
        params: "Params",
        backend: str = "cubical",
        lane: "Int | None" = None,
        **kwargs: Unpack[ComplexOptions],
    ) -> Self:
        """Take the cells that one lane of `topojax.make` has visited.

        Args:
            state: the state of an environment made with `track`: of one lane, or a batch of them.
            params: the environment's params.
            backend: "cubical", "vr" or "witness".
            lane: which lane of a batch.
            **kwargs: the other options of `VisitedComplex`.

        Returns:
            A complex of those cells, on the world's surface. It does not follow later steps.
        """
        from topojax.tda.device import lane_visits

        surface, mask = lane_visits(state, params, lane)
        return cls(backend, base=surface, **kwargs).add(np.argwhere(mask)[:, ::-1])

    def add(self, cells: Points) -> Self:
        """Add points. Those already there change nothing, and a refused call adds none.

        Args:
            cells: one point, or `(n, d)` of them as an array or any iterable. On a surface they
                are whole `(x, y)`.

        Returns:
            This complex.
        """
        surface, before = self._space.surface, self._count
        if self._region is not None:
            self._region.add(parse_cells(self._region.surface, cells))
        elif surface is not None:
            self._add_points(_coordinates(surface, parse_cells(surface, cells)))
        else:
            self._add_points(parse_points(cells))
        if (count := self._count) > before:
            self._chains = None
            message = "visited-complex: added %d points, and has %d points and %d landmarks"
            _logger.debug(message, count - before, count, len(self._landmarks))
        return self

    @property
    def points(self) -> tuple[Point, ...]:
        """All points, sorted."""
        points = self._points if self._region is None else np.argwhere(self._region.mask.T)
        return tuple(map(tuple, points.tolist()))

    @property
    def landmarks(self) -> tuple[Point, ...]:
        """The witness backend's landmarks, in the order of their admission."""
        return tuple(self._landmarks)

    def chain_complex(self) -> SparseChainComplex:
        """Build the chain complex, up to dimension `max_dim + 1`. A cubical one has dimension 2.

        Returns:
            An object whose `cells[k]` lists the k-cells, and whose `matrices[k]` is the sparse
            boundary with a row for each of them. `boundaries[k]` holds those rows as dicts.
        """
        if self._chains is None:
            self._chains = self._build()
            if _logger.isEnabledFor(logging.DEBUG):
                sizes = [matrix.shape[0] for matrix in self._chains.matrices]
                _logger.debug("visited-complex: built %s cells, by %r", sizes, self._backend)
        return self._chains

    def betti(self) -> tuple[int, ...]:
        """Count the components, the loops and the higher holes.

        Returns:
            The Betti numbers of the dimensions 0 to `max_dim`.
        """
        if self._region is not None:
            return (self._region.betti(self._modulus) + (0,) * MAX_DIM)[: self._max_dim + 1]
        return self.chain_complex().betti(self._coefficients)[:-1]

    def torsion(self, dim: int = 1) -> tuple[int, ...]:
        """Find the torsion of the homology over the integers.

        Args:
            dim: the dimension of homology.

        Returns:
            The invariant factors above 1, such as `(2,)` for a whole Klein bottle.
        """
        self._check_dim(dim)
        if self._region is not None:
            twisted = self._region.whole and not self._region.surface.orientable
            return (2,) if twisted and dim == 1 else ()
        return self.chain_complex().torsion(dim)

    def representatives(self, dim: int = 1) -> list[list[Point]]:
        """Find loops that form a basis of H1.

        A cubical loop is tight: it cannot be deformed through visited cells to a shorter one. With
        the coefficients "Z" the basis is over the rationals, and leaves out the loops of `torsion`.

        Args:
            dim: must be 1.

        Returns:
            `betti()[1]` closed walks, each a list of points without the first one repeated.
        """
        if checks.integer("dim", dim) != 1:
            raise ValueError(f"representatives are loops, so dim must be 1, got {dim!r}")
        self._check_dim(dim)
        if self._region is None:
            return self.chain_complex().h1_representatives(self._coefficients)
        surface = self._region.surface
        loops = tight_loops(surface, self._region.mask, self._modulus)
        return [list(map(tuple, _coordinates(surface, loop).tolist())) for loop in loops]

    def rims(self, observed: Points | None = None) -> list[pockets.Rim]:
        """Find the unvisited regions that visited cells enclose. It needs the cubical backend.

        Args:
            observed: cells `(x, y)`. If given, a rim borders only these cells of its region.

        Returns:
            A dict of three sets of cells for each region; their count need not be b1. `pocket` is
            the region, `cycle` the visited cells that touch it, diagonally too, and `rim` those
            that share a side with it.
        """
        if self._region is None:
            raise NotImplementedError(f"rims need backend='cubical', not {self._backend!r}")
        surface, seen = self._region.surface, None
        if observed is not None:
            seen = np.zeros(surface.shape, bool)
            seen.flat[parse_cells(surface, observed)] = True
        return pockets.rims(surface, self._region.mask, seen)

    @property
    def _count(self) -> int:
        return len(self._points if self._region is None else self._region)

    def _check_dim(self, dim: int) -> None:
        if checks.integer("dim", dim) > self._max_dim and self._region is None:
            raise ValueError(f"dim={dim} needs max_dim={dim} or more, got max_dim={self._max_dim}")

    def _add_points(self, new: np.ndarray) -> None:
        if not len(new):
            return
        old = self._points if len(self._points) else new[:0]
        if new.shape[1] != old.shape[1]:
            raise ValueError(
                f"points must all have {old.shape[1]} coordinates, like the earlier ones, got "
                f"{tuple(new[0].tolist())}"
            )
        points = np.concatenate([old, new])
        order = np.lexsort(points.T[::-1])  # stable: an old point comes before its repeats
        points = points[order]
        first = np.append(True, (points[1:] != points[:-1]).any(axis=1))
        if self._backend == "witness":
            new = points[first & (order >= len(old))]
            # TopoGym offers a batch in the order of its text, and the landmarks depend on that.
            new = new[np.argsort([repr(tuple(point)) for point in new.tolist()])]
            known = self._space, self._landmarks, new
            if self._landmark_policy is None:
                self._landmarks = simplicial.spread_landmarks(*known, self._landmark_radius)
            else:
                self._landmarks = simplicial.ask_policy(*known, self._landmark_policy)
        self._points = points[first]

    def _build(self) -> SparseChainComplex:
        if self._region is not None:
            return cubical_complex(self._region.surface, self._region.mask)
        top = self._max_dim + 1
        if self._backend == "vr":
            option = "epsilon", self._epsilon
            edges = self._space.edges(self._points, *option)
            return simplicial.clique_complex(self._points, edges, top, option)
        landmarks = parse_points(sorted(self._landmarks))
        return simplicial.witness_complex(
            self._space, self._points, landmarks, self._relaxation, top
        )


def _coordinates(surface: Surface, cells: np.ndarray) -> np.ndarray:
    return np.stack([cells % surface.width, cells // surface.width], axis=1)

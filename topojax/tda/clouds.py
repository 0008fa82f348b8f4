"""Points and the distances between them, through the seams of a surface if there is one."""

import dataclasses
import itertools
import math
import numbers
from collections.abc import Callable, Iterable

import numpy as np
import numpy.typing as npt
from scipy import spatial

from topojax.tda.chains import Point, sorted_edges
from topojax.worlds.surface import FLIP, WALL, Surface

Points = Iterable[npt.ArrayLike]  # one point's coordinates, or many points

MAX_SIMPLICES = 20_000_000  # candidates in one dimension: about a gigabyte of working memory
ROUNDING = 1 + 1e-12  # so that epsilon = sqrt(13) reaches a point at (2, 3)
_SAMPLE = 32  # every so many points count their neighbours before all pairs are listed


def parse_points(points: Points) -> np.ndarray:
    """(n, d) finite numbers, from one point or an iterable of them."""
    try:
        array = np.array(points if hasattr(points, "__array__") else list(points))
    except (TypeError, ValueError):
        array = np.array(None)
    if array.shape[:1] == (0,):
        return np.zeros((0, 2), np.int64)
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            "points must be one tuple of numbers, or many of one length, got "
            f"{repr(points)[:80]}; for a mask, pass np.argwhere(mask)[:, ::-1]"
        )
    array = np.atleast_2d(array).astype(np.float64 if array.dtype.kind == "f" else np.int64)
    if array.dtype.kind == "f" and not (finite := np.isfinite(array).all(axis=1)).all():
        raise ValueError(
            f"points must be finite, got {tuple(array[~finite][0].tolist())}; "
            "drop those with NaN or infinity"
        )
    return array


def parse_cells(surface: Surface, cells: Points) -> np.ndarray:
    """The flat indices of one `(x, y)` or many."""
    points = parse_points(cells)
    good = np.zeros(len(points), bool)
    if points.shape[1] == 2:
        x, y = points.T
        good = (x >= 0) & (x < surface.width) & (y >= 0) & (y < surface.height)
        if points.dtype.kind == "f":
            good &= (points % 1 == 0).all(axis=1)
    if not good.all():
        raise ValueError(
            f"{tuple(points[~good][0].tolist())} is not a cell of the {surface.width}×"
            f"{surface.height} grid: cells are whole (x, y) with 0 <= x < {surface.width} and "
            f"0 <= y < {surface.height}; for free vectors use backend='vr' without a base"
        )
    return (y * surface.width + x).astype(np.int64, copy=False)


def parse_length(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise ValueError(f"{name} must be a number of at least 0, got {value!r}")
    return float(value)


def check_size(count: float, name: str, value: float, limit: int = MAX_SIMPLICES) -> None:
    """Refuse a complex before its memory is asked for."""
    if count > limit:
        raise ValueError(
            f"{name}={value} would exhaust memory: it needs about {count:.2g} simplices, and the "
            f"limit is {limit:.2g}; lower {name} or max_dim, or use fewer points"
        )


@dataclasses.dataclass(frozen=True)
class MetricSpace:
    """Euclidean space, a glued rectangle of it, or whatever `metric` measures."""

    surface: Surface | None = None
    metric: Callable[[Point, Point], float] | None = None

    def distance(self, first: Point, second: Point) -> float:
        if self.metric is None and self.surface is None:
            return math.dist(first, second)
        return float(self.distances(np.array([first]), np.array([second]))[0, 0])

    def distances(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The matrix of distances between two sets of points."""
        if self.metric is None:
            images = iter(self._images(rows))
            nearest = spatial.distance.cdist(next(images), columns)
            for image in images:
                np.minimum(nearest, spatial.distance.cdist(image, columns), out=nearest)
            return nearest
        pairs = itertools.product(map(tuple, rows.tolist()), map(tuple, columns.tolist()))
        values = np.fromiter(itertools.starmap(self.metric, pairs), float)
        if not (values >= 0).all():
            raise ValueError(f"metric must return distances of at least 0, got {values.min()}")
        return values.reshape(len(rows), len(columns))

    def edges(self, points: np.ndarray, name: str, reach: float) -> np.ndarray:
        """`sorted_edges` of the points within `reach`, the value of the option `name`."""
        count = len(points)
        if count < 2:
            return np.zeros((0, 2), np.int64)
        if self.metric is not None:
            heads, total = [], 0
            for tail in range(count):
                row = self.distances(points[tail : tail + 1], points[tail + 1 :])[0]
                heads.append(tail + 1 + np.flatnonzero(row <= reach))
                check_size(total := total + len(heads[-1]), name, reach)
            tails = np.repeat(np.arange(count), list(map(len, heads)))
            return sorted_edges(count, tails, np.concatenate(heads))
        images = np.concatenate(self._images(points))
        owners = np.arange(len(images)) % count
        if self.surface is not None:
            size = np.array([self.surface.width, self.surface.height])
            near = ((images >= -reach) & (images < size + reach)).all(axis=1)
            images, owners = images[near], owners[near]
        tree = spatial.KDTree(images, balanced_tree=False)
        sample = tree.query_ball_point(images[::_SAMPLE], reach * ROUNDING, return_length=True)
        check_size(sample.mean() * len(images) / 2, name, reach)
        return sorted_edges(
            count, *owners[tree.query_pairs(reach * ROUNDING, output_type="ndarray").T]
        )

    def _images(self, points: np.ndarray) -> list[np.ndarray]:
        """The points, and their copies in the rectangles round theirs in the unfolded plane."""
        if self.surface is None:
            return [points]
        (x_rule, y_rule), (height, width) = self.surface.rules, self.surface.shape
        x, y = points.T
        images = []
        for x_lap in (0,) if x_rule == WALL else (0, -1, 1):
            for y_lap in (0,) if y_rule == WALL else (0, -1, 1):
                across = width - 1 - x if y_lap and y_rule == FLIP else x
                down = height - 1 - y if x_lap and x_rule == FLIP else y
                images.append(np.stack([across + x_lap * width, down + y_lap * height], axis=1))
        return images

"""Vietoris–Rips and witness complexes."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from topojax.tda.chains import Point, SparseChainComplex, incidence, sorted_edges
from topojax.tda.clouds import MAX_SIMPLICES, MetricSpace, check_size

Metric = Callable[[Point, Point], float]
Policy = Callable[[Point, tuple[Point, ...], Metric], tuple[bool, Point | None]]
_BLOCK = 1 << 21  # distances held at a time


def clique_complex(
    points: np.ndarray,
    edges: np.ndarray,
    top: int,
    option: tuple[str, float],
    allowed: list[set[tuple[int, ...]]] | None = None,
) -> SparseChainComplex:
    """The simplices up to dimension `top` whose faces are all there, and which `allowed[dim]` has.

    `option` is the name and value to blame if they are too many.
    """
    count = len(points)
    starts = np.searchsorted(edges[:, 0], np.arange(count + 1))
    # A simplex is known by its first face, which lacks its last vertex, and by that vertex.
    corners, faces, matrices = [edges], edges, []
    for dim in range(2, top + 1):
        last = corners[-1][:, -1]
        keys = faces[:, 0] * count + last
        choices = np.diff(starts)[last]
        check_size(choices.sum(), *option)
        first = np.repeat(np.arange(len(last)), choices)
        shifts = starts[last] - np.cumsum(choices) + choices
        apex = edges[np.arange(len(first)) + shifts[first], 1]
        found = [first]
        for column in faces.T:
            wanted = column[found[0]] * count + apex
            face = np.searchsorted(keys, wanted) % max(len(keys), 1)
            there = keys[face] == wanted
            found, apex = [part[there] for part in (*found, face)], apex[there]
        faces, simplices = np.stack(found, axis=1), np.c_[corners[-1][found[0]], apex]
        if allowed is not None:
            there = np.array([tuple(row) in allowed[dim] for row in simplices.tolist()], bool)
            faces, simplices = faces[there], simplices[there]
        corners.append(simplices)
        matrices.append(incidence(faces, (-1) ** np.arange(dim, -1, -1), len(keys)))
    return SparseChainComplex(points, corners, matrices)


def witness_complex(
    space: MetricSpace, points: np.ndarray, landmarks: np.ndarray, relaxation: float, top: int
) -> SparseChainComplex:
    """k landmarks span a simplex if their faces do, and some point has them all within the distance
    of its k-th nearest landmark plus `relaxation`."""
    top_seen = min(top, len(landmarks) - 1)
    groups: list[set[tuple[int, ...]]] = [set() for _ in range(top + 1)]
    block = max(1, _BLOCK // max(len(landmarks), 1))
    for start in range(0, len(points) if top_seen > 0 else 0, block):
        distances = space.distances(points[start : start + block], landmarks)
        nearest = np.sort(np.partition(distances, top_seen, axis=1)[:, : top_seen + 1], axis=1)
        for dim in range(1, top_seen + 1):
            within = distances <= nearest[:, dim, None] + relaxation
            sizes = within.sum(axis=1).tolist()
            check_size(math.comb(max(sizes), dim + 1), "relaxation", relaxation, MAX_SIMPLICES // 4)
            members = iter(np.nonzero(within)[1].tolist())
            groups[dim].update(tuple(itertools.islice(members, size)) for size in sizes)
    allowed = []
    for dim, level in enumerate(groups):
        total = sum(math.comb(len(group), dim + 1) for group in level)
        check_size(total, "relaxation", relaxation, MAX_SIMPLICES // 4)  # these are Python objects
        allowed.append({s for group in level for s in itertools.combinations(group, dim + 1)})
    edges = sorted_edges(len(landmarks), *np.array(list(allowed[1]), np.int64).reshape(-1, 2).T)
    return clique_complex(landmarks, edges, top, ("relaxation", relaxation), allowed)


def spread_landmarks(
    space: MetricSpace, landmarks: list[Point], points: np.ndarray, radius: float
) -> list[Point]:
    """`landmarks`, and each of `points` in turn that is at least `radius` from all so far."""
    landmarks = list(landmarks)
    block = max(1, _BLOCK // max(len(points), 1))
    for start in range(0, len(landmarks), block):
        distances = space.distances(np.array(landmarks[start : start + block]), points)
        points = points[(distances >= radius).all(axis=0)]
    while len(points):
        landmarks.append(tuple(points[0].tolist()))
        points = points[1:][space.distances(points[:1], points[1:])[0] >= radius]
    return landmarks


def ask_policy(
    space: MetricSpace, landmarks: list[Point], points: np.ndarray, policy: Policy
) -> list[Point]:
    """`landmarks` after `policy` has ruled on each of `points` in turn."""
    landmarks = list(landmarks)
    for point in map(tuple, points.tolist()):
        verdict = policy(point, tuple(landmarks), space.distance)
        if not isinstance(verdict, tuple | list) or len(verdict) != 2:
            raise ValueError(f"landmark_policy must return (admit, evict), got {verdict!r}")
        admit, evict = verdict
        if evict is not None:
            if evict not in landmarks:
                raise ValueError(f"landmark_policy may evict a landmark or None, got {evict!r}")
            landmarks.remove(evict)
        if admit:
            landmarks.append(point)
    return landmarks

import itertools
import math

import numpy as np
import pytest
import topogym.tda as oracle
from topogym.core.basemap import make_base_map_2d

from tests.tda.shapes import SURFACES, cells_of, rank_mod, sample_masks
from topojax.tda import Surface, VisitedComplex
from topojax.tda.reduction import invariant_factors
from topojax.worlds.homology import betti_numbers

BACKENDS = {
    "cubical": {},
    "vr": {"epsilon": 1.5},
    "witness": {"landmark_radius": 2, "relaxation": 0.5},
}


def twins(backend, surface, cells, **options):
    base = make_base_map_2d(surface.name, (surface.width, surface.height))
    return [
        kind(backend, base=base, **options).add(cells)
        for kind in (VisitedComplex, oracle.VisitedComplex)
    ]


def assert_basis(loops, reference, prime):
    """Each loop walks the reference's edges, and the loops are independent of its faces."""
    chains = reference.chain_complex()
    index = {frozenset(edge): k for k, edge in enumerate(chains.cells[1])}
    vertex = {point: k for k, point in enumerate(chains.cells[0])}
    faces = chains.boundaries[2]
    rows = np.zeros((len(faces) + len(loops), len(index)), int)
    for row, face in zip(rows, faces, strict=False):
        row[list(face)] = list(face.values())
    for row, loop in zip(rows[len(faces) :], loops, strict=True):
        for tail, head in zip(loop, loop[1:] + loop[:1], strict=True):
            edge = index[frozenset((tail, head))]
            row[edge] += chains.boundaries[1][edge][vertex[head]]
    assert len(loops) == reference.betti()[1]
    assert rank_mod(rows, prime) == rank_mod(rows[: len(faces)], prime) + len(loops)


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize("backend", BACKENDS)
def test_betti_torsion_and_loops_agree_with_topogym(backend, name):
    for surface, mask in sample_masks(name, 9, largest=8):
        if not mask.any():
            continue
        for coefficients, prime in (2, 2), (3, 3), ("Z", 1009):
            options = {**BACKENDS[backend], "coefficients": coefficients, "max_dim": 2}
            ours, theirs = twins(backend, surface, cells_of(mask), **options)
            assert ours.betti() == theirs.betti()
            assert ours.chain_complex().betti(coefficients)[:3] == theirs.betti()
            assert_basis(ours.representatives(), theirs, prime)
        assert ours.torsion() == ours.chain_complex().torsion(1) == theirs.torsion()
        assert (ours.points, ours.landmarks) == (theirs.points, theirs.landmarks)


@pytest.mark.parametrize("name", SURFACES)
def test_adding_in_any_batches_gives_gudhis_numbers(name):
    rng = np.random.default_rng(0)
    for width, height in (3, 3), (5, 4), (14, 11):
        surface = Surface(name, width, height)
        visited, mask = VisitedComplex(base=surface, max_dim=2), np.zeros(surface.shape, bool)
        assert visited.betti() == (0, 0, 0)
        while not mask.all():
            count = rng.choice([1, 2, 7, 120], p=[0.5, 0.3, 0.15, 0.05])
            batch = rng.integers(0, (width, height), (count, 2))
            mask[batch[:, 1], batch[:, 0]] = True
            assert visited.add(batch).betti() == betti_numbers(surface, mask)


@pytest.mark.parametrize("name", SURFACES)
def test_large_ragged_sets_have_a_basis_of_loops(name):
    surface = Surface(name, 23, 18)
    mask = np.random.default_rng(1).random(surface.shape) < 0.8
    ours, theirs = twins("cubical", surface, cells_of(mask))
    assert ours.betti() == betti_numbers(surface, mask)[:2]
    assert_basis(ours.representatives(), theirs, 2)


@pytest.mark.parametrize(
    ("name", "around"),
    [("square", []), ("cylinder", [30]), ("torus", [20, 30]), ("klein", [20, 30])],
)
def test_loops_are_as_short_as_their_holes_allow(name, around):
    mask = np.ones((20, 30), bool)
    mask[3, 4] = mask[5:8, 10:15] = mask[12:17, 20:26] = False
    mask[12:16, 22:24] = True  # a bay, which a tight loop does not enter
    lengths = list(
        map(len, VisitedComplex(base=Surface(name, 30, 20)).add(cells_of(mask)).representatives())
    )
    if name in ("torus", "klein"):  # on a closed surface the last hole is the sum of the others
        assert lengths[:2] == [8, 20]
        assert len(lengths) == 4
        assert max(lengths) <= 50
    else:
        assert lengths == [8, 20, 26, *around]


def test_a_loop_round_a_hole_on_a_flipped_seam_is_tight():
    mask = np.ones((9, 12), bool)
    mask[2, 0] = mask[6, 11] = False
    loops = VisitedComplex(base=Surface("mobius", 12, 9)).add(cells_of(mask)).representatives()
    assert len(loops[0]) == 10


def test_vectors_agree_with_topogym():
    rng = np.random.default_rng(2)
    sphere = rng.normal(size=(60, 3))
    points = list(map(tuple, (sphere / np.linalg.norm(sphere, axis=1, keepdims=True)).tolist()))
    manhattan = lambda a, b: sum(abs(p - q) for p, q in zip(a, b, strict=True))  # noqa: E731
    for backend, options in [
        ("vr", {"epsilon": 0.6}),
        ("vr", {"epsilon": 0.95}),
        ("vr", {"epsilon": 1.0, "metric": manhattan}),
        ("witness", {"landmark_radius": 0.6, "relaxation": 0.2}),
        ("witness", {"landmark_radius": 0.9, "relaxation": 0.3, "metric": manhattan}),
        ("witness", {"landmark_policy": lambda p, ls, d: (True, ls[0] if len(ls) > 9 else None)}),
    ]:
        ours, theirs = (
            kind(backend, max_dim=2, **options).add(points[:25]).add(points[20:])
            for kind in (VisitedComplex, oracle.VisitedComplex)
        )
        assert (ours.betti(), ours.landmarks) == (theirs.betti(), theirs.landmarks)
        assert_basis(ours.representatives(), theirs, 2)


def test_an_octahedron_is_a_sphere():
    corners = np.concatenate([np.eye(3), -np.eye(3)])
    assert VisitedComplex("vr", epsilon=math.sqrt(2), max_dim=3).add(corners).betti() == (
        1,
        0,
        1,
        0,
    )


def test_boundaries_of_boundaries_vanish():
    for backend, options in BACKENDS.items():
        visited = VisitedComplex(backend, base=Surface("rp2", 7, 6), max_dim=2, **options)
        matrices = visited.add(np.ndindex(7, 6)).chain_complex().matrices
        assert matrices[2].nnz
        assert all((above @ below).nnz == 0 for below, above in itertools.pairwise(matrices))


def test_invariant_factors_are_ratios_of_the_divisors_of_minors():
    rng = np.random.default_rng(3)
    for _ in range(150):
        matrix = rng.integers(-3, 4, rng.integers(1, 5, 2)) * rng.integers(1, 4)
        divisors = [1]
        for k in range(1, min(matrix.shape) + 1):
            picks = itertools.product(*(itertools.combinations(range(n), k) for n in matrix.shape))
            divisors.append(math.gcd(*(round(np.linalg.det(matrix[np.ix_(*p)])) for p in picks)))
        expected = tuple(b // a for a, b in itertools.pairwise(divisors) if b > a > 0)
        rows = [{c: v for c, v in enumerate(row) if v} for row in matrix.tolist()]
        assert invariant_factors(rows) == expected


def test_rims_agree_with_topogym_on_the_plane():
    found = 0
    for surface, mask in sample_masks("square", 40):
        ours, theirs = twins("cubical", surface, cells_of(mask))
        for observed in None, cells_of(np.indices(mask.shape).sum(axis=0) % 3 == 0):
            assert ours.rims(observed) == theirs.rims(observed)
        found += len(ours.rims())
    assert found > 20


@pytest.mark.parametrize("name", ["torus", "klein", "rp2"])
def test_a_pocket_may_lie_on_a_seam_but_not_run_round_the_surface(name):
    surface = Surface(name, 12, 12)
    y, x = np.mgrid[2:6, -2:2]
    block = surface.locate(x, y)
    mask = np.isin(np.arange(144), block) & ~np.isin(np.arange(144), block[1:3, 1:3])
    (found,) = VisitedComplex(base=surface).add(cells_of(mask.reshape(12, 12))).rims()
    assert [len(found[key]) for key in ("pocket", "rim", "cycle")] == [4, 8, 12]


@pytest.mark.parametrize("backend", BACKENDS)
def test_empty_and_single_complexes(backend):
    visited = VisitedComplex(backend, base=Surface("torus", 5, 5), max_dim=2).add([])
    assert (visited.betti(), visited.torsion(), visited.representatives()) == ((0, 0, 0), (), [])
    assert (visited.add((1, 2)).betti(), visited.representatives()) == ((1, 0, 0), [])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([(0, 0), (5, 1)], r"\(5, 1\) is not a cell of the 5×4 grid"),
        ([(0, 0), (-1, 1)], "not a cell"),
        ([(0.5, 1)], "not a cell"),
        ([(1, 1, 1)], "not a cell"),
        ([(0, 0), (math.nan, 1)], "finite"),
        ([(0, 0), (1,)], "one length"),
        (np.ones((4, 5), bool), "argwhere"),
        ("12", "tuple of numbers"),
        (3, "tuple of numbers"),
    ],
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_bad_cells_are_refused_and_nothing_is_added(backend, cells, message):
    visited = VisitedComplex(backend, base=Surface("torus", 5, 4)).add((2, 2))
    with pytest.raises(ValueError, match=message):
        visited.add(cells)
    assert visited.points == ((2, 2),)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"coefficients": c}, "prime") for c in (0, 1, 4, 561, 3215031751, 2.0, True, "Q")],
        ({"epsilon": math.nan}, "epsilon"),
        ({"epsilon": -1}, "epsilon"),
        ({"max_dim": -1}, "max_dim"),
        ({"metric": "l1"}, "function"),
        ({"backend": "cubicle"}, "did you mean 'cubical'"),
        ({"backend": "cubical"}, "base="),
        ({"base": "torus"}, "Surface"),
        ({"env": object()}, "topojax_gym_bridge"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        VisitedComplex(**{"backend": "vr", **options})


def test_a_large_prime_serves():
    visited = VisitedComplex("vr", base=Surface("klein", 6, 6), coefficients=2**61 - 1, max_dim=2)
    assert visited.add(np.ndindex(6, 6)).betti() == (1, 1, 0)


def test_bad_vectors_and_queries_are_refused():
    visited = VisitedComplex("vr", max_dim=0).add((0.5, 1, 2))
    for call, message in [
        (lambda: visited.add((math.nan, 0, 0)), "finite"),
        (lambda: visited.add((0, 0)), "3 coordinates"),
        (visited.torsion, "max_dim=1"),
        (lambda: visited.representatives(2), "dim must be 1"),
        (VisitedComplex("vr", metric=lambda a, b: math.nan).add([(0,), (1,)]).betti, "metric"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(("side", "epsilon"), [(250, 100), (250, math.inf), (40, 30)])
def test_an_epsilon_that_would_exhaust_memory_is_refused(side, epsilon):
    visited = VisitedComplex("vr", epsilon=epsilon).add(np.argwhere(np.ones((side, side))))
    with pytest.raises(ValueError, match=r"exhaust memory.*lower epsilon"):
        visited.betti()


def test_a_relaxation_that_would_exhaust_memory_is_refused():
    visited = VisitedComplex("witness", relaxation=100, landmark_radius=1).add(np.ndindex(30, 30))
    with pytest.raises(ValueError, match="lower relaxation"):
        visited.betti()

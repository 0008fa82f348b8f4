import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from topojax.tda import VisitedComplex
from topojax.worlds.connectivity import find_cuts
from topojax.worlds.homology import betti_numbers, outline
from topojax.worlds.surface import GLUINGS, Surface

WHOLE = {  # Betti over Z/2, over Q, boundary circles, orientable
    "square": ((1, 0, 0), (1, 0, 0), 1, True),
    "cylinder": ((1, 1, 0), (1, 1, 0), 2, True),
    "mobius": ((1, 1, 0), (1, 1, 0), 1, False),
    "torus": ((1, 2, 1), (1, 2, 1), 0, True),
    "klein": ((1, 2, 1), (1, 1, 0), 0, False),
    "rp2": ((1, 1, 1), (1, 0, 0), 0, False),
}


@st.composite
def regions(draw):
    """A mask with runs of equal rows and columns, on any surface."""
    coarse = draw(arrays(bool, st.tuples(st.integers(3, 6), st.integers(3, 6)), fill=st.nothing()))
    for axis in 0, 1:
        runs = draw(arrays(int, coarse.shape[axis], elements=st.integers(1, 3)))
        coarse = np.repeat(coarse, runs, axis)
    return Surface(draw(st.sampled_from(list(GLUINGS))), *coarse.shape[::-1]), coarse


def cell_graph(surface, mask):
    graph = nx.Graph(np.transpose(surface.edges(mask)).tolist())
    graph.add_nodes_from(np.flatnonzero(mask).tolist())
    return graph


@pytest.mark.parametrize("size", [(3, 3), (3, 4), (9, 14)])
@pytest.mark.parametrize("base", GLUINGS)
def test_whole_surfaces_have_their_textbook_topology(base, size):
    surface = Surface(base, *size)
    mask = np.ones(surface.shape, bool)
    betti = betti_numbers(surface, mask)
    shape = outline(surface, mask, betti)
    assert (betti, shape.rational_betti, shape.boundaries, shape.orientable) == WHOLE[base]


def test_a_hole_that_crosses_a_flipped_seam_twice_has_one_boundary():
    surface, mask = Surface("klein", 9, 14), np.ones((14, 9), bool)
    mask[[3, 5], 8] = mask[[8, 10], 0] = mask[8:11, 1] = False  # a U, with its tips past the seam
    assert outline(surface, mask, betti_numbers(surface, mask)).boundaries == 1


@pytest.mark.parametrize("base", GLUINGS)
def test_no_cells_one_cell_and_diagonal_cells(base):
    surface, mask = Surface(base, 9, 14), np.zeros((14, 9), bool)
    assert betti_numbers(surface, mask) == (0, 0, 0)
    mask[0, 0] = True
    assert betti_numbers(surface, mask) == (1, 0, 0)
    mask[1, 1] = True
    assert betti_numbers(surface, mask) == (2, 0, 0)
    assert VisitedComplex("vr", base=surface).add([(0, 0), (1, 1)]).betti() == (1, 0)


@settings(max_examples=100)
@given(regions())
def test_betti_numbers_agree_with_counting_cells_edges_and_grid_points(region):
    surface, mask = region
    plane = surface.unfolded(1)
    blocks = np.lib.stride_tricks.sliding_window_view(plane, (2, 2)).reshape(-1, 4)
    points = {frozenset(b.tolist()) for b in blocks if b.min() >= 0 and mask.ravel()[b].all()}
    discs = sum(len(point) == 4 for point in points)  # RP²'s corners only double an edge
    graph = cell_graph(surface, mask)
    b0, b1, b2 = betti_numbers(surface, mask)
    assert b0 == nx.number_connected_components(graph) == surface.components(mask)[0]
    assert b2 == (surface.closed and mask.all())
    assert b0 - b1 + b2 == len(graph) - graph.number_of_edges() + discs


@settings(max_examples=100)
@given(regions())
def test_bridges_and_articulation_points_are_those_of_networkx(region):
    graph, cuts = cell_graph(*region), find_cuts(*region)
    assert set(map(frozenset, cuts.bridges.tolist())) == set(map(frozenset, nx.bridges(graph)))
    assert set(cuts.articulation_points.tolist()) == set(nx.articulation_points(graph))
    for ends, split in zip(cuts.bridges.tolist(), cuts.splits, strict=True):
        rest = nx.restricted_view(graph, [], [tuple(ends)])
        assert split == min(len(nx.node_connected_component(rest, end)) for end in ends)

"""Every pose of small worlds, beside corners, seams, doors and diagonal gaps."""

import dataclasses
import functools

import gymnasium
import jax
import numpy as np
import pytest

import topojax
from tests.oracle import HEADING_OF, oracle_world
from topojax.worlds.importer import from_layout
from topojax.worlds.surface import GLUINGS


@functools.partial(jax.jit, static_argnums=0)
def views_from(env, poses, params):
    key = jax.random.key(0)
    state, _ = env.reset(key, params)

    def look(pose):
        return env.restart(key, state, params, start=pose[:2], heading=pose[2])[1].obs

    return jax.vmap(look)(poses)


@pytest.mark.parametrize("door_kind", ["open", "bump"])
@pytest.mark.parametrize("base", GLUINGS)
def test_every_pose_has_the_oracles_view(base, door_kind):
    config = {"size": (9, 14), "base": base, "door_kind": door_kind, "n_holes": 0, "n_decoys": 0}
    layout, plain = oracle_world("Grid2D", 0, **config)
    # Scattered walls and holes make the diagonal gaps that the generator never does.
    rng = np.random.default_rng(0)
    floor = [cell for cell in layout.free_cells if plain.cells[cell[::-1]] == 0]
    rubble = {cell: int(rng.choice([1, 1, 2])) for cell in floor if rng.random() < 0.25}
    rubble.pop(layout.start, None)
    free = [cell for cell in layout.free_cells if cell not in rubble]
    layout = dataclasses.replace(layout, cell_types=layout.cell_types | rubble, free_cells=free)
    oracle = gymnasium.make(
        "TopoGym/Grid2D-v0", layout=layout, teleport=True, demonstration=free, max_steps=9
    ).unwrapped
    poses, expected = [], []
    for cell in free:
        views = [oracle.reset(seed=0, options={"teleport": cell})[0]]
        heading = HEADING_OF[oracle._state.frame[:2]]
        views += [oracle.step(topojax.TURN_RIGHT)[0] for _ in range(3)]
        poses += [(*cell, (heading + turns) % 4) for turns in range(4)]
        expected += views

    env, params = topojax.make(from_layout(layout, scenario=False))
    padded = np.resize(poses, (4 * 9 * 14, 3))  # so that the worlds share compiled programs
    np.testing.assert_array_equal(np.array(views_from(env, padded, params))[: len(poses)], expected)

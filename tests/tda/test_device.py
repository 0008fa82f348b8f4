import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import topojax
from tests.tda.shapes import SURFACES, cells_of
from tests.tda.worlds import cropped, mixed_bank, walk
from topojax.tda import LoopBonus, VisitedComplex, betti
from topojax.worlds.homology import betti_numbers

betti_of_one = jax.jit(betti)
betti_of_each = jax.jit(jax.vmap(betti, in_axes=(0, None, 0)))
WORLDS = np.arange(3 * len(SURFACES))


@pytest.fixture(scope="module")
def params():
    return topojax.make(mixed_bank())[1]


def gudhi_betti(mask, index):
    world = mixed_bank().world(int(index))
    return list(betti_numbers(world.surface, cropped(mask, world)))


def assert_gudhis_everywhere(mask, params):
    found = betti_of_each(np.broadcast_to(mask, (len(WORLDS), *mask.shape)), params, WORLDS)
    assert found.tolist() == [gudhi_betti(mask, index) for index in WORLDS]


@settings(max_examples=60)
@given(arrays(bool, (7, 9), fill=st.booleans()))
def test_any_set_has_gudhis_numbers(params, mask):
    assert_gudhis_everywhere(mask, params)


@pytest.mark.parametrize("density", [0.3, 0.5, 0.65, 0.8, 0.95])
def test_random_sets_have_gudhis_numbers(params, density):
    for mask in np.random.default_rng(0).random((20, 7, 9)) < density:
        assert_gudhis_everywhere(mask, params)


def test_every_set_of_the_smallest_surfaces_has_gudhis_numbers(params):
    masks = np.zeros((512, 7, 9), bool)
    masks[:, :3, :3] = (np.arange(512)[:, None] >> np.arange(9) & 1).reshape(512, 3, 3)
    for index in WORLDS[::3]:
        found = betti_of_each(masks, params, np.full(512, index))
        assert found.tolist() == [gudhi_betti(mask, index) for mask in masks]


def test_the_empty_set_the_whole_surface_and_corner_contacts(params):
    wholes = [[1, 0, 0], [1, 1, 0], [1, 1, 0], [1, 2, 1], [1, 2, 1], [1, 1, 1]]
    diamond = np.zeros((7, 9), bool)
    diamond[[1, 2, 2, 3], [2, 1, 3, 2]] = True
    for index, whole in zip(WORLDS[2::3], wholes, strict=True):
        assert betti_of_one(np.zeros((7, 9), bool), params, index).tolist() == [0, 0, 0]
        assert betti_of_one(np.ones((7, 9), bool), params, index).tolist() == whole
        assert betti_of_one(diamond, params, index).tolist() == [4, 0, 0]


def test_opposite_corners_of_rp2_make_a_disc(params):
    mask = np.zeros((7, 9), bool)
    mask[0, 0] = mask[-1, -1] = True
    assert betti_of_one(mask, params, 17).tolist() == [1, 0, 0]
    assert betti_of_one(~mask, params, 17).tolist() == [1, 1, 0]  # a Möbius band
    mask[0, -1] = True
    assert betti_of_one(mask, params, 17).tolist() == [2, 0, 0]


def test_a_long_winding_corridor_is_one_component():
    bank = topojax.build_bank("TopoJAX/Maze-50-v0")
    free = bank.world(0).free
    assert (
        betti_of_one(free, topojax.make(bank)[1], 0).tolist() == bank.topology(0)["betti_z2_free"]
    )


def test_bad_masks_and_worlds_are_refused(params):
    mask = np.ones((7, 9), bool)
    for arguments, message in [
        ((mask.T, params, 0), r"\(7, 9\)"),
        ((mask * 0.5, params, 0), "bool"),
        ((mask, params, 18), "from 0 to 17"),
        ((mask, mixed_bank(), 0), "params"),
    ]:
        with pytest.raises(ValueError, match=message):
            betti(*arguments)
    assert betti_of_one(mask, params, -1).tolist() == [-1, -1, -1]


@pytest.mark.parametrize(
    ("wormholes", "options"),
    [
        (False, {"actions": "egocentric", "max_steps": 120}),
        (True, {"actions": "fourway", "max_steps": 60}),
        (True, {"actions": "egocentric", "max_steps": 25, "track": "lifetime"}),
    ],
)
def test_tracked_numbers_are_gudhis_at_every_step(wormholes, options):
    env, params = topojax.make(mixed_bank(wormholes), track_betti=True, **options)

    def keep(state, ts):
        return env.visited(state, params), state.world, ts.info["visited_betti"], ts.done

    masks, worlds, tracked, done = walk(env, params, np.tile(WORLDS, 2), 160, keep)
    expected = {}
    for mask, world, numbers in zip(masks[~done], worlds[~done], tracked[~done], strict=True):
        if (key := (mask.tobytes(), world)) not in expected:
            expected[key] = gudhi_betti(mask, world)
        assert numbers.tolist() == expected[key]
    assert (tracked.max(axis=(0, 1)) >= [1 + wormholes, 3, 1]).all()


@pytest.mark.slow
def test_tracked_numbers_survive_teleports():
    bank = mixed_bank()
    env, params = topojax.make(bank, track="lifetime", track_betti=True)
    rng = np.random.default_rng(0)
    starts = [np.resize(rng.permutation(cells_of(world.free)), (63, 2)) for world in bank.worlds]

    def lane(world, starts):
        def teleport(state, start):
            state, ts = env.restart(jax.random.key(0), state, params, start=start)
            return state, (env.visited(state, params), ts.info["visited_betti"])

        return jax.lax.scan(teleport, env.reset(jax.random.key(0), params, world=world)[0], starts)

    state, (masks, tracked) = jax.jit(jax.vmap(lane))(WORLDS, np.array(starts))
    for index, lane_masks in enumerate(np.asarray(masks)):
        assert tracked[index].tolist() == [gudhi_betti(mask, index) for mask in lane_masks]
        visited = VisitedComplex.from_state(state, params, lane=index, max_dim=2)
        assert set(visited.points) == set(cells_of(bank.world(index).free))
        assert list(visited.betti()) == bank.topology(index)["betti_z2_free"]
    assert tracked[..., 0].max() > 8


def test_tracking_and_the_bonus_serve_a_sharded_batch_under_strict_types():
    world = topojax.World.from_text("@.a\n...\n.a.")
    env, params = topojax.make(world, actions="fourway", max_steps=9, track_betti=True)
    env = LoopBonus(env)
    lanes, shared = jax.P("lanes"), jax.P()

    def run(keys, actions, params):
        def advance(state, action):
            state, ts = jax.vmap(env.step, (0, 0, 0, None))(keys, state, action, params)
            return state, ts.info["visited_betti"]

        state, _ = jax.vmap(env.reset, (0, None))(keys, params)
        return jax.lax.scan(advance, state, actions.T)[1][-1]

    mesh = jax.sharding.Mesh(jax.devices()[:1], ("lanes",))
    sharded = jax.shard_map(run, mesh=mesh, in_specs=(lanes, lanes, shared), out_specs=lanes)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.enable_x64():
        keys, actions = (
            jax.random.split(jax.random.key(0), 200),
            np.tile([[3, 3], [1, 1]], (100, 1)),
        )
        found = jax.jit(sharded)(keys, actions, params)
    assert (found.tolist(), found.dtype) == (100 * [[2, 0, 0], [1, 0, 0]], np.int32)


def test_from_state_needs_one_tracked_lane():
    key = jax.random.key(0)
    env, params = topojax.make(mixed_bank(), track="episode")
    state = jax.jit(env.reset)(key, params, world=4)[0]
    assert VisitedComplex.from_state(jax.device_get(state), params, "vr").points == (
        mixed_bank().world(4).start,
    )
    with pytest.raises(ValueError, match="lane="):
        VisitedComplex.from_state(jax.tree.map(lambda leaf: leaf[None], state), params)
    with pytest.raises(ValueError, match="track="):
        VisitedComplex.from_state(state._replace(visits=None), params)


def test_device_tools_import_neither_gudhi_nor_gymnasium():
    code = (
        "import sys; from topojax.tda import LoopBonus, VisitedComplex, betti;"
        "from topojax.stats import LaneRecorder;"
        "assert not {'gudhi', 'gymnasium'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

"""What users' mechanics return is kept as it is, or refused."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
from topojax import Effect, World

KEY, RIGHT = jax.random.key(0), topojax.MOVE_RIGHT
WORLDS = [World.from_text("@.G\n...\n..."), World.from_text("@..G\n....\n....")]


def table_of(*values):
    class Preparing(topojax.Mechanic):
        def prepare(self, world):
            return values[world.cells.shape[1] - 3]

    return topojax.make(topojax.Bank(WORLDS), mechanics=[Preparing()])[1].mechanics["preparing"]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ((0, 0.25), np.float32),
        ((True, 3), np.int32),
        ((np.uint8(200), -1), np.int32),
        ((np.uint8(1), np.uint16(300)), np.uint16),
    ],
)
def test_prepared_values_take_their_common_dtype_in_either_order(values, dtype):
    for order in itertools.permutations(values):
        table = table_of(*order)
        assert table.dtype == dtype and table.tolist() == list(order)


def test_an_empty_array_is_padding_whatever_its_dtype_and_rank():
    table = table_of(np.array([]), np.array([[1, 2]]))
    assert table.dtype == np.int32 and table.tolist() == [[[-1, -1]], [[1, 2]]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((1, 2**40), "does not fit int32"),
        ((1, np.ones(2)), "one rank"),
        (([1], [1, 2]), "same structure"),
        ((None, 1), "same structure"),
        (("a", "b"), "numbers"),
    ],
)
def test_prepared_values_that_make_no_table_are_refused(values, cause):
    with pytest.raises(ValueError, match=f"Preparing.prepare .*{cause}"):
        table_of(*values)


@dataclasses.dataclass(frozen=True)
class Obeying(topojax.Mechanic):
    """It teleports to the cell in its state, and pays what is there."""

    def begin(self, lane):
        return jnp.zeros(2, jnp.int32), jnp.bool_(False), jnp.float32(0), jnp.int32(0)

    def step(self, lane, move):
        cell, teleport, reward, count = lane.own
        own = cell, teleport, reward, count + 1
        return Effect(own=own, reward=reward, teleport=teleport, position=cell)


@pytest.fixture(scope="module")
def obeyed():
    world = World.from_text("@..#.\n.O.2.\n....G")
    env, params = topojax.make(world, actions="fourway", mechanics=[Obeying()], track="episode")
    first, step = jax.jit(env.reset)(KEY, params)[0], jax.jit(env.step)

    def after(cell, teleport=True, reward=1.0):
        own = np.int32(cell), np.bool_(teleport), np.float32(reward), np.int32(0)
        state = first._replace(mechanics=first.mechanics | {"obeying": own})
        state, ts = step(KEY, state, RIGHT, params)
        return state, ts, int(env.visited(state, params).sum())

    return after


@pytest.mark.parametrize(
    "order",
    [
        *({"cell": cell} for cell in [(3, 0), (1, 1), (3, 1), (5, 0), (0, 3), (-1, 0), (2**20, 0)]),
        *({"cell": (4, 2), "reward": reward} for reward in (np.nan, np.inf)),
    ],
    ids=str,
)
def test_after_a_bad_teleport_or_reward_only_the_clock_has_moved(obeyed, order):
    state, ts, visited = obeyed(**order)
    assert ts.info["invalid_input"] and ts.reward == 0 and not ts.done
    assert (state.position.tolist(), state.steps, visited) == ([0, 0], 1, 1)
    assert state.mechanics["obeying"][3] == 0


def test_a_teleport_to_a_free_cell_and_an_unused_position_are_valid(obeyed):
    for (state, ts, _), cell in (obeyed((4, 0)), [4, 0]), (obeyed((-1, -1), False), [1, 0]):
        assert state.position.tolist() == cell and ts.reward == 1 and not ts.info["invalid_input"]


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        (None, "must return an Effect"),
        (Effect(teleport=True), "two integers"),
        (Effect(teleport=True, position=np.array([1, 0, 0])), "two integers"),
        (Effect(teleport=True, position=np.array([0.5, 0])), "two integers"),
        (Effect(fatal=np.zeros(2, bool)), "one truth value for fatal"),
    ],
)
def test_an_effect_of_the_wrong_type_is_named(effect, cause):
    mechanic = type("Odd", (topojax.Mechanic,), {"step": lambda *_: effect})()
    env, params = topojax.make(WORLDS[1], mechanics=[mechanic])
    with pytest.raises(ValueError, match=f"Odd.*{cause}"):
        jax.eval_shape(lambda: env.step(KEY, env.reset(KEY, params)[0], 0, params))

"""However users write their subclasses, two share a compiled program only if they act alike."""

import copy
import dataclasses
import functools
import pickle
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge
from topojax import ArraySpec, TimeStep
from topojax.tasks.retina.env import Retina
from topojax.wrappers import CountBonus, EpisodeStatistics

KEY = jax.random.key(0)


class Idle(topojax.Environment):
    observation_spec = action_spec = ArraySpec((), "int32", 0, 1)

    def reset(self, key, params):
        return jnp.int32(0), TimeStep.of(jnp.int32(0))

    def step(self, key, state, action, params):
        return state, TimeStep.of(state)


class Charging(topojax.Wrapper):
    def charge(self):
        return self.cost

    def step(self, key, state, action, params):
        state, ts = self.env.step(key, state, action, params)
        return state, ts._replace(reward=ts.reward - self.charge())


class Cost(Charging):
    def __init__(self, env, cost):
        super().__init__(env)
        self.cost = cost


class Assigning(Charging):
    def __init__(self, env, cost):
        self.env, self.cost = env, 0
        self.cost += cost


class Annotated(Charging):
    cost: float
    spare: list = [1]  # noqa: RUF012


@dataclasses.dataclass(frozen=True)
class Uncompared(Charging):
    cost: float = dataclasses.field(compare=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted(Charging):
    cost: float


class Reading(Cost):
    """Its cost is `read(held)`."""

    def __init__(self, env, read, held):
        super().__init__(env, held)
        self.read = read

    def charge(self):
        return self.read(self.cost)


def last(values):
    return values[-1]


def call(function):
    return function()


def setting(config):
    return config.cost


@functools.partial(jax.jit, static_argnums=0)
def first_reward(env, params=None):
    return env.step(KEY, env.reset(KEY, params)[0], 0, params)[1].reward


def reward_in_the_bridge(env):
    played = bridge.make(env, ())
    played.reset(seed=0)
    return played.step(0)[1]


@pytest.mark.parametrize(
    "wrap",
    [
        Cost,
        Assigning,
        Annotated,
        Uncompared,
        Slotted,
        lambda env, cost: EpisodeStatistics(Cost(env, cost)),
        lambda env, cost: Reading(env, last, np.r_[np.zeros(2000), cost]),
        lambda env, cost: Reading(env, last, jnp.array([0, cost])),
        lambda env, cost: Reading(env, last, [0, cost]),
        lambda env, cost: Reading(env, call, lambda: cost),
        lambda env, cost: Reading(env, setting, types.SimpleNamespace(cost=cost)),
    ],
)
def test_wrappers_that_cost_1_and_5_pay_minus_1_and_minus_5(wrap):
    env = Idle()
    assert [first_reward(wrap(env, cost)) for cost in (1, 5)] == [-1, -5]


@pytest.mark.parametrize("held", [1, float("nan"), [1, {"a": 2}], np.arange(3), last])
def test_wrappers_made_alike_are_equal_and_so_are_their_copies(held):
    env = Cost(Idle(), held)
    twins = Cost(Idle(), copy.deepcopy(held)), pickle.loads(pickle.dumps(env)), copy.copy(env)
    assert len({env, *twins}) == 1 and vars(env).keys() == {"env", "cost"}


def test_numbers_that_compute_differently_are_different():
    values = 1, 1.0, True, np.int8(1), np.array([1]), 0.0, -0.0
    env = Idle()
    assert len({Cost(env, value) for value in values}) == len(values)


def test_an_attribute_cannot_be_set_once_a_program_may_hold_it():
    class Plain(Idle):
        def __init__(self, cost):
            self.cost = cost

    @dataclasses.dataclass
    class Unfrozen(Idle):
        cost: float

    for made in Cost(Idle(), 1), Plain(1), Unfrozen(1):
        with pytest.raises(AttributeError, match=f"make another {type(made).__name__}"):
            made.cost = 5


def test_a_changed_class_attribute_holds():
    class Shared(Charging):
        cost = 1

    inner = Idle()
    env = Shared(inner)
    assert reward_in_the_bridge(env) == -1
    Shared.cost = 5
    assert reward_in_the_bridge(env) == first_reward(Shared(inner)) == -5


def test_a_changed_array_object_or_variable_holds():
    table, config, variable = np.ones(1), type("Config", (), {"cost": 1})(), 1
    pairs = (last, table), (setting, config), (call, lambda: variable)
    envs = [Reading(Idle(), *pair) for pair in pairs]
    assert [reward_in_the_bridge(env) for env in envs] == [-1] * 3
    table[0] = config.cost = variable = 5
    assert [reward_in_the_bridge(env) for env in envs] == [-5] * 3


def test_a_class_attribute_is_the_default_of_the_field_of_its_name():
    class Generous(CountBonus):
        scale = 5.0

    class Named(Generous):
        def __init__(self, env, name):
            super().__init__(env)
            self.name = name

    made = Generous(Idle()), Named(Idle(), "a"), Generous(Idle(), 1.0), Generous(Idle(), scale=2)
    assert [each.scale for each in made] == [5, 5, 1, 2]


def test_mechanics_that_pay_1_and_5_pay_1_and_5():
    class Wage(topojax.Mechanic):
        def __init__(self, amount):
            self.amount = amount

        def step(self, lane, move):
            return topojax.Effect(reward=self.amount)

    world = topojax.World.from_text("@..\n.#.\n..G")
    assert [first_reward(*topojax.make(world, mechanics=[Wage(n)])) for n in (1, 5)] == [1, 5]


def test_a_plain_subclass_of_a_task_keeps_its_attributes_under_other_options():
    fields = vars(topojax.make("TopoJAX/Retina-v0")[0])

    class Scaled(Retina):
        def __init__(self, scale):
            super().__init__(**fields)
            self.scale = scale

    assert Scaled(1) != Scaled(5)
    bare = Scaled(5).with_options(autoreset=False)
    assert (bare.scale, bare.autoreset) == (5, False)


def test_a_class_without_fields_refuses_arguments():
    with pytest.raises(TypeError, match="takes no arguments"):
        Idle(5)

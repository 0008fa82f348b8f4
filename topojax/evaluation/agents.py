"""Every kind of agent, in the one form that `episodes` plays. Each is a pytree."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt

from topojax.agents.distributions import Categorical, draw_uniformly, lane_keys
from topojax.agents.explorers.method import Method, Trajectory, require_percepts
from topojax.agents.policy import Policy
from topojax.agents.searcher.memory import require_room
from topojax.agents.searcher.method import begun_with
from topojax.agents.searcher.wrapper import require_fit
from topojax.bank import Bank
from topojax.core.arrays import select
from topojax.core.environment import Environment
from topojax.core.types import Key, Obs, PyTree
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.env.terrain import present
from topojax.evaluation import runner
from topojax.questions import Question
from topojax.wrappers.bonus import grid_state

AgentFunction: TypeAlias = Callable[[PyTree, np.ndarray], npt.ArrayLike]
_STATIC = {"static": True}


class Sight(NamedTuple):
    """What an agent is given at a step."""

    obs: Obs | None  # None unless it `reads_observations`
    percept: PyTree  # from its `perceive`
    live: jax.Array  # (lanes,) bool: an episode is under way


class BaseAgent:
    """It acts in all lanes at once, in rounds of `rollout` steps. Arrays are `(lanes, ...)`."""

    reads_observations = True

    @property
    def rollout(self) -> int:
        return 16

    def prepare(self, env: Environment) -> Environment:
        """`env` with whatever the agent needs. It raises if the two do not fit."""
        return env

    def require_room_in(self, bank: Bank) -> None:
        """Raise if a world is too large for the agent's memory."""

    def opening_keys(self, key: Key, wave: jax.Array, lanes: int) -> tuple[Key, Key]:
        """The key of a wave's first round, and those of its resets."""
        key, reset_key = jax.random.split(jnp.where(wave, jax.random.fold_in(key, wave), key))
        return key, lane_keys(reset_key, jnp.arange(lanes))

    def round_keys(self, key: Key, lanes: int) -> tuple[Key, tuple[jax.Array, Key]]:
        """The next round's key; and for each step the agent's `draw` and the lanes' keys."""

        def one_step(key: Key, _: None) -> tuple[Key, tuple[Key, Key]]:
            key, draw, step_key = jax.random.split(key, 3)
            return key, (draw, lane_keys(step_key, jnp.arange(lanes)))

        return jax.lax.scan(one_step, key, length=self.rollout)

    def start(self, key: Key, states: object, params: Params) -> object:
        """The memory with which the lanes begin."""
        return None

    def perceive(self, env: Environment, states: object, params: Params) -> PyTree:
        """What the agent is told of the lanes beside their observations."""
        return None

    def act(self, memory: PyTree, sight: Sight, draw: jax.Array) -> tuple[object, jax.Array]:
        """The next memory, and the actions."""
        raise NotImplementedError

    def learn(self, memory: object, key: Key, trajectory: Trajectory) -> object:
        return memory

    def choose(self, memory: object, key: Key, starting: jax.Array) -> tuple[object, PyTree]:
        """The next memory, and where it wishes to restart; None if it has no archive."""
        return memory, None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PolicyAgent(BaseAgent):
    """A recurrent policy keeps its memory through consecutive episodes."""

    policy: Policy
    at_random: bool = False  # ignore the policy, in the same compiled program

    def prepare(self, env: Environment) -> Environment:
        return self.policy.prepare(env)

    def start(self, key: Key, states: object, params: Params) -> object:
        return self.policy.blank_memory(len(jax.tree.leaves(states)[0]))

    def act(self, memory: PyTree, sight: Sight, draw: Key) -> tuple[object, jax.Array]:
        later, action = self.policy.act(
            draw, memory, present(sight.obs), jnp.zeros_like(sight.live)
        )
        uniform = draw_uniformly(draw, len(sight.live), self.policy.network.action_spec)
        memory = memory if memory is None else jax.vmap(select)(sight.live, later, memory)
        return memory, jnp.where(self.at_random, uniform, action)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class OptimalAgent(BaseAgent):
    """It follows a shortest route, in a `privileged` gridworld."""

    reads_observations = False

    def prepare(self, env: Environment) -> Environment:
        if not isinstance(env.unwrapped, Env):
            raise ValueError(f"'optimal' knows no route in a {type(env.unwrapped).__name__}")
        return env

    def perceive(self, env: Environment, states: object, params: Params) -> jax.Array:
        assert isinstance(env.unwrapped, Env)
        return jax.vmap(env.unwrapped.optimal_action, (0, None))(grid_state(states), params)

    def act(self, memory: None, sight: Sight, draw: Key) -> tuple[object, jax.Array]:
        return memory, sight.percept


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ScriptedAgent(BaseAgent):
    """The solver that comes with a question."""

    question: Question | None = dataclasses.field(default=None, metadata=_STATIC)

    def prepare(self, env: Environment) -> Environment:
        if not isinstance(env.unwrapped, Question):
            raise ValueError("'scripted' answers only a question, such as TopoJAX/WhichSurface-v0")
        return env

    def start(self, key: Key, states: object, params: Params) -> object:
        lanes = len(jax.tree.leaves(states)[0])
        return jax.vmap(lambda _: present(self.question).solver().init())(jnp.arange(lanes))

    def act(self, memory: PyTree, sight: Sight, draw: Key) -> tuple[object, jax.Array]:
        return jax.vmap(present(self.question).solver().act)(memory, jnp.asarray(sight.obs))


class HostView(NamedTuple):
    """The lanes, as a `HostAgent` gets them. Each array is `(lanes,)` NumPy."""

    obs: Obs | None
    first: np.ndarray  # an episode has just begun
    live: np.ndarray  # an episode is under way; the actions of other lanes do not count
    worlds: np.ndarray  # the row of each lane's world
    episodes: np.ndarray  # the number of its episode there


class HostAgent(BaseAgent):
    """A Python function. The host asks it before each step, and puts its actions in the memory.

    Compiled code gets a bare `HostAgent`, so that all functions share their programs.
    """

    function: Callable[..., object]

    def __init_subclass__(cls) -> None:
        _register_as_bare(cls)

    @property
    def rollout(self) -> int:
        return 1

    @property
    def name(self) -> str:
        inner = getattr(self.function, "func", self.function)  # of a `functools.partial`
        return getattr(inner, "__name__", type(inner).__name__)

    def begin(self, env: Environment, params: object, consecutive: bool) -> None:
        """Get ready for a batch of episodes."""

    def ask(self, view: HostView) -> np.ndarray:
        """The actions, checked."""
        raise NotImplementedError

    def observe(self, view: HostView, metrics: Callable[[], Mapping[str, np.ndarray]]) -> None:
        """Take in the step just made. `metrics` are those of each lane's present episode."""

    def act(self, memory: jax.Array, sight: Sight, draw: Key) -> tuple[object, jax.Array]:
        return memory, memory


def _register_as_bare(cls: type[HostAgent]) -> None:
    jax.tree_util.register_pytree_node(cls, lambda _: ((), None), lambda *_: HostAgent())


_register_as_bare(HostAgent)


class FunctionAgent(HostAgent):
    """A function of NumPy observations."""

    def __init__(self, function: AgentFunction) -> None:
        self.function = function

    def begin(self, env: Environment, params: object, consecutive: bool) -> None:
        self._spec = env.action_spec

    def ask(self, view: HostView) -> np.ndarray:
        first, live, spec = view.first, view.live, self._spec
        answer = self.function(jax.tree.map(np.array, view.obs), first)
        try:
            actions = np.asarray(answer)
        except (ValueError, TypeError, RuntimeError) as error:  # ragged, or another device's
            raise ValueError(f"the agent {self.name} must return a NumPy array: {error}") from None
        shape, kinds = (len(first), *spec.shape), "iuf" if spec.dtype.kind == "f" else "iu"
        if actions.shape != shape or actions.dtype.kind not in kinds:
            raise ValueError(
                f"the agent {self.name} must return {'numbers' if 'f' in kinds else 'integers'} of "
                f"shape {shape}, an action for each lane; got {actions.dtype} of shape "
                f"{actions.shape}"
            )
        low, high = spec.bounds
        allowed = ((low <= actions) & (actions <= high)).reshape(len(first), -1).all(axis=1)
        for lane in np.flatnonzero(live & ~allowed):
            raise ValueError(
                f"the agent {self.name} returned the action {actions[lane]} for lane {lane}; "
                f"actions lie from {spec.low} to {spec.high}"
            )
        actions = actions.copy()
        actions[~allowed] = low
        return actions.astype(spec.dtype)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MethodAgent(BaseAgent):
    """A `Method`, whose lanes all play in one world. It draws as it does in a `Runner`."""

    method: Method = dataclasses.field(metadata=_STATIC)
    trained: object = None  # its memory; without one it begins afresh in each world
    policy: Policy | None = None  # acts in the method's place, which then only chooses starts
    learns: bool = dataclasses.field(default=False, metadata=_STATIC)

    @property
    def rollout(self) -> int:
        return self.method.rollout

    @property
    def reads_observations(self) -> bool:  # type: ignore[override]
        return self.policy is not None

    def prepare(self, env: Environment) -> Environment:
        if self.policy is not None:
            return self.policy.prepare(env)
        name = type(self.method).__name__
        if not isinstance(env, Env) or env.observation_fn is not None:
            raise ValueError(f"{name} is a Method, so it reads a gridworld's own view and no other")
        require_percepts(env, name)
        return env

    def opening_keys(self, key: Key, wave: jax.Array, lanes: int) -> tuple[Key, Key]:
        reset_key, key = jax.random.split(jax.random.fold_in(key, wave))
        return key, jax.random.split(reset_key, lanes)

    def round_keys(self, key: Key, lanes: int) -> tuple[Key, tuple[jax.Array, Key]]:
        key, play_key, _ = jax.random.split(key, 3)
        step_keys = jnp.broadcast_to(play_key, (self.rollout, lanes))
        return key, (runner.draws_of(self.method, play_key), step_keys)

    def start(self, key: Key, states: object, params: Params) -> object:
        if self.trained is not None:
            return self.trained
        return self.method.init(key, runner.gluing_of(grid_state(states).world[0], params))

    def perceive(self, env: Environment, states: object, params: Params) -> object:
        assert isinstance(env.unwrapped, Env)
        return runner.Runner(self.method, env.unwrapped).perceive(grid_state(states), params)

    def act(self, memory: object, sight: Sight, draw: jax.Array) -> tuple[object, jax.Array]:
        if self.policy is None:
            return runner.checked_act(self.method, memory, sight.percept, draw)
        choice = self.policy.network.step(self.policy.weights, None, present(sight.obs))[1]
        return memory, Categorical(*choice).chosen_by(draw)

    def learn(self, memory: object, key: Key, trajectory: Trajectory) -> object:
        if not self.learns:
            return memory
        return self.method.learn(memory, jax.random.split(key, 3)[2], trajectory)

    def choose(self, memory: object, key: Key, starting: jax.Array) -> tuple[object, PyTree]:
        return self.method.choose(memory, key, starting) if self.method.archive else (memory, None)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class SearcherAgent(MethodAgent):
    """A `Searcher`. It plays any `own` policy in place of the shipped one."""

    own: Policy | None = None

    def prepare(self, env: Environment) -> Environment:
        require_fit(env)
        return env

    def require_room_in(self, bank: Bank) -> None:
        for index, world in enumerate(bank.worlds):
            require_room(world.size, world.require_certificate()["id"] or f"world {index}")

    def start(self, key: Key, states: object, params: Params) -> object:
        if self.own is None:
            return super().start(key, states, params)
        return begun_with(self.own, runner.gluing_of(grid_state(states).world[0], params))

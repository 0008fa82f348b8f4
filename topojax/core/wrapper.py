"""Environments made of other environments."""

import contextlib
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple

import jax
import numpy as np

from topojax.core.arrays import select
from topojax.core.endings import StepCall, auto_reset, leading_to, without_hidden_ends
from topojax.core.environment import NO_LIMIT, Environment, key_for_next_episode, option_names
from topojax.core.specs import ArraySpec, Spec
from topojax.core.static import attributes
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Flag, Key, OwnT, ParamsT, PyTree, StateT
from topojax.core.validation import as_environment

ResetFn = Callable[[Key, ParamsT], tuple[StateT, TimeStep]]


class WrappedState(NamedTuple, Generic[StateT, OwnT]):
    """The state of a wrapper that keeps something of its own.

    Any other attribute, such as `world` or `position`, is read from `inner`.

    Attributes:
        inner: the state of the wrapped environment.
        own: the wrapper's arrays.
    """

    inner: StateT
    own: OwnT

    def __getattr__(self, name: str) -> PyTree:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)


@dataclasses.dataclass(frozen=True)
class Wrapper(Environment[StateT, ParamsT]):
    """An environment that forwards to `env` whatever it does not override. It takes env's params.

    Subclass it, and override `step`, and perhaps `reset` and the specs. `restart` and
    `next_episode` run through your `reset`, so they need no code of their own.

    A wrapper that changes observations changes both `obs` and `final_obs`. One that keeps state
    returns a `WrappedState`. One that ends episodes, or hides their ends, only sets the flags:
    if `env` auto-resets, so does the wrapper, by the flags that it returns.

    Attributes:
        env: the environment inside.
    """

    env: Environment
    _resumes = False  # `env` had its auto-reset turned off, yet must go on past a hidden end

    def __post_init__(self) -> None:
        object.__setattr__(self, "env", as_environment(self.env))

    def __getattr__(self, name: str) -> PyTree:
        if name.startswith("_") or name == "env":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        found = getattr(self.env, name)
        names = list(inspect.signature(found).parameters) if inspect.isroutine(found) else []
        if names[:2] != ["state", "params"]:
            return found

        @functools.wraps(found)
        def forward(state: StateT, params: ParamsT, *rest: object, **options: object) -> object:
            return found(self.inner_state(state, params), params, *rest, **options)

        return forward

    @property
    def observation_spec(self) -> Spec:
        """That of `env`, unless the wrapper changes observations."""
        return vars(self).get("observation_spec") or self.env.observation_spec

    @property
    def action_spec(self) -> ArraySpec:
        """That of `env`, unless the wrapper changes actions."""
        return vars(self).get("action_spec") or self.env.action_spec

    if not TYPE_CHECKING:  # an `__init__` may assign them, and a subclass's property need not

        @observation_spec.setter
        def observation_spec(self, spec: Spec) -> None:
            vars(self)["observation_spec"] = spec

        @action_spec.setter
        def action_spec(self, spec: ArraySpec) -> None:
            vars(self)["action_spec"] = spec

    @property
    def autoreset(self) -> bool:
        return self.env.autoreset

    @property
    def unwrapped(self) -> Environment:
        return self.env.unwrapped

    def reset(self, key: Key, params: ParamsT, **options: object) -> tuple[StateT, TimeStep]:
        """Begin a lane's first episode.

        Args:
            key: a PRNG key.
            params: those of `env`.
            **options: keywords of the innermost `reset`, such as a gridworld's `world`.

        Returns:
            The lane's state, and a `TimeStep` with the first observation and zero reward.
        """
        return self.env.reset_with(key, params, **options)

    def step(
        self, key: Key, state: StateT, action: PyTree, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        return self.env.step(key, state, action, params)

    def restart(
        self, key: Key, state: StateT, params: ParamsT, **options: object
    ) -> tuple[StateT, TimeStep]:
        """Begin another episode, keeping whatever outlasts one.

        Args:
            key: a PRNG key.
            state: the lane's state.
            params: those of `env`.
            **options: keywords of the innermost `restart`, such as a gridworld's `start`.

        Returns:
            The new state, and a `TimeStep` with the first observation and zero reward.
        """
        if self._keeps_reset:
            return self.env.restart(key, state, params, **options)
        inner = self.inner_state(state, params)
        return self._reset_by(lambda k, p: self.env.restart(k, inner, p, **options), key, params)

    def next_episode(
        self, key: Key, state: StateT, params: ParamsT, when: Flag
    ) -> tuple[StateT, TimeStep]:
        if self._keeps_reset and self._keeps_restart:
            return self.env.next_episode(key, state, params, when)
        inner = self.inner_state(state, params)

        def reset_fn(_: Key, params: ParamsT) -> tuple[object, TimeStep]:
            return self.env.next_episode(key, inner, params, when)

        return self._restart_where(reset_fn, key, state, params, when)

    def reset_with(self, key: Key, params: ParamsT, **options: object) -> tuple[StateT, TimeStep]:
        return self._reset_by(lambda k, p: self.env.reset_with(k, p, **options), key, params)

    def with_options(self, **options: object) -> Environment:
        twin = self._around(self.env.with_options(**options))
        if twin.env.autoreset != self.env.autoreset:
            vars(twin)["_resumes"] = self.env.autoreset
        return twin

    def step_limit(self, params: ParamsT) -> int | None:
        own = attributes(self).get("max_steps")  # `getattr` would find that of `env`
        return own if isinstance(own, int) and own < NO_LIMIT else self.env.step_limit(params)

    def evaluation_options(self, key: Key, params: ParamsT, episodes: int) -> dict[str, jax.Array]:
        if not self._keeps_reset and "params" in _changed_by_reset.eval_shape(self, params):
            return {}  # they would be spread by other params than the episodes get
        return self.env.evaluation_options(key, params, episodes)

    def render_rgb(self, state: StateT, params: ParamsT) -> np.ndarray:
        return self.env.render_rgb(self.inner_state(state, params), params)

    def inner_state(self, state: StateT, params: ParamsT) -> PyTree:
        """The state of `env` within this wrapper's state.

        It is the first part that has the structure of env's states. Override this method only if
        your wrapper keeps that state in another form.

        Args:
            state: what this wrapper's `reset` or `step` returned.
            params: the arrays that all lanes share.

        Returns:
            A state for the methods of `env`.
        """
        if self._keeps_reset:
            return state
        wanted: object = jax.tree.structure(_first_state.eval_shape(self.env, params))

        def fits(part: object) -> bool:
            return wanted == jax.tree.structure(part)

        for part in filter(fits, jax.tree.leaves(state, is_leaf=fits)):
            return part
        raise ValueError(
            f"this state holds none of {type(self.env).__name__}; use a state that this "
            f"{type(self).__name__} returned, or override its inner_state"
        )

    def _apply_flags(self, call: StepCall) -> tuple[StateT, TimeStep]:
        key, params, state, ts, inner, repeat = call
        if not (self.autoreset and self.env.autoreset):
            if self._resumes:  # where an end is hidden, take the step again with auto-reset inside
                state, ts = select(ts.done, (state, ts), repeat(self._around(AutoReset(self.env))))
                return state, without_hidden_ends(self, ts)
            return (state if self.autoreset else self.unwrapped._freeze_ended(state, ts)), ts
        if inner is None or inner.env is self or not self._begins_by_reset:
            return super()._apply_flags(call)
        # Its own state begins anew with every episode, whoever has ended the last.
        ts, when = without_hidden_ends(self, ts), self._must_begin(call)
        lane, first = self.env.next_episode(key, self.inner_state(state, params), params, when)
        obs = select(when, first.obs, inner.ts.obs)
        opened = lane, first._replace(obs=obs, final_obs=obs)
        state, first = self._restart_where(lambda *_: opened, key, state, params, ts.done)
        return state, leading_to(ts, first, ts.done, when)

    def _restart_where(
        self, reset_fn: ResetFn, key: Key, state: StateT, params: ParamsT, when: Flag
    ) -> tuple[StateT, TimeStep]:
        """Where `when` holds, this wrapper's `restart` round the episode that `reset_fn` begins."""
        own_key = key_for_next_episode(key)
        if self._keeps_restart:
            fresh, first = self._reset_by(reset_fn, own_key, params)
        else:
            twin = self._around(_WithRestart(self.env, reset_fn))
            fresh, first = twin.restart(own_key, state, params)
        return select(when, fresh, state), first

    @property
    def _begins_by_reset(self) -> bool:
        return type(self).next_episode is Wrapper.next_episode and not self._keeps_reset

    def _moves_starts(self, params: ParamsT) -> bool:
        resets = self.autoreset and self.env.autoreset and self._begins_by_reset
        return resets and "start" in _changed_by_reset.eval_shape(self, params)

    def _is_fresh(self, state: StateT, params: ParamsT) -> jax.Array:
        return self.env._is_fresh(self.inner_state(state, params), params)

    @property
    def _keeps_reset(self) -> bool:
        return type(self).reset is Wrapper.reset

    @property
    def _keeps_restart(self) -> bool:
        return type(self).restart is Wrapper.restart

    def _around(self, env: Environment) -> "Wrapper":
        twin = copy.copy(self)
        object.__setattr__(twin, "env", env)
        return twin

    def _reset_by(self, reset_fn: ResetFn, key: Key, params: ParamsT) -> tuple[StateT, TimeStep]:
        """This wrapper's own `reset`, with `reset_fn` standing in for the `reset` of `env`."""
        return self._around(_WithReset(self.env, reset_fn)).reset(key, params)


@dataclasses.dataclass(frozen=True)
class AutoReset(Wrapper[StateT, ParamsT]):
    """`env`, with the next episode begun in the step that ends one.

    `ts.obs` is then the new episode's first observation, and `ts.final_obs` the old one's last.
    It changes nothing in an environment that already resets.

    Attributes:
        env: any environment.
    """

    @property
    def autoreset(self) -> bool:
        return True

    def step(
        self, key: Key, state: StateT, action: Action, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        state, ts = self.env.step(key, state, action, params)
        return (state, ts) if self.env.autoreset else auto_reset(self.env, key, state, ts, params)

    def with_options(self, **options: object) -> Environment:
        if options.pop("autoreset", True):
            return super().with_options(**options)
        return self.env.with_options(autoreset=False, **options)


def with_autoreset(env: object, user: str) -> Environment:
    """`env` for a `user` that needs episodes to follow each other.

    One that was made with `autoreset=False` is refused, since that asks for the opposite.
    """
    checked = as_environment(env)
    if checked.autoreset:
        return checked
    if "autoreset" in option_names(checked):
        raise ValueError(
            f"{user} needs episodes to restart; make the environment with autoreset=True, or wrap "
            "it in AutoReset"
        )
    return AutoReset(checked)


@dataclasses.dataclass(frozen=True)
class _WithReset(Wrapper[StateT, ParamsT]):
    """`env`, with `reset_fn` in place of its `reset`. All else is forwarded as it is."""

    reset_fn: ResetFn
    _keeps_reset = _keeps_restart = True

    def reset(self, key: Key, params: ParamsT, **options: object) -> tuple[StateT, TimeStep]:
        if options:  # a wrapper that passes options of its own has chosen how its episodes begin
            return self.env.reset_with(key, params, **options)
        return self.reset_fn(key, params)

    reset_with = reset


class _WithRestart(_WithReset[StateT, ParamsT]):
    """`env`, with `reset_fn` in place of its `restart` too."""

    def restart(
        self, key: Key, state: StateT, params: ParamsT, **options: object
    ) -> tuple[StateT, TimeStep]:
        state, ts = self.reset_fn(key, params)
        return self.env.restart(key, state, params, **options) if options else (state, ts)


@functools.partial(jax.jit, static_argnums=0)
def _first_state(env: Environment[StateT, ParamsT], params: ParamsT) -> StateT:
    return env.reset(jax.random.key(0), params)[0]


@functools.partial(jax.jit, static_argnums=0)
def _changed_by_reset(wrapper: Wrapper, params: ParamsT) -> dict[str, None]:
    """Which of "params" and "start" a wrapper's `reset` does not pass on as they are."""
    calls: list[tuple[object, object]] = []

    def reset_fn(key: Key, given: object) -> tuple[object, TimeStep]:
        state, ts = wrapper.env.reset_with(key, given)
        calls.append((given, state))
        return state, ts

    def is_same(first: object, second: object) -> bool:
        return [*map(id, jax.tree.leaves(first))] == [*map(id, jax.tree.leaves(second))]

    state, _ = wrapper._reset_by(reset_fn, jax.random.key(0), params)
    changed = {"params": not all(is_same(given, params) for given, _ in calls)}
    with contextlib.suppress(ValueError):  # it keeps the state in a form of its own
        inner = wrapper.inner_state(state, params)
        changed["start"] = len(calls) != 1 or not is_same(inner, calls[0][1])
    return {name: None for name, is_changed in changed.items() if is_changed}

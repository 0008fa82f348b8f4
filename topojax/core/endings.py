"""How an ended episode gives way to the next, whichever layer of an environment has ended it.

An environment resets itself on its own flags. A wrapper or a subclass may then return other flags,
so every `step` is watched while it is traced. One that passes its flags on is left as it is, and
costs nothing more, unless its `reset` chooses where episodes begin.
"""

from __future__ import annotations

import contextvars
import functools
import inspect
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from topojax.core.arrays import select
from topojax.core.specs import describe
from topojax.core.types import Flag, Key, ParamsT, StateT

if TYPE_CHECKING:
    from topojax.core.environment import Environment
    from topojax.core.timestep import TimeStep

Stepped: TypeAlias = tuple[StateT, "TimeStep"]
_INVALID = "invalid_input"


class InnerStep(NamedTuple):
    """A step that was taken inside another."""

    env: Environment
    state: object
    ts: TimeStep


class StepCall(NamedTuple, Generic[StateT, ParamsT]):
    """A call of a `step` that has returned flags of its own."""

    key: Key
    params: ParamsT
    state: StateT  # what it returned
    ts: TimeStep
    inner: InnerStep | None  # None if it took several, or took them under `jit`, `scan` or `cond`
    repeat: Callable[[Environment], Stepped]  # the same call, on another instance


_INNER_STEPS = contextvars.ContextVar[list[InnerStep] | None]("inner_steps", default=None)
_WATCHED: weakref.WeakSet[Callable[..., Stepped]] = weakref.WeakSet()


def auto_reset(
    env: Environment[StateT, ParamsT],
    key: Key,
    state: StateT,
    ts: TimeStep,
    params: ParamsT,
    observes_all: bool = False,
) -> tuple[StateT, TimeStep]:
    """The result of a step, with the next episode begun if it has ended this one.

    `observes_all` says that `env.next_episode` also observes the lanes that go on, which saves
    choosing between two observations.
    """
    state, first = env.next_episode(key, state, params, ts.done)
    return state, leading_to(ts, first, True if observes_all else ts.done, ts.done)


def leading_to(ts: TimeStep, first: TimeStep, shown: Flag, begun: Flag) -> TimeStep:
    """`ts` with the observation of `first` where `shown`, and its bad input where `begun`."""
    obs, info = first.obs if shown is True else select(shown, first.obs, ts.obs), ts.info
    if _INVALID in info and _INVALID in first.info:
        info = info | {_INVALID: info[_INVALID] | (begun & first.info[_INVALID])}
    return ts._replace(obs=obs, info=info)


def passes_on(terminated: Flag, truncated: Flag) -> bool:
    """Whether these are the very flags of a step that the present one has taken."""
    return any(
        terminated is taken.ts.terminated and truncated is taken.ts.truncated
        for taken in _INNER_STEPS.get() or ()
    )


def watch_step(kind: type[Environment]) -> None:
    """Watch the `step` of a new class, unless it inherits one that is watched."""
    steps = [vars(base)["step"] for base in kind.__mro__ if "step" in vars(base)]
    steps = [step for step in steps if not getattr(step, "__isabstractmethod__", False)]
    if steps and hasattr(steps[0], "__get__") and steps[0] not in _WATCHED:
        kind.step = _watched(steps[0], overrides=len(steps) > 1)  # type: ignore[method-assign]


def _watched(step: Callable[..., Stepped], overrides: bool) -> Callable[..., Stepped]:
    """The method `step`. If it `overrides` another, its environment follows the flags it sets."""

    @functools.wraps(step)
    def watching(env: Environment, /, *given: object, **named: object) -> Stepped:
        def repeat(env: Environment) -> Stepped:
            return step.__get__(env, type(env))(*given, **named)

        inside: list[InnerStep] = []
        token = _INNER_STEPS.set(inside)
        try:
            result = repeat(env)
            if not _is_of_one_lane(result):
                return result
            state, ts = result
            key, params = _key_and_params(step, given, named)
            sets_flags = overrides and not passes_on(ts.terminated, ts.truncated)
            if sets_flags or (type(env).step is watching and env._moves_starts(params)):
                inner = _only_step(inside, result, (given, named))
                call = StepCall(key, params, state, _checked(ts), inner, repeat)
                state, ts = env._apply_flags(call)
        finally:
            _INNER_STEPS.reset(token)
        if (outside := _INNER_STEPS.get()) is not None:
            forwarded = [taken for taken in inside if _ids(taken.ts) == _ids(ts)]
            outside.append(
                forwarded[0]._replace(state=state) if forwarded else InnerStep(env, state, ts)
            )
        return state, ts

    _WATCHED.add(watching)
    return watching


def without_hidden_ends(env: Environment, ts: TimeStep) -> TimeStep:
    """`ts`, whose `final_obs` is its `obs` wherever the episode goes on."""
    if describe(ts.obs) != describe(ts.final_obs):
        raise ValueError(
            f"{type(env).__name__}.step returns the obs {describe(ts.obs)}, but the final_obs "
            f"{describe(ts.final_obs)}; change both"
        )
    return ts._replace(final_obs=select(ts.done, ts.final_obs, ts.obs))


def _is_of_one_lane(result: object) -> bool:
    if not (isinstance(result, tuple) and len(result) == 2 and hasattr(result[1], "final_obs")):
        return False
    return jnp.shape(result[1].terminated) == jnp.shape(result[1].truncated) == ()


def _checked(ts: TimeStep) -> TimeStep:
    ended, late = jnp.asarray(ts.terminated, bool), jnp.asarray(ts.truncated, bool)
    return ts._replace(terminated=ended, truncated=late & ~ended)


def _key_and_params(
    step: Callable[..., Stepped], given: tuple[object, ...], named: dict[str, object]
) -> tuple[Key, object]:
    """Those two arguments, however `step` names them and however they were passed."""
    call = inspect.signature(step).bind(None, *given, **named)
    call.apply_defaults()
    passed = dict(zip(("self", "key", "state", "action", "params"), call.args, strict=False))
    passed |= call.kwargs
    return passed["key"], passed.get("params")


def _only_step(inside: list[InnerStep], result: Stepped, given: object) -> InnerStep | None:
    """The one step taken inside, if `result` shares an array with it, and so its trace."""
    if len(inside) == 1 and (_arrays(inside[0][1:]) & _arrays(result)) - _arrays(given):
        return inside[0]
    return None


def _arrays(tree: object) -> set[int]:
    return {id(leaf) for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)}


def _ids(tree: object) -> object:
    return jax.tree.map(id, tree)

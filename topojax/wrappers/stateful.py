"""What the built-in wrappers that keep state have in common."""

import abc
import dataclasses
from typing import Generic, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from topojax.core.arrays import select
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import Action, Flag, Key, OwnT, PyTree
from topojax.core.wrapper import WrappedState, Wrapper


class Kept(NamedTuple, Generic[OwnT]):
    arrays: OwnT
    ended: jax.Array  # () bool: the episode is over, and the next has not begun


KeptState: TypeAlias = WrappedState[object, Kept[OwnT]]


@dataclasses.dataclass(frozen=True)
class Stateful(Wrapper, Generic[OwnT]):
    """A subclass says how its arrays begin, how a step changes them, and what they show.

    They follow every way in which an episode can begin, and stand still in a lane that has ended.
    """

    def reset(self, key: Key, params: object, **options: object) -> tuple[KeptState, TimeStep]:
        inner, ts = self.env.reset_with(key, params, **options)
        kept = self._begun(self._blank(ts, params), inner, ts, params, True, False)
        return WrappedState(inner, Kept(kept, jnp.bool_(False))), self._shown(kept, ts)

    def restart(
        self, key: Key, state: KeptState, params: object, **options: object
    ) -> tuple[KeptState, TimeStep]:
        inner, ts = self.env.restart(key, state.inner, params, **options)
        refused = ts.info.get("invalid_input", False) if options else False
        return self._reopened(state.own, inner, ts, params, jnp.logical_not(refused), True)

    def next_episode(
        self, key: Key, state: KeptState, params: object, when: Flag
    ) -> tuple[KeptState, TimeStep]:
        inner, ts = self.env.next_episode(key, state.inner, params, when)
        return self._reopened(state.own, inner, ts, params, when, self._stays)

    def step(
        self, key: Key, state: KeptState, action: Action, params: object
    ) -> tuple[KeptState, TimeStep]:
        inner, ts = self._inside.step(key, state.inner, action, params)
        live = True if self.autoreset else ~state.own.ended
        kept, shown = self._stepped(state.own.arrays, inner, ts, params, live)
        if not self.autoreset:
            return WrappedState(inner, Kept(kept, state.own.ended | ts.done)), shown
        kept = self._begun(kept, inner, ts, params, ts.done, self._stays)
        shown = shown._replace(obs=self._shown(kept, ts).obs)
        return WrappedState(inner, Kept(kept, state.own.ended)), shown

    def inner_state(self, state: KeptState, params: object) -> object:
        return state.inner

    @property
    def _stays(self) -> bool:
        """Whether an auto-reset leaves the lane in its world."""
        return getattr(self.unwrapped, "next_world", "same") == "same"

    @property
    def _inside(self) -> Environment:
        """The environment that takes the steps."""
        return self.env

    @abc.abstractmethod
    def _blank(self, ts: TimeStep, params: PyTree) -> OwnT:
        """Arrays of the right shapes, for `_begun` to fill."""

    @abc.abstractmethod
    def _begun(
        self, kept: OwnT, inner: object, ts: TimeStep, params: PyTree, when: Flag, stays: bool
    ) -> OwnT:
        """Where `when` holds, with an episode begun at `ts.obs`; in the same world if `stays`."""

    @abc.abstractmethod
    def _stepped(
        self, kept: OwnT, inner: object, ts: TimeStep, params: PyTree, live: Flag
    ) -> tuple[OwnT, TimeStep]:
        """The arrays and the time step before any auto-reset. Unless `live`, nothing changes."""

    @abc.abstractmethod
    def _shown(self, kept: OwnT, ts: TimeStep) -> TimeStep:
        """`ts` as an episode's first."""

    def _reopened(
        self, old: Kept, inner: object, ts: TimeStep, params: object, when: Flag, stays: bool
    ) -> tuple[KeptState, TimeStep]:
        kept = self._begun(old.arrays, inner, ts, params, when, stays)
        ended = select(when, jnp.bool_(False), old.ended)
        return WrappedState(inner, Kept(kept, ended)), self._shown(kept, ts)

"""The interface of every environment."""

import abc
import dataclasses
import inspect
from typing import TYPE_CHECKING, Generic

import jax
import jax.numpy as jnp
import numpy as np

from topojax.core.arrays import select
from topojax.core.endings import StepCall, leading_to, watch_step, without_hidden_ends
from topojax.core.specs import ArraySpec, Spec
from topojax.core.static import Static, replace
from topojax.core.timestep import TimeStep
from topojax.core.types import Flag, Key, ParamsT, PyTree, StateT, TreeT
from topojax.core.varying import varies_as_arguments

NO_LIMIT = 2**31 - 1  # as a `max_steps`
_NEXT_EPISODE = 0x7E5E7  # folded into a step's key; no likely `split` of that key gets this far


class Environment(Static, abc.ABC, Generic[StateT, ParamsT]):
    """The base of every environment: a frozen value whose methods are pure functions.

    A subclass gives `observation_spec`, `action_spec`, `reset` and `step`, each for one lane, and
    is then complete. It may be a dataclass or a plain class, and can be a static argument under
    `jax.jit`. Arrays that all lanes share are its `params`, and those of one lane are its `state`.
    Both may be any pytree. Its `step` need not begin the next episode: `AutoReset` adds that.

    Attributes:
        observation_spec: an `ArraySpec`, or a dict of them.
        action_spec: an `ArraySpec`.
        autoreset: whether `step` itself begins the next episode when one ends. False by default.
    """

    if TYPE_CHECKING:  # a subclass may give each as a property, a constant or a field

        @property
        def observation_spec(self) -> Spec: ...

        @property
        def action_spec(self) -> ArraySpec: ...

        @property
        def autoreset(self) -> bool: ...

    else:
        autoreset = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        for name in "reset", "restart", "step":  # so that a scan in `shard_map` can carry results
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, varies_as_arguments(method))
        watch_step(cls)

    @abc.abstractmethod
    def reset(self, key: Key, params: ParamsT) -> tuple[StateT, TimeStep]:
        """Begin a lane's first episode.

        Args:
            key: a PRNG key.
            params: the arrays that all lanes share.

        Returns:
            The lane's state, and a `TimeStep` with the first observation and zero reward.
        """

    @abc.abstractmethod
    def step(
        self, key: Key, state: StateT, action: PyTree, params: ParamsT
    ) -> tuple[StateT, TimeStep]:
        """Take one action.

        Args:
            key: a PRNG key.
            state: the lane's state.
            action: one action, as `action_spec` describes it.
            params: the arrays that all lanes share.

        Returns:
            The next state, of the same shapes and dtypes, and the `TimeStep` of this step.
        """

    @property
    def num_actions(self) -> int:
        """How many discrete actions there are. Other environments lack this attribute."""
        if (choices := self.action_spec.choices) is None:
            raise AttributeError("these actions are not one discrete choice; see action_spec")
        return choices

    @property
    def unwrapped(self) -> "Environment":
        """The environment inside all wrappers."""
        return self

    def restart(self, key: Key, state: StateT, params: ParamsT) -> tuple[StateT, TimeStep]:
        """Begin another episode, keeping whatever outlasts one. By default this is `reset`.

        Args:
            key: a PRNG key.
            state: the lane's state.
            params: the arrays that all lanes share.

        Returns:
            The new state, and a `TimeStep` with the first observation and zero reward.
        """
        return self.reset(key, params)

    def next_episode(
        self, key: Key, state: StateT, params: ParamsT, when: Flag
    ) -> tuple[StateT, TimeStep]:
        """Begin the episode that an auto-reset leads to. By default this is `restart`.

        Args:
            key: the key of the step that has just been taken.
            state: the lane's state after that step.
            params: the arrays that all lanes share.
            when: `()` bool: whether to begin it. Otherwise the state stays as it is.

        Returns:
            The state, and the first `TimeStep` of the new episode, if there is one.
        """
        fresh, first = self.restart(key_for_next_episode(key), state, params)
        return select(when, fresh, state), first

    def reset_with(self, key: Key, params: ParamsT, **options: object) -> tuple[StateT, TimeStep]:
        """`reset`, with keywords that reach the innermost environment through any wrappers.

        Args:
            key: a PRNG key.
            params: the arrays that all lanes share.
            **options: keywords of that environment's `reset`, such as a gridworld's `world`.

        Returns:
            As `reset`.
        """
        return self.reset(key, params, **options)

    def with_options(self, **options: object) -> "Environment":
        """This environment with some fields set differently. Wrappers pass the request inwards.

        Args:
            **options: the fields' new values. Every environment takes `autoreset=False`.

        Returns:
            An environment that takes the same params. Its states may differ in structure.
        """
        changed = {k: v for k, v in options.items() if getattr(self, k, not v) != v}
        if not changed:
            return self
        if missing := [name for name in changed if name not in option_names(self)]:
            raise ValueError(f"{type(self).__name__} has no option {missing[0]!r} to set")
        return replace(self, **changed)

    def step_limit(self, params: ParamsT) -> int | None:
        """The most steps that any episode can take. By default, its or its params' `max_steps`.

        Args:
            params: concrete params, outside `jit`.

        Returns:
            The limit, or None if there is none or it is unknown.
        """
        own = getattr(self, "max_steps", None)
        limit = int(np.max(getattr(params, "max_steps", own if isinstance(own, int) else NO_LIMIT)))
        return None if limit == NO_LIMIT else limit

    def evaluation_options(self, key: Key, params: ParamsT, episodes: int) -> dict[str, jax.Array]:
        """Keywords of `reset` that spread an evaluation's episodes fairly. By default, none.

        Args:
            key: a PRNG key.
            params: the arrays that all lanes share.
            episodes: how many episodes there will be.

        Returns:
            For each keyword, an `(episodes, ...)` array. A gridworld gives each episode's `world`.
        """
        return {}

    def render_rgb(self, state: StateT, params: ParamsT) -> np.ndarray:
        """Draw one lane, on the host. By default the picture lists the numbers of its state.

        Args:
            state: the state of one lane, outside `jit`.
            params: the arrays that all lanes share.

        Returns:
            An `(H, W, 3)` uint8 picture.
        """
        from PIL import Image, ImageDraw

        lines = (
            f"{jax.tree_util.keystr(path, simple=True, separator='.') or 'state'} = {leaf}"
            for path, leaf in jax.tree.leaves_with_path(state)
        )
        page = Image.new("RGB", (256, 128), "white")
        ImageDraw.Draw(page).multiline_text((6, 6), "\n".join(lines), "black")
        return np.array(page)

    def _moves_starts(self, params: ParamsT) -> bool:
        """Whether its `reset` changes how the episodes of an environment inside begin."""
        return False

    def _freeze_ended(self, state: TreeT, ts: TimeStep) -> TreeT:
        """A wrapper's `state`, in which this lane stays as it is if the wrapper's `ts` ends it."""
        return state

    def _apply_flags(self, call: StepCall) -> tuple[StateT, TimeStep]:
        """What a `step` that has set its own flags returns in the end."""
        if not self.autoreset:
            return call.state, call.ts
        ts, when = without_hidden_ends(self, call.ts), self._must_begin(call)
        state, first = self.next_episode(call.key, call.state, call.params, when)
        return state, leading_to(ts, first, when, when)

    def _must_begin(self, call: StepCall) -> jax.Array:
        """Whether the call has ended an episode, and the step inside has not begun the next."""
        begun = self._is_fresh(call.state, call.params)
        return call.ts.done & ~(begun if call.inner is None else begun | call.inner.ts.done)

    def _is_fresh(self, state: StateT, params: ParamsT) -> jax.Array:
        """Whether this state is known to be the first of an episode."""
        steps = getattr(state, "steps", None)
        return jnp.bool_(False) if steps is None else jnp.all(steps == 0)


def option_names(env: object) -> list[str]:
    """The fields that `with_options` can set."""
    return [each.name for each in dataclasses.fields(env)] if dataclasses.is_dataclass(env) else []


def key_for_next_episode(key: Key) -> Key:
    """A key that is independent of whatever a step drew from `key`."""
    return jax.random.fold_in(key, _NEXT_EPISODE)

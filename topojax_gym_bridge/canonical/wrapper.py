"""The layer as a wrapper, for a gridworld that was made without it."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import cast

import gymnasium

from topojax import checks
from topojax_gym_bridge.arguments import checked_options, checked_seed
from topojax_gym_bridge.canonical.goals import Goal
from topojax_gym_bridge.canonical.options import LayerOptions, require_fit
from topojax_gym_bridge.canonical.single import LayeredEnv, SingleLayer
from topojax_gym_bridge.lanes import NOT_BEGUN, Info, Snapshot
from topojax_gym_bridge.single import Step
from topojax_gym_bridge.spaces import Obs
from topojax_gym_bridge.topogym.records import Episode
from topojax_gym_bridge.topogym.single import GridEnv


class CanonicalWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """A gridworld under the image-and-language layer. Get one from `wrap`.

    Args:
        env: as for `wrap`.
        **options: likewise.
    """

    def __init__(self, env: gymnasium.Env, **options: object) -> None:
        self._gridworld = gridworld_of(env)
        if layer_of(env):
            raise ValueError("this environment already has the image-and-language layer")
        known = [field.name for field in dataclasses.fields(LayerOptions)]
        for name in options:
            checks.choice("option of the layer", name, known)
        layer = LayerOptions(**options)  # type: ignore[arg-type]
        require_fit(layer, self._gridworld._settings.options)
        gymnasium.utils.RecordConstructorArgs.__init__(self, **dataclasses.asdict(layer))
        gymnasium.Wrapper.__init__(self, env)
        self._layer = SingleLayer(self._gridworld, layer)
        self._followed: tuple[Episode, int] | None = None  # the gridworld's episode, and its steps
        self.observation_space, self.action_space = self._layer.spaces(self._gridworld)

    @property
    def layer(self) -> LayerOptions:
        """The settings of the layer."""
        return self._layer.options

    @property
    def goals(self) -> tuple[Goal, ...]:
        """The `cell` and the `category` of each goal of the present world, its own first."""
        return self._layer.goals(self._gridworld).goals

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Obs, Info]:
        """Begin an episode. A refused call changes nothing.

        Args:
            seed: seeds the gridworld, and the draws of goals and phrasings.
            options: `goal_index`, and those of the gridworld.

        Returns:
            The first observation, and `info`.
        """
        seed, env = checked_seed(seed), self._gridworld
        given = checked_options(options, (*env._reset_options, "goal_index"))
        opened = self._layer.begin(
            env, seed, given, lambda rest: self.env.reset(seed=seed, options=rest or None)[1]
        )
        self._follow()
        return opened

    def step(self, action: object) -> Step:
        """Take one action. A wrapper in between sees each turn and move that it consists of.

        Args:
            action: one action of `action_space`, or the name of a word.

        Returns:
            The observation, the reward, the flags `terminated` and `truncated`, and `info`.
        """
        self._require_begun()
        result = self._layer.step(
            self._gridworld, action, cast(Callable[[int], Step], self.env.step)
        )
        self._follow()
        return result

    def get_state(self) -> Snapshot:
        """Save the gridworld together with the layer.

        Returns:
            A snapshot for `set_state`, which can be restored any number of times.
        """
        self._require_begun()
        return Snapshot(
            self.layer, (self._gridworld.get_state(), copy.deepcopy(self._layer.lane)), {}
        )

    def set_state(self, state: Snapshot) -> None:
        """Go on from a snapshot.

        Args:
            state: what `get_state` returned, here or in a wrapper made the same way.
        """
        if not isinstance(state, Snapshot) or state.identity != self.layer:
            raise ValueError(
                "set_state takes what get_state returned in a wrapper with the same options, got "
                f"{state!r:.80}"
            )
        self._gridworld.set_state(state.carry[0])
        self._layer.lane = copy.deepcopy(state.carry[1])
        self._follow()

    def _follow(self) -> None:
        self._followed = self._gridworld._episode, self._gridworld._episode.steps

    def _require_begun(self) -> None:
        if self._followed is None:
            raise gymnasium.error.ResetNeeded(NOT_BEGUN)
        episode, steps = self._followed
        if self._gridworld._episode is not episode or episode.steps != steps:
            raise gymnasium.error.ResetNeeded(
                "the gridworld inside was reset, stepped or restored past its layer; call reset, "
                "step, get_state and set_state on what wrap returned"
            )


def wrap(env: gymnasium.Env, **options: object) -> CanonicalWrapper:
    """Put the image-and-language layer over a gridworld that was made without it.

    Args:
        env: one gridworld of the bridge. Wrappers on it see the gridworld's own actions and
            observations, and no "stop".
        **options: the fields of `LayerOptions`: `actions`, `obs`, `n_goals`, `stop_to_succeed`,
            `image_size`, `topdown` and `phrasing`.

    Returns:
        A wrapper that plays as `make` would with those options.
    """
    return CanonicalWrapper(env, **options)


def gridworld_of(env: object) -> GridEnv:
    """The one gridworld under any wrappers."""
    if not isinstance(found := getattr(env, "unwrapped", None), GridEnv):
        raise ValueError(
            f"this needs a single gridworld from topojax_gym_bridge.make, got {env!r:.80}"
        )
    return found


def layer_of(env: gymnasium.Env) -> SingleLayer | None:
    """The layer of a gridworld or of one of its wrappers, if there is one."""
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, CanonicalWrapper):
        env = env.env
    return env._layer if isinstance(env, CanonicalWrapper | LayeredEnv) else None

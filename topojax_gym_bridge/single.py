"""What every single environment of the bridge does: seeding and frames."""

import abc
from collections.abc import Mapping
from typing import TypeAlias

import gymnasium
import numpy as np

from topojax.core.specs import ArraySpec, Spec
from topojax_gym_bridge.arguments import checked_options, checked_render_mode, checked_seed
from topojax_gym_bridge.display import FRAMES_A_SECOND, Window
from topojax_gym_bridge.lanes import BridgeLanes, Frame, Info
from topojax_gym_bridge.spaces import Obs, space_of

Step: TypeAlias = tuple[Obs, float, bool, bool, Info]


class BridgeEnv(BridgeLanes[int], gymnasium.Env):
    """One lane. A subclass begins episodes, steps and draws."""

    _SAVED = ("_np_random", "_np_random_seed")
    _reset_options: tuple[str, ...] = ()

    def __init__(
        self,
        specs: tuple[Spec, ArraySpec],
        render_modes: list[str],
        render_mode: object,
        title: str,
    ) -> None:
        self.metadata = {"render_modes": [*render_modes, "human"], "render_fps": FRAMES_A_SECOND}
        self.render_mode = checked_render_mode(render_mode, self.metadata["render_modes"])
        self.observation_space, self.action_space = map(space_of, specs)
        self._window, self._title = Window(), title

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[Obs, Info]:
        """Begin an episode. A refused call changes nothing.

        Args:
            seed: seeds `np_random`, from which all chance is drawn.
            options: a gridworld takes `teleport`. Any other environment takes the keywords of its
                own `reset`, such as a point mass's `position`.

        Returns:
            The first observation, and `info`.
        """
        seed, given = checked_seed(seed), checked_options(options, self._reset_options)
        generator, former_seed = self._np_random, self._np_random_seed
        source = getattr(generator, "bit_generator", None)
        position = source and source.state
        super().reset(seed=seed)
        try:
            opened = self._begin(seed is not None, given)
        except BaseException:
            self._np_random, self._np_random_seed = generator, former_seed
            if source:
                source.state = position
            raise
        self._begun = True
        self._show()
        return opened

    def step(self, action: object) -> Step:
        """Take one action. The environment never resets itself.

        Args:
            action: one action of `action_space`.

        Returns:
            The observation, the reward, the flags `terminated` and `truncated`, and `info`.
        """
        self._require_begun()
        result = self._step(action)
        self._show()
        return result

    def render(self) -> Frame | None:  # type: ignore[override]
        """Draw the environment, as its `render_mode` says.

        Returns:
            `(H, W, 3)` uint8 in "rgb_array", text in "ansi", and None in "human", which draws in a
            window.
        """
        if self.render_mode is None:
            return None
        self._require_begun()
        frame = self._frame()
        if self.render_mode != "human":
            return frame
        self._window.show(np.asarray(frame), self._title, self.metadata["render_fps"])
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        self._window.close()

    @abc.abstractmethod
    def _begin(self, seeded: bool, options: Info) -> tuple[Obs, Info]:
        """Begin an episode, or raise and change nothing but the generator."""

    @abc.abstractmethod
    def _step(self, action: object) -> Step: ...

    @abc.abstractmethod
    def _frame(self) -> Frame: ...

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

"""What every single environment of the bridge does: seeding, frames, and snapshots."""

import abc
import copy
import dataclasses
from collections.abc import Mapping
from typing import TypeAlias

import gymnasium
import numpy as np

from topojax.core.specs import ArraySpec, Spec
from topojax.core.types import PyTree
from topojax_gym_bridge.arguments import checked_options, checked_render_mode, checked_seed
from topojax_gym_bridge.display import FRAMES_A_SECOND, Window
from topojax_gym_bridge.spaces import space_of
from topojax_gym_bridge.specs import KeepsSpec

Info: TypeAlias = dict[str, PyTree]
Frame: TypeAlias = np.ndarray | str
Step: TypeAlias = tuple[PyTree, float, bool, bool, Info]
NOT_BEGUN = "no episode has begun; call reset() first"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """All that decides the future of an environment. It can be restored any number of times."""

    identity: object  # equal for environments that were made the same way
    carry: PyTree  # the subclass's
    host: PyTree  # one lane's generator and its seed; or the lanes' endings, steps and seeds


def checked_snapshot(state: object, identity: object) -> Snapshot:
    if not isinstance(state, Snapshot):
        raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
    if state.identity != identity:
        raise ValueError(
            "this state is of another environment, with other worlds, options or lanes; restore it "
            "in one made with the same arguments"
        )
    return state


class BridgeEnv(KeepsSpec, gymnasium.Env, abc.ABC):
    """One lane. A subclass begins episodes, steps and draws."""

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
        self._window, self._title, self._begun = Window(), title, False

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[PyTree, Info]:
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
        position = (
            generator
            and getattr(generator, "bit_generator", None)
            and generator.bit_generator.state
        )
        super().reset(seed=seed)
        try:
            opened = self._begin(seed is not None, given)
        except BaseException:
            self._np_random, self._np_random_seed = generator, former_seed
            if generator and position:
                generator.bit_generator.state = position
            raise
        self._begun = True
        self._show()
        return opened

    def step(self, action: PyTree) -> Step:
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

    def get_state(self) -> Snapshot:
        """Save the episode, whatever outlasts it, and the random generator.

        Returns:
            A snapshot for `set_state`, which can be restored any number of times.
        """
        self._require_begun()
        host = copy.deepcopy((self.np_random, self._np_random_seed))
        return Snapshot(self._identity(), self._save(), host)

    def set_state(self, state: Snapshot) -> None:
        """Go on from a snapshot.

        Args:
            state: what `get_state` returned, here or in an environment made the same way.

        Returns:
            Nothing.
        """
        self._restore(checked_snapshot(state, self._identity()).carry)
        self._np_random, self._np_random_seed = copy.deepcopy(state.host)
        self._begun = True

    @abc.abstractmethod
    def _begin(self, seeded: bool, options: Info) -> tuple[PyTree, Info]:
        """Begin an episode, or raise and change nothing but the generator."""

    @abc.abstractmethod
    def _step(self, action: PyTree) -> Step: ...

    @abc.abstractmethod
    def _frame(self) -> Frame: ...

    @abc.abstractmethod
    def _identity(self) -> object: ...

    @abc.abstractmethod
    def _save(self) -> PyTree: ...

    @abc.abstractmethod
    def _restore(self, carry: PyTree) -> None: ...

    def _require_begun(self) -> None:
        if not self._begun:
            raise gymnasium.error.ResetNeeded(NOT_BEGUN)

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

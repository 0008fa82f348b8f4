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
from topojax_gym_bridge.spaces import Obs, space_of
from topojax_gym_bridge.specs import KeepsSpec

Info: TypeAlias = dict[str, PyTree]
Frame: TypeAlias = np.ndarray | str
Step: TypeAlias = tuple[Obs, float, bool, bool, Info]
NOT_BEGUN = "no episode has begun; call reset() first"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """All that decides the future of an environment. It can be restored any number of times."""

    identity: object  # equal for environments that were made the same way
    carry: object  # the subclass's
    host: PyTree  # one lane's generator and its seed; or the lanes' endings, steps and seeds


class Bridged(KeepsSpec, abc.ABC):
    """What a subclass gives a single environment and a vector of them alike."""

    @abc.abstractmethod
    def _identity(self) -> object:
        """Equal for environments that were made the same way."""

    @abc.abstractmethod
    def _save(self) -> object: ...

    @abc.abstractmethod
    def _restore(self, carry: PyTree) -> None:
        """Go on from what `_save` returned."""

    @abc.abstractmethod
    def _route(self, name: str) -> int | np.ndarray:
        """The present "optimal_action" or "distance_to_goal"."""

    def _load(self, state: object, identity: object) -> None:
        if not isinstance(state, Snapshot):
            raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
        if state.identity != identity:
            raise ValueError(
                "this state is of another environment, with other worlds, options or lanes; "
                "restore it in one made with the same arguments"
            )
        self._restore(state.carry)


class BridgeEnv(Bridged, gymnasium.Env):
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

    def optimal_action(self) -> int:
        """Ask which way the goal lies. It needs `privileged=True`.

        Returns:
            The first action of a shortest route from here, as `topojax.Env.optimal_action` has it.
        """
        self._require_begun()
        return int(self._route("optimal_action"))

    def distance_to_goal(self) -> int:
        """Ask how far the goal is. It needs `privileged=True`.

        Returns:
            The fewest actions from here, as `topojax.Env.distance_to_goal` counts them, or -1.
        """
        self._require_begun()
        return int(self._route("distance_to_goal"))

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
        self._load(state, self._identity())
        self._np_random, self._np_random_seed = copy.deepcopy(state.host)
        self._begun = True

    @abc.abstractmethod
    def _begin(self, seeded: bool, options: Info) -> tuple[Obs, Info]:
        """Begin an episode, or raise and change nothing but the generator."""

    @abc.abstractmethod
    def _step(self, action: object) -> Step: ...

    @abc.abstractmethod
    def _frame(self) -> Frame: ...

    def _require_begun(self) -> None:
        if not self._begun:
            raise gymnasium.error.ResetNeeded(NOT_BEGUN)

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

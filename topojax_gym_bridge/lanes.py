"""What a single environment and a vector of them have in common: snapshots and routes."""

import abc
import copy
import dataclasses
from typing import Generic, TypeAlias, TypeVar

import gymnasium
import numpy as np

from topojax.core.types import PyTree
from topojax_gym_bridge.specs import KeepsSpec

Info: TypeAlias = dict[str, PyTree]
Frame: TypeAlias = np.ndarray | str
Integers = TypeVar("Integers", int, np.ndarray)  # of one lane, or of many
NOT_BEGUN = "no episode has begun; call reset() first"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """All that decides the future of an environment. It can be restored any number of times."""

    identity: object  # equal for environments that were made the same way
    carry: PyTree  # what `_save` returned
    attributes: dict[str, object]  # those that `_SAVED` names


class BridgeLanes(KeepsSpec, abc.ABC, Generic[Integers]):
    """One lane or many."""

    _SAVED: tuple[str, ...]
    _begun = False

    def optimal_action(self) -> Integers:
        """Ask which way the goal lies. It needs `privileged=True`.

        Returns:
            The first action of a shortest route from here, as `topojax.Env.optimal_action` has it.
            A vector environment gives `(num_envs,)` int64.
        """
        self._require_begun()
        return self._integers(self._route("optimal_action"))

    def distance_to_goal(self) -> Integers:
        """Ask how far the goal is. It needs `privileged=True`.

        Returns:
            The fewest actions from here, as `topojax.Env.distance_to_goal` counts them, or -1. A
            vector environment gives `(num_envs,)` int64.
        """
        self._require_begun()
        return self._integers(self._route("distance_to_goal"))

    def get_state(self) -> Snapshot:
        """Save each lane's episode, whatever outlasts it, and its random generator.

        Returns:
            A snapshot for `set_state`, which can be restored any number of times.
        """
        self._require_begun()
        attributes = copy.deepcopy({name: getattr(self, name) for name in self._SAVED})
        return Snapshot((getattr(self, "num_envs", 0), self._identity()), self._save(), attributes)

    def set_state(self, state: Snapshot) -> None:
        """Go on from a snapshot.

        Args:
            state: what `get_state` returned, here or in an environment made the same way.
        """
        if not isinstance(state, Snapshot):
            raise ValueError(f"set_state takes what get_state returned, got {state!r:.80}")
        if state.identity != (getattr(self, "num_envs", 0), self._identity()):
            raise ValueError(
                "this state is of another environment, with other worlds, options or lanes; "
                "restore it in one made with the same arguments"
            )
        self._restore(state.carry)
        vars(self).update(copy.deepcopy(state.attributes), _begun=True)

    @abc.abstractmethod
    def _identity(self) -> object: ...

    @abc.abstractmethod
    def _save(self) -> object: ...

    @abc.abstractmethod
    def _restore(self, carry: PyTree) -> None: ...

    @abc.abstractmethod
    def _route(self, name: str) -> int | np.ndarray:
        """The present "optimal_action" or "distance_to_goal"."""

    def _integers(self, values: int | np.ndarray) -> Integers:
        return np.array(values, np.int64) if np.ndim(values) else int(values)  # type: ignore[return-value]

    def _require_begun(self) -> None:
        if not self._begun:
            raise gymnasium.error.ResetNeeded(NOT_BEGUN)

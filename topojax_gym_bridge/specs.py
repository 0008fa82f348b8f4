"""An environment's `EnvSpec`, from which Gymnasium makes it again, also by way of JSON."""

import copy
import dataclasses
import enum
import os
from collections.abc import Mapping, Set

import jax
import numpy as np
from gymnasium.envs.registration import EnvSpec

from topojax.tasks.curriculum.types import Curriculum
from topojax.worlds.config import GRID_FIELDS, Config
from topojax_gym_bridge.device import portable
from topojax_gym_bridge.registration import ENTRY_POINT, OwnId


class KeepsSpec:
    """Completes the spec that Gymnasium gives an environment once it is made."""

    _spec: EnvSpec | None = None
    _arguments: Mapping[str, object] = {}  # that it was made with, and Gymnasium does not record

    @property
    def spec(self) -> EnvSpec | None:
        """What `gymnasium.make` or `gymnasium.make_vec` takes to make this environment again."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and spec.entry_point == ENTRY_POINT:
            spec = copy.copy(spec)
            spec.kwargs = _plain_arguments({**spec.kwargs, **self._arguments})
        self._spec = spec


def _plain_arguments(arguments: Mapping[str, object]) -> dict[str, object]:
    """A user's factory may need its options in the very types that it was given."""
    ours = {"device", "autoreset_mode"} if isinstance(arguments["source"], OwnId) else arguments
    return {name: _plain(value) if name in ours else value for name, value in arguments.items()}


def _plain(value: object) -> object:
    """An equivalent in JSON's types, where there is one."""
    match value:
        case np.ndarray() | np.generic() | jax.Array():
            return value.tolist()
        case enum.Enum():
            return value.value
        case os.PathLike():
            return os.fspath(value)
        case jax.Device():
            return portable(value)
        case Config():
            return value.plain(GRID_FIELDS)
        case Curriculum():
            fields = dataclasses.asdict(value)
            stages = [stage | {"goal": stage["goal"] or "random"} for stage in fields["stages"]]
            return fields | {"stages": stages}
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | Set() | range():
            return [_plain(item) for item in value]
        case tuple() if type(value) is tuple and not any(hasattr(v, "step") for v in value):
            return tuple(map(_plain, value))
    return value

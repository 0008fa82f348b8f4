"""Our ids in Gymnasium's registry."""

import importlib.util
import inspect
from collections.abc import Callable

import gymnasium
from gymnasium.envs.registration import EnvSpec

from topojax import registry
from topojax.worlds.importer import remember_registrations
from topojax.worlds.registry import IDS

ENTRY_POINT = "topojax_gym_bridge.making:make_registered"
_VECTOR_ENTRY_POINT = "topojax_gym_bridge.making:make_vec_registered"
_LANE_KEYWORDS = {"seeds", "autoreset_mode", "device"}  # that TopoGym lacks


def argument_of(function: Callable[..., object], name: str) -> object:
    """The local `name` of the nearest running call of `function`, or None.

    Gymnasium acts on some arguments of `make` and `make_vec` without passing them on.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not function.__code__:
        frame = frame.f_back
    return frame and frame.f_locals.get(name)


class _Spec(EnvSpec):
    """Its vector entry point stands aside where `gymnasium.make_vec` needs separate environments.

    Those are wrappers and `vector_kwargs`; and a call written for TopoGym, which has no such entry.
    """

    @property
    def vector_entry_point(self) -> str | None:
        def given(name: str) -> object:
            return argument_of(gymnasium.make_vec, name)

        keywords = given("env_spec_kwargs")
        if not isinstance(keywords, dict) or given("vectorization_mode") is not None:
            return _VECTOR_ENTRY_POINT
        unchanged = self.namespace == "TopoGym" and not _LANE_KEYWORDS & keywords.keys()
        separate = unchanged or given("wrappers") or given("vector_kwargs")
        return None if separate else _VECTOR_ENTRY_POINT

    @vector_entry_point.setter
    def vector_entry_point(self, value: object) -> None:
        pass


class OwnId(str):
    """A user's id. JSON keeps the name; a worker process that is sent it gets the factory too."""

    registration: registry.Registration

    @classmethod
    def of(cls, registration: registry.Registration) -> "OwnId":
        own = cls(registration.id)
        own.registration = registration
        return own


def spec_of(env_id: str) -> EnvSpec:
    """The spec from which Gymnasium makes this environment, which enforces the order itself."""
    found = next((each for each in registry.registrations() if each.id == env_id), None)
    return _Spec(
        env_id,
        entry_point=ENTRY_POINT,
        order_enforce=False,
        kwargs={"source": OwnId.of(found) if found and not found.built_in else env_id},
    )


def register_own_ids() -> None:
    def register(env_id: str) -> None:
        if not env_id.startswith("TopoGym/"):
            gymnasium.registry[env_id] = spec_of(env_id)

    registry.for_every_id(register)


def register_topogym_ids() -> None:
    """Make `gymnasium.make("TopoGym/...")` return our environments, of topogym's own worlds.

    Returns:
        Nothing.
    """
    if importlib.util.find_spec("topogym") is None:
        raise ValueError(
            "TopoGym/ worlds are read from the topogym package: install the extra "
            "'topojax[topogym]', or use the TopoJAX/ ids"
        )
    remember_registrations()
    for env_id in IDS:
        if env_id.startswith("TopoGym/"):
            gymnasium.registry[env_id] = spec_of(env_id)

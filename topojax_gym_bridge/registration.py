"""Our ids in Gymnasium's registry."""

import importlib.util

import gymnasium
from gymnasium.envs.registration import EnvSpec

from topojax import registry
from topojax.worlds.importer import remember_registrations
from topojax.worlds.registry import IDS

ENTRY_POINT = "topojax_gym_bridge.making:make_registered"
_VECTOR_ENTRY_POINT = "topojax_gym_bridge.making:make_vec_registered"
# `gymnasium.make` does not tell an environment its `max_episode_steps`. So that it can lengthen
# episodes, these companions leave their usual limit to Gymnasium's `TimeLimit`.
TIME_LIMITS = {
    "TopoJAX/Curriculum-v0": 60,
    "TopoJAX/Macaw-v0": 100,
    "TopoJAX/PointMass-v0": 100,
    "TopoJAX/RobotCube-v0": 100,
}


class OwnId(str):
    """A user's id. JSON keeps the name; a worker process that is sent it gets the factory too."""

    registration: registry.Registration

    @classmethod
    def of(cls, registration: registry.Registration) -> "OwnId":
        own = cls(registration.id)
        own.registration = registration
        return own


def spec_of(env_id: str, time_limit: int | None = None) -> EnvSpec:
    """The spec from which Gymnasium makes this environment, which enforces the order itself.

    Like TopoGym's own, a `TopoGym/` id gives `gymnasium.make_vec` separate environments.
    """
    found = next((each for each in registry.registrations() if each.id == env_id), None)
    source = OwnId.of(found) if found and not found.built_in else env_id
    return EnvSpec(
        env_id,
        entry_point=ENTRY_POINT,
        vector_entry_point=None if env_id.startswith("TopoGym/") else _VECTOR_ENTRY_POINT,
        order_enforce=False,
        max_episode_steps=time_limit,
        kwargs={"source": source} | ({"time_limit": time_limit} if time_limit else {}),
    )


def register_own_ids() -> None:
    def register(env_id: str) -> None:
        if not env_id.startswith("TopoGym/"):
            gymnasium.registry[env_id] = spec_of(env_id, TIME_LIMITS.get(env_id))

    registry.for_every_id(register)


def register_topogym_ids() -> None:
    """Make `gymnasium.make("TopoGym/...")` return our environments, of topogym's own worlds."""
    if importlib.util.find_spec("topogym") is None:
        raise ValueError(
            "TopoGym/ worlds are read from the topogym package: install the extra "
            "'topojax[topogym]', or use the TopoJAX/ ids"
        )
    remember_registrations()
    for env_id in IDS:
        if env_id.startswith("TopoGym/"):
            gymnasium.registry[env_id] = spec_of(env_id)

"""Our ids in Gymnasium's registry."""

import importlib.util

import gymnasium
from gymnasium.envs.registration import EnvSpec

from topojax.tasks import TASK_IDS
from topojax.worlds import registry
from topojax.worlds.importer import remember_registrations

_NAMES = (*registry.NAMES, registry.GENERIC)


def spec_of(env_id: str) -> EnvSpec:
    """The spec from which Gymnasium makes this environment. It enforces the order itself."""
    return EnvSpec(
        env_id,
        entry_point="topojax_gym_bridge.making:make_registered",
        vector_entry_point="topojax_gym_bridge.making:make_vec_registered",
        order_enforce=False,
        kwargs={"source": env_id},
    )


def register_own_ids() -> None:
    for env_id in (*(f"TopoJAX/{name}-v0" for name in _NAMES), *TASK_IDS):
        gymnasium.registry[env_id] = spec_of(env_id)


def register_topogym_ids() -> None:
    """Make `gymnasium.make("TopoGym/...")` return our environments, of topogym's own worlds."""
    if importlib.util.find_spec("topogym") is None:
        raise ValueError(
            "TopoGym/ worlds are read from the topogym package: install the extra "
            "'topojax[topogym]', or use the TopoJAX/ ids"
        )
    remember_registrations()
    for name in _NAMES:
        gymnasium.registry[f"TopoGym/{name}-v0"] = spec_of(f"TopoGym/{name}-v0")

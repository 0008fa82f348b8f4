"""`make` and `make_vec`, and the entry points of Gymnasium's registry."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

from topojax import checks
from topojax.bank import Bank, build_bank
from topojax.tasks import TASK_IDS
from topojax_gym_bridge.autoreset import checked_autoreset_mode
from topojax_gym_bridge.companion import Companion, CompanionEnv, CompanionVectorEnv
from topojax_gym_bridge.lane import GridEnv
from topojax_gym_bridge.registration import spec_of
from topojax_gym_bridge.settings import Settings, read_settings
from topojax_gym_bridge.vector import GridVectorEnv


def make(id: Any, **kwargs: Any) -> gymnasium.Env:
    """One environment, without wrappers, from an id, a spec, a World or a map file.

    A gridworld takes TopoGym's keyword arguments, and a companion environment its own options.
    Both take `render_mode`, and `device`: "cpu" (the default), "gpu", "tpu" or a `jax.Device`.
    """
    env: gymnasium.Env
    if _is_companion(id):
        env = CompanionEnv(*_companion(id, **kwargs))
    elif isinstance(id, Bank):
        raise ValueError("one environment plays one world: pass bank.world(i), or use make_vec")
    else:
        settings = read_settings(id, kwargs)
        env = GridEnv(settings)
        if "demonstration" in kwargs:  # it may have been an iterator
            kwargs["demonstration"] = settings.demonstration
    env.spec = _spec(id, kwargs)
    return env


def make_vec(
    id: Any,
    num_envs: int = 1,
    *,
    seeds: Iterable[int] | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **kwargs: Any,
) -> VectorEnv:
    """`num_envs` lanes on one compiled step. It takes what `make` does, a list of those, or a bank.

    Args:
        seeds: the layout seeds of a bank of worlds, of which lane i plays number `i % len(bank)`.
            With `procedural=True` each episode draws one instead, and the default is a seed for
            each lane.
        autoreset_mode: one of Gymnasium's, or its value: "NextStep", "SameStep" or "Disabled".
    """
    num_envs = checks.integer("num_envs", num_envs, 1)
    mode = checked_autoreset_mode(autoreset_mode)
    if _is_companion(id):
        if seeds is not None:
            raise ValueError(f"{id} has no layout seeds; give its lanes seeds in reset")
        return CompanionVectorEnv(*_companion(id, **kwargs), num_envs, mode)
    settings = read_settings(id, kwargs)
    has_seed = any(kwargs.get(name) is not None for name in ("seed", "layout_seed"))
    if has_seed and seeds is not None:
        raise ValueError("give seed for one world or seeds for several, not both")
    if isinstance(settings.source, Bank):
        if has_seed or seeds is not None or settings.fields:
            names = ", ".join(settings.fields) or "seeds"
            raise ValueError(
                f"a bank's worlds are already built; pass {names} to build_bank instead"
            )
        bank = settings.source
    else:
        bank = _bank(settings, seeds, num_envs)
    for world in bank.worlds if settings.demonstration else ():
        settings.require_demonstration_in(world)
    return GridVectorEnv(bank, settings, num_envs, mode)


def make_registered(source: Any, **kwargs: Any) -> gymnasium.Env:
    """The registry's entry point. A spec's keyword may not be `id`, which Gymnasium's own has."""
    return make(source, **kwargs)


def make_vec_registered(source: Any, **kwargs: Any) -> VectorEnv:
    return make_vec(source, **kwargs)


def _bank(settings: Settings, seeds: Iterable[int] | None, num_envs: int) -> Bank:
    if seeds is None:
        seeds = range(settings.seed, settings.seed + (num_envs if settings.procedural else 1))
    return build_bank(settings.source, seeds, **settings.fields)


def _is_companion(source: Any) -> bool:
    return isinstance(source, str) and source in TASK_IDS


def _companion(
    env_id: str, /, render_mode: str | None = None, device: Any = "cpu", **options: Any
) -> tuple[Companion, str | None]:
    return Companion(env_id, device, options), render_mode


def _spec(source: Any, kwargs: dict[str, Any]) -> EnvSpec:
    named = isinstance(source, str) and source.startswith(("TopoJAX/", "TopoGym/"))
    spec = spec_of(source if named and source.endswith("-v0") else "TopoJAX/Grid2D-v0")
    return dataclasses.replace(spec, kwargs={"source": source, **kwargs}, disable_env_checker=True)

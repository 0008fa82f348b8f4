"""`make` and `make_vec`, and the entry points of Gymnasium's registry."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import cast

import gymnasium
import jax
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

import topojax.registry
from topojax.bank import Bank, build_bank
from topojax.bank.build import Source
from topojax.core.environment import NO_LIMIT
from topojax.core.types import PyTree
from topojax.levels import Sampler
from topojax.registry import registration
from topojax.spec import Spec2D
from topojax.worlds.config import Config
from topojax.worlds.recipe import IDS
from topojax_gym_bridge.canonical.options import read_layered
from topojax_gym_bridge.canonical.vector import LayeredProceduralEnv, LayeredVectorEnv
from topojax_gym_bridge.device import checked_device, find_device
from topojax_gym_bridge.gridworlds import TopoGrid2DEnv, gridworld
from topojax_gym_bridge.pure import Placed, PureEnv, PureVectorEnv
from topojax_gym_bridge.registration import TIME_LIMITS, OwnId, spec_of
from topojax_gym_bridge.specs import KeepsSpec
from topojax_gym_bridge.topogym.procedural import ProceduralVectorEnv
from topojax_gym_bridge.topogym.settings import GridSettings
from topojax_gym_bridge.topogym.vector import GridVectorEnv
from topojax_gym_bridge.vector import VectorOptions

_NO_PARAMS = object()


def make(id: object, params: object = _NO_PARAMS, **kwargs: object) -> gymnasium.Env:
    """Make one Gymnasium environment, without wrappers.

    Args:
        id: an id, a spec, a `World`, a map file or a sampler of levels; or any `Environment`.
        params: those of an `Environment`. The pair `(env, params)` may also be given as `id`.
        **kwargs: a gridworld takes TopoGym's keyword arguments, those of its images and language
            included, and any other id its own options. All take `render_mode`, and `device`: "cpu"
            (the default), "gpu", "tpu" or a `jax.Device`.

    Returns:
        An environment that returns NumPy arrays and never resets itself.
    """
    source = _source(id, params)
    if isinstance(source, Bank):
        raise ValueError("one environment plays one world: pass bank.world(i), or use make_vec")
    if is_pure(source):
        title = source if isinstance(source, str) else "TopoJAX"
        env: gymnasium.Env = PureEnv(*_placed(source, kwargs), title)
    else:
        kwargs |= _listed(kwargs)
        env = gridworld(*read_layered(source, kwargs))
    env.spec = _spec(env, source, kwargs)
    return env


def make_vec(
    id: object,
    num_envs: int = 1,
    *,
    params: object = _NO_PARAMS,
    seeds: Iterable[int] | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    **kwargs: object,
) -> VectorEnv:
    """Make many lanes that share one compiled step.

    Args:
        id: whatever `make` takes; or a list of worlds, or a `Bank`.
        num_envs: how many lanes.
        params: those of an `Environment`.
        seeds: the layout seeds of a bank of worlds, of which lane i plays number `i % len(bank)`.
            With `procedural=True` each episode draws one of them; without `seeds` or a bank, it
            generates a new world, which is far slower.
        autoreset_mode: one of Gymnasium's, or its value: "NextStep", "SameStep" or "Disabled".
        max_episode_steps: truncates episodes there, as Gymnasium's `TimeLimit` does.
        **kwargs: as for `make`.

    Returns:
        A `gymnasium.vector.VectorEnv`.
    """
    source = _source(id, params)
    lanes = VectorOptions.checked(num_envs, autoreset_mode, max_episode_steps)
    if is_pure(source):
        if seeds is not None:
            raise ValueError(f"{id!s:.60} has no layout seeds; give its lanes seeds in reset")
        return PureVectorEnv(*_placed(source, _limited(source, kwargs, max_episode_steps)), lanes)
    settings, layer = read_layered(source, kwargs)
    has_seed = any(kwargs.get(name) is not None for name in ("seed", "layout_seed"))
    if has_seed and seeds is not None:
        raise ValueError("give seed for one world or seeds for several, not both")
    if settings.procedural and seeds is None and not isinstance(source, Bank | list | tuple):
        first = gridworld(settings, layer)
        return LayeredProceduralEnv(first, lanes) if layer else ProceduralVectorEnv(first, lanes)
    bank = _bank(settings, seeds, has_seed, lanes.num_envs)
    for world in bank.worlds if settings.demonstration else ():
        settings.require_demonstration_in(world)
    if layer:
        return LayeredVectorEnv(bank, settings, layer, lanes)
    return GridVectorEnv(bank, settings, lanes)


def make_registered(
    source: object, time_limit: int | None = None, **kwargs: object
) -> gymnasium.Env:
    """The entry point of Gymnasium's registry, which saved `EnvSpec`s name.

    Args:
        source: what `make` calls `id`, a keyword that Gymnasium's own functions have.
        time_limit: the `max_episode_steps` of a companion's spec. Gymnasium applies that, or the
            caller's, so the environment itself keeps only a shorter limit.
        **kwargs: as for `make`.

    Returns:
        As `make`.
    """
    source, listed = _source_in_spec(source), _listed(kwargs)
    limit = kwargs.pop("max_episode_steps", None)  # a saved spec may have it among its keywords
    if time_limit and _own_limit(source, kwargs, time_limit) == time_limit:
        kwargs["max_steps"] = NO_LIMIT
    env = make(source, **_limited(source, kwargs | listed, limit))
    cast(KeepsSpec, env)._arguments = listed
    return env


# From this, `gymnasium.make` knows which modes it can offer as lists of frames.
vars(make_registered)["metadata"] = TopoGrid2DEnv.metadata


def make_vec_registered(
    source: object, time_limit: int | None = None, **kwargs: object
) -> VectorEnv:
    """The vector entry point of Gymnasium's registry.

    Args:
        source: what `make_vec` calls `id`.
        time_limit: the `max_episode_steps` of a companion's spec, which its options override.
        **kwargs: as for `make_vec`.

    Returns:
        As `make_vec`.
    """
    listed = _listed(kwargs)
    if _sets_limit(kwargs) and kwargs.get("max_episode_steps") == time_limit:
        kwargs["max_episode_steps"] = None
    elif time_limit and kwargs.get("max_episode_steps") == -1 and not _sets_limit(kwargs):
        kwargs["max_steps"] = NO_LIMIT  # Gymnasium's way of asking for no limit
    envs = make_vec(_source_in_spec(source), **kwargs | listed)  # type: ignore[arg-type]
    cast(KeepsSpec, envs)._arguments = listed
    return envs


def _source_in_spec(source: object) -> object:
    if isinstance(source, Mapping) and source.keys() == {"cfg"}:  # a `Spec2D`, read from JSON
        return Spec2D(Config().updated(**source["cfg"]))
    return source.registration if isinstance(source, OwnId) else source


def _listed(kwargs: Mapping[str, object]) -> dict[str, object]:
    """The iterators among the arguments, as lists, which a spec can use again."""
    given = {name: kwargs.get(name) for name in ("seeds", "demonstration")}
    return {name: list(value) for name, value in given.items() if isinstance(value, Iterator)}


def _source(id: object, params: object) -> object:
    """`id`, or the pair of an environment and its params."""
    if hasattr(id, "step") != (params is not _NO_PARAMS):
        raise ValueError(
            "an Environment comes with its params, and nothing else does: pass (env, params)"
        )
    return id if params is _NO_PARAMS else (id, params)


def _is_pair(source: object) -> bool:
    return isinstance(source, tuple) and len(source) == 2 and hasattr(source[0], "step")


def is_pure(source: object) -> bool:
    """Whether `source` is played through the interface alone, without TopoGym's extras."""
    return _is_pair(source) or isinstance(source, Sampler) or registration(source) is not None


def _placed(source: PyTree, kwargs: dict[str, object]) -> tuple[Placed, object]:
    """The environment on its device, and the render mode."""
    options = dict(kwargs)
    render_mode = options.pop("render_mode", None)
    device = checked_device(options.pop("device", "cpu"))
    if "autoreset" in options:
        raise ValueError("autoreset is an option of topojax.make, not of the bridge")
    if _is_pair(source) and options:
        raise ValueError(f"this environment is already made, so {', '.join(options)} cannot apply")
    with jax.default_device(find_device(device)):
        env, params = source if _is_pair(source) else topojax.registry.make(source, **options)
    return Placed(env, params, device), render_mode


def _limited(source: object, kwargs: dict[str, object], limit: object) -> dict[str, object]:
    """A time limit replaces that of an id that has the option `max_steps`."""
    found = None if limit in (None, -1) else registration(source)
    return {"max_steps": limit} | kwargs if found and "max_steps" in found.options()[0] else kwargs


def _bank(settings: GridSettings, seeds: Iterable[int] | None, has_seed: bool, lanes: int) -> Bank:
    if not isinstance(settings.source, Bank):
        usual = range(settings.seed, settings.seed + (lanes if settings.procedural else 1))
        source = cast(Source, settings.source)
        return build_bank(source, usual if seeds is None else seeds, **settings.fields)
    if has_seed or seeds is not None or settings.fields:
        names = ", ".join(settings.fields) or "seeds"
        raise ValueError(f"a bank's worlds are already built; pass {names} to build_bank instead")
    return settings.source


def _sets_limit(kwargs: Mapping[str, object]) -> bool:
    return kwargs.get("max_steps") is not None or kwargs.get("curriculum") is not None


def _own_limit(source: object, kwargs: dict[str, object], usual: int) -> int:
    """The limit that a companion's options set, unless a `TimeLimit` of `usual` would cut it."""
    own = (_step_limit(make(source, **kwargs)) or NO_LIMIT) if _sets_limit(kwargs) else usual
    if own > usual:
        raise ValueError(
            f"gymnasium.make would end these episodes after {usual} steps; leave max_steps out and "
            f"pass max_episode_steps={own}, or use topojax_gym_bridge.make"
        )
    return own


def _step_limit(env: gymnasium.Env) -> int | None:
    placed = cast(PureEnv, env)._placed
    return placed.env.step_limit(placed.params)


def _spec(env: gymnasium.Env, source: object, kwargs: dict[str, object]) -> EnvSpec:
    if found := registration(source):
        spec = spec_of(found.id, _step_limit(env) if found.id in TIME_LIMITS else None)
    else:
        spec = spec_of(source if isinstance(source, str) and source in IDS else "TopoJAX/Grid2D-v0")
        spec.kwargs["source"] = source
    return dataclasses.replace(spec, kwargs=spec.kwargs | kwargs, disable_env_checker=True)

"""Everything that decides a run's result, in JSON's types, so that a checkpoint can keep it."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence

import jax
import msgspec

from topojax import checks
from topojax.agents.config import PPOConfig
from topojax.agents.guided.recipe import HYPERPARAMETERS
from topojax.core.types import PyTree
from topojax.io.memory import require_memory
from topojax.levels.samplers import NAMES
from topojax.runs.devices import on_cpu
from topojax.runs.folder import differences, plain

_BYTES_PER_WORLD = 12_000
_ACCELERATOR_LANES = 4096  # for each device
_FEW_ITERATIONS = 50
_FOR_DEFAULT_WORLDS = PPOConfig(gae_lambda=0.9)  # with 0.8, a seed now and then learns far less
_GROUPS = ("options", "ppo")
# A bank is known by its worlds, wherever the file lies; and a run may be given more steps.
_MAY_CHANGE = ("bank", "steps", "episodes")


@dataclasses.dataclass(frozen=True)
class Settings:
    """Those of `topojax train`."""

    ids: list[str] = dataclasses.field(default_factory=list)
    bank: str | None = None
    levels: str | None = None
    seeds: list[list[int]] | None = None  # [first, last] of each stretch
    heldout_seeds: list[list[int]] | None = None
    options: dict[str, object] = dataclasses.field(default_factory=dict)  # those of --set
    recipe: str | None = None
    curriculum: str | None = None
    seed: int = 0
    runs: int = 1
    episodes: int = 1000
    ppo: PPOConfig = dataclasses.field(default_factory=PPOConfig)

    def plain(self) -> dict[str, object]:
        return plain(dataclasses.asdict(self))


def settle(
    given: Mapping[str, PyTree],
    earlier: Mapping[str, PyTree] | None = None,
    devices: int | None = None,
) -> Settings:
    """Checked settings. What is not `given`, or is None, is as in the `earlier` run, or default."""
    if earlier and "ids" not in earlier:
        raise ValueError("this run was begun from Python, so only that program can go on with it")
    names = [field.name for field in dataclasses.fields(Settings)]
    merged: dict[str, PyTree] = {"options": {}, "ppo": {}, **(earlier or {})}
    for name, value in given.items():
        checks.choice("setting", name, names)
        if name in _GROUPS:
            merged[name] = {**merged[name], **value}
        elif value is not None and name.endswith("seeds"):
            merged[name] = _stretches(value)
        elif value is not None:
            merged[name] = os.path.abspath(value) if name == "bank" else value
    for name, allowed in ("recipe", ["guided"]), ("curriculum", ["replay"]), ("levels", NAMES):
        if merged.get(name) is not None:
            checks.choice(name, merged[name], allowed)
    own_worlds = any(map(merged.get, ("ids", "bank", "levels")))
    usual = HYPERPARAMETERS if merged.get("recipe") else None if own_worlds else _FOR_DEFAULT_WORLDS
    ppo = config_for_device(merged.pop("ppo"), usual, devices)
    checked_seeds(merged.get("seed", 0), merged.get("runs", 1))
    checks.integer("episodes", merged.get("episodes", 1), 1, 2**24)
    return dataclasses.replace(msgspec.convert(merged, Settings), ppo=ppo)


def config_for_device(
    given: Mapping[str, PyTree], usual: PPOConfig | None = None, devices: int | None = None
) -> PPOConfig:
    """Each accelerator in use gets more lanes. More lanes get more steps, and so as many updates.

    `devices` is how many each process uses; by default, all.
    """
    usual = usual or PPOConfig()
    for name in given:
        checks.choice("PPO setting", name, (field.name for field in dataclasses.fields(PPOConfig)))
    used = jax.device_count()
    if devices is not None:
        used = checks.integer("devices", devices, 1) * jax.process_count()
    lanes = usual.lanes if on_cpu() else _ACCELERATOR_LANES * used
    config = dataclasses.replace(usual, **{"lanes": lanes, **given})
    if config.lanes <= usual.lanes:
        return config
    enough = usual.steps * config.lanes // usual.lanes
    if "steps" not in given:
        return dataclasses.replace(config, steps=enough)
    if config.iterations < _FEW_ITERATIONS:
        warnings.warn(
            f"{config.steps:,} steps in {config.lanes:,} lanes make only {config.updates:,} "
            f"updates, and little will be learnt; leave steps out to get {enough:,}",
            stacklevel=2,
        )
    return config


def checked_seeds(seed: object, runs: object) -> range:
    count = checks.integer("runs", runs, 1, 2**16)
    first = checks.integer("seed", seed, 0, 2**32 - count)
    return range(first, first + count)


def require_same(
    settings: Mapping[str, object], earlier: Mapping[str, object], where: object
) -> None:
    """Raise, naming each difference, unless `settings` continue the `earlier` run."""
    now, then = _flat(settings), _flat(earlier)
    changed = differences(now, then, _MAY_CHANGE) + ["steps"] * (now["steps"] < then["steps"])
    if changed:
        listed = "; ".join(
            f"{name} was {then.get(name)!r}, now {now.get(name)!r}" for name in changed
        )
        raise ValueError(
            f"cannot resume {where} with other settings: {listed}. Give the earlier ones, which a "
            "command does if you leave them out, or choose another --out"
        )


def listed_seeds(stretches: Sequence[Sequence[int]]) -> list[int]:
    return [seed for first, last in stretches for seed in range(first, last + 1)]


def _flat(settings: Mapping[str, PyTree]) -> dict[str, PyTree]:
    rest = {name: value for name, value in settings.items() if name not in _GROUPS}
    return {**settings.get("options", {}), **settings["ppo"], **rest}


def _stretches(seeds: Sequence[int]) -> list[list[int]]:
    require_memory(f"{len(seeds):,} seeds", len(seeds) * _BYTES_PER_WORLD, "use fewer seeds")
    stretches: list[list[int]] = []
    for seed in seeds:
        if stretches and stretches[-1][1] + 1 == seed:
            stretches[-1][1] += 1
        else:
            stretches.append([checks.integer("seed", seed)] * 2)
    return stretches

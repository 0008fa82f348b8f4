"""Everything that decides a run's result, in JSON's types, so that a checkpoint can keep it."""

import dataclasses
import functools
import itertools
import math
import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence

import jax
import msgspec

from topojax import checks
from topojax.agents.bonuses import BONUSES
from topojax.agents.config import REAL_FIELDS, PPOConfig, real_field
from topojax.agents.curriculum import Curriculum
from topojax.agents.guided import recipe as guided
from topojax.agents.learnability import Learnability
from topojax.agents.replay import Replay
from topojax.agents.searcher import recipe as searcher
from topojax.core.static import replace
from topojax.core.types import PyTree
from topojax.env.options import Options, split_options
from topojax.io.memory import require_memory
from topojax.levels.catalogue import NAMES
from topojax.runs.devices import on_cpu
from topojax.runs.guard import plain
from topojax.runs.logs import Label

_BYTES_PER_WORLD = 12_000
_ACCELERATOR_LANES = 4096  # for each device
_FEW_ITERATIONS = 50
CURRICULA: dict[str, Curriculum] = {"learnability": Learnability(), "replay": Replay()}
_RECIPES = {"guided": guided.HYPERPARAMETERS, "searcher": searcher.HYPERPARAMETERS}
_CHOICES: dict[str, Collection[str]] = {
    "recipe": _RECIPES,
    "curriculum": CURRICULA,
    "bonus": BONUSES,
    "levels": NAMES,
}
_FOR_DEFAULT_WORLDS = PPOConfig(gae_lambda=0.9)  # with 0.8, a seed now and then learns far less
# An MLP learns those worlds, as they are, just as well for three eighths of the arithmetic.
_QUICK = replace(_FOR_DEFAULT_WORLDS, steps=3_000_000, width=32, learning_rate=6e-3)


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
    bonus: str | None = None
    seed: int = 0
    runs: int = 1
    sweep: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    episodes: int = 1000
    ppo: PPOConfig = dataclasses.field(default_factory=PPOConfig)

    @functools.cached_property
    def parsed(self) -> tuple[Options, dict[str, object]]:
        """A gridworld's `options`, as those of `make` and the generator's fields."""
        return split_options(self.options)

    @property
    def labels(self) -> list[Label]:
        return labels_of(self.seed, self.runs, self.sweep)

    def plain(self) -> dict[str, object]:
        return plain(dataclasses.asdict(self) | {"ppo": fixed_fields(self.ppo, self.sweep)})


def settle(
    given: Mapping[str, PyTree],
    earlier: Mapping[str, object] | None = None,
    devices: int | None = None,
) -> Settings:
    """Checked settings. What is not `given`, or is None, is as in the `earlier` run, or default."""
    if earlier and "ids" not in earlier:
        raise ValueError("this run was begun from Python, so only that program can go on with it")
    names = [field.name for field in dataclasses.fields(Settings)]
    merged: dict[str, PyTree] = {"options": {}, "ppo": {}, **(earlier or {})}
    for name, value in given.items():
        checks.choice("setting", name, names)
        if name in ("options", "ppo"):
            merged[name] = {**merged[name], **value}
        elif value is not None and name.endswith("seeds"):
            merged[name] = _stretches(value)
        elif value is not None:
            merged[name] = os.path.abspath(value) if name == "bank" else value
    for name, allowed in _CHOICES.items():
        if merged.get(name) is not None:
            checks.choice(name, merged[name], allowed)
    usual = _usual_config(merged)
    ppo = config_for_device(merged.pop("ppo"), usual, devices)
    merged["sweep"] = checked_sweep(merged.get("sweep", {}), given.get("ppo", ()))
    labels_of(merged.get("seed", 0), merged.get("runs", 1), merged["sweep"])  # it checks them
    checks.integer("episodes", merged.get("episodes", 1), 1, 2**24)
    return dataclasses.replace(msgspec.convert(merged, Settings), ppo=ppo)


def _usual_config(settings: Mapping[str, PyTree]) -> PPOConfig | None:
    if settings.get("recipe"):
        return _RECIPES[settings["recipe"]]
    if any(map(settings.get, ("ids", "bank", "levels"))):
        return None
    changed = settings["options"] or settings["ppo"].get("network", "mlp") != "mlp"
    return _FOR_DEFAULT_WORLDS if changed else _QUICK


def config_for_device(
    given: Mapping[str, object], usual: PPOConfig | None = None, devices: int | None = None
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
    config = replace(usual, **{"lanes": lanes, **given})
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


def checked_sweep(
    sweep: Mapping[str, Iterable[float]], also_set: Collection[str]
) -> dict[str, list[float]]:
    """The values of each swept field, with the fields in the order of `PPOConfig`."""
    if not isinstance(sweep, Mapping):
        raise ValueError(f"sweep must be a dict, such as {{'clip': [0.1, 0.2]}}, got {sweep!r:.60}")
    checked, fields = {}, [field.name for field in dataclasses.fields(PPOConfig)]
    for name, values in sweep.items():
        if checks.choice("PPO setting", name, fields) not in REAL_FIELDS:
            raise ValueError(f"{name} is not real-valued; sweep any of {', '.join(REAL_FIELDS)}")
        if name in also_set:
            raise ValueError(f"{name} is both set and swept; leave one of them out")
        listed = values if isinstance(values, Iterable) and not isinstance(values, str) else ()
        checked[name] = [float(real_field(name, value)) for value in listed]
        if not 0 < len(checked[name]) == len(set(checked[name])):
            raise ValueError(f"sweep {name} over a list of distinct numbers, got {values!r:.60}")
    return {name: checked[name] for name in fields if name in checked}


def labels_of(seed: object, runs: object, sweep: Mapping[str, Sequence[float]]) -> list[Label]:
    """Those of all the runs: the seeds of the first arm, then those of the next."""
    count = checks.integer("runs", runs, 1, 2**16 // math.prod(map(len, sweep.values())))
    first = checks.integer("seed", seed, 0, 2**32 - count)
    arms = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    return [{"seed": seed, **arm} for arm in arms for seed in range(first, first + count)]


def fixed_fields(config: PPOConfig, sweep: Collection[str]) -> dict[str, object]:
    return {name: x for name, x in dataclasses.asdict(config).items() if name not in sweep}


def _stretches(seeds: Sequence[int]) -> list[list[int]]:
    require_memory(f"{len(seeds):,} seeds", len(seeds) * _BYTES_PER_WORLD, "use fewer seeds")
    stretches: list[list[int]] = []
    for seed in seeds:
        if stretches and stretches[-1][1] + 1 == seed:
            stretches[-1][1] += 1
        else:
            stretches.append([checks.integer("seed", seed)] * 2)
    return stretches

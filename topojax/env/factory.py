"""From a bank and options to an environment and its params."""

import dataclasses
from typing import Any

import jax
import numpy as np

from topojax import checks
from topojax.bank import Bank, build_bank
from topojax.bank.tables import Mechanics, compile_tables
from topojax.env import rules
from topojax.env.environment import Env
from topojax.env.params import Params
from topojax.worlds.recipe import CONFIG_FIELDS

# TopoGym's image-and-language layer.
_OUT_OF_SCOPE_VALUES = {"obs_mode": ("canonical",), "actions": ("words", "waypoint", "waypoints")}
_OUT_OF_SCOPE_NAMES = ("theme", "n_goals", "stop_to_succeed", "image_size", "topdown", "phrasing")


@dataclasses.dataclass(frozen=True)
class Options:
    """The options of `make`, checked before any world is built."""

    actions: str = "egocentric"
    obs_mode: str | None = None
    view_radius: int = 3
    reward_mode: str = "sparse"
    goal: bool = True
    p_slip: float = 0.0
    max_steps: int | None = None
    season: str | None = None
    autoreset: bool = True
    next_world: str | None = None
    track: str = "none"
    track_betti: bool = False

    def __post_init__(self) -> None:
        for name, values in _OUT_OF_SCOPE_VALUES.items():
            if getattr(self, name) in values:
                raise _out_of_scope(f"{name}={getattr(self, name)!r}")

        def settle(name: str, check: Any, *bounds: Any) -> None:
            if getattr(self, name) is not None or getattr(Options, name) is not None:
                object.__setattr__(self, name, check(name, getattr(self, name), *bounds))

        settle("actions", checks.choice, rules.ACTION_MODES)
        settle("obs_mode", checks.choice, rules.OBS_MODES)
        settle("view_radius", checks.integer, 0, rules.MAX_VIEW_RADIUS)
        settle("reward_mode", checks.choice, rules.REWARD_MODES)
        settle("goal", checks.flag)
        settle("p_slip", checks.probability)
        settle("max_steps", checks.integer, 1, 2**31 - 1)
        settle("season", checks.choice, rules.SEASONS)
        settle("autoreset", checks.flag)
        settle("next_world", checks.choice, rules.NEXT_WORLDS)
        settle("track", checks.choice, rules.TRACKS)
        settle("track_betti", checks.flag)


OPTION_NAMES = tuple(field.name for field in dataclasses.fields(Options))


def split_options(given: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Keyword arguments as checked options and generator fields. Any other name raises."""
    for name in given:
        if name in _OUT_OF_SCOPE_NAMES:
            raise _out_of_scope(name)
        if name not in OPTION_NAMES and name not in CONFIG_FIELDS:
            raise ValueError(
                checks.unknown("option", name, (*OPTION_NAMES, "seed", *CONFIG_FIELDS))
            )
    options = Options(**{name: given[name] for name in given if name in OPTION_NAMES})
    return options, {name: given[name] for name in given if name not in OPTION_NAMES}


def make_gridworld(source: Any, seed: int = 0, **given: Any) -> tuple[Env, Params]:
    """`topojax.make` for everything but the companion environments."""
    options, config = split_options(given)
    if not isinstance(source, Bank):
        source = build_bank(source, [seed], **config)
    elif config or seed != 0:
        names = ", ".join(config) or "seed"
        raise ValueError(f"a bank's worlds are already built; pass {names} to build_bank instead")
    env, params = compile_env(source, options)
    return env, jax.device_put(params)


def compile_env(bank: Bank, options: Options) -> tuple[Env, Params]:
    """The environment, and its params as NumPy arrays that are not yet on any device."""
    obs_mode = options.obs_mode or ("local" if options.actions == "egocentric" else "vector")
    track = options.track
    if track == "none" and (options.track_betti or options.reward_mode == "coverage"):
        track = "episode"
    stays = len(bank) == 1 or track == "lifetime"
    env = Env(
        actions=options.actions,
        obs_mode=obs_mode,
        view_radius=options.view_radius,
        reward_mode=options.reward_mode,
        goal=options.goal,
        slip=options.p_slip > 0,
        autoreset=options.autoreset,
        next_world=options.next_world or ("same" if stays else "sample"),
        track=track,
        track_betti=options.track_betti,
        mechanics=Mechanics.of(bank),
        extent=None if obs_mode == "local" else bank.extent,
    )
    tables = compile_tables(
        bank,
        env.mechanics,
        radius=env.view_radius,
        goal=env.goal,
        textures=env.shows_textures,
        planes=obs_mode == "global",
        lure=env.reward_mode == "deceptive",
    )
    if options.max_steps is not None:
        tables = tables._replace(horizon=np.full(len(bank), options.max_steps, np.int32))
    p_slip: Any = np.float32(options.p_slip) if env.slip else None
    odds = {"summer": 0.0, None: 0.5, "winter": 1.0}[options.season]
    p_winter: Any = np.float32(odds) if env.mechanics.seasons else None
    return env, Params(tables, p_slip, p_winter, env.mechanics, env.goal, bank.extent)


def _out_of_scope(option: str) -> ValueError:
    return ValueError(
        f"{option} belongs to TopoGym's image-and-language layer, which TopoJAX does not offer"
    )

"""The options of a gridworld, checked before any world is built."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import jax
import numpy.typing as npt

from topojax import checks
from topojax.core.static import up_to_date
from topojax.core.types import Key, PyTree
from topojax.env.mechanics.mechanic import Mechanic
from topojax.env.params import Params
from topojax.env.state import State
from topojax.worlds.recipe import CONFIG_FIELDS

RewardFn: TypeAlias = Callable[[State, jax.Array, State, jax.Array, Params], jax.typing.ArrayLike]
ObservationFn: TypeAlias = Callable[[State, PyTree, Params], PyTree]
StartFn: TypeAlias = Callable[[Key, jax.Array, Params], PyTree]

ACTION_MODES = ("egocentric", "fourway")
OBS_MODES = ("local", "vector", "dict", "global", "rgb")
REWARD_MODES = ("sparse", "none", "coverage", "deceptive", "goal")
MAX_VIEW_RADIUS = 15  # a row of a view fits one 32-bit word

# TopoGym's image-and-language layer.
_OUT_OF_SCOPE_VALUES = {"obs_mode": ("canonical",), "actions": ("words", "waypoint", "waypoints")}
_OUT_OF_SCOPE_NAMES = ("theme", "n_goals", "stop_to_succeed", "image_size", "topdown", "phrasing")


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise ValueError(f"{name} must be a function, got {value!r:.60}")
    return value


def _mechanics(name: str, given: object) -> tuple[Mechanic, ...]:
    if not isinstance(given, list | tuple):
        raise ValueError(f"{name} must be a list of Mechanic instances, got {given!r:.60}")
    for mechanic in given:
        if isinstance(mechanic, type):
            raise ValueError(f"a mechanic must be an instance; write {mechanic.__name__}()")
        if not isinstance(mechanic, Mechanic):
            raise ValueError(f"a mechanic must derive from topojax.Mechanic, got {mechanic!r:.60}")
    return tuple(map(up_to_date, given))


_CHECKS: dict[str, Callable[[str, object], object]] = {
    "actions": lambda name, value: checks.choice(name, value, ACTION_MODES),
    "obs_mode": lambda name, value: checks.choice(name, value, OBS_MODES),
    "view_radius": lambda name, value: checks.integer(name, value, 0, MAX_VIEW_RADIUS),
    "reward_mode": lambda name, value: checks.choice(name, value, REWARD_MODES),
    "p_slip": checks.probability,
    "max_steps": lambda name, value: checks.integer(name, value, 1, 2**31 - 1),
    "season": lambda name, value: checks.choice(name, value, ("summer", "winter")),
    "next_world": lambda name, value: checks.choice(name, value, ("sample", "same")),
    "track": lambda name, value: checks.choice(name, value, ("none", "episode", "lifetime")),
    "start": lambda name, value: checks.choice(name, value, ("world", "random")),
    "tile": lambda name, value: checks.integer(name, value, 1, 64),
    "mechanics": _mechanics,
    **dict.fromkeys(("goal", "autoreset", "track_betti", "final_state", "privileged"), checks.flag),
    **dict.fromkeys(("reward_fn", "observation_fn", "start_fn"), _function),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `topojax.make`, which describes them."""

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
    tile: int | None = None
    start: str = "world"
    start_fn: StartFn | None = None
    reward_fn: RewardFn | None = None
    observation_fn: ObservationFn | None = None
    mechanics: Sequence[Mechanic] = ()
    world_weights: npt.ArrayLike | None = dataclasses.field(default=None, compare=False)
    final_state: bool = False
    privileged: bool = False

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            value = getattr(self, name)
            if isinstance(value, str) and value in _OUT_OF_SCOPE_VALUES.get(name, ()):
                raise _out_of_scope(f"{name}={value!r}")
            if value is not None or getattr(Options, name) is not None:
                object.__setattr__(self, name, check(name, value))
        if self.start_fn is not None and self.start != "world":
            raise ValueError("give start='random' or start_fn, not both")
        if self.tile is not None and self.obs_mode != "rgb":
            raise ValueError("tile is the size of a cell in obs_mode='rgb'; set both, or neither")
        if self.privileged and not self.goal:
            raise ValueError("privileged=True tells the way to the goal, so it needs goal=True")


OPTION_NAMES = tuple(field.name for field in dataclasses.fields(Options))


def split_options(given: Mapping[str, object]) -> tuple[Options, dict[str, object]]:
    """Keyword arguments as checked options and generator fields. Any other name raises."""
    for name in given:
        if name in _OUT_OF_SCOPE_NAMES:
            raise _out_of_scope(name)
        if name in ("seed", "seeds", "layout_seed"):
            raise ValueError(
                f"{name} cannot be set here: in Python pass seed= to make or seeds= to build_bank, "
                "and in a command use --seed or --seeds"
            )
        if name not in OPTION_NAMES and name not in CONFIG_FIELDS:
            allowed = *OPTION_NAMES, "seed", *CONFIG_FIELDS
            raise ValueError(checks.unknown("option", name, allowed))
    own = {name: value for name, value in given.items() if name in OPTION_NAMES}
    return Options(**own), {k: v for k, v in given.items() if k not in own}  # type: ignore[arg-type]


def _out_of_scope(option: str) -> ValueError:
    return ValueError(
        f"{option} belongs to TopoGym's image-and-language layer, which TopoJAX does not offer"
    )

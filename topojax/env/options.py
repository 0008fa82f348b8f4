"""The options of a gridworld, each with its check. They are read before any world is built."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, TypeAlias, get_args, get_origin

import jax
import numpy.typing as npt

from topojax import checks
from topojax.core.environment import NO_LIMIT
from topojax.core.static import up_to_date
from topojax.core.types import Key, Obs, PyTree
from topojax.env.mechanics.mechanic import Mechanic
from topojax.env.params import Params
from topojax.env.state import Position, State
from topojax.worlds.recipe import CONFIG_FIELDS

RewardFn: TypeAlias = Callable[[State, jax.Array, State, jax.Array, Params], jax.typing.ArrayLike]
ObservationFn: TypeAlias = Callable[[State, PyTree, Params], Obs]
StartFn: TypeAlias = Callable[[Key, jax.Array, Params], Position]
Check: TypeAlias = Callable[[str, object], object]  # from a name and a value, to the value to keep

ACTION_MODES = ("egocentric", "fourway")
OBS_MODES = ("local", "vector", "dict", "global", "rgb")
REWARD_MODES = ("sparse", "none", "coverage", "deceptive", "goal")
MAX_VIEW_RADIUS = 15  # a row of a view fits one 32-bit word

# TopoGym's image-and-language layer, which only the bridge has.
LAYER_VALUES = {"obs_mode": ("canonical",), "actions": ("words", "waypoint")}
LAYER_NAMES = ("n_goals", "stop_to_succeed", "image_size", "topdown", "phrasing")


def _one_of(*allowed: str) -> Check:
    return functools.partial(checks.choice, allowed=allowed)


def _between(low: int, high: int) -> Check:
    return functools.partial(checks.integer, low=low, high=high)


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


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvOptions:
    """The options that decide which code is compiled. An `Env` keeps them as its fields."""

    actions: Annotated[str, _one_of(*ACTION_MODES)] = "egocentric"
    """Either "egocentric" (turn left, turn right, forward) or "fourway" (up, down, left, right)."""
    obs_mode: Annotated[str | None, _one_of(*OBS_MODES)] = None
    """One of "local", "vector", "dict", "global" and "rgb". None is "vector" if four-way, else
    "local"."""
    view_radius: Annotated[int, _between(0, MAX_VIEW_RADIUS)] = 3
    """A radius r, at most 15, gives a view of 2r + 1 cells square."""
    tile: Annotated[int | None, _between(1, 64)] = None
    """The pixels to a cell in "rgb", at most 64. None is 8."""
    reward_mode: Annotated[str, _one_of(*REWARD_MODES)] = "sparse"
    """One of "sparse", "none", "coverage", "deceptive" and "goal"."""
    goal: Annotated[bool, checks.flag] = True
    """False makes the goal read as floor."""
    autoreset: Annotated[bool, checks.flag] = True
    """False leaves an ended lane as it is."""
    next_world: Annotated[str | None, _one_of("sample", "same")] = None
    """Where an auto-reset goes: "sample" or "same". None stays in one world or for a lifetime."""
    track: Annotated[str, _one_of("none", "episode", "lifetime")] = "none"
    """Which visits to keep: "none", "episode" or "lifetime"."""
    track_betti: Annotated[bool, checks.flag] = False
    """Keep the Betti numbers of those visits in `info["visited_betti"]`."""
    start: Annotated[str, _one_of("world", "random")] = "world"
    """With "random", each episode begins on a free cell that leads to the goal."""
    start_fn: Annotated[StartFn | None, _function] = None
    """`start_fn(key, world, params)` returns each episode's `(x, y)`."""
    reward_fn: Annotated[RewardFn | None, _function] = None
    """`reward_fn(before, action, after, reward, params)` returns the reward."""
    observation_fn: Annotated[ObservationFn | None, _function] = None
    """`observation_fn(state, obs, params)` returns the observation."""
    mechanics: Annotated[Sequence[Mechanic], _mechanics] = ()
    """Your own mechanics. They act in this order, after those that the worlds bring."""
    final_state: Annotated[bool, checks.flag] = False
    """Put the state before any auto-reset in `info["final_state"]`."""
    privileged: Annotated[bool, checks.flag] = False
    """Offer `env.distance_to_goal` and `env.optimal_action`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(EnvOptions):
    """The keywords that `topojax.make` takes for a gridworld. One left out costs nothing."""

    p_slip: Annotated[float, checks.probability] = 0.0
    """The chance that a random action replaces the agent's."""
    max_steps: Annotated[int | None, _between(1, NO_LIMIT)] = None
    """The steps that an episode may take. None is each world's horizon."""
    season: Annotated[str | None, _one_of("summer", "winter")] = None
    """Either "summer" or "winter". With None, each episode draws one."""
    world_weights: npt.ArrayLike | None = dataclasses.field(default=None, compare=False)
    """`(num_worlds,)`: the relative chance of each world."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if isinstance(value, str) and value in LAYER_VALUES.get(name, ()):
                raise _only_in_the_bridge(f"{name}={value!r}")
            if value is not field.default and get_origin(field.type) is Annotated:
                _, check = get_args(field.type)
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
        if name in LAYER_NAMES:
            raise _only_in_the_bridge(name)
        if name == "theme":
            raise ValueError(
                "the hd theme of TopoGym's image-and-language layer is left out, and pictures have "
                "one look; leave theme out"
            )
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


def _only_in_the_bridge(option: str) -> ValueError:
    return ValueError(
        f"{option} belongs to TopoGym's image-and-language layer, which runs on the host; pass it "
        "to topojax_gym_bridge.make or make_vec with the id of a world, a spec or a World"
    )

"""Every id in one table, and `make`. Importing this module does not import JAX."""

from __future__ import annotations

import difflib
import functools
import inspect
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, overload

from topojax import checks
from topojax.tasks.registry import PURPOSES, make_task, task_options
from topojax.worlds import recipe
from topojax.worlds import registry as world_registry

if TYPE_CHECKING:
    import numpy.typing as npt

    from topojax.bank import Bank
    from topojax.core.environment import Environment
    from topojax.core.types import PyTree
    from topojax.env.environment import Env
    from topojax.env.mechanics.mechanic import Mechanic
    from topojax.env.options import ObservationFn, RewardFn, StartFn
    from topojax.env.params import Params
    from topojax.levels import Sampler
    from topojax.spec import Spec2D
    from topojax.tasks.curriculum.env import CurriculumGrid
    from topojax.tasks.curriculum.types import CurriculumParams
    from topojax.tasks.macaw.env import Macaw
    from topojax.tasks.macaw.types import MacawParams
    from topojax.tasks.multi_area.env import MultiArea
    from topojax.tasks.multi_area.types import MultiAreaParams
    from topojax.tasks.point_mass.env import PointMass
    from topojax.tasks.point_mass.types import PointMassParams
    from topojax.tasks.retina.env import Retina
    from topojax.tasks.retina.types import RetinaParams
    from topojax.tasks.robot_cube.env import RobotCube
    from topojax.tasks.robot_cube.types import RobotCubeParams
    from topojax.worlds.world import World

    Made: TypeAlias = tuple[Environment[PyTree, PyTree], PyTree]
    Worlds: TypeAlias = str | os.PathLike[str] | Spec2D | World | Bank | Sampler

_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+")


class Registration(NamedTuple):
    """An id that stands for a function, where the others stand for worlds."""

    id: str
    factory: Callable[..., Made]
    purpose: str
    built_in: bool = False

    def make(self, **options: object) -> Made:
        from topojax.core.validation import as_environment

        names, takes_any = self.options()
        for name in () if takes_any else options.keys() - set(names):
            problem = checks.unknown("option", name, names) if names else f"no option {name!r}"
            raise ValueError(f"{self.id}: {problem}")
        made = self.factory(**options)
        if not isinstance(made, tuple) or len(made) != 2:
            raise ValueError(
                f"the factory of {self.id} must return (env, params), got {made!r:.80}"
            )
        return as_environment(made[0]), made[1]

    def options(self) -> tuple[list[str], bool]:
        """The names of the factory's options, and whether it takes any other."""
        if self.built_in:
            return list(task_options(self.id)), False
        found = inspect.signature(self.factory).parameters.values()
        return [p.name for p in found], any(p.kind is p.VAR_KEYWORD for p in found)


_FACTORIES = {
    id: Registration(id, functools.partial(make_task, id), purpose, built_in=True)
    for id, purpose in PURPOSES.items()
}
_LISTENERS: list[Callable[[str], None]] = []


def register(id: str, factory: Callable[..., Made]) -> None:
    """Give an environment of your own an id.

    The id then works in `make`, in the Gymnasium bridge, and in every command that is given
    `--import` with your module. Registering it again replaces it.

    Args:
        id: a name such as "Mine/Corridor-v0" that no built-in environment or family has.
        factory: `factory(**options)` returns `(env, params)`. The first line of its docstring is
            shown by `topojax list`.

    Returns:
        Nothing.
    """
    if not isinstance(id, str) or not _ID.fullmatch(id):
        raise ValueError(f"an id is a name such as 'Mine/Corridor-v0', got {id!r}")
    if (
        id in recipe.IDS
        or id.startswith("TopoGym/")
        or (id in _FACTORIES and _FACTORIES[id].built_in)
    ):
        raise ValueError(f"the id {id!r} is taken; choose one in a namespace of your own")
    if not callable(factory):
        raise ValueError(
            f"factory must be a function that returns (env, params), got {factory!r:.60}"
        )
    about = "" if isinstance(factory, functools.partial) else inspect.getdoc(factory) or ""
    _FACTORIES[id] = Registration(id, factory, about.partition("\n")[0])
    for listener in _LISTENERS:
        listener(id)


def _refuse_taken(family_id: str) -> None:
    if family_id in _FACTORIES:
        raise ValueError(
            f"the id {family_id!r} is taken by an environment; give the family another"
        )


world_registry.on_register(_refuse_taken)


def registration(source: object) -> Registration | None:
    """What `source` stands for, if it is the id of a function. An id that is nearly one raises."""
    if isinstance(source, Registration) or not isinstance(source, str):
        return source if isinstance(source, Registration) else None
    if source not in _FACTORIES and source not in recipe.IDS and not os.path.exists(source):
        if difflib.get_close_matches(_bare(source), map(_bare, _FACTORIES), cutoff=0.8):
            raise ValueError(checks.unknown("id", source, _FACTORIES))
        if "/" in source and not os.path.splitext(source)[1] and not source.startswith("Topo"):
            raise ValueError(
                f"unknown id {source!r}; if it is your own, import the module that registers it "
                "(in a command, with --import MODULE)"
            )
    return _FACTORIES.get(source)


def registrations() -> list[Registration]:
    return list(_FACTORIES.values())


def for_every_id(listener: Callable[[str], None]) -> None:
    """Call `listener` with each id there is, and with each that is registered from now on."""
    _LISTENERS.append(listener)
    world_registry.on_register(listener)
    for id in (*recipe.IDS, *_FACTORIES):
        listener(id)


@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/MultiArea-v0"], **options: object
) -> tuple[MultiArea, MultiAreaParams]: ...
@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/Retina-v0"], **options: object
) -> tuple[Retina, RetinaParams]: ...
@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/Curriculum-v0"], **options: object
) -> tuple[CurriculumGrid, CurriculumParams]: ...
@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/PointMass-v0"], **options: object
) -> tuple[PointMass, PointMassParams]: ...
@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/Macaw-v0"], **options: object
) -> tuple[Macaw, MacawParams]: ...
@overload
def make(  # type: ignore[overload-overlap]
    id_or_spec_or_bank: Literal["TopoJAX/RobotCube-v0"], **options: object
) -> tuple[RobotCube, RobotCubeParams]: ...
@overload
def make(
    id_or_spec_or_bank: Worlds,
    *,
    seed: int = 0,
    actions: str = "egocentric",
    obs_mode: str | None = None,
    view_radius: int = 3,
    reward_mode: str = "sparse",
    goal: bool = True,
    p_slip: float = 0.0,
    max_steps: int | None = None,
    season: str | None = None,
    autoreset: bool = True,
    next_world: str | None = None,
    track: str = "none",
    track_betti: bool = False,
    tile: int | None = None,
    start: str = "world",
    start_fn: StartFn | None = None,
    reward_fn: RewardFn | None = None,
    observation_fn: ObservationFn | None = None,
    mechanics: Sequence[Mechanic] = (),
    world_weights: npt.ArrayLike | None = None,
    final_state: bool = False,
    privileged: bool = False,
    **config: object,
) -> tuple[Env, Params]: ...
def make(id_or_spec_or_bank: Worlds, **options: object) -> Made:  # type: ignore[misc]
    """Make an environment and its params.

    A companion environment, or one that you have registered, takes its own options. A gridworld
    takes these, each of which costs nothing when it is left out:

    | Option | Meaning |
    |---|---|
    | `seed` | Which world of an id or a spec; 0 by default. |
    | `actions` | "egocentric" (the default) or "fourway". |
    | `obs_mode` | "local", "vector", "dict", "global" or "rgb". By default "local" when egocentric, and "vector" when four-way. |
    | `view_radius` | The view is 2r + 1 cells square; 3 by default. |
    | `tile` | The pixels to a cell in "rgb"; 8 by default. |
    | `reward_mode` | "sparse" (the default), "none", "coverage", "deceptive" or "goal". |
    | `goal` | False makes the goal read as floor. |
    | `p_slip` | The chance that a random action replaces the agent's. |
    | `max_steps` | Overrides each world's horizon. |
    | `season` | "summer" or "winter". By default each episode draws one. |
    | `autoreset` | False leaves an ended lane as it is. |
    | `next_world` | Where an auto-reset goes: "sample" or "same". By default "same" for one world or lifetime tracking. |
    | `world_weights` | `(num_worlds,)`: the relative chance of each world. |
    | `track` | "none" (the default), "episode" or "lifetime": which visits to keep. |
    | `track_betti` | Keep the Betti numbers of those visits in `info["visited_betti"]`. |
    | `start` | "random" begins each episode on a free cell that leads to the goal. |
    | `start_fn` | `start_fn(key, world, params)` returns each episode's `(x, y)`. |
    | `reward_fn` | `reward_fn(before, action, after, reward, params)` returns the reward. |
    | `observation_fn` | `observation_fn(state, obs, params)` returns the observation. |
    | `mechanics` | A list of your own `Mechanic`s. |
    | `final_state` | Put the state before any auto-reset in `info["final_state"]`. |
    | `privileged` | Offer `env.distance_to_goal` and `env.optimal_action`. |

    Args:
        id_or_spec_or_bank: an id, a spec, a `World`, a map file, a `Bank`, or a sampler of levels.
        **options: those above, and for an id or a spec the generator's fields, such as `size`.

    Returns:
        The environment, which is hashable and holds no arrays, and its params, a pytree of arrays.
    """  # noqa: E501
    return make_over(id_or_spec_or_bank, None, options)


make.__signature__ = inspect.signature(typing.get_overloads(make)[-1])  # type: ignore[attr-defined]


def make_over(source: Worlds, seeds: Iterable[int] | None, options: Mapping[str, object]) -> Made:
    """`make`; with `seeds`, over a bank of those worlds of an id or a spec."""
    import jax

    from topojax.bank import Bank, build_bank
    from topojax.env.factory import compile_env
    from topojax.env.options import split_options
    from topojax.levels import Sampler

    given = dict(options)
    if found := registration(source):
        if found.built_in and given.pop("seed", 0) != 0:
            raise ValueError(f"{source} has no layout seed; its keys give the chance")
        return found.make(**(_without_defaults(given, found) if found.built_in else given))
    seed = given.pop("seed", 0) if seeds is None else 0
    checked, config = split_options(given)
    if not isinstance(source, Bank | Sampler):
        source = build_bank(
            source, [checks.integer("seed", seed)] if seeds is None else seeds, **config
        )
    elif config or seed != 0:
        names = ", ".join(config) or "seed"
        if isinstance(source, Bank):
            raise ValueError(
                f"a bank's worlds are already built; pass {names} to build_bank instead"
            )
        raise ValueError(f"a sampler's fields are already set, so {names} cannot apply")
    env, params = compile_env(source, checked)
    return env, jax.device_put(params)


def _without_defaults(options: Mapping[str, object], found: Registration) -> dict[str, object]:
    """A companion ignores a gridworld's option that is left at its default."""
    defaults = inspect.signature(make).parameters

    def idle(name: str, value: object) -> bool:
        plain = name in defaults and isinstance(value, str | int | float | None)
        return plain and value == defaults[name].default

    return {name: value for name, value in options.items() if not idle(name, value)}


def _bare(id: str) -> str:
    return id.rpartition("/")[2].removesuffix("-v0").lower()

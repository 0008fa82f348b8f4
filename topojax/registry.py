"""Every id in one table, and `make`. Importing this module does not import JAX."""

from __future__ import annotations

import difflib
import functools
import inspect
import os
import pkgutil
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Concatenate, Literal, NamedTuple, ParamSpec, TypeAlias, overload

from topojax import checks
from topojax.tasks.registry import PURPOSES, entry_point
from topojax.worlds import recipe
from topojax.worlds import registry as world_registry

if TYPE_CHECKING:
    from topojax.bank import Bank
    from topojax.core.environment import Environment
    from topojax.core.types import PyTree
    from topojax.env.environment import Env
    from topojax.env.options import Options
    from topojax.env.params import Params
    from topojax.levels import Sampler
    from topojax.questions import HowManyHoles, WhichSurface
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

    Made: TypeAlias = tuple[Environment, PyTree]
    Worlds: TypeAlias = str | os.PathLike[str] | Spec2D | World | Bank | Sampler
    Fields = ParamSpec("Fields")

    def _with_keywords_of(
        options: Callable[Fields, object],
    ) -> Callable[[object], Callable[Concatenate[Worlds, Fields], tuple[Env, Params]]]:
        """Show editors the fields of a dataclass as the keywords of an overload."""


_ID = re.compile(r"(?:[\w-]+/)?[\w.-]+")


class Registration(NamedTuple):
    """An id that stands for a function, where the others stand for worlds."""

    id: str
    factory: Callable[..., Made] | str  # or "module:function", which is imported when it is needed
    purpose: str

    @property
    def built_in(self) -> bool:
        return self.id in _BUILT_IN

    def make(self, **options: object) -> Made:
        from topojax.core.validation import as_environment

        names, takes_any = self.options()
        for name in () if takes_any else options.keys() - set(names):
            if name != "seed":
                problem = checks.unknown("option", name, names) if names else f"no option {name!r}"
                raise ValueError(f"{self.id}: {problem}")
            if options.pop(name) != 0:
                raise ValueError(f"{self.id} has no layout seed; its keys give the chance")
        made = self._function(**options)
        if not isinstance(made, tuple) or len(made) != 2:
            raise ValueError(
                f"the factory of {self.id} must return (env, params), got {made!r:.80}"
            )
        return as_environment(made[0]), made[1]

    def options(self) -> tuple[list[str], bool]:
        """The names of the factory's options, and whether it takes any other."""
        found = inspect.signature(self._function).parameters.values()
        return [p.name for p in found], any(p.kind is p.VAR_KEYWORD for p in found)

    @property
    def _function(self) -> Callable[..., Made]:
        return pkgutil.resolve_name(self.factory) if isinstance(self.factory, str) else self.factory


_QUESTIONS = {  # the module and the purpose of each id
    "TopoJAX/WhichSurface-v0": ("surface", "walk with a marker, then name the surface"),
    "TopoJAX/HowManyHoles-v0": ("holes", "walk, then count the obstacles"),
}
QUESTION_IDS = tuple(_QUESTIONS)
_FACTORIES = {
    id: Registration(id, f"topojax.questions.{module}:make", purpose)
    for id, (module, purpose) in _QUESTIONS.items()
} | {id: Registration(id, entry_point(id), purpose) for id, purpose in PURPOSES.items()}
_BUILT_IN = tuple(_FACTORIES)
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
    if id in recipe.IDS or id in _BUILT_IN or id.startswith("TopoGym/"):
        raise ValueError(f"the id {id!r} is taken; choose one in a namespace of your own")
    if not callable(factory):
        raise ValueError(
            f"factory must be a function that returns (env, params), got {factory!r:.60}"
        )
    about = "" if isinstance(factory, functools.partial) else inspect.getdoc(factory) or ""
    _FACTORIES[id] = Registration(id, factory, about.partition("\n")[0])
    for listener in _LISTENERS:
        listener(id)


def add_family(entry: world_registry.Entry) -> None:
    """Register a user's family of worlds under the id `entry.name`."""
    if entry.name in _FACTORIES:
        raise ValueError(
            f"the id {entry.name!r} is taken by an environment; give the family another"
        )
    world_registry.add(entry)
    for listener in _LISTENERS:
        listener(entry.name)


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
    for id in (*recipe.IDS, *_FACTORIES):
        listener(id)


if TYPE_CHECKING:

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
    def make(  # type: ignore[overload-overlap]
        id_or_spec_or_bank: Literal["TopoJAX/WhichSurface-v0"], **options: object
    ) -> tuple[WhichSurface, Params]: ...
    @overload
    def make(  # type: ignore[overload-overlap]
        id_or_spec_or_bank: Literal["TopoJAX/HowManyHoles-v0"], **options: object
    ) -> tuple[HowManyHoles, Params]: ...
    @overload
    @_with_keywords_of(Options)
    def make(id_or_spec_or_bank: Worlds, **options: object) -> tuple[Env, Params]: ...
    @overload
    def make(
        id_or_spec_or_bank: Worlds, *, seed: int = 0, **options: object
    ) -> tuple[Env, Params]: ...


def make(id_or_spec_or_bank: Worlds, **options: object) -> Made:  # type: ignore[misc]
    """Make an environment and its params.

    Args:
        id_or_spec_or_bank: an id, a spec, a `World`, a map file, a `Bank`, or a sampler of levels.
        **options: for a gridworld, the fields of `topojax.env.options.Options`, such as `obs_mode`.
            An id or a spec also takes `seed`, which is 0 by default and says which of its worlds to
            play, and the generator's fields, such as `size`. A question, a companion
            environment, or one that you have registered, takes its own options.

    Returns:
        The environment, which is hashable and holds no arrays, and its params, a pytree of arrays.
    """
    return make_over(id_or_spec_or_bank, None, options)


def make_over(source: Worlds, seeds: Iterable[int] | None, options: Mapping[str, object]) -> Made:
    """`make`; with `seeds`, over a bank of those worlds of an id or a spec."""
    import jax

    from topojax.bank import Bank, build_bank
    from topojax.env.factory import compile_env
    from topojax.env.options import split_options
    from topojax.levels import Sampler

    if found := registration(source):
        return found.make(**options)
    given = dict(options)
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
        raise ValueError(
            f"a sampler's fields are already set, so {names} cannot apply; its levels follow from "
            "the key or seed of reset"
        )
    env, params = compile_env(source, checked)
    return env, jax.device_put(params)


def _bare(id: str) -> str:
    return id.rpartition("/")[2].removesuffix("-v0").lower()

"""Every public function, class and method says what it takes and what it returns."""

import enum
import functools
import importlib
import inspect
import pkgutil
import re

import topojax
import topojax_gym_bridge as bridge
from topojax.levels import Sampler
from topojax.tasks.curriculum.env import CurriculumGrid
from topojax.tasks.macaw.env import Macaw
from topojax.tasks.multi_area.env import MultiArea
from topojax.tasks.point_mass.env import PointMass
from topojax.tasks.retina.env import Retina
from topojax.tasks.robot_cube.env import RobotCube
from topojax.wrappers.gymnax import GymnaxEnv, GymnaxParams
from topojax.wrappers.jaxued import Underspecified
from topojax_gym_bridge.vector import BridgeVectorEnv

# Public calls return these, though no `__all__` names them.
RETURNED = {BridgeVectorEnv, GymnaxEnv, GymnaxParams, Underspecified}
RETURNED |= {CurriculumGrid, Macaw, MultiArea, PointMass, Retina, RobotCube}
# The fields that their docstrings leave out are internal.
PARTLY_PUBLIC = {topojax.Effect, topojax.Lane, topojax.Move}
PARTLY_PUBLIC |= {topojax.Env, topojax.Params, topojax.State, Sampler}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("topojax")


@functools.cache
def exported():
    names = ["topojax", "topojax_gym_bridge"]
    for package in topojax, bridge:
        names += [m.name for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    names.remove("topojax_gym_bridge.benchmarks")  # topogym's own
    found = map(importlib.import_module, names)
    values = (getattr(module, name) for module in found for name in getattr(module, "__all__", ()))
    return {value for value in values if callable(value) and is_ours(value)}


def members(kind):
    """Each public function and property of a class, with its docstring or that of a base."""
    own = [vars(base) for base in kind.__mro__ if is_ours(base)]
    for name in {name for names in own for name in names if name[0] != "_" or name == "__call__"}:
        versions = [getattr(names[name], "__func__", names[name]) for names in own if name in names]
        text = next((each.__doc__ for each in versions if each.__doc__), "")
        if isinstance(versions[0], property | functools.cached_property):
            yield f"{kind.__name__}.{name}", None, text
        elif callable(versions[0]) and is_ours(versions[0]) and not inspect.isclass(versions[0]):
            yield versions[0].__qualname__, versions[0], text


def undescribed(call, text):
    """The parameters that have no entry, such as `name: ...`, in `text`."""
    names = {name for name in inspect.signature(call).parameters if name[0] != "_"}
    return sorted(
        name
        for name in names - {"self", "cls"}
        if not re.search(rf"^\s*(\w+, )*\**{name}(, \w+)*( \(.*?\))?:", text, re.M)
    )


def omissions(function, text):
    if not text or function is None:
        return ["a docstring"] * (not text)
    returns = inspect.signature(function).return_annotation not in (None, "None")
    silent = returns and not re.search("Returns:|Yields:", text)
    return undescribed(function, text) + ["what it returns"] * silent


def test_the_check_notices_each_kind_of_omission():
    def area(width, height) -> int: ...

    assert omissions(area, "") == ["a docstring"]
    assert omissions(area, "Args:\n  width: not the height: no.") == ["height", "what it returns"]
    assert omissions(area, "Args:\n  width: one.\n  height: another.\nReturns:\n  both.") == []


def test_every_public_routine_documents_its_arguments_and_its_result():
    routines = [(f.__qualname__, f, f.__doc__) for f in exported() if not inspect.isclass(f)]
    for kind in filter(inspect.isclass, exported() | RETURNED):
        routines += members(kind)
    assert len(routines) > 500
    found = {name: omissions(call, text) for name, call, text in routines}
    assert {name: lacks for name, lacks in sorted(found.items()) if lacks} == {}


def test_every_public_class_documents_what_it_is_made_from():
    found = {}
    for kind in filter(inspect.isclass, exported()):
        generated = (kind.__doc__ or "").startswith(f"{kind.__name__}(")  # as by `dataclass`
        text = "\n".join(part.__doc__ or "" for part in (*kind.__mro__, kind.__init__))
        if generated or not kind.__doc__:
            found[kind.__name__] = ["a docstring"]
        elif kind.__module__.startswith("topojax_gym_bridge.topogym"):
            continue  # records with TopoGym's fields, which a sentence describes
        elif kind not in PARTLY_PUBLIC and not issubclass(kind, enum.Enum | Exception):
            found[kind.__name__] = undescribed(kind, text)
    assert {name: lacks for name, lacks in sorted(found.items()) if lacks} == {}

"""Each public name of topogym has an equal value in the bridge, or the guide lists it."""

import contextlib
import importlib
import inspect
from unittest import mock

import gymnasium
import pytest

import topojax_gym_bridge as bridge
from tests.bridge import topogym_names as names
from tests.bridge.topogym_names import Library, is_listed, listed_differences, value_of

PATHS = list(names.module_paths())
ENVS = ("TopoEnvCore", "TopoGrid2DEnv", "TopGrid2DEnv", "TextureGrid2DEnv")
WALKED_AS = {"BaseMap2D": "RectGluing2D"} | dict.fromkeys(ENVS, "env")
LAST = {"step": 1, "reset": 2, "close": 3}  # since they change the episode


def outcome(lib, name, owner):
    """The value, or that there is none. An error in topogym itself must be a refusal."""
    try:
        return value_of(lib, name, owner)
    except Exception as error:
        if lib.root == "topogym" and not isinstance(error, RuntimeError | ValueError):
            raise
        return "refused" if isinstance(error, RuntimeError | ValueError) else error


def walk_exports(ours, theirs):
    """Each name, with our outcome and topogym's. One that two modules export is tried once."""
    known = {}
    for path in PATHS:
        for short in names.exports(theirs[path]):
            name, value = f"{path}.{short}".lstrip("."), getattr(theirs[path], short)
            try:
                found = getattr(ours[path], short)
            except ImportError as error:
                yield name, error, names.plain(value)
                continue
            if (pair := (id(found), id(value))) not in known:
                known[pair] = [export_outcome(lib, name, lib[path]) for lib in (ours, theirs)]
            yield name, *known[pair]


def export_outcome(lib, name, module):
    short = name.rpartition(".")[2]
    if inspect.isclass(value := getattr(module, short)):
        if issubclass(value, Exception):
            with pytest.raises(value):
                lib["generation"].generate_2d(lib[""].TopoGenConfig2D(size=5, n_chambers=9), 0)
            return issubclass(value, RuntimeError)
        return [isinstance(each, value) for each in lib.instances[WALKED_AS.get(short, short)]]
    if short == "register_all":
        with mock.patch.dict(gymnasium.registry):
            value()
            return type(gymnasium.make("TopoGym/Maze-50-v0", size=9).unwrapped) is type(lib.env)
    return outcome(lib, name, module)


def walk_members(ours, theirs):
    steps = [
        (f"{kind}.{short}", mine, other)
        for kind, instances in theirs.instances.items()
        for mine, other in zip(ours.instances[kind], instances, strict=True)
        for short in names.members(other)
        if short != "ollivier_ricci" or not hasattr(other, "scenario")  # it takes topogym seconds
    ]
    for name, mine, other in sorted(steps, key=lambda step: LAST.get(step[0].split(".")[1], 0)):
        yield name, outcome(ours, name, mine), outcome(theirs, name, other)


def walk(ours, theirs):
    return [*walk_exports(ours, theirs), *walk_members(ours, theirs)]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    libraries = Library("topojax_gym_bridge"), Library("topogym")
    for lib in libraries:  # a `SyncVectorEnv` of another test writes this into the class's dict
        lib.env.metadata.pop("autoreset_mode", None)
    with contextlib.chdir(tmp_path_factory.mktemp("saved")):
        return walk(*libraries)


@pytest.fixture(scope="module")
def unequal(compared):
    return {name: (found, expected) for name, found, expected in compared if found != expected}


def test_the_walk_reaches_modules_members_and_their_values(compared):
    values = {name: found for name, found, _ in compared}
    assert len(PATHS) > 45 and len(values) > 600
    assert values["core.constants.OBS_MAX"] == 9 and values["env.scenario"].endswith("ice_ship")
    refused = {name for name, _, expected in compared if expected == "refused"}
    assert refused <= {name for name, _, expected in compared if expected != "refused"}


def test_every_name_has_an_equal_value_or_is_listed(unequal):
    patterns = listed_differences()
    unlisted = [
        f"{k}: {a!r:.300} != {b!r:.300}"
        for k, (a, b) in unequal.items()
        if not is_listed(k, patterns)
    ]
    assert not unlisted, "\n".join(unlisted)


def test_an_environment_differs_only_in_the_worlds_that_the_guide_names(compared):
    """In the first, which is a plain square, all but the pixels are equal."""
    first = {name: found == expected for name, found, expected in reversed(compared)}
    kinds = "env.", "Layout.", "TopologyMetadata."
    assert [k for k, equal in first.items() if k.startswith(kinds) and not equal] == ["env.render"]


def test_every_listed_name_differs(unequal):
    assert [p for p in listed_differences() if not any(is_listed(n, [p]) for n in unequal)] == []


def test_a_name_that_is_left_out_says_what_to_use(unequal):
    errors = {name: found for name, (found, _) in unequal.items() if isinstance(found, Exception)}
    assert len(errors) > 20
    for name, error in errors.items():
        assert isinstance(error, ImportError) and "; " in str(error), (name, error)
    with pytest.raises(ImportError, match=r"use env\.render"):
        from topojax_gym_bridge.rendering.svg import layout_to_svg  # noqa: F401


def test_the_baselines_are_refused_by_name():
    with pytest.raises(ImportError, match="import it from topogym"):
        importlib.import_module("topojax_gym_bridge.baselines.spec")


def test_modules_are_reached_by_attribute_and_by_star():
    found = {}
    exec("from topojax_gym_bridge.core.constants import *", found)
    assert found["OBS_UNSEEN"] == bridge.core.constants.OBS_UNSEEN == 6
    assert bridge.generation.scenarios.ice.build_ice_ship is bridge.generation.SCENARIOS["ice_ship"]
    assert not hasattr(bridge.tda, "VisitedComplexes")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("topojax_gym_bridge.tda.nothing")

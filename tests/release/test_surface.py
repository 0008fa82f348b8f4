"""Programs keep working: whatever the first release offered is still there, and called alike."""

import functools
import json
from pathlib import Path

import pytest

from tests.release.surface import surface

RELEASE = Path(__file__).parents[1] / "fixtures" / "release-1"
PINNED = json.loads((RELEASE / "surface.json").read_text())
current = functools.cache(surface)


def breaks(old, new):
    """How calls that suit the parameters `old` could fail, or mean something else, with `new`."""
    if old is None:
        return []
    if new is None:
        return ["it can no longer be called"]
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    kinds, found = {kind for _, kind, _ in new}, []
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR"):
            found += [f"*{name} is gone"] * (kind not in kinds)
        elif name not in now:
            found += [f"{name} is gone"] * (kind != "KEYWORD_ONLY" or "VAR_KEYWORD" not in kinds)
        elif kind != "KEYWORD_ONLY" and now[name][:2] != (place, kind):
            found.append(f"{name} has moved")
        elif default is not None and now[name][2] != default:
            found.append(f"{name} defaulted to {default}, and now to {now[name][2]}")
    known = {name for name, _, _ in old}
    return found + [
        f"{name} is new and required"
        for name, kind, default in new
        if name not in known and default is None and not kind.startswith("VAR")
    ]


def test_the_comparison_of_parameters_finds_each_kind_of_break():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]
    assert breaks([a], [a, b]) == []
    assert breaks([a, b], [a]) == ["b is gone"]
    assert breaks([b], [a, b]) == ["b has moved", "a is new and required"]
    assert breaks([b], [[*b[:2], "2"]]) == ["b defaulted to 1, and now to 2"]


def test_every_name_member_and_parameter_is_still_there():
    names, broken = current()["names"], {}
    for name, old in PINNED["names"].items():
        new = names.get(name, {"call": None, "members": {}})
        found = breaks(old["call"], new["call"]) if name in names else ["it is gone"]
        for member, parameters in old["members"].items():
            there = member in new["members"]
            problems = breaks(parameters, new["members"][member]) if there else ["it is gone"]
            found += [f"{member}: {problem}" for problem in problems]
        if found:
            broken[name] = found
    assert broken == {}


@pytest.mark.parametrize("command", PINNED["flags"])
def test_every_flag_is_still_there(command):
    assert set(PINNED["flags"][command]) <= set(current()["flags"][command])

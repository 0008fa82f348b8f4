"""The helpers, strings and numbers that a function reads, such as the name of a model.

`describe` would also take in weights, and counters that change as the function is called.
"""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from types import FunctionType, MethodType, ModuleType

from topojax.runs.description import is_users, own_imports
from topojax.runs.source import assigned_in, digest, digests_of, outside_values, words_in

_DEPTH = 2  # of attributes and items, as in `pipeline.model.name_or_path`
_MOST_PARTS = 200  # a larger collection is data


def settings_read_by(function: Callable[..., object]) -> dict[str, list[str]]:
    """The digests of each, by its path; not its value, which may be a secret key."""
    walk = _Walk()
    walk.add("agent", function, _DEPTH)
    return {
        path: digests
        for path, digests in walk.found.items()
        if not walk.assigned & set(re.findall(r"\w+", path)[-1:])
    }


class _Walk:
    def __init__(self) -> None:
        self.found: dict[str, list[str]] = {}
        self.assigned: set[str] = set()  # the names that its code sets, which are no settings
        self._followed: list[FunctionType] = []

    def add(self, path: str, thing: object, depth: int) -> None:
        # An integer deep inside another object is more likely a counter than a setting.
        if isinstance(thing, str | float) or (isinstance(thing, int) and depth == _DEPTH):
            self.found[path] = [digest(ascii(thing))]
        elif isinstance(thing, FunctionType):
            self._add_function(thing)
        elif isinstance(thing, functools.partial):
            self.add(path, thing.func, depth)
            for name, value in (dict(enumerate(thing.args)) | thing.keywords).items():
                self.add(f"{path}.{name}", value, depth)
        elif isinstance(thing, MethodType):
            self._add_function(thing.__func__, thing.__self__)
            self.add(path, thing.__self__, depth)
        elif depth and not isinstance(thing, type | ModuleType):
            if callable(thing):
                self._add_function(type(thing).__call__, thing)
            parts = thing if isinstance(thing, Mapping) else getattr(thing, "__dict__", {})
            parts = dict(enumerate(thing)) if isinstance(thing, list | tuple) else parts
            for name, part in list(parts.items()) if len(parts) <= _MOST_PARTS else ():
                self.add(f"{path}.{name}", part, depth - 1)

    def _add_function(self, function: Callable[..., object], owner: object = None) -> None:
        """The agent's own, or a helper of the user's. A method reads attributes of its `owner`."""
        inner = inspect.unwrap(function)
        if not isinstance(inner, FunctionType) or inner in self._followed:
            return
        is_elsewhere = bool(self._followed) and inner.__module__ != self._followed[0].__module__
        if is_elsewhere and not is_users(inner):
            return
        home = f"{inner.__module__}." if is_elsewhere else ""
        if self._followed:
            self.found[f"the code of {home}{inner.__qualname__}"] = digests_of(inner)
        self._followed.append(inner)
        self.assigned |= assigned_in(inner)
        defaults = dict(enumerate(inner.__defaults__ or ())) | (inner.__kwdefaults__ or {})
        read = outside_values(inner) | defaults
        for name, value in (read | dict(own_imports(inner))).items():
            path = f"{home}{inner.__name__}'s {name}"
            self.add(path, value, _DEPTH)
            if isinstance(value, ModuleType) and is_users(value):
                for word in sorted(words_in(inner) & vars(value).keys()):
                    self.add(f"{path}.{word}", vars(value)[word], _DEPTH)
        for name in sorted(words_in(inner)) if owner is not None else ():
            if isinstance(member := inspect.getattr_static(owner, name, None), FunctionType):
                self._add_function(member, owner)
            else:
                self.add(f"{type(owner).__name__}.{name}", member, _DEPTH)

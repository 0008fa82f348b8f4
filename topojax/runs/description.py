"""The identity of the objects that a run is given, in terms that another process finds too."""

import argparse
import collections
import contextlib
import dataclasses
import enum
import functools
import importlib.metadata
import importlib.util
import inspect
import numbers
import os
import sys
import sysconfig
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from types import FunctionType, MethodType, ModuleType, SimpleNamespace

import jax
import numpy as np

from topojax.bank import Bank
from topojax.core.static import Static
from topojax.env.params import Params
from topojax.runs.identity import Identity
from topojax.runs.source import (
    closure_of,
    digest,
    digests_of,
    imported_in,
    outside_values,
    words_in,
)
from topojax.worlds.world import World

SAME_AS = "the same as "  # and the path at which that function was first met
_OURS = ("topojax", "topojax_gym_bridge")
_FROZEN = "<frozen "
_STANDARD = (_FROZEN, sysconfig.get_path("stdlib") + os.sep)
_SITE_FOLDERS = {"site-packages", "dist-packages"}  # of this environment, or of any other
_PLAIN = (type(None), numbers.Number, str, bytes, range, slice, enum.Enum, np.dtype, os.PathLike)
_NAMESPACES = (argparse.Namespace, SimpleNamespace)
_MOST_OPTIONS = 1000
_MOST_SHOWN = 8  # numbers of an array; a longer one is known by its digest
_MOST_PARTS = 64  # of a collection, that are named one by one
_LONGEST = 80  # characters of a value
_READS_ALL = {"items", "values", "vars", "asdict", "getattr", "tree", "tree_map", "**"}
_COMPILED: dict[Hashable, Identity] = {}


def describe(**things: object) -> Identity:
    """The fields of `things`, the content of their arrays, and the user's code that they reach."""
    walk = _Walk()
    for name, thing in things.items():
        walk.add(name, thing, is_code=False)
    walk.drop_unread_options()
    return walk.identity


def drop_stale_programs(*static: Hashable) -> None:
    """Clear JAX's compiled programs if code that these values reach has changed in this process.

    `jax.jit` goes by its static arguments, and would miss a new value of a global that they read.
    """
    now = describe(static=static)
    if now.other_code(_COMPILED.get(static, now)):
        jax.clear_caches()
        _COMPILED.clear()
    if now.code:
        _COMPILED[static] = now


class _Walk:
    def __init__(self) -> None:
        self.identity = Identity()
        self._inside: list[object] = []  # the objects that hold the present one
        self._words: set[str] = set()  # of the user's code
        self._options: list[dict[str, str]] = []  # of each holder of options: their paths by name
        self._known: dict[type | FunctionType, str] = {}  # by the path where each was first met
        self._packages = {"__main__"}  # the user's even if installed: they extend our classes

    def add(self, path: str, thing: object, is_code: bool) -> None:
        """Record `thing` and its parts. What a class or a function holds or reads `is_code`."""
        while "__wrapped__" in getattr(thing, "__dict__", ()) and not self._is_users(thing):
            thing = vars(thing)["__wrapped__"]  # such as the function inside `jax.jit`
        if any(thing is holder for holder in self._inside):
            return
        held = is_code or any(isinstance(h, Static) or callable(h) for h in self._inside)
        self._inside.append(thing)
        if isinstance(thing, FunctionType) and self._is_users(thing):
            self._note(path, "a function", is_code)
            self._add_function(path, thing)
        elif isinstance(thing, type):
            self._note(path, thing.__name__, is_code)
            self._add_class(thing)
        else:
            self._add_class(type(thing))
            text, parts = self._opened(thing)
            are_options = held and self._holds_options(thing)
            if are_options:
                self._options.append({name.strip(".[']"): path + name for name in parts})
            elif len(parts) > _MOST_PARTS:
                text, parts = f"{len(parts)} items with the digest {_summary(parts.values())}", {}
            self._note(path, text, is_code)
            for name, part in parts.items():
                self.add(path + name, part, is_code or are_options)
        self._inside.pop()

    def drop_unread_options(self) -> None:
        """A script's options also hold such things as the run's name, which its classes ignore."""
        unread = [
            path + end
            for paths in self._options
            if self._words & paths.keys() and not self._words & _READS_ALL
            for name, path in paths.items()
            if name not in self._words
            for end in "$.["
        ]
        for path in [path for path in self.identity.code if f"{path}$".startswith(tuple(unread))]:
            del self.identity.code[path]

    def _holds_options(self, thing: object) -> bool:
        if isinstance(thing, Mapping):
            return len(thing) <= _MOST_OPTIONS and all(isinstance(key, str) for key in thing)
        is_own = self._is_users(thing) and not (isinstance(thing, Static) or callable(thing))
        return is_own or isinstance(thing, _NAMESPACES)

    def _note(self, path: str, text: str, is_code: bool) -> None:
        text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 20]}... {digest(text)}"
        if is_code:
            self.identity.code[path] = [text]
        else:
            self.identity.values[path] = text

    def _opened(self, thing: object) -> tuple[str, Mapping[str, object]]:
        """What `thing` is, and its parts by what they add to its path."""
        if isinstance(thing, np.ndarray | np.generic | jax.Array):
            return _array_text(thing), {}
        if isinstance(thing, _PLAIN):
            return repr(thing), {}
        if isinstance(thing, World | Bank):
            worlds = thing.worlds if isinstance(thing, Bank) else [thing]
            return f"worlds with the digest {digest(''.join(w.digest() for w in worlds))}", {}
        if isinstance(thing, Mapping):
            items = dict(sorted({f"[{_key_text(key)}]": x for key, x in thing.items()}.items()))
            return f"a mapping of {''.join(items) or 'nothing'}", items
        if isinstance(thing, set | frozenset):
            return f"a set of {', '.join(sorted(map(_key_text, thing)))}", {}
        if isinstance(thing, list | tuple | collections.deque) and not hasattr(thing, "_fields"):
            return f"{len(thing)} items", {f"[{place}]": part for place, part in enumerate(thing)}
        if isinstance(thing, ModuleType):
            members = vars(thing).items() if self._is_users(thing) else ()
            return f"the module {thing.__name__}", {f".{n}": m for n, m in members if n[:2] != "__"}
        fields = self._fields(thing)
        name = getattr(thing, "__name__", None) if callable(thing) else None
        return str(name or type(thing).__name__), {f".{n}": part for n, part in fields.items()}

    def _fields(self, thing: object) -> Mapping[str, object]:
        if isinstance(thing, Params):
            return _given_params(thing)
        if isinstance(thing, functools.partial):
            return {"func": thing.func, "args": thing.args, "keywords": thing.keywords}
        if isinstance(thing, MethodType):
            return {"function": thing.__func__, "self": thing.__self__}
        if isinstance(thing, FunctionType):  # a library's may hold the arguments that made it
            return closure_of(thing)
        if isinstance(thing, tuple):
            return dict(zip(thing._fields, thing, strict=True))  # type: ignore[attr-defined]
        declared = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        fields = {field.name: getattr(thing, field.name, None) for field in declared}
        if self._is_users(thing) or isinstance(thing, _NAMESPACES):
            slots = (name for cls in type(thing).__mro__ for name in vars(cls).get("__slots__", ()))
            in_slots = {name: getattr(thing, name, None) for name in slots if name[:2] != "__"}
            return fields | getattr(thing, "__dict__", {}) | in_slots
        if declared or isinstance(thing, Static):
            return fields
        if hasattr(type(thing), "__array__"):
            return {"array": np.asarray(thing)}
        return {str(k): leaf for k, leaf in enumerate(jax.tree.leaves(thing)) if leaf is not thing}

    def _add_function(self, path: str, function: FunctionType) -> None:
        if (first := self._known.setdefault(function, path)) != path:
            self.identity.code[path] = [SAME_AS + first]
            return
        self.identity.code[path] = digests_of(function)
        self._words |= words_in(function)
        read = outside_values(function) | dict(own_imports(function))
        if defaults := [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
            read["defaults"] = defaults
        for name, value in read.items():
            self.add(f"{name} in {path}", value, is_code=True)

    def _add_class(self, kind: type) -> None:
        if any(_package(base) in _OURS for base in kind.__mro__):
            self._packages.add(_package(kind))
        for cls in kind.__mro__:
            if cls in self._known or not self._is_users(cls):
                continue
            path = cls.__name__
            while path in self._known.values():
                path += "'"
            self._known[cls] = path
            members = list(_members(cls))
            outline = [base.__name__ for base in cls.__bases__], [n for n, _, own in members if own]
            self.identity.code[f"class {path}"] = [digest(repr(outline))]
            for name, member, _ in members:
                self.add(f"{path}.{name}", member, is_code=True)

    def _is_users(self, definition: object) -> bool:
        return is_users(definition, self._packages)


def is_users(definition: object, packages: Container[str] = ("__main__",)) -> bool:
    """Whether it, or its class, is the user's code. A library's may change under a run."""
    if isinstance(definition, FunctionType):  # a decorator may have copied `__module__`
        package = str(definition.__globals__.get("__name__")).partition(".")[0]
        file = definition.__globals__.get("__file__") or definition.__code__.co_filename
    elif isinstance(definition, ModuleType):
        package = definition.__name__.partition(".")[0]
        file = vars(definition).get("__file__") or _FROZEN
    else:
        cls = definition if isinstance(definition, type) else type(definition)
        package = _package(cls)
        file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    if package in _OURS or package in sys.builtin_module_names:
        return False
    return package in packages or not _is_installed(file)


def _is_installed(file: str) -> bool:
    path = Path(file)
    if file.startswith(_STANDARD) or not _SITE_FOLDERS.isdisjoint(path.parts):
        return True
    return not _installed_beside_jax().isdisjoint([path, *path.parents])


@functools.cache
def _installed_beside_jax() -> set[Path]:
    """Packages and modules. The folder of `pip install --target` may hold the user's code too."""
    home = Path(jax.__file__).parent
    folders = [] if home.parent.name in _SITE_FOLDERS else [str(home.parent)]
    installed = importlib.metadata.distributions(path=folders)
    return {home, *(home.parent / file.parts[0] for each in installed for file in each.files or ())}


def _package(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def own_imports(function: FunctionType) -> Iterator[tuple[str, ModuleType]]:
    """The user's modules that it imports. Libraries are left unloaded."""
    for name in imported_in(function):
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
            top = importlib.util.find_spec(name.partition(".")[0])
            if top and top.has_location and not _is_installed(str(top.origin)):
                yield name, importlib.import_module(name)


def _members(cls: type) -> Iterator[tuple[str, object, bool]]:
    """The name and value of each, and whether it surely comes from the class's body."""
    for name, member in sorted(vars(cls).items()):
        if isinstance(member, functools.cached_property):
            member = member.func
        elif inspect.isdatadescriptor(member) or inspect.ismethoddescriptor(member):
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
        inner = inspect.unwrap(member) if isinstance(member, FunctionType) else None
        code = getattr(inner, "__code__", None)
        written = code is not None and code.co_qualname == f"{cls.__qualname__}.{name}"
        if written or not name.startswith("__"):
            yield name, member, written or not name.startswith("_")


def _given_params(params: Params) -> dict[str, object]:
    """A bank goes by its worlds and their horizons, since its tables may change in a release."""
    names = "sampler", "p_slip", "max_steps", "world_weights", "mechanics"
    fields = {name: getattr(params, name) for name in names}
    if params.tables is None:
        return fields
    if params.max_steps is None:
        horizons = np.asarray(params.tables.horizon)
        fields["max_steps"] = horizons if np.ptp(horizons) else horizons[0]
    return {"worlds": params.tables.tag} | fields


def _array_text(array: np.ndarray | np.generic | jax.Array) -> str:
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        array = jax.random.key_data(array)
    values = np.asarray(array)
    if values.size <= _MOST_SHOWN or values.dtype == object:
        return repr(values.tolist())
    return f"{values.dtype.name}{list(values.shape)} with the digest {digest(values.tobytes())}"


def _key_text(key: object) -> str:
    return repr(key) if isinstance(key, _PLAIN) else _summary([key])


def _summary(things: Iterable[object]) -> str:
    whole = describe(**{str(place): thing for place, thing in enumerate(things)})
    return digest(repr([whole.values, {name: found[-1] for name, found in whole.code.items()}]))

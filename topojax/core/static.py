"""Frozen values that `jax.jit` takes as static arguments, equal only if they compile alike."""

import copy
import dataclasses
import enum
import functools
import hashlib
import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from types import ModuleType
from typing import Self, TypeVar

import jax
import numpy as np

StaticT = TypeVar("StaticT", bound="Static")

_DATA = (int, float, complex, str, np.ndarray, np.generic, jax.Array, tuple, list, dict, set)
_MACHINERY = "__", "_abc_", "_is_protocol"  # how the names begin that Python gives a class
_LOCK = threading.RLock()
# By the id of an instance, so that its attributes, and those of its copies, are the user's alone.
_BEING_MADE: set[int] = set()
_SNAPSHOTS: dict[int, tuple[int, Hashable]] = {}  # the hash and the content at its first use
_OWN_INIT: weakref.WeakSet[type] = weakref.WeakSet()
_COMPLETED: weakref.WeakSet[type] = weakref.WeakSet()


class Static:
    """A subclass may be a dataclass, have annotated fields alone, or write its own `__init__`.

    An instance is frozen once it is made. Two are equal if their classes and all their attributes
    are, so they share a compiled program only then. Arrays, lists and dicts count by their content.
    """

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            _OWN_INIT.add(cls)
        if "__eq__" not in vars(cls):  # `dataclass` keeps the methods that a class itself has
            cls.__eq__ = Static.__eq__  # type: ignore[method-assign]
        if "__hash__" not in vars(cls):
            cls.__hash__ = Static.__hash__  # type: ignore[method-assign]

    def __new__(cls, *_given: object, **_named: object) -> Self:
        with _LOCK:  # only by now have the class's decorators run
            for kind in reversed(cls.__mro__[:-1]):
                if issubclass(kind, Static) and kind is not Static and kind not in _COMPLETED:
                    _complete(kind)
        if (_given or _named) and cls.__init__ is object.__init__:
            raise TypeError(f"{cls.__name__}() takes no arguments")
        return super().__new__(cls)

    def __setattr__(self, name: str, value: object) -> None:
        _require_unfinished(self, name)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        _require_unfinished(self, name)
        object.__delattr__(self, name)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return _snapshot(self) == _snapshot(other)

    def __hash__(self) -> int:
        return _snapshot(self)[0]


def attributes(value: object) -> dict[str, object]:
    """What `value` holds, by name: its own attributes, and the constants of its classes."""
    found: dict[str, object] = {}
    for kind in reversed(type(value).__mro__):
        found |= {k: v for k, v in vars(kind).items() if not k.startswith(_MACHINERY)}
    cached = {name for name, v in found.items() if isinstance(v, functools.cached_property)}
    slots = {k: getattr(value, k, None) for k, v in found.items() if inspect.ismemberdescriptor(v)}
    constants = {name: v for name, v in found.items() if not hasattr(type(v), "__get__")}
    own = {k: v for k, v in getattr(value, "__dict__", {}).items() if k not in cached}
    return dict(sorted((constants | slots | own).items()))


def replace(value: StaticT, **changes: object) -> StaticT:
    """`dataclasses.replace`, also for a class that has written its own `__init__`."""
    if not _has_own_init(type(value)):
        return dataclasses.replace(value, **changes)  # type: ignore[type-var]
    twin = copy.copy(value)
    vars(twin).update(changes)
    return twin


def up_to_date(value: StaticT) -> StaticT:
    """`value`; or a copy that compiles anew, if a list or the like in it has changed in place."""
    used = _SNAPSHOTS.get(id(value))
    return value if used is None or used[1] == _content(value) else copy.copy(value)


def _complete(kind: type[Static]) -> None:
    """Make fields of the annotations of an undecorated class, and freeze it after `__init__`."""
    plain = "__dataclass_fields__" not in vars(kind) and not _has_own_init(kind)
    if plain and (names := inspect.get_annotations(kind)):
        for name in names.keys() & vars(kind):
            default = vars(kind)[name]
            if not isinstance(default, Hashable) and "ClassVar" not in str(names[name]):
                shared = functools.partial(copy.copy, default)
                setattr(kind, name, dataclasses.field(default_factory=shared))
        dataclasses.dataclass(frozen=_is_frozen_dataclass(kind, otherwise=True))(kind)
    if "__setattr__" not in vars(kind) or _is_frozen_dataclass(kind):
        kind.__setattr__ = Static.__setattr__  # type: ignore[method-assign]
    owner = next(base for base in kind.__mro__ if "__init__" in vars(base))
    if owner is kind or not (owner is object or issubclass(owner, Static)):
        generated = "__dataclass_fields__" in vars(owner) and owner not in _OWN_INIT
        fields = dataclasses.fields(owner) if generated else ()  # type: ignore[arg-type]
        kind.__init__ = _freezing(kind.__init__, fields)  # type: ignore[method-assign]
    _COMPLETED.add(kind)


def _is_frozen_dataclass(kind: type, otherwise: bool = False) -> bool:
    return getattr(getattr(kind, "__dataclass_params__", None), "frozen", otherwise)


def _has_own_init(kind: type) -> bool:
    """Whether its `__init__` was written by hand, and not by `dataclass`."""
    for base in kind.__mro__[:-1]:
        if base in _OWN_INIT or "__dataclass_fields__" in vars(base):
            return base in _OWN_INIT
        if "__init__" in vars(base) and not issubclass(base, Static):
            return True
    return False


def _freezing(
    init: Callable[..., None], fields: tuple[dataclasses.Field[object], ...]
) -> Callable[..., None]:
    """`init`, which alone may assign. A subclass's constant is the default of the same field."""
    positions = list(inspect.signature(init).parameters)[1:]

    @functools.wraps(init)
    def freezing(self: Static, /, *given: object, **named: object) -> None:
        for field in fields:
            default = getattr(type(self), field.name, field.default)
            overridden = default is not field.default and not inspect.isdatadescriptor(default)
            if overridden and field.init and field.name not in positions[: len(given)]:
                named.setdefault(field.name, default)
        if id(self) in _BEING_MADE:
            return init(self, *given, **named)
        _BEING_MADE.add(id(self))
        try:
            return init(self, *given, **named)
        finally:
            _BEING_MADE.remove(id(self))
            _SNAPSHOTS.pop(id(self), None)

    return freezing


def _require_unfinished(value: Static, name: str) -> None:
    if id(value) not in _BEING_MADE:
        kind = type(value).__name__
        raise dataclasses.FrozenInstanceError(
            f"cannot change {name!r}: a {kind} is frozen once it is made, because compiled "
            f"programs hold its values; make another {kind}, or keep the value in a state"
        )


def _snapshot(value: object) -> tuple[int, Hashable]:
    if (found := _SNAPSHOTS.get(id(value))) is None:
        content = _content(value)
        found = _SNAPSHOTS[id(value)] = hash(content), content
        weakref.finalize(value, _SNAPSHOTS.pop, id(value), None)
    return found


class _Same:
    """Equal only for the very same object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def _content(value: object, within: tuple[int, ...] = (), follow: bool = True) -> Hashable:
    """What a program can read of `value`. `within` are the ids of what holds it.

    A function or another object counts with its data. Objects in that data may lead anywhere, so
    it does not `follow` them.
    """
    kind: Hashable = type(value)  # type: ignore[assignment]
    if isinstance(value, float | complex):  # NaN equals itself, and -0.0 is not 0.0
        return kind, repr(value)
    if value is None or isinstance(value, int | str | bytes | type | enum.Enum | ModuleType):
        return kind, value
    if id(value) in within:
        return within.index(id(value))
    inside = functools.partial(_content, within=(*within, id(value)), follow=follow)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        if isinstance(value, jax.core.Tracer) or not isinstance(value.dtype, np.dtype):
            return _Same(value)
        array, weak = np.asarray(value), getattr(value, "weak_type", False)
        data = inside(array.tolist()) if array.dtype.hasobject else _digest(array)
        return isinstance(value, jax.Array), weak, array.dtype, array.shape, data
    if isinstance(value, tuple | list):
        return kind, tuple(map(inside, value))
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(inside, value))
    if isinstance(value, Mapping):
        return kind, tuple(map(inside, value.items()))
    if isinstance(value, Static):
        return kind, inside(attributes(value))
    if inspect.ismethod(value):
        return value.__func__, inside(value.__self__)
    try:
        hash(value)
    except TypeError:
        return kind if dataclasses.is_dataclass(value) else _Same(value), inside(attributes(value))
    held = _variables(value) if follow else {}
    plain = {name: each for name, each in held.items() if isinstance(each, _DATA)}
    return kind, value, inside(plain, follow=False)


def _digest(array: np.ndarray) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()


def _variables(value: object) -> Mapping[str, object]:
    """An object's attributes, or the variables that a function reads from outside itself."""
    if not inspect.isfunction(value):
        return attributes(value)
    try:
        read = inspect.getclosurevars(value)
    except ValueError:  # one of them is not yet assigned
        return {}
    return dict(sorted({**read.globals, **read.nonlocals}.items()))

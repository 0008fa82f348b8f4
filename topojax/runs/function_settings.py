"""The strings and real numbers that a function reads, such as the name of a model.

`describe` would also take in weights, and counters that change as the function is called.
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType

from topojax.runs.source import digest, outside_values

_DEPTH = 2  # of attributes and items, as in `pipeline.model.name_or_path`
_MOST_PARTS = 200  # a larger collection is data


def settings_read_by(function: Callable[..., object]) -> Iterator[tuple[str, str]]:
    """The path and the digest of each; not its value, which may be a secret key."""
    modules, followed = set[str](), set[FunctionType]()

    def walk(path: str, thing: object, depth: int) -> Iterator[tuple[str, str]]:
        if isinstance(thing, str | float):
            yield path, digest(ascii(thing))
        elif isinstance(thing, FunctionType) and thing not in followed:
            followed.add(thing)
            inner = inspect.unwrap(thing)
            modules.update([] if modules else [thing.__module__])
            if isinstance(inner, FunctionType) and inner.__module__ in modules:  # or its helper
                defaults = dict(enumerate(inner.__defaults__ or ())) | (inner.__kwdefaults__ or {})
                for name, value in (outside_values(inner) | defaults).items():
                    yield from walk(f"{name} in {inner.__name__}", value, _DEPTH)
        elif isinstance(thing, functools.partial):
            yield from walk(path, thing.func, depth)
            yield from walk(path, dict(enumerate(thing.args)) | thing.keywords, depth)
        elif isinstance(thing, MethodType):
            yield from walk(path, thing.__func__, depth)
            yield from walk(path, thing.__self__, depth)
        elif depth and not isinstance(thing, type | ModuleType | FunctionType):
            parts = thing if isinstance(thing, Mapping) else getattr(thing, "__dict__", {})
            for name, part in list(parts.items()) if len(parts) <= _MOST_PARTS else ():
                yield from walk(f"{path}.{name}", part, depth - 1)

    if not inspect.isroutine(function) and not isinstance(function, functools.partial):
        yield from walk("agent", type(function).__call__, _DEPTH)
    yield from walk("agent", function, _DEPTH)

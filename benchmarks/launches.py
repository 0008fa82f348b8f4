"""The kernels and the waits of a program that XLA has compiled for a GPU, read from its text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) \(.*?\{\n(.*?)^\}", re.M | re.S)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?[\w.-]+ = (?:\(.*?\)|\S+) ([\w-]+)\((.*)$", re.M)
_CALLED = re.compile(r"(body|condition|calls|to_apply|\w+_computations?)=(\{[^}]*\}|[%\w.-]+)")
_TRIPS = re.compile(r'"known_trip_count":\{"n":"(\d+)"')
_KERNELS = ("fusion", "copy", "sort", "custom-call")
_NESTS = ("while", "conditional", "call", "async-start")


class Launches(NamedTuple):
    """Each waiting loop is taken once, and so is every branch."""

    kernels: int = 0
    copies: int = 0  # of those kernels
    waits: int = 0  # loops of unknown length, and branches: there the host waits for an answer
    depth: int = 0  # how deeply those nest


def launches(program: str, body_only: bool = False) -> Launches:
    """Those of one run of `program`, the `as_text()` of a compiled function.

    With `body_only` it is one loop, and they are those of one turn.
    """
    found = _COMPUTATION.findall(program)
    bodies = {name: body for _, name, body in found}

    def parts(name: str) -> Iterator[Launches]:
        for operation, rest in _INSTRUCTION.findall(bodies[name]):
            if operation in _KERNELS:
                yield Launches(1, int(operation == "copy"))
            elif operation in _NESTS:
                trips = _TRIPS.search(rest)  # then the condition is never run
                called = (
                    each for role, each in _CALLED.findall(rest) if role == "body" or not trips
                )
                names = re.findall(r"[\w.-]+", " ".join(called))
                inner = _total(part for each in names for part in parts(each))
                if trips:
                    yield Launches(*(int(trips[1]) * count for count in inner[:3]), inner.depth)
                elif operation in ("while", "conditional"):
                    yield inner._replace(waits=inner.waits + 1, depth=inner.depth + 1)
                else:
                    yield inner

    (root,) = (name for entry, name, _ in found if entry)
    if body_only:
        (root,) = re.findall(r" body=%?([\w.-]+)", bodies[root])
    return _total(parts(root))


def _total(parts: Iterator[Launches]) -> Launches:
    *counts, depths = zip(Launches(), *parts, strict=True)
    return Launches(*map(sum, counts), max(depths))

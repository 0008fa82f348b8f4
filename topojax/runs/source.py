"""What a function's code is, and what it reads from outside itself."""

import ast
import contextlib
import dis
import functools
import hashlib
import linecache
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")


def digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[
        :16
    ]


def digests_of(function: FunctionType) -> list[str]:
    """Two functions have the same code if they share one of these.

    The first is of the byte code, which may change with formatting and with Python's version. The
    second is of the source, less its comments, docstrings and formatting. It is left out if there
    is no file, or if the file has been edited since it was run.
    """
    code = function.__code__
    linecache.checkcache(code.co_filename)
    sources = _sources("".join(linecache.getlines(code.co_filename, function.__globals__)))
    return [digest(_byte_code(code)), *([sources[code]] if code in sources else [])]


def outside_values(function: FunctionType) -> dict[str, object]:
    """The globals and the variables of its closure that a function reads, by name.

    Where it reads `options.cost` or `options["cost"]`, only that part is given.
    """
    cells, found = closure_of(function), {}
    for code in _with_inner(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opname in _GLOBAL_READS or step.opname == "LOAD_DEREF":
                scope = function.__globals__ if step.opname in _GLOBAL_READS else cells
                if step.argval in scope:
                    name, value = _part_read(step.argval, scope[step.argval], steps[place + 1 :])
                    found[name] = value
    return dict(sorted(found.items()))


def closure_of(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def _part_read(name: str, value: object, rest: Sequence[dis.Instruction]) -> tuple[str, object]:
    step, members = rest[0], {} if isinstance(value, type) else getattr(value, "__dict__", {})
    if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in members:
        return _part_read(f"{name}.{step.argval}", members[step.argval], rest[1:])
    if isinstance(value, Mapping) and step.opname == "LOAD_CONST" and step.argval in value:
        following = rest[1]
        if following.opname == "BINARY_SUBSCR" or following.argrepr == "[]":
            return _part_read(f"{name}[{step.argval!r}]", value[step.argval], rest[2:])
    return name, value


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _byte_code(constant: object) -> str:
    if isinstance(constant, CodeType):
        names = constant.co_names, constant.co_varnames, constant.co_freevars
        return repr([constant.co_code, names, *map(_byte_code, constant.co_consts)])
    # The order of a set differs from one process to the next.
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


@functools.lru_cache(maxsize=32)
def _sources(text: str) -> dict[CodeType, str]:
    """The digest of each function's source in a file, by the code that it compiles to."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they were given when the file ran
            tree = ast.parse(text)
            compiled = compile(tree, "", "exec")
    except SyntaxError:
        return {}
    nodes: dict[tuple[int, str], list[ast.AST]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            nodes.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, _Definition):
            first = [*node.decorator_list, node][0].lineno
            nodes.setdefault((first, node.name), []).append(node)
            node.body = node.body[ast.get_docstring(node) is not None :]
    return {
        code: digest(ast.unparse(found[0]))
        for code in _with_inner(compiled)
        if len(found := nodes.get((code.co_firstlineno, code.co_name), [])) == 1
    }

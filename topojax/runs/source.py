"""What a function's code is, and what it reads from outside itself."""

import ast
import contextlib
import dis
import functools
import hashlib
import itertools
import linecache
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME")
_PADDING = ("EXTENDED_ARG", "PUSH_NULL", "NOP")


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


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
    for steps in _instructions(function):
        for place, step in enumerate(steps):
            if step.opname in _GLOBAL_READS or step.opname == "LOAD_DEREF":
                scope = function.__globals__ if step.opname in _GLOBAL_READS else cells
                if step.argval in scope:
                    name, value = _part_read(step.argval, scope[step.argval], steps[place + 1 :])
                    found[name] = value
    return dict(sorted(found.items()))


def imported_in(function: FunctionType) -> list[str]:
    """The modules that a function imports when it is called."""
    return [
        "." * level.argval + step.argval
        for steps in _instructions(function)
        for level, step in zip(steps, steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]


def words_in(function: FunctionType) -> set[str]:
    """The names and the texts in its code, and "**" if it spreads out an attribute's items."""
    words = set()
    for steps in _instructions(function):
        words |= {step.argval for step in steps if isinstance(step.argval, str)}
        pairs = {(one.opname, following.opname) for one, following in itertools.pairwise(steps)}
        words |= {"**"} if ("LOAD_ATTR", "DICT_MERGE") in pairs else set()
    return words


def assigned_in(function: FunctionType) -> set[str]:
    """The globals, variables of its closure and attributes that it sets; and keys it adds to."""
    names = set()
    for steps in _instructions(function):
        for step, following in itertools.pairwise(steps):
            outer = step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars
            key = (step.opname, following.opname) == ("LOAD_CONST", "COPY")  # `totals["cost"] += 1`
            if outer or key or step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
                names.add(str(step.argval))
    return names


def closure_of(function: FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def _instructions(function: FunctionType) -> Iterator[list[dis.Instruction]]:
    for code in _with_inner(function.__code__):
        yield [step for step in dis.get_instructions(code) if step.opname not in _PADDING]


def _part_read(name: str, value: object, rest: Sequence[dis.Instruction]) -> tuple[str, object]:
    step, following = [*rest, rest[0]][:2]
    if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and not isinstance(value, type):
        if isinstance(value, Mapping) and step.argval == "get" and following.opname == "LOAD_CONST":
            return f"{name}[{following.argval!r}]", value.get(following.argval)
        # Such objects as Abseil's flags give their values through `__getattr__`.
        computed = hasattr(type(value), "__getattr__") and not hasattr(type(value), step.argval)
        if step.argval in getattr(value, "__dict__", ()) or computed:
            with contextlib.suppress(Exception):  # then the run itself fails, if it gets there
                return _part_read(f"{name}.{step.argval}", getattr(value, step.argval), rest[1:])
    if step.opname == "LOAD_CONST" and isinstance(step.argval, str | int):
        if value is os.getenv:
            return f"the variable {step.argval}", os.getenv(str(step.argval))
        is_item = following.opname == "BINARY_SUBSCR" or following.argrepr == "[]"
        if is_item and isinstance(value, Mapping) and step.argval in value:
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

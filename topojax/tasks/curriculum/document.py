"""YAML read as a tree of text that knows its place. No object is ever built from a tag."""

import codecs
import dataclasses
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Self

import yaml

from topojax import checks

MAX_BYTES = 256 * 1024
_MAX_MERGES = 64
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {
    _TAG + name
    for name in ("map", "seq", "str", "int", "float", "bool", "null", "timestamp", "merge")
}
_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A value, the keys that lead to it, and the file that it came from (None for a dict)."""

    node: yaml.Node
    path: str
    source: str | None

    def __post_init__(self) -> None:
        if self.node.tag not in _PLAIN_TAGS:
            raise self.error(f"the tag {self.node.tag!r} is not allowed; write a plain value")

    def error(self, problem: str) -> ValueError:
        place = f"{self.source}, line {self.node.start_mark.line + 1}" if self.source else ""
        return ValueError(": ".join(filter(None, [place or "curriculum", self.path, problem])))

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_empty(self) -> bool:
        return self.is_scalar and self.node.tag == _TAG + "null"

    def expected(self, wanted: str) -> ValueError:
        if isinstance(self.node, yaml.SequenceNode):
            given = f"a list of {len(self.node.value)}"
        elif self.is_scalar:
            given = "nothing" if self.is_empty else repr(self.node.value[:60])
        else:
            given = "keys and values"
        return self.error(f"expected {wanted}, got {given}")

    def fields(self, allowed: Iterable[str]) -> dict[str, Self]:
        """The values by key, with those of merge keys (`<<`) beneath them."""
        names = list(allowed)
        found: dict[str, Self] = {}
        pending = [self]
        for _ in range(_MAX_MERGES):
            own, merged = pending.pop(0)._own_fields(names)
            found = own | found
            pending = merged + pending
            if not pending:
                return found
        raise self.error(f"more than {_MAX_MERGES} merges (<<), or one that includes itself")

    def items(self, wanted: str, most: int) -> list[Self]:
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.expected(wanted)
        if len(self.node.value) > most:
            raise self.expected(f"{wanted}, at most {most} long")
        return [self._at(node, f"{self.path}[{i}]") for i, node in enumerate(self.node.value)]

    def text(self) -> str:
        if not self.is_scalar or self.is_empty or not self.node.value.strip():
            raise self.expected("text")
        return self.node.value.strip()

    def integer(self, low: int, high: int) -> int:
        wanted = f"a whole number from {low} to {high}"
        value = self._decimal(wanted)
        if not low <= value <= high or value != int(value):
            raise self.expected(wanted)
        return int(value)

    def number(self, low: float, high: float) -> float:
        wanted = f"a number from {low:g} to {high:g}"
        value = float(self._decimal(wanted))
        if not low <= value <= high:
            raise self.expected(wanted)
        return value

    def _decimal(self, wanted: str) -> Decimal:
        # YAML 1.1 would read 1e-2 as text, 010 as 8 and 1:30 as 90.
        text = self.node.value.strip().replace("\N{MINUS SIGN}", "-") if self.is_scalar else ""
        if not _NUMBER.fullmatch(text):
            raise self.expected(wanted)
        return Decimal(text)

    def _own_fields(self, allowed: list[str]) -> tuple[dict[str, Self], list[Self]]:
        if not isinstance(self.node, yaml.MappingNode):
            raise self.expected(f"lines of 'key: value' ({', '.join(allowed)})")
        own: dict[str, Self] = {}
        merged: list[Self] = []
        for key_node, node in self.node.value:
            key = self._at(key_node, self.path)
            name = key.text()
            if name == "<<":
                base = self._at(node, self.path)
                is_list = isinstance(node, yaml.SequenceNode)
                merged += base.items("a list of anchors", _MAX_MERGES) if is_list else [base]
            elif name not in allowed:
                raise key.error(checks.unknown("key", name[:60], allowed))
            elif name in own:
                raise key.error(f"the key {name!r} appears twice; keep one")
            else:
                own[name] = self._at(node, f"{self.path}.{name}" if self.path else name)
        return own, merged

    def _at(self, node: yaml.Node, path: str) -> Self:
        return dataclasses.replace(self, node=node, path=path)


def parse(data: bytes, source: str | None) -> Entry:
    """The root of a YAML document of at most `MAX_BYTES`."""
    name = source or "curriculum"
    if len(data) > MAX_BYTES:
        raise ValueError(f"{name}: larger than {MAX_BYTES // 1024} KiB, the limit of a curriculum")
    text = _decode(data, name)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"{name}, {_syntax_problem(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ValueError(f"{name}, line {line}: a control character; remove it") from None
    except RecursionError:
        raise ValueError(f"{name}: nested too deeply to be a curriculum") from None
    if root is None:
        raise ValueError(f"{name}: empty; a curriculum needs at least 'stages'")
    return Entry(root, "", source)


def _decode(data: bytes, name: str) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{name}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    # No-break spaces come with text pasted from web pages; trailing tabs cannot be seen.
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    return "\n".join(line.rstrip(" \t") for line in text.split("\n"))


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    mark = error.problem_mark or error.context_mark
    assert mark is not None
    place = f"line {mark.line + 1}, column {mark.column + 1}"
    if text[mark.index : mark.index + 1] == "\t":
        return f"{place}: a tab, which YAML does not allow here; use spaces"
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context}, line {error.context_mark.line + 1})"
    return f"{place}: not valid YAML: {error.problem}{context}"

"""YAML as plain data, with the line of each value. No object is ever built from a tag."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

import yaml

from topojax.io.schema import Place, SchemaError

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {
    _TAG + name
    for name in ("map", "seq", "str", "int", "float", "bool", "null", "timestamp", "merge")
}
_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


class _Item(NamedTuple):
    value: object
    line: int  # from 1
    parts: Mapping[str | int, "_Item"]  # of a list or a mapping


class Document:
    """One YAML document, from the file `source`, or from a dict if that is None.

    A scalar is a number if it looks like one, quoted or not, unless its key is `verbatim`.
    """

    def __init__(self, text: str, source: str | None, verbatim: str) -> None:
        self._source, self._verbatim = source, verbatim
        self._items: dict[yaml.Node, _Item | None] = {}  # an anchor is read once; None while it is
        name = source or "curriculum"
        # No-break spaces come with text pasted from web pages; trailing tabs cannot be seen.
        lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
        text = "\n".join(line.rstrip(" \t") for line in lines)
        try:
            root = yaml.compose(text, Loader=yaml.SafeLoader)
            if root is None:
                raise ValueError(f"{name}: empty; a curriculum needs at least 'stages'")
            self._root = self._read(root, ())
        except yaml.MarkedYAMLError as error:
            raise ValueError(f"{name}, {_syntax_problem(error, text)}") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ValueError(f"{name}, line {line}: a control character; remove it") from None
        except RecursionError:
            raise ValueError(f"{name}: nested too deeply to be a curriculum") from None
        self.data = self._root.value

    def located(self, error: SchemaError) -> ValueError:
        """`error` with the file and the line of its place, or of the nearest place above it."""
        item = self._root
        for step in *error.place, error.key or "":
            item = item.parts.get(step, item)
        return self._error(item.line, error)

    def _error(self, line: int, error: SchemaError) -> ValueError:
        where = f"{self._source}, line {line}" if self._source else "curriculum"
        return ValueError(f"{where}: {error}")

    def _refuse(self, node: yaml.Node, place: Place, problem: str) -> ValueError:
        return self._error(node.start_mark.line + 1, SchemaError(place, problem))

    def _read(self, node: yaml.Node, place: Place) -> _Item:
        line = node.start_mark.line + 1
        if node.tag not in _PLAIN_TAGS:
            raise self._refuse(node, place, f"the tag {node.tag!r} is not allowed; remove it")
        if isinstance(node, yaml.ScalarNode):
            return _Item(_scalar(node, self._verbatim in place[-1:]), line, {})
        if node not in self._items:
            self._items[node] = None
            if isinstance(node, yaml.MappingNode):
                parts = self._read_keys(node, place)
                value: object = {key: part.value for key, part in parts.items()}
            else:
                parts = {i: self._read(part, (*place, i)) for i, part in enumerate(node.value)}
                value = [part.value for part in parts.values()]
            self._items[node] = _Item(value, line, parts)
        if (item := self._items[node]) is None:
            raise self._refuse(node, place, "this anchor includes itself")
        return item

    def _read_keys(self, node: yaml.MappingNode, place: Place) -> dict[str | int, _Item]:
        """The values by key, with those of merge keys (`<<`) beneath them."""
        own: dict[str | int, _Item] = {}
        merged: dict[str | int, _Item] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._refuse(key, place, "a key must be one word")
            name = key.value.strip()
            if name == "<<":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._refuse(base, place, "<< takes the anchor of keys and values")
                    merged = {**self._read(base, place).parts, **merged}
            elif name in own:
                raise self._refuse(key, place, f"the key {name!r:.60} appears twice; keep one")
            else:
                own[name] = self._read(value, (*place, name))._replace(line=key.start_mark.line + 1)
        return merged | own


def _scalar(node: yaml.ScalarNode, verbatim: bool) -> object:
    if node.tag == _TAG + "null":
        return None
    # YAML 1.1 would read 1e-2 as text, 010 as 8 and 1:30 as 90.
    digits = node.value.strip().replace("\N{MINUS SIGN}", "-")
    if verbatim or len(digits) > 100 or not _NUMBER.fullmatch(digits):
        return node.value.strip()
    number = Decimal(digits)
    return int(number) if abs(number) < 2**53 and number == int(number) else float(number)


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

"""JSON and other plain data, held to a msgspec schema, with errors that name place and cause."""

import inspect
import json
from collections.abc import Sequence
from typing import TypeVar, get_args, get_origin

import msgspec

from topojax import checks
from topojax.io.files import StrPath
from topojax.io.text import read_text

T = TypeVar("T")
Place = Sequence[str | int]  # the keys and indices that lead to a value


class SchemaError(ValueError):
    """The value at `place` is wrong, or its `key` is."""

    def __init__(self, place: Place, problem: str, key: str | None = None) -> None:
        super().__init__(place, problem, key)
        self.place, self.problem, self.key = place, problem, key

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.place)
        return ": ".join(filter(None, ["".join(steps).removeprefix("."), self.problem]))


def read_json(path: StrPath, kind: str, limit: int) -> object:
    """Read a JSON file in which no object repeats a key.

    Args:
        path: the file.
        kind: what it should be, such as "a world", for the errors.
        limit: the most bytes that it may have.

    Returns:
        Its content, as dicts, lists, text and numbers.
    """
    text = read_text(path, kind, limit)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except SchemaError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON, or is cut short: {error}") from None


def convert(data: object, schema: type[T], place: Place = ()) -> T:
    """Check plain data against a schema.

    Args:
        data: dicts, lists, text and numbers.
        schema: a type that msgspec knows.
        place: where `data` lies in its file.

    Returns:
        The data as that type.

    Raises:
        SchemaError: with msgspec's message, at the first field or item that does not fit.
    """
    try:
        return msgspec.convert(data, schema)
    except msgspec.ValidationError as error:
        problem = str(error)
    if isinstance(data, list) and get_origin(schema) is list:
        for index, item in enumerate(data):
            convert(item, get_args(schema)[0], (*place, index))
    if isinstance(data, dict) and inspect.isclass(schema) and issubclass(schema, msgspec.Struct):
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(schema)}
        for key, value in data.items():
            if key in fields:
                convert(value, fields[key], (*place, key))
            elif schema.__struct_config__.forbid_unknown_fields:
                raise SchemaError(place, checks.unknown("key", key[:60], fields), key)
    raise SchemaError(place, problem)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise SchemaError((), f"the key {key!r:.60} appears twice in one object; keep one")
        found[key] = value
    return found

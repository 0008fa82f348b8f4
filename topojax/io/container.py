"""The container of every binary file that we write: arrays plus JSON, versioned and checksummed.

Layout: 8 magic bytes, the body's length (uint64, little endian), its SHA-256, then the body: the
header's length (uint64), a JSON header, and the zlib-compressed bytes of the arrays in order.
"""

import hashlib
import json
import math
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from topojax.io.files import StrPath, atomic_write
from topojax.io.memory import require_memory

MAGIC = b"\x89TOPOJAX"
_PREFIX = struct.Struct("<8sQ32s")
_LENGTH = struct.Struct("<Q")
_BEST_RATIO = 1032  # that zlib can compress by
_MALFORMED = ValueError, TypeError, RecursionError, struct.error, zlib.error, msgspec.MsgspecError


class FormatError(ValueError):
    """A file is not what was asked for, is damaged, or is newer than this release."""


class _Header(msgspec.Struct):
    """What the header of every version has."""

    kind: str
    version: Annotated[int, msgspec.Meta(ge=1)]


class _Array(msgspec.Struct, array_like=True):
    name: str
    dtype: Annotated[str, msgspec.Meta(pattern=r"^[<>|][biuf][0-9]{1,2}\Z")]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]


class _Contents(msgspec.Struct):
    meta: object
    arrays: list[_Array]


def write_container(
    path: StrPath,
    kind: str,
    version: int,
    meta: object,
    arrays: Mapping[str, np.ndarray],
    durable: bool = True,
) -> None:
    """Write a file atomically.

    Args:
        path: the file.
        kind: what it holds, such as "bank".
        version: the format of that kind, from 1.
        meta: anything that JSON can hold.
        arrays: arrays of numbers or truth values, by name.
        durable: it is on the disk before it gets its name.
    """
    listing = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    header = json.dumps({"kind": kind, "version": version, "meta": meta, "arrays": listing})
    data = zlib.compress(b"".join(array.tobytes() for array in arrays.values()), 1)
    body = _LENGTH.pack(len(header)) + header.encode("ascii") + data
    with atomic_write(path, durable) as stream:
        stream.write(_PREFIX.pack(MAGIC, len(body), hashlib.sha256(body).digest()))
        stream.write(body)


def read_container(
    path: StrPath, kind: str, newest: int, formerly: tuple[str, ...] = ()
) -> tuple[int, object, dict[str, np.ndarray]]:
    """Read a file that `write_container` wrote.

    Args:
        path: the file.
        kind: what it must hold.
        newest: the last format of that kind which the caller reads.
        formerly: other names that earlier releases gave that kind.

    Returns:
        The format's version, the JSON for the caller to check, and the read-only arrays.

    Raises:
        FormatError: the file is of another kind, cut short, damaged or too new.
    """
    body = _checked_body(Path(path), kind)
    try:
        end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        header = json.loads(body[_LENGTH.size : end])
        found = msgspec.convert(header, _Header)
        if found.kind not in (kind, *formerly):
            raise FormatError(f"{path} is not a {kind}: it is a {found.kind}")
        if found.version > newest:
            raise FormatError(
                f"{path} has {kind} format {found.version}, newer than the format {newest} "
                "that this release reads; upgrade topojax"
            )
        contents = msgspec.convert(header, _Contents)
        return found.version, contents.meta, _unpack(path, contents.arrays, body[end:])
    except (FormatError, MemoryError):
        raise
    except _MALFORMED as error:
        raise FormatError(f"{path} is damaged: its contents are malformed ({error})") from error


def _checked_body(path: Path, kind: str) -> bytes:
    with path.open("rb") as stream:
        prefix = stream.read(_PREFIX.size)
        if not prefix or not MAGIC.startswith(prefix[: len(MAGIC)]):
            why = "it lacks the TopoJAX signature" if prefix else "it is empty"
            raise FormatError(f"{path} is not a {kind}: {why}")
        body = stream.read()
    if len(prefix) < _PREFIX.size:
        raise FormatError(f"{path} is cut short: it has only {len(prefix)} bytes")
    _, length, digest = _PREFIX.unpack(prefix)
    intact = hashlib.sha256(body).digest() == digest
    if len(body) < length and not intact:
        have, want = len(body) + _PREFIX.size, length + _PREFIX.size
        raise FormatError(f"{path} is cut short: it has {have:,} of {want:,} bytes")
    if len(body) != length or not intact:
        raise FormatError(f"{path} is damaged: its checksum does not match")
    return body


def _unpack(path: StrPath, listing: list[_Array], packed: bytes) -> dict[str, np.ndarray]:
    sizes = [math.prod(array.shape) * np.dtype(array.dtype).itemsize for array in listing]
    if sum(sizes) > _BEST_RATIO * len(packed):
        raise ValueError("the arrays do not have their declared size")
    require_memory(f"reading {path}", 2 * sum(sizes), "use a smaller file, or a larger machine")
    data = zlib.decompressobj().decompress(packed, sum(sizes) + 1)
    if len(data) != sum(sizes):
        raise ValueError("the arrays do not have their declared size")
    arrays, offset = {}, 0
    for array, size in zip(listing, sizes, strict=True):
        flat = np.frombuffer(data, array.dtype, math.prod(array.shape), offset)
        arrays[array.name] = flat.reshape(array.shape)
        offset += size
    return arrays

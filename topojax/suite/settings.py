"""What a benchmark run was asked for, which `run.json` records."""

import contextlib
import hashlib
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Annotated, TypeVar

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from topojax.core.stream import wrap_key
from topojax.evaluation.results import RESULTS
from topojax.io import files
from topojax.io.files import StrPath
from topojax.io.schema import SchemaError, convert, read_json
from topojax.runs.folder import MAX_SETTINGS_BYTES, PARTS, SETTINGS, Parts, claimed
from topojax.runs.guard import Record
from topojax.runs.identity import Identity
from topojax.suite.splits import Split

T = TypeVar("T")
FORMAT, MAX_STEPS = 1, 2**30
DESCRIPTIVE = ("split", "world_count", "test_worlds_seen", "identity")  # in `run.json`; no settings


class _Format(msgspec.Struct):
    format: int


class Summary(msgspec.Struct):
    """The settings that a report reads. A run may have any others."""

    benchmark: str
    method: str
    steps: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    seed: int
    fields: dict[str, object] = {}
    episodes: int | None = None
    eval_episodes: Annotated[int, msgspec.Meta(ge=0, le=10**6)] = 0  # frozen, in each world
    group: str | None = None
    protocol: str | None = None
    worlds: str | list[str] | None = None  # the fingerprints of its splits
    world_count: int | None = None  # the rows of `results.csv`; the first release has none
    test_worlds_seen: int | None = None  # those that have the layout of a train or val world
    identity: Identity = msgspec.field(default_factory=Identity)


def read_run_file(path: Path, schema: type[T]) -> T:
    """A JSON file of a run's folder."""
    return _fitted(path, schema, _content(path))


def _content(path: Path) -> object:
    return read_json(path, "a run's settings", MAX_SETTINGS_BYTES)


def _fitted(path: Path, schema: type[T], content: object) -> T:
    try:
        return convert(content, schema)
    except SchemaError as error:
        raise ValueError(f"{path} is damaged, or is not a TopoJAX run's: {error}") from None


def read_settings(folder: StrPath) -> tuple[dict[str, object], Summary]:
    """All that `run.json` holds, and the part of it that is checked."""
    if not (path := Path(folder) / SETTINGS).is_file():
        raise ValueError(
            f"{folder} has no {SETTINGS}; give the --out of eval, explore, transfer or train"
        )
    content = _content(path)
    if (version := _fitted(path, _Format, content).format) > FORMAT:
        raise ValueError(
            f"{path} has format {version}, newer than the format {FORMAT} that this release "
            "reads; upgrade topojax"
        )
    return _fitted(path, dict[str, object], content), _fitted(path, Summary, content)


def fingerprint(split: Split) -> str:
    """Equal for splits of the same worlds in the same order."""
    return hashlib.sha256("".join(w.digest() for w in split.bank.worlds).encode()).hexdigest()


def key_for(seed: int, name: str) -> jax.Array:
    """The key of whatever is so named: not of its row, its batch or its device."""
    words = np.frombuffer(hashlib.sha256(f"{seed} {name}".encode()).digest()[:8], "<u4")
    return wrap_key(jnp.asarray(words, jnp.uint32))


def horizons(*splits: Split) -> np.ndarray:
    """Which a layout's digest leaves out."""
    return np.array([row["horizon"] for split in splits for row in split.rows])


@contextlib.contextmanager
def opened(
    out: StrPath,
    settings: Mapping[str, object],
    identity: Identity,
    accept_code_change: bool | None,
    writes: Collection[str] = (),
) -> Iterator[Parts]:
    """`out`, locked for the run that `settings` and `identity` describe, unless it has another."""
    settings = {"format": FORMAT, **settings}
    if settings.get("protocol") == "independent":  # as in runs that name none
        del settings["protocol"]
    with claimed(out, str(settings["benchmark"]), [SETTINGS, RESULTS, PARTS, *writes]) as folder:
        parts, earlier = Parts(folder), dict[str, object]()
        if (folder / SETTINGS).exists():
            earlier, summary = read_settings(folder)
            record = Record(settings, identity).continuing(
                Record(dict(earlier), summary.identity),
                out,
                progress=parts.progress(),
                accept_code_change=accept_code_change,
                free=DESCRIPTIVE,
            )
            identity = record.identity
        whole = settings | earlier | {"identity": msgspec.to_builtins(identity)}
        if whole != earlier:
            files.write_text(folder / SETTINGS, json.dumps(whole, indent=2) + "\n")
        yield parts

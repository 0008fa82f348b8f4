"""What a benchmark run was asked for, which `run.json` records."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from topojax import checks
from topojax.agents.explorers import METHODS, Method
from topojax.agents.guided.method import Guided
from topojax.core import static
from topojax.core.stream import wrap_key
from topojax.io import files
from topojax.io.files import StrPath
from topojax.runs.description import drop_stale_programs
from topojax.runs.folder import SETTINGS, Parts, claimed
from topojax.runs.guard import Record, plain
from topojax.runs.identity import Identity
from topojax.suite.results import DESCRIPTIVE, FORMAT, Summary, read_settings
from topojax.suite.splits import Split

MAX_STEPS = 2**30
TRANSFER_METHODS: dict[str, Method] = METHODS | {"guided": Guided()}


def method_of(
    method: Method | str, known: Mapping[str, Method], fields: Mapping[str, object] = {}
) -> Method:
    """The method of that name, or the one given; with other `fields`."""
    if isinstance(method, type):
        raise ValueError(f"the method must be an instance; write {method.__name__}()")
    found = method if isinstance(method, Method) else known[checks.choice("method", method, known)]
    for name in fields:
        checks.choice("field of the method", name, (f.name for f in dataclasses.fields(found)))
    found = static.replace(found, **fields) if fields else static.up_to_date(found)
    drop_stale_programs(found)
    return found


def describe_method(method: Method) -> dict[str, object]:
    names = {type(known): name for name, known in TRANSFER_METHODS.items()}
    name = names.get(type(method), type(method).__name__)
    fields = dataclasses.asdict(method)
    for field in dataclasses.fields(method):
        if field.metadata.get("optional") and fields.pop(field.name) != field.default:
            fields[field.name] = getattr(method, field.name)  # a bonus goes by its repr
    return {"method": name, "fields": plain(fields)}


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
) -> Iterator[Parts]:
    """`out`, locked for the run that `settings` and `identity` describe, unless it has another."""
    settings = {"format": FORMAT} | {k: v for k, v in settings.items() if k != "protocol" or v}
    with claimed(out, str(settings["benchmark"])) as folder:
        parts, earlier = Parts(folder), {}
        if (folder / SETTINGS).exists():
            earlier = read_settings(folder)
            identity = (
                Record(settings, identity)
                .continuing(
                    Record(dict(earlier), msgspec.convert(earlier, Summary).identity),
                    out,
                    progress=parts.progress(),
                    accept_code_change=accept_code_change,
                    free=DESCRIPTIVE,
                )
                .identity
            )
        whole = settings | earlier | {"identity": msgspec.to_builtins(identity)}
        if whole != earlier:
            files.write_text(folder / SETTINGS, json.dumps(whole, indent=2) + "\n")
        yield parts

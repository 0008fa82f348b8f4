"""What a benchmark run was asked for, which `run.json` records."""

import contextlib
import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from topojax.bank import Bank
from topojax.bank.build import Source
from topojax.core.stream import wrap_key
from topojax.evaluation.results import RESULTS
from topojax.io import files
from topojax.io.files import StrPath
from topojax.runs.folder import PARTS, SETTINGS, Parts, claimed
from topojax.runs.guard import Record
from topojax.runs.identity import Identity
from topojax.suite.results import DESCRIPTIVE, FORMAT, Summary, read_settings
from topojax.suite.splits import Split

MAX_STEPS = 2**30
AnyWorlds: TypeAlias = Split | Bank | Source | Sequence[Source]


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
        parts, earlier = Parts(folder), {}
        if (folder / SETTINGS).exists():
            earlier = read_settings(folder)
            record = Record(settings, identity).continuing(
                Record(dict(earlier), msgspec.convert(earlier, Summary).identity),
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

"""Argument types that several commands share."""

import importlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from topojax.io.files import cache_dir
from topojax.io.literals import read_literal
from topojax.io.memory import require_memory


def import_modules(names: list[str] | None) -> list[str]:
    """Import each module by its name, from the working directory too, or by its file's path."""
    for name in names or ():
        path, is_file = Path(name).absolute(), name.endswith(".py")
        if is_file and not path.is_file():
            raise FileNotFoundError(f"cannot import {name}: there is no such file")
        # Worker processes inherit the path, and so find the module by its name as well.
        sys.path.insert(0, str(path.parent if is_file else Path.cwd()))
        try:
            module = importlib.import_module(path.stem if is_file else name)
        except (ImportError, TypeError) as error:
            raise ImportError(f"cannot import {name}: {error}") from error
        if is_file and not path.samefile(module.__file__ or "."):
            raise ImportError(f"cannot import {name}: another module has that name; rename it")
    return names or []  # a callback gives the option its value, and Typer 0.16 needs a list


Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="A module or a .py file that registers your own ids; repeatable.",
        callback=import_modules,
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="An option or generator field, as in Python; repeatable."
    ),
]
AcceptCodeChange = Annotated[
    bool,
    typer.Option(
        "--accept-code-change", help="Go on with the run in --out although your code has changed."
    ),
]
Protocol = Annotated[
    str, typer.Option(help="independent, consecutive (memory lasts) or search (one long episode).")
]
_CACHE_BYTES = 2**30
_WORDS = {"true": True, "false": False, "none": None}


def parse_seeds(text: str) -> Sequence[int]:
    """Seeds from numbers and inclusive ranges, such as "0-999,2000"."""
    spans = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(
                f"cannot read the seeds {text!r}: give numbers of at least 0 or rising ranges, "
                "such as 7 or 0-999,2000"
            )
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    if len(spans) == 1:
        return spans[0]
    require_memory("the list of seeds", 40 * sum(map(len, spans)), "use fewer seeds")
    return [seed for span in spans for seed in span]


def parse_counts(name: str, text: str) -> list[int]:
    """Positive numbers separated by commas."""
    parts = [part.strip() for part in text.split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]{0,9}", part) for part in parts):
        raise ValueError(f"cannot read the {name} {text!r}: give positive numbers, such as 1,16")
    return [int(part) for part in parts]


def parse_settings(pairs: Iterable[str] | None, **instead: str) -> dict[str, object]:
    """Read the values of `--set`.

    Args:
        pairs: each KEY=VALUE. A value is a Python literal, or else a word or a list of words.
        **instead: for each key that the command takes in another way, that way, such as
            `seed="--seed"`. Such a key is refused.

    Returns:
        The values by key. Of a key that is repeated, the last counts.
    """
    settings = {}
    for pair in pairs or ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals and value):
            raise ValueError(f"cannot read the setting {pair!r}: write KEY=VALUE, such as size=20")
        key = key.replace("-", "_")
        if key in instead:
            raise ValueError(f"{key} is not set with --set; use {instead[key]}")
        settings[key] = _literal(key, value)
    return settings


def _literal(key: str, value: str) -> object:
    if value == "none" and key in ("reward_mode", "track"):  # there it is a mode's name
        return value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    return read_literal(value)


def use_compilation_cache() -> None:
    """Keep compiled programs in the user's cache. Any setting that JAX has been given stays.

    It is not for a run over several processes. Only process 0 writes to a cache, so at the next
    start the other hosts would compile alone, and wait for it to share in their autotuning.
    """
    import jax

    def is_chosen(name: str, default: float | None) -> bool:
        return name.upper() in os.environ or jax.config.values[name] != default

    place, size = "jax_compilation_cache_dir", "jax_compilation_cache_max_size"
    least_seconds = "jax_persistent_cache_min_compile_time_secs"
    if is_chosen(place, None):
        return
    limit = jax.config.values[size] if is_chosen(size, -1) else _CACHE_BYTES
    try:  # JAX cannot evict from a folder that it has also filled without a limit
        folder = cache_dir() / ("compiled" if limit >= 0 else "compiled-unlimited")
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ImportError):
        return
    if os.access(folder, os.W_OK):
        jax.config.update(place, str(folder))
        jax.config.update(size, limit)
        if not is_chosen(least_seconds, 1.0):
            jax.config.update(least_seconds, 0.2)

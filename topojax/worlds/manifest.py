"""The catalogue: every id with its configuration and its certificate."""

import copy
import fnmatch
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from topojax import checks
from topojax.io import printing
from topojax.io.croissant import table_beside, write_described_csv
from topojax.io.files import StrPath
from topojax.io.progress import track
from topojax.io.tabular import write_csv
from topojax.worlds import registry
from topojax.worlds.facts import Certificate
from topojax.worlds.recipe import IDS, resolve


class ManifestRow(TypedDict):
    """One id in the manifest."""

    id: str
    slice: str
    family: str
    purpose: str
    seed: int
    canonical_config: str | None
    config: dict[str, object]
    topology: Certificate


_COLUMNS = {
    "id": "The id of the world",
    "slice": "GridWorld2D, Top or Texture",
    "family": "The family of the world",
    "purpose": "What the family tests",
    "seed": "The layout seed",
    "canonical_config": "TopoGym's canonical string of the configuration",
    "config": "The generator's fields, as JSON",
    "size": "Width and height",
    "betti_z2": "Z/2 Betti numbers with the walls of rooms that have doors filled in",
    "betti_z2_sealed": "Z/2 Betti numbers with every door shut",
    "betti_z2_free": "Z/2 Betti numbers of the free cells",
    "horizon": "The steps in an episode",
    "optimal_actions": "The egocentric actions from start to goal, without bumps",
    "shortest_actions": "The fewest egocentric actions that really reach the goal",
}


def manifest(
    seed: int = 0,
    ids: str | Iterable[str] | None = None,
    *,
    csv: StrPath | None = None,
    croissant: StrPath | None = None,
) -> list[ManifestRow]:
    """Generate one world of each id, and describe it.

    Args:
        seed: the layout seed.
        ids: ids, or patterns such as "Decoys*". If left out, the 85 `TopoJAX/` ids and the
            families that you have registered.
        csv: a file to write the rows to, with a column for each key of the certificate.
        croissant: a JSON file in which to describe that CSV, in Croissant 1.0. Without `csv`, the
            table goes beside it.

    Returns:
        A dict for each id, with `id`, `slice`, `family`, `purpose`, `seed`, `canonical_config`,
        `config` and `topology`, which is the certificate.
    """
    recipes = [resolve(world_id) for world_id in select(ids)]
    table = table_path(csv, croissant)
    worlds = (recipe.build(seed) for recipe in recipes)
    rows = [
        describe(world.require_certificate(), seed)
        for world in track(worlds, len(recipes), "Certifying worlds")
    ]
    export(rows, table, croissant)
    return rows


def select(patterns: str | Iterable[str] | None) -> list[str]:
    """The ids that these ids, names and glob patterns stand for. Bare names are `TopoJAX/` ones."""
    if patterns is None:
        return [f"TopoJAX/{name}-v0" for name in registry.NAMES] + registry.user_ids()
    chosen = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not isinstance(pattern, str):
            raise ValueError(
                f"the manifest lists ids such as 'TopoJAX/Maze-50-v0', got {pattern!r}"
            )
        if not (found := matching(IDS, pattern)):
            full = pattern if "/" in pattern else f"TopoJAX/{pattern}"
            raise ValueError(checks.unknown("id", full, IDS))
        chosen += found
    return list(dict.fromkeys(chosen))


def matching(ids: Iterable[str], pattern: str) -> list[str]:
    """The `ids` that a pattern stands for. It may leave out "TopoJAX/" and "-v0"."""
    start = "" if "/" in pattern else "TopoJAX/"
    fits = functools.partial(fnmatch.fnmatchcase, pat=start + pattern)
    own = functools.partial(fnmatch.fnmatchcase, pat=pattern)
    return [
        id
        for id in ids
        if any(map(fits if id.startswith("Topo") else own, (id, id.removesuffix("-v0"))))
    ]


def describe(certificate: Certificate, seed: int) -> ManifestRow:
    """The manifest's row for the certificate of an id's world."""
    world_id = str(certificate["id"])
    entry = registry.entry(IDS[world_id])
    return {
        "id": world_id,
        "slice": entry.slice,
        "family": entry.family,
        "purpose": entry.purpose,
        "seed": int(seed),
        "canonical_config": certificate["canonical_config"],
        "config": copy.deepcopy(certificate["config"]),
        "topology": certificate.copy(),
    }


def table_path(csv: StrPath | None, croissant: StrPath | None) -> Path | None:
    """Where the CSV goes. Croissant only describes a table, so it needs one beside it."""
    if croissant is None:
        return None if csv is None else Path(csv)
    return table_beside(croissant, csv)


def export(
    rows: Sequence[ManifestRow], table: Path | None, croissant: StrPath | None = None
) -> None:
    """Write the rows, with a column for each key of the certificate, and describe the file."""
    if table is None:
        return
    flat = [{k: v for k, v in row.items() if k != "topology"} | {**row["topology"]} for row in rows]
    if croissant is None:
        write_csv(table, flat)
    else:
        about = "TopoJAX's gridworlds, each with its configuration and certified topology."
        write_described_csv(
            croissant, table, flat, name="topojax-worlds", description=about, columns=_COLUMNS
        )


def format_table(rows: Sequence[ManifestRow]) -> str:
    """What `topojax list` prints."""
    lines = []
    for row in rows:
        facts = row["topology"]
        bettis = (" ".join(map(str, b)) for b in (facts["betti_z2"], facts["betti_z2_sealed"]))
        route, horizon = str(facts["optimal_actions"]), str(facts["horizon"])
        lines.append((row["id"], *bettis, route, horizon, row["purpose"]))
    return printing.format_table(("id", "walkable", "sealed", "route", "horizon", "purpose"), lines)

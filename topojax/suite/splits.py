"""Splits: any worlds as a bank, with a row of labels for each."""

import dataclasses
import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias, TypedDict

from topojax import checks
from topojax.bank import Bank, build_bank, load_bank
from topojax.bank.build import Source, assemble, require_room
from topojax.io.container import MAGIC
from topojax.io.croissant import table_beside, write_described_csv
from topojax.io.files import StrPath
from topojax.io.literals import read_literal
from topojax.io.sheets import Line, read_sheet
from topojax.io.tabular import write_csv
from topojax.suite.catalogue import NAMES, Order, orders_of, unit_name
from topojax.worlds import registry
from topojax.worlds.recipe import CONFIG_FIELDS, IDS, MAX_SEED, Recipe, resolve
from topojax.worlds.world import World

_FIELDS = ("size", "placement_jitter")
_FIXED = {*CONFIG_FIELDS} - {*_FIELDS}  # by the id
_TAGGED = re.compile(r"(.+?)\[(\w+=.{1,1000})\]")
_LABELS = ("split", "unit", "aliases", "slice", "family")
_COUNTS = ("horizon", "optimal_actions", "n_free_cells")
_BETTIS = ("betti_z2", "betti_z2_sealed")
_DESCRIPTIONS = {
    "unit": "A variant of a family at one size",
    "aliases": "Other units that are the very same worlds",
    "template_id": "The id that size, placement_jitter and seed apply to",
    "horizon": "The steps that an episode may take",
    "optimal_actions": "The fewest egocentric actions from the start to the goal",
    "betti_z2": "Z/2 Betti numbers, with the walls of rooms that have doors filled in",
    "betti_z2_sealed": "Z/2 Betti numbers, with every door shut",
}


class SplitRow(TypedDict):
    """One world of a split, under the columns of TopoGym's tables."""

    split: str
    unit: str
    aliases: str
    template_id: str
    slice: str
    family: str
    size: int
    seed: int
    placement_jitter: int
    canonical_config: str | None
    horizon: int
    optimal_actions: int | None
    n_free_cells: int
    betti_z2: tuple[int, ...]
    betti_z2_sealed: tuple[int, ...]


@dataclasses.dataclass(frozen=True, repr=False)
class Split:
    """The worlds of a benchmark, with a table that describes them. Get one from `load_split`.

    Args:
        name: the split's name, or that of its file.
        bank: the worlds.
        rows: a dict with TopoGym's columns for each world: `rows[i]` describes `bank.world(i)`.
        published: it is one of the named splits, or a part of one.
    """

    name: str
    bank: Bank
    rows: tuple[SplitRow, ...]
    published: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"Split({self.name!r}, {len(self):,} worlds)"

    @functools.cached_property
    def recipes(self) -> tuple[Recipe | None, ...]:
        """What builds each world for other seeds; None if it was drawn, or its id is unknown."""
        return tuple(map(_recipe_of, self.bank.worlds))

    def select(self, indices: Iterable[int]) -> "Split":
        """Pick some of the worlds.

        Args:
            indices: the rows to keep.

        Returns:
            A split of those worlds, in that order.
        """
        listed = list(indices)
        rows = tuple(self.rows[i] for i in listed)
        return dataclasses.replace(self, bank=self.bank.select(listed), rows=rows)

    def to_csv(self, path: StrPath) -> None:
        """Write the table, which `load_split` reads back if all its worlds are of ids.

        Args:
            path: the CSV file.
        """
        write_csv(path, self.rows)

    def to_croissant(self, path: StrPath) -> None:
        """Write the table, and describe it in Croissant 1.0.

        Args:
            path: the JSON file of the description. The table goes beside it, under the same name
                with `.csv`.
        """
        table = table_beside(path)
        about = f"The worlds of the split {self.name} of the TopoJAX exploration benchmark."
        name = re.sub(r"\W+", "-", self.name)
        write_described_csv(
            path, table, self.rows, name=name, description=about, columns=_DESCRIPTIONS
        )


AnyWorlds: TypeAlias = Split | Bank | Source | Sequence[Source]


def load_split(name_or_csv: StrPath) -> Split:
    """Build the worlds of a named split, or those that a CSV lists.

    Args:
        name_or_csv: one of `SPLITS`, "TopoJAX/anywhere-val", "TopoJAX/anywhere-test", or the path
            of a CSV. "test" is TopoGym's published worlds, and "TopoJAX/test" our own twins of
            them. A CSV needs the columns `template_id` and `seed`, and may give `size` and
            `placement_jitter`. What it records of a world's topology is checked.

    Returns:
        The split.
    """
    if not isinstance(name_or_csv, str | os.PathLike):
        raise ValueError(f"a split is a name or the path of a CSV, got {name_or_csv!r:.80}")
    if isinstance(name_or_csv, str) and name_or_csv in NAMES:
        split = _built(name_or_csv, orders_of(name_or_csv))
        for row in split.rows:
            row["split"] = re.split("[/-]", name_or_csv)[-1]
        return dataclasses.replace(split, published=True)
    path = Path(name_or_csv)
    if path.is_file():
        return _from_csv(path)
    if path.suffix or path.is_dir():
        raise ValueError(f"there is no split file {str(path)!r}")
    raise ValueError(f"{checks.unknown('split', str(path), NAMES)} (or give the path of a CSV)")


def as_split(worlds: AnyWorlds) -> Split:
    """Any worlds as a split.

    Args:
        worlds: a split or its name, a CSV, a bank or its file, an id, a spec or a `World`; or a
            list of ids, specs, `World`s and map files. An id or a spec gives its seed 0.
    """
    if isinstance(worlds, Split):
        return worlds
    if isinstance(worlds, Bank):
        return split_of_bank("bank", worlds)
    if not isinstance(worlds, str | os.PathLike):
        return split_of_bank("worlds", build_bank(worlds))
    name, path = os.fspath(worlds), Path(worlds)
    if name not in NAMES and path.is_file():
        with path.open("rb") as stream:
            if stream.read(1) == MAGIC[:1]:  # how a bank's file begins, and no text
                return split_of_bank(path.stem, load_bank(path))
    elif name in IDS or re.search(r"-v?\d+$", name):
        return split_of_bank(name, build_bank(name))
    return load_split(worlds)


def split_of_bank(name: str, bank: Bank) -> Split:
    """A bank as a split, in which rows of different worlds differ in their labels."""
    rows, layouts = [], dict[object, str]()
    for world in bank.worlds:
        row = _row(name, world, _recipe_of(world))
        labels = row["template_id"], row["size"], row["placement_jitter"], row["seed"]
        # A user's family may have been registered anew since an earlier world was built.
        clashes = layouts.setdefault(labels, world.digest()) != world.digest()
        rows.append(_row(name, world, None) if clashes else row)
    return Split(name, bank, tuple(rows))


def count_seen(train: Split, val: Split, test: Split, *, refuse: bool) -> int:
    """How many test worlds have the layout of a train or val world.

    With `refuse`, any raises, unless both splits are published and so cannot be corrected.
    """
    seen: set[int] = set()
    for role, split in ("train", train), ("val", val):
        layouts = {world.digest() for world in split.bank.worlds}
        shared = [k for k, world in enumerate(test.bank.worlds) if world.digest() in layouts]
        if shared and refuse and not (split.published and test.published):
            first = test.rows[shared[0]]
            raise ValueError(
                f"{len(shared)} of the {len(test)} test worlds, such as {first['unit']} with seed "
                f"{first['seed']}, have the layout of a {role} world; leave them out of one split"
            )
        seen.update(shared)
    return len(seen)


def _built(name: str, orders: list[Order]) -> Split:
    require_room([order.recipe for order in orders], 1, f"the split {name!r}")
    split = split_of_bank(name, assemble([(order.recipe, order.seed) for order in orders]))
    for row, order in zip(split.rows, orders, strict=True):
        row["unit"], row["aliases"] = order.unit or row["unit"], order.aliases
    return split


def _recipe_of(world: World) -> Recipe | None:
    """From the id and the fields that its certificate records. A spec has fields and no id."""
    facts = world.require_certificate()
    name = IDS.get(facts["id"]) if facts["id"] else registry.GENERIC
    if name is None or not facts["config"]:
        return None
    entry = registry.entry(name)
    usual = Recipe(facts["id"], entry.config.size, entry).config
    fields = {k: v for k, v in facts["config"].items() if k in usual and v != usual[k]}
    entry = dataclasses.replace(entry, config=entry.config.updated(**fields))
    return Recipe(facts["id"], world.size, entry, tuple(fields), facts["complex"])


def _row(split: str, world: World, recipe: Recipe | None) -> SplitRow:
    """Whatever else than the id, size, jitter and seed makes the world is added in brackets."""
    facts, (width, height) = world.require_certificate(), world.size
    if recipe and recipe.entry:
        others = [name for name in recipe.overrides if name not in _FIELDS]
        fields = [f"{k}={facts['config'][k]}" for k in others + ["size"] * (width != height)]
        tag = f"[{' '.join(fields)}]" if fields else ""
        unit, template = unit_name(recipe) + tag, (recipe.id or "spec") + tag
        slice_, family = recipe.entry.slice, recipe.entry.family
    else:
        slice_, family = "own", facts["id"] or world.surface.name
        made_by = hashlib.sha256(repr(sorted(facts["config"].items())).encode()).hexdigest()
        unit = f"{family}-{width}[{(made_by if facts['id'] else world.digest())[:12]}]"
        template = f"{facts['id'] or 'drawn'}[{world.digest()[:12]}]"
    jitter = facts["config"].get("placement_jitter")
    return {
        "split": split,
        "unit": unit,
        "aliases": "",
        "template_id": template,
        "slice": slice_,
        "family": family,
        "size": width,
        "seed": facts["layout_seed"],
        "placement_jitter": jitter if isinstance(jitter, int) else 0,
        "canonical_config": facts["canonical_config"],
        "horizon": facts["horizon"],
        "optimal_actions": facts["optimal_actions"],
        "n_free_cells": facts["n_free_cells"],
        "betti_z2": tuple(facts["betti_z2"]),
        "betti_z2_sealed": tuple(facts["betti_z2_sealed"]),
    }


def _from_csv(path: Path) -> Split:
    optional = *_FIELDS, *_LABELS, *_COUNTS, *_BETTIS, "canonical_config"
    lines, orders, recipe_of = [], [], functools.cache(_recipe)
    for line in read_sheet(path, ("template_id", "seed"), optional):
        lines.append(line)
        orders.append(_order(line, recipe_of))
    records = [_recorded(line) for line in lines]
    split = _built(path.stem, orders)
    for line, recorded, row in zip(lines, records, split.rows, strict=True):
        found: Mapping[str, object] = row
        for column, value in recorded.items():
            if value != found[column]:
                raise line.error(
                    f"{column} is recorded as {value}, but {row['template_id']} with seed "
                    f"{row['seed']} has {found[column]}; correct the row, or empty that cell"
                )
        row["split"] = line.cells.get("split", row["split"])
    return split


def _recipe(world_id: str, **fields: object) -> Recipe:
    """Of a `template_id`, with any fields that `_row` has put in its brackets."""
    if (tagged := _TAGGED.fullmatch(world_id)) and tagged[1] in IDS:
        pairs = (pair.partition("=") for pair in re.split(r" (?=\w+=)", tagged[2]))
        world_id, fields = tagged[1], fields | {name: read_literal(x) for name, _, x in pairs}
    if world_id not in IDS and os.path.isfile(world_id):
        raise ValueError(f"template_id must be an id (see `topojax list`), got {world_id!r}")
    return resolve(world_id, **fields)


def _order(line: Line, recipe_of: Callable[..., Recipe]) -> Order:
    world_id, seed = line.text("template_id"), line.whole("seed")
    fields = {name: line.whole(name) for name in _FIELDS if name in line.cells}
    try:
        checks.integer("seed", seed, 0, MAX_SEED)
        recipe = recipe_of(world_id, **fields)
    except ValueError as error:
        raise line.error(error) from error
    for field in sorted(line.cells.keys() & _FIXED):
        own = getattr(recipe.entry and recipe.entry.config, field, recipe.complex)
        if line.cells[field].lower() != str(own).lower():
            raise line.error(
                f"{field} is {line.cells[field]!r:.40}, but {world_id} has {own!r}. A split sets "
                f"only {' and '.join(_FIELDS)}; delete that column, or name another id"
            )
    recorded = line.cells.get("canonical_config")
    if recorded and recorded != (canonical := recipe.canonical(seed)):
        raise line.error(
            f"canonical_config is recorded as {recorded!r}, but the row's "
            f"template_id, size, placement_jitter and seed make {canonical!r}"
        )
    return Order(line.cells.get("unit", ""), line.cells.get("aliases", ""), recipe, seed)


def _recorded(line: Line) -> dict[str, object]:
    recorded: dict[str, object] = {}
    for column in filter(line.cells.__contains__, _BETTIS):
        numbers = re.split(r"[\s,;]+", line.cells[column].strip("[]() "))
        if len(numbers) != 3 or not all(
            number.isdecimal() and len(number) < 10 for number in numbers
        ):
            raise line.error(
                f"{column} must be three numbers such as '1 4 0', got {line.cells[column]!r:.60}"
            )
        recorded[column] = tuple(map(int, numbers))
    return recorded | {column: line.whole(column) for column in _COUNTS if column in line.cells}

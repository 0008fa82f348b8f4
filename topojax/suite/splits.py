"""Splits: named lists of worlds, or a user's own CSV, as banks."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from topojax import checks
from topojax.bank import Bank
from topojax.bank.build import assemble, require_room
from topojax.io.croissant import table_beside, write_described_csv
from topojax.io.files import StrPath
from topojax.io.sheets import Line, read_sheet
from topojax.io.tabular import write_csv
from topojax.suite.catalogue import NAMESPACES, SPLITS, Order, orders_of, unit_name
from topojax.worlds.recipe import CONFIG_FIELDS, IDS, MAX_SEED, Recipe, resolve
from topojax.worlds.world import World

_FIELDS = ("size", "placement_jitter")
_FIXED = {*CONFIG_FIELDS} - {*_FIELDS}  # by the id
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
        """Write the table, which `load_split` reads back.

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


def load_split(name_or_csv: StrPath) -> Split:
    """Build the worlds of a named split, or those that a CSV lists.

    Args:
        name_or_csv: one of `SPLITS`, or the path of a CSV. "test" is TopoGym's published worlds,
            and "TopoJAX/test" our own twins of them. A CSV needs the columns `template_id` and
            `seed`, and may give `size` and `placement_jitter`. What it records of a world's
            topology is checked.

    Returns:
        The split.
    """
    if not isinstance(name_or_csv, str | os.PathLike):
        raise ValueError(f"a split is a name or the path of a CSV, got {name_or_csv!r:.80}")
    names = [*SPLITS, *(f"{namespace}/{name}" for namespace in NAMESPACES for name in SPLITS)]
    if isinstance(name_or_csv, str) and name_or_csv in names:
        band = re.split("[/-]", name_or_csv)[-1]
        return dataclasses.replace(
            _built(name_or_csv, band, orders_of(name_or_csv)), published=True
        )
    path = Path(name_or_csv)
    if path.is_file():
        return _from_csv(path)
    if path.suffix or path.is_dir():
        raise ValueError(f"there is no split file {str(path)!r}")
    raise ValueError(f"{checks.unknown('split', str(path), names)} (or give the path of a CSV)")


def split_of_bank(name: str, bank: Bank) -> Split:
    """Any worlds as a split. One that comes from no known id is a family of its own surface."""
    rows = []
    for world in bank.worlds:
        facts = world.require_certificate()
        entry = resolve(facts["id"]).entry if facts["id"] and facts["id"] in IDS else None
        family = entry.family if entry else facts["id"] or world.surface.name
        variant = entry.name.partition("-")[0] if entry else family
        labels = {"split": name, "unit": f"{variant}-{world.size[0]}", "aliases": ""}
        labels |= {"template_id": facts["id"] or "", "slice": entry.slice if entry else "own"}
        rows.append(_described(world, **labels, family=family))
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


def _built(name: str, label: str, orders: list[Order]) -> Split:
    require_room([order.recipe for order in orders], 1, f"the split {name!r}")
    bank = assemble([(order.recipe, order.seed) for order in orders])
    rows = (_row(label, order, world) for order, world in zip(orders, bank.worlds, strict=True))
    return Split(name, bank, tuple(rows))


def _row(split: str, order: Order, world: World) -> SplitRow:
    entry, world_id = order.recipe.entry, order.recipe.id
    assert entry is not None and world_id is not None
    row = _described(world, split, order.unit, order.aliases, world_id, entry.slice, entry.family)
    row["seed"], row["placement_jitter"] = order.seed, entry.config.placement_jitter
    row["canonical_config"] = order.recipe.canonical(order.seed)
    return row


def _described(
    world: World, split: str, unit: str, aliases: str, template_id: str, slice: str, family: str
) -> SplitRow:
    certificate = world.require_certificate()
    jitter = certificate["config"].get("placement_jitter")
    return {
        "split": split,
        "unit": unit,
        "aliases": aliases,
        "template_id": template_id,
        "slice": slice,
        "family": family,
        "size": world.size[0],
        "seed": certificate["layout_seed"],
        "placement_jitter": jitter if isinstance(jitter, int) else 0,
        "canonical_config": certificate["canonical_config"],
        "horizon": certificate["horizon"],
        "optimal_actions": certificate["optimal_actions"],
        "n_free_cells": certificate["n_free_cells"],
        "betti_z2": tuple(certificate["betti_z2"]),
        "betti_z2_sealed": tuple(certificate["betti_z2_sealed"]),
    }


def _from_csv(path: Path) -> Split:
    optional = *_FIELDS, *_LABELS, *_COUNTS, *_BETTIS, "canonical_config"
    lines, orders, recipe_of = [], [], functools.cache(_recipe)
    for line in read_sheet(path, ("template_id", "seed"), optional):
        lines.append(line)
        orders.append(_order(line, recipe_of))
    records = [_recorded(line) for line in lines]
    split = _built(path.stem, path.stem, orders)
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


def _recipe(world_id: str, **fields: int) -> Recipe:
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
    unit = line.cells.get("unit") or unit_name(recipe)
    return Order(unit, line.cells.get("aliases", ""), recipe, seed)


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

"""The rules that make the named splits out of 63 units."""

from collections.abc import Iterator
from typing import NamedTuple

from topojax import checks
from topojax.worlds import registry
from topojax.worlds.recipe import Recipe, resolve
from topojax.worlds.surface import GLUINGS

NAMESPACES = ("TopoGym", "TopoJAX")

_SEEDS = {
    "tune": range(1000, 1003),
    "train": range(2000, 2006),
    "val": range(3000, 3003),
    "test": range(4000, 4003),
}
_BAND = 1000  # so many seeds, from a split's first, are kept for that split
_DERIVED = ("size-extrapolation", "family-holdout")
SPLITS = (*_SEEDS, *(f"{kind}-{side}" for kind in _DERIVED for side in ("train", "test")))
"""The names of the built-in splits. Each also serves with "TopoGym/" or "TopoJAX/" before it."""
_ANYWHERE = {"TopoJAX/anywhere-val": 5000, "TopoJAX/anywhere-test": 6000}  # the first seed of each
NAMES = (*SPLITS, *(f"{space}/{name}" for space in NAMESPACES for name in SPLITS), *_ANYWHERE)

_SIZES = {
    "Dilution": (50, 200),
    "Chambers": (50, 100, 200, 400),
    **dict.fromkeys(("ChamberCount", "Bottleneck"), (100, 200)),
    **dict.fromkeys(("Decoys", "Nested", "GiveUp", "Maze"), (50, 100)),
    **dict.fromkeys(("ShapeSq", "ShapeCi", "ShapeTr", "ShapeSt"), (50, 100)),
}
_LARGEST_TRAINED, _LARGEST_ANYWHERE = 100, 200
HELD_OUT_FAMILIES = ("GiveUp", "Bottleneck", "SpaceWarp", "SearchRescue")


class Order(NamedTuple):
    """One row of a split, before its world is built."""

    unit: str
    aliases: str  # other units that are the very same worlds
    recipe: Recipe
    seed: int


def orders_of(name: str) -> list[Order]:
    """The rows of `test`, `TopoJAX/test` and the like. A bare name means TopoGym's worlds."""
    if checks.choice("split", name, NAMES) in _ANYWHERE:
        rows = enumerate(_anywhere(), _ANYWHERE[name])
        return [Order(unit, "", recipe, seed) for seed, (unit, recipe) in rows]
    namespace, _, split = name.rpartition("/")
    kind, _, side = split.rpartition("-")
    return [
        Order(unit, aliases, recipe, seed)
        for unit, aliases, recipe in _units(namespace or "TopoGym")
        if not kind or _is_held_out(recipe, kind) == (side == "test")
        for seed in _SEEDS[side]
    ]


def split_of_seed(seed: int) -> str | None:
    """The split in whose band a layout seed lies, if any."""
    return next((name for name, seeds in _SEEDS.items() if 0 <= seed - seeds[0] < _BAND), None)


def unit_name(recipe: Recipe) -> str:
    """The variant and its size, such as `Decoys4-100`; a scenario's plain name."""
    assert recipe.entry is not None
    if not recipe.entry.built_in:
        return f"{recipe.entry.family}-{recipe.size[0]}"
    if recipe.entry.slice == "Texture":
        return recipe.entry.name
    return f"{recipe.entry.name.partition('-')[0]}-{recipe.size[0]}"


def _anywhere() -> Iterator[tuple[str, Recipe]]:
    """Each unit of rooms on each surface, with all placed at random; and each maze as often."""
    for unit, _, recipe in _units("TopoJAX"):
        assert recipe.entry is not None
        style, (size, _) = recipe.entry.config.style, recipe.size
        if style == "maze":
            yield from [(unit, resolve(recipe.id, size=size))] * len(GLUINGS)
        elif (style, recipe.entry.slice) == ("rooms", "GridWorld2D") and size <= _LARGEST_ANYWHERE:
            fields = {"size": size, "placement": "random", "start_placement": "random"}
            yield from ((unit, resolve(recipe.id, base=base, **fields)) for base in GLUINGS)


def _is_held_out(recipe: Recipe, kind: str) -> bool:
    assert recipe.entry is not None
    if kind == "size-extrapolation":
        return recipe.size[0] > _LARGEST_TRAINED
    return recipe.entry.family in HELD_OUT_FAMILIES


def _units(namespace: str) -> list[tuple[str, str, Recipe]]:
    recipes: dict[str, Recipe] = {}
    for entry in map(registry.entry, registry.NAMES):
        world_id = f"{namespace}/{entry.name}-v0"
        if entry.slice != "GridWorld2D":
            recipes[entry.name] = resolve(world_id)
        for size in _SIZES.get(entry.family, ()):
            recipe = resolve(world_id, size=size, placement_jitter=max(2, round(size / 16)))
            if size == entry.size or unit_name(recipe) not in recipes:
                recipes[unit_name(recipe)] = recipe
    alike: dict[str | None, list[str]] = {}
    for unit in sorted(recipes):
        alike.setdefault(recipes[unit].canonical(0), []).append(unit)
    return [(unit, " ".join(aliases), recipes[unit]) for unit, *aliases in alike.values()]

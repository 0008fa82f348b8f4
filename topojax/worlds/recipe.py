"""From whatever names a world to a checked recipe, which builds it for any seed."""

import dataclasses
import difflib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any

from topojax import checks
from topojax.worlds import families, registry
from topojax.worlds.certificate import certify
from topojax.worlds.codes import Cell
from topojax.worlds.config import FIELDS, GRID_FIELDS, Config, checked
from topojax.worlds.importer import import_world
from topojax.worlds.registry import Entry
from topojax.worlds.textmap import read_map
from topojax.worlds.world import World

CONFIG_FIELDS = (*FIELDS, "complex")
MAX_SEED = 2**63 - 1

IDS = {  # every id, and its name in the registry
    f"{namespace}/{name}-v0": name
    for namespace in ("TopoJAX", "TopoGym")
    for name in (*registry.NAMES, registry.GENERIC)
}
_SCENARIO_FIELDS = {"ClownChase": ("n_clowns",), "SpaceWarp": ("warp_sep",)}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A world's source and configuration, all checked. Make one with `resolve`."""

    id: str | None
    size: tuple[int, int]
    entry: Entry | None = None  # with the user's fields already in its config
    overrides: tuple[str, ...] = ()  # the names of those fields
    complex: str = "cubical"
    world: World | None = None  # a ready world, the same for every seed

    @property
    def config(self) -> dict[str, Any]:
        """The fields that this source has, in JSON's types; none for a ready world."""
        if self.entry is None:
            return {}
        shown = ("base",) * (self.entry.slice == "Top") + _own_fields(self.entry)
        return json.loads(json.dumps(self.entry.config.plain(shown)))

    @property
    def key(self) -> str | None:
        """Names the id and the whole configuration; None for a ready world."""
        if self.entry is None:
            return None
        return json.dumps([self.id, self.complex, self.config], sort_keys=True)

    def canonical(self, seed: int) -> str | None:
        """TopoGym's canonical string, known without generating; None for a ready world."""
        if self.entry is None:
            return None
        if self.entry.slice == "GridWorld2D":
            return self.entry.config.canonical(seed)
        return f"TG-{self.entry.slice}-{self.entry.family}-seed{seed}"

    def build(self, seed: int) -> World:
        """The certified world of this seed."""
        seed = checks.integer("seed", seed, 0, MAX_SEED)
        if self.world is not None:
            return self.world
        assert self.entry is not None
        facts = {"id": self.id, "config": self.config, "canonical_config": self.canonical(seed)}
        if self.id is not None and self.id.startswith("TopoGym/"):
            fields = self.entry.config.plain(self.overrides) | {"complex": self.complex}
            return _annotated(import_world(self.id, seed, fields), **facts)
        return families.generate(self.entry, seed, facts, self.complex)


def resolve(source: Any, **config: Any) -> Recipe:
    """The recipe of an id, a spec, a World or a map file. Nothing is generated yet."""
    for name in config:
        checks.choice("field", name, CONFIG_FIELDS)
    complex_ = config.pop("complex", None)
    if complex_ is not None:
        complex_ = checks.choice("complex", complex_, ("cubical", "rips"))
    fields = checked(config)

    if isinstance(source, str) and source in IDS:
        return _from_entry(source, registry.entry(IDS[source]), fields, complex_)
    if isinstance(getattr(source, "cfg", None), Config):  # a spec
        fields = {name: getattr(source.cfg, name) for name in GRID_FIELDS} | fields
        return _from_entry(None, registry.entry(registry.GENERIC), fields, complex_)
    if isinstance(source, str | os.PathLike):
        path = _map_file(source)
        source = read_map(path, fields.pop("base", "square"))
    if not isinstance(source, World):
        raise ValueError(
            "a world is an id such as 'TopoJAX/Maze-50-v0', a spec, a World or the path of a map"
            f" file, got {source!r:.80}"
        )
    return _from_world(source, fields, complex_)


def _map_file(source: str | os.PathLike[str]) -> Path:
    if os.path.isfile(source):
        return Path(source)
    text = os.fspath(source)
    if isinstance(source, str) and not Path(text).suffix and not os.path.isdir(text):
        name = text.rpartition("/")[2].removesuffix("-v0")
        namespace = "TopoGym/" if text.lower().startswith("topogym") else "TopoJAX/"
        ids = [known for known in IDS if known.startswith(namespace)]
        close = difflib.get_close_matches(f"{namespace}{name}-v0", ids, n=1, cutoff=0.7)
        hint = f"did you mean {close[0]!r}?" if close else "`topojax list` shows every id"
        raise ValueError(f"unknown id {text!r}; {hint}")
    raise ValueError(f"there is no map file {text!r}, and it is not an id (see `topojax list`)")


def _own_fields(entry: Entry) -> tuple[str, ...]:
    if entry.slice == "GridWorld2D":
        return GRID_FIELDS
    return ("size", *_SCENARIO_FIELDS.get(entry.name, ()))


def _from_entry(
    world_id: str | None, entry: Entry, fields: dict[str, Any], complex_: str | None
) -> Recipe:
    label, own = world_id or "a spec", _own_fields(entry)
    if entry.slice != "GridWorld2D":
        fields.pop("placement_jitter", None)  # as in a maze, there is nothing for it to shift
    for name in fields:
        if name not in own:
            owners = [f"only {key} has it" for key, has in _SCENARIO_FIELDS.items() if name in has]
            hint = owners[0] if owners else f"it takes only {', '.join(own)} and complex"
            raise ValueError(f"{label} has no field {name!r}; {hint}")
    if entry.slice == "Texture" and fields.get("size", entry.config.size) != entry.config.size:
        raise ValueError(
            f"{label} has the fixed size {entry.size}, got size={fields['size']}; leave size out"
        )
    entry = dataclasses.replace(entry, config=dataclasses.replace(entry.config, **fields))

    if not label.startswith("TopoGym/"):
        families.check(entry, fields)
    elif importlib.util.find_spec("topogym") is None:
        raise ValueError(
            f"{label} is read from the topogym package: install the extra 'topojax[topogym]', or"
            f" use our own twin, 'TopoJAX/{entry.name}-v0'"
        )
    elif entry.slice == "Top" and entry.config.size[0] != entry.config.size[1]:
        raise ValueError(f"{label} is square, got size={entry.config.size}; give one number")
    return Recipe(world_id, entry.config.size, entry, tuple(fields), complex_ or "cubical")


def _from_world(world: World, fields: dict[str, Any], complex_: str | None) -> Recipe:
    own = {"size": world.size, "base": world.surface.name, "placement_jitter": 0}
    for name, value in fields.items():
        if name not in own or value != own[name]:
            raise ValueError(
                f"a World or a map is already drawn, so {name}={value!r} cannot apply; leave it"
                " out, or use an id or a spec"
            )
    if world.certificate is None:
        _check_layout(world)
        world = certify(world)
    if complex_ is not None:
        world = _annotated(world, complex=complex_)
    return Recipe(world.facts.get("id"), world.size, world=world)


def _check_layout(world: World) -> None:
    """Refuse a World, put together by hand, that the rules have no meaning for."""
    if world.cells.max() > Cell.WORMHOLE:
        raise ValueError(f"cell types run from 0 to {Cell.WORMHOLE}, got {world.cells.max()}")
    ends = [("a wormhole", end, Cell.WORMHOLE) for link in world.wormholes for end in link]
    goal = [] if world.goal is None else [("the goal", world.goal, Cell.GOAL)]
    for what, (x, y), cell in ("the start", world.start, Cell.EMPTY), *goal, *ends:
        if not (0 <= x < world.size[0] and 0 <= y < world.size[1]) or world.cells[y, x] != cell:
            raise ValueError(
                f"{what} at {(x, y)} must be a cell of type {cell} inside the world;"
                " World.from_text is an easier way to draw one"
            )


def _annotated(world: World, **facts: Any) -> World:
    certificate = {**(world.certificate or {}), **facts}
    return dataclasses.replace(world, facts={**world.facts, **facts}, certificate=certificate)

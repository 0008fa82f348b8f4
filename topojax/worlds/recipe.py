"""From whatever names a world to a checked recipe, which builds it for any seed."""

import dataclasses
import difflib
import importlib.util
import json
import os
from collections.abc import Mapping
from pathlib import Path

from topojax import checks
from topojax.worlds import generator, registry
from topojax.worlds.certificate import certify
from topojax.worlds.config import FIELDS, GRID_FIELDS, Config, checked
from topojax.worlds.consistency import require_consistent
from topojax.worlds.data import with_certificate
from topojax.worlds.importer import import_world
from topojax.worlds.registry import IDS as IDS
from topojax.worlds.registry import Entry
from topojax.worlds.textmap import read_map
from topojax.worlds.world import World

CONFIG_FIELDS = (*FIELDS, "complex")
MAX_SEED = 2**63 - 1
_SCENARIO_FIELDS = {"ClownChase": ("n_clowns",), "SpaceWarp": ("warp_sep",)}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that it takes to build one kind of world for any seed, in this process or another."""

    id: str | None
    size: tuple[int, int]
    entry: Entry | None = None  # what to draw, with the user's fields already in its `config`
    overrides: tuple[str, ...] = ()  # the names of those fields
    complex: str = "cubical"  # or "rips"; the certificate records it
    world: World | None = None  # a ready world for every seed, in place of `entry`

    @property
    def config(self) -> dict[str, object]:
        """The generator's fields that apply, in JSON's types. A ready world has none."""
        if self.entry is None:
            return {}
        shown = ("base",) * (self.entry.slice == "Top") + _own_fields(self.entry)
        return json.loads(json.dumps(self.entry.config.plain(shown)))

    @property
    def key(self) -> str | None:
        """What the cache knows it by; None for a ready world and for a user's family."""
        if self.entry is None or not self.entry.built_in:
            return None
        return json.dumps([self.id, self.complex, self.config], sort_keys=True)

    def canonical(self, seed: int) -> str | None:
        """TopoGym's name for the world of `seed`; None for a ready world or a user's family."""
        if self.entry is None or not self.entry.built_in:
            return None
        if self.entry.slice == "GridWorld2D":
            return self.entry.config.canonical(seed)
        return f"TG-{self.entry.slice}-{self.entry.family}-seed{seed}"

    def build(self, seed: int) -> World:
        """The certified world of a layout seed."""
        seed = checks.integer("seed", seed, 0, MAX_SEED)
        if self.world is not None:
            return self.world
        assert self.entry is not None
        facts = {
            "id": self.id,
            "config": self.config,
            "canonical_config": self.canonical(seed),
            "complex": self.complex,
        }
        if self.id is not None and self.id.startswith("TopoGym/"):
            fields = self.entry.config.plain(self.overrides)
            return _annotated(import_world(self.id, seed, fields), facts)
        return generator.generate(self.entry, seed, facts)


def resolve(source: object, /, **config: object) -> Recipe:
    """The recipe of an id, a spec, a World or a map file. Nothing is generated yet."""
    for name in config:
        checks.choice("field", name, CONFIG_FIELDS)
    given = config.pop("complex", None)
    complex_ = None if given is None else checks.choice("complex", given, ("cubical", "rips"))
    fields = checked(config)

    if isinstance(source, str) and source in IDS:
        return _from_entry(source, registry.entry(IDS[source]), fields, complex_)
    if isinstance(spec := getattr(source, "cfg", None), Config):  # a spec
        fields = {name: getattr(spec, name) for name in GRID_FIELDS} | fields
        return _from_entry(None, registry.entry(registry.GENERIC), fields, complex_)
    if isinstance(source, str | os.PathLike):
        path = _map_file(source)
        source = read_map(World, path, str(fields.pop("base", "square")))
    if not isinstance(source, World):
        raise ValueError(
            "a world is an id such as 'TopoJAX/Maze-50-v0', a spec, a World or the path of a map"
            f" file, got {source!r:.80}" + "; pass it through levels.sampler" * callable(source)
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
        close = difflib.get_close_matches(text, registry.user_ids(), n=1, cutoff=0.7)
        close += difflib.get_close_matches(f"{namespace}{name}-v0", ids, n=1, cutoff=0.7)
        hint = f"did you mean {close[0]!r}?" if close else "`topojax list` shows every id"
        if "/" in text and not text.lower().startswith(("topojax/", "topogym/")):
            hint += " (an id of your own needs the module that registers it to be imported first)"
        raise ValueError(f"unknown id {text!r}; {hint}")
    raise ValueError(f"there is no map file {text!r}, and it is not an id (see `topojax list`)")


def _own_fields(entry: Entry) -> tuple[str, ...]:
    if entry.slice == "GridWorld2D":
        return GRID_FIELDS
    return ("size", *_SCENARIO_FIELDS.get(entry.name, ()))


def _from_entry(
    world_id: str | None, entry: Entry, fields: dict[str, object], complex_: str | None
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
    entry = dataclasses.replace(entry, config=entry.config.updated(**fields))

    if not label.startswith("TopoGym/"):
        generator.check(entry, fields)
    elif importlib.util.find_spec("topogym") is None:
        raise ValueError(
            f"{label} is read from the topogym package: install the extra 'topojax[topogym]', or"
            f" use our own twin, 'TopoJAX/{entry.name}-v0'"
        )
    elif entry.slice == "Top" and entry.config.size[0] != entry.config.size[1]:
        raise ValueError(f"{label} is square, got size={entry.config.size}; give one number")
    return Recipe(world_id, entry.config.size, entry, tuple(fields), complex_ or "cubical")


def _from_world(world: World, fields: dict[str, object], complex_: str | None) -> Recipe:
    own = {"size": world.size, "base": world.surface.name, "placement_jitter": 0}
    for name, value in fields.items():
        if name not in own or value != own[name]:
            raise ValueError(
                f"a World or a map is already drawn, so {name}={value!r} cannot apply; leave it"
                " out, or use an id or a spec"
            )
    if not world.certified:
        require_consistent(world)
        world = certify(world)
    if complex_ is not None:
        world = _annotated(world, {"complex": complex_})
    return Recipe(world.require_certificate()["id"], world.size, world=world)


def _annotated(world: World, facts: Mapping[str, object]) -> World:
    return with_certificate(world, {**world.require_certificate(), **facts}, [*world.facts, *facts])

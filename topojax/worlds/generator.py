"""Our own generator: it draws drafts of a family until one fits and passes certification."""

from collections.abc import Mapping

from topojax.worlds.certificate import CertificationError, GenerationError, certify
from topojax.worlds.consistency import require_consistent
from topojax.worlds.families import COUNTS, FAMILIES, Family
from topojax.worlds.families.draft import Draft, Redraw, finished_world
from topojax.worlds.registry import Entry
from topojax.worlds.rng import LayoutRng
from topojax.worlds.world import World

_MOST_EFFORT = 150_000  # as `Draft.effort`: big worlds get fewer attempts, so a refusal is quick


def check(entry: Entry, given: Mapping[str, object]) -> None:
    """Refuse a configuration that no seed can draw, or whose `given` features would go missing."""
    name, family = _family_of(entry)
    for field in COUNTS:
        lone_chamber = (name, field, given.get(field)) == ("nested", "n_chambers", 1)
        if given.get(field) and field not in family.counts and not lone_chamber:
            raise ValueError(
                f"style {name!r} has no use for {field}={given[field]}; leave it out, or use"
                " style='rooms'"
            )
    try:
        family.check(entry.config)
    except ValueError as error:
        raise GenerationError(str(error)) from None


def generate(entry: Entry, seed: int, facts: Mapping[str, object]) -> World:
    """The first draft of this seed that fits and passes certification."""
    (name, family), config = _family_of(entry), entry.config
    facts = {"base_map": config.base, "style": family.style or name, "layout_seed": seed, **facts}
    rng, effort = LayoutRng(seed), 0
    label = f"{facts.get('id') or 'this spec'} with seed {seed}"
    failures: list[Exception] = []
    while len(failures) < config.max_attempts and effort < _MOST_EFFORT:
        draft = Draft(config, rng)
        try:
            family.draw(draft)
            world = finished_world(draft, facts, entry.slice == "Texture", entry.pinned_horizon)
            if not entry.built_in:
                _require_well_drawn(world, label)
            walkable, sealed = family.promise(draft)
            return certify(world, walkable=walkable, sealed=sealed, generated=True)
        except Redraw as error:
            failures.append(error)
            effort += draft.effort + draft.roles.size // 500
        except CertificationError as error:
            failures.append(error)
            effort += draft.effort + draft.roles.size // 5
    last = f"in the last of {len(failures)} attempts, {failures[-1]}"
    if isinstance(failures[-1], CertificationError):
        fix = "; lower door_tries, or use a larger size" * bool(world.tries.any())
        raise CertificationError(f"cannot certify {label}: {last}{fix}")
    raise GenerationError(
        f"the features of {label} do not fit in {config.size[0]}×{config.size[1]}: {last}; use a"
        " larger size, or fewer or smaller features"
    )


def _family_of(entry: Entry) -> tuple[str, Family]:
    if isinstance(entry.builder, Family):
        return entry.name, entry.builder
    name = entry.builder or entry.config.style
    return name, FAMILIES[name]


def _require_well_drawn(world: World, label: str) -> None:
    try:
        require_consistent(world)
    except ValueError as error:
        raise ValueError(
            f"{label} is drawn wrongly: {error}. A family ends with draft.place_start() and"
            " draft.place_goal(), or sets draft.start and draft.goal to two free cells"
        ) from None

"""Our own generator: each family's drawing function, beside the Betti numbers that it promises."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from topojax.worlds.certificate import CertificationError, GenerationError, certify
from topojax.worlds.config import Config
from topojax.worlds.consistency import require_consistent
from topojax.worlds.families import carved, formulas, ice, rooms, scenarios
from topojax.worlds.families.draft import Draft, Redraw
from topojax.worlds.families.formulas import Promise, fixed
from topojax.worlds.rng import LayoutRng
from topojax.worlds.world import World

__all__ = ["FAMILIES", "Family", "formulas"]

COUNTS = ("n_holes", "n_chambers", "n_decoys", "n_partitions", "target_b1")
_MOST_EFFORT = 150_000  # as `Draft.effort`: big worlds get fewer attempts, so a refusal is quick


class Family(NamedTuple):
    """A way to draw worlds, with the topology that it promises.

    Attributes:
        draw: fills in a `Draft`, or raises `Redraw`.
        promise: gives the walkable and the sealed Betti numbers of a finished draft. A world in
            which GUDHI finds others is never returned.
        check: raises `ValueError` for a configuration that no seed could draw.
        counts: which of `n_holes`, `n_chambers`, `n_decoys`, `n_partitions` and `target_b1` it
            obeys. A user who asks for one of the others is refused.
        style: its name in certificates, if that is not its key in `FAMILIES`.
    """

    draw: Callable[[Draft], None]
    promise: Callable[[Draft], Promise]
    check: Callable[[Config], None] = lambda config: None
    counts: tuple[str, ...] = ()
    style: str | None = None


FAMILIES = {
    "rooms": Family(rooms.rooms, formulas.features, rooms.check_rooms, COUNTS),
    "open": Family(rooms.rooms, formulas.features, rooms.check_rooms, COUNTS),
    "nested": Family(rooms.nested, formulas.features, rooms.check_nested),
    "top": Family(rooms.top, formulas.features, rooms.check_top),
    "corridor": Family(carved.corridor, formulas.carved, carved.check_corridor),
    "maze": Family(carved.maze, formulas.carved, carved.check_maze),
    "zigzag": Family(carved.zigzag, formulas.carved, carved.check_square),
    "spiral": Family(carved.spiral, formulas.carved, carved.check_spiral, ("n_chambers",)),
    "ice_ship": Family(ice.ice_ship, fixed((3, 4, 0), (6, 4, 0))),
    "environmental_ice_ship": Family(ice.seasonal_ice_ship, fixed((3, 4, 0), (6, 4, 0))),
    "ladders": Family(scenarios.ladders, fixed((1, 0, 0), (1, 0, 0)), style="corridor"),
    "bank_robber": Family(scenarios.bank_robber, fixed((1, 0, 0), (5, 4, 0)), style="nested"),
    "dont_fall": Family(scenarios.dont_fall, fixed((1, 0, 0), (13, 12, 0))),
    "space_warp": Family(scenarios.space_warp, fixed((2, 1, 0), (5, 4, 0))),
    "clown_chase": Family(scenarios.clown_chase, fixed((1, 3, 0), (2, 4, 0)), style="rooms"),
    "search_rescue": Family(scenarios.search_rescue, fixed((1, 160, 0), (2, 161, 0))),
}
"""The built-in families, by the name that `Entry.builder` or `Config.style` gives."""
_BUILT_IN = tuple(FAMILIES.values())


def check(name: str, family: Family, config: Config, given: Mapping[str, object]) -> None:
    """Refuse a configuration that no seed can draw, or whose `given` features would go missing."""
    for field in COUNTS:
        lone_chamber = (name, field, given.get(field)) == ("nested", "n_chambers", 1)
        if given.get(field) and field not in family.counts and not lone_chamber:
            raise ValueError(
                f"style {name!r} has no use for {field}={given[field]}; leave it out, or use"
                " style='rooms'"
            )
    try:
        family.check(config)
    except ValueError as error:
        raise GenerationError(str(error)) from None


def generate(
    family: Family,
    config: Config,
    seed: int,
    facts: Mapping[str, object],
    *,
    scenario: bool,
    horizon: int | None,
    complex: str,
) -> World:
    """The first draft of this seed that fits and passes certification."""
    rng, effort = LayoutRng(seed), 0
    label = f"{facts.get('id') or 'this spec'} with seed {seed}"
    failures: list[Exception] = []
    while len(failures) < config.max_attempts and effort < _MOST_EFFORT:
        draft = Draft(config, rng)
        try:
            family.draw(draft)
            world = draft.finish(facts, scenario, horizon)
            if family not in _BUILT_IN:
                _require_well_drawn(world, label)
            walkable, sealed = family.promise(draft)
            return certify(world, walkable=walkable, sealed=sealed, generated=True, complex=complex)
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


def _require_well_drawn(world: World, label: str) -> None:
    try:
        require_consistent(world)
    except ValueError as error:
        raise ValueError(
            f"{label} is drawn wrongly: {error}. A family ends with draft.place_start() and"
            " draft.place_goal(), or sets draft.start and draft.goal to two free cells"
        ) from None

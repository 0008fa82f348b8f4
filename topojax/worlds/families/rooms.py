"""Families of free-standing features on any surface: rooms, nested rings and the Top slice."""

import functools

import numpy as np

from topojax.worlds.codes import STRIDES
from topojax.worlds.config import PRESETS, Config
from topojax.worlds.families import formulas, stamps
from topojax.worlds.families.draft import Draft, Partition, Redraw, Role
from topojax.worlds.families.placement import Placer
from topojax.worlds.surface import FLIP

_TOP_SIDE, _TOP_INSET = 8, 2


def rooms(draft: Draft) -> None:
    """Chambers, decoys, partitions and holes. Whatever has a set place is drawn first."""
    config, placer = draft.config, Placer(draft)
    lines = _plan_partitions(draft)
    draft.n_decoys, draft.n_holes = config.n_decoys, _count_holes(config, lines)
    loose_holes = draft.n_holes
    kinds = (
        (
            stamps.chamber,
            config.placement or config.chamber_placement,
            config.n_chambers,
            "chamber",
        ),
        (stamps.decoy, config.placement or config.decoy_placement, config.n_decoys, "decoy"),
    )
    for make, policy, count, what in kinds:
        if policy != "random":
            placer.arrange(functools.partial(make, draft), policy, count, what)
    for line in lines:
        placer.partition(line)
    if config.base == "annulus":
        core = stamps.diamond(_core_radius(config)) * np.uint8(Role.HOLE)
        placer.anywhere(lambda: core, "the annulus's hole")
        loose_holes -= 1
    for make, policy, count, what in kinds:
        for index in range(count if policy == "random" else 0):
            placer.anywhere(functools.partial(make, draft), f"{what} {index + 1} of {count}")
    for index in range(loose_holes):
        placer.anywhere(lambda: stamps.hole(draft), f"hole {index + 1} of {loose_holes}")
    draft.place_start()
    draft.place_goal()


def _core_radius(config: Config) -> int:
    return max(2, min(config.size) // 4)


def _directions(config: Config) -> list[bool]:
    """Whether a partition may be vertical, horizontal or either: never along a flipped axis."""
    x_rule, y_rule = config.surface.rules
    return [True] * (y_rule != FLIP) + [False] * (x_rule != FLIP)


def _plan_partitions(draft: Draft) -> list[Partition]:
    config, rng = draft.config, draft.rng
    if not config.n_partitions:
        return []
    vertical, lines = rng.pick(_directions(config)), []
    for _ in range(config.n_partitions):
        gaps = rng.between(*config.partition_gaps)
        lines.append(
            Partition(vertical, gaps, min(gaps, rng.between(*config.partition_hidden_gaps)))
        )
    return lines


def _count_holes(config: Config, lines: list[Partition]) -> int:
    """All holes, the preset's included."""
    preset = {"annulus": 1, "x_holes": config.n_base_holes}.get(config.base, 0)
    if config.target_b1 is None:
        return preset + config.n_holes
    _, b1, b2 = formulas.betti(config.surface, preset + config.n_decoys, lines)
    if b1 > config.target_b1:
        raise Redraw(f"b1 was {b1} before any hole, above target_b1={config.target_b1}")
    # The first hole in a closed surface removes b2 and leaves b1 as it was.
    return preset + config.target_b1 - b1 + (b2 if b1 < config.target_b1 else 0)


def check_rooms(config: Config) -> None:
    """Refuse what cannot fit, however the draws fall."""
    directions = _directions(config)
    if config.n_partitions and not directions:
        raise ValueError("rp2 takes no partitions, since both its axes flip; use another base")
    least = [
        [Partition(vertical, config.partition_gaps[0], 0)] * config.n_partitions
        for vertical in directions or [True]
    ]
    if config.target_b1 is not None:
        preset = _count_holes(config.updated(target_b1=None, n_holes=0), [])
        b1 = min(formulas.betti(config.surface, preset + config.n_decoys, p)[1] for p in least)
        if b1 > config.target_b1:
            raise ValueError(
                f"target_b1={config.target_b1} is too low: the base, decoys and partitions alone"
                f" give b1 = {b1}; raise it, or remove some of them"
            )
    annulus = int(config.base == "annulus")
    holes = config.n_holes if config.target_b1 is None else config.target_b1 - b1
    holes += config.n_base_holes * (config.base == "x_holes")
    features = {
        "the annulus's hole": (annulus, 2 * _core_radius(config) + 1),
        "a chamber": (config.n_chambers, stamps.room_sides(config, decoy=False)[0]),
        "a decoy": (config.n_decoys, stamps.room_sides(config, decoy=True)[0]),
        "a hole": (holes, config.hole_size[0]),
    }
    for what, (count, side) in features.items():
        if count:
            require_side(config, side + 2, f"{what} of side {side}")
    width, height = config.size
    area = sum(count * (side + 1) ** 2 for count, side in features.values())
    if area + 2 * config.n_partitions * min(width, height) > width * height:
        raise ValueError(
            f"{config.n_chambers} chambers, {config.n_decoys} decoys, {holes + annulus} holes and"
            f" {config.n_partitions} partitions do not fit in {width}×{height}; use a larger size,"
            " or fewer or smaller features"
        )
    if config.n_chambers:
        require_side(config, config.door_corridor_len + 5, "a chamber and its door's corridor")
    if config.min_door_distance and config.doors_per_chamber > 1:
        raise ValueError(
            "min_door_distance spaces chambers of one door each; set it to 0, or set"
            " doors_per_chamber=1"
        )
    if config.min_door_distance > width + height or config.min_sep > max(width, height):
        raise ValueError(
            f"min_sep={config.min_sep} and min_door_distance={config.min_door_distance} do not fit"
            f" in {width}×{height}; lower them, or use a larger size"
        )


def require_side(config: Config, side: int, what: str) -> None:
    if min(config.size) < side:
        raise ValueError(
            f"{what} does not fit in {config.size[0]}×{config.size[1]}; use a size of at least"
            f" {side}"
        )


def _radii(config: Config) -> range:
    innermost, pitch = (config.chamber_side or 5) // 2, config.shell_spacing + 1
    return range(innermost, innermost + pitch * config.nested_depth + 1, pitch)


def nested(draft: Draft) -> None:
    """Square rings round one centre. Neighbouring rings have their doors on different sides."""
    radii, rng = _radii(draft.config), draft.rng
    outer = radii[-1]
    steps = abs(np.arange(-outer, outer + 1))
    by_radius = np.where(np.arange(outer + 1) < radii[0], Role.INTERIOR, Role.HALLWAY)
    by_radius[list(radii)] = Role.SHELL
    stamp = by_radius[np.maximum(steps[:, None], steps)]
    side = rng.below(4)
    for radius in radii:
        side = (side + rng.between(1, 3)) % 4
        (dx, dy), along = STRIDES[side], rng.between(1 - radius, radius - 1)
        stamp[outer + dy * radius + dx * along, outer + dx * radius + dy * along] = draft.door_role
    draft.paint(stamp, ((draft.width - len(stamp)) // 2, (draft.height - len(stamp)) // 2))
    draft.n_shells = len(radii) - 1
    draft.place_start()
    draft.place_goal()


def check_nested(config: Config) -> None:
    if config.base in PRESETS:
        raise ValueError(f"style 'nested' has no holes, so it cannot take base={config.base!r}")
    require_side(config, 2 * _radii(config)[-1] + 3, f"nested_depth={config.nested_depth}")


def top(draft: Draft) -> None:
    """A chamber in each corner: only the seams tell the six surfaces apart."""
    far = _TOP_INSET + _TOP_SIDE
    corners = [
        (x, y) for y in (_TOP_INSET, draft.height - far) for x in (_TOP_INSET, draft.width - far)
    ]
    for corner in corners:
        draft.paint(stamps.chamber(draft), corner)
    draft.place_start()
    x, y = draft.rng.pick(corners)
    draft.goal = x + 4, y + 1


def check_top(config: Config) -> None:
    require_side(config, 2 * (_TOP_INSET + _TOP_SIDE) + 1, "a chamber in each corner")

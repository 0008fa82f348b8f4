"""The worlds that topogym generates, read from its objects. No other module knows that package."""

import types
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np

from topojax.worlds.certificate import GenerationError, certify
from topojax.worlds.protocols import Gridworld, LayoutLike
from topojax.worlds.surface import Surface
from topojax.worlds.world import CLOWN_PAYMENT, ClownTroupe, Position, World

_FACTS = ("base_map", "style", "layout_seed", "n_holes", "n_chambers", "n_decoys", "n_partitions")


def import_world(world_id: str, seed: int, overrides: Mapping[str, object]) -> World:
    """The certified world of a `TopoGym/` id, for this seed and these generator fields."""
    layout, pinned = generate_layout(world_id, seed, overrides), _registration(world_id)[1]
    horizon = cast(int | None, pinned.get("max_steps"))
    return from_layout(layout, "scenario" in pinned, horizon)


def generate_layout(world_id: str, seed: int, overrides: Mapping[str, object]) -> LayoutLike:
    """topogym's own layout of that world."""
    import topogym
    from gymnasium.envs.registration import load_env_creator

    fields = dict(overrides)
    entry_point, pinned = _registration(world_id)
    if "scenario" in pinned:
        fields.pop("size", None)  # already checked to be the scenario's own
    if "topology" in pinned:
        fields.pop("base", None)  # which the id decides
    env = load_env_creator(entry_point)(**{**pinned, **fields, "seed": seed})
    try:
        env.reset(seed=0)
    except topogym.generation.GenerationError as error:
        problem = f"topogym cannot generate {world_id} with seed {seed}: {error}"
        raise GenerationError(problem) from error
    return cast(Gridworld, env).layout


def benchmark_roster() -> types.ModuleType:
    """topogym's own account of which of its worlds and seeds form its benchmark."""
    import topogym.benchmarks

    return topogym.benchmarks


def from_layout(layout: LayoutLike, scenario: bool, pinned_horizon: int | None = None) -> World:
    """The certified world of a topogym layout. We compute its certificate afresh."""
    surface = Surface(layout.base.info.name, layout.base.width, layout.base.height)

    def paint(values: Iterable[tuple[Position, int]]) -> np.ndarray:
        layer = np.zeros(surface.shape, np.int32)
        for (x, y), value in values:
            layer[y, x] = value
        return layer

    extras = layout.extras
    rooms = [f for f in layout.features if f.kind in ("chamber", "shell") and f.doors]
    chambers = [f for f in layout.features if f.kind == "chamber"]
    # Outside its scenarios topogym never shows a texture, even where a layout has some.
    textures = extras.get("textures", {}) if scenario else {}
    seasonal = extras.get("seasonal", {})
    waves = [(k, ring) for k, ring in enumerate(seasonal.get("grow_layers", ()), 1)]
    waves += [(-k, ring) for k, ring in enumerate(seasonal.get("melt_layers", ()), 1)]
    clown = extras.get("clown")
    world = World(
        surface=surface,
        cells=paint(layout.cell_types.items()),
        start=layout.start,
        goal=layout.goal,
        tries=paint((cell, d.tries) for cell, d in layout.doors.items() if d.kind == "bump"),
        shells=paint((cell, 1) for room in rooms for cell in room.cells),
        chambers=paint((cell, k) for k, room in enumerate(chambers, 1) for cell in room.interior),
        textures=paint((cell, sum(1 << s for s in set(slots))) for cell, slots in textures.items()),
        ice=paint((cell, wave) for wave, ring in waves for cell in ring),
        wormholes=tuple(sorted(extras.get("wormholes", {}).items())),
        clowns=ClownTroupe(
            clown["anchors"], clown["radius"], round(clown["budget"] / CLOWN_PAYMENT)
        )
        if clown and clown["anchors"]
        else None,
        scenario=scenario,
        boat=bool(extras.get("boat")),
        pinned_horizon=pinned_horizon,
        facts={name: getattr(layout.metadata, name) for name in _FACTS},
    )
    # Its planner takes wormholes otherwise than its step does, and published horizons depend on it.
    published = extras.get("optimal_actions") if world.wormholes else None
    return certify(world, published_actions=published)


_REGISTRATIONS: dict[str, tuple[str, dict[str, object]]] = {}


def remember_registrations() -> None:
    """Note topogym's own entry points. Call it before its ids are pointed anywhere else."""
    import gymnasium
    import topogym  # noqa: F401  (registers its ids)

    for name, spec in gymnasium.registry.items():
        if isinstance(spec.entry_point, str) and spec.entry_point.startswith("topogym."):
            _REGISTRATIONS[name] = spec.entry_point, dict(spec.kwargs)


def _registration(world_id: str) -> tuple[str, dict[str, object]]:
    if world_id not in _REGISTRATIONS:
        remember_registrations()
    if world_id not in _REGISTRATIONS:
        raise ValueError(f"the installed topogym has no {world_id!r}; TopoJAX needs topogym 0.8.0")
    return _REGISTRATIONS[world_id]

"""Surfaces and cells, read from worlds and from Gymnasium environments with TopoGym's interface."""

from typing import Any

from topojax.worlds.surface import Surface
from topojax.worlds.world import Position

SOURCES = ("visited", "observed")


def surface_of(base: Any) -> Surface:
    """The surface of a `Surface`, a `World`, or the `base` of a layout."""
    base = getattr(base, "surface", base)
    if isinstance(base, Surface):
        return base
    try:
        return Surface(base.info.name, base.width, base.height)
    except AttributeError:
        raise ValueError(
            "base must be a Surface, a World or a layout's base, such as "
            f"topojax.tda.Surface('torus', 20, 20), got {repr(base)[:80]}"
        ) from None


def core_of(env: Any) -> Any:
    """The gridworld inside a Gymnasium environment's wrappers."""
    core = getattr(env, "unwrapped", None)
    if not hasattr(type(core), "homology_stats"):
        raise ValueError(
            f"env must be one gridworld from topojax_gym_bridge.make, got {repr(env)[:80]}; "
            "for a lane of topojax.make, use VisitedComplex.from_state"
        )
    return core


def surface_in(env: Any) -> Surface:
    layout = core_of(env).layout
    if layout is None:
        raise ValueError("the environment has no world yet; call env.reset() first")
    return surface_of(layout.base)


def observed_cells(core: Any) -> set[Position]:
    """The cells that this episode has seen to be free."""
    return set(core._observed_free)

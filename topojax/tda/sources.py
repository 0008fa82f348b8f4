"""Surfaces and cells, read from worlds and from Gymnasium environments with TopoGym's interface."""

from typing import SupportsFloat, TypedDict, cast

from topojax.worlds.protocols import BaseLike, Gridworld
from topojax.worlds.surface import Surface

SOURCES = ("visited", "observed")
StepResult = tuple[object, SupportsFloat, bool, bool, dict[str, object]]


class ResetOptions(TypedDict, total=False):
    """The keywords of Gymnasium's `reset`."""

    seed: int | None
    options: dict[str, object] | None


def surface_of(base: object) -> Surface:
    """The surface of a `Surface`, a `World`, or the `base` of a layout."""
    base = getattr(base, "surface", base)
    if isinstance(base, Surface):
        return base
    try:
        described = cast(BaseLike, base)
        return Surface(described.info.name, described.width, described.height)
    except AttributeError:
        raise ValueError(
            "base must be a Surface, a World or a layout's base, such as "
            f"topojax.tda.Surface('torus', 20, 20), got {repr(base)[:80]}"
        ) from None


def core_of(env: object) -> Gridworld:
    """The gridworld inside a Gymnasium environment's wrappers."""
    core = getattr(env, "unwrapped", None)
    if not hasattr(type(core), "homology_stats"):
        raise ValueError(
            f"env must be one gridworld from topojax_gym_bridge.make, got {repr(env)[:80]}; "
            "for a lane of topojax.make, use VisitedComplex.from_state"
        )
    return cast(Gridworld, core)


def surface_in(env: object) -> Surface:
    layout = core_of(env).layout
    if layout is None:
        raise ValueError("the environment has no world yet; call env.reset() first")
    return surface_of(layout.base)

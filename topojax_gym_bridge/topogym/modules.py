"""The `__getattr__` functions of TopoGym's modules.

A name that is left out raises `ImportError`, since `from ... import` would drop the advice of an
`AttributeError`.
"""

import pkgutil
import sys
from collections.abc import Callable
from typing import NoReturn

import lazy_loader

_LEFT_OUT = {
    "use the functions beside it, such as edge_curvature": "RicciUtility",
    "worlds are kept in TOPOJAX_CACHE": "cached_layout clear",
    "read layout.metadata.connectivity": "connectivity_block door_separation",
    "use render_mode='human'": "Window",
    "import it from topogym, or draw with topojax.register_family": """
        HOLE_SHAPES_2D ModeError ROOM_SHAPES blob_offsets braid_maze build_corridor build_nested
        build_spiral chamber_offsets corridor_offsets diagonal_pinches disc_offsets
        disc_offsets_radius door_candidates filled_circle filled_square filled_star filled_triangle
        map_offsets margin_ring maze_walls_2d plus_offsets rect_offsets ring_from_filled
        room_offsets spiral_side walkable_cells zigzag_walls_2d""",
    "use env.render() or topojax.render.draw": """
        AGENT_COLOR BASE BUILDERS CODE_TILES CYCLE_COLOR DEFAULT_THEME HEAT_COLOR IDENT_X_COLOR
        IDENT_Y_COLOR REVEAL_BUMP_DOOR REVEAL_DECOY RIM_COLOR THEMES area_resize check_theme
        draw_agent layout_to_svg layout_to_svg_2d tile tint""",
}


def __getattr__(name: str) -> NoReturn:
    for advice, names in _LEFT_OUT.items():
        if name in names.split():
            raise ImportError(f"TopoGym's {name} is left out of the bridge; {advice}")
    raise AttributeError(f"this module has no attribute {name!r}")


def submodules(package: str) -> Callable[[str], object]:
    names = [module.name for module in pkgutil.iter_modules(sys.modules[package].__path__)]
    return lazy_loader.attach(package, names)[0]


def whole_module(reason: str) -> Callable[[str], NoReturn]:
    def refuse(name: str) -> NoReturn:
        if name.startswith("_") and name != "__path__":  # which an import of a submodule reads
            raise AttributeError(name)
        raise ImportError(f"{reason}, or import it from topogym")

    return refuse

"""Pictures, text and GIFs of worlds and of what happens in them."""

from topojax.render.picture import draw
from topojax.render.topology import overlay_h1, persistence_diagram, visit_heatmap

__all__ = ["draw", "overlay_h1", "persistence_diagram", "visit_heatmap"]

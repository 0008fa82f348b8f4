"""Gridworlds of certified topology, stepped by the thousand under jit and vmap."""

"""Exploration statistics with TopoGym's keys, for the bridge and for lanes."""

import lazy_loader

# One recorder imports Gymnasium and the other JAX, so each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Gridworlds of certified topology, stepped by the thousand under jit and vmap."""

import lazy_loader

from topojax.version import __version__ as __version__

# Names load on first use: the processes that generate worlds never need JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""The benchmark: splits of worlds, the calls that play them, and reports."""

import lazy_loader

# Names load on first use, from `__init__.pyi`: splits and reports need no JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

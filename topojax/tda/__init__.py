"""The topology of what an agent has visited, on the device and on the host."""

import lazy_loader

# Names load on first use: some import JAX or Gymnasium, and the others need neither.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

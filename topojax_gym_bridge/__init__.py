"""TopoJAX behind Gymnasium's interfaces, and under TopoGym's names.

Importing it registers every `TopoJAX/` id.
"""

import lazy_loader

from topojax.version import __version__ as __version__
from topojax_gym_bridge import device as _device  # noqa: F401  (watches for forks from now on)
from topojax_gym_bridge.registration import register_own_ids as _register_own_ids

# Registering ids needs no JAX, so everything else loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_register_own_ids()

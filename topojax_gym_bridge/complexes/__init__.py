"""TopoGym's `complexes`, over TopoJAX."""

import pkgutil

import lazy_loader

from topojax_gym_bridge.topogym.complexes import *
from topojax_gym_bridge.topogym.posets import *

__getattr__ = lazy_loader.attach(__name__, [m.name for m in pkgutil.iter_modules(__path__)])[0]

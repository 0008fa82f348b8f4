"""TopoGym's `tda`, over TopoJAX."""

import pkgutil

import lazy_loader

from topojax.tda import *
from topojax_gym_bridge.topogym.chains import *

__getattr__ = lazy_loader.attach(__name__, [m.name for m in pkgutil.iter_modules(__path__)])[0]

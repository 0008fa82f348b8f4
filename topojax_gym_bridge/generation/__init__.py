"""TopoGym's `generation`, over TopoJAX."""

import pkgutil

import lazy_loader

from topojax_gym_bridge.topogym.config import *
from topojax_gym_bridge.topogym.constants import *
from topojax_gym_bridge.topogym.features import *
from topojax_gym_bridge.topogym.generation import *
from topojax_gym_bridge.topogym.graphs import *
from topojax_gym_bridge.topogym.layout import *

__getattr__ = lazy_loader.attach(__name__, [m.name for m in pkgutil.iter_modules(__path__)])[0]

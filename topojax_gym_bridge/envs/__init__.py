"""TopoGym's `envs`, over TopoJAX."""

import pkgutil

import lazy_loader

from topojax_gym_bridge.topogym.envs import *
from topojax_gym_bridge.topogym.generation import *

__getattr__ = lazy_loader.attach(__name__, [m.name for m in pkgutil.iter_modules(__path__)])[0]

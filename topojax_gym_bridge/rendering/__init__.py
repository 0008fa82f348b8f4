"""TopoGym's `rendering`, over TopoJAX."""

from topojax_gym_bridge.topogym.modules import submodules
from topojax_gym_bridge.topogym.rendering import *

__getattr__ = submodules(__name__)

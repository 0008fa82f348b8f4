"""TopoGym's `generation`, over TopoJAX."""

from topojax_gym_bridge.topogym.config import *
from topojax_gym_bridge.topogym.constants import *
from topojax_gym_bridge.topogym.features import *
from topojax_gym_bridge.topogym.generation import *
from topojax_gym_bridge.topogym.graphs import *
from topojax_gym_bridge.topogym.layout import *
from topojax_gym_bridge.topogym.modules import submodules

__getattr__ = submodules(__name__)

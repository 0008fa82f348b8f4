"""TopoGym's `registry`, over TopoJAX."""

from topojax_gym_bridge.topogym.config import *
from topojax_gym_bridge.topogym.registry import *

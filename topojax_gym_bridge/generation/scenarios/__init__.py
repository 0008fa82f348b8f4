from topojax_gym_bridge.generation import *
from topojax_gym_bridge.topogym.modules import submodules

__getattr__ = submodules(__name__)

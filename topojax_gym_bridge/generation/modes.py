from topojax_gym_bridge.generation import *
from topojax_gym_bridge.topogym.modules import __getattr__

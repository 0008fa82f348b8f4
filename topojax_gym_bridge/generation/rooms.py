from topojax_gym_bridge.generation import *
from topojax_gym_bridge.topogym.left_out import __getattr__

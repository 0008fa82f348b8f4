from topojax_gym_bridge.rendering import *
from topojax_gym_bridge.topogym.modules import __getattr__

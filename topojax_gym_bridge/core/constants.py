from topojax_gym_bridge.topogym.constants import *

from topojax_gym_bridge.topogym.metadata import *

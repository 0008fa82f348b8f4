from topojax_gym_bridge.core import *

from topojax_gym_bridge.tda import *

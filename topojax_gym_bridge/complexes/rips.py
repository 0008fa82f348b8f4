from topojax_gym_bridge.complexes import *

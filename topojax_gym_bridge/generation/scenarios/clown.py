from topojax_gym_bridge.generation import *

from topojax_gym_bridge.envs import *

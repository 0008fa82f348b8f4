"""TopoGym's `spec`, over TopoJAX."""

from topojax_gym_bridge.topogym.spec import *

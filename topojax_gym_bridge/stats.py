"""TopoGym's `stats`, over TopoJAX."""

from topojax.stats import *

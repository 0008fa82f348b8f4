from topojax_gym_bridge.topogym.modules import whole_module

__getattr__ = whole_module("TopoGym's baselines are left out; see topojax.agents")

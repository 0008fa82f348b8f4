from topojax_gym_bridge.topogym.modules import whole_module

__getattr__ = whole_module("TopoGym's images and language are left out; use obs_mode='rgb'")

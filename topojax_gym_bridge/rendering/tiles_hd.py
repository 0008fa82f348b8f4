from topojax_gym_bridge.topogym.modules import whole_module

__getattr__ = whole_module("the theme 'hd' is left out; use env.render()")

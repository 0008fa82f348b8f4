"""`LoopBonus`, inside this package so that its stub can export it."""

from topojax.wrappers.loop_bonus import LoopBonus as LoopBonus

"""TopoGym's image-and-language layer: pictures, text, instructions, words and waypoints."""

from topojax_gym_bridge.canonical.hindsight import describe_goal
from topojax_gym_bridge.canonical.manifest import manifest
from topojax_gym_bridge.canonical.spec import CANONICAL_SPEC_VERSION, WORDS
from topojax_gym_bridge.canonical.wrapper import wrap

__all__ = ["CANONICAL_SPEC_VERSION", "WORDS", "describe_goal", "manifest", "wrap"]

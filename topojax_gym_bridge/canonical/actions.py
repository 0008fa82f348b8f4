"""The layer's actions: their spaces, and the checks of what an agent gives."""

import math

import numpy as np
from gymnasium import spaces

from topojax import checks
from topojax.core.specs import ArraySpec
from topojax.env.environment import Env
from topojax_gym_bridge.arguments import checked_actions
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.spec import WORDS
from topojax_gym_bridge.spaces import space_of

STOP = WORDS.index("stop")
_NATIVE_WORDS = {
    "egocentric": ("turn_left", "turn_right", "forward"),
    "fourway": ("up", "down", "left", "right"),
}
_WORD = ArraySpec((), np.int32, 0, STOP)
_WAYPOINT = ArraySpec((4,), np.float64, -math.inf, math.inf)  # it is clipped later


def action_space(layer: LayerOptions, rules: Env) -> spaces.Space:
    if layer.actions != "waypoint":
        return space_of(_WORD if layer.actions == "words" else rules.action_spec)
    bound = np.array([rules.view_radius] * 3 + [math.pi], np.float32)
    return spaces.Box(-bound, bound)


def checked(actions: object, layer: LayerOptions, rules: Env, lanes: int | None) -> np.ndarray:
    """One action, or one for each of `lanes`, in numbers."""
    if layer.actions == "waypoint":
        return checked_actions(actions, _WAYPOINT, lanes)
    if layer.actions == "native":
        return checked_actions(actions, rules.action_spec, lanes)
    if isinstance(actions, np.ndarray) and actions.dtype.kind in "OU":
        actions = actions.tolist()
    if isinstance(actions, list | tuple):
        return checked_actions(list(map(_numbered, actions)), _WORD, lanes)
    return checked_actions(_numbered(actions), _WORD, lanes)


def word_of(action: int, level: str, motion: str) -> str:
    """How `info["canonical"]["words"]` names an action that is no waypoint."""
    return (WORDS if level == "words" else _NATIVE_WORDS[motion])[action]


def _numbered(word: object) -> object:
    return WORDS.index(checks.choice("word", word, WORDS)) if isinstance(word, str) else word

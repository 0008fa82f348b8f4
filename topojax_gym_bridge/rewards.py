"""A step's reward in float64, from the integers that the transition reports."""

from typing import Any

from topojax.env.clowns import REMAINDER
from topojax.worlds.world import CLOWN_PAYMENT
from topojax_gym_bridge.kernel import AT_GOAL, FATAL, LURED, PAID, STEPS

LURE = 0.01


def reward_of(report: Any, mode: str, discovered: Any, horizon: Any) -> Any:
    """The reward of one lane or of all; the order of the operations makes it TopoGym's exactly."""
    if mode == "none":
        reward = 0.0 * report[AT_GOAL]
    elif mode == "coverage":
        reward = 1.0 * discovered
    elif mode == "goal":
        reward = report[AT_GOAL] * (1.0 - 0.9 * (report[STEPS] / horizon))
    else:
        reward = LURE * report[LURED] + report[AT_GOAL]
    payment = CLOWN_PAYMENT * (report[PAID] == 1) + REMAINDER * (report[PAID] == 2)
    return (reward + payment) * (1 - report[FATAL]) + 0.0  # never -0.0

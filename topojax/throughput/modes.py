"""An environment for each way in which a step's code can differ."""

import functools
import importlib.resources
from collections.abc import Callable
from typing import NamedTuple

from topojax import levels
from topojax.agents.config import PPOConfig
from topojax.agents.searcher.recipe import SearcherRecipe
from topojax.bank import Bank, load_bank
from topojax.core.environment import Environment
from topojax.core.types import PyTree
from topojax.env.params import Params
from topojax.registry import make, make_over
from topojax.wrappers import CountBonus, FrameStack, LoopBonus

DEFAULT_ID = "TopoJAX/Decoys4-50-v0"
# The worlds of `samples.bank`, each of seed 0. They come with the package, so need no GUDHI.
SAMPLES: dict[str, tuple[str, dict[str, object]]] = {
    "plain": (DEFAULT_ID, {}),
    "seams": ("TopoJAX/TopRP2-50-v0", {}),
    "bump doors": (DEFAULT_ID, {"door_kind": "bump"}),
    "seasons": ("TopoJAX/EnvironmentalIceShip-v0", {}),
    "wormholes": ("TopoJAX/SpaceWarp-v0", {}),
    "hazards": ("TopoJAX/DontFall-v0", {}),
    "clowns": ("TopoJAX/ClownChase-v0", {}),
}
Made = tuple[Environment, Params]


@functools.cache
def _samples() -> Bank:
    return load_bank(str(importlib.resources.files("topojax.throughput") / "samples.bank"))


def sample_world(*names: str) -> Bank:
    """A bank of those of `SAMPLES`."""
    return _samples().select(map(list(SAMPLES).index, names))


def _mode(
    *names: str, wrap: Callable[[Environment], Environment] = lambda env: env, **options: PyTree
) -> Callable[[], Made]:
    def made() -> Made:
        source = sample_world(*names) if names else levels.sampler("chambers", base="all")
        env, params = make(source, **options)
        return wrap(env), params

    return made


MODES: dict[str, Callable[[], Made]] = {
    "plain": _mode("plain"),
    "four-way, with slips": _mode("plain", "seams", actions="fourway", p_slip=0.2),
    "bump doors": _mode("bump doors", start="random"),
    "all mechanics, dict": _mode(*SAMPLES, obs_mode="dict", reward_mode="deceptive"),
    "global": _mode("seams", "bump doors", obs_mode="global", reward_mode="coverage"),
    "rgb": _mode("plain", obs_mode="rgb"),
    "Betti numbers": _mode("plain", "seams", track_betti=True),
    "lifetime Betti numbers, wormholes": _mode("wormholes", track="lifetime", track_betti=True),
    "LoopBonus": _mode("plain", "seams", wrap=LoopBonus),
    "CountBonus, FrameStack": _mode("plain", wrap=lambda env: FrameStack(CountBonus(env, 1), 2)),
    "levels": _mode(),
}


def _searcher() -> tuple[Environment, object]:
    env, params = MODES["levels"]()
    return SearcherRecipe().prepare(env, PPOConfig()).env, params


class Case(NamedTuple):
    """A mode as `topojax bench --check` plays it."""

    make: Callable[[], tuple[Environment, object]]
    lanes: tuple[int, int] = (4096, 65536)  # on a CPU, and on an accelerator
    steps: int = 256
    tolerance: float = 1e-5  # of real numbers: a device may round a quotient or a root differently


def _companion(name: str, **options: object) -> Callable[[], tuple[Environment, object]]:
    return lambda: make_over(f"TopoJAX/{name}-v0", None, options)


CASES = {name: Case(made) for name, made in MODES.items()} | {
    "the searcher's map and planner": Case(_searcher, (128, 4096)),
    **{name: Case(_companion(name)) for name in ("MultiArea", "Retina", "Curriculum")},
    "PointMass": Case(_companion("PointMass"), tolerance=1e-3),
    "Macaw": Case(_companion("Macaw"), (64, 4096), steps=32, tolerance=1e-3),
    # Contacts magnify any difference in rounding, so it takes few steps.
    "RobotCube": Case(_companion("RobotCube", observation="state"), (16, 1024), 8, 1e-2),
}

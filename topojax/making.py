"""`make`: one entry point for the gridworlds and the companion environments."""

import difflib
import os
from typing import Any

from topojax import checks
from topojax.env.factory import OPTION_NAMES, Options, make_gridworld
from topojax.tasks import TASK_IDS, make_task


def make(
    id_or_spec_or_bank: Any,
    *,
    seed: int = 0,
    actions: str = "egocentric",
    obs_mode: str | None = None,
    view_radius: int = 3,
    reward_mode: str = "sparse",
    goal: bool = True,
    p_slip: float = 0.0,
    max_steps: int | None = None,
    season: str | None = None,
    autoreset: bool = True,
    next_world: str | None = None,
    track: str = "none",
    track_betti: bool = False,
    **config: Any,
) -> tuple[Any, Any]:
    """An environment and its params, from an id, a spec, a World, a map file or a bank.

    Args:
        seed: which world of an id or a spec.
        actions: "egocentric" (the default) or "fourway".
        obs_mode: "local", "vector", "dict" or "global"; by default "local" when egocentric and
            "vector" when four-way.
        view_radius: the view is 2r + 1 cells square; 3 by default.
        reward_mode: "sparse" (the default), "none", "coverage", "deceptive" or "goal".
        goal: False makes the goal read as floor.
        p_slip: the chance that a random action replaces the agent's.
        max_steps: overrides each world's horizon.
        season: "summer" or "winter"; by default each episode draws one.
        autoreset: False leaves an ended lane as it is.
        next_world: "sample" or "same", at an auto-reset. By default "same" for one world or
            lifetime tracking, else "sample".
        track: "none" (the default), "episode" or "lifetime": which visits to keep.
        track_betti: keep the Betti numbers of those visits in `info["visited_betti"]`.

    Other keywords are generator fields, as in `build_bank`. A companion environment takes its own
    options instead.
    """
    options = {name: value for name, value in locals().items() if name in OPTION_NAMES}
    if isinstance(id_or_spec_or_bank, str) and id_or_spec_or_bank in TASK_IDS:
        if seed != 0:
            raise ValueError(f"{id_or_spec_or_bank} has no layout seed; its keys give the chance")
        changed = {
            name: value for name, value in options.items() if value != getattr(Options, name)
        }
        return make_task(id_or_spec_or_bank, **changed, **config)
    if isinstance(id_or_spec_or_bank, str) and not os.path.exists(id_or_spec_or_bank):
        suggest_task(id_or_spec_or_bank)
    return make_gridworld(id_or_spec_or_bank, seed, **options, **config)


def suggest_task(given: str) -> None:
    """Raise if `given` is nearly a companion's id. The gridworlds know only their own."""

    def bare(name: str) -> str:
        return name.rpartition("/")[2].removesuffix("-v0").lower()

    if difflib.get_close_matches(bare(given), map(bare, TASK_IDS), cutoff=0.8):
        raise ValueError(checks.unknown("id", given, TASK_IDS))

"""The row of one episode, and the metrics of a run."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from topojax.worlds.routes import Planner
from topojax.worlds.world import World

MILESTONES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)  # shares of the free cells


@dataclasses.dataclass(frozen=True)
class Metrics:
    """What `StatsRecorder.metrics` returns. Steps count from the start of the recording."""

    episodes: int
    success_rate: float
    interactions_to_first_success: int | None
    unique_states: int
    state_coverage: float
    visitation_entropy: float  # bits
    visitation_entropy_normalized: float  # over log2 of the free cells
    mean_regret: float | None
    planning_efficiency: float | None  # the mean of optimum / steps, without the first success
    steps_to_coverage: dict[float, int]
    steps_to_h0_holes: dict[int, int]
    steps_to_h1_holes: dict[int, int]
    mean_episode_coverage: float
    curvature_coverage_below_zero: float | None

    @property
    def sample_efficiency(self) -> int | None:
        """Another name for `interactions_to_first_success`."""
        return self.interactions_to_first_success

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"sample_efficiency": self.sample_efficiency}


def entropy(counts: Iterable[int]) -> float:
    """The entropy in bits of positive counts."""
    values = np.fromiter(counts, float)
    return float((values * np.log2(values.sum() / values)).sum() / max(values.sum(), 1))


@functools.lru_cache(maxsize=1024)
def optimal_steps(world: World, actions: str, goal: bool) -> int | None:
    """The fewest actions from the world's start to its goal, without the bumps at doors."""
    if not goal or world.goal is None or world.certificate is None:
        return None
    if actions == "egocentric":
        return world.certificate["optimal_actions"]
    planner = Planner(world, actions)
    steps = planner.to_cell(world.goal, bumps=False)[0][planner.pose(world.start)]
    return int(steps) if np.isfinite(steps) else None


def episode_row(
    episode: int,
    info: Mapping[str, Any],
    visit_counts: list[int],
    chamber_entry_steps: Mapping[int, int],
    milestones: Mapping[float, int],
    success: int | None,
    optimal: int | None,
) -> dict[str, Any]:
    """`info` is the episode's last, and `success` the step at which it first reached the goal."""
    return {
        "episode": episode,
        "length": info["steps"],
        "return": info["episode_return"],
        "coverage": info["coverage"],
        "lifetime_coverage": info["lifetime_coverage"],
        "chambers_entered": len(chamber_entry_steps),
        "chamber_entry_steps": dict(chamber_entry_steps),
        "doors_opened": info["doors_opened"],
        "h0_merges": info["h0_merges"],
        "goal_reached": success is not None,
        "teleport_start": info["teleport_start"],
        "unique_states": len(visit_counts),
        "steps_to_success": success,
        "optimal_steps": optimal,
        "regret": None if success is None or optimal is None else success - optimal,
        "coverage_milestones": dict(milestones),
        "visitation_entropy": entropy(visit_counts),
    }

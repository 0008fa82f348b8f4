"""The row of one episode, and the metrics of a run."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import TypedDict

import numpy as np

from topojax.worlds.routes import Planner
from topojax.worlds.world import World

MILESTONES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)  # shares of the free cells


class EpisodeInfo(TypedDict):
    """What a row takes from the last `info` of its episode."""

    steps: int
    episode_return: float
    coverage: float
    lifetime_coverage: float
    doors_opened: int
    h0_merges: int
    teleport_start: bool


EpisodeRow = TypedDict(  # in this form because `return` is a keyword
    "EpisodeRow",
    {
        "episode": int,
        "length": int,
        "return": float,
        "coverage": float,
        "lifetime_coverage": float,
        "chambers_entered": int,
        "chamber_entry_steps": dict[int, int],
        "doors_opened": int,
        "h0_merges": int,
        "goal_reached": bool,
        "teleport_start": bool,
        "unique_states": int,
        "steps_to_success": int | None,
        "optimal_steps": int | None,
        "regret": int | None,
        "coverage_milestones": dict[float, int],
        "visitation_entropy": float,
    },
)


@dataclasses.dataclass(frozen=True)
class Metrics:
    """What `StatsRecorder.metrics` returns. Steps count from the start of the recording.

    Attributes:
        episodes: how many were begun.
        success_rate: the share of them that reached the goal.
        interactions_to_first_success: the step at which the goal was first reached, or None.
        unique_states: the cells stood on in any episode in the present world.
        state_coverage: those cells as a share of the free ones.
        visitation_entropy: the entropy of the visits to them, in bits.
        visitation_entropy_normalized: that entropy over log2 of the number of free cells.
        mean_regret: the mean of a success's steps less the optimum; None without a success.
        planning_efficiency: the mean of optimum / steps over the successes after the first; None
            without a second one.
        steps_to_coverage: the step at which the lifetime coverage reached each of 0.5, 0.6, 0.7,
            0.8, 0.9, 0.95, 0.99 and 1.
        steps_to_h0_holes: with `track_holes`, the step at which the observed cells first had each
            number of components.
        steps_to_h1_holes: likewise, for loops.
        mean_episode_coverage: the mean share of the free cells that one episode stood on.
        curvature_coverage_below_zero: with `track_curvature`, the visited share of the cells whose
            Ollivier-Ricci curvature is negative.
    """

    episodes: int
    success_rate: float
    interactions_to_first_success: int | None
    unique_states: int
    state_coverage: float
    visitation_entropy: float
    visitation_entropy_normalized: float
    mean_regret: float | None
    planning_efficiency: float | None
    steps_to_coverage: dict[float, int]
    steps_to_h0_holes: dict[int, int]
    steps_to_h1_holes: dict[int, int]
    mean_episode_coverage: float
    curvature_coverage_below_zero: float | None

    @property
    def sample_efficiency(self) -> int | None:
        """Another name for `interactions_to_first_success`."""
        return self.interactions_to_first_success

    def to_dict(self) -> dict[str, object]:
        """Gather the metrics.

        Returns:
            A dict of every field, and of `sample_efficiency`.
        """
        return dataclasses.asdict(self) | {"sample_efficiency": self.sample_efficiency}


@dataclasses.dataclass
class Milestones:
    """The steps at which each of `MILESTONES`, and the goal, were first reached."""

    coverage: dict[float, int] = dataclasses.field(default_factory=dict)
    success: int | None = None

    def mark(self, step: int, coverage: float, at_goal: bool) -> None:
        reached = self.coverage
        while len(reached) < len(MILESTONES) and coverage >= MILESTONES[len(reached)]:
            reached[MILESTONES[len(reached)]] = step
        if at_goal and self.success is None:
            self.success = step


def entropy(counts: Iterable[int]) -> float:
    """The entropy in bits of positive counts."""
    values = np.fromiter(counts, float)
    return float((values * np.log2(values.sum() / values)).sum() / max(values.sum(), 1))


@functools.lru_cache(maxsize=1024)
def optimal_steps(world: World, actions: str, goal: bool) -> int | None:
    """The fewest actions from the world's start to its goal, without the bumps at doors."""
    if not goal or world.goal is None or world.certificate is None:
        return None
    if actions != "fourway":  # words and waypoints are made of egocentric actions too
        return world.certificate["optimal_actions"]
    planner = Planner(world, actions)
    steps = planner.to_cell(world.goal, bumps=False)[0][planner.pose(world.start)]
    return int(steps) if np.isfinite(steps) else None


def episode_row(
    episode: int,
    info: EpisodeInfo,
    visit_counts: list[int],
    chamber_entry_steps: Mapping[int, int],
    milestones: Milestones,
    optimal: int | None,
) -> EpisodeRow:
    """`info` is the episode's last."""
    success = milestones.success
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
        "coverage_milestones": dict(milestones.coverage),
        "visitation_entropy": entropy(visit_counts),
    }

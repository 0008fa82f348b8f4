"""The goal-reaching report: several policies on the same starts and goals."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from topojax.core.inputs import read_floats
from topojax.tasks.goals.task import GoalTask
from topojax.tasks.goals.trajectories import Policy, follow
from topojax.tasks.table import Table
from topojax.tasks.task import ParamsT, StateT


class PolicyResult(NamedTuple):
    """How one policy did over all lanes.

    Attributes:
        policy: its name.
        success_rate: the share of lanes that succeed at the last step.
        interval: the 95% Wilson interval of that share.
        reached: the share that succeed at any step.
        progress: the median of 1 − final distance / first distance.
        spl: the mean of success × first distance / max(first distance, path length).
    """

    policy: str
    success_rate: float
    interval: tuple[float, float]
    reached: float
    progress: float
    spl: float


@dataclasses.dataclass(frozen=True)
class GoalReaching:
    """The result of `goal_reaching`. Printing it gives the summary as a table.

    Attributes:
        paths: `(B, steps + 1, state_dim)` coordinates, by policy name.
        actions: `(B, steps, action_dim)`, by policy name.
        distances: `(B, steps + 1)` distances to the goal, by policy name.
        summary: `success_rate`, `interval`, `reached`, `progress` and `spl`, by policy name.
    """

    paths: dict[str, np.ndarray]
    actions: dict[str, np.ndarray]
    distances: dict[str, np.ndarray]
    summary: dict[str, PolicyResult]

    def __str__(self) -> str:
        return str(Table(self.summary.values()))


def goal_reaching(
    env: GoalTask[StateT, ParamsT],
    params: ParamsT,
    policies: Mapping[str, Policy],
    start: npt.ArrayLike | StateT,
    goal: npt.ArrayLike,
    steps: int,
) -> GoalReaching:
    """Run several policies from the same starts, and score them against the same goals.

    Args:
        env: a PointMass, Macaw or RobotCube environment.
        params: its params.
        policies: functions by name, each as `run_policy` takes it.
        start: the state of B lanes. PointMass and Macaw also take `(B, 2)` positions.
        goal: each lane's goal: `(B, 2)`, or `(B, 3)` for RobotCube.
        steps: how many actions each policy takes.

    Returns:
        Each policy's paths, actions, distances and summary.
    """
    if not isinstance(policies, Mapping) or not policies:
        raise ValueError(f"policies must be a dict from names to functions, got {policies!r}")
    env._check_params(params)
    goals = read_floats("goal", goal, (None, env._goal_dim))
    lanes = env._read_lanes(start, goals, params)
    if not len(goals):
        raise ValueError("start must hold at least one position")
    report = GoalReaching({}, {}, {}, {})
    for name, policy in policies.items():
        path, actions = follow(env, params, policy, lanes, steps)
        report.paths[name], report.actions[name] = np.array(path), np.array(actions)
        report.distances[name] = distances = np.array(env.distance(path, goals))
        points, within = np.array(env._scored_point(path)), np.array(env.success(path, goals))
        report.summary[name] = _summarise(name, points, distances, within)
    return report


def _summarise(
    name: str, path: np.ndarray, distances: np.ndarray, within: np.ndarray
) -> PolicyResult:
    from scipy.stats import binomtest

    success = within[:, -1]
    interval = binomtest(int(success.sum()), len(success)).proportion_ci(method="wilson")
    first, last = distances[:, 0].astype(float), distances[:, -1].astype(float)
    longest = np.maximum(first, np.linalg.norm(np.diff(path, axis=1), axis=-1).sum(axis=1))
    efficiency = np.divide(first, longest, out=np.ones_like(first), where=longest > 0)
    # A lane that starts on its goal has no progress to make.
    away = first > 0
    return PolicyResult(
        policy=name,
        success_rate=float(success.mean()),
        interval=(float(interval.low), float(interval.high)),
        reached=float(within.any(axis=1).mean()),
        progress=float(np.median(1 - last[away] / first[away])) if away.any() else float("nan"),
        spl=float((success * efficiency).mean()),
    )

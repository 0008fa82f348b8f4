"""A Gymnasium wrapper that keeps a row for each episode and, on request, for each step."""

import bisect
import json
import logging
import math
import numbers
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import SupportsFloat, TypedDict, Unpack, cast

import gymnasium

from topojax import checks
from topojax.io import files
from topojax.stats.rows import (
    EpisodeInfo,
    EpisodeRow,
    Metrics,
    Milestones,
    entropy,
    episode_row,
    optimal_steps,
)
from topojax.tda.sources import ResetOptions, StepResult, core_of
from topojax.version import __version__
from topojax.worlds.config import with_slip
from topojax.worlds.world import Position

FORMAT_VERSION = 1
_logger = logging.getLogger("topojax_gym_bridge")
_LINE = (
    "episode=%(episode)d length=%(length)d return=%(return).4f coverage=%(coverage).3f "
    "lifetime=%(lifetime_coverage).3f chambers=%(chambers_entered)d goal=%(goal_reached)s "
    "regret=%(regret)s"
)


class StepRow(TypedDict):
    """One step, as `record_steps` keeps it."""

    episode: int
    global_step: int
    step: int
    reward: SupportsFloat
    coverage: float
    lifetime_coverage: float
    chambers_entered: int


class _Info(EpisodeInfo):
    goal_reached: bool
    chambers_entered: int


class StatsRecorder(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """A Gymnasium wrapper that keeps exploration statistics, under TopoGym's names.

    An episode gets its row when it ends, or when a reset cuts it short. The row is also logged at
    level `INFO` to the logger "topojax_gym_bridge". Reading a recorder never changes it.

    Args:
        env: one gridworld from `topojax_gym_bridge.make`, wrapped or not.
        record_steps: keep a row for every step too.
        track_holes: fill the metrics `steps_to_h0_holes` and `steps_to_h1_holes`.
        track_curvature: fill the metric `curvature_coverage_below_zero`.

    Attributes:
        episodes (list): a dict for each finished episode.
        steps (list): a dict for each step, with `record_steps`.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        record_steps: bool = False,
        track_holes: bool = False,
        track_curvature: bool = False,
    ) -> None:
        self._core = core_of(env)
        self.record_steps = checks.flag("record_steps", record_steps)
        self.track_holes = checks.flag("track_holes", track_holes)
        self.track_curvature = checks.flag("track_curvature", track_curvature)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            record_steps=record_steps,
            track_holes=track_holes,
            track_curvature=track_curvature,
        )
        super().__init__(env)
        self.episodes: list[EpisodeRow] = []
        self.steps: list[StepRow] = []
        self._of_run, self._of_episode = Milestones(), Milestones()
        self.lifetime_milestones = self._of_run.coverage
        self.hole_steps: dict[int, dict[int, int]] = {0: {}, 1: {}}
        self._episode, self._global_step = -1, 0
        # Of the running episode; `_info` is None between episodes.
        self._info: _Info | None = None
        self._in_view: set[tuple[Position, int]] = set()

    def reset(self, **kwargs: Unpack[ResetOptions]) -> tuple[object, dict[str, object]]:
        """Reset the environment.

        Args:
            **kwargs: `seed` and `options`, as Gymnasium's `reset` takes them.

        Returns:
            The environment's observation and info, unchanged.
        """
        cut_short = self._running()
        obs, info = self.env.reset(**kwargs)  # a refused reset records nothing
        self._keep(cut_short)
        self._episode += 1
        self._info = cast(_Info, dict(info))
        self._of_episode, self._in_view = Milestones(), set()
        return obs, info

    def step(self, action: object) -> StepResult:
        """Take one step, and record it.

        Args:
            action: one of the environment's actions.

        Returns:
            The environment's observation, reward, terminated, truncated and info, unchanged.
        """
        result = _, reward, terminated, truncated, given = self.env.step(action)
        info = cast(_Info, dict(given))
        self._global_step += 1
        self._of_episode.mark(info["steps"], info["coverage"], info["goal_reached"])
        self._of_run.mark(self._global_step, info["lifetime_coverage"], info["goal_reached"])
        if self.track_holes:
            self._count_holes(info)
        if self.record_steps:
            row = StepRow(
                episode=self._episode,
                global_step=self._global_step,
                step=info["steps"],
                reward=reward,
                coverage=info["coverage"],
                lifetime_coverage=info["lifetime_coverage"],
                chambers_entered=info["chambers_entered"],
            )
            self.steps.append(row)
        if self._info is not None:
            self._info = info
        if terminated or truncated:
            self._keep(self._running())
            self._info = None
        return result

    def coverage_at(self, global_step: int) -> float:
        """Look up the coverage at an earlier time. It needs `record_steps`.

        Args:
            global_step: a number of steps since the recording began.

        Returns:
            The share of the free cells that had been stood on by then, in any episode.
        """
        if not self.record_steps:
            raise RuntimeError("there are no step rows; make the recorder with record_steps=True")
        global_step = checks.integer("global_step", global_step)
        rows = bisect.bisect_right(self.steps, global_step, key=lambda row: row["global_step"])
        return self.steps[rows - 1]["lifetime_coverage"] if rows else 0.0

    def curvature_coverage(self, threshold: float) -> float:
        """Measure how much of the world's bottlenecks has been visited.

        Args:
            threshold: cells whose Ollivier-Ricci curvature is below this count.

        Returns:
            The share of them that was stood on in any episode; 1.0 if there are none.
        """
        if not isinstance(threshold, numbers.Real) or math.isnan(threshold):
            raise ValueError(f"threshold must be a number, got {threshold!r}")
        visited = self._core.lifetime_visit_counts
        below = [cell for cell, value in self._core.ollivier_ricci().items() if value < threshold]
        return sum(cell in visited for cell in below) / len(below) if below else 1.0

    def metrics(self) -> Metrics:
        """Compute the metrics of the whole recording.

        Returns:
            The metrics of all episodes, the running one included.
        """
        rows, counts = self.episodes + self._running(), self._core.lifetime_visit_counts
        free, bits = len(self._core.layout.free_cells), entropy(counts.values())
        solved = [
            (optimal, steps)
            for row in rows
            if (optimal := row["optimal_steps"]) is not None and (steps := row["steps_to_success"])
        ]
        regrets = [steps - optimal for optimal, steps in solved]
        ratios = [optimal / steps for optimal, steps in solved[1:]]
        return Metrics(
            episodes=len(rows),
            success_rate=_mean(rows, "goal_reached"),
            interactions_to_first_success=self._of_run.success,
            unique_states=len(counts),
            state_coverage=len(counts) / free,
            visitation_entropy=bits,
            visitation_entropy_normalized=bits / math.log2(max(free, 2)),
            mean_regret=statistics.fmean(regrets) if regrets else None,
            planning_efficiency=statistics.fmean(ratios) if ratios else None,
            steps_to_coverage=dict(self.lifetime_milestones),
            steps_to_h0_holes=dict(self.hole_steps[0]),
            steps_to_h1_holes=dict(self.hole_steps[1]),
            mean_episode_coverage=_mean(rows, "coverage"),
            curvature_coverage_below_zero=self.curvature_coverage(0)
            if self.track_curvature
            else None,
        )

    def summary(self) -> dict[str, float]:
        """Sum up the finished episodes.

        Returns:
            A dict of `episodes`, `mean_return`, `mean_coverage`, the last one's
            `lifetime_coverage`, `mean_chambers_entered` and `goal_rate`.
        """
        return {
            "episodes": len(self.episodes),
            "mean_return": _mean(self.episodes, "return"),
            "mean_coverage": _mean(self.episodes, "coverage"),
            "lifetime_coverage": _mean(self.episodes[-1:], "lifetime_coverage"),
            "mean_chambers_entered": _mean(self.episodes, "chambers_entered"),
            "goal_rate": _mean(self.episodes, "goal_reached"),
        }

    def run_key(self) -> str:
        """Name the present world.

        Returns:
            Its canonical string with `p_slip`; for a world of your own, a digest of its layout.
        """
        world = self._core.world
        name = world.require_certificate()["canonical_config"] or f"world-{world.digest()[:16]}"
        return with_slip(name, self._core.p_slip)

    def save(self, path: files.StrPath) -> Path:
        """Write the run, its metrics and its rows as JSON, the running episode included.

        Args:
            path: the file, which is written atomically.

        Returns:
            That path.
        """
        core = self._core
        run = {
            "key": self.run_key(),
            "topojax_version": __version__,
            "layout_seed": core.layout_seed,
            "reward_mode": core.reward_mode,
            "horizon": core.horizon,
            "topology": core.world.certificate,
        }
        record = {
            "format_version": FORMAT_VERSION,
            "run": run,
            "metrics": self.metrics().to_dict(),
            "episodes": self.episodes + self._running(),
            "steps": self.steps,
        }
        files.write_text(path, json.dumps(record, indent=1, default=float) + "\n")
        return Path(path)

    def _keep(self, rows: list[EpisodeRow]) -> None:
        self.episodes += rows
        for row in rows:
            _logger.info(_LINE, row)

    def _running(self) -> list[EpisodeRow]:
        """The row of the running episode, if there is one."""
        if self._info is None:
            return []
        core = self._core
        optimal = optimal_steps(core.world, core.actions, core.goal_exists)
        visits = list(core.visit_counts.values()), core.chamber_entry_steps
        return [episode_row(self._episode, self._info, *visits, self._of_episode, optimal)]

    def _count_holes(self, info: _Info) -> None:
        # The observed cells can change only with a new sight, a door that opens, or the ice.
        in_view = {(cell, info["doors_opened"]) for cell in self._core.visible_cells()}
        if in_view <= self._in_view and not self._core.layout.extras.get("seasonal"):
            return
        self._in_view |= in_view
        for steps, count in zip(
            self.hole_steps.values(), self._core.observed_betti(), strict=False
        ):
            steps.update(dict.fromkeys(range(len(steps) + 1, count + 1), self._global_step))


def _mean(rows: Sequence[Mapping[str, object]], key: str) -> float:
    return statistics.fmean(cast(float, row[key]) for row in rows) if rows else 0.0

"""What the layer keeps of one lane: its task, its pose, and its last action.

A single environment and a vector drive it alike. They `begin` an episode, carry out the
`primitives` of each action, and let it `follow` every one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from topojax.bank.packing import NOWHERE, pack_place
from topojax.bank.views import frame_offsets
from topojax.env.environment import Env
from topojax.env.rewards import Earnings, as_float64
from topojax.env.rules import starts_at_home
from topojax.env.state import FRAME_BITS
from topojax.worlds.codes import RIGHT
from topojax.worlds.world import Position
from topojax_gym_bridge.arguments import Idle
from topojax_gym_bridge.canonical import instructions, waypoints
from topojax_gym_bridge.canonical.actions import STOP, word_of
from topojax_gym_bridge.canonical.goals import WorldGoals
from topojax_gym_bridge.canonical.options import LayerOptions
from topojax_gym_bridge.canonical.pose import ANGLES, QUARTER, Pose
from topojax_gym_bridge.canonical.spec import GOAL_RADIUS, WORDS
from topojax_gym_bridge.lanes import Info
from topojax_gym_bridge.topogym.kernel import Aim, Report

_TASK_SALT = 3232  # with it, a seed draws the goals and phrasings that it draws in TopoGym
_ROUNDED_ANGLES = [round(angle, 6) for angle in ANGLES]


class Lane:
    """All but the options is set by `begin`.

    Attributes:
        goal_index: of the goal that this episode is played for; None without a goal.
        pose: from the episode's first.
        sight: the cells under the last view, with -1 for those that are not lit.
    """

    _reached: bool | None  # whether the walk to a waypoint ended on it

    def __init__(self, layer: LayerOptions, rules: Env) -> None:
        self._layer, self._radius, self._motion = layer, rules.view_radius, rules.actions
        self._reward_mode, self._seeks_goal = rules.reward_mode, rules.goal_ends_episode
        self._at_home = starts_at_home(rules)
        self._rng = np.random.default_rng()  # apart from the environment's, whose draws stay
        self.sight: list[int] = []

    def begin(
        self, goals: WorldGoals, report: Report[int], seed: int | None, goal_index: int | None
    ) -> None:
        """Draw the task of an episode that has just begun."""
        if seed is not None:
            self._rng = np.random.default_rng([seed, _TASK_SALT])
        if goal_index is None and goals.goals:
            goal_index = int(self._rng.integers(len(goals.goals)))
        self.goals, self.goal_index = goals, goal_index if goals.goals else None
        if self._layer.phrasing == "random":
            self._phrasing = int(self._rng.integers(instructions.PHRASINGS))
        else:
            self._phrasing = instructions.phrasing_number(self._layer.phrasing)
        if self._seeks_goal and self.goal_index is not None:
            target = goals.target(self.goal_index)
            self.instruction = instructions.instruction("goto", self._phrasing, target)
        else:
            self.instruction = instructions.instruction("explore", self._phrasing)
        self.report, self.origin = report, ((report.x, report.y), report.frame & 3)
        self.pose, self._exact = Pose(), goals.world.surface.name == "square"
        self._begin_action()

    @property
    def position(self) -> Position:
        return self.report.x, self.report.y

    def aim(self, derived: bool) -> Aim:
        """What the rules are to play for. `derived` says that the user has set no horizon."""
        aim, goals = Aim(), self.goals
        if self.goal_index:
            start = goals.world.start if self._at_home else self.origin[0]
            place = pack_place(*goals.goals[self.goal_index].cell)
            aim = Aim(place, goals.horizon(start) if derived else 0)
        return aim._replace(goal=NOWHERE) if self._layer.stop_to_succeed else aim

    def primitives(self, action: int | Sequence[float], seen: waypoints.HasSeen) -> Iterator[int]:
        """The environment's own actions that make up `action`. There are none in a stop."""
        self._begin_action()
        level = self._layer.actions
        if not isinstance(action, int):
            for primitive in self._to_waypoint(action, seen):
                self._words.append("wait" if primitive is Idle.STAY else WORDS[primitive])
                yield primitive
            return
        self._words += [] if action is Idle.SKIP else [word_of(action, level, self._motion)]
        self.stopped = level == "words" and action == STOP
        if not self.stopped:
            yield action

    def follow(self, report: Report[int]) -> None:
        """Take note of one step of the environment."""
        if self._exact:
            self.pose = Pose.between(*self.origin, (report.x, report.y), report.frame & 3)
        elif report.action not in (Idle.STAY, Idle.SKIP) and not report.invalid:
            moved = report.entered != self.report.cell
            self.pose = self.pose.after(report.action, self._motion == "egocentric", moved)
        self.report, self._success = report, bool(report.terminated and report.at_goal)
        if self._target is not None:  # an ending may cut the walk short
            self._reached = report.cell == self._target

    def stop(self, steps: int, horizon: int) -> float:
        """The reward for stopping here."""
        distance = self._distance()
        near = distance is not None and distance <= GOAL_RADIUS
        self._success = near and self._layer.stop_to_succeed
        won = float(self._success)
        return as_float64(Earnings(won, won * (self._reward_mode == "goal")), steps, horizon)

    def task(self) -> Info:
        """`info["instruction"]`."""
        index = self.goal_index
        return {
            "text": self.instruction,
            "phrasing": instructions.phrasing_tag(self._phrasing),
            "goal_index": index,
            "category": None if index is None else self.goals.goals[index].category,
        }

    def info(self) -> Info:
        """What the layer adds to every `info`, or changes in it."""
        report, index, moved = self.report, self.goal_index, self.pose.seen_from(self._before)
        canonical: Info = {
            "level": self._layer.actions,
            "words": self._words.copy(),
            "waypoint": [
                float(moved.forward),
                float(moved.left),
                0.0,
                _ROUNDED_ANGLES[moved.turns],
            ],
        }
        if self._reached is not None:
            canonical["waypoint_reached"] = self._reached
        privileged = {
            "world_pose": [float(report.x), float(report.y), ANGLES[report.frame - RIGHT & 3]],
            "region_id": self.goals.regions.ids.item(report.cell),
            "goal_pose": None if index is None else list(map(float, self.goals.goals[index].cell)),
            "d_goal": (distance := self._distance()),
            "goal_visible": index is not None and self.goals.cells[index] in self.sight,
        }
        info: Info = {"stopped": True} if self.stopped else {}
        info["goal_reached"] = distance == 0 and bool(report.at_goal or not report.terminated)
        return info | {"canonical": canonical, "privileged": privileged, "success": self._success}

    def _begin_action(self) -> None:
        self._words: list[str] = []
        self._target: int | None = None  # the cell of a waypoint, while the walk to it lasts
        self._reached = None
        self._before, self.stopped, self._success = self.pose, False, False

    def _distance(self) -> int | None:
        if self.goal_index is None:
            return None
        distance = self.goals.distances[self.goal_index].item(self.report.cell)
        return None if distance < 0 else distance

    def _to_waypoint(self, waypoint: Sequence[float], seen: waypoints.HasSeen) -> Iterator[int]:
        radius, side = self._radius, 2 * self._radius + 1
        forward, left = (min(max(round(offset), -radius), radius) for offset in waypoint[:2])
        dx, dy = frame_offsets(radius)[self.report.frame, radius - forward, radius - left].tolist()
        around = self.goals.world.surface.unfolded(radius)
        self._target = target = around.item(
            radius + self.report.y + dy, radius + self.report.x + dx
        )
        yield from self._walk(target, seen, depth=4 * side)
        self._reached, self._target = self.report.cell == target, None
        turns = self._before.turns + round(waypoint[3] / QUARTER)
        yield from waypoints.TURNS[(turns - self.pose.turns) % 4]
        if not self._words:
            yield Idle.STAY

    def _walk(self, target: int, seen: waypoints.HasSeen, depth: int) -> Iterator[int]:
        steps: list[tuple[int, int]] = []
        expected = None
        while self.report.cell != target and len(self._words) < depth + 4:
            here = self.report.cell << FRAME_BITS | self.report.frame
            if here != expected:
                steps = waypoints.plan(self.goals.world, seen, here, target, depth)
            if not steps:
                return
            action, expected = steps.pop()
            yield action

"""The image-and-language layer beside topogym's, given the same seeds and actions."""

import collections
import json

import gymnasium
import numpy as np
from topogym.canonical import describe_goal

import topojax_gym_bridge as bridge
from tests.bridge.topogym_names import is_listed, listed_differences
from tests.bridge.twins import CONTRADICTED, assert_same
from tests.oracle import HEADING_OF
from topojax.worlds.codes import Cell
from topojax.worlds.routes import Planner

LISTED = listed_differences("Images and language")
# topogym leaves hazards and wormholes out of these, as the guide says; see test_parity.py.
MISCOUNTED = "observed_frac", "known_components", "h0_merges", "lifetime_coverage"


def flat(value, path=""):
    """The values of nested dicts, under names such as "info.privileged.d_goal"."""
    if not isinstance(value, dict):
        return {path: value}
    named = ((f"{path}.{key}".lstrip("."), part) for key, part in value.items())
    return {name: leaf for key, part in named for name, leaf in flat(part, key).items()}


def compare(found, expected, where):
    """The names under which the two differ. The guide must list each."""
    found, expected, unequal = flat(found), flat(expected), set()
    assert found.keys() == expected.keys(), where
    for name in expected:
        try:
            assert_same(found[name], expected[name], f"{where} {name}")
        except AssertionError:
            if not is_listed(name, LISTED):
                raise
            unequal.add(name)
    return unequal


class Seeker:
    """Heads for the episode's goal or for something odd, with random spells between."""

    def __init__(self, world, motion, rng):
        self.world, self.rng, self.planner = world, rng, Planner(world, motion)
        rim = np.ones(world.cells.shape, bool)
        rim[1:-1, 1:-1] = False
        self.odd = [(world.cells >= Cell.DOOR) | (world.ice > 0), rim & world.free]

    def begin(self, goal):
        odd = self.odd[self.rng.integers(2)]
        if goal is None or (self.rng.random() < 0.35 and odd.any()):
            goal = self.rng.choice(np.argwhere(odd if odd.any() else self.world.free))[::-1]
        self.target = tuple(map(int, goal))
        cells = self.world.free & (self.world.cells == Cell.HAZARD)
        if cells[self.target[::-1]] or self.world.ice[self.target[::-1]]:  # routes shun these
            reached = np.isfinite(self.planner.to_cell(self.world.start)[0])
            near = np.argwhere(reached.reshape(*cells.shape, -1).any(axis=2))[:, ::-1]
            self.target = tuple(near[np.abs(near - self.target).sum(axis=1).argmin()].tolist())
        self.remaining, self.following = self.planner.to_cell(self.target)
        self.wander = 0

    def act(self, state, level):
        (fx, fy, rx, ry), planner, rng = state.frame, self.planner, self.rng
        pose = planner.pose(state.cell, HEADING_OF[fx, fy])
        left = self.remaining[pose]
        if level == "words" and rng.random() < (0.3 if left < 3 else 0.003):
            return "stop"
        self.wander = max(self.wander - 1, 0) if 0 < left < np.inf else 8
        lost = self.wander or rng.random() < (0.3 if level == "waypoint" else 0.05)
        if level == "waypoint":
            if lost:
                return rng.uniform(-4, 4, 4).astype(np.float32) * (rng.random(4) < 0.8)
            for _ in range(rng.integers(2, 7)):
                pose = self.following[pose] if self.remaining[pose] else pose
            size = np.array(self.world.size)
            offset = np.array(divmod(pose // 4, size[0])[::-1]) - state.cell
            offset = (offset + size // 2) % size - size // 2
            return np.float32([offset @ (fx, fy), -offset @ (rx, ry), 0, rng.uniform(-3, 3)])
        if lost:
            return int(rng.choice([0, 1, 2, 2, 2, 2] if planner.egocentric else 4))
        action = int(np.argmax(planner.successors[pose] == self.following[pose]))
        action ^= planner.egocentric and fx * ry - fy * rx < 0 and action < 2
        return bridge.canonical.WORDS[action] if level == "words" and pose % 2 else action


def walk_layers(name, steps, **kwargs):
    """Walk both through several episodes, and count what happened and what differed."""
    kwargs = {"obs_mode": "canonical", "image_size": 28} | kwargs
    ours = bridge.make(f"TopoGym/{name}-v0", **kwargs)
    oracle = gymnasium.make(f"TopoGym/{name}-v0", **kwargs).unwrapped
    level, rng = kwargs.get("actions", "egocentric"), np.random.default_rng(0)
    events = collections.Counter()

    def check(found, expected):
        names = [*["", "reward", "terminated", "truncated"][: len(found) - 1], "info"]
        if (ours.world.cells >= Cell.HAZARD).any():
            expected[-1].update({key: found[-1][key] for key in MISCOUNTED})
        where = f"{name} {kwargs} at {expected[-1]['steps']}:"
        pair = (dict(zip(names, each, strict=True)) for each in (found, expected))
        events.update(compare(*pair, where))

    done, world = True, None
    for _ in range(steps):
        if done:
            episode, options = events["episodes"], {}
            if episode % 4 == 3 and kwargs.get("goal", True):
                options["goal_index"] = kwargs.get("n_goals", 1) - 1
            if kwargs.get("teleport") and episode % 2:
                known = sorted(oracle.lifetime_visit_counts)
                options["teleport"] = known[rng.integers(len(known))]
            seed = None if episode % 3 == 1 else 11 + episode
            found, expected = (env.reset(seed=seed, options=options) for env in (ours, oracle))
            published = expected[1].pop("topology").keys() - CONTRADICTED
            assert published <= found[1].pop("topology").keys()
            check(found, expected)
            assert ours.horizon == oracle._max_steps
            if ours.world is not world:
                world = ours.world
                seeker = Seeker(world, "fourway" if level == "fourway" else "egocentric", rng)
            info = expected[1]
            seeker.begin(info["privileged"]["goal_pose"])
            other = bool(info["instruction"]["goal_index"])
            events.update(episodes=1)
        before, action = oracle._state, seeker.act(oracle._state, level)
        found, expected = ours.step(action), oracle.step(action)
        check(found, expected)
        obs, _, terminated, truncated, info = expected
        if (done := terminated or truncated) or rng.random() < 0.1:
            told = bridge.canonical.describe_goal(ours), describe_goal(oracle)
            pair = ({"describe_goal": each} for each in told)
            events.update(compare(*pair, f"{name} {kwargs} on {info['position']}:"))
        stopped, won = "stopped" in info, info["success"]
        jump = np.abs(np.subtract(before.cell, info["position"])).max() > 8
        events.update(wins=won, other_wins=won and other, stops=stopped, timeouts=truncated)
        events.update(deaths=terminated and not won and not stopped, jumps=int(jump))
        events.update(
            doors=done and info["doors_opened"], waits="wait" in info["canonical"]["words"]
        )
        events.update(missed=info["canonical"].get("waypoint_reached") is False)
        if kwargs["obs_mode"] == "canonical":
            cells = json.loads(obs["observation.structured"])["cells"]
            events.update({thing for cell in cells for thing in cell.get("objects", ())})
    return events

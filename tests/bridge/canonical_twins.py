"""The image-and-language layer beside topogym's, given the same seeds and actions."""

import collections

import gymnasium
import numpy as np
from topogym.canonical import describe_goal

import topojax_gym_bridge as bridge
from tests.bridge.topogym_names import is_listed, listed_differences
from tests.bridge.twins import assert_same
from tests.oracle import HEADING_OF
from topojax.bank import Bank, build_bank
from topojax.worlds.codes import Cell
from topojax.worlds.routes import Planner

SMALL = {"obs_mode": "canonical", "image_size": 28}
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


class Twin:
    """topogym's environment, which chooses what to do and checks what ours has returned."""

    def __init__(self, name, **kwargs):
        self.oracle = gymnasium.make(f"TopoGym/{name}-v0", **kwargs).unwrapped
        assert type(self.oracle).__module__.startswith("topogym.")
        self.label, self.kwargs = f"{name} {kwargs}", kwargs
        self.level = kwargs.get("actions", "egocentric")
        self.rng, self.events, self.seeker = np.random.default_rng(0), collections.Counter(), None

    def next_reset(self):
        """A seed, or None; and options."""
        episode, options = self.events["episodes"], {}
        if episode % 4 == 2 and self.kwargs.get("goal", True):
            options["goal_index"] = self.kwargs.get("n_goals", 1) - 1
        if self.kwargs.get("teleport") and episode % 2:
            known = sorted(self.oracle.lifetime_visit_counts)
            options["teleport"] = known[self.rng.integers(len(known))]
        return None if episode % 3 == 1 else 11 + episode, options

    def check_reset(self, found, seed, options, world, horizon):
        if self.seeker is None or self.seeker.world is not world:
            motion = "fourway" if self.level == "fourway" else "egocentric"
            self.seeker = Seeker(world, motion, self.rng)
        obs, info = self.oracle.reset(seed=seed, options=options)
        assert info.pop("topology").keys() <= found[1].pop("topology").keys()
        self._check(["", "info"], found, (obs, info))
        assert horizon == self.oracle._max_steps, self.label
        self.seeker.begin(info["privileged"]["goal_pose"])
        self.seeks_another = bool(info["instruction"]["goal_index"])
        self.events.update(episodes=1)

    def next_action(self):
        return self.seeker.act(self.oracle._state, self.level)

    def check_step(self, found, action):
        """Whether the episode is over."""
        before, expected = self.oracle._state.cell, self.oracle.step(action)
        self._check(["", "reward", "terminated", "truncated", "info"], found, expected)
        *_, terminated, truncated, info = expected
        stopped, won, done = "stopped" in info, info["success"], terminated or truncated
        self.events.update(
            wins=won,
            other_wins=won and self.seeks_another,
            stops=stopped,
            timeouts=truncated,
            deaths=terminated and not won and not stopped,
            jumps=int(np.abs(np.subtract(before, info["position"])).max() > 8),
            doors=done and info["doors_opened"],
            waits="wait" in info["canonical"]["words"],
            misses=info["canonical"].get("waypoint_reached") is False,
        )
        return done

    def _check(self, names, found, expected):
        if (self.seeker.world.cells >= Cell.HAZARD).any():
            expected[-1].update({key: found[-1][key] for key in MISCOUNTED})
        pair = (dict(zip(names, each, strict=True)) for each in (found, expected))
        self.events.update(compare(*pair, f"{self.label} at {expected[-1]['steps']}:"))


def walk_layers(name, steps, **kwargs):
    """Walk both through several episodes, and count what happened and what differed."""
    kwargs = SMALL | kwargs
    ours, twin, done = bridge.make(f"TopoGym/{name}-v0", **kwargs), Twin(name, **kwargs), True
    for _ in range(steps):
        if done:
            seed, options = twin.next_reset()
            found = ours.reset(seed=seed, options=options)
            twin.check_reset(found, seed, options, ours.world, ours.horizon)
        action = twin.next_action()
        if (done := twin.check_step(ours.step(action), action)) or twin.rng.random() < 0.1:
            told = bridge.canonical.describe_goal(ours), describe_goal(twin.oracle)
            twin.events.update(compare(*({"describe_goal": each} for each in told), twin.label))
    return twin.events


def walk_lanes(cases, steps, **kwargs):
    """The same for the `(name, seed, config)` of many worlds, as lanes of one program."""
    kwargs = SMALL | kwargs
    worlds = [build_bank(f"TopoGym/{n}-v0", [seed], **own).world(0) for n, seed, own in cases]
    ours = bridge.make_vec(Bank(worlds), len(worlds), autoreset_mode="Disabled", **kwargs)
    twins = [Twin(name, seed=seed, **own, **kwargs) for name, seed, own in cases]
    done = np.ones(len(twins), bool)
    for _ in range(steps):
        if done.any():
            seeds, options = zip(*(twin.next_reset() for twin in twins), strict=True)
            chosen = [each.get("goal_index") for each in options]
            found = ours.reset(seed=seeds, options={"reset_mask": done, "goal_index": chosen})
            horizons = ours.get_attr("horizon")
            for k in np.flatnonzero(done):
                lane = as_single(found, k, begins=True)
                twins[k].check_reset(lane, seeds[k], options[k], worlds[k], horizons[k])
        actions = [twin.next_action() for twin in twins]
        found = ours.step(actions)
        done = np.array(
            [t.check_step(as_single(found, k), actions[k]) for k, t in enumerate(twins)]
        )
    return sum((twin.events for twin in twins), collections.Counter())


def as_single(results, lane, begins=False):
    """One lane of what a vector has returned, as a single environment would give it."""
    obs, *flags, info = results
    obs = {name: part[lane] for name, part in obs.items()} if isinstance(obs, dict) else obs[lane]
    info = _lane_of(info, lane)
    info["position"], privileged = tuple(info["position"]), info["privileged"]
    if privileged["d_goal"] == -1:
        privileged["d_goal"] = None
    if info["instruction"]["goal_index"] == -1:
        assert np.isnan(privileged["goal_pose"]).all()
        privileged["goal_pose"] = info["instruction"]["goal_index"] = None
    if info.get("stopped") is False:
        del info["stopped"]
    if begins:
        assert not info["canonical"].pop("waypoint_reached", False)
    else:
        del info["instruction"]
    return obs, *(each.item(lane) for each in flags), info


def _lane_of(columns, lane):
    def pick(column):
        if isinstance(column, dict):
            return _lane_of(column, lane)
        return column[lane] if column.dtype == object else column[lane].tolist()

    names = [name for name in columns if not name.startswith(("_", "final_"))]
    assert all(columns[f"_{name}"][lane] for name in names)
    return {name: pick(columns[name]) for name in names}

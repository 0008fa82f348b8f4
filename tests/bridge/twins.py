"""A bridge environment beside topogym's, given the same seeds and actions."""

import collections

import gymnasium
import numpy as np
import topogym  # noqa: F401

import topojax_gym_bridge as bridge
from tests.oracle import HEADING_OF, Walker

# Keys of the certificate on which topogym contradicts its own Betti numbers.
CONTRADICTED = {"betti_q", "betti_q_expected", "homology", "certified"}


def make_oracle(name, **kwargs):
    """topogym's environment, with hazards and wormholes counted as observed, as we count them."""
    oracle = gymnasium.make(f"TopoGym/{name}-v0", **kwargs).unwrapped
    assert type(oracle).__module__.startswith("topogym.")
    oracle._KNOWN_FREE_CODES += (8, 9)
    return oracle


def make_twins(name, **kwargs):
    return bridge.make(f"TopoGym/{name}-v0", **kwargs), make_oracle(name, **kwargs)


def assert_same(ours, theirs, where=""):
    """Equal values of equal types, to the last bit."""
    assert type(ours) is type(theirs), (where, ours, theirs)
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where} {key}")
    elif isinstance(theirs, tuple):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where} [{index}]")
    elif isinstance(theirs, np.ndarray):
        assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs), (where, ours, theirs)
    else:
        assert ours == theirs, (where, ours, theirs)


def walk_twins(name, steps, **kwargs):
    """Walk both through several episodes; return them, and counts of what happened."""
    ours, oracle = make_twins(name, **kwargs)
    rng, events, lifetime = np.random.default_rng(0), collections.Counter(), set()

    def compare(found, expected):
        if ours.world.wormholes:  # topogym leaves a wormhole's entry out of the lifetime
            lifetime.update(oracle._visited)
            expected[-1]["lifetime_coverage"] = len(lifetime) / len(oracle.layout.free_cells)
        assert_same(found, expected, f"{name} {kwargs} at {expected[-1]['steps']}:")

    done, world = True, None
    for _ in range(steps):
        if done:
            episode, options = events["episodes"], None
            if kwargs.get("teleport") and episode % 2:
                known = sorted(oracle.lifetime_visit_counts)
                options = {"teleport": known[rng.integers(len(known))]}
            seed = None if episode % 3 == 1 else 11 + episode
            found, expected = (env.reset(seed=seed, options=options) for env in (ours, oracle))
            topology, published = found[1].pop("topology"), expected[1].pop("topology")
            for key in published.keys() - (CONTRADICTED if ours.world.scenario else set()):
                assert_same(topology[key], published[key], key)
            compare(found, expected)
            if ours.world is not world:
                world = ours.world
                walker = Walker(world, ours.actions, rng)
            events.update(
                episodes=1, teleports=options is not None, winters=ours.season == "winter"
            )
        fx, fy, rx, ry = oracle._state.frame
        action = walker.act(oracle._state.cell, HEADING_OF[fx, fy], fx * ry - fy * rx < 0)
        found, expected = ours.step(action), oracle.step(action)
        compare(found, expected)
        _, reward, terminated, truncated, info = expected
        if done := terminated or truncated:
            events.update(goals=info["goal_reached"], timeouts=truncated)
            events.update(merges=info["h0_merges"], doors=info["doors_opened"])
            events.update(chambers=info["chambers_entered"])
            assert ours.chamber_entry_steps == oracle.chamber_entry_steps
            assert ours.visible_cells() == oracle.visible_cells()
        events.update(payments=reward == 0.001)
    return ours, oracle, events

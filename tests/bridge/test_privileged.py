"""With `privileged=True`, one lane and many know the way to the goal."""

import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.test_own_environments import CORRIDOR, climb
from topojax.wrappers import FrameStack

BEND = topojax.World.from_text("#####\n#@..#\n###.#\n#G..#\n#####")
ROUTE = [topojax.MOVE_RIGHT] * 2 + [topojax.MOVE_DOWN] * 2 + [topojax.MOVE_LEFT] * 2
OPTIONS = {"actions": "fourway", "privileged": True}


def wrapped():
    env, params = topojax.make(BEND, **OPTIONS)
    return (FrameStack(env, 2), params), {}


@pytest.mark.parametrize("lanes", [(), (2,)])
@pytest.mark.parametrize("given", [lambda: (BEND, OPTIONS), wrapped])
def test_the_optimal_actions_are_the_only_route(given, lanes):
    source, options = given()
    env = (bridge.make_vec if lanes else bridge.make)(source, *lanes, **options)
    env.reset(seed=0)
    for taken, expected in enumerate(ROUTE):
        action, distance = env.optimal_action(), env.distance_to_goal()
        assert type(action) is (np.ndarray if lanes else int) and np.shape(distance) == lanes
        assert np.all(action == expected) and np.all(distance == len(ROUTE) - taken)
        terminated = env.step(action)[2]
    assert np.all(terminated) and np.all(env.distance_to_goal() == 0)


@pytest.mark.parametrize("worlds", [{"seeds": range(3)}, {"procedural": True}])
def test_lanes_that_follow_it_arrive_after_their_distance(worlds):
    envs = bridge.make_vec("TopoJAX/TopKlein-50-v0", 3, size=25, privileged=True, **worlds)
    envs.reset(seed=0)
    distances, arrivals = envs.distance_to_goal(), {}
    assert envs.call("distance_to_goal") == tuple(distances) and len(set(distances)) > 1
    for step in range(1, distances.max() + 1):
        for lane in np.flatnonzero(envs.step(envs.optimal_action())[2]):
            arrivals.setdefault(lane, step)
    assert arrivals == dict(enumerate(distances))


@pytest.mark.parametrize("source", [CORRIDOR, climb()])
def test_without_it_the_question_is_refused(source):
    for env in bridge.make(source), bridge.make_vec(source, 3):
        env.reset(seed=0)
        with pytest.raises(ValueError, match="privileged=True"):
            env.optimal_action()

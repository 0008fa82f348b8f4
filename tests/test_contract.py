"""One contract for every environment of the project, pure and through the bridge."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import topojax
import topojax_gym_bridge  # noqa: F401  (registers the ids)
from tests.core.conformance import LANES, STEPS, assert_conforms
from topojax.registry import QUESTION_IDS
from topojax.tasks import TASK_IDS, task_options
from topojax.worlds.registry import NAMES

LIMIT = 3
GRIDWORLDS = {
    "TopoJAX/Grid2D-v0": {"base": "klein", "p_slip": 0.2},
    "TopoJAX/ClownChase-v0": {"obs_mode": "dict"},
    "TopoJAX/EnvironmentalIceShip-v0": {"obs_mode": "global", "reward_mode": "coverage"},
    "TopoJAX/SpaceWarp-v0": {"actions": "fourway", "reward_mode": "deceptive"},
}
ROBOT = "TopoJAX/RobotCube-v0"  # each of its programs takes long to compile
QUICK = ["TopoJAX/Grid2D-v0", *(id for id in TASK_IDS if id != ROBOT)]
OTHERS = [ROBOT, *QUESTION_IDS, *(f"TopoJAX/{name}-v0" for name in NAMES)]
pytestmark = pytest.mark.parametrize(
    "env_id", [*QUICK, *(pytest.param(i, marks=pytest.mark.slow) for i in OTHERS)]
)


def options_of(env_id):
    """Options under which episodes end within LIMIT steps."""
    if env_id in QUESTION_IDS:  # most random actions are answers
        return {}
    if env_id not in TASK_IDS:
        return {"max_steps": LIMIT, **GRIDWORLDS.get(env_id, {})}
    return {n: LIMIT for n in ("max_steps", "max_episode_steps") if n in task_options(env_id)}


def test_it_conforms_and_counts_the_steps_and_the_return_of_each_episode(env_id):
    (env, params), (twin, _) = (topojax.make(env_id, **options_of(env_id)) for _ in range(2))
    assert env == twin and hash(env) == hash(twin)
    with pytest.raises(AttributeError):
        env.autoreset = False
    _, ts = assert_conforms(env, params)
    assert not ts.info["invalid_input"].any()

    steps, total = np.zeros(LANES), np.zeros(LANES)
    for index in range(1, 1 + STEPS):
        steps, total = steps + 1, total + ts.reward[:, index]
        assert np.array_equal(ts.info["steps"][:, index], steps)
        np.testing.assert_allclose(ts.info["episode_return"][:, index], total, atol=1e-5)
        steps, total = steps * ~ts.done[:, index], total * ~ts.done[:, index]


def test_gymnasiums_checker_accepts_it(env_id):
    env = gymnasium.make(env_id, render_mode="rgb_array", **options_of(env_id)).unwrapped
    check_env(env, skip_render_check=True)
    frame = env.render()
    assert frame.dtype == np.uint8 and frame.shape[2] == 3 and frame.min() < frame.max()

import jax
import numpy as np
import pytest

from tests.tasks.lanes import key, play_lanes
from topojax import make
from topojax.tasks.point_mass import goal_reaching, sample_goals

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    pytest.importorskip("torch_world")
    return pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PointMass", {}),
        ("PointMass", {"size": 21, "max_step": 0.25, "sigma": 0.02}),
        ("Macaw", {"size": 8}),
    ],
)
def test_states_rewards_and_point_mass_images_equal_torch_worlds(torch, name, options):
    from torch_world import envs

    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (16, 100, 2)).astype(np.float32)
    env, params = make(f"TopoJAX/{name}-v0", **options, autoreset=False)
    first, states, ts = play_lanes(env, params, actions)
    starts = jax.vmap(lambda key: env.reset(key, params)[0].position)(jax.random.split(key(), 16))
    starts = torch.tensor(np.asarray(starts))
    oracle = getattr(envs, name)(batch_size=16, **options)
    episodic = getattr(envs, name)(batch_size=16, **options, observation="state").as_benchmark()
    episodic.reset(starts)
    images = [oracle.reset(starts)]
    for t in range(100):
        images.append(oracle.step(torch.tensor(actions[:, t])))
        episodic.step(torch.tensor(actions[:, t]))
        np.testing.assert_allclose(states.position[:, t], oracle.state.numpy(), rtol=0, atol=1e-5)
        np.testing.assert_allclose(ts.reward[:, t], episodic.transition.reward.numpy(), atol=1e-5)
        assert ts.truncated[:, t].tolist() == episodic.transition.truncated.tolist()
        assert ts.info["goal_reached"][:, t].tolist() == episodic.transition.success.tolist()
    if name == "PointMass":
        ours = np.concatenate([first.obs[:, None], ts.obs], axis=1)
        np.testing.assert_allclose(ours, torch.stack(images, 1).numpy(), rtol=0, atol=1e-5)


def test_the_goal_reaching_report_equals_torch_worlds(torch):
    from torch_world import envs, evaluation

    env, params = make("TopoJAX/PointMass-v0")
    rng = np.random.default_rng(0)
    start = rng.random((51, 2), np.float32)
    goal = np.array(sample_goals(key(), env, start))
    action = (2.5 * (goal - start) + rng.normal(0, 0.2, start.shape)).astype(np.float32)
    ours = goal_reaching(env, params, {"p": lambda _: action}, start, goal, 5).summary["p"]
    theirs = evaluation.goal_reaching(
        envs.PointMass(batch_size=51),
        {"p": lambda _: torch.tensor(action)},
        torch.tensor(start),
        torch.tensor(goal),
        5,
    ).summary()["p"]
    rate = theirs["success"]
    assert 0 < rate.value < theirs["reached"]
    assert (
        ours.success_rate,
        *ours.interval,
        ours.reached,
        ours.progress,
        ours.spl,
    ) == pytest.approx(
        (rate.value, rate.low, rate.high, theirs["reached"], theirs["progress"], theirs["SPL"]),
        abs=1e-5,
    )

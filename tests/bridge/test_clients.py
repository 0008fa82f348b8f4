"""Real clients run over the bridge and over `to_gymnax`."""

import math
import re

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.test_vector import MAZE, SMALL
from tests.bridge.topogym_names import GUIDE
from tests.bridge.twins import assert_same

ROOM = "#######\n#@....#\n#.###.#\n#...#.#\n#.#..G#\n#######"
# Rejax imports tensorflow_probability, which uses a deprecated name of JAX's.
rejax_warns = pytest.mark.filterwarnings("ignore::DeprecationWarning:tensorflow_probability")


def documented_training(source, **options):
    """The function `train` that the docs show, for these worlds; the environment; its params."""
    blocks = (GUIDE.parent / "bridge.md").read_text("utf-8").split("```")
    (code,) = (block.removeprefix("python") for block in blocks if "rejax.PPO" in block)
    env, params = topojax.to_gymnax(*topojax.make(source, **options), step_values=5)
    exec(code, names := {"jax": jax, "env": env})
    return names["train"], env, params


def hex_digits_held(lowered):
    """A program's text, with the constants that JAX 0.12 and later keep beside it."""
    text = lowered.as_text()
    beside = re.findall(r"tensor<([\dx]+)x[a-z]+(\d+)> \{jax.const", text)
    return len(text) + sum(math.prod(map(int, s.split("x"))) * int(bits) // 4 for s, bits in beside)


@rejax_warns
def test_rejax_learns_a_corridor():
    corridor = topojax.World.from_text("#######\n#@...G#\n#######")
    train, _, params = documented_training(corridor, actions="fourway", max_steps=6)
    before, after = train(jax.random.key(0), params)[1][1].mean(axis=1)
    assert before < 0.3 and after > 0.9


@rejax_warns
def test_the_documented_training_keeps_the_bank_out_of_its_program():
    import rejax

    bank = topojax.build_bank(MAZE, range(16), size=15)
    train, env, params = documented_training(bank)
    key, size = jax.random.key(0), sum(leaf.nbytes for leaf in jax.tree.leaves(params))
    closing = rejax.PPO.create(env=env, env_params=params)
    assert hex_digits_held(train.lower(key, params)) < size
    assert hex_digits_held(jax.jit(rejax.PPO.train).lower(closing, key)) > 2 * size


def test_gymnasiums_vector_wrappers_give_what_they_give_over_separate_environments():
    options = SMALL | {"reward_mode": "coverage"}
    results = []
    for envs in (
        bridge.make_vec(MAZE, 4, **options),
        SyncVectorEnv([lambda: bridge.make(MAZE, **options)] * 4),
    ):
        envs = wrappers.vector.RecordEpisodeStatistics(envs)
        envs = wrappers.vector.DtypeObservation(
            wrappers.vector.FlattenObservation(envs), np.float32
        )
        envs = wrappers.vector.NormalizeReward(wrappers.vector.NormalizeObservation(envs))
        envs.reset(seed=0)
        steps = [envs.step(a)[:4] for a in np.random.default_rng(0).integers(3, size=(60, 4))]
        results.append((*steps, np.array(envs.env.env.env.env.return_queue)))
    assert_same(*results)
    assert len(results[0][-1]) >= 8 and results[0][-1].any()


@pytest.mark.slow
def test_stable_baselines_ppo_learns_a_small_world():
    baselines = pytest.importorskip("stable_baselines3")
    env = bridge.make(topojax.World.from_text(ROOM), max_steps=30)

    def success(model):
        wins = 0
        for seed in range(100):
            (obs, info), done = env.reset(seed=seed), False
            while not done:
                obs, _, terminated, truncated, info = env.step(model.predict(obs)[0])
                done = terminated or truncated
            wins += info["goal_reached"]
        return wins / 100

    model = baselines.PPO("MlpPolicy", env, n_steps=512, learning_rate=1e-3, seed=0, device="cpu")
    before = success(model)
    after = success(model.learn(15_000))
    print(f"success before {before:.2f}, after {after:.2f}")
    assert before < 0.2 and after > 0.9


@pytest.mark.slow
def test_record_video_writes_a_frame_for_each_step(tmp_path):
    pytest.importorskip("moviepy")
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    env = gymnasium.make("TopoJAX/Maze-50-v0", size=15, max_steps=7, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"), lambda episode: True)
    env.reset(seed=0)
    for action in np.arange(7) % 3:
        env.step(action)
    env.close()
    (video,) = (tmp_path / "videos").glob("*.mp4")
    assert ffmpeg.count_frames_and_secs(video)[0] == 1 + 7


@pytest.mark.slow
def test_record_video_films_lanes_whose_worlds_differ_in_size(tmp_path):
    pytest.importorskip("moviepy")
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    worlds = [topojax.spec.Square(size).layout() for size in ((9, 5), (5, 12))]
    envs = bridge.make_vec(worlds, 2, procedural=True, max_steps=2, render_mode="rgb_array")
    envs = wrappers.vector.RecordVideo(
        envs, str(tmp_path / "videos"), step_trigger=lambda step: step == 0, video_length=12
    )
    envs.reset(seed=0)
    for _ in range(14):
        envs.step([0, 0])
    envs.close()
    (video,) = (tmp_path / "videos").glob("*.mp4")
    assert ffmpeg.count_frames_and_secs(video)[0] >= 12

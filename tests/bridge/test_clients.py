"""Real clients, which the default tests do not install."""

import gymnasium
import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge

pytestmark = pytest.mark.slow
ROOM = "#######\n#@....#\n#.###.#\n#...#.#\n#.#..G#\n#######"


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

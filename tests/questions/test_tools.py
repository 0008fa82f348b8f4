"""The questions in Gymnasium, at the keyboard and in the commands."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from typer.testing import CliRunner

import topojax_gym_bridge  # noqa: F401  (registers the ids)
from tests.bridge.test_play import keys  # noqa: F401  (a fixture)
from tests.questions.asked import HOLES, SURFACE
from topojax.cli import make_app
from topojax.questions import FIRST_ANSWER, MARKER, PUT_MARKER
from topojax_gym_bridge.player import play

INFO = {"answer", "episode_return", "goal_reached", "invalid_input", "steps", "truth"}
SMALL = {"size": 7, "view_radius": 1}


def run(*arguments):
    result = CliRunner().invoke(make_app(arguments[:1]), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_gymnasium_tells_the_truth_only_at_the_end():
    env = gymnasium.make(SURFACE, render_mode="ansi", **SMALL)
    check_env(env.unwrapped, skip_render_check=True)
    assert env.reset(seed=0)[1]["truth"] == -1
    obs, *_, info = env.step(PUT_MARKER)
    assert obs[1, 1] == MARKER and info.keys() == INFO and info["truth"] == -1
    _, reward, terminated, _, info = env.step(FIRST_ANSWER)
    assert terminated and info["truth"] >= 0 and reward == (info["truth"] == 0)
    assert "@" in env.render()


def test_a_vector_takes_a_time_limit():
    envs = gymnasium.make_vec(SURFACE, 16, max_episode_steps=2, **SMALL)
    envs.reset(seed=0)
    _, reward, terminated, _, info = envs.step(np.array([FIRST_ANSWER + 3, 0] * 8))
    assert terminated.tolist() == [True, False] * 8 == (info["truth"] >= 0).tolist()
    assert reward.tolist() == (info["truth"] == 3).tolist()
    *_, truncated, info = envs.step(np.zeros(16, int))
    assert truncated.tolist() == [False, True] * 8 == (info["truth"] >= 0).tolist()


def test_the_player_sees_only_the_view_until_tab_or_an_answer(keys):  # noqa: F811
    keys("space", "up", "9", "return", "2")
    player = play(SURFACE, 0, SMALL)
    assert player.ts.obs[2, 1] == MARKER and player.caption().endswith("Enter answers mobius")
    view = player.env.render_view(player.ts.obs, tile=170)

    def shows_view():
        return np.array_equal(player.frame()[:510, :510], view)

    assert shows_view() and "step 2/" in player.caption()
    for revealed in True, False:
        player.press("tab")
        assert shows_view() != revealed
    for key in str(truth := int(player.env.truth(player.state))), "return", "up":
        player.press(key)
    assert f"step 3/112 | right, the answer is {player.env.answers[truth]}" in player.caption()
    assert not shows_view()
    player.press("r")
    assert "seed 1 | step 0/" in player.caption()


def test_list_and_show_know_the_questions():
    assert SURFACE in (listed := run("list", "Which*", "HowMany*")) and HOLES in listed
    assert "@" in run("show", SURFACE, "--set=size=7", "--set=view_radius=1")


@pytest.mark.slow
def test_a_recurrent_network_trains_on_a_question_and_bench_times_it(tmp_path, monkeypatch):
    for command in "train", "bench":
        monkeypatch.setattr(
            f"topojax.cli.{command}.use_compilation_cache", lambda: None, raising=False
        )
    short = "--steps=512", "--lanes=8", "--episodes=8", "--network=gru"
    run("train", HOLES, *short, f"--out={tmp_path / 'run'}")
    assert "success" in (tmp_path / "run" / "summary.json").read_text()
    assert HOLES in run("bench", HOLES, "--lanes=8", "--seconds=0", f"--out={tmp_path / 'bench'}")


def test_parts_of_the_benchmark_that_are_saved_at_once_are_all_kept(benchmark_script, tmp_path):
    args, names = argparse.Namespace(out=tmp_path / "results.json"), list("abcdefgh")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: benchmark_script.save_part(args, name, {}), names))
    assert list(json.loads(args.out.read_text())) == names

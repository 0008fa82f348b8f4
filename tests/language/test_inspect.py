"""The Inspect task plays the episodes of `make_text`, with any model."""

import importlib.util
import json
import subprocess
import sys

import pytest

import topojax_gym_bridge as bridge

SURFACE, MAZE = "TopoJAX/WhichSurface-v0", "TopoJAX/Maze-50-v0"
# Inspect runs in a process of its own, since it takes over logging and leaves threads behind.
MOCKED = """
import json, sys
from inspect_ai import eval
from inspect_ai.model import ModelOutput, ModelUsage, get_model

def run(reply, **arguments):
    shown = []

    def answer(messages, *_):
        shown.append([message.model_dump()["content"] for message in messages])
        output = ModelOutput.from_content("mockllm", reply)
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    model, limit = get_model("mockllm/model", custom_outputs=answer), arguments.pop("limit", None)
    (log,) = eval("topojax/play", model, task_args=arguments, display="none", message_limit=limit)
    assert log.status == "success", log.error
    means = {each.name: each.metrics["mean"].value for each in log.results.scores}
    samples = {s.metadata["seed"]: s.scores["outcome"].value for s in log.samples}
    return {"means": means, "samples": samples, "shown": shown}

print(json.dumps({name: run(**each) for name, each in json.loads(sys.argv[1]).items()}))
"""
IN_MAZE = {"id": MAZE, "size": 9, "seed": 5, "episodes": 1, "max_steps": 6}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    wanted = {
        "guess": {"reply": "I would say... answer: Torus", "episodes": 24},
        "silent": {"reply": "", "history": 2, "image": True, **IN_MAZE},
        "cut": {"reply": "left", "limit": 6, **IN_MAZE},
    }
    command = [sys.executable, "-c", MOCKED, json.dumps(wanted)]
    ran = subprocess.run(command, cwd=tmp_path_factory.mktemp("inspect"), capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    return json.loads(ran.stdout)


def test_a_guess_is_right_in_the_levels_that_have_that_answer(runs):
    env, right = bridge.make(SURFACE), {}
    for seed in range(24):
        env.reset(seed=seed)
        right[str(seed)] = env.step(4)[-1]["truth"] == 3
    assert {seed: each["success"] for seed, each in runs["guess"]["samples"].items()} == right
    share = pytest.approx(sum(right.values()) / 24)
    assert any(right.values())
    assert runs["guess"]["means"] == {"success": share, "return": share, "steps": 1, "no_action": 0}


def test_history_keeps_the_first_prompt_and_the_latest_turns(runs):
    shown = runs["silent"]["shown"]
    assert [len(each) for each in shown] == [1, 3, 5, 5, 5, 5]
    first = bridge.make_text(MAZE, size=9, seed=5, max_steps=6).reset(seed=5)[0]
    assert {each[0][0]["text"] for each in shown} == {first}
    assert shown[-1][-1][1]["image"].startswith("data:image/png;base64,")
    assert runs["silent"]["means"] == {"success": 0, "return": 0, "steps": 6, "no_action": 6}


def test_an_episode_that_a_limit_cuts_short_is_scored_as_it_stood(runs):
    assert runs["cut"]["means"]["steps"] == len(runs["cut"]["shown"]) < 6


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="needs transformers")
def test_one_command_runs_a_small_open_model(tmp_path):
    from inspect_ai.log import read_eval_log

    command = "eval topojax/play --model hf/HuggingFaceTB/SmolLM2-135M-Instruct -M dtype=float32"
    options = "-M device=cpu -T episodes=2 --max-tokens 16 --message-limit 6 --log-dir ."
    arguments = [sys.executable, "-m", "inspect_ai._cli.main", *f"{command} {options}".split()]
    ran = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    log = read_eval_log(next(tmp_path.glob("*.eval")))
    assert log.status == "success" and len(log.samples) == 2
    for sample in log.samples:
        replies = [message.text for message in sample.messages if message.role == "assistant"]
        env = bridge.make_text(SURFACE)
        env.reset(seed=sample.metadata["seed"])
        rewards = [env.step(reply)[1] for reply in replies]
        assert any(replies) and sum(rewards) == sample.scores["outcome"].value["return"]


EDITED = """
from pathlib import Path
from topojax.inspect_task import play

for rows in "@.G", "@.G", "G.@":
    Path("map.txt").write_text(f"{rows}\\n...\\n...")
    print(play("map.txt").version)
"""


def test_an_edited_map_is_another_version_of_the_task(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", EDITED], cwd=tmp_path, text=True)
    first, again, edited = printed.split()
    assert first == again != edited

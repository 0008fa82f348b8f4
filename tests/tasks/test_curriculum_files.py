import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from topojax.tasks.curriculum import load_curriculum

FIXTURE = Path(__file__).parents[1] / "fixtures" / "curriculum_v1.yaml"
CLEAN = FIXTURE.read_text()
EXPECTED = (
    (4, 5),
    (0, 1),
    20,
    (
        ("open", 0, (3, 4), (), 0, -0.01, -0.2, 1),
        ("crowded", 10, None, ((1, 1), (2, 3)), 0.01, -0.01, -0.5, 2),
    ),
)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "plan.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return dataclasses.astuple(load_curriculum(path))

    return read


TYPED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": f"# été\n{CLEAN}".encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "exponents": CLEAN.replace("0.01", "1e-2").replace("10", "1e1"),
    "quoted numbers": re.sub(r"(-?[\d.]+)", r'"\1"', CLEAN),
    "leading zero": CLEAN.replace("10", "010"),
    "whole floats": CLEAN.replace("20", "20.0"),
    "minus sign": CLEAN.replace("-0", "\N{MINUS SIGN}0"),
    "no-break spaces": CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    "trailing tabs and comments": "---\n#\ta\n" + CLEAN.replace("\n", " \t\n"),
    "capitals": CLEAN.replace("random", "Random"),
    "empty obstacles": CLEAN.replace("[3, 4]", "[3, 4]\n    obstacles:"),
    "block lists": yaml.safe_dump(yaml.safe_load(CLEAN)),
    "merge key": CLEAN.replace("- name: open", "- &open\n    name: open").replace(
        "step_reward: -0.01\n    obstacle", "<<: *open\n    obstacle"
    ),
}


@pytest.mark.parametrize("name", TYPED)
def test_a_file_as_people_type_it_reads_like_the_clean_one(read, name):
    assert read(TYPED[name]) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("    goal: random", "\tgoal: random", "line 12, column 1: a tab"),
        ("goal: random", "goal:\trandom", "line 12, column 10: a tab"),
        ("max_steps", "max_step", "line 4: unknown key 'max_step'; did you mean 'max_steps'"),
        ("goal_reward", "gaol_reward", "line 17: stages[1]: unknown key 'gaol_reward'"),
        ("[2, 3]", "[4, 3]", "line 13: stages[1].obstacles[1]: [4, 3] is off the 4x5 grid"),
        ("[0, 1]", "[0, -1]", "line 3: start: [0, -1] is off the 4x5 grid"),
        ("episode: 10", "episode: 0", "line 11: stages[1].start_episode: stages are out of order"),
        ("episode: 0", "episode: 1", "line 7: stages[0].start_episode: the first stage must"),
        ("    start_episode: 10\n", "", "line 10: stages[1]: 'start_episode' is missing"),
        ("[2, 3]", "[1, 1]", "line 13: stages[1].obstacles[1]: [1, 1] is already an obstacle"),
        ("[2, 3]", "[0, 1]", "line 13: stages[1].obstacles[1]: [0, 1] is already the start"),
        ("random", "[2, 3]", "line 13: stages[1].obstacles[1]: [2, 3] is already the goal"),
        ("[3, 4]", "[0, 1]", "line 8: stages[0].goal: [0, 1] is already the start"),
        ("[3, 4]", "(3, 4)", "line 8: stages[0].goal: Expected `str` matching"),
        ("[3, 4]", "[3, 4, 0]", "line 8: stages[0].goal: Expected `array` of length <= 2"),
        ("[3, 4]", "[3, 4", "line 9, column 16: not valid YAML"),
        ("crowded", "open", "line 10: stages[1].name: two stages are named 'open'"),
        ("-0.5", "-0,5", "line 16: stages[1].obstacle_reward: Expected `float`, got `str`"),
        ("-0.5", ".nan", "line 16: stages[1].obstacle_reward: Expected `float`, got `str`"),
        ("prob: 0.01", "prob: 10", "line 14: stages[1].resample_prob: Expected `float` <= 1"),
        ("20", "2.5", "line 4: max_steps: Expected `int`"),
        ("20", "1:30", "line 4: max_steps: Expected `int`"),
        ("20", "yes", "line 4: max_steps: Expected `int`"),
        ("20", "20\nmax_steps: 30", "line 5: the key 'max_steps' appears twice"),
        ("20", "!!python/name:math.pi ''", "line 4: max_steps: the tag"),
        ("20", "2\x000", "line 4: a control character"),
        ("[4, 5]", "100000", "line 2: grid_size: Expected `int` <= 128"),
        ("version: 1", "version: 2", "line 1: version: this TopoJAX reads version 1"),
    ],
)
def test_an_error_names_the_place(read, old, new, message):
    with pytest.raises(ValueError, match=re.escape(f"plan.yaml, {message}")):
        read(CLEAN.replace(old, new))


UNUSABLE = {
    "empty": "# nothing\n",
    "no stages": "stages: []",
    "Expected `object`, got `array`": "- a\n- b",
    "larger than 256 KiB": CLEAN + "#" * 2**18,
    "nested too deeply": "- " * 5000,
    "includes itself": "stages:\n  - &a {<<: *a}",
    "not text in UTF-8, UTF-16 or Windows-1252": b"\x81\x8d",
    "too many to leave room": "{grid_size: [1, 2], stages: [{obstacles: [[0, 1]]}]}",
}


@pytest.mark.parametrize("message", UNUSABLE)
def test_a_file_that_is_no_curriculum_says_why(read, message):
    with pytest.raises(ValueError, match=message):
        read(UNUSABLE[message])


def test_a_dict_reads_like_the_file_and_its_errors_name_the_keys():
    plan = yaml.safe_load(CLEAN) | {"start": np.array([0, 1])}
    assert dataclasses.astuple(load_curriculum(plan)) == EXPECTED
    plan["stages"][0]["goal"] = (9, 9)
    with pytest.raises(ValueError, match=re.escape("curriculum: stages[0].goal: [9, 9] is off")):
        load_curriculum(plan)

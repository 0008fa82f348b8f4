import shutil
from pathlib import Path

import jax
import pytest

import topojax
from topojax.agents import evaluate, load_policy
from topojax.agents.storage import FILE_NAME
from topojax.cli.train import train_and_report
from topojax.runs.checkpoint import read_checkpoint

# `topojax train TopoJAX/Curriculum-v0 --set stage=0 --steps 40960 --lanes 32 --ppo width=16`
FIXTURE = Path(__file__).parents[1] / "fixtures/format-1.checkpoint"
SHORTEST = 12  # steps between opposite corners of a 7×7 grid


@pytest.mark.slow
def test_the_first_stage_of_the_curriculum_is_learnt(tmp_path):
    given = {"ids": ["TopoJAX/Curriculum-v0"], "options": {"stage": 0}}
    summary = train_and_report(given | {"ppo": {"steps": 60_000, "lanes": 32}}, tmp_path)
    assert summary["heldout_success"] == 1 and summary["heldout_length"] < SHORTEST + 1
    assert summary["random_success"] < 0.3


@pytest.mark.slow
def test_point_mass_is_learnt_from_states(tmp_path):
    given = {"ids": ["TopoJAX/PointMass-v0"], "options": {"observation": "state"}}
    summary = train_and_report(given | {"ppo": {"steps": 200_000, "lanes": 64}}, tmp_path)
    assert summary["heldout_success"] > 0.9 and summary["random_success"] < 0.1


def test_a_policy_of_format_1_still_walks_to_its_goal():
    env, params = topojax.make("TopoJAX/Curriculum-v0", stage=0)
    scores = evaluate(load_policy(FIXTURE), env, params, jax.random.key(0))
    assert scores["success"] == 1 and SHORTEST <= scores["length"] < SHORTEST + 2
    with pytest.raises(ValueError, match="run must be an integer from 0 to 0"):
        load_policy(FIXTURE, run=1)


def test_a_finished_run_of_format_1_goes_on_when_given_more_steps(tmp_path):
    shutil.copy(FIXTURE, tmp_path / FILE_NAME)
    summary = train_and_report({"ppo": {"steps": 45_056}}, tmp_path, resume=True)
    before, after = (
        read_checkpoint(p).leaves["history/return"] for p in (FIXTURE, tmp_path / FILE_NAME)
    )
    assert (len(before), len(after)) == (40, 44) and (after[:40] == before).all()
    assert summary["heldout_success"] == 1


@pytest.mark.slow
def test_the_default_run_reaches_most_goals_in_new_layouts(tmp_path):
    summary = train_and_report({}, tmp_path)
    assert summary["episodes"] == 1000 and summary["heldout_layouts"] > 500
    assert summary["heldout_success"] >= 0.8 and summary["random_success"] < 0.05

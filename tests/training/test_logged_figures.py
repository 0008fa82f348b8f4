"""What training logs of a policy that does not learn is what `evaluate` finds."""

import csv
import dataclasses
import functools
import re

import jax
import numpy as np
import pytest

import topojax
from topojax import World, levels
from topojax.agents import PPOConfig, evaluate
from topojax.agents.guided.recipe import GuidedRecipe
from topojax.env.options import Options
from topojax.io.progress import Progress
from topojax.training import Learnability, Replay, train

LANES, EPISODES = 256, 1000
SHORT = PPOConfig(LANES * 8 * 24, LANES, 8, minibatches=1, width=4, depth=1, learning_rate=1e-20)
NEAR = World.from_text("@G#\n###\n###")
FAR = World.from_text("@.....\n#####.\n.G....")


def plain():
    """Only wins can end within the first seven iterations, and then most lanes time out at once."""
    return topojax.make(World.from_text("@..\n...\n..G"), max_steps=60), SHORT, {}


def recurrent():
    """The lanes of the easy world end many more episodes than the others."""
    made = topojax.make(topojax.Bank([NEAR, FAR]), max_steps=60, next_world="same")
    return made, dataclasses.replace(SHORT, network="gru"), {}


def new_levels():
    """Most episodes outlast a round."""
    made = topojax.make(levels.sampler("scatter", size=7, n_obstacles=(0, 4)), max_steps=60)
    return made, SHORT, {"curriculum": Replay(capacity=8, round=2, replayed=0)}


def replayed_levels():
    """The stored levels are those that are won at once, which says nothing of the sampler's."""
    made = topojax.make(levels.sampler("scatter", size=5, n_obstacles=0), max_steps=24)
    return made, SHORT, {"curriculum": Replay(capacity=8, round=2, replayed=0.5, edited=0)}


def learnable_levels():
    made = topojax.make(levels.sampler("scatter", size=5, n_obstacles=0), max_steps=24)
    return made, SHORT, {"curriculum": Learnability(capacity=8, episodes=2)}


def guided():
    """Training favours the easy world, moves starts towards the goal, and pays for progress."""
    easy, hard = (
        dataclasses.replace(world, pinned_horizon=horizon)
        for world, horizon in ((NEAR, 15), (FAR, 45))
    )
    bank = topojax.build_bank([easy, hard])
    config = dataclasses.replace(SHORT, steps=SHORT.steps // 2)
    recipe = GuidedRecipe(chosen_starts=0.4, block_reward=0.2)
    ppo, params = recipe.prepare(bank, Options(), config)
    how = {"network": ppo.module, "extra_loss": ppo.extra_loss, "inside": (ppo.env, params)}
    return topojax.make(bank), config, how


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The plain environment of a way, its run, and the notes that it showed."""

    @functools.cache
    def run(way):
        (made, config, how), notes = way(), []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Progress, "advance", lambda self, *_, note="": notes.append(note))
            out = tmp_path_factory.mktemp("run")
            return made, train(*how.pop("inside", made), config, out=out, **how), notes

    return run


def test_the_curriculum_plots_the_levels_that_it_chooses(trained):
    run = trained(new_levels)[1]
    routes = run.history["level_route"][:, 0]
    assert (routes[::2] == routes[1::2]).all() and len(set(routes)) > 2 and routes.min() > 0
    assert 0 < run.history["level_betti_1"].mean() < 5 and (run.folder / "curriculum.png").exists()


@pytest.mark.parametrize(
    ("way", "counted"),  # the share of the lanes that a row's figures are worth
    [
        (plain, 1),
        (recurrent, 1),
        (guided, 0.3),
        (new_levels, 1),
        pytest.param(replayed_levels, 0.5, marks=pytest.mark.slow),
        pytest.param(learnable_levels, 0.5, marks=pytest.mark.slow),
    ],
)
def test_every_logged_figure_agrees_with_evaluate(way, counted, trained):
    made, run, notes = trained(way)
    wanted = evaluate(run.policy, *made, jax.random.key(0), EPISODES)
    assert 0.1 < wanted["success"] < 0.7

    # A figure between 0 and `most` has a variance of at most mean × (most − mean).
    most = {"success": 1, "return": 1, "length": made[0].step_limit(made[1])}
    share = 1 / (LANES * counted) + 1 / EPISODES
    error = {name: np.sqrt(mean * (most[name] - mean) * share) for name, mean in wanted.items()}
    rows = list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))
    for name, mean in wanted.items():
        logged = [float(row[name]) for row in rows if row[name]]
        overall = run.history[name].sum() / run.history["episodes"].sum()
        assert overall == pytest.approx(mean, abs=3 * error[name]), name
        assert logged == pytest.approx([mean] * len(logged), abs=4 * error[name]), name
        assert len(logged) >= len(rows) // 3 and rows[-1][name]
    shown = [int(found) / 100 for found in re.findall(r"success (\d+)%", " ".join(notes))]
    assert shown and shown == pytest.approx(
        [wanted["success"]] * len(shown), abs=4 * error["success"]
    )


def test_the_weights_of_guided_outcomes_make_worlds_starts_and_hunches_those_of_evaluate():
    worlds = [dataclasses.replace(FAR, pinned_horizon=horizon) for horizon in (20, 60)]
    ppo, params = GuidedRecipe(chosen_starts=0.4).prepare(
        topojax.build_bank(worlds), Options(), SHORT
    )

    def first_step(key):
        state, _ = ppo.env.reset(key, params)
        weight = ppo.env.env.step(key, state, 0, params)[1].info["training_outcome"].weight
        return weight, state.world, state.own.summary.goal_prior, state.position

    keys = jax.random.split(jax.random.key(0), 4000)
    weight, world, hunch, start = jax.device_get(jax.jit(jax.vmap(first_step))(keys))
    assert world.mean() < 0.3 and np.bincount(hunch).max() > 0.3 * len(keys) and start.any()
    assert np.bincount(world, weight) / weight.sum() == pytest.approx([1 / 2] * 2, abs=0.05)
    assert np.bincount(hunch, weight) / weight.sum() == pytest.approx([1 / 8] * 8, abs=0.035)
    assert not start[weight > 0].any()

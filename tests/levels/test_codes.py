"""The codes that a network gets planes for are those that views show."""

import jax
import numpy as np
import pytest

import topojax
from topojax import World, levels
from topojax.agents import PPO, Policy, PPOConfig, visible_codes
from topojax.agents.policy import warn_of_new_codes


def shown(worlds, **options):
    """The codes in the host's views from every cell of `worlds`."""
    views = topojax.make(topojax.Bank(worlds), **options)[1].tables.views
    return tuple(np.unique(views)[1:].tolist())


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("scatter", {}),
        ("scatter", {"base": "torus", "obstacle_side": 1}),
        ("maze", {"base": "cylinder"}),
        ("chambers", {"base": "klein"}),
        ("chambers", {"n_chambers": 0, "n_decoys": 0}),
    ],
)
def test_the_codes_of_a_sampler_are_those_that_its_levels_show(name, fields):
    sample = levels.sampler(name, size=11, **fields)
    generate = jax.jit(sample)
    worlds = [levels.to_world(generate(jax.random.key(seed))) for seed in range(3)]
    for options in {}, {"view_radius": 1, "goal": False}:
        assert visible_codes(*topojax.make(sample, **options)) == shown(worlds, **options)


def test_edits_can_open_a_maze_to_the_outside():
    assert visible_codes(*topojax.make(levels.sampler("maze")), edited=True) == (1, 4, 5, 6)


@pytest.mark.parametrize("row", ["@.2.G", "@.2.G\n.222.\n.222."], ids=["one door", "many doors"])
def test_bump_doors_bring_no_holes_hazards_or_wormholes(row):
    world = World.from_text(row + "\n..#..\n..#..")
    assert visible_codes(*topojax.make(world)) == (1, 3, 4, 5, 6)


def test_a_policy_of_scatter_levels_is_told_of_holes():
    env, params = topojax.make(levels.sampler("scatter"))
    policy = Policy(PPO(env, PPOConfig(), visible_codes(env, params)).network, None)
    with pytest.warns(UserWarning, match="never saw in training: hole"):
        warn_of_new_codes(policy, *topojax.make(World.from_text("@..\n.O.\n..G")))

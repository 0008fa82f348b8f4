import itertools

import jax
import pytest

import topojax
from tests.agents.toys import default_worlds
from topojax.agents import ICMBonus
from topojax.training.default_worlds import (
    HELDOUT_SEEDS,
    SEEDS,
    default_recipes,
    generated,
    prebuilt,
)
from topojax.training.problem import job_of, keep_apart, worlds_of
from topojax.training.settings import settle


def apart(given):
    return [{world.digest() for world in part} for part in worlds_of(settle(given))]


@pytest.fixture(scope="module")
def worlds():
    return default_worlds()


def test_the_default_worlds_are_15_by_15_on_all_six_surfaces(worlds):
    assert len({world.surface.name for world in worlds}) == 6
    assert {world.size for world in worlds} == {(15, 15)}


def test_only_the_default_worlds_have_their_own_lambda_and_a_resumed_run_keeps_its_own():
    assert settle({}).ppo.gae_lambda == 0.9
    assert settle({"levels": "maze"}).ppo.gae_lambda == 0.8
    earlier = settle({"ppo": {"gae_lambda": 0.8}}).plain()
    assert settle({}, earlier).ppo.gae_lambda == 0.8


def test_a_held_out_seed_that_repeats_a_training_layout_is_dropped():
    trained, heldout = apart({"seeds": [0, 1], "heldout_seeds": [1, 2]})
    assert len(heldout) == 6 and not heldout & trained


def test_a_withheld_layout_takes_all_its_copies_out_of_training(worlds):
    kept, withheld = keep_apart(worlds * 3)
    assert (len(kept), len(withheld)) == (30, 2)
    assert not {world.digest() for world in kept} & {world.digest() for world in withheld}


def test_one_layout_is_never_called_held_out(worlds, tmp_path):
    topojax.Bank(worlds[:1] * 5).save(tmp_path / "one.bank")
    assert not job_of(settle({"bank": tmp_path / "one.bank"})).heldout.unseen


@pytest.mark.parametrize("track", ["episode", "lifetime"])
def test_levels_are_called_endless_only_if_lanes_leave_them(track):
    job = job_of(settle({"levels": "maze", "options": {"size": 7, "track": track}}))
    assert job.description.startswith("endless" if track == "episode" else "one maze level")


@pytest.mark.parametrize(
    "source", [{"levels": "maze", "curriculum": "replay"}, {"recipe": "guided"}]
)
def test_the_commands_bonus_reaches_a_curriculum_and_a_recipe(source):
    few = {} if "levels" in source else {"seeds": [0], "heldout_seeds": [1]}
    algorithm = job_of(settle({**source, **few, "bonus": "icm"})).algorithm
    assert algorithm.bonus == ICMBonus()


def test_a_grid_has_every_combination_whatever_the_order_of_its_fields():
    sweep = {"clip": [0.1, 0.2], "learning_rate": [1, 2]}
    labels = settle({"sweep": sweep, "runs": 2}).labels
    assert labels == settle({"sweep": dict(reversed(sweep.items())), "runs": 2}).labels
    found = [(run["learning_rate"], run["clip"], run["seed"]) for run in labels]
    assert found == list(itertools.product([1, 2], [0.1, 0.2], [0, 1]))


def test_global_observations_have_one_shape_in_training_and_evaluation(worlds, tmp_path):
    large = topojax.build_bank("TopoJAX/Grid2D-v0", size=24).worlds
    topojax.Bank(worlds + large).save(tmp_path / "mixed.bank")
    given = {"bank": tmp_path / "mixed.bank", "options": {"obs_mode": "global"}}
    problem = job_of(settle(given))
    assert problem.heldout.env.observation_spec == problem.algorithm.env.observation_spec
    played = problem.heldout.env.evaluation_options(jax.random.key(0), problem.heldout.params, 50)
    assert {problem.heldout.bank.world(int(k)).digest() for k in played["world"]} == apart(given)[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ids": ["TopoJAX/Decoy4-50-v0"]}, "did you mean 'TopoJAX/Decoys4-50-v0'"),
        ({"ids": ["TopoJAX/Pointmass-v0"]}, "did you mean 'TopoJAX/PointMass-v0'"),
        ({"ids": ["TopoJAX/Maze-50-v0"], "bank": "a.bank"}, "not both"),
        ({"ids": ["TopoJAX/Maze-50-v0", "TopoJAX/Retina-v0"]}, "train it alone"),
        ({"bank": "a.bank", "seeds": [1]}, "leave out --seeds"),
        ({"bank": "a.bank", "options": {"size": 9}}, "size cannot apply"),
        ({"options": {"p_slip": 2}}, "p_slip must be"),
        ({"options": {"autoreset": False}}, "leave autoreset=False out"),
        ({"ppo": {"epoch": 2}}, "did you mean 'epochs'"),
        ({"seed": -1}, "seed must be an integer"),
        ({"seeds": range(10**15)}, "use fewer seeds"),
    ],
)
def test_bad_settings_get_a_clear_error(given, message):
    with pytest.raises(ValueError, match=message):
        job_of(settle(given))


@pytest.mark.parametrize("stride", [97, pytest.param(1, marks=pytest.mark.slow)])
def test_the_default_worlds_that_come_with_the_package_are_the_generators(stride):
    seeds = [*SEEDS, *HELDOUT_SEEDS]
    made = generated(default_recipes({}), seeds[::stride])
    shipped = prebuilt()
    assert len(shipped) == 6 * len(seeds)
    chosen = [world for place, world in enumerate(shipped) if place // 6 % stride == 0]
    assert [(w.digest(), w.certificate) for w in chosen] == [
        (w.digest(), w.certificate) for w in made
    ]


def test_only_an_mlp_in_the_unchanged_default_worlds_is_narrow():
    others = {"options": {"size": 25}}, {"ppo": {"network": "gru"}}, {"levels": "maze"}
    assert [settle(given).ppo.width for given in ({}, *others)] == [32, 64, 64, 64]
    assert settle({}, settle({"ppo": {"width": 64}}).plain()).ppo.width == 64

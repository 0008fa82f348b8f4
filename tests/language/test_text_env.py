"""`make_text` tells a model the whole of its view, and nothing else."""

import copy
import pickle

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import topojax
import topojax_gym_bridge as bridge
from tests.language.players import view_in
from topojax import World, levels
from topojax.suite import score
from topojax.wrappers import FrameStack

SURFACE, HOLES = "TopoJAX/WhichSurface-v0", "TopoJAX/HowManyHoles-v0"
EVERYTHING = World.from_text("..O..a\n./@!..\n.#.a.G\n......")


def beside_a_closed_room(beyond, **fields):
    """The agent's room, with a hidden door; and eight columns that it cannot see."""
    room = "#####", "#@..#", "#...9", "#...#", "#####"
    return World.from_text("\n".join(map(str.__add__, room, beyond.split())), **fields)


NEAR = beside_a_closed_room("........ ........ G....... ........ ........")
FAR = beside_a_closed_room("..!..a.G .####.O. ...#.... .#.2.a.. ........", base="klein")


@pytest.mark.parametrize("options", [{}, {"actions": "fourway"}, {"actions": "words"}], ids=str)
def test_worlds_that_differ_only_out_of_sight_give_the_same_text_and_pictures(options):
    assert NEAR.certificate["horizon"] != FAR.certificate["horizon"]
    told = []
    for world in NEAR, FAR:
        env, rng = bridge.make_text(world, image=True, **options), np.random.default_rng(0)
        replies = rng.choice([*env.action_names[:3], "hm"], 14).tolist()
        steps = [env.reset(seed=1), *map(env.step, replies)]
        told.append([(step[0], step[-1]["image"].tobytes()) for step in steps])
    assert told[0] == told[1] and len(set(told[0])) > 4


def test_score_tells_a_text_agent_the_same_of_such_worlds():
    def first_prompts(world):
        prompts = set()

        def agent(conversations):
            prompts.update(each[0]["content"] for each in conversations)
            return ["left"] * len(conversations)

        score(agent, [world], episodes=24)
        return prompts

    env = bridge.make_text(NEAR)
    assert first_prompts(NEAR) == first_prompts(FAR) == {env.reset(seed=k)[0] for k in range(24)}


@pytest.mark.parametrize("id", [SURFACE, HOLES])
def test_a_question_opens_with_the_same_words_whatever_its_answer(id):
    env = bridge.make_text(id)
    words, truths = set(), set()
    for seed in range(30):
        words.add(env.reset(seed=seed)[0].partition("You see:")[0])
        truths.add(env.step(env.action_names[-1])[-1]["truth"])
    assert len(words) == 1 and len(truths) > 3


@pytest.mark.parametrize(
    ("id", "options"),
    [
        (EVERYTHING, {}),
        (EVERYTHING, {"view_radius": 1, "p_slip": 0.3}),
        ("TopoJAX/ClownChase-v0", {}),
        (levels.sampler("scatter", size=7, base="all"), {}),
        (SURFACE, {}),
    ],
    ids=["map", "slips", "clowns", "levels", "question"],
)
def test_the_text_loses_no_cell_of_the_view_and_changes_no_step(id, options):
    text, plain = bridge.make_text(id, **options), bridge.make(id, **options)
    rng, moves = np.random.default_rng(0), 3 + (id == SURFACE)
    for seed in range(3):
        told, shown = text.reset(seed=seed), plain.reset(seed=seed)
        for action in rng.integers(moves, size=25).tolist():
            assert (view_in(told[0]) == shown[0]).all() and told[1:-1] == shown[1:-1]
            assert told[0] in text.observation_space
            legend = told[0].partition("Legend: ")[2].splitlines()[0].split("; ")
            assert len(legend) == 1 + len(np.unique(shown[0]))
            if any(told[2:4]):
                break
            told, shown = text.step(f"Hm. {text.action_names[action].upper()}!"), plain.step(action)


@pytest.fixture(scope="module", params=["gridworld", "words", "question"])
def any_env(request):
    if request.param == "question":
        return bridge.make_text(SURFACE)
    return bridge.make_text(EVERYTHING, **{"actions": "words"} if request.param == "words" else {})


@pytest.mark.parametrize("reply", ["", "?!\0\ud800", "no " * 10**6], ids=["empty", "odd", "huge"])
def test_a_reply_without_an_action_costs_a_step_and_is_told_so(any_env, reply):
    first, _ = any_env.reset(seed=0)
    prompt, reward, terminated, truncated, info = any_env.step(reply)
    assert (reward, terminated, truncated) == (0, False, False)
    assert (info["steps"], info["action"], info["success"]) == (1, None, False)
    assert "named no action" in prompt and (view_in(prompt) == view_in(first)).all()
    assert "named no action" not in any_env.step("left")[0]


@given(reply=st.text())
def test_no_reply_breaks_a_step(any_env, reply):
    any_env.reset(seed=0)
    assert any_env.step(reply)[0] in any_env.observation_space


def test_silence_on_a_wormhole_moves_only_the_clock_until_time_runs_out():
    env = bridge.make_text(World.from_text("@a.\n..a\n..G"), actions="fourway", max_steps=3)
    assert "you have 3 steps" in env.reset(seed=0)[0]
    assert env.step("right")[-1]["position"] == env.step("")[-1]["position"] == (2, 1)
    prompt, *_, truncated, _ = env.step("")
    assert truncated and prompt.endswith("You did not reach the goal.")


@pytest.mark.parametrize("id", [SURFACE, HOLES])
def test_the_scripted_solver_can_answer_from_the_text_alone(id):
    env, solver = bridge.make_text(id), topojax.make(id)[0].solver()
    act = jax.jit(solver.act)
    for seed in range(6):
        memory, prompt, done = solver.init(), env.reset(seed=seed)[0], False
        while not done:
            memory, action = act(memory, view_in(prompt))
            prompt, reward, *ends, info = env.step(f"Action: {env.action_names[action]}")
            done = any(ends)
        assert reward == 1 and info["success"] and prompt.endswith("Your answer is right.")


def test_several_goals_are_named_in_the_legend_and_only_the_asked_one_ends_the_episode():
    env = bridge.make_text(World.from_text("@..\n...\n..G"), n_goals=2, actions="fourway")
    prompt, info = env.reset(seed=0, options={"goal_index": 1})
    name, (x, y) = info["instruction"]["category"], env.unwrapped.goals[1].cell
    assert prompt.startswith(f"Task: {info['instruction']['text']}")
    grid = [row.split() for row in prompt.partition("You see:\n")[2].splitlines()[:7]]
    assert f"{grid[3 + y][3 + x]} {name}" in prompt and f"{grid[5][5]} treasure" in prompt
    ends = [env.step(reply)[2] for reply in ["right"] * x + ["down"] * y]
    assert ends == [False] * (x + y - 1) + [True]


def test_stop_gives_up_or_wins():
    world = World.from_text("@G.\n...\n...")
    for wins in False, True:
        env = bridge.make_text(world, actions="words", stop_to_succeed=wins)
        env.reset(seed=0)
        prompt, reward, terminated, _, _ = env.step("I stop.")
        assert terminated and reward == wins and prompt.endswith("You reached the goal.") == wins


def test_a_boat_is_warned():
    assert "You are a boat" in bridge.make_text("TopoJAX/IceShip-v0").reset(seed=0)[0]
    assert "boat" not in bridge.make_text(EVERYTHING).reset(seed=0)[0]


def test_a_mechanics_tile_keeps_apart_from_a_built_in_glyph():
    tile = topojax.Tile("#", (9, 9, 9))

    class WetPaint(topojax.Mechanic):
        tiles = (tile,)

        def marks(self, lane):
            return [topojax.Mark(tile, np.array([1, 0]))]

    env = bridge.make_text(
        World.from_text("@.#\n...\n..G"), mechanics=[WetPaint()], actions="fourway"
    )
    prompt, _ = env.reset(seed=0)
    assert "^ a #" in prompt and "a wet paint" in prompt


def test_it_is_a_gymnasium_environment_that_can_be_copied_and_made_again():
    env = bridge.make_text("TopoJAX/Maze-50-v0", size=9, seed=2)
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)
    env.reset(seed=1)
    others = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gymnasium.make(env.spec)]
    others[-1].reset(seed=1)
    assert {other.step("forward")[0] for other in others} == {env.step("forward")[0]}


def test_bad_input_is_refused_with_the_cause():
    inner, params = topojax.make(EVERYTHING)
    for id, options, cause in [
        (EVERYTHING, {"obs_mode": "global"}, "not from obs_mode='global'"),
        (EVERYTHING, {"actions": "waypoint"}, "text has no waypoints"),
        (EVERYTHING, {"image": "yes"}, "image must be True or False"),
        (FrameStack(inner, 2), {"params": params}, "which FrameStack changes"),
        ("TopoJAX/Retina-v0", {}, "only gridworlds and questions"),
    ]:
        with pytest.raises(ValueError, match=cause):
            bridge.make_text(id, **options)
    env = bridge.make_text(EVERYTHING)
    for reply in "left", "hm":
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(reply)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="a reply is a string"):
        env.step(2)

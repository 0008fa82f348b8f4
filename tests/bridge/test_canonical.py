"""The image-and-language layer on worlds that are drawn here, so that the answers are known."""

import copy
import dataclasses
import json
import math
import pickle

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

import topojax
import topojax_gym_bridge as bridge
from tests.bridge.twins import assert_same
from topojax import World
from topojax.paint.tiles import AGENT_COLOUR, CELL_TILES
from topojax.worlds.codes import Cell, Texture
from topojax_gym_bridge.canonical import describe_goal, wrap
from topojax_gym_bridge.canonical.instructions import TEMPLATES
from topojax_gym_bridge.canonical.spec import HEAD, INSTRUCTION, STATE, STRUCTURED, TEXT, TOPDOWN

MAP = """
.........
.#####...
.#.G.#.O.
.#...#...
.##/##...
.........
....@..!.
.........
"""
ROOM = World.from_text(MAP)
MAZE = "TopoJAX/Maze-50-v0"
SMALL = {"image_size": 30, "actions": "words"}
LEFT_TURN = math.pi / 2


def facing_up(world=ROOM, goal_index=None, **options):
    """An environment whose episode has begun with the agent facing up, and what `reset` gave."""
    env = bridge.make(world, **SMALL | options)
    for seed in range(50):
        obs, info = env.reset(seed=seed, options={"goal_index": goal_index})
        if info["privileged"]["world_pose"][2] == -LEFT_TURN:
            return env, obs, info


def say(env, words):
    names = {"l": "turn_left", "r": "turn_right", "f": "move_forward", "s": "stop"}
    return [env.step(names[letter]) for letter in words][-1]


def test_the_text_and_the_json_tell_what_is_in_view():
    _, obs, _ = facing_up()
    cells = {(cell["f"], cell["r"]): cell for cell in json.loads(obs[STRUCTURED])["cells"]}
    terrains = {(2, 0): "wall", (2, -1): "doorway", (0, 3): "drop", (-2, 0): "edge"}
    assert {at: cells[at]["terrain"] for at in terrains} == terrains and (1, 0) not in cells
    assert obs[TEXT] == (
        "You can walk 1 cell ahead. In sight: a doorway 2 cells ahead and 1 cell to the left; "
        "a deadly drop 3 cells to the right."
    )
    assert obs[INSTRUCTION] == "Walk to the treasure in the room that has 1 door."


def test_the_text_names_six_things_at_most_and_a_goal_first():
    world = World.from_text("G......\n.......\n.O.O.O.\n...@...\n.O.O.O.\n.......\n.O.O.O.")
    text = facing_up(world)[1][TEXT]
    assert text.startswith("Ahead is a pit. Behind you is a pit. In sight: the treasure 3 cells")
    assert text.count(";") == 5


def test_the_view_is_centred_on_black_with_a_tile_for_each_cell():
    image = facing_up(image_size=75)[1][HEAD]  # tiles of 10 pixels, and 5 to spare
    assert not image[:2].any() and not image[72:].any()
    assert not image[:, :2].any() and not image[:, 72:].any()
    tiles = image[2:72, 2:72].reshape(7, 10, 7, 10, 3).swapaxes(1, 2)
    assert (tiles[1, 3] == CELL_TILES[Cell.WALL].colour).all()
    assert (tiles[2, 3] == CELL_TILES[Cell.EMPTY].colour).all()
    assert tuple(tiles[3, 6, 0, 0]) == CELL_TILES[Cell.HAZARD].colour
    assert tuple(tiles[3, 3, 5, 5]) == AGENT_COLOUR


def test_every_goal_has_a_picture_of_its_own_where_the_json_puts_it():
    world = World.from_text("G...\n.@..\n....")
    _, obs, _ = facing_up(world, n_goals=5, image_size=70)
    tiles = obs[HEAD].reshape(7, 10, 7, 10, 3).swapaxes(1, 2)
    cells = [cell for cell in json.loads(obs[STRUCTURED])["cells"] if "objects" in cell]
    pictures = {tiles[3 - cell["f"], 3 + cell["r"]].tobytes() for cell in cells}
    bare = np.full((10, 10, 3), CELL_TILES[Cell.EMPTY].colour, np.uint8)
    assert len(pictures - {bare.tobytes()}) == 5


def test_the_map_shows_the_agent_and_only_what_it_has_seen():
    env, obs, _ = facing_up(topdown=True, image_size=18)  # 2 pixels to a cell, and a row to spare
    cells = obs[TOPDOWN][1:17:2, ::2]
    assert not obs[TOPDOWN][[0, 17]].any() and tuple(cells[6, 4]) == AGENT_COLOUR
    assert np.array_equal((cells != cells[0, 0]).any(axis=2), env.cell_mask("observed"))


def test_the_map_of_a_world_with_more_cells_than_pixels_still_shows_the_agent():
    image = facing_up(topdown=True, image_size=7)[1][TOPDOWN]
    assert (image == AGENT_COLOUR).all(axis=2).sum() == 1


def test_the_pose_adds_up_laps_of_a_glued_surface():
    world = World.from_text("G....\n.....\n..@..\n.....", base="klein")
    env = facing_up(world, reward_mode="none", max_steps=99)[0]
    obs, *_, info = say(env, "r" + "f" * 10)
    assert info["position"] == (2, 2) and np.array_equal(
        obs[STATE], np.float32([0, -10, -LEFT_TURN])
    )


def test_the_pose_is_exact_through_a_wormhole():
    env = facing_up(World.from_text("a.....G\n.......\n.....a.\n.....@."))[0]
    obs, *_, info = say(env, "f")
    assert obs[STATE].tolist() == [3, 5, 0] and info["canonical"]["waypoint"] == [3, 5, 0, 0]


def test_a_hazard_ends_the_episode_without_success():
    _, reward, terminated, _, info = say(facing_up()[0], "rfff")
    assert terminated and not reward and not info["success"]


@pytest.mark.parametrize(("words", "wins"), [("lfrff", False), ("lfrfff", True), ("lfrffff", True)])
def test_a_stop_within_one_cell_of_the_goal_wins_and_takes_no_step(words, wins):
    env = facing_up(stop_to_succeed=True, reward_mode="goal", max_steps=20)[0]
    assert not any(say(env, words)[1:4])
    _, reward, terminated, truncated, info = say(env, "s")
    assert terminated and not truncated and info["steps"] == len(words) and info["success"] == wins
    assert reward == info["episode_return"] == pytest.approx(wins * (1 - 0.9 * len(words) / 20))


def test_a_waypoint_takes_the_fewest_primitives_and_shuns_a_hazard():
    env = facing_up(actions="waypoint")[0]
    *_, info = env.step([2.4, 0.6, 9, -LEFT_TURN])
    assert info["position"] == (3, 4) and info["steps"] == 6  # three cells and three turns
    assert info["privileged"]["world_pose"][2] == 0 and info["canonical"]["waypoint_reached"]
    *_, info = facing_up(actions="waypoint")[0].step([0, -3, 0, 0])
    assert info["canonical"]["words"] == ["wait"] and not info["canonical"]["waypoint_reached"]


def test_only_the_chosen_goal_pays():
    corridor = World.from_text("###\n#G#\n#.#\n#@#\n###")
    env, obs, _ = facing_up(corridor, goal_index=0, n_goals=2)
    assert env.goals == (((1, 1), "treasure"), ((1, 2), "key")) and "treasure" in obs[INSTRUCTION]
    assert [say(env, "f")[1] for _ in range(2)] == [0, 1]
    env, obs, _ = facing_up(corridor, goal_index=1, n_goals=2)
    assert "key" in obs[INSTRUCTION] and [say(env, "f")[1] for _ in range(2)] == [1, 0]


def test_the_horizon_grows_for_a_goal_that_lies_farther_than_the_worlds_own():
    world = World.from_text("G" + "#" * 40 + "\n@" + "." * 40 + "\n" + "#" * 41)
    env = facing_up(world, goal_index=1, n_goals=5, reward_mode="goal")[0]
    farthest = max(x for (x, _), _ in env.goals)
    horizon, (steps, _) = 10 * math.ceil(0.3 * (1 + farthest)), env.goals[1].cell
    assert env.horizon == horizon > world.certificate["horizon"]
    assert say(env, "r" + "f" * steps)[1] == pytest.approx(1 - 0.9 * (1 + steps) / horizon)
    env.reset(options={"goal_index": 0})
    assert env.horizon == world.certificate["horizon"]


def test_hindsight_names_a_goal_a_place_or_an_offset():
    textures = np.zeros(ROOM.cells.shape, np.uint16)
    textures[0] = 1 << Texture.HALLWAY
    env = facing_up(dataclasses.replace(ROOM, textures=textures))[0]
    expected = {
        (3, 3): "the treasure in the room that has 1 door",
        (2, 3): "the room that has 1 door",
        (3, 4): "a doorway",
        (5, 0): "a hallway",
        (6, 7): "the cell that is 1 cell back and 2 cells to the right from your start",
        None: "your starting cell",
    }
    for cell, place in expected.items():
        assert describe_goal(env, cell, phrasing=1)["instruction"] == f"Head for {place}."
    plain = bridge.make(ROOM)
    plain.reset(seed=0)
    assert describe_goal(plain, (3, 3)) == describe_goal(env, (3, 3))
    assert describe_goal(plain)["goal"]["cell"] == [4, 6]


def test_each_task_has_five_phrasings_and_random_draws_them_all():
    assert [len(set(templates)) for templates in TEMPLATES.values()] == [5, 5, 5]
    env = bridge.make(ROOM, **SMALL, phrasing="random")
    assert len({env.reset(seed=seed)[0][INSTRUCTION] for seed in range(40)}) == 5


def test_the_marks_of_a_users_mechanic_are_drawn_and_named():
    tile = topojax.Tile("£", (9, 99, 199))

    class Coin(topojax.Mechanic):
        tiles = (tile,)

        def marks(self, lane):
            return [topojax.Mark(tile, jnp.array([4, 5]))]

    _, obs, _ = facing_up(mechanics=[Coin()], image_size=7)
    assert tuple(obs[HEAD][2, 3]) == tile.colour and "Ahead is a mark of coin." in obs[TEXT]
    assert json.loads(obs[STRUCTURED])["cells"][0]["objects"] == ["coin"]


def play(env, steps=12):
    rng = np.random.default_rng(0)
    space = env.action_space
    draw = (lambda: rng.uniform(-3, 3, 4)) if space.shape else lambda: int(rng.integers(3))
    return (*(env.step(draw()) for _ in range(steps)), env.reset(), env.step(draw()))


RICH = {"n_goals": 3, "phrasing": "random", "topdown": True, "image_size": 30}
MAKERS = {
    "make": lambda: bridge.make(MAZE, size=9, p_slip=0.2, actions="waypoint", **RICH),
    "wrap": lambda: wrap(gymnasium.make(MAZE, size=9, p_slip=0.2), actions="waypoint", **RICH),
}


@pytest.mark.parametrize("maker", MAKERS.values(), ids=MAKERS)
def test_copies_snapshots_and_specs_go_on_alike(maker):
    env, other = maker(), maker()
    first = env.reset(seed=3)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert_same(again.reset(seed=3), first)
    assert_same(MAKERS["make"]().reset(seed=3), first)
    env.step([1, 1, 0, 0]), again.step([1, 1, 0, 0])
    saved, copies = env.get_state(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = play(env)
    env.set_state(saved), other.set_state(pickle.loads(pickle.dumps(saved)))
    for each in env, other, again, *copies:
        assert_same(play(each), expected)


def spoil(value):
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            spoil(part)
    if isinstance(value, dict | list):
        value.clear()
    elif isinstance(value, np.ndarray):
        for part in value.flat if value.dtype == object else ():
            spoil(part)
        value[...] = 1


@pytest.mark.parametrize("options", [RICH, {"obs_mode": "local"}])
def test_changing_what_was_returned_affects_nothing_later(options):
    env, untouched = (bridge.make(ROOM, actions="words", **options) for _ in range(2))
    for call, argument in [("reset", {"seed": 0}), *[("step", {"action": 0})] * 5] * 2:
        found = getattr(env, call)(**argument)
        assert_same(found, getattr(untouched, call)(**argument))
        spoil(found)


@pytest.mark.parametrize(
    "source", [MAZE, "TopoJAX/SearchRescue-v0", bridge.spec.Torus(15).holes(1).chambers(1)], ids=str
)
def test_ids_and_specs_return_what_their_spaces_hold(source):
    env = bridge.make(source, obs_mode="canonical", **RICH)
    obs, info = env.reset(seed=0)
    assert obs in env.observation_space and env.step(2)[0] in env.observation_space
    assert env.goals[0].category == ("person" if "Rescue" in str(source) else "treasure")
    assert all(env.actions_between(env.layout.start, goal.cell) for goal in env.goals)
    assert len({goal.cell for goal in env.goals}) == 3 == len(info["privileged"]["goals"])


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized|render modes)")
@pytest.mark.parametrize("actions", ["words", "waypoint"])
def test_gymnasiums_checker_passes(actions):
    env = gymnasium.make(MAZE, size=9, p_slip=0.2, actions=actions, **RICH).unwrapped
    check_env(env, skip_render_check=True)


def test_the_widest_view_fits_its_space():
    world = World.from_text("G..\n.@.\n...", base="torus")
    tagged = dataclasses.replace(world, textures=np.full((3, 3), 0b1111111110000))
    env = bridge.make(tagged, obs_mode="canonical", view_radius=15, n_goals=5, image_size=31)
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_recorder_counts_the_turns_of_the_best_route_in_words():
    env = bridge.stats.StatsRecorder(bridge.make(ROOM, **SMALL))
    env.reset(seed=0), env.step("stop")
    assert env.episodes[0]["optimal_steps"] == len("lfrffff")


def test_topogyms_classes_take_the_options():
    env = bridge.envs.TopoGrid2DEnv({"size": 16}, **SMALL, n_goals=2)
    assert (env.layer.n_goals, env.actions, env.obs_mode) == (2, "words", "canonical")
    assert bridge.make(ROOM, n_goals=1, image_size=256, theme="classic").layer is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topdown": True}, "topdown is an option of the image-and-language layer"),
        ({"actions": "waypoints"}, "did you mean 'waypoint'"),
        ({"obs_mode": "canonicl"}, "did you mean 'canonical'"),
        ({"actions": "words", "n_goal": 2}, "did you mean 'n_goals'"),
        ({"actions": "words", "obs_mode": "global"}, "needs a partial view"),
        ({"actions": "words", "n_goals": 6}, "n_goals must be an integer from 1 to 5"),
        ({"actions": "words", "n_goals": 2, "goal": False}, "needs goal=True"),
        ({"actions": "words", "n_goals": 2, "obs_mode": "local"}, "needs canonical observations"),
        ({"actions": "words", "n_goals": 2, "privileged": True}, "world's own goal only"),
        ({"actions": "words", "image_size": 6}, "too small for a view of 7 cells"),
        ({"actions": "words", "image_size": 10**6}, "image_size must be an integer from"),
        ({"actions": "words", "phrasing": 5}, "phrasing must be an integer from 0 to 4"),
        ({"actions": "words", "phrasing": "paraphrase:7"}, "unknown phrasing"),
        ({"actions": "words", "topdown": 1}, "topdown must be True or False"),
        ({"actions": "words", "theme": "hd"}, "hd theme"),
        ({"actions": "words", "observation_fn": print}, "observation_fn"),
        ({"actions": "waypoint", "stop_to_succeed": True}, "needs actions='words'"),
        ({"actions": "words", "stop_to_succeed": True, "reward_mode": "none"}, "pays for the goal"),
    ],
)
@pytest.mark.parametrize("make", [bridge.make, bridge.make_vec])
def test_bad_options_are_refused_with_the_cause(make, options, message):
    with pytest.raises(ValueError, match=message):
        make(ROOM, **options)


@pytest.mark.parametrize(
    ("text", "message"), [("###\n@G.\n###", "room for 2 goals"), ("...\n.@.\n...", "has none")]
)
@pytest.mark.parametrize("make", [bridge.make, bridge.make_vec])
def test_a_world_that_cannot_hold_the_goals_is_refused(make, text, message):
    with pytest.raises(ValueError, match=message):
        make(World.from_text(text), actions="words", n_goals=3)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: bridge.make(ROOM, obs_mode="global"), {}, "needs a partial view"),
        (lambda: bridge.make(ROOM, actions="fourway"), {"actions": "words"}, "egocentric"),
        (lambda: bridge.make(ROOM, actions="words"), {}, "already has"),
        (lambda: wrap(bridge.make(ROOM)), {}, "already has"),
        (lambda: bridge.make(ROOM), {"goals": 2}, "did you mean 'n_goals'"),
        (lambda: bridge.make_vec(ROOM), {}, "needs a single gridworld"),
        (lambda: gymnasium.make("CartPole-v1"), {}, "needs a single gridworld"),
    ],
)
def test_what_cannot_be_wrapped_is_refused_with_the_cause(make, options, message):
    with pytest.raises(ValueError, match=message):
        wrap(make(), **options)


@pytest.mark.parametrize(
    ("actions", "bad"),
    [
        ("words", ["STOP", "forward", 4, -1, 1.0, True, None, [2]]),
        ("waypoint", [[1, 0, 0], [math.nan, 0, 0, 0], [0, 0, 0, math.inf], "stop", 2]),
        ("egocentric", ["turn_left", 3, -1]),
    ],
)
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_refused_call_changes_nothing(actions, bad, wrapped):
    env = bridge.make(MAZE, size=9, p_slip=0.2, obs_mode="canonical", actions=actions, **RICH)
    if wrapped:
        env = wrap(bridge.make(MAZE, size=9, p_slip=0.2), **dataclasses.asdict(env.layer))
    for call in lambda: env.step(env.action_space.sample()), lambda: describe_goal(env):
        with pytest.raises(gymnasium.error.ResetNeeded):
            call()
    env.reset(seed=0)
    untouched = copy.deepcopy(env)
    for action in bad:
        with pytest.raises(ValueError, match=r"actions must be|unknown word"):
            env.step(action)
    for options in {"goal_index": 3}, {"goal_index": "1"}, {"goal": 1}, {"teleport": (1, 1)}:
        with pytest.raises(ValueError, match=next(iter(options))):
            env.reset(seed=5, options=options)
    for arguments in {"cell": (9, 9)}, {"cell": 3}, {"phrasing": "random"}, {"lane": 0}:
        with pytest.raises(ValueError, match=next(iter(arguments))):
            describe_goal(env, **arguments)
    with pytest.raises(ValueError, match=r"another environment|same options"):
        env.set_state(facing_up()[0].get_state())
    assert_same(play(env), play(untouched))


def test_wrappers_inside_the_layer_see_its_steps():
    inner = gymnasium.make(MAZE, size=9, max_episode_steps=2)
    env = wrap(gymnasium.wrappers.TransformReward(inner, lambda r: r - 1), actions="waypoint")
    env.reset(seed=0)
    assert env.step([0, 0, 0, math.pi])[1:4] == (-2, False, True)  # two turns


def test_the_layer_refuses_to_go_on_after_its_gridworld_was_moved_past_it():
    env = wrap(bridge.make(MAZE, size=9), actions="words")
    for meddle in lambda core: core.set_state(core.get_state()), lambda core: core.step(0):
        env.reset(seed=0)
        meddle(env.unwrapped)
        with pytest.raises(gymnasium.error.ResetNeeded, match="past its layer"):
            env.step("turn_left")


def test_an_option_of_the_layer_cannot_be_set_later():
    with pytest.raises(AttributeError, match="phrasing is fixed"):
        bridge.make(MAZE, size=9, actions="words").phrasing = 2
    with pytest.raises(ValueError, match="n_goals is fixed"):
        bridge.make_vec(MAZE, size=9, actions="words").set_attr("n_goals", 2)
    plain = bridge.make(MAZE, size=9)
    assert not hasattr(plain, "image_size")
    plain.image_size = 84  # a subclass may have an attribute of that name
    assert plain.image_size == 84


def test_an_episode_that_same_step_has_replaced_is_not_described():
    envs = bridge.make_vec(MAZE, size=9, actions="words", autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.step(["stop"])
    with pytest.raises(ValueError, match="the one that ended is gone"):
        describe_goal(envs, lane=0)

import pytest

from tests.suite.drawn import drawn, split_of
from topojax.suite import explore, score

# One corridor, which leaves by the right edge and comes back, mirrored, at the left.
SEAM = """
    ##G######
    ##.######
    ...######
    #########
    #########
    #####@###
    #####....
    #########
    #########
"""
MAZE = """
    @#.......
    .#.#####.
    .#.#...#.
    .#.#.#G#.
    .#.#.###.
    .#.#.....
    .#.#####.
    .#.....#.
    .....#...
"""
MINEFIELD = """
    @.!......
    !.!.!!!!.
    !.!.!G.!.
    !.!.!!.!.
    !.!.!!.!.
    !.!.!!...
    !.!.!!!!!
    !...OOOOO
    !!!!.....
"""
# The wormhole lets the agent out facing a wall, and turning sends it back: only a restart, with
# its new heading, gets it out.
DEAD_END = """
    @........
    ......*..
    .........
    .........
    #########
    #*......#
    #######.#
    #G......#
    #########
"""
# On the projective plane, both ways out of the start lead to the opposite corner.
CORNER = ".G####### " + "######### " * 7 + "########@"
SEALED = DEAD_END.replace("*", ".")


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    worlds = [drawn(SEAM, "mobius"), drawn(MAZE), drawn(MINEFIELD), drawn(MAZE, horizon=10)]
    worlds += [drawn(DEAD_END, horizon=60), drawn(SEALED, horizon=60)]
    out = tmp_path_factory.mktemp("frontier")
    found = explore("frontier", split_of(worlds), steps=20_000, out=out, eval_episodes=12)
    names = "seam", "maze", "minefield", "hurried", "dead end", "sealed"
    return dict(zip(names, found, strict=True))


@pytest.mark.parametrize("name", ["seam", "maze", "minefield"])
def test_it_finds_the_goal_in_one_episode_and_its_map_leads_there_again(rows, name):
    row = rows[name]
    assert (row["solved"], row["episodes"], row["frozen_success"]) == (1, 1, 1.0)
    assert row["steps"] == row["steps_to_goal"]


@pytest.mark.parametrize("name", ["hurried", "dead end"])
def test_restarts_reach_a_goal_that_no_single_episode_can(rows, name):
    assert (rows[name]["solved"], rows[name]["frozen_solved"]) == (1, 0)


def test_it_finds_its_heading_from_a_corner_of_the_projective_plane():
    (row,) = score("frontier", split_of([drawn(CORNER, "rp2", horizon=30)]), "search", episodes=8)
    assert row["frozen_success"] == 1


def test_it_gives_up_once_it_has_seen_all_that_it_can_reach(rows):
    assert rows["sealed"]["solved"] == 0
    assert rows["sealed"]["episodes"] <= 3


def test_it_asks_only_for_cells_that_it_has_stood_on(rows):
    assert [row["refused_restarts"] for row in rows.values()] == [0] * 6

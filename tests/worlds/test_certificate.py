import dataclasses

import pytest

import topojax
from tests.env.lanes import roll
from tests.worlds.planning import plan
from topojax import World
from topojax.worlds.certificate import CertificationError, certify

ROOM = ".......\n.#####.\n.#.G.#.\n.##3##.\n...@..."


def test_a_broken_promise_is_refused():
    world = World.from_text(ROOM)
    assert certify(world, walkable=(1, 0, 0), sealed=(2, 1, 0)).certificate["betti_z2_free"] == [
        1,
        1,
        0,
    ]
    with pytest.raises(CertificationError, match=r"sealed Betti numbers are \(2, 1, 0\)"):
        certify(world, sealed=(2, 2, 0))


@pytest.mark.parametrize("text", ["@#G\n.#.\n.#.", "@!G\n.!.\n.!."])
def test_a_generated_world_needs_a_safe_route(text):
    world = World.from_text(text)
    assert not world.certificate["solvable"] and plan(world) is None
    with pytest.raises(CertificationError, match="cannot be reached"):
        certify(world, generated=True)


def test_shortest_actions_count_the_bumps_that_the_published_figure_leaves_out():
    world = World.from_text(ROOM)
    assert (world.certificate["optimal_actions"], world.certificate["shortest_actions"]) == (2, 5)
    stubborn = dataclasses.replace(world, tries=3 * world.tries)
    with pytest.raises(CertificationError, match="beyond the horizon of 10"):
        certify(stubborn, generated=True)


@pytest.mark.parametrize("actions", ["egocentric", "fourway"])
@pytest.mark.parametrize("heading", range(4))
def test_a_plan_through_a_flip_a_door_and_a_wormhole_reaches_the_goal(actions, heading):
    world = World.from_text("#####.@\n#.G####\n#a##a##\n####2##\n.....##", "mobius")
    route = plan(world, heading, actions)
    steps = roll(*topojax.make(world, actions=actions, max_steps=99), route, heading=heading)[2]
    assert steps.info["goal_reached"].nonzero()[0].tolist() == [len(route) - 1]


def test_spacewarp_keeps_its_published_route_beside_the_true_one():
    facts = topojax.build_bank("TopoGym/SpaceWarp-v0", [4000]).topology(0)
    assert facts["optimal_actions"] is not None
    assert not facts["solvable"] and facts["shortest_actions"] is None
    assert facts["betti_q"] == facts["betti_z2"] and facts["homology"]["H1"] == "Z"

import csv
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import topojax
import topojax.registry
from topojax.cli import make_app
from topojax.suite import load_split
from topojax.worlds.certificate import CertificationError
from topojax.worlds.families.draft import Role
from topojax.worlds.recipe import IDS, resolve

EXAMPLE = Path(__file__).parents[2] / "examples" / "pillars.py"
ID = "Mine/one-post-v0"


@pytest.fixture(autouse=True)
def no_listeners(monkeypatch):
    monkeypatch.setattr(topojax.registry, "_LISTENERS", [])


def empty(draft):
    draft.place_start()
    draft.place_goal()


def post(draft):
    draft.roles[2, 2] = Role.WALL
    empty(draft)


@pytest.mark.parametrize(
    ("base", "betti"),
    [("square", [1, 4, 0]), ("mobius", [1, 5, 0]), ("torus", [1, 5, 0]), ("rp2", [1, 4, 0])],
)
def test_the_example_has_one_loop_for_each_pillar(base, betti):
    bank = topojax.build_bank(runpy.run_path(str(EXAMPLE))["ID"], range(5), base=base)
    assert [bank.topology(i)["betti_z2"] for i in range(5)] == [betti] * 5
    assert len({world.digest() for world in bank.worlds}) == 5
    assert len(EXAMPLE.read_text().splitlines()) <= 80


def test_an_id_serves_the_manifest_the_list_and_a_split(tmp_path):
    topojax.register_family(ID, post, (1, 1, 0), purpose="A post", horizon=33, size=5)
    assert ID in IDS
    (row,) = topojax.manifest(2, "Mine/*", csv=tmp_path / "m.csv")
    assert (row["id"], row["family"], row["topology"]["horizon"]) == (ID, "Mine/one-post", 33)
    assert next(csv.DictReader((tmp_path / "m.csv").read_text().splitlines()))["size"] == "5 5"
    printed = CliRunner().invoke(make_app(("list",)), ["list", ID]).stdout.splitlines()[1].split()
    assert printed[:4] + printed[-3:] == [ID, "1", "1", "0", "33", "A", "post"]

    (tmp_path / "s.csv").write_text(f"template_id,seed,size\n{ID},3,6\n")
    split = load_split(tmp_path / "s.csv")
    assert (split.rows[0]["unit"], split.rows[0]["n_free_cells"]) == ("Mine/one-post-6", 35)
    split.to_csv(tmp_path / "again.csv")
    assert load_split(tmp_path / "again.csv").rows == split.rows
    with pytest.raises(ValueError, match=f"did you mean '{ID}'"):
        resolve("Mine/one-pots-v0")


def test_registering_again_replaces_the_family_and_nothing_is_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("TOPOJAX_CACHE", str(tmp_path))
    for draw, loops in (post, 1), (empty, 0):
        topojax.register_family(ID, draw, size=5)
        assert topojax.build_bank(ID).topology(0)["betti_z2"] == [1, loops, 0]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("betti", "which"),
    [
        ((1, 2, 0), "walkable"),
        ([(1, 1, 0), (2, 1, 0)], "sealed"),
        (lambda draft: (1, draft.width, 0), "walkable"),
        (lambda draft: (None, [1, 0, 0]), "sealed"),
    ],
)
def test_a_broken_promise_is_refused_in_every_form(betti, which):
    topojax.register_family(ID, post, betti, size=5, max_attempts=2)
    with pytest.raises(CertificationError, match=rf"{ID} .* {which} Betti numbers are \(1, 1, 0\)"):
        topojax.build_bank(ID)


def test_a_family_that_places_no_start_is_told_how():
    topojax.register_family(ID, lambda draft: None)
    with pytest.raises(ValueError, match=r"drawn wrongly: the start .*draft\.place_start"):
        topojax.build_bank(ID)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("TopoJAX/Maze-50-v0", post), {}, "is built in"),
        (("TopoGym/Pillars-v0", post), {}, "topogym's own worlds; .* 'Mine/Pillars-v0'"),
        (("my id", post), {}, "an id is a name such as"),
        ((post, ID), {}, "an id is a name such as"),
        ((ID, None), {}, "draw must be a function"),
        ((ID, post, (1, 1)), {}, r"betti must be \(b0, b1, b2\)"),
        ((ID, post, (1, -1, 0)), {}, "a Betti number must be an integer"),
        ((ID, post), {"sise": 9}, "did you mean 'size'"),
        ((ID, post), {"horizon": 0}, "horizon must be an integer"),
        ((ID, post), {"base": "annulus"}, "use base='square'"),
    ],
)
def test_a_bad_registration_is_refused_and_changes_nothing(arguments, options, message):
    before = dict(IDS)
    with pytest.raises(ValueError, match=message):
        topojax.register_family(*arguments, **options)
    assert dict(IDS) == before


def test_a_listener_hears_of_earlier_and_later_ids_and_of_none_that_is_refused():
    heard = []
    topojax.register_family(ID, post)
    topojax.registry.for_every_id(heard.append)
    topojax.register_family("Later-v1", post)
    with pytest.raises(ValueError, match="taken"):
        topojax.register_family("TopoJAX/Retina-v0", post)
    assert ID in heard and heard[-1] == "Later-v1" and "TopoJAX/Retina-v0" not in IDS


def test_a_recipe_keeps_the_family_that_it_was_resolved_with():
    topojax.register_family(ID, post, (1, 1, 0), size=5)
    pickled = pickle.dumps(resolve(ID))
    topojax.register_family(ID, empty, size=5)
    assert pickle.loads(pickled).build(0).cells[2, 2] == 1


@pytest.mark.slow
def test_workers_draw_a_family_that_the_main_script_defines(tmp_path):
    script = """
import os, joblib, topojax
from topojax.bank import build
build._WORTH_WORKERS, joblib.cpu_count, parent = 0, lambda: 2, os.getpid()

def draw(draft):
    draft.roles[2, 2] = draft.n_holes = int(os.getpid() != parent)
    draft.place_start()
    draft.place_goal()

topojax.register_family("Mine-v0", draw, lambda draft: (1, draft.n_holes, 0), size=5)
bank = topojax.build_bank("Mine-v0", range(4))
print([world.certificate["betti_z2"][1] for world in bank.worlds])
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "[0, 1, 1, 1]"

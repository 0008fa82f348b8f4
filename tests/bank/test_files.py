import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import topojax
from tests.env.lanes import roll
from tests.worlds.planning import plan
from topojax.io.container import write_container
from topojax.worlds.recipe import Recipe

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1.bank"
FIXTURE_IDS = [
    f"TopoJAX/{name}-v0" for name in ("Grid2D", "EnvironmentalIceShip", "SpaceWarp", "ClownChase")
]
ID = "TopoJAX/Dilution-50-v0"


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TOPOJAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def digests(bank):
    return [world.digest() for world in bank.worlds]


def test_a_saved_bank_comes_back_whole(tmp_path):
    bank = topojax.build_bank([*FIXTURE_IDS, topojax.World.from_text("@..\n...\n...", "rp2")])
    bank.save(tmp_path / "a.bank")
    loaded = topojax.load_bank(tmp_path / "a.bank")
    assert digests(loaded) == digests(bank)
    assert [loaded.topology(i) for i in range(5)] == [bank.topology(i) for i in range(5)]


def test_a_bank_of_format_1_opens_whole_and_plays():
    bank = topojax.load_bank(FIXTURE)
    assert digests(bank) == digests(topojax.build_bank(FIXTURE_IDS))
    assert bank.topology(1)["betti_z2"] == [3, 4, 0]
    route = plan(bank.world(2))
    assert roll(*topojax.make(bank), route, world=2)[2].info["goal_reached"][-1]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:20], "cut short"),
        (lambda data: data[:4], "cut short"),
        (lambda data: flip(data, 9), "checksum does not match"),
        (lambda data: flip(data, 100), "checksum does not match"),
        (lambda data: flip(data, len(data) - 5), "checksum does not match"),
        (lambda data: data + b"\0", "checksum does not match"),
        (lambda data: b"", "not a bank: it is empty"),
        (lambda data: pickle.dumps([1]), "not a bank"),
    ],
)
def test_a_damaged_file_says_how(tmp_path, damage, message):
    (tmp_path / "a.bank").write_bytes(damage(FIXTURE.read_bytes()))
    with pytest.raises(ValueError, match=message):
        topojax.load_bank(tmp_path / "a.bank")


@pytest.mark.parametrize(
    ("kind", "version", "meta", "message"),
    [
        ("bank", 2, [], "format 2, newer than"),
        ("checkpoint", 1, [], "not a bank: it is a checkpoint"),
        ("bank", 1, [{"base": "torus"}], "a world is malformed"),
    ],
)
def test_a_newer_or_other_file_says_so(tmp_path, kind, version, meta, message):
    write_container(tmp_path / "a.bank", kind, version, meta, {"cells": np.zeros(3, np.uint8)})
    with pytest.raises(ValueError, match=message):
        topojax.load_bank(tmp_path / "a.bank")


def test_the_cache_saves_generation_and_mends_a_torn_entry(cache, monkeypatch):
    first = topojax.build_bank(ID, range(2))
    torn = next(cache.rglob("1.bank"))
    torn.write_bytes(torn.read_bytes()[:200])
    built, build = [], Recipe.build
    monkeypatch.setattr(Recipe, "build", lambda self, seed: built.append(seed) or build(self, seed))
    for _ in range(2):
        assert digests(topojax.build_bank(ID, range(2))) == digests(first)
    assert built == [1]


def test_work_goes_on_when_the_cache_cannot_be_written(cache):
    cache.write_text("a file in the way stops even root")
    assert len(topojax.build_bank(ID, range(2))) == 2


def test_two_processes_fill_one_cache_while_one_is_killed_saving(cache):
    build = f"import topojax; topojax.build_bank({ID!r}, range(30))"
    die = "import os, pathlib; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9); "
    workers = [
        subprocess.Popen([sys.executable, "-c", code]) for code in (die + build, build, build)
    ]
    codes = [worker.wait(300) for worker in workers]
    assert codes[1:] == [0, 0] and codes[0] in (0, -signal.SIGKILL)
    entries = list(cache.rglob("*.bank"))
    assert len(entries) == 30 and all(len(topojax.load_bank(path)) == 1 for path in entries)


def test_a_save_that_is_killed_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.bank"
    path.write_bytes(FIXTURE.read_bytes())
    code = (
        "import os, sys, topojax; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "topojax.load_bank(sys.argv[1]).select([0]).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == FIXTURE.read_bytes()

import csv
import dataclasses
import gzip
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import topojax
from topojax import cli
from topojax.agents import PPOConfig
from topojax.cli.arguments import parse_seeds, parse_settings
from topojax.runs import devices
from topojax.throughput import check
from topojax.throughput.modes import CASES, MODES, SAMPLES, Case, sample_world
from topojax.throughput.workload import Workload, stepper_for


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(devices, "use_all_cores", lambda: None)  # it would outlast the test

    def run(line):
        monkeypatch.setattr(sys, "argv", ["topojax", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        return exit_.value.code, *capsys.readouterr()

    return run


def test_seeds_and_settings_read_as_typed():
    assert parse_seeds("3-5, 9") == [3, 4, 5, 9]
    pairs = ["size=9,14", "base=klein", "goal=false", "reward_mode=none", "hole_shapes=rect,disc"]
    assert parse_settings(pairs) == {
        "size": (9, 14),
        "base": "klein",
        "goal": False,
        "reward_mode": "none",
        "hole_shapes": ("rect", "disc"),
    }


def test_build_writes_the_bank_that_build_bank_gives(command):
    assert command("build TopoJAX/Maze-50-v0 --seeds 2-4 --set size=11 --out a.bank")[0] == 0
    expected = topojax.build_bank("TopoJAX/Maze-50-v0", [2, 3, 4], size=11)
    np.testing.assert_array_equal(topojax.load_bank("a.bank").occupancy, expected.occupancy)


def test_show_prints_a_map_file_between_its_seams_or_saves_it(command, tmp_path):
    (tmp_path / "map.txt").write_text("@.#\n...\n..G\n")
    code, out, _ = command("show map.txt --set base=klein")
    assert code == 0 and out.startswith("┌→→→┐\n↑@·#↓\n↑···↓\n↑··G↓\n└→→→┘\nklein")
    assert command("show map.txt --out map.png --tile 10")[0] == 0
    with Image.open("map.png") as picture:
        assert picture.size == (30, 30)


def test_show_draws_a_contact_sheet_of_a_split(command, tmp_path):
    rows = "".join(f"TopoJAX/Maze-50-v0,{seed}\n" for seed in range(4))
    (tmp_path / "mine.csv").write_text("template_id,seed\n" + rows)
    assert command("show --split mine.csv")[0] == 0
    with Image.open("mine.png") as sheet:
        assert min(sheet.size) > 300


def test_show_draws_a_companion_and_survives_a_narrow_encoding(command, tmp_path):
    assert command("show TopoJAX/PointMass-v0 --out a.png")[0] == 0 and Path("a.png").exists()
    line = sys.executable, "-m", "topojax", "show", "TopoJAX/Maze-50-v0", "--set=size=7"
    shown = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "square, 7×7" in shown.decode("cp1252")


def test_list_shows_the_companions_beside_the_families(command):
    code, out, _ = command("list Maze-50 Robot*")
    assert code == 0 and "TopoJAX/Maze-50-v0" in out and "TopoJAX/RobotCube-v0" in out


def test_bench_records_its_settings_keeps_its_rows_and_names_the_rules(command, tmp_path):
    line = "bench TopoJAX/Maze-50-v0 --set size=9 --lanes 2000000000,65536 --seconds 0 --out b"
    with pytest.warns(UserWarning, match="not measured with 2,000,000,000 lanes"):
        code, out, _ = command(f"{line} --profile p --no-compilation-cache")
    report = json.loads((tmp_path / "b/bench.json").read_text())
    (row,) = report["results"]
    assert (code, row["lanes"], row["steps_per_call"], report["settings"]) == (
        0,
        65536,
        16,
        {"size": 9},
    )
    assert f"{row['steps_per_second']:,.0f}" in out and report["machine"]["processor"] in out
    assert (tmp_path / "b/bench.png").read_bytes().startswith(b"\x89PNG")
    assert command("bench --devices 3")[0] == command("bench --check --devices 1")[0] == 2
    trace = gzip.decompress(next(tmp_path.rglob("perfetto_trace.json.gz")).read_bytes())
    names = " ".join(event.get("name", "") for event in json.loads(trace)["traceEvents"])
    assert "walk" in names and "observe" in names


def test_the_check_reports_a_device_that_differs_from_the_cpu(command, tmp_path, monkeypatch):
    env, params = MODES["plain"]()
    traces = itertools.count()  # each program that is traced pays another reward
    faulty = dataclasses.replace(env, reward_fn=lambda *_: float(next(traces)))
    cases = {
        "plain": CASES["plain"],
        "faulty": Case(lambda: (faulty, params)),
        "lacking": Case(lambda: __import__("no_such_extra")),
    }
    monkeypatch.setattr(check, "CASES", cases)
    small = PPOConfig(lanes=4, rollout=4, minibatches=1, epochs=1, width=4)
    monkeypatch.setattr(check, "config_for_device", lambda _: small)
    code, out, _ = command("bench --check --lanes 4 --seconds 0 --out b --no-compilation-cache")
    report = json.loads((tmp_path / "b/check.json").read_text())
    assert [row["differences"] for row in report["modes"]] == [
        [],
        ["reward", "info/episode_return"],
        [],
    ]
    assert code == 1 and "DIFFERENT" in out and report["ppo"]["steps_per_second"] > 0
    assert "not played: No module named 'no_such_extra'" in out


def test_the_worlds_that_come_with_the_package_are_those_of_their_ids():
    for name, (world_id, fields) in SAMPLES.items():
        made = topojax.build_bank(world_id, **fields).world(0)
        assert sample_world(name).world(0).digest() == made.digest()


def test_eval_writes_results_pictures_and_episodes_that_replay(command, tmp_path):
    line = (
        "eval pretrained TopoJAX/Maze-50-v0 --set size=7 --seeds 0-1 --episodes 3 --record --out e"
    )
    code, out, _ = command(line)
    rows = list(csv.DictReader(Path("e/results.csv").read_text().splitlines()))
    assert code == 0 and "Maze" in out and [row["seed"] for row in rows] == ["0", "1"]
    with Image.open("e/policy.gif") as film, Image.open("e/visits.png") as heat:
        assert film.n_frames > 6 and heat.width > heat.height
    with np.load("e/episodes.npz") as file:
        steps = dict(file)
    with np.load(Path(__file__).parents[1] / "fixtures/episodes-1.npz") as released:
        for name, array in released.items():
            assert (steps[name].dtype, steps[name].shape[1:]) == (array.dtype, array.shape[1:])
    ends = np.cumsum(steps["episode_lengths"]) - 1
    assert steps["version"] == 1 and steps["episode_worlds"].tolist() == [0, 0, 0, 1, 1, 1]
    assert np.flatnonzero(steps["terminations"] | steps["truncations"]).tolist() == ends.tolist()
    assert [float(row["frozen_success"]) for row in rows] == pytest.approx(
        steps["rewards"][ends].reshape(2, 3).mean(axis=1), abs=1e-5
    )
    moved = (steps["positions"] != steps["next_positions"]).any(axis=1)
    assert (moved == (steps["actions"] == 2) & (steps["observations"][:, 2, 3] != 1)).all()
    assert command("report e")[0] == 0
    assert "holds another run" in command(line.replace("--episodes 3", "--episodes 4"))[2]


def test_the_timed_loop_writes_out_real_observations_of_every_step():
    env, params = topojax.make(topojax.World.from_text("G..\n...\n..@"))
    workload = Workload(stepper_for(env, params), 64)
    workload.rate(0)
    obs, reward, done, _ = map(np.asarray, workload.rollout)
    assert (obs == 5).any(axis=(2, 3)).all()  # the edge is always in sight
    assert len(np.unique(obs.reshape(-1, 49), axis=0)) == 8 * 4  # every pose but the goal's
    assert 0 < reward.sum() < done.sum()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show TopoJAX/Maz-50-v0", "did you mean 'TopoJAX/Maze-50-v0'"),
        ("show", "either a world or --split"),
        ("show TopoJAX/Maze-50-v0 --set size", "KEY=VALUE"),
        ("build TopoJAX/Maze-50-v0 --seeds 9-2 --out a.bank", "rising ranges"),
        ("show TopoJAX/Maze-50-v0 --set seed=3", "use --seed"),
        ("show TopoJAX/Maze-50-v0 --tile -4", "--tile must be an integer from 1"),
        ("show TopoJAX/Retina-v0", "is no gridworld.*--out"),
        ("show Mine/A-v0 --import nowhere.py", "no such file"),
        ("bench --set seed=1", "use --seeds"),
        ("train --set seeds=3", "use --seeds"),
        ("train --curriculum replay", "add --levels"),
        ("eval nowhere", "there is no policy at nowhere"),
        ("eval pretrained TopoJAX/Maze-50-v0 --split test", "not both"),
        ("eval pretrained --set actions=fourway", "needs actions='egocentric'"),
        ("transfer --method guided --set privilege=false --out t", "did you mean 'privileged'"),
        ("bench --lanes 0", "positive numbers"),
        ("bench --bank missing.bank --no-compilation-cache", "No such file"),
    ],
)
def test_bad_input_ends_in_one_line(command, line, message):
    code, _, err = command(line)
    assert code == 2 and re.search(message, err) and err.count("\n") == 1
    assert not list(Path().glob("runs/*"))

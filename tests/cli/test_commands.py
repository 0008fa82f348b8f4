import gzip
import json
import sys

import numpy as np
import pytest
from PIL import Image

import topojax
from topojax import cli
from topojax.cli.arguments import parse_seeds, parse_settings
from topojax.throughput.workload import Workload, stepper_for


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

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


def test_bench_writes_a_table_json_a_plot_and_a_trace(command, tmp_path):
    code, out, _ = command(
        "bench TopoJAX/Maze-50-v0 TopoJAX/Retina-v0 --lanes 8 --seconds 0.01 --out b --profile p"
        " --no-compilation-cache"
    )
    rows = json.loads((tmp_path / "b/bench.json").read_text())["results"]
    assert code == 0 and [row["lanes"] for row in rows] == [8, 8]
    assert all(f"{row['steps_per_second']:,.0f}" in out for row in rows)
    assert (tmp_path / "b/bench.png").read_bytes().startswith(b"\x89PNG")
    trace = next(tmp_path.rglob("perfetto_trace.json.gz"))
    assert json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]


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
        ("bench --lanes 0", "positive numbers"),
        ("bench --bank missing.bank --no-compilation-cache", "No such file"),
    ],
)
def test_bad_input_ends_in_one_line(command, line, message):
    code, _, err = command(line)
    assert code == 2 and message in err and err.count("\n") == 1

"""No command loses what another has written."""

import contextlib
import itertools
import shutil
import sys
from pathlib import Path

import pytest

import topojax
from topojax import cli
from topojax.agents import PPOConfig
from topojax.runs import devices
from topojax.throughput import check
from topojax.training import train
from topojax.training.heldout import Heldout

RELEASES = Path(__file__).parents[1] / "fixtures"
SPLITS = {name: RELEASES / f"release-2/{name}.csv" for name in ("train", "val", "test")}
MAZE = "TopoJAX/Maze-50-v0 --set size=7 --set max_steps=4"
TINY = {"steps": 32, "lanes": 4, "rollout": 8, "minibatches": 2, "width": 4}
PPO = " ".join(f"--ppo {name}={value}" for name, value in TINY.items())
COMMANDS = {
    "train": f"train {MAZE} --seeds 0-1 --heldout-seeds 2 --episodes 1 --resume {PPO}",
    "python": None,
    "eval": f"eval pretrained {MAZE} --episodes 1 --record",
    "explore": f"explore --method random --split {SPLITS['val']} --steps 9 --eval-episodes 0",
    "transfer": "transfer --method wall-follower --eval-episodes 1 "
    + " ".join(f"--{name} {path}" for name, path in SPLITS.items()),
    "report": f"report {RELEASES / 'release-1/explore-finished'}",
    "bench": f"bench {MAZE} --lanes 1 --seconds 0",
    "check": "bench --check --lanes 1 --seconds 0",
}
# The same command for another run. Measurements and reports are set aside, and not refused.
OTHER = {"report": str(RELEASES / "release-1/transfer-finished"), "bench": "", "check": ""}


def succeeds(name, out, other=False):
    if name == "python":
        env, params = topojax.make(topojax.World.from_text("@..\n...\n..G"))
        with contextlib.suppress(ValueError):
            return bool(
                train(env, params, PPOConfig(**TINY), out=out, resume=True, seed=int(other))
            )
        return False
    line = f"{COMMANDS[name]} {OTHER.get(name, '--seed 1') * other} --out {out}"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit_:
        patch.setattr(sys, "argv", ["topojax", *line.split()])
        patch.setattr(devices, "use_all_cores", lambda: None)  # it would outlast the test
        patch.setattr(Heldout, "score", lambda *_, **__: {"return": 0.0, "length": 1.0})
        patch.setattr(Heldout, "save_gif", lambda _, path, *__: path.write_text("GIF"))
        patch.setattr(check, "MODES", {})  # only the commands' files matter here
        patch.setattr(check, "_time_ppo", lambda _: {"lanes": 1, "steps_per_second": 1})
        cli.main()
    return not exit_.value.code


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    shutil.copytree(RELEASES / "release-2/transfer-guided-finished", folder / "guided")
    assert all(succeeds(name, folder / name) for name in COMMANDS)
    return folder


def test_these_are_all_the_commands_that_write_a_folder():
    commands = {each.name for each in cli.make_app().registered_commands}
    assert commands - COMMANDS.keys() == {"build", "list", "play", "show"}


@pytest.mark.parametrize(
    ("first", "second", "other"),
    [(*pair, False) for pair in itertools.product(COMMANDS, repeat=2)]
    + [(name, name, True) for name in COMMANDS]
    + [("guided", name, False) for name in COMMANDS],  # it has a checkpoint, as training does
)
def test_a_second_command_goes_on_or_is_refused_and_loses_nothing(
    written, tmp_path, capsys, first, second, other
):
    out = shutil.copytree(written / first, tmp_path / "out")
    before, went_on = contents(out), succeeds(second, out, other)
    after = contents(out)
    assert [
        path
        for path, content in before.items()
        if content not in (after.get(path), after.get("earlier/1" / path))
    ] == []
    same_run = first == second and (first in OTHER or not other)
    assert went_on == (same_run or {first, second} == {"bench", "check"})
    assert went_on or after == before
    assert went_on or "python" in (first, second) or str(out) in capsys.readouterr().err


def test_a_run_may_hold_its_own_report_and_still_go_on(written, tmp_path):
    out = shutil.copytree(written / "explore", tmp_path / "out")
    topojax.suite.report([out], out)
    assert (out / "report.md").exists() and succeeds("explore", out)


def test_a_file_of_the_users_is_not_replaced(tmp_path, capsys):
    (tmp_path / "validation.csv").write_text("mine")
    assert not succeeds("transfer", tmp_path)
    assert "has validation.csv but no run" in capsys.readouterr().err
    assert contents(tmp_path) == {Path("validation.csv"): b"mine"}

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from typer.testing import CliRunner

from topojax.cli import make_app
from topojax.io import tabular
from topojax.suite import report
from topojax.suite.comparison import bootstrap
from topojax.suite.results import read_settings

FIXTURE = Path(__file__).parents[1] / "fixtures" / "benchmark_run_v1"


def run(folder, method, solved, order=range(12), **settings):
    """Twelve worlds, of which the first eight are one slice; those in `solved` are solved."""
    rows = [
        {
            "unit": "Maze-50",
            "seed": k,
            "slice": "Grid" if k < 8 else "Top",
            "solved": int(k in solved),
            "steps_to_goal": 10 * k if k in solved else None,
            "coverage": 0.25,
            "frozen_solved": 0,
            "frozen_success": 0.0,
            "coverage_curve": [0.25] * 20,
        }
        for k in order
    ]
    tabular.write_csv(folder / "results.csv", rows)
    common = {"format": 1, "benchmark": "explore", "method": method, "steps": 1000, "seed": 0}
    (folder / "run.json").write_text(json.dumps(common | settings))
    return folder


def table(text, heading):
    section = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")][2:]
    return [[cell.strip() for cell in line[1:-1].split(" | ")] for line in lines]


def test_the_interval_of_a_share_is_the_binomial_one():
    interval = bootstrap((np.arange(189) < 152) * 1.0)
    expected = stats.binom(189, 152 / 189).ppf([0.025, 0.975])
    np.testing.assert_allclose(189 * np.array(interval), [152, *expected], atol=1)


def test_slices_are_tabled_apart_and_seeds_are_averaged(tmp_path):
    runs = [run(tmp_path / "a", "m", range(8)), run(tmp_path / "b", "m", range(9), seed=1)]
    text = report([*runs, runs[0]])
    ((_, _, seeds, worlds, trained, frozen, *_),) = table(text, "All worlds")
    assert (seeds, worlds, trained.split()[0], frozen) == ("2", "12", "8.5", "0 [0, 0]")
    assert table(text, "Grid")[0][4] == "8 [8, 8]"
    assert table(text, "Top")[0][4].startswith("0.5 [0, ")


def test_the_sign_test_pairs_worlds_whatever_their_order(tmp_path):
    weak = run(tmp_path / "a", "weak", [0, 11])
    strong = run(tmp_path / "b", "strong", range(8), order=range(11, -1, -1))
    # Seven wins and a loss: p = 2 (1 + 8) / 2**8.
    assert table(report([weak, strong]), "Paired sign tests") == [
        ["strong", "weak", "7–1–4, p = 0.07", "0–0–12, p = 1"]
    ]


def test_runs_of_one_method_with_other_settings_are_told_apart(tmp_path):
    runs = [run(tmp_path / str(k), "m", [], fields={"lanes": k, "width": 4}) for k in (1, 2)]
    assert [row[0] for row in table(report(runs), "All worlds")] == ["m, lanes=1", "m, lanes=2"]


def test_a_name_stays_text(tmp_path):
    text = report([run(tmp_path, "_<b>|$\\frac$[x](y)\x1b", [1])], tmp_path)
    assert table(text, "All worlds")[0][0] == r"\_\<b\>\|\$\\frac\$\[x\](y)"


def test_the_command_reads_format_1_and_draws_the_curves(tmp_path):
    app = make_app(("report",))
    outcome = CliRunner().invoke(app, ["report", str(FIXTURE), "--out", str(tmp_path)])
    assert table(outcome.output, "All worlds")[0][:4] == ["frontier", "1,000,000", "1", "5"]
    assert "5 [5, 5]" in (tmp_path / "report.md").read_text(encoding="utf-8")
    with Image.open(tmp_path / "discovery.png") as picture:
        assert np.ptp(np.asarray(picture.convert("RGB"), int), axis=-1).max() > 100  # a curve's hue


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("results.csv", None, "not finished"),
        ("run.json", None, "has no run.json"),
        ("run.json", "[]", "damaged"),
        ("run.json", '{"format": 2}', "upgrade topojax"),
        ("run.json", '{"format": "1"}', "format: Expected `int`, got `str`"),
        ("run.json", '{"format": 1, "seed": 0, "seed": 1}', "the key 'seed' appears twice"),
        ("results.csv", "unit,seed\na,1", "line 1: .* lacks the required column slice"),
    ],
)
def test_what_is_not_a_finished_run_is_refused(tmp_path, name, text, message):
    folder = shutil.copytree(FIXTURE, tmp_path / "run")
    (folder / name).unlink()
    if text:
        (folder / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        report([folder])


def rewritten(folder, change):
    path = folder / "results.csv"
    path.write_text(change(path.read_text()))
    return folder


def test_seeds_are_averaged_by_world_however_the_rows_are_sorted(tmp_path):
    first = run(tmp_path / "a", "m", range(6))
    plain = report([first, run(tmp_path / "b", "m", range(3, 10), seed=1)])
    resorted = run(tmp_path / "c", "m", range(3, 10), order=range(11, -1, -1), seed=1)
    rewritten(resorted, lambda text: text.replace("Maze-50,4,", "Maze-50,4.0,"))
    assert report([first, resorted]) == report([resorted, first]) == plain
    assert table(plain, "Top")[0][2:4] == ["2", "4"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "\n".join(text.splitlines()[:8]), "has 7 worlds, but its run had 12"),
        (lambda text: text + text.splitlines()[1], "has 13 worlds, but its run had 12"),
        (lambda text: text[: text.rindex(",0.25,")], "line 13: coverage is empty"),
        (lambda text: text[:-30], "line 13: coverage_curve has 14 numbers"),
        (lambda text: text.replace(",0.25,", ",25,"), "line 2: coverage must lie from 0 to 1"),
        (lambda text: text.replace(",10,0.25", ',"1,010",0.25'), "line 3: steps_to_goal must be"),
    ],
)
def test_results_that_were_cut_short_or_mangled_are_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        report([rewritten(run(tmp_path, "m", [1], world_count=12), change)])


def test_a_run_without_a_count_is_measured_by_another_of_the_same_split(tmp_path):
    whole = run(tmp_path / "a", "m", [1], worlds="f00d")
    cut = run(tmp_path / "b", "m", [1], order=range(7), worlds="f00d", seed=1)
    with pytest.raises(ValueError, match=r"b.results.csv has 7 worlds, but .* has 12"):
        report([whole, cut])


def test_the_count_parts_no_seeds_and_the_consecutive_protocol_is_named(tmp_path):
    runs = [
        run(tmp_path / "old", "m", [1], fields={"a": 1, "b": 2}),
        run(tmp_path / "new", "m", [1], fields={"b": 2, "a": 1}, seed=1, world_count=12),
        run(tmp_path / "c", "m", [1], protocol="consecutive", world_count=12, later=[1]),
    ]
    assert [row[:3:2] for row in table(report(runs), "All worlds")] == [
        ["m", "2"],
        ["m, consecutive", "1"],
    ]
    assert read_settings(runs[2])["later"] == [1]


def test_without_matplotlib_the_tables_are_still_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.warns(UserWarning, match=r"no discovery\.png"):
        text = report([FIXTURE], tmp_path)
    assert (tmp_path / "report.md").read_text(encoding="utf-8") == text

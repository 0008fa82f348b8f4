import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from topojax.cli import make_app
from topojax.io import tabular
from topojax.suite import report, reporting, statistics
from topojax.suite.settings import read_settings

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/benchmark_run_v1"


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(statistics, "_RESAMPLES", 400)


@pytest.fixture
def panels(monkeypatch):
    """What would be drawn, by title."""
    drawn = {}
    monkeypatch.setattr(
        reporting, "draw", lambda each: drawn.update({p.title: p for p in each}) or b""
    )
    return drawn


def run(folder, method, solved, order=range(12), cells=lambda k: {}, **settings):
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
        | cells(k)
        for k in order
    ]
    tabular.write_csv(folder / "results.csv", rows)
    common = {"format": 1, "benchmark": "explore", "method": method, "steps": 1000, "seed": 0}
    (folder / "run.json").write_text(json.dumps(common | settings))
    return folder


def table(text, heading):
    section = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line[1:-1].split(" | ")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def cells(text, heading, *columns):
    return [tuple(row[column] for column in columns) for row in table(text, heading)]


def test_slices_are_tabled_apart_and_seeds_are_averaged(tmp_path):
    runs = [run(tmp_path / "a", "m", range(8)), run(tmp_path / "b", "m", range(9), seed=1)]
    text = report([*runs, runs[0]])
    assert cells(text, "All worlds", "Seeds", "Worlds", "Frozen evaluation") == [
        ("2", "12", "0 [0, 0]")
    ]
    trained = [
        table(text, name)[0]["Reached in training"]
        for name in ("All worlds", "slice: Grid", "slice: Top")
    ]
    assert trained[0].startswith("8.5 [") and trained[1] == "8 [8, 8]"
    assert trained[2].startswith("0.5 [0, ")


def test_the_sign_test_pairs_worlds_whatever_their_order(tmp_path):
    weak = run(tmp_path / "a", "weak", [0, 11])
    strong = run(tmp_path / "b", "strong", range(8), order=range(11, -1, -1))
    text, columns = report([weak, strong]), ("First", "Second", "Units", "p")
    # Seven wins and a loss: p = 2 (1 + 8) / 2**8.
    assert cells(text, "Pairs: solved", *columns) == [("strong", "weak", "7–1–4", "0.07")]
    assert cells(text, "Pairs: frozen_solved", *columns) == [("strong", "weak", "0–0–12", "1")]


def test_any_column_is_compared_unit_by_unit_where_both_have_a_figure(tmp_path):
    def taking(steps):
        return lambda k: {"unit": f"U{k // 3}", "frozen_length": steps + k}

    slow = run(tmp_path / "a", "slow", range(9), cells=taking(30))
    fast = run(tmp_path / "b", "fast", range(6), cells=taking(20.5))
    text = report([slow, fast], compare=["frozen_length", "steps_to_goal"])
    columns = "Worlds", "Difference", "Units", "p"
    # Twelve worlds, but four units: p = 2 / 2**4.
    assert cells(text, "Pairs: frozen_length", *columns) == [
        ("12", "-9.5 [-9.5, -9.5]", "0–4–0", "0.12")
    ]
    assert cells(text, "Pairs: steps_to_goal", *columns) == [("6", "0 [0, 0]", "0–0–2", "1")]
    assert table(text, "All worlds")[0]["frozen_length"].startswith("35.5 [")
    with pytest.raises(ValueError, match="line 2: unit must be numeric"):
        report([slow], compare="unit")


def test_efficiency_is_the_mean_of_the_middle_half(tmp_path):
    shares = [0, 0, 0, 0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 1, 1, 1]
    text = report([run(tmp_path, "m", [], cells=lambda k: {"frozen_efficiency": shares[k]})])
    assert table(text, "All worlds")[0]["Efficiency (IQM)"].startswith("15.0% [")


def maze(k):
    return {"template_id": "TopoJAX/Maze-50-v0", "size": 9, "placement_jitter": 0}


def test_any_column_groups_and_an_older_run_borrows_the_facts_of_its_worlds(tmp_path, panels):
    def facts(k):
        return maze(k) | {"base": "square", "betti_1": 10 if k < 3 else 2}

    new = run(tmp_path / "a", "new", range(3), range(9), facts, benchmark="eval", worlds="a" * 64)
    old = run(tmp_path / "b", "old", range(2, 12), cells=maze, worlds="b" * 64)
    text = report([new, old], tmp_path / "out", by="betti_1")
    headings = [line for line in text.splitlines() if line.startswith("## betti_1")]
    assert headings == [f"## betti_1: {name}" for name in (2, 10, "unknown")]
    assert cells(text, "betti_1: 10", "Method", "Worlds") == [("new", "3"), ("old", "3")]
    assert cells(text, "betti_1: unknown", "Method", "Worlds") == [("old", "3")]
    panel = panels["Reached in training"]
    assert panel.groups == ["2", "10", "unknown"]
    np.testing.assert_allclose([c.y[:, 0] for c in panel.curves], [[0, 1, np.nan], [1, 1 / 3, 1]])


def test_a_column_that_cannot_group_is_refused_with_those_that_there_are(tmp_path):
    runs = [run(tmp_path / str(seed), "m", [seed], seed=seed) for seed in (0, 1)]
    for asked in {"by": "colour"}, {"compare": ["colour"]}:
        with pytest.raises(ValueError, match=r"no run has the column 'colour'.* unit, seed, slice"):
            report(runs, **asked)
    with pytest.raises(ValueError, match="by solved: the seeds of m differ"):
        report(runs, by="solved")


@pytest.mark.parametrize(
    ("template", "settings", "paired"),
    [
        ("TopoJAX/Maze-50-v0", {}, True),
        ("TopoJAX/Maze-50-v0", {"benchmark": "eval"}, False),  # its fields may not be the id's
        ("TopoJAX/Maze-50-v0", {"protocol": "consecutive", "split": ["my-bank"]}, False),
        ("TopoJAX/Maze-50-v0", {"protocol": "consecutive", "split": ["TopoJAX/test"]}, True),
        ("Mine/Maze-v0", {}, False),  # its code may have changed
        ("drawn[0123456789ab]", {}, True),
        ("", {}, False),
    ],
)
def test_runs_of_other_splits_pair_only_worlds_that_their_labels_determine(
    tmp_path, template, settings, paired
):
    def of(name, worlds, order):
        labels = lambda k: {"template_id": template}  # noqa: E731
        return run(tmp_path / name, name, [], order, labels, worlds=worlds * 64, **settings)

    first, same, other = of("a", "a", range(12)), of("b", "a", range(12)), of("c", "c", range(5))
    assert cells(report([first, same]), "Pairs: solved", "Worlds") == [("12",)]
    text = report([first, other])
    assert cells(text, "Pairs: solved", "Worlds") == [("5",)] if paired else "No two" in text


def test_unlike_runs_are_never_pooled_or_dropped(tmp_path):
    unlike = (
        {},
        {"protocol": "search"},
        {"steps": 9},
        {"eval_episodes": 3},
        {"benchmark": "transfer"},
    )
    runs = [run(tmp_path / str(k), "m", [], seed=k, **each) for k, each in enumerate(unlike)]
    runs.append(run(tmp_path / "again", "m", [], cells=lambda k: {"frozen_success": 1}))
    rows = cells(report(runs), "All worlds", "Method", "Seeds")
    assert len(set(rows)) == 6 and {seeds for _, seeds in rows} == {"1"}
    assert rows[1][0] == "m, search"


def test_two_runs_of_one_seed_count_once_only_if_all_their_results_agree(tmp_path):
    def of(name, **row):
        return run(tmp_path / name, "m", [], cells=lambda k: row)

    quick, slow = of("quick", frozen_length=5), of("slow", frozen_length=9)
    labels = cells(report([quick, slow]), "All worlds", "Method")
    assert [label.rpartition("/")[2] for (label,) in labels] == ["quick)", "slow)"]
    assert cells(report([of("older"), quick]), "All worlds", "Seeds") == [("1",)]


@pytest.mark.parametrize("name", ["discovery.png", "groups.png", "episodes.png", "learning.png"])
def test_a_report_does_not_replace_a_users_picture(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=f"has {name} but no run of topojax report"):
        report([FIXTURE], tmp_path)


@pytest.mark.parametrize(("least", "shown"), [(0, "0.5 [0, 6.853]"), (-1, "0 [-12.71, 12.71]")])
def test_an_interval_of_returns_goes_below_zero_only_if_a_return_does(tmp_path, least, shown):
    """With one degree of freedom, Student's t is 12.706."""
    (tmp_path / "metrics.csv").write_text(f"step,seed,return\n9,0,{least}\n9,1,1")
    assert cells(report([tmp_path]), "Training", "Training return") == [(shown,)]


@pytest.mark.parametrize(
    ("episodes", "points", "first", "last"), [(4, 4, "1", "4"), (250, 100, "1–3", "249–250")]
)
def test_success_is_given_by_episode(tmp_path, panels, episodes, points, first, last):
    def curve(k):
        return {"frozen_success_curve": [int(k < 3)] + [1] * (points - 1)}

    how = {"protocol": "consecutive", "eval_episodes": episodes}
    rows = cells(
        report([run(tmp_path, "m", [], cells=curve, **how)], tmp_path),
        "By episode",
        "Episode",
        "Success",
    )
    assert (rows[0][0], rows[0][1][:5], rows[-1]) == (
        first,
        "25.0%",
        (last, "100.0% [100.0, 100.0]"),
    )
    ((_, x, y),) = panels["Share of episodes won"].curves
    assert (x[-1], y.tolist()) == (episodes, [0.25] + [1] * (points - 1))


def training(folder, seeds, rates=(), heldout=True, **settings):
    """Held-out success is a tenth of the seed, and the return is the learning rate."""
    labels = [
        {"seed": k} | ({"learning_rate": r} if r else {}) for r in rates or [0] for k in seeds
    ]
    rows = [
        {"step": step, **label, "success": label["seed"] / 10, "return": label.get("learning_rate")}
        for step in (100, 200)
        for label in labels
    ]
    tabular.write_csv(folder / "metrics.csv", [rows[0] | {"success": None}, *rows[1:]])
    if heldout:
        tabular.write_csv(folder / "heldout.csv", rows)
    summary = {"settings": {"ids": ["a"], "seed": seeds[0]} | settings, "steps": 200}
    summary["runs"] = [
        {"seed": k, "heldout_success": k / 10, "heldout_return": None} for k in seeds
    ]
    (folder / "summary.json").write_text(
        json.dumps(summary | {"sweep": ["learning_rate"] * bool(rates)})
    )
    return folder


def test_a_sweep_has_a_learning_curve_for_each_arm_with_an_interval_over_seeds(tmp_path, panels):
    sweep = training(tmp_path / "sweep", [4, 5, 6], rates=[0.001, 0.003])
    text = report([sweep], sweep, by="learning_rate")
    # The standard error is 0.1 / √3, and Student's t with two degrees of freedom is 4.303.
    assert cells(text, "Training", "Run", "Steps", "Seeds", "Held-out success") == [
        (f"sweep, learning_rate={rate}", "200", "3", "50.0% [25.2, 74.8]")
        for rate in (0.001, 0.003)
    ]
    assert [c.x.tolist() for c in panels["Training success"].curves] == [[200], [100, 200]]
    np.testing.assert_allclose([c.y[0, 0] for c in panels["Held-out return"].curves], [1e-3, 3e-3])
    (sweep / "summary.json").unlink()
    with pytest.raises(ValueError, match=r"line 5: .* a sweep must be finished"):
        report([sweep])


@pytest.mark.parametrize(
    ("row", "message"),
    [("100,1,0.1,1 000", "line 2: success has 2 numbers"), ("100,1,NaN,1", "line 2: .* finite")],
)
def test_a_mangled_number_in_a_training_log_is_refused(tmp_path, row, message):
    training(tmp_path, [1], rates=[0.1])
    (tmp_path / "heldout.csv").write_text(f"step,seed,learning_rate,success\n{row}")
    with pytest.raises(ValueError, match=message):
        report([tmp_path])


def test_training_runs_that_differ_only_in_their_seeds_are_pooled_and_older_ones_open(tmp_path):
    runs = [training(tmp_path / "a", [1], heldout=False), training(tmp_path / "b", [3])]
    runs += [training(tmp_path / "c", [2], recipe="guided"), runs[0], FIXTURE]
    text = report(runs)
    assert cells(text, "Training", "Run", "Seeds", "Held-out success") == [
        ("a", "2", "20.0% [0.0, 100.0]"),
        ("c", "1", "20.0%"),
    ]
    assert cells(text, "All worlds", "Method") == [("frontier",)]


def test_the_committed_results_open_and_are_grouped_by_the_surface_of_their_ids():
    runs = ["exploration/frontier", "transfer/pretrained-consecutive", "transfer/guided-default"]
    text = report([ROOT / "benchmarks" / name for name in runs], by="base")
    assert cells(text, "base: klein", "Worlds") == [("3",)] * 3
    assert cells(text, "base: square", "Units") == [("58",)] * 3
    assert table(text, "All worlds")[1]["Frozen success"].startswith("68.3% [")
    # The third ran our twins of the published worlds.
    assert cells(text, "Pairs: frozen_success", "Second", "Worlds") == [("frontier", "189")]


def test_the_documented_figures_of_the_second_phase_are_those_of_its_committed_run():
    name = "go-explore-phase1and2"
    (row,) = table(report([ROOT / "benchmarks/exploration" / name]), "All worlds")
    page = (ROOT / "docs/exploration.md").read_text("utf-8")
    (line,) = (line for line in page.splitlines() if line.startswith(f"| {name} "))
    columns = "Reached in training", "Frozen evaluation", "Coverage in training", "Frozen success"
    documented = [cell.split()[0] for cell in line.split("|")[5:-1]]
    assert documented == [row[column].split()[0] for column in columns]


def test_trained_policies_count_as_seeds_only_when_asked(tmp_path):
    runs = [
        run(tmp_path / w, "m", range(k), fields={"weights": w}) for k, w in ((2, "a"), (5, "b"))
    ]
    assert len(table(report(runs), "All worlds")) == 2
    (row,) = table(report([*runs, runs[0]], pool_weights=True), "All worlds")
    assert (row["Method"], row["Seeds"], row["Reached in training"][:4]) == ("m", "2", "3.5 ")


def test_runs_of_one_method_with_other_settings_are_told_apart(tmp_path):
    runs = [run(tmp_path / str(k), "m", [], fields={"lanes": k, "width": 4}) for k in (1, 2)]
    assert cells(report(runs), "All worlds", "Method") == [("m, lanes=1",), ("m, lanes=2",)]


def test_the_command_reads_format_1_draws_every_picture_and_keeps_names_as_text(tmp_path):
    name = "_<b>|$\\frac$[x](y)\x1b"
    own = run(
        tmp_path / "m", name, [1], [1], lambda k: {"family": name, "frozen_success_curve": [0, 1]}
    )
    runs = FIXTURE, own, training(tmp_path / "t", [1, 2], heldout=False)
    line = ["report", *map(str, runs), "--out", str(tmp_path / "out"), "--by", "family"]
    text = CliRunner().invoke(make_app(("report",)), [*line, "--compare", "steps"]).output
    rows, plain = (
        cells(text, "All worlds", "Method", "Budget", "Seeds", "Worlds"),
        r"\_\<b\>\|\$\\frac\$\[x\](y)",
    )
    assert rows[0] == ("frontier", "1,000,000", "1", "5") and rows[1][0] == plain
    assert f"## family: {plain}" in text
    assert "5 [5, 5]" in (tmp_path / "out/report.md").read_text(encoding="utf-8")
    for file in "discovery", "groups", "episodes", "learning":
        with Image.open(tmp_path / f"out/{file}.png") as picture:
            assert picture.convert("HSV").getextrema()[1][1] > 100  # a curve's hue


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("results.csv", None, "not finished"),
        ("run.json", None, "has no run.json; .* or train"),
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
    assert cells(plain, "slice: Top", "Seeds", "Worlds") == [("2", "4")]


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
    assert cells(report(runs), "All worlds", "Method", "Seeds") == [
        ("m", "2"),
        ("m, consecutive", "1"),
    ]
    assert read_settings(runs[2])[0]["later"] == [1]


def test_without_matplotlib_the_tables_are_still_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.warns(UserWarning, match=r"no discovery\.png"):
        text = report([FIXTURE], tmp_path)
    assert (tmp_path / "report.md").read_text(encoding="utf-8") == text

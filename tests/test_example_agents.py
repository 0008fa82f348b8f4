"""The agents of "Benchmark your own agent" run, and meet in one report."""

import ast
import importlib
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

import topojax
import topojax_gym_bridge as bridge
from tests.test_docs import ROOT, blocks, scratch  # noqa: F401  (a fixture)
from topojax.cli import make_app
from topojax.suite import report, scoring

PAGE, EXAMPLES = ROOT / "docs" / "your-own-agent.md", ROOT / "examples" / "agents"
SURFACES = {"square", "cylinder", "mobius", "torus", "klein", "rp2"}
pytestmark = pytest.mark.usefixtures("scratch")


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def methods_by_surface(text):
    sections = re.findall(r"^## base: (\w+)\n(.*?)(?=^#|\Z)", text, re.M | re.S)
    return {base: set(re.findall(r"^\| (\w+)", table, re.M)[1:]) for base, table in sections}


def run_the_python_of_the_page():
    namespace = {}
    exec("\n".join(blocks(PAGE, "python")), namespace)
    return namespace


def names_taken_from_us(source):
    nodes, modules = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {each.asname or each.name: each.name for each in node.names}
    names = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules:
            names.add(f"{modules[node.value.id]}.{node.attr}")
    return {name for name in names if name.startswith("topojax")}


@pytest.mark.parametrize("name", ["make_banks", "transformer", "curious", "pytorch"])
def test_an_example_is_short_and_uses_only_names_of_the_reference(name):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    reference = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    shown = set(re.findall(r"^::: (\S+)", reference, re.M))
    assert len(source.splitlines()) <= 60
    assert not re.search(r"\._[a-z]", source)
    names = names_taken_from_us(source)
    assert names
    for each in names - shown:
        module, _, member = each.rpartition(".")
        assert module in shown and member in importlib.import_module(module).__all__


@pytest.fixture
def two_agents(monkeypatch):
    """Each trains for one iteration, and is scored in a world of each surface."""
    monkeypatch.setattr(scoring, "_draw", lambda *_: None)  # a quarter of the time
    save_bank = example("make_banks")["save_bank"]
    save_bank("training.bank", [0])
    save_bank("test.bank", [1000])
    for name in "transformer", "curious":
        example(name)["main"](steps=1, episodes=1)


def test_the_jax_agents_meet_in_a_report_on_every_surface(two_agents):
    text = report(["runs/transformer", "runs/curious"], by="base")
    assert methods_by_surface(text) == {base: {"Transformer", "curious"} for base in SURFACES}


@pytest.mark.slow
def test_the_commands_of_the_page_show_three_agents_beside_frontier(request):
    pytest.importorskip("torch")
    request.getfixturevalue("two_agents")
    example("pytorch")["main"](steps=2048, episodes=1)
    for line in re.findall(r"^topojax (.*)", blocks(PAGE, "sh")[0], re.M):
        make_app()(shlex.split(line), standalone_mode=False)
    names = {"Transformer", "curious", "pytorch", "frontier"}
    text = Path("runs/report/report.md").read_text("utf-8")
    assert methods_by_surface(text) == dict.fromkeys(SURFACES, names)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning:minari")  # of descriptions that are left out
def test_minari_gives_back_the_recorded_episodes(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    minari = pytest.importorskip("minari")
    pytest.importorskip("h5py")
    page = run_the_python_of_the_page()
    (call,) = re.findall(r"`(to_minari\(.*?\))`", PAGE.read_text("utf-8"))
    eval(call, page | example("to_minari") | {"bridge": bridge})

    dataset, table = minari.load_dataset("maze/optimal-v0", download=False), page["steps"]
    assert (dataset.total_episodes, dataset.total_steps) == (6, len(table))
    with np.load("runs/optimal/episodes.npz") as file:
        before, after = file["observations"], file["next_observations"]
    for episode, (_, rows) in zip(dataset, table.groupby("episode"), strict=True):
        assert np.array_equal(episode.observations[:-1], before[rows.index])
        assert np.array_equal(episode.observations[1:], after[rows.index])
        assert episode.actions.tolist() == rows["actions"].tolist()
        assert episode.rewards.sum() == 1 and episode.terminations[-1]
        start = topojax.build_bank(page["maze"], [int(rows["seed"].iloc[0])], size=9).world(0).start
        assert tuple(rows[["x", "y"]].iloc[0]) == tuple(start)

"""The README, the docs and the notebooks say nothing that does not run."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer

import topojax
from topojax import cli
from topojax.runs import spreading

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *ROOT.glob("benchmarks/**/*.md")]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def code_cells(notebook):
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def named(paths):
    return [pytest.param(path, id=str(path.relative_to(ROOT))) for path in paths]


def to_run(paths):
    """RobotCube's page spends most of a minute compiling."""
    return [
        pytest.param(*each.values, id=each.id, marks=[pytest.mark.slow] * ("robot" in each.id))
        for each in named(paths)
    ]


def execute(name, sources):
    namespace = {"__name__": "__main__"}
    for number, source in enumerate(sources, 1):
        exec(compile(source, f"{name}, block {number}", "exec"), namespace)


@pytest.fixture
def scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(spreading, "use_all_cores", lambda: None)  # it would outlast the test


@pytest.mark.parametrize("page", to_run(page for page in PAGES if blocks(page, "python")))
def test_the_python_of_a_page_runs(page, scratch):
    execute(page.name, blocks(page, "python"))


@pytest.mark.parametrize("notebook", named(NOTEBOOKS))
@pytest.mark.slow
def test_a_notebook_runs(notebook, scratch):
    """`.ci/run` runs these."""
    assert code_cells(notebook)
    execute(notebook.name, code_cells(notebook))


def test_every_command_line_in_the_docs_parses(scratch):
    commands = typer.main.get_command(cli.make_app()).commands
    shell = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|[ /])topojax ([a-z][^\n&;|]*)", shell, re.M)
    assert len(lines) >= len(commands)
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        command = commands[name]
        command.make_parser(typer.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("page", named(PAGES))
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_code_under_the_title_of_a_file_is_in_that_file():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    quotes = re.findall(r'^```python title="(.*?)"\n(.*?)^```', text, re.M | re.S)
    assert {ROOT / name for name, _ in quotes} >= set(ROOT.glob("examples/*.py"))
    for name, quote in quotes:
        assert f"\n{quote}" in (ROOT / name).read_text("utf-8")


def test_the_reference_shows_every_public_name():
    text = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.md"))
    shown = set(re.findall(r"^::: (\S+)", text, re.M))
    wanted = {f"topojax.{name}" for name in topojax.__all__ if not name.isupper()}
    for path in [*ROOT.glob("topojax/**/*.py"), *ROOT.glob("topojax/**/*.pyi")]:
        if re.search("^__all__", path.read_text("utf-8"), re.M):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            wanted.add(module.removesuffix(".__init__"))
    # The names of these two are shown one by one, or by the package that they are in.
    assert wanted - shown == {"topojax.bank", "topojax.render.topology"}

"""Programs keep working: those of each release's documentation run unchanged.

`python -m tests.release.store_programs release-N` stores those of a new release.
"""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.store_programs import FIXTURES, OWN_PROCESS
from tests.test_docs import PAGES, blocks, execute, scratch  # noqa: F401  (a fixture)

CURRENT = {"\n".join(blocks(page, "python")) for page in PAGES}  # `test_docs` runs these


def case(path):
    slow = "notebook" in path.stem or "robot" in path.stem
    name = f"{path.parents[1].name}/{path.stem}"
    return pytest.param(path, id=name, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(
    "program",
    [
        case(path)
        for path in sorted(FIXTURES.glob("release-*/programs/*"))
        if path.read_text("utf-8") not in CURRENT
    ],
)
def test_a_program_of_the_docs_runs(program, scratch):  # noqa: F811
    execute(program.name, [program.read_text("utf-8")])


@pytest.mark.parametrize(
    "page", sorted(FIXTURES.glob(f"release-*/{OWN_PROCESS}")), ids=lambda page: page.parent.name
)
def test_the_examples_run_with_the_page_that_uses_them(page, scratch):  # noqa: F811
    """In a process of their own, since they register the ids of today's examples."""
    Path("examples").mkdir()
    for example in page.parent.glob("examples/*.txt"):
        shutil.copy(example, f"examples/{example.stem}.py")
    shutil.copy(page, "page.py")
    ran = subprocess.run([sys.executable, "-W", "error", "page.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["transformer", "curious", "pytorch"])
@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("release-*/examples/agents")), ids=lambda f: f.parents[1].name
)
def test_an_example_agent_is_trained_and_scored(folder, name, scratch):  # noqa: F811
    if name == "pytorch":
        pytest.importorskip("torch")
    save_bank = runpy.run_path(str(folder / "make_banks.txt"))["save_bank"]
    save_bank("training.bank", [0])
    save_bank("test.bank", [1000])
    runpy.run_path(str(folder / f"{name}.txt"))["main"](steps=2048, episodes=1)
    assert len(Path("runs", name, "results.csv").read_text("utf-8").splitlines()) == 1 + 6

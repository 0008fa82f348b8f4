"""Programs keep working: those of each release's documentation run unchanged."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import PAGES, blocks, execute, scratch  # noqa: F401  (a fixture)

FIXTURES = Path(__file__).parents[1] / "fixtures"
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


def test_the_examples_run_with_the_page_that_uses_them(scratch):  # noqa: F811
    """In a process of their own, since they register the ids of today's examples."""
    release = FIXTURES / "release-2"
    Path("examples").mkdir()
    for example in release.glob("examples/*"):
        shutil.copy(example, f"examples/{example.stem}.py")
    shutil.copy(release / "make-it-your-own.txt", "page.py")
    ran = subprocess.run([sys.executable, "-W", "error", "page.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr

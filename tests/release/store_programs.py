"""Store today's documented programs as those of a release, for `test_programs.py` to run.

`python -m tests.release.store_programs release-3` writes `tests/fixtures/release-3/`. It leaves out
a program that an earlier release already has.
"""

import sys

from tests.test_docs import NOTEBOOKS, PAGES, ROOT, blocks, code_cells

FIXTURES = ROOT / "tests" / "fixtures"
OWN_PROCESS = "make-it-your-own.txt"  # it lies beside the examples that it imports


def programs():
    """The text of each program, by its path within a release's folder."""
    found = {
        path.relative_to(ROOT).with_suffix(".txt").as_posix(): path.read_text("utf-8")
        for path in ROOT.glob("examples/**/*.py")
    }
    for page in PAGES:
        name = (
            "-".join(page.relative_to(ROOT).with_suffix(".txt").parts).lower().removeprefix("docs-")
        )
        found[name if name == OWN_PROCESS else f"programs/{name}"] = "\n".join(
            blocks(page, "python")
        )
    for notebook in NOTEBOOKS:
        found[f"programs/notebook-{notebook.stem}.txt"] = "\n\n".join(code_cells(notebook)) + "\n"
    return found


def store(folder):
    known = {"", *(path.read_text("utf-8") for path in FIXTURES.glob("release-*/programs/*"))}
    for name, text in programs().items():
        if text not in known:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")


if __name__ == "__main__":
    store(FIXTURES / sys.argv[1])

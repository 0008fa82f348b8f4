"""A program written for TopoGym prints the same after the rename, but for listed differences."""

import contextlib
import io
import logging
import re
from pathlib import Path

import gymnasium
import topogym  # noqa: F401  (registers its ids)

from tests.bridge.topogym_names import GUIDE

PROGRAM = (Path(__file__).parent / "readme_program.py").read_text("utf-8")


def printed_by(program, library):
    """The lines that it prints. It adds a handler to the library's logger, which is taken off."""
    logger = logging.getLogger(library)
    handlers, level = list(logger.handlers), logger.level
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(program, {"__name__": "__main__"})
    finally:
        logger.handlers = handlers
        logger.setLevel(level)
    return output.getvalue().splitlines()


def test_the_rename_and_one_call_are_the_whole_migration():
    renamed = PROGRAM.replace("topogym", "topojax_gym_bridge").replace(
        "def main():\n", "def main():\n    topojax_gym_bridge.register_topogym_ids()\n"
    )
    expected, found = printed_by(PROGRAM, "topogym"), printed_by(renamed, "topojax_gym_bridge")
    made = gymnasium.make("TopoGym/Maze-50-v0", size=9).unwrapped
    assert type(made).__module__.startswith("topojax_gym_bridge.")
    assert len(expected) > 25 and any(line.startswith("episode=0 length=") for line in expected)

    unequal = {a.partition(":")[0] for a, b in zip(found, expected, strict=True) if a != b}
    listed = " ".join(re.findall(r"^\|([^|]*)\|", GUIDE.read_text("utf-8"), re.M))
    assert unequal == {
        "ExplorationTracker.summary",
        "Spec2D.compile",
        "VisitedComplex.representatives",
        "env.render",
        "the hd theme",
    }
    assert all(name in listed for name in unequal)

"""Reading finished runs back, for a report."""

import dataclasses
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topojax.io.files import StrPath
from topojax.io.schema import convert
from topojax.io.sheets import Line, read_sheet
from topojax.suite.results import CURVE_POINTS, RESULTS, Summary, read_settings

_SHARES = ("solved", "coverage", "frozen_solved", "frozen_success")


class WorldKey(NamedTuple):
    """What pairs a row with that of another run. A number that is not given is -1."""

    template_id: str
    size: int
    placement_jitter: int
    seed: int


@dataclasses.dataclass(frozen=True)
class Results:
    """One run, read back: an entry for each world, and NaN where the run has no figure."""

    path: Path
    settings: dict[str, object]
    summary: Summary
    worlds: tuple[WorldKey, ...]  # sorted, so that the order of the file's rows means nothing
    slices: np.ndarray
    columns: dict[str, np.ndarray]
    curves: np.ndarray  # (worlds, CURVE_POINTS)


def read_results(folder: StrPath) -> Results:
    settings, path = read_settings(folder), Path(folder) / RESULTS
    summary = convert(settings, Summary)
    if not path.is_file():
        raise ValueError(f"the run in {folder} is not finished; repeat its command to resume it")
    if summary.benchmark == "eval" and not re.fullmatch("[0-9a-f]{64}", str(summary.worlds)):
        raise ValueError(
            f"{folder} played {summary.worlds}, and a report compares only numbered worlds; its "
            f"figures are in {RESULTS}"
        )
    lines = sorted(read_sheet(path, ("unit", "seed", "slice", *_SHARES)), key=_order)
    if summary.world_count not in (None, len(lines)):
        raise miscounted(path, len(lines), f"its run had {summary.world_count}")
    columns = {column: _shares(lines, column, 1)[:, 0] for column in _SHARES}
    arrivals = [_whole(line, "steps_to_goal") for line in lines]
    return Results(
        path,
        settings,
        summary,
        worlds=tuple(map(_world, lines)),
        slices=np.array([line.text("slice") for line in lines]),
        columns=columns | {"steps_to_goal": np.where(np.less(arrivals, 0), np.nan, arrivals)},
        curves=_shares(lines, "coverage_curve", CURVE_POINTS),
    )


def miscounted(path: Path, rows: int, expectation: str) -> ValueError:
    return ValueError(
        f"{path} has {rows} worlds, but {expectation}: it was cut short or edited; restore it, or "
        "delete it and repeat the run's command, which writes it again"
    )


def _whole(line: Line, column: str) -> int:
    return line.whole(column) if column in line.cells else -1


def _world(line: Line) -> WorldKey:
    size, jitter = _whole(line, "size"), _whole(line, "placement_jitter")
    return WorldKey(line.cells.get("template_id", ""), size, jitter, line.whole("seed"))


def _order(line: Line) -> tuple[WorldKey, str]:
    return _world(line), line.text("unit")


def _shares(lines: list[Line], column: str, count: int) -> np.ndarray:
    """(worlds, count). A run has a figure for all its worlds, or for none."""
    if not any(column in line.cells for line in lines):
        return np.full((len(lines), count), math.nan)
    shares = [line.reals(column) for line in lines]
    for line, numbers in zip(lines, shares, strict=True):
        if len(numbers) != count:
            raise line.error(f"{column} has {len(numbers)} numbers, and should have {count}")
        if not all(0 <= number <= 1 for number in numbers):
            raise line.error(f"{column} must lie from 0 to 1, got {line.cells[column]!r:.60}")
    return np.array(shares)

"""Reading finished benchmark runs back, for a report."""

import dataclasses
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topojax.evaluation.confusion import CONFUSION
from topojax.evaluation.results import CURVE_POINTS, RESULTS
from topojax.io.sheets import Line, read_sheet
from topojax.suite.catalogue import NAMES
from topojax.suite.settings import Summary, read_settings
from topojax.worlds import registry

_REQUIRED = ("solved", "coverage", "frozen_solved", "frozen_success")
_SHARES = (*_REQUIRED, "frozen_efficiency", "coverage_curve", "frozen_success_curve")
COUNTS = ("steps", "episodes", "steps_to_goal", "frozen_first_success", "refused_restarts")


class WorldKey(NamedTuple):
    """What pairs a row with that of another run. A number that is not given is -1."""

    template_id: str
    size: int
    placement_jitter: int
    seed: int


@dataclasses.dataclass(frozen=True)
class Results:
    """One run, read back, with an entry for each world in every sequence."""

    path: Path
    settings: dict[str, object]
    summary: Summary
    lines: list[Line]  # sorted, so that the order of the file's rows means nothing
    worlds: list[WorldKey]
    named: list[bool]  # whether the key alone says which world it is, in any run
    columns: dict[str, np.ndarray]  # (worlds, numbers in a cell); NaN where a cell is empty

    @property
    def fingerprint(self) -> str | None:
        """That of the worlds of its rows."""
        worlds = self.summary.worlds
        return worlds[-1] if isinstance(worlds, list) and worlds else str(worlds or "") or None


def read_results(folder: Path, compared: Sequence[str] = ()) -> Results:
    """The run in `folder`, with the columns that every report needs and those to be `compared`."""
    settings, summary = read_settings(folder)
    if not (path := folder / RESULTS).is_file():
        raise ValueError(f"the run in {folder} is not finished; repeat its command to resume it")
    if summary.benchmark == "eval" and not re.fullmatch("[0-9a-f]{64}", str(summary.worlds)):
        raise ValueError(
            f"{folder} played {summary.worlds}, and a report compares only numbered worlds, and "
            f"questions that have their {CONFUSION}; its figures are in {RESULTS}"
        )
    lines = list(read_sheet(path, ("unit", "seed", "slice", *_REQUIRED)))
    lines.sort(key=lambda line: (_world(line), line.text("unit")))
    if summary.world_count not in (None, len(lines)):
        raise miscounted(path, len(lines), f"its run had {summary.world_count}")
    # The release that wrote no `base` labelled a bank's worlds by their id, whatever their fields.
    # It played banks in `eval`, which called itself `transfer` if the episodes were consecutive.
    of_a_split = not summary.protocol or settings.get("split") in [[name] for name in NAMES]
    labelled = "base" in lines[0].cells or (summary.benchmark != "eval" and of_a_split)
    worlds, named = list(map(_world, lines)), []
    for line, world in zip(lines, worlds, strict=True):
        name = registry.IDS.get(world.template_id.partition("[")[0])
        entry = registry.entry(name) if name and labelled else None
        if entry and world.template_id in registry.IDS:
            line.cells.setdefault("base", entry.config.surface.name)
        named.append(entry.built_in if entry else world.template_id.endswith("]"))
    columns = {name: _numbers(lines, name) for name in (*_SHARES, "steps_to_goal", *compared)}
    return Results(path, settings, summary, lines, worlds, named, columns)


def miscounted(path: Path, rows: int, expectation: str) -> ValueError:
    return ValueError(
        f"{path} has {rows} worlds, but {expectation}: it was cut short or edited; restore it, or "
        "delete it and repeat the run's command, which writes it again"
    )


def reals(line: Line, column: str, count: int = 1) -> list[float]:
    """Exactly `count` numbers of a cell, with NaN for any that is infinite."""
    if len(numbers := line.reals(column)) != count:
        raise line.error(f"{column} has {len(numbers)} numbers, and should have {count}")
    return [number if math.isfinite(number) else math.nan for number in numbers]


def _world(line: Line) -> WorldKey:
    size, jitter = (line.whole(c) if c in line.cells else -1 for c in ("size", "placement_jitter"))
    return WorldKey(line.cells.get("template_id", ""), size, jitter, line.whole("seed"))


def _numbers(lines: list[Line], column: str) -> np.ndarray:
    """A run has a share for all its worlds, or for none."""
    if not (given := [line for line in lines if column in line.cells]):
        return np.full((len(lines), 1), math.nan)
    counts = {"coverage_curve": CURVE_POINTS, "frozen_success_curve": len(given[0].reals(column))}
    table = np.full((len(lines), counts.get(column, 1)), math.nan)
    for line, row in zip(lines, table, strict=True):
        if column in _SHARES or column in line.cells:
            row[:] = line.whole(column) if column in COUNTS else reals(line, column, len(row))
            if column in _SHARES and not all(0 <= number <= 1 for number in row):
                raise line.error(f"{column} must lie from 0 to 1, got {line.cells[column]!r:.60}")
    return table

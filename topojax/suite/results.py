"""The two files of a finished run: `run.json` and `results.csv`."""

import dataclasses
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol, SupportsFloat, SupportsInt

import msgspec
import numpy as np

from topojax.io.files import StrPath
from topojax.io.schema import SchemaError, convert, read_json
from topojax.io.sheets import Line, read_sheet
from topojax.runs.folder import MAX_SETTINGS_BYTES, SETTINGS
from topojax.runs.identity import Identity
from topojax.suite.splits import SplitRow

RESULTS, FORMAT = "results.csv", 1
CURVE_POINTS = 20  # `coverage_curve` has the coverage after each twentieth of the budget
DESCRIPTIVE = ("split", "world_count", "test_worlds_seen", "identity")  # in `run.json`; no settings

_NAMING = ("unit", "seed", "template_id", "slice", "family", "size", "placement_jitter", "horizon")
_SHARES = ("solved", "coverage", "frozen_solved", "frozen_success")


class Evaluation(Protocol):
    """The totals of a world's frozen episodes."""

    @property
    def goals(self) -> SupportsInt: ...
    @property
    def reward(self) -> SupportsFloat: ...
    @property
    def cells(self) -> SupportsInt: ...


def result_row(
    row: SplitRow, episodes: int, frozen: Evaluation, /, **training: object
) -> dict[str, object]:
    """A line of `results.csv`, from a split's row, an evaluation and the figures of training."""
    evaluation: dict[str, object] = {
        "frozen_solved": int(int(frozen.goals) > 0),
        "frozen_success": round(int(frozen.goals) / max(episodes, 1), 6),
        "frozen_return": round(float(frozen.reward) / max(episodes, 1), 6),
        "frozen_coverage": coverage(frozen.cells, row),
    }
    cells: Mapping[str, object] = row
    naming = {column: cells[column] for column in _NAMING}
    return naming | training | (evaluation if episodes else dict.fromkeys(evaluation))


def coverage(cells: SupportsInt, row: SplitRow) -> float:
    """The share of a world's free cells. Summer melts ice, which is not among them."""
    return round(min(int(cells) / row["n_free_cells"], 1.0), 5)


class _Format(msgspec.Struct):
    format: int


class Summary(msgspec.Struct):
    """The settings that a report reads. A run may have any others."""

    benchmark: str
    method: str
    steps: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    seed: int
    fields: dict[str, object] = {}
    episodes: int | None = None
    group: str | None = None
    protocol: str | None = None
    worlds: str | list[str] | None = None  # the fingerprints of its splits
    world_count: int | None = None  # the rows of `results.csv`; the first release has none
    test_worlds_seen: int | None = None  # those that have the layout of a train or val world
    identity: Identity = msgspec.field(default_factory=Identity)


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


def read_settings(folder: StrPath) -> dict[str, object]:
    """All that `run.json` holds, once the settings of a `Summary` have been checked."""
    path = Path(folder) / SETTINGS
    if not path.is_file():
        raise ValueError(f"{folder} has no {SETTINGS}; give the --out of explore or transfer")
    content = read_json(path, "a run's settings", MAX_SETTINGS_BYTES)
    try:
        if (version := convert(content, _Format).format) > FORMAT:
            raise ValueError(
                f"{path} has format {version}, newer than the format {FORMAT} that this release "
                "reads; upgrade topojax"
            )
        convert(content, Summary)
    except SchemaError as error:
        raise ValueError(f"{path} is damaged, or is not a TopoJAX run's: {error}") from None
    return convert(content, dict[str, object])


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

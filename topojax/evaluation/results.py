"""From a world's episodes to its row of `results.csv`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypedDict, cast

import numpy as np
import numpy.typing as npt

from topojax.bank.packing import unpack_place
from topojax.env.rules import Rules
from topojax.env.state import place_of
from topojax.evaluation.chambers import entries_of, entry_columns, no_entries
from topojax.worlds.routes import Planner
from topojax.worlds.world import World

if TYPE_CHECKING:
    from topojax.evaluation.episodes import WorldEpisodes

RESULTS, FAMILIES = "results.csv", "families.csv"
CURVE_POINTS = 20  # `coverage_curve` has the coverage after each twentieth of the budget
_LABELS = ("unit", "seed", "template_id", "slice", "family", "size", "placement_jitter", "horizon")
_CURVE_BINS = 100


class ResultRow(TypedDict, total=False):
    """A line of `results.csv`, as docs/scoring.md describes it. An empty cell is None."""

    unit: str
    seed: int
    template_id: str
    slice: str
    family: str
    size: int
    placement_jitter: int
    horizon: int
    base: str
    betti_1: int
    chambers: int
    shortest_actions: int | None
    group: str
    solved: int | None
    steps_to_goal: int | None
    steps: int
    episodes: int
    coverage: float | None
    refused_restarts: int
    coverage_curve: list[float]
    chambers_entered: int | None
    chamber_entry_steps: list[int] | None
    frozen_solved: int | None
    frozen_success: float | None
    frozen_return: float | None
    frozen_coverage: float | None
    frozen_length: float | None
    frozen_efficiency: float | None
    frozen_chambers_entered: int | None
    frozen_chamber_entry_steps: list[int] | None
    frozen_first_success: int | None
    frozen_success_curve: list[float]
    frozen_cut: float
    frozen_no_action: float
    frozen_confusion: list[list[int]]


UNTRAINED: ResultRow = {"solved": None, "steps_to_goal": None, "steps": 0, "coverage": None}


class WorldScores(NamedTuple):
    """Totals over a world's frozen episodes. Each is stored under its name, and most are `()`."""

    goals: np.int32 = np.int32(0)
    reward: np.float32 = np.float32(0)
    cells: np.int32 = np.int32(0)  # distinct cells stood on
    length: np.float32 = np.float32(0)  # the mean; NaN from release 0.1
    efficiency: np.float32 = np.float32(0)  # likewise
    won: npt.NDArray[np.bool_] | None = None  # (episodes,), where they are consecutive
    chamber_entries: np.ndarray = no_entries()  # see `entries_of`; zeros before format 4


def scores_of(
    played: "WorldEpisodes", world: World, rules: Rules, like: WorldScores
) -> WorldScores:
    """In the shapes of `like`. Efficiency goes by the shortest route from an episode's start."""
    won, length = played.metrics["success"], played.metrics["length"]
    assert played.starts is not None and played.visits is not None
    assert played.first_stood is not None
    efficiency = 0.0 if rules.goal_ends_episode else np.nan  # else the steps after it would count
    if rules.goal_ends_episode and world.goal is not None and won.any():
        planner, starts = Planner(world, rules.actions), played.starts[won]
        x, y = unpack_place(place_of(starts))
        poses = planner.headings * (y * world.size[0] + x) + (starts & planner.headings - 1)
        shortest = np.maximum(planner.to_cell(world.goal)[0][poses], 1)
        efficiency = np.minimum(shortest / length[won], 1).sum() / len(won)
    return WorldScores(
        goals=np.int32(won.sum()),
        reward=np.float32(played.metrics["return"].sum()),
        cells=np.int32(np.count_nonzero(played.visits)),
        length=np.float32(length.mean()),
        efficiency=np.float32(efficiency),
        won=None if like.won is None else won,
        chamber_entries=entries_of(played.first_stood, world, like.chamber_entries),
    )


def result_row(
    labels: Mapping[str, object],
    world: World,
    training: ResultRow,
    scores: WorldScores,
    episodes: int,
) -> ResultRow:
    """A world's row, from its row of a split, the columns of training and the frozen `scores`."""
    facts = world.require_certificate()
    row = cast(ResultRow, {column: labels[column] for column in _LABELS})
    row |= {"base": world.surface.name, "betti_1": facts["betti_z2_free"][1]}
    row |= {"chambers": facts["n_chambers"], "shortest_actions": facts["shortest_actions"]}
    entered, entry_steps = entry_columns(scores.chamber_entries)
    frozen: ResultRow = {
        "frozen_solved": int(scores.goals > 0),
        "frozen_success": round(int(scores.goals) / max(episodes, 1), 6),
        "frozen_return": round(float(scores.reward) / max(episodes, 1), 6),
        "frozen_coverage": coverage(int(scores.cells), world),
        "frozen_length": _rounded(scores.length, 3),
        "frozen_efficiency": _rounded(scores.efficiency, 6),
        "frozen_chambers_entered": entered,
        "frozen_chamber_entry_steps": entry_steps,
    }
    if scores.won is not None:
        bins = np.array_split(scores.won, min(episodes, _CURVE_BINS))
        frozen["frozen_first_success"] = int(scores.won.argmax()) + 1 if scores.goals else None
        frozen["frozen_success_curve"] = [round(float(part.mean()), 3) for part in bins]
    return row | training | (frozen if episodes else cast(ResultRow, dict.fromkeys(frozen)))


def environment_row(name: str, played: "WorldEpisodes") -> ResultRow:
    """The one row of an environment that has no numbered worlds."""
    means = {name: float(each.mean()) for name, each in played.metrics.items()}
    row: ResultRow = {
        "unit": name,
        "family": name,
        "frozen_solved": int(means["success"] > 0) if "success" in means else None,
        "frozen_success": means.get("success"),
        "frozen_return": round(means["return"], 6),
        "frozen_length": round(means["length"], 3),
    }
    return row | {"frozen_cut": means["cut"]} if "cut" in means else row


def coverage(cells: int, world: World) -> float:
    """The share of a world's free cells. Summer melts ice, which is not among them."""
    return round(min(cells / world.require_certificate()["n_free_cells"], 1.0), 5)


def by_family(rows: Sequence[ResultRow]) -> list[dict[str, object]]:
    """The means of each family's rows, and then of all."""

    def means(name: str, members: Sequence[ResultRow]) -> dict[str, object]:
        def total(values: Sequence[float | None], count: int) -> float | None:
            return None if None in values else round(sum(filter(None, values)) / count, 6)

        return {
            "family": name,
            "worlds": len(members),
            "frozen_solved": total([row["frozen_solved"] for row in members], 1),
            "frozen_success": total([row["frozen_success"] for row in members], len(members)),
            "frozen_return": total([row["frozen_return"] for row in members], len(members)),
            "frozen_length": total([row["frozen_length"] for row in members], len(members)),
        }

    names = sorted({row["family"] for row in rows})
    families = [means(name, [row for row in rows if row["family"] == name]) for name in names]
    return [*families, means("all", rows)] if len(names) > 1 else families


def _rounded(value: np.float32, digits: int) -> float | None:
    return None if np.isnan(value) else round(float(value), digits)

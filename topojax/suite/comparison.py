"""Which runs are seeds of one method, and which of their rows are of the same world."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from topojax.runs.guard import differences
from topojax.suite.reading import Results, miscounted
from topojax.suite.settings import DESCRIPTIVE

_OF_THE_WORLD = ("base", "betti_1", "chambers", "shortest_actions")  # which older results lack


@dataclasses.dataclass(frozen=True)
class Arm:
    """Runs of the same worlds that differ only in their seed."""

    label: str
    runs: tuple[Results, ...]

    @functools.cached_property
    def units(self) -> np.ndarray:
        return np.array([line.text("unit") for line in self.runs[0].lines])

    def curves(self, column: str) -> np.ndarray:
        """`(seeds, worlds, points)`; NaN for a seed whose release did not write the column."""
        return np.array(np.broadcast_arrays(*(run.columns[column] for run in self.runs)))

    def table(self, column: str) -> np.ndarray:
        """`(seeds, worlds)`."""
        return self.curves(column)[..., 0]

    def has(self, column: str) -> bool:
        """Whether every seed has figures in the column."""
        return bool(np.isfinite(self.table(column)).any(axis=1).all())


def arms_of(runs: Sequence[Results]) -> list[Arm]:
    """The runs by method. A label also shows the settings that tell two arms of a method apart."""
    _require_whole(runs)
    alike: list[dict[int, Results]] = []
    for run in runs:
        seeds = next(
            (each for each in alike if all(_are_alike(run, r) for r in each.values())), None
        )
        if seeds is None:
            alike.append(seeds := {})
        seeds[run.summary.seed] = run  # a seed given twice is the same run, and counts once
    groups = [tuple(seeds[seed] for seed in sorted(seeds)) for seeds in alike]
    firsts = [group[0] for group in groups]
    labels: list[str] = []
    for first in firsts:
        own, others = _shown(first), [_shown(run) for run in firsts if _name(run) == _name(first)]
        differing = [f"{k}={v}" for k, v in own.items() if any(o.get(k) != v for o in others)]
        labels.append(", ".join([_name(first), *differing]))
    return [
        Arm(label if labels.count(label) == 1 else f"{label} ({group[0].path.parent})", group)
        for label, group in zip(labels, groups, strict=True)
    ]


def with_weights_as_seeds(runs: Sequence[Results]) -> Iterator[Results]:
    """The runs, with each seed and set of trained weights numbered as a seed of its own."""
    seeds: dict[object, int] = {}
    for run in runs:
        fields = dict(run.summary.fields)
        seed = seeds.setdefault((run.summary.seed, str(fields.pop("weights", ""))), len(seeds))
        summary = msgspec.structs.replace(run.summary, fields=fields, seed=seed)
        yield dataclasses.replace(run, settings=run.settings | {"fields": fields}, summary=summary)


def shared_worlds(first: Results, second: Results) -> tuple[list[int], list[int]]:
    """The rows, in each run, of the worlds that both are known to have played."""
    if (first.fingerprint, first.worlds) == (second.fingerprint, second.worlds):
        return (rows := list(range(len(first.worlds)))), rows
    ours, theirs = (
        {world: row for row, world in enumerate(run.worlds) if run.named[row]}
        for run in (first, second)
    )
    both = [world for world in ours if world in theirs]
    return [ours[world] for world in both], [theirs[world] for world in both]


def groups_of(arm: Arm, column: str, runs: Sequence[Results]) -> np.ndarray:
    """Each world's cell in `column`. A fact that its run lacks may come from other `runs`."""
    groups = ["unknown"] * len(arm.runs[0].worlds)
    for other in [*runs, *arm.runs] if column in _OF_THE_WORLD else arm.runs:
        for ours, theirs in zip(*shared_worlds(arm.runs[0], other), strict=True):
            cell = other.lines[theirs].cells.get(column, groups[ours])
            cell = re.sub(r"^(\d+)[.,]00?$", r"\1", cell)  # as a spreadsheet may show it
            if column not in _OF_THE_WORLD and groups[ours] not in ("unknown", cell):
                raise ValueError(f"cannot group by {column}: the seeds of {arm.label} differ in it")
            groups[ours] = cell
    return np.array(groups)


def _require_whole(runs: Sequence[Results]) -> None:
    """A run that records no count of its worlds is measured by others of the same worlds."""
    for run, other in itertools.permutations(runs, 2):
        same = run.summary.worlds is not None and run.summary.worlds == other.summary.worlds
        if same and len(run.worlds) < len(other.worlds):
            expectation = f"{other.path}, of the same split, has {len(other.worlds)}"
            raise miscounted(run.path, len(run.worlds), expectation)


def _name(run: Results) -> str:
    summary = run.summary
    parts = [summary.method]
    if summary.group:
        parts.append(f"transfer by {summary.group}")
    if summary.protocol not in (None, "independent"):
        parts.append(str(summary.protocol))
    return ", ".join(parts)


def _are_alike(first: Results, second: Results) -> bool:
    """Whether two runs differ in their seed at most. One seed cannot give two results."""
    one, other = first.summary.identity, second.summary.identity
    return first.worlds == second.worlds and not (
        differences(first.settings, second.settings, ("seed", *DESCRIPTIVE))
        or one.other_values(other)
        or one.other_code(other)
        or [c.changed for c in one.accepted] != [c.changed for c in other.accepted]
        or (first.summary.seed == second.summary.seed and _results_differ(first, second))
    )


def _results_differ(first: Results, second: Results) -> bool:
    """In any cell that both have: an older release wrote fewer columns."""
    pairs = zip(first.lines, second.lines, strict=True)
    return any(one.cells | other.cells != other.cells | one.cells for one, other in pairs)


def _shown(run: Results) -> dict[str, object]:
    hidden = {"seed", "worlds", "fields", "format", "protocol", *DESCRIPTIVE} - {"split"}
    attributes = {
        name.removeprefix("method."): value
        for name, value in run.summary.identity.values.items()
        if name.startswith("method.") and name.split(".")[1] not in run.summary.fields
    }
    shown = {k: v for k, v in run.settings.items() if k not in hidden}
    if isinstance(splits := shown.get("split"), list):
        shown["split"] = " ".join(map(str, splits))
    return shown | run.summary.fields | attributes

"""Reports on finished runs: Markdown tables, and what their pictures show."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from topojax.evaluation.confusion import CONFUSION, Confusion
from topojax.io import files
from topojax.io.files import StrPath
from topojax.io.optional import if_drawable
from topojax.io.plots import Curve, Panel, draw
from topojax.io.printing import format_table, printable
from topojax.runs.folder import claimed, set_aside
from topojax.runs.logs import METRICS
from topojax.suite.comparison import Arm, arms_of, groups_of, shared_worlds, with_weights_as_seeds
from topojax.suite.learning import SCORES, Training, read_trainings
from topojax.suite.reading import COUNTS, read_results
from topojax.suite.settings import read_settings
from topojax.suite.statistics import Interval, bootstrap, proportion, sign_test

_TITLES = {
    "solved": "Reached in training",
    "frozen_solved": "Frozen evaluation",
    "coverage": "Coverage in training",
    "frozen_success": "Frozen success",
    "frozen_efficiency": "Efficiency (IQM)",
}
_COUNTED = ("solved", "frozen_solved")
_PICTURES = {
    "discovery": "Goals reached and coverage, by steps",
    "groups": "Results by group",
    "episodes": "Success by episode",
    "learning": "Learning curves",
}
FILES = ("report.md", *(f"{name}.png" for name in _PICTURES))
_LEGEND = (
    "A count is of the worlds in which the goal was reached at least once, as a mean over seeds. "
    "Brackets hold 95% bootstrap intervals over seeds and whole units, or over the worlds of a "
    "lone unit."
)
_PAIRS = (
    "The first method's mean less the second's, over the worlds in which both have a figure; the "
    "units in which it is higher, lower and equal; and the two-sided p of that sign test."
)
_LEARNING = "The last figures of each run. Brackets hold 95% Student's t intervals over seeds."
_QUESTIONS = (
    "Brackets hold 95% Wilson intervals. In a confusion matrix, a row has the episodes of one true "
    "answer, and a column those in which one answer was given."
)
_CODE_CHANGED = "its code was changed after it had begun; see run.json."
_NO_PAIRS = "No two methods have these figures for worlds that are known to be the same."


def report(
    runs: Iterable[StrPath],
    out: StrPath | None = None,
    *,
    by: str | None = None,
    compare: Iterable[str] = (),
    pool_weights: bool = False,
) -> str:
    """Compare finished runs of `score`, `explore`, `transfer` and `train`.

    Runs that differ only in their seed count as seeds of one method.

    Args:
        runs: the directories of the runs.
        out: a directory for `report.md` and its pictures. If left out, nothing is written.
            Another report that is there moves to `earlier/N`.
        by: a column of `results.csv`, such as "base" or "betti_1". Each of its values gets a table,
            and a place in `groups.png`. If left out, each slice gets a table.
        compare: the columns in which methods are compared pair by pair, such as "frozen_length".
            By default they are "solved", "frozen_solved" and "frozen_success".
        pool_weights: count runs that differ only in a policy's weights as seeds of one method.

    Returns:
        Markdown: tables with intervals, and paired comparisons.
    """
    folders = [Path(run) for run in ([runs] if isinstance(runs, str | os.PathLike) else runs)]
    compared = [compare] if isinstance(compare, str) else list(compare)
    if not folders:
        raise ValueError("there is nothing to report; give the directory of at least one run")
    if lists := [name for name in compared if name.endswith(("_curve", "_entry_steps"))]:
        raise ValueError(f"{lists[0]} has many numbers for each world, so it cannot be compared")
    trained = [folder for folder in folders if (folder / METRICS).is_file()]
    asked = [folder for folder in folders if (folder / CONFUSION).is_file()]
    results = [read_results(each, compared) for each in folders if each not in trained + asked]
    arms = arms_of(list(with_weights_as_seeds(results)) if pool_weights else results)
    trainings = read_trainings(trained)
    known = dict.fromkeys(name for run in results for line in run.lines for name in line.cells)
    swept = dict.fromkeys(name for arm in trainings for name in arm.swept)
    for name, allowed in [(by, known | swept)] * bool(by) + [(name, known) for name in compared]:
        if name not in allowed:
            columns = ", ".join(allowed) or "none to group or compare by"
            raise ValueError(f"no run has the column {name!r}; they have {columns}")

    sections = [f"# {'Exploration' if arms else 'Training' if trainings else 'Question'} report"]
    pictures = {"discovery": _discovery(arms)}
    if arms:
        column = str(by) if by in known else "slice"
        tables, panels = _summaries(arms, column, compared, asked=by in known)
        pictures["groups"] = panels if by in known else []
        episodes, pictures["episodes"] = _by_episode(arms)
        sections += [*tables, *episodes, *_pairs(arms, compared or (*_COUNTED, "frozen_success"))]
    if trainings:
        table, pictures["learning"] = _learning(trainings)
        sections += ["## Training", _LEARNING, table]
    sections += _questions(asked)
    text = "\n\n".join(sections) + "\n"
    if out is not None:
        own = Path(out).resolve() in [folder.resolve() for folder in folders]
        with claimed(out, None if own else "report", FILES) as folder:
            _save(folder, text, pictures)
    return text


def _save(folder: Path, text: str, pictures: Mapping[str, Sequence[Panel]]) -> None:
    page, drawn = folder / "report.md", {}
    for name in filter(pictures.get, pictures):
        with if_drawable(file := f"{name}.png"):
            drawn[file] = draw(pictures[name])
            text += f"\n## {_PICTURES[name]}\n\n![{_PICTURES[name]}]({file})\n"
    if not (page.is_file() and page.read_bytes() == text.encode()):
        set_aside(folder, FILES)
    files.write_text(page, text)
    for file, picture in drawn.items():
        files.write_bytes(folder / file, picture)


def _summaries(
    arms: Sequence[Arm], by: str, compared: Sequence[str], asked: bool
) -> tuple[list[str], list[Panel]]:
    """A table for all worlds and one for each group, and a panel of the groups for each column."""
    columns = [c for c in {**_TITLES, **dict.fromkeys(compared)} if any(a.has(c) for a in arms)]
    header = ["Method", "Budget", "Episodes", "Seeds", "Units", "Worlds"]
    header += [_TITLES.get(column, column) for column in columns]
    rows = [_summary(arm, np.full(len(arm.units), True), columns)[0] for arm in arms]
    sections = [_LEGEND, "## All worlds", _table(header, rows), *_notes(arms)]

    groups = [groups_of(arm, by, [run for arm in arms for run in arm.runs]) for arm in arms]
    names = sorted({*np.concatenate(groups).tolist()}, key=_numbers_first)
    points = np.full((len(arms), len(names), len(columns), 3), np.nan)
    for place, name in enumerate(names if asked or len(names) > 1 else ()):
        rows = []
        for arm, cells, own in zip(arms, groups, points, strict=True):
            if name in cells:
                row, own[place] = _summary(arm, cells == name, columns)
                rows.append(row)
        sections += [f"## {_plain(f'{by}: {name}')}", _table(header, rows)]
    panels, x = [], np.arange(len(names))
    for k, column in enumerate(columns):
        curves = [Curve(arm.label, x, own[:, k]) for arm, own in zip(arms, points, strict=True)]
        panels.append(Panel(_TITLES.get(column, column), by, curves, names))
    return sections, panels


def _summary(arm: Arm, kept: np.ndarray, columns: list[str]) -> tuple[list[str], list[Interval]]:
    """An arm's row for the `kept` worlds, and the intervals in it."""
    run, intervals = arm.runs[0], []
    budget = f"{run.summary.steps:,}" if run.summary.steps else "–"  # it was only tested
    budget += f" or {run.summary.episodes} episodes" if run.summary.episodes else ""
    sizes = run.summary.eval_episodes or "–", len(arm.runs), len({*arm.units[kept]})
    row = [arm.label, budget, *map(str, sizes), str(kept.sum())]
    for column in columns:
        trim = 0.25 if column == "frozen_efficiency" else 0
        intervals.append(bootstrap(arm.table(column)[:, kept], arm.units[kept], trim=trim))
        row.append(_shown(intervals[-1], column, kept.sum()))
    return row, intervals


def _notes(arms: Sequence[Arm]) -> Iterator[str]:
    for arm in arms:
        label = _plain(arm.label)
        if seen := arm.runs[0].summary.test_worlds_seen:
            yield f"{label}: {seen} of its test worlds have the layout of a train or val world."
        if any(run.summary.identity.accepted for run in arm.runs):
            yield f"{label}: {_CODE_CHANGED}"


def _pairs(arms: Sequence[Arm], columns: Sequence[str]) -> list[str]:
    sections = []
    for column in columns:
        rows = []
        for second, first in itertools.combinations(arms, 2):
            ours, theirs = shared_worlds(first.runs[0], second.runs[0])
            one, other = first.table(column)[:, ours], second.table(column)[:, theirs]
            if (both := np.isfinite(np.vstack([one, other])).all(axis=0)).any():
                one, other, units = one[:, both], other[:, both], first.units[ours][both]
                gap = _shown(bootstrap(one, units, minus=other), column, len(units))
                *counts, p = sign_test(one, other, units)
                figures = [str(len(units)), gap, "–".join(map(str, counts)), f"{p:.2g}"]
                rows.append([first.label, second.label, *figures])
        header = ["First", "Second", "Worlds", "Difference", "Units", "p"]
        sections += [f"## Pairs: {_plain(column)}", _table(header, rows)] if rows else []
    return ["## Paired comparisons", _PAIRS if sections else _NO_PAIRS, *sections] * (len(arms) > 1)


def _by_episode(arms: Sequence[Arm]) -> tuple[list[str], list[Panel]]:
    """Success in consecutive episodes. A point is the mean of several if there are over 100."""
    column, rows, curves = "frozen_success_curve", [], []
    for arm in (arm for arm in arms if arm.has(column)):
        table = arm.curves(column)
        points = table.shape[-1]
        bins = np.array_split(np.arange(max(arm.runs[0].summary.eval_episodes, points)) + 1, points)
        curves.append(Curve(arm.label, np.array([b[-1] for b in bins]), table.mean(axis=(0, 1))))
        for k in (*(k for k in (1, 2, 5, 10, 20, 50) if k < points), points):
            span = dict.fromkeys(bins[k - 1][[0, -1]])
            success = _shown(bootstrap(table[..., k - 1], arm.units), "frozen_success")
            rows.append([arm.label, "–".join(map(str, span)), success])
    if not rows:
        return [], []
    sections = ["## By episode", _table(["Method", "Episode", "Success"], rows)]
    return sections, [Panel("Share of episodes won", "episode", curves)]


def _learning(arms: Sequence[Training]) -> tuple[str, list[Panel]]:
    cells, panels = {}, []
    for score in SCORES:
        if curves := [curve for arm in arms if len((curve := arm.curve(score)).x)]:
            panels.append(Panel(score, "environment steps", curves))
            cells[score] = {c.label: _shown(Interval(*c.y[-1]), score) for c in curves}
    rows = [
        [arm.label, f"{arm.steps:,}", str(len(arm.seeds))]
        + [column.get(arm.label, "–") for column in cells.values()]
        for arm in arms
    ]
    return _table(["Run", "Steps", "Seeds", *cells], rows), panels


def _questions(folders: Sequence[Path]) -> list[str]:
    """The share that each run answered rightly, and then its confusion matrix."""
    rows, notes, matrices = [], [], []
    for folder in folders:
        summary, confusion = read_settings(folder)[1], Confusion.load(folder / CONFUSION)
        if (count := int(np.sum(confusion.counts))) != summary.eval_episodes:
            raise ValueError(
                f"{folder / CONFUSION} counts {count} episodes, but its run had "
                f"{summary.eval_episodes}: it was cut short or edited"
            )
        options = [f"{k}={v}" for k, v in summary.fields.items() if k != "weights"]
        label = ", ".join([f"{summary.method} ({folder})", *options])
        right = _shown(proportion(int(np.trace(confusion.counts)), count), "frozen_success")
        rows.append([label, str(summary.worlds), str(count), right])
        if summary.identity.accepted:
            notes.append(f"{_plain(label)}: {_CODE_CHANGED}")
        header, *counts = confusion.table()
        matrices += [f"### {_plain(f'{summary.worlds}: {label}')}", _table(header, counts)]
    table = _table(["Method", "Question", "Episodes", "Right"], rows) if rows else ""
    return ["## Questions", _QUESTIONS, table, *notes, *matrices] * bool(rows)


def _discovery(arms: Sequence[Arm]) -> list[Panel]:
    goals, covered = [], []
    for arm in (arm for arm in arms if arm.has("solved")):
        steps, arrivals = arm.runs[0].summary.steps, np.sort(arm.table("steps_to_goal"), axis=None)
        clock = np.unique(np.nan_to_num(np.append(arrivals, [1, steps]), nan=steps))
        reached = 100 * np.searchsorted(arrivals, clock, "right") / len(arrivals)
        goals.append(Curve(arm.label, clock, reached))
        curve = 100 * np.append(0, arm.curves("coverage_curve").mean(axis=(0, 1)))
        covered.append(Curve(arm.label, np.linspace(0, steps, len(curve)), curve))
    if not goals:
        return []
    longest, xlabel = max(curve.x[-1] for curve in goals), "steps in each world"
    linear = {"ylabel": "%", "ylim": (0, 101)}
    log = linear | {"xscale": "log", "xlim": (max(longest / 1e4, 0.5), longest)}
    return [
        Panel("Worlds with the goal reached", xlabel, goals, axes=log, drawstyle="steps-post"),
        Panel("Free cells stood on", xlabel, covered, axes=linear),
    ]


def _shown(interval: Interval, column: str, worlds: int = 1) -> str:
    """A count of `worlds`, a percentage or a plain number, as suits the column."""
    value, low, high = interval
    if np.isnan(value):
        return "–"
    if column in _COUNTED:
        text, ends = f"{round(worlds * value, 1):zg}", f"{worlds * low:z.0f}, {worlds * high:z.0f}"
    elif column.endswith(("success", "coverage", "efficiency")) and column not in COUNTS:
        text, ends = f"{value:z.1%}", f"{100 * low:z.1f}, {100 * high:z.1f}"
    else:
        form = "z.0f" if abs(value) >= 1000 else "z.4g"
        text, ends = f"{value:{form}}", f"{low:{form}}, {high:{form}}"
    return text if np.isnan(low) else f"{text} [{ends}]"


def _numbers_first(cell: str) -> tuple[float, str]:
    return float(cell) if re.fullmatch(r"-?\d+(\.\d+)?", cell) else np.inf, cell


def _table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown, with its columns aligned so that it reads in a terminal too."""
    # The header and a row's first two cells may come from files; its figures are ours.
    escaped = ([_plain(row[0]), _plain(row[1]), *row[2:]] for row in rows)
    return format_table(list(map(_plain, header)), escaped, markdown=True)


def _plain(text: str) -> str:
    """`text`, with nothing that Markdown or a terminal would act on."""
    # An underscore inside a word marks nothing.
    return re.sub(r"([\\`*\[\]<>|&!~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text))

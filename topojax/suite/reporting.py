"""Reports on finished runs: Markdown tables, and discovery curves."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from topojax.io import files
from topojax.io.files import StrPath
from topojax.io.optional import if_drawable
from topojax.io.printing import format_table, printable
from topojax.runs.folder import claimed, set_aside
from topojax.suite.comparison import Arm, arms_of, bootstrap, sign_test
from topojax.suite.reading import read_results
from topojax.suite.results import CURVE_POINTS

_MEASURES = {"solved": "Reached in training", "frozen_solved": "Frozen evaluation"}
_LEGEND = (
    "A count is of the worlds in which the goal was reached at least once, as a mean over seeds. "
    "Brackets hold 95% bootstrap intervals over worlds."
)
_PAIRS = (
    "Wins, losses and ties of the first method over the worlds that both ran, and the two-sided p."
)


def report(runs: Iterable[StrPath], out: StrPath | None = None) -> str:
    """Compare finished runs of `explore` and `transfer`.

    Runs that differ only in their seed are averaged, world by world.

    Args:
        runs: the directories of the runs.
        out: a directory for `report.md` and `discovery.png`. If left out, nothing is written.
            Another report that is there moves to `earlier/N`.

    Returns:
        Markdown: a table for all worlds and one for each slice, and paired sign tests.
    """
    folders = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not folders:
        raise ValueError("there is nothing to report; give the directory of at least one run")
    arms = arms_of([read_results(folder) for folder in folders])
    sections = ["# Exploration report", _LEGEND, "## All worlds", _summary(arms, None)]
    sections += [f"{_plain(arm.label)}: {note}" for arm in arms for note in _notes(arm)]
    names = sorted({name for arm in arms for name in arm.slices.tolist()})
    for name in names if len(names) > 1 else ():
        sections += [f"## {_plain(name)}", _summary(arms, name)]
    if len(arms) > 1:
        sections += ["## Paired sign tests", _PAIRS, _sign_tests(arms)]
    text = "\n\n".join(sections) + "\n"
    if out is not None:
        own = Path(out).resolve() in [Path(folder).resolve() for folder in folders]
        with claimed(out, None if own else "report") as folder:
            _save(folder, text, arms)
    return text


def _save(folder: Path, text: str, arms: Sequence[Arm]) -> None:
    page, picture, curves = folder / "report.md", folder / "discovery.png", None
    with if_drawable(picture.name):
        curves = _discovery_curves(arms)
        text += f"\n## Discovery\n\n![Goals reached and coverage, by steps]({picture.name})\n"
    if not (page.is_file() and page.read_bytes() == text.encode()):
        set_aside(folder, [page.name, picture.name])
    files.write_text(page, text)
    if curves:
        with files.atomic_write(picture) as stream:
            stream.write(curves)


def _notes(arm: Arm) -> Iterator[str]:
    if seen := arm.runs[0].summary.test_worlds_seen:
        yield f"{seen} of its test worlds have the layout of a train or val world."
    if any(run.summary.identity.accepted for run in arm.runs):
        yield "its code was changed in the course of a run; see run.json."


def _summary(arms: Sequence[Arm], slice_: str | None) -> str:
    rows = []
    for arm in arms:
        kept = arm.slices == slice_ if slice_ else np.ones(len(arm.slices), bool)
        if not kept.any():
            continue
        episodes = arm.runs[0].summary.episodes
        budget = f"{arm.steps:,}" + (f" or {episodes} episodes" if episodes else "")
        counts = [_estimate(arm.column(name)[kept], kept.sum(), "") for name in _MEASURES]
        shares = [_estimate(arm.column(n)[kept], 100, "%") for n in ("coverage", "frozen_success")]
        sizes = [budget, str(len(arm.runs)), str(kept.sum())]
        rows.append([arm.label, *sizes, *counts, *shares])
    header = ["Method", "Budget", "Seeds", "Worlds", *_MEASURES.values()]
    return _table([*header, "Coverage in training", "Frozen success"], rows)


def _estimate(values: np.ndarray, scale: float, unit: str) -> str:
    interval = bootstrap(values)
    if np.isnan(interval.mean):
        return "–"
    mean, low, high = (round(scale * value, 1) for value in interval)
    if unit:
        return f"{mean:.1f}{unit} [{low:.1f}, {high:.1f}]"
    return f"{mean:g} [{low:.0f}, {high:.0f}]"


def _sign_tests(arms: Sequence[Arm]) -> str:
    rows = []
    for second, first in itertools.combinations(arms, 2):
        tests = [sign_test(first, second, column) for column in _MEASURES]
        cells = [f"{t.wins}–{t.losses}–{t.ties}, p = {t.p:.2g}" if t else "–" for t in tests]
        rows.append([first.label, second.label, *cells])
    return _table(["First", "Second", *_MEASURES.values()], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown, with its columns aligned so that it reads in a terminal too."""
    # A row's labels and budget come from files; its figures are ours.
    escaped = ([_plain(row[0]), _plain(row[1]), *row[2:]] for row in rows)
    return format_table(header, escaped, markdown=True)


def _plain(text: str) -> str:
    """`text`, with nothing that Markdown or a terminal would act on."""
    return re.sub(r"([\\`*_\[\]<>|&!~$])", r"\\\1", printable(text))


def _discovery_curves(arms: Sequence[Arm]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    goals, covered = figure.subplots(1, 2)
    trained = [arm for arm in arms if not np.isnan(arm.column("solved")).any()]
    for arm in trained:
        arrivals = np.concatenate([run.columns["steps_to_goal"] for run in arm.runs])
        clock = np.unique(np.nan_to_num(np.append(arrivals, [1, arm.steps]), nan=arm.steps))
        reached = 100 * np.searchsorted(np.sort(arrivals), clock, "right") / len(arrivals)
        goals.step(clock, reached, where="post")
        curve = np.mean([run.curves for run in arm.runs], axis=(0, 1))
        marks = np.linspace(0, arm.steps, CURVE_POINTS + 1)
        covered.plot(marks, 100 * np.append(0, curve))
    longest = max((arm.steps for arm in trained), default=10)
    goals.set(xscale="log", xlim=(max(longest / 1e4, 0.5), longest))
    for axes, title in (goals, "Worlds with the goal reached"), (covered, "Free cells stood on"):
        axes.set(title=title, xlabel="steps in each world", ylabel="%", ylim=(0, 101))
        axes.grid(alpha=0.3)
    if trained:
        # The space keeps Matplotlib from hiding a name that begins with an underscore.
        names = [f" {printable(arm.label)}".replace("$", r"\$") for arm in trained]
        figure.legend(covered.lines, names, loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()

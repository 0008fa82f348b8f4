"""A run's curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from topojax.agents.outcomes import TOTALS
from topojax.agents.replay import CHOSEN
from topojax.io.files import atomic_write
from topojax.io.optional import if_drawable
from topojax.training.run import Run
from topojax.training.saving import CURVE, LEVELS

_POINTS = 100
_TITLES = dict(zip(CHOSEN, ("b1 of the levels chosen", "their shortest route"), strict=True))


def save_curves(run: Run) -> None:
    """Each arm's success and return, in training and held out; and any curriculum's choices."""
    history = run.history
    for file, wanted in (CURVE, ("success", "return")), (LEVELS, CHOSEN):
        if names := [name for name in wanted if name in history]:
            with if_drawable(file):
                _plot(run.folder / file, run, history, names)


def _plot(path: Path, run: Run, history: Mapping[str, np.ndarray], names: Sequence[str]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    count = run.iterations
    steps = np.arange(1, count + 1) * run.algorithm.config.batch
    starts = np.unique(np.linspace(0, count, _POINTS, endpoint=False).astype(int))
    ends = steps[np.append(starts[1:], count) - 1]
    figure = Figure(figsize=(5 * len(names), 3.6), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        weights = history["episodes"] if name in TOTALS else np.ones_like(history[name])
        sums, counts = (np.add.reduceat(column, starts) for column in (history[name], weights))
        heldout = history.get(f"heldout/{name}", history[name] * np.nan)
        for number, (arm, runs) in enumerate(run.job.arms.items()):
            colour, label = f"C{number}", arm or "training"
            some = (counts[:, runs] > 0).all(axis=1)
            means = sums[some][:, runs] / counts[some][:, runs]
            ax.plot(ends[some], means.mean(axis=1), ".-", color=colour, markersize=2, label=label)
            ax.fill_between(
                ends[some], means.min(axis=1), means.max(axis=1), color=colour, alpha=0.2
            )
            if (scored := np.isfinite(heldout[:, 0])).any():
                points = steps[scored], heldout[scored][:, runs].mean(axis=1)
                ax.plot(*points, "o--", color=colour, label=None if number else "held out")
        if name in run.random_score:
            ax.axhline(run.random_score[name], color="k", linestyle=":", label="random policy")
        ax.set(xlabel="environment steps", ylabel=_TITLES.get(name, name))
        ax.xaxis.set_major_formatter(EngFormatter())
        ax.legend(fontsize="small")
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=110)

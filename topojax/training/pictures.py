"""A run's curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from topojax.agents.outcomes import TOTALS
from topojax.agents.replay import CHOSEN
from topojax.io.files import atomic_write
from topojax.io.optional import if_drawable
from topojax.training.naming import CURVE, LEVELS

_POINTS = 100
_TITLES = dict(zip(CHOSEN, ("b1 of the levels chosen", "their shortest route"), strict=True))
_MARKS = ("heldout", "held out, at the end", "C1--"), ("random", "random policy", "k:")


def save_curves(
    folder: Path, history: Mapping[str, np.ndarray], batch: int, marks: Mapping[str, object]
) -> None:
    """Success and return in training, and any curriculum's choices. `marks` has evaluated means."""
    for file, wanted in (CURVE, ("success", "return")), (LEVELS, CHOSEN):
        if names := [name for name in wanted if name in history]:
            with if_drawable(file):
                _plot(folder / file, history, names, batch, marks)


def _plot(
    path: Path,
    history: Mapping[str, np.ndarray],
    names: Sequence[str],
    batch: int,
    marks: Mapping[str, object],
) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    count, runs = history["episodes"].shape
    starts = np.unique(np.linspace(0, count, _POINTS, endpoint=False).astype(int))
    steps = np.append(starts[1:], count) * batch
    figure = Figure(figsize=(5 * len(names), 3.6), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        weights = history["episodes"] if name in TOTALS else np.ones((count, runs))
        sums, counts = (np.add.reduceat(column, starts) for column in (history[name], weights))
        some = (counts > 0).all(axis=1)
        means = sums[some] / counts[some]
        label = "training" if runs == 1 else f"mean of {runs} seeds"
        ax.plot(steps[some], means.mean(axis=1), "C0.-", markersize=2, label=label)
        if runs > 1:
            band = means.min(axis=1), means.max(axis=1)
            ax.fill_between(steps[some], *band, alpha=0.25, label="worst to best seed")
        for group, label, style in _MARKS:
            if isinstance(level := marks.get(f"{group}_{name}"), float):
                ax.plot([0, steps[-1]], [level, level], style, label=label)
        ax.set(xlabel="environment steps", ylabel=_TITLES.get(name, name))
        ax.xaxis.set_major_formatter(EngFormatter())
        ax.legend()
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=110)

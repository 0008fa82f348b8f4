"""A run's curves."""

from collections.abc import Iterator

import numpy as np

from topojax.agents.curriculum import CHOSEN
from topojax.agents.outcomes import TOTALS
from topojax.io.files import write_bytes
from topojax.io.optional import if_drawable
from topojax.io.plots import Curve, Panel, draw
from topojax.training.run import Run
from topojax.training.saving import CURVE, LEVELS

_POINTS = 100
_SCORES = {name: f"Training {name}" for name in ("success", "return")}
_SCORES |= {f"heldout/{name}": f"Held-out {name}" for name in _SCORES}
_CHOICES = dict(zip(CHOSEN, ("b1 of the levels chosen", "Their shortest route"), strict=True))


def save_curves(run: Run) -> None:
    """Each arm's success and return, in training and held out; and any curriculum's choices."""
    for file, titles in (CURVE, _SCORES), (LEVELS, _CHOICES):
        shown = {title: list(_curves(run, name)) for name, title in titles.items()}
        if panels := [Panel(t, "environment steps", c) for t, c in shown.items() if c]:
            with if_drawable(file):
                write_bytes(run.folder / file, draw(panels))


def _curves(run: Run, name: str) -> Iterator[Curve]:
    """A metric's mean over each arm's seeds, with a band from the worst to the best."""
    if name not in (history := run.history):
        return
    starts = np.unique(np.linspace(0, run.iterations, _POINTS, endpoint=False).astype(int))
    steps = np.append(starts[1:], run.iterations) * run.algorithm.config.batch
    weights = history["episodes"] if name in TOTALS else np.isfinite(history[name]).astype(int)
    sums, counts = (np.add.reduceat(x, starts) for x in (np.nan_to_num(history[name]), weights))
    for arm, runs in run.job.arms.items():
        if (some := (counts[:, runs] > 0).all(axis=1)).any():
            means = sums[some][:, runs] / counts[some][:, runs]
            band = np.stack([means.mean(axis=1), means.min(axis=1), means.max(axis=1)], axis=1)
            yield Curve(arm or "trained", steps[some], band)
    if (score := run.random_score.get(name.removeprefix("heldout/"))) is not None:
        yield Curve("random", steps[[0, -1]], np.full(2, score))

"""Curves with intervals, in panels: the pictures of a report and of a training run."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from topojax.io.printing import printable


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray  # (points,), or (points, 3) with the ends of an interval


class Panel(NamedTuple):
    title: str
    xlabel: str
    curves: Sequence[Curve]
    groups: Sequence[str] = ()  # if given, `x` indexes them, and points are not joined
    axes: Mapping[str, object] = {}  # for `Axes.set`
    drawstyle: str = "default"


def draw(panels: Sequence[Panel]) -> bytes:
    """A PNG of the panels, in which a label has one colour and style throughout."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    labels = list(dict.fromkeys(curve.label for panel in panels for curve in panel.curves))
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down, handles = -(-len(panels) // across), {}
    width = 4.4 * across + 1.5 + min(max(map(len, labels)), 120) / 12  # the legend is beside them
    figure = Figure(figsize=(width, 4.2 * down), layout="constrained")
    for place, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        axes.xaxis.set_major_formatter(EngFormatter())
        for label, x, y in panel.curves:
            k, (value, *ends) = labels.index(label), y.reshape(len(x), -1).T
            if panel.groups:
                x = x + 0.6 * ((k + 0.5) / len(labels) - 0.5)
                axes.vlines(x, *ends, color=f"C{k}")
            elif ends:
                axes.fill_between(x, *ends, color=f"C{k}", alpha=0.2, linewidth=0)
            style = "os^" if panel.groups or len(x) == 1 else ("-", "--", ":")
            (handles[label],) = axes.plot(
                x, value, style[k // 10 % 3], color=f"C{k}", drawstyle=panel.drawstyle
            )
        if panel.groups:
            ticks = range(0, len(panel.groups), len(panel.groups) // 25 + 1)
            axes.set_xticks(ticks, [_text(panel.groups[k]) for k in ticks], rotation=60, ha="right")
        axes.set(title=_text(panel.title), xlabel=_text(panel.xlabel), **panel.axes)
        axes.grid(alpha=0.3)
    # The space keeps Matplotlib from hiding a name that begins with an underscore.
    figure.legend(handles.values(), [_text(f" {k}") for k in handles], loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _text(text: str) -> str:
    return printable(text).replace("$", r"\$")

"""The statistics of each feature, with which LeRobot normalises a policy's inputs and outputs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

Stats = dict[str, np.ndarray]  # `count` is (1,); the rest are (length,), or (3, 1, 1) for images
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
STAT_NAMES = ("min", "max", "mean", "std", *_QUANTILES, "count")


def number_stats(column: ArrayLike) -> Stats:
    """Of a number or a vector in each frame. Frames with NaN do not count; if all do, it is NaN."""
    values = np.asarray(column, np.float64)
    values = values.reshape(len(values), -1)
    known = values[~np.isnan(values).any(axis=1)]
    used = known if len(known) else values
    quantiles = np.quantile(used, list(_QUANTILES.values()), axis=0)
    found = used.min(0), used.max(0), used.mean(0), used.std(0), *quantiles, np.array([len(known)])
    return dict(zip(STAT_NAMES, found, strict=True))


def image_stats(histogram: np.ndarray, frames: int) -> Stats:
    """Of each channel, from 0 to 1. `histogram`, (3, 256), counts the pixels of all frames."""
    levels, channels = np.linspace(0, 1, 256), []
    for counts in histogram:
        seen, mean = levels[counts > 0], np.average(levels, weights=counts)
        std = np.sqrt(np.average((levels - mean) ** 2, weights=counts))
        shares = list(_QUANTILES.values())
        quantiles = np.quantile(levels, shares, weights=counts, method="inverted_cdf")
        channels.append([seen[0], seen[-1], mean, std, *quantiles])
    found = *np.transpose(channels)[..., None, None], np.array([frames])
    return dict(zip(STAT_NAMES, found, strict=True))


def merged_stats(parts: Sequence[Stats]) -> Stats:
    """Of several episodes together. As in LeRobot, a quantile is the mean of theirs."""
    each = {name: np.stack([part[name] for part in parts]) for name in STAT_NAMES}
    frames = each["count"][:, 0]
    merged = {name: np.average(values, 0, frames) for name, values in each.items()}
    variance = np.average(each["std"] ** 2 + (each["mean"] - merged["mean"]) ** 2, 0, frames)
    return merged | {
        "min": each["min"].min(0),
        "max": each["max"].max(0),
        "std": np.sqrt(variance),
        "count": each["count"].sum(0),
    }

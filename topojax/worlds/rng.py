"""Random draws that depend on nothing but PCG64's raw stream, which NumPy promises to keep."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


class LayoutRng:
    """The draws of one seed. Changing any method changes every generated world."""

    def __init__(self, seed: int) -> None:
        self._raw = np.random.PCG64(seed).random_raw

    def below(self, count: int) -> int:
        """One of 0 to `count - 1`."""
        return self._raw() * int(count) >> 64

    def between(self, low: int, high: int) -> int:
        """One of `low` to `high`, both included."""
        return low + self.below(high - low + 1)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def integers(self, low: int, high: int, count: int) -> np.ndarray:
        """(count,) int64, each from `low` to `high`."""
        top = self._raw(count) >> np.uint64(33)
        return low + (top.astype(np.int64) * (high - low + 1) >> 31)

    def permutation(self, count: int) -> np.ndarray:
        return self.permutations(1, count)[0]

    def permutations(self, rows: int, count: int) -> np.ndarray:
        """(rows, count): an independent order of 0 to `count - 1` in each row."""
        return np.argsort(self._raw(rows * count).reshape(rows, count), axis=1, kind="stable")

    def position(self, mask: np.ndarray) -> tuple[int, int]:
        """The `(x, y)` of one true cell of an (H, W) mask that has some."""
        cells = np.flatnonzero(mask)
        y, x = divmod(int(cells[self.below(len(cells))]), mask.shape[1])
        return x, y

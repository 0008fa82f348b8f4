"""A NumPy generator for each lane, all drawn from at once.

A lane's draws are those of `np.random.default_rng(seed)`, so it replays a single environment's
episodes. A Python call for each lane would cost more than the rest of the step.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

_BLOCK = 128  # raw words fetched for a lane at a time


class Dice:
    """In each method, `lanes` is an array of distinct indices."""

    def __init__(self, count: int) -> None:
        self._states: list[Any] = [None] * count  # PCG64's, after the words in the block
        self._words = np.zeros((count, _BLOCK), np.uint64)
        self._used = np.full(count, _BLOCK)
        self._spare = np.full(count, -1)  # the high half of a word whose low half was drawn

    def copy(self) -> "Dice":
        twin = copy.copy(self)
        vars(twin).update({name: value.copy() for name, value in vars(self).items()})
        return twin

    def seed(self, lanes: np.ndarray, seeds: Sequence[int | None]) -> None:
        """A seed of None leaves a lane's generator as it is, or starts one from entropy."""
        for lane in lanes.tolist():
            if seeds[lane] is not None or self._states[lane] is None:
                self._states[lane] = np.random.PCG64(seeds[lane]).state
                self._used[lane], self._spare[lane] = _BLOCK, -1

    def random(self, lanes: np.ndarray) -> np.ndarray:
        """`Generator.random()` for each lane."""
        return (self._next(lanes) >> 11) * 2.0**-53

    def integers(self, lanes: np.ndarray, count: Any) -> np.ndarray:
        """`Generator.integers(count)` for each lane, by Lemire's method; `count` is below 2**31."""
        count = np.broadcast_to(count, lanes.shape).astype(np.int64)
        drawn, pending = np.zeros(len(lanes), np.int64), np.flatnonzero(count > 1)
        while len(pending):
            bound = count[pending]
            product = self._next_half(lanes[pending]) * bound
            drawn[pending] = product >> 32
            close = np.flatnonzero(product & 0xFFFFFFFF < bound)
            pending = pending[close[product[close] & 0xFFFFFFFF < 2**32 % bound[close]]]
        return drawn

    def _next_half(self, lanes: np.ndarray) -> np.ndarray:
        halves = self._spare[lanes]
        self._spare[lanes] = -1
        if len(needy := np.flatnonzero(halves < 0)):
            words = self._next(lanes[needy])
            halves[needy], self._spare[lanes[needy]] = words & 0xFFFFFFFF, words >> 32
        return halves

    def _next(self, lanes: np.ndarray) -> np.ndarray:
        used = self._used[lanes]
        if len(spent := np.flatnonzero(used == _BLOCK)):
            source = np.random.PCG64(0)
            for lane in lanes[spent].tolist():
                source.state = self._states[lane]
                self._words[lane], self._states[lane] = source.random_raw(_BLOCK), source.state
            used[spent] = 0
        self._used[lanes] = used + 1
        return self._words.take(lanes * _BLOCK + used)

"""TopoGym's draws, in its order: from one NumPy generator, or from one for each lane at once.

A lane's draws are those of `np.random.default_rng(seed)`, so it replays a single environment's
episodes. A Python call for each lane would cost more than the rest of the step.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from topojax.worlds.codes import RIGHT
from topojax_gym_bridge.lanes import Integers

_BLOCK = 1008  # halves of raw words; a power of two would crowd the lanes into few cache sets
_LOW = 64  # halves left, at which a lane's block is filled up


class Generators(Protocol[Integers]):
    """The generators of some lanes. Values are Python's numbers for one lane, and else arrays."""

    def below(self, chance: float, where: Integers | bool) -> Integers:
        """`Generator.random() < chance` in the lanes `where` says. In the others it is true."""

    def integers(self, count: Integers | int) -> Integers:
        """`Generator.integers(count)`. A count below 2 draws nothing, and gives 0."""


def draw_opening(
    draws: Generators[Integers], seasonal: Integers, season: str | None, turns: bool
) -> tuple[Integers, Integers]:
    """Whether an episode is in winter; and its heading, which is to the right and then turned."""
    winter = 1 - draws.below(0.5, seasonal) if season is None else seasonal & (season == "winter")
    return winter, (RIGHT - draws.integers(4 * turns)) % 4


def draw_slip(draws: Generators[Integers], p_slip: float, actions: int) -> Integers:
    """The action that replaces the agent's, or -1. The clowns draw their moves after it."""
    slips = draws.below(p_slip, True)
    return draws.integers(actions * slips) - (1 - slips)


def draw_stream(draws: Generators[Integers]) -> tuple[Integers, Integers]:
    """A stream for the options that TopoGym lacks, which is drawn only if they are in use."""
    return draws.integers(2**31 - 1), draws.integers(2**31 - 1) | 1


class OneLane(NamedTuple):
    generator: np.random.Generator

    def below(self, chance: float, where: int) -> int:
        return not where or self.generator.random() < chance

    def integers(self, count: int) -> int:
        return int(self.generator.integers(count)) if count > 1 else 0


class SomeLanes(NamedTuple):
    noise: "NumpyNoise"
    lanes: np.ndarray

    def below(self, chance: float, where: np.ndarray | bool) -> np.ndarray:
        drawn, where = np.zeros(len(self.lanes)), np.broadcast_to(where, self.lanes.shape)
        drawn[where] = self.noise.random(self.lanes[where])
        return drawn < chance

    def integers(self, count: np.ndarray | int) -> np.ndarray:
        counts = np.full((1, len(self.lanes)), count, np.int64)
        return self.noise.integers(self.lanes, counts)[0]


class NumpyNoise:
    """In each method, `lanes` is a slice or an array of distinct indices.

    A lane has a block of raw words, and draws their halves in turn, the low one first.
    """

    def __init__(self, count: int) -> None:
        self._states: list[Mapping[str, object] | None] = [None] * count  # after the block's words
        self._halves = np.zeros(count * _BLOCK, "<u4")
        self._ends = _BLOCK * np.arange(1, count + 1)
        self._places = self._ends.copy()  # of each lane's next half
        self._least = np.int64(0)  # no lane has fewer halves left

    def seed(self, lanes: np.ndarray, seeds: Sequence[int | None]) -> None:
        """A seed of None leaves a lane's generator as it is, or starts one from entropy."""
        for lane in lanes.tolist():
            if seeds[lane] is not None or self._states[lane] is None:
                self._places[lane] = self._ends[lane]
                self._refill(lane, np.random.PCG64(seeds[lane]))

    def random(self, lanes: np.ndarray | slice) -> np.ndarray:
        """`Generator.random()` for each lane. It takes a whole word, and keeps a half left over."""
        self._reserve(3)
        places = self._places[lanes]
        words = self._halves.view("<u8").take((places + 1) >> 1)
        self._halves[places + 2 * (places & 1)] = self._halves.take(places)
        self._places[lanes] += 2
        return (words >> 11) * 2.0**-53

    def integers(self, lanes: np.ndarray | slice, counts: np.ndarray) -> np.ndarray:
        """`Generator.integers(count)` for each lane's column of int64 `counts`, from the top down.

        Like NumPy, it uses Lemire's method. A count is below 2**31.
        """
        while True:
            self._reserve(len(counts) + 1)
            places = np.empty((len(counts) + 1, counts.shape[1]), np.int64)
            places[0] = self._places[lanes]
            places[1:] = counts > 1
            for row in range(len(counts)):
                places[row + 1] += places[row]
            products = self._halves.take(places[:-1]) * counts
            rests = products & 0xFFFFFFFF
            if np.count_nonzero(rests < counts):
                biased = rests < 2**32 % np.maximum(counts, 1)
                if biased.any():
                    self._cut_out(lanes, places, biased)
                    continue
            self._places[lanes] = places[-1]
            return products >> 32

    def _cut_out(self, lanes: np.ndarray | slice, places: np.ndarray, biased: np.ndarray) -> None:
        """Drop from each lane the first half that is `biased`, so that the next takes its turn."""
        for column in np.flatnonzero(biased.any(axis=0)):
            first, dropped = places[0, column], places[biased[:, column].argmax(), column]
            self._halves[first + 1 : dropped + 1] = self._halves[first:dropped]
        self._places[lanes] += biased.any(axis=0)

    def _reserve(self, halves: int) -> None:
        if self._least < halves:
            source = np.random.PCG64(0)
            for lane in np.flatnonzero(self._ends - self._places < _LOW + halves).tolist():
                source.state = self._states[lane]  # type: ignore[assignment]
                self._refill(lane, source)
            self._least = (self._ends - self._places).min()
        self._least -= halves

    def _refill(self, lane: int, source: np.random.PCG64) -> None:
        words = self._halves[lane * _BLOCK :][:_BLOCK].view("<u8")
        spent, odd = divmod(int(self._places[lane]) - lane * _BLOCK, 2)
        kept = len(words) - spent
        words[:kept], words[kept:] = words[spent:], source.random_raw(spent)
        self._places[lane], self._states[lane] = lane * _BLOCK + odd, source.state

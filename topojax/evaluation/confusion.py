"""The confusion matrix of a question's episodes, and its file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from topojax.io.sheets import read_sheet
from topojax.io.tabular import write_csv

CONFUSION = "confusion.csv"
LABELS = ("truth", "answer")  # in a question's `info`, and so among its metrics
_TRUTH, _NONE = "truth", "none"


class Confusion(NamedTuple):
    answers: Sequence[str]
    counts: list[list[int]]  # by truth, and then by the answer given; the last is no answer

    @classmethod
    def of(cls, answers: Sequence[str], metrics: Mapping[str, np.ndarray]) -> Self:
        counts = np.zeros((len(answers), len(answers) + 1), int)
        np.add.at(counts, tuple(metrics[name] for name in LABELS), 1)
        return cls(answers, counts.tolist())

    @classmethod
    def load(cls, path: Path) -> Self:
        lines = list(read_sheet(path, (_TRUTH, _NONE)))
        answers = [line.text(_TRUTH) for line in lines]
        return cls(answers, [[line.whole(name) for name in (*answers, _NONE)] for line in lines])

    def table(self) -> list[list[str]]:
        """With a header, and the truth before each row."""
        rows = zip(self.answers, self.counts, strict=True)
        return [[_TRUTH, *self.answers, _NONE], *([name, *map(str, row)] for name, row in rows)]

    def save(self, path: Path) -> None:
        header, *rows = self.table()
        write_csv(path, [dict(zip(header, row, strict=True)) for row in rows])

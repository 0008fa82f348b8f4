"""The exploration benchmark: splits, protocols and reports."""

from topojax.suite.catalogue import SPLITS
from topojax.suite.splits import Split, load_split

__all__ = ["SPLITS", "Split", "load_split"]

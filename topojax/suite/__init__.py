"""The exploration benchmark: splits, protocols and reports."""

from topojax.suite.catalogue import SPLITS
from topojax.suite.exploration import explore
from topojax.suite.generalisation import transfer
from topojax.suite.reporting import report
from topojax.suite.splits import Split, load_split

__all__ = ["SPLITS", "Split", "explore", "load_split", "report", "transfer"]

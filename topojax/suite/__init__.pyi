from .catalogue import SPLITS
from .exploration import explore
from .reporting import report
from .scoring import score
from .splits import Split, load_split
from .transfer_learning import transfer

__all__ = ["SPLITS", "Split", "explore", "load_split", "report", "score", "transfer"]

"""The edits that a multi-area world refuses."""


class AreaPermissionError(ValueError):
    """Removing the origin or the agent's area, or linking an area to itself."""


class ConnectivityError(ValueError):
    """A path with no free direction."""


class OverwriteError(ValueError):
    """A second path between two cells, object on a cell, agent or checkpoint."""


class CheckpointError(ValueError):
    """A reset without a checkpoint."""

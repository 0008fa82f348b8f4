"""TopoGym's environment variables. Any value but an empty one turns a switch on."""

import functools
import logging
import os

logger = logging.getLogger("topojax_gym_bridge")


def is_on(name: str) -> bool:
    return bool(os.environ.get(name))


def log_if_asked() -> None:
    """With TOPOGYM_DEBUG, print every step from now on to stderr."""
    if is_on("TOPOGYM_DEBUG"):
        logger.addHandler(_printer())
        logger.setLevel(logging.DEBUG)


@functools.cache
def _printer() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("[%(name)s] %(message)s"))
    return handler

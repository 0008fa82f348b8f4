"""The checkpoint file of every kind of run: a description in JSON, and a pytree's named leaves."""

import dataclasses
from collections.abc import Mapping

import jax
import numpy as np

from topojax.core.types import TreeT
from topojax.io.container import FormatError, read_container, write_container
from topojax.io.files import StrPath
from topojax.runs.leaves import named_leaves
from topojax.runs.migration import FORMER_KINDS, from_version_1, from_version_2, from_version_3

FORMAT = 4
_KIND = "checkpoint"


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    path: StrPath
    version: int
    meta: object
    leaves: Mapping[str, np.ndarray]

    def tree(self, like: TreeT, prefix: str = "") -> TreeT:
        """The saved arrays in the structure of `like`, whose shapes they must have."""
        wanted = named_leaves(like, prefix)
        leaves = from_version_1(self.leaves, like, prefix) if self.version == 1 else self.leaves
        leaves = from_version_2(leaves, like) if self.version <= 2 else leaves
        leaves = from_version_3(leaves, like) if self.version <= 3 else leaves
        for name, leaf in wanted.items():
            if name not in leaves or leaves[name].shape != np.shape(leaf):
                found = f"of shape {leaves[name].shape}" if name in leaves else "missing"
                raise FormatError(
                    f"{self.path} was saved with another network, method or environment: its "
                    f"{name} is {found}, and {np.shape(leaf)} is needed"
                )
        return jax.tree.unflatten(jax.tree.structure(like), [leaves[name] for name in wanted])


def write_checkpoint(path: StrPath, tree: object, meta: object = None) -> None:
    arrays = {name: np.asarray(leaf) for name, leaf in named_leaves(tree).items()}
    write_container(path, _KIND, FORMAT, meta, arrays)


def read_checkpoint(path: StrPath) -> Checkpoint:
    return Checkpoint(path, *read_container(path, _KIND, FORMAT, FORMER_KINDS))

"""The arrays of a pytree, by name."""

import jax

from topojax.core.types import PyTree


def named_leaves(tree: object, prefix: str = "") -> dict[str, PyTree]:
    """The leaves of a pytree by path, such as `weights/params/head/bias`."""
    return {
        prefix + jax.tree_util.keystr(path, simple=True, separator="/"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }

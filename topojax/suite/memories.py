"""Taking what a method has learnt to other worlds, and to another number of lanes."""

from collections.abc import Collection

import jax
import jax.numpy as jnp
import numpy as np

from topojax.agents.explorers import Method
from topojax.agents.explorers.gluing import Gluing
from topojax.core.types import PyTree
from topojax.runs.leaves import named_leaves
from topojax.worlds.surface import WALL


def require_portable(method: Method, sizes: Collection[tuple[int, int]]) -> None:
    """Raise unless one memory serves in worlds of all these sizes."""
    first, *others = sorted(sizes)
    ours = _shapes(method, first)
    for size in others:
        if (theirs := _shapes(method, size)) != ours:
            raise ValueError(
                f"{type(method).__name__} has learn, so transfer trains one memory for many "
                f"worlds. But that has the shapes {ours} at size {first}, and {theirs} at {size}. "
                "If it is a map of one world, set archive = True in the class, to only test it"
            )


def for_lanes(memory: PyTree, method: Method, size: tuple[int, int]) -> PyTree:
    """`memory`, with what it keeps for each lane cut or repeated to suit `method.lanes`."""
    shapes = _shapes(method, size)

    def fitted(name: str, leaf: jax.Array) -> jax.Array:
        for axis, (had, wanted) in enumerate(zip(np.shape(leaf), shapes[name], strict=True)):
            leaf = leaf if had == wanted else jnp.take(leaf, np.arange(wanted) % had, axis)
        return leaf

    leaves = [fitted(name, leaf) for name, leaf in named_leaves(memory).items()]
    return jax.tree.unflatten(jax.tree.structure(memory), leaves)


def _shapes(method: Method, size: tuple[int, int]) -> dict[str, tuple[int, ...]]:
    def begin() -> PyTree:
        return method.init(jax.random.key(0), Gluing(jnp.int32(WALL), jnp.int32(WALL), *size))

    return {name: leaf.shape for name, leaf in named_leaves(jax.eval_shape(begin)).items()}

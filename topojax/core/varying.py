"""Lanes inside `shard_map`, which types a value by the mesh axes over which it varies.

A loop's state must keep its type, so a lane's constants, such as a count of 0, are cast to vary.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec

import jax

from topojax.core.types import TreeT

Arguments = ParamSpec("Arguments")


def vary_as(tree: TreeT, others: object) -> TreeT:
    """`tree`, typed to vary over every axis that `others` do. It compiles to nothing."""
    axes = frozenset[str]().union(*map(_axes, jax.tree.leaves(others)))
    if not axes:
        return tree

    def cast(leaf: jax.Array) -> jax.Array:
        if not (missing := tuple(sorted(axes - _axes(leaf), key=str))):
            return leaf
        if hasattr(jax.lax, "pcast"):
            return jax.lax.pcast(leaf, missing, to="varying")
        return jax.lax.pvary(leaf, missing)  # type: ignore[attr-defined]  # before JAX 0.8

    return jax.tree.map(cast, tree)


def varies_as_arguments(function: Callable[Arguments, TreeT]) -> Callable[Arguments, TreeT]:
    """`function`, with all its results typed to vary as its arguments do."""

    @functools.wraps(function)
    def cast(*given: Arguments.args, **named: Arguments.kwargs) -> TreeT:
        return vary_as(function(*given, **named), (given, named))

    return cast


def _axes(leaf: object) -> frozenset[str]:
    if not isinstance(leaf, jax.core.Tracer):
        return frozenset()
    kind = jax.typeof(leaf)
    return kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma

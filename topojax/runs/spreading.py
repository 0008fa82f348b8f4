"""`spread`: a function of one lane, run for many lanes on all the cores or accelerators."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from topojax import checks
from topojax.core.arrays import tree_bytes
from topojax.core.inputs import is_traced
from topojax.core.types import PyTree, TreeT
from topojax.runs.device_memory import require_device_memory, working_bytes
from topojax.runs.devices import (
    AXIS,
    lane_mesh,
    on_cpu,
    over_mesh,
    use_all_cores,
    useful_cores,
)

_FIX = "use fewer lanes, or return less of each"


def spread(
    function: Callable[..., TreeT],
    in_axes: PyTree = 0,
    out_axes: PyTree = 0,
    *,
    devices: int | None = None,
) -> Callable[..., TreeT]:
    """Make `jax.jit(jax.vmap(function))` use the whole machine: each device takes some lanes.

    Give it a whole rollout, not one step. Before any JAX array exists, this call makes each CPU
    core a device. Later it uses threads instead, and must then copy their results together.

    Args:
        function: a pure function of one lane, with positional arguments.
        in_axes: as in `jax.vmap`: each argument's axis of lanes, or None for one that all share.
        out_axes: as in `jax.vmap`, but never None or negative. With 1 for what a `scan` stacks, it
            comes as `(steps, lanes, ...)`, which saves transposing it.
        devices: how many cores or accelerators to use; by default, all.

    Returns:
        The function of all the lanes, whose results do not depend on how they were shared out. It
        raises `MemoryError`, with an estimate, before it starts on more lanes than fit.
    """
    if devices is not None:
        checks.integer("devices", devices, 1)
    use_all_cores()
    in_axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    batched = jax.jit(jax.vmap(function, in_axes, out_axes))
    of_lanes = jax.jit(jax.vmap(lambda *_: 0, in_axes))
    in_specs, out_specs = _specs("in_axes", in_axes), _specs("out_axes", out_axes)
    if PartitionSpec() in jax.tree.leaves(out_specs):
        raise ValueError("every result has an axis of lanes, so out_axes cannot hold None")

    @functools.cache
    def sharded(mesh: Mesh) -> jax.stages.Wrapped:
        return jax.jit(over_mesh(batched, mesh, in_specs, out_specs))

    def run_evenly(count: int, in_threads: bool, what: str, arguments: tuple[object, ...]) -> TreeT:
        if is_traced(arguments):
            return (batched if in_threads else sharded(lane_mesh(count)))(*arguments)
        if in_threads:
            parts = _split(in_specs, count, arguments)
            compiled = batched.lower(*parts[0]).compile()
        else:
            mesh = lane_mesh(count)
            layout = jax.tree.map(functools.partial(NamedSharding, mesh), in_specs)
            parts = [jax.device_put(arguments, layout)]
            compiled = sharded(mesh).lower(*parts[0]).compile()
        require_device_memory(what, working_bytes(compiled), count, _FIX)
        if len(parts) == 1:
            return compiled(*parts[0])
        with ThreadPoolExecutor(count) as pool:
            done = pool.map(lambda part: jax.block_until_ready(compiled(*part)), parts)
            return _along(out_specs, lambda axis, *each: jnp.concatenate(each, axis), *done)

    def run(*arguments: object, **named: object) -> TreeT:
        if named:
            raise ValueError(f"pass {', '.join(named)} by position, so that in_axes applies")
        lanes = len(of_lanes.eval_shape(*arguments))  # `vmap` explains any mistake in the axes
        in_threads = on_cpu() and jax.local_device_count() == 1
        most = useful_cores() if in_threads else jax.local_device_count()
        count = checks.integer("devices", devices or most, 1, most)
        what, spare = f"{lanes:,} lanes", -lanes % count
        copies = 2 if spare or (in_threads and count > 1) else 1
        kept = tree_bytes(batched.eval_shape(*arguments))
        require_device_memory(what, copies * kept // count, count, _FIX)
        if not spare:
            return run_evenly(count, in_threads, what, arguments)
        padded = _along(in_specs, functools.partial(_repeat_last, spare), arguments)
        results = run_evenly(count, in_threads, what, padded)
        return _along(out_specs, functools.partial(_cut, 0, lanes), results)

    return run


def _specs(name: str, axes: PyTree) -> PyTree:
    def spec(axis: object) -> PartitionSpec:
        if axis is None:
            return PartitionSpec()
        return PartitionSpec(*[None] * checks.integer(f"an axis in {name}", axis, 0), AXIS)

    return jax.tree.map(spec, axes, is_leaf=lambda axis: axis is None)


def _along(specs: PyTree, function: Callable[..., object], *trees: TreeT) -> TreeT:
    """`function(axis, *leaves)` for the leaves that have an axis of lanes. The others stay."""

    def mapped(spec: PartitionSpec, *parts: object) -> object:
        return (
            jax.tree.map(functools.partial(function, len(spec) - 1), *parts) if spec else parts[0]
        )

    return jax.tree.map(mapped, specs, *trees)


def _repeat_last(times: int, axis: int, leaf: jax.Array) -> jax.Array:
    last = _cut(leaf.shape[axis] - 1, leaf.shape[axis], axis, leaf)
    return jnp.concatenate([leaf, *[last] * times], axis)


def _cut(start: int, stop: int, axis: int, leaf: jax.Array) -> jax.Array:
    return jax.lax.slice_in_dim(leaf, start, stop, axis=axis)


def _split(specs: PyTree, count: int, tree: TreeT) -> list[TreeT]:
    def share(part: int, axis: int, leaf: jax.Array) -> jax.Array:
        size = leaf.shape[axis] // count
        return _cut(part * size, (part + 1) * size, axis, leaf)

    return [_along(specs, functools.partial(share, part), tree) for part in range(count)]

"""Several runs of PPO under one `vmap`, with the lanes of each split over a mesh."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from topojax.agents.ppo import PPO, TrainState
from topojax.agents.update import Metrics
from topojax.core.arrays import side_by_side, tree_bytes
from topojax.core.static import replace
from topojax.core.stream import wrap_key
from topojax.core.types import TreeT
from topojax.runs.checkpoint import Checkpoint
from topojax.runs.device_memory import require_device_memory
from topojax.runs.devices import (
    AS_WRITTEN,
    AXIS,
    lane_mesh,
    on_cpu,
    over_mesh,
    place,
)
from topojax.runs.logs import Label

Iterate: TypeAlias = Callable[[TrainState], tuple[TrainState, Metrics]]
_WHOLE = PartitionSpec()
_BY_LANE = PartitionSpec(None, AXIS)  # every array of a state has the runs as its first axis


class Sharded:
    """`start` and `iterate`, compiled for a mesh. Each device holds all of `params`.

    Outside these calls, a state holds the words of any PRNG key in place of the key.
    """

    def __init__(
        self, algorithm: PPO, params: object, labels: Sequence[Label], devices: int | None
    ) -> None:
        self.mesh = mesh = _mesh_for(algorithm, devices)
        swept = {name: np.array([run[name] for run in labels], np.float32) for name in labels[0]}
        swept.pop("seed")
        self._seeds = place(np.array([run["seed"] for run in labels], np.uint32), mesh, _WHOLE)
        self._given = place((swept, params), mesh, _WHOLE)

        def arm(swept: Metrics) -> PPO:
            return replace(algorithm, config=replace(algorithm.config, **swept))

        def start(seed: jax.Array, swept: Metrics, params: object) -> TrainState:
            return arm(swept).start(jax.random.key(seed, impl="threefry2x32"), params)

        def iterate(
            state: TrainState, swept: Metrics, params: object
        ) -> tuple[TrainState, Metrics]:
            return _unwrapped(arm(swept).iterate(_wrapped(state, like), params, AXIS))

        started = jax.jit(_each_run(start))  # so that it is traced only once
        self._like = like = started.eval_shape(self._seeds, *self._given)
        _require_room(algorithm, like, len(labels), mesh)
        self._specs = like._make(_BY_LANE if name == "lanes" else _WHOLE for name in like._fields)
        layout = like._make(NamedSharding(mesh, spec) for spec in self._specs)
        self._start = jax.jit(
            lambda *given: _unwrapped(started(*given)),
            out_shardings=layout,
            compiler_options=AS_WRITTEN,
        )
        in_specs, out_specs = (self._specs, _WHOLE, _WHOLE), (self._specs, _WHOLE)
        mapped = over_mesh(_each_run(iterate), mesh, in_specs, out_specs)
        self._iterate = jax.jit(
            mapped, out_shardings=(layout, NamedSharding(mesh, _WHOLE)), donate_argnums=0
        )

    def start(self) -> TrainState:
        return self._start(self._seeds, *self._given)

    def restore(self, saved: Checkpoint) -> TrainState:
        """The state of a checkpoint, from any mesh, laid out on this one."""
        state = jax.tree.map(np.array, saved.tree(jax.eval_shape(_unwrapped, self._like)))
        parts = zip(state, self._specs, strict=True)
        return TrainState._make(place(part, self.mesh, spec) for part, spec in parts)

    def compile(self, state: TrainState, meanwhile: Callable[[], object] = lambda: None) -> Iterate:
        """One iteration of every run, which uses up its state. A thread of its own compiles it."""
        with ThreadPoolExecutor(1) as pool:
            compiled = pool.submit(self._iterate.lower(state, *self._given).compile)
            meanwhile()
        return lambda state: compiled.result()(state, *self._given)


def _is_key(leaf: jax.Array) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _unwrapped(tree: TreeT) -> TreeT:
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if _is_key(leaf) else leaf, tree)


def _wrapped(tree: TreeT, like: TreeT) -> TreeT:
    return jax.tree.map(lambda leaf, was: wrap_key(leaf) if _is_key(was) else leaf, tree, like)


def _each_run(function: Callable[..., TreeT]) -> Callable[..., TreeT]:
    """`function` mapped over all its arguments but the last, which is `params`."""
    return lambda *given: side_by_side(functools.partial(function, params=given[-1]), *given[:-1])


def _mesh_for(algorithm: PPO, devices: int | None) -> Mesh:
    config, recurrent = algorithm.config, algorithm.network.recurrent
    share = config.minibatches if recurrent else 1
    if devices is None and on_cpu() and jax.process_count() == 1:
        counts = range(1, jax.local_device_count() + 1)
        devices = max(count for count in counts if config.lanes % (count * share) == 0)
    mesh = lane_mesh(devices)
    if config.lanes % (mesh.size * share):
        raise ValueError(
            f"lanes={config.lanes} cannot be split evenly over {mesh.size} devices"
            + f" and {config.minibatches} minibatches" * recurrent
            + f"; use a multiple of {mesh.size * share}"
        )
    return mesh


def _require_room(algorithm: PPO, like: TrainState, runs: int, mesh: Mesh) -> None:
    config = algorithm.config
    units = sum(sum(leaf.shape[1:]) for leaf in jax.tree.leaves(like.weights))
    sample = 2 * tree_bytes(like.lanes.obs) // config.lanes // runs + 48
    sample += 4 * units // config.minibatches
    whole = tree_bytes(like) - tree_bytes(like.lanes)
    need = (runs * config.batch * sample + 3 * tree_bytes(like.lanes)) // mesh.size + 3 * whole
    what, fix = (
        f"training in {runs * config.lanes:,} lanes",
        "use fewer lanes or runs, or a smaller network",
    )
    require_device_memory(what, need, len(mesh.local_devices), fix)

"""The devices of a run: joining other processes, the mesh of lanes, and moving arrays about."""

import contextlib
import hashlib
import json
import os
import signal
from collections.abc import Callable

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from topojax import checks
from topojax.core.types import PyTree, TreeT

AXIS = "lanes"
AS_WRITTEN = {"xla_backend_optimization_level": 0}  # for a program that is not worth optimising
_MOST_CORES = 8  # beyond that, a device's share of a small batch is too little work
_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
# With any of these, the user has said which devices a process takes.
_DEVICE_CHOICES = (
    "JAX_LOCAL_DEVICE_IDS",
    "JAX_PLATFORM_NAME",
    "JAX_CUDA_VISIBLE_DEVICES",
    "JAX_ROCM_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "TPU_VISIBLE_CHIPS",
    "TPU_VISIBLE_DEVICES",
)


def join_processes(
    coordinator: str | None = None, num_processes: int | None = None, process_id: int | None = None
) -> None:
    """Start `jax.distributed`, before any array exists. With no arguments, do nothing.

    Nothing is guessed from the cluster. `coordinator` is the HOST:PORT of process 0.
    """
    given = {"coordinator": coordinator, "num-processes": num_processes, "process-id": process_id}
    missing = [f"--{name}" for name, value in given.items() if value is None]
    if len(missing) == len(given):
        return
    if coordinator is None or missing:
        raise ValueError(f"a run over several processes also needs {' and '.join(missing)}")
    host, _, port = coordinator.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise ValueError(
            f"the coordinator must be HOST:PORT, such as 127.0.0.1:7700, got {coordinator!r}"
        )
    count = checks.integer("the number of processes", num_processes, 1)
    chosen = jax.config.values["jax_platforms"] or any(map(os.environ.get, _DEVICE_CHOICES))
    if host in _LOOPBACK and count > 1 and not chosen:
        jax.config.update("jax_platforms", "cpu")  # each process would claim every accelerator
    # JAX would listen on every interface, even for a run that stays on this machine.
    private = host in _LOOPBACK and not os.environ.get("JAX_COORDINATOR_BIND_ADDRESS")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    jax.distributed.initialize(
        coordinator,
        count,
        checks.integer("the process id", process_id, 0, count - 1),
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if private else None,
    )
    signal.signal(signal.SIGTERM, on_sigterm)  # JAX's preemption service has taken the signal
    meet()


def usable_cores() -> int:
    process = psutil.Process()
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )


def useful_cores() -> int:
    """As many of the usable ones as a power of two allows, up to a limit."""
    return 1 << min(usable_cores(), _MOST_CORES).bit_length() - 1


def use_all_cores() -> None:
    """Give each of the `useful_cores` a CPU device, before any array exists.

    Small matrix products keep several threads far less busy than several devices. A number that
    the user has chosen stays.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] < 0 and "device_count" not in flags:
        with contextlib.suppress(RuntimeError):  # an imported module has started JAX
            jax.config.update("jax_num_cpu_devices", useful_cores())


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def lane_mesh(devices: int | None = None) -> Mesh:
    """One axis, `AXIS`, over the first `devices` of each process; by default over them all."""
    local = jax.local_device_count()
    count = local if devices is None else checks.integer("devices", devices, 1)
    if count > local:
        raise ValueError(
            f"devices={count}, but this process has {local}; on a CPU, set the environment "
            f"variable JAX_NUM_CPU_DEVICES={count}"
        )
    owned = [jax.local_devices(process)[:count] for process in range(jax.process_count())]
    return Mesh(np.array([device for devices in owned for device in devices]), (AXIS,))


def over_mesh(
    function: Callable[..., TreeT], mesh: Mesh, in_specs: PyTree, out_specs: PyTree
) -> Callable[..., TreeT]:
    """`jax.shard_map`, which asks no function to say how its values vary between devices."""
    return jax.shard_map(
        function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, check_vma=False
    )


def place(tree: TreeT, mesh: Mesh, spec: PartitionSpec) -> TreeT:
    """Host arrays, the same in every process, laid out on the mesh."""

    def put(leaf: object) -> jax.Array:
        array = np.asarray(leaf)
        sharding = NamedSharding(mesh, spec)
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    return jax.tree.map(put, tree)


def fetch(tree: TreeT) -> TreeT:
    """Whole NumPy arrays. Every process must call this, since they exchange their parts."""

    def get(leaf: jax.Array) -> np.ndarray:
        if leaf.is_fully_addressable or leaf.is_fully_replicated:
            return np.asarray(leaf)
        return multihost_utils.process_allgather(leaf, tiled=True)

    return jax.tree.map(get, tree)


def require_agreement(description: object) -> None:
    """Raise unless every process passes the same `description` of its run. It waits for all."""
    if jax.process_count() == 1:
        return
    text = json.dumps(description, sort_keys=True)
    digest = np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8)
    if not (multihost_utils.process_allgather(digest) == digest).all():
        raise ValueError(
            "the processes have different settings, worlds or checkpoints; give each the same "
            "arguments and, to resume, the same checkpoint"
        )


def in_any_process(*flags: bool) -> list[bool]:
    """Whether each flag is set in any process, for what all must do together. It waits for all."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags, np.int32)).any(axis=0).tolist()


def meet() -> None:
    """Wait for every process.

    CPU devices that exchange data for the first time give each other only 30 seconds to connect.
    So the processes meet as soon as they have joined, which makes the connections that this call
    needs, and again before any program that may need others.
    """
    in_any_process(False)

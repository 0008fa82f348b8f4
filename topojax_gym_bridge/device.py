"""Where the bridge computes, and the one kind of process in which it cannot."""

import os
import sys
from typing import Any

import psutil


def _backend_started() -> bool:
    # JAX has no public way to ask, and its private one takes a lock that a fork may have kept.
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


def _note_fork() -> None:
    global _forked_after_start
    _forked_after_start = _backend_started()


# A started backend has threads, and a fork keeps none of them.
_forked_after_start = _backend_started() and psutil.Process().num_threads() == 1
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def require_unforked() -> None:
    if _forked_after_start:
        raise RuntimeError(
            "this process was forked after JAX had started, and JAX would hang in it; use "
            "topojax_gym_bridge.make_vec, which is faster, or start workers afresh: "
            "AsyncVectorEnv(..., context='spawn')"
        )


def find_device(device: Any) -> Any:
    """The JAX device of a platform's name, or `device` itself. This starts JAX's backend."""
    import jax

    require_unforked()
    if not isinstance(device, str):
        return device
    try:
        return jax.local_devices(backend=device)[0]
    except RuntimeError as error:
        raise ValueError(
            f"device={device!r} is not available; install JAX for it and allow it in "
            f"JAX_PLATFORMS, or choose another ({error})"
        ) from error


def checked_device(device: Any) -> Any:
    """`device`, if it names a platform or is a JAX device. This starts nothing."""
    import jax

    if not isinstance(device, jax.Device) and device not in ("cpu", "gpu", "cuda", "rocm", "tpu"):
        raise ValueError(f"device must be 'cpu', 'gpu', 'tpu' or a jax.Device, got {device!r}")
    return device

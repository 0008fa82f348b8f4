"""Refusing lanes that cannot fit in the memory of their devices, before they start."""

import jax

from topojax.io.memory import require_memory
from topojax.runs.devices import on_cpu


def require_device_memory(what: str, estimate: int, devices: int, fix: str) -> None:
    """Raise `TooLargeError` unless each of the first local `devices` has `estimate` bytes free."""
    if on_cpu():
        return require_memory(what, estimate * devices, fix)
    for device in jax.local_devices()[:devices]:
        if limit := (stats := device.memory_stats() or {}).get("bytes_limit"):
            free = limit - stats["bytes_in_use"]
            require_memory(f"{what}, on each {device.device_kind},", estimate, fix, free)


def working_bytes(compiled: jax.stages.Compiled) -> int:
    """What a call allocates on each device: its scratch space, and results that replace nothing."""
    if (found := compiled.memory_analysis()) is None:
        return 0
    return found.temp_size_in_bytes + found.output_size_in_bytes - found.alias_size_in_bytes

"""Steps a second against lanes: a table, JSON and a plot."""

import contextlib
import json
import math
import platform
import statistics
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import jax
import numpy as np

from topojax.core.arrays import tree_bytes
from topojax.io.files import StrPath, write_bytes, write_text
from topojax.io.optional import if_drawable
from topojax.io.plots import Curve, Panel, draw
from topojax.io.printing import format_table
from topojax.runs.devices import lane_mesh, on_cpu, usable_cores
from topojax.runs.folder import set_aside
from topojax.throughput import trace
from topojax.throughput.workload import Stepper, Workload, planned

_REPEATS = 5
_LONGEST_CALL = 30.0  # seconds, going by the last rate


class Row(TypedDict):
    name: str
    lanes: int
    devices: int
    steps_per_second: float
    slowest: float
    fastest: float
    steps_per_call: int  # of each lane
    compile_seconds: float
    params_bytes: int
    state_bytes: int
    rollout_bytes: int
    scratch_bytes: int | None


def arrangements(lanes: Sequence[int], devices: Sequence[int] | None) -> list[tuple[int, int]]:
    """Each count of lanes, with each of devices that can share them evenly.

    By default those are 1, 2, 4 and so on, and all.
    """
    local = jax.local_device_count()
    for count in devices or ():
        lane_mesh(count)  # it raises if there are fewer
    counts = sorted({*(devices or (local, *(1 << k for k in range(local.bit_length()))))})
    for each in lanes:
        if all(each % count for count in counts):
            raise ValueError(
                f"{each:,} lanes cannot be split evenly over {counts[0]} devices; use a multiple "
                f"of {counts[0]}"
            )
    return [(each, count) for each in dict.fromkeys(lanes) for count in counts if not each % count]


def sweep(
    name: str,
    stepper: Stepper,
    arranged: Sequence[tuple[int, int]],
    seconds: float,
    profile: Path | None = None,
) -> Iterator[Row]:
    """A row for each of the `arrangements` that fits in memory. The last is traced in `profile`."""
    rates = [math.inf]
    for count, devices in arranged:
        workload = None  # frees the last one's memory
        try:
            if stepper.length(count // devices) * count / rates[0] > _LONGEST_CALL and on_cpu():
                planned(stepper, count, devices)  # a want of memory is the first cause to name
                warnings.warn(f"{name} is too slow to measure with {count:,} lanes", stacklevel=2)
                continue
            workload = Workload(stepper, count, devices)
            rates = rates_of(workload, seconds)
        except (MemoryError, jax.errors.JaxRuntimeError) as error:
            if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
                raise
            cause = str(error).partition("\n")[0]
            warnings.warn(f"{name} is not measured with {count:,} lanes: {cause}", stacklevel=2)
            continue
        yield row_for(name, workload, rates)
        if profile is not None and (count, devices) == arranged[-1]:
            trace.profile(workload, profile)


def rates_of(workload: Workload, seconds: float) -> list[float]:
    workload.rate(seconds / _REPEATS)  # spreads the lanes out, and warms the caches
    return [workload.rate(seconds / _REPEATS) for _ in range(_REPEATS)]


def row_for(name: str, workload: Workload, rates: Sequence[float]) -> Row:
    analysis = workload.compiled.memory_analysis()
    return {
        "name": name,
        "lanes": workload.lanes,
        "devices": workload.devices,
        "steps_per_second": statistics.median(rates),
        "slowest": min(rates),
        "fastest": max(rates),
        "steps_per_call": workload.length,
        "compile_seconds": workload.compile_seconds,
        "params_bytes": tree_bytes(workload.params),
        "state_bytes": workload.state_bytes,
        "rollout_bytes": workload.rollout_bytes,
        "scratch_bytes": analysis.temp_size_in_bytes if analysis else None,
    }


def machine() -> dict[str, object]:
    """The hardware and versions that a measurement belongs to."""
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return {
        "device": jax.devices()[0].device_kind,
        "processor": processor,
        "cores": usable_cores(),
        "jax": jax.__version__,
        "python": platform.python_version(),
    }


def describe(hardware: Mapping[str, object]) -> str:
    where = f"{hardware['processor']}, {hardware['cores']} core(s)"
    return f"{where if hardware['device'] == 'cpu' else hardware['device']}; JAX {hardware['jax']}"


def table(rows: Iterable[Row]) -> str:
    lines = (
        [
            row["name"],
            f"{row['lanes']:,}",
            str(row["devices"]),
            f"{row['steps_per_second']:,.0f}",
            f"{row['compile_seconds']:.2f}",
            f"{row['params_bytes'] / 2**20:,.1f}",
            f"{row['state_bytes'] // row['lanes']:,}",
        ]
        for row in rows
    )
    header = "environment", "lanes", "devices", "steps/s", "compile s", "params MiB", "state B/lane"
    return format_table(header, lines, "<>>>>>>")


def save(folder: Path, rows: Sequence[Row], settings: Mapping[str, object]) -> list[Path]:
    """Write `bench.json` and, with Matplotlib, `bench.png`. Return the files."""
    hardware = machine()
    report = {"version": 1, "machine": hardware, "settings": settings, "results": rows}
    set_aside(folder, ["bench.json", "bench.png"])
    write_text(folder / "bench.json", json.dumps(report, indent=2, default=repr) + "\n")
    written = [folder / "bench.json"]
    with if_drawable("bench.png"):
        plot(folder / "bench.png", rows, hardware)
        written.append(folder / "bench.png")
    return written


def plot(path: StrPath, rows: Sequence[Row], hardware: Mapping[str, object]) -> None:
    points: dict[str, list[tuple[int, float]]] = {}
    for row in rows:
        label = row["name"] + f", {row['devices']} devices" * (row["devices"] > 1)
        points.setdefault(label, []).append((row["lanes"], row["steps_per_second"]))
    curves = [Curve(label, *np.array(sorted(own)).T) for label, own in points.items()]
    axes = {"xscale": "log", "yscale": "log", "ylabel": "steps a second"}
    write_bytes(path, draw([Panel(describe(hardware), "lanes", curves, axes=axes)]))

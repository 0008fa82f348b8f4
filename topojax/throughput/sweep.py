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
from topojax.runs.devices import on_cpu, usable_cores
from topojax.runs.folder import set_aside
from topojax.throughput import trace
from topojax.throughput.workload import Stepper, Workload

_REPEATS = 5
_LONGEST_CALL = 30.0  # seconds, going by the last rate


class Row(TypedDict):
    name: str
    lanes: int
    steps_per_second: float
    slowest: float
    fastest: float
    steps_per_call: int  # of each lane
    compile_seconds: float
    params_bytes: int
    state_bytes: int
    rollout_bytes: int
    scratch_bytes: int | None


def sweep(
    name: str, stepper: Stepper, lanes: Iterable[int], seconds: float, profile: Path | None = None
) -> Iterator[Row]:
    """A row for each lane count that fits in memory. With `profile`, the last is traced there."""
    counts, rates = list(lanes), [math.inf]
    for count in counts:
        if stepper.length(count) * count / rates[0] > _LONGEST_CALL and on_cpu():
            warnings.warn(f"{name} is too slow to measure with {count:,} lanes", stacklevel=2)
            continue
        workload = None  # frees the last one's memory
        try:
            workload = Workload(stepper, count)
            workload.rate(seconds / _REPEATS)  # spreads the lanes out, and warms the caches
            rates = [workload.rate(seconds / _REPEATS) for _ in range(_REPEATS)]
        except (MemoryError, jax.errors.JaxRuntimeError) as error:
            if not isinstance(error, MemoryError) and "RESOURCE_EXHAUSTED" not in str(error):
                raise
            cause = str(error).partition("\n")[0]
            warnings.warn(f"{name} is not measured with {count:,} lanes: {cause}", stacklevel=2)
            continue
        yield row_for(name, workload, rates)
        if profile is not None and count == counts[-1]:
            trace.profile(workload, profile)


def row_for(name: str, workload: Workload, rates: Sequence[float]) -> Row:
    analysis = workload.compiled.memory_analysis()
    return {
        "name": name,
        "lanes": workload.lanes,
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
            f"{row['steps_per_second']:,.0f}",
            f"{row['compile_seconds']:.2f}",
            f"{row['params_bytes'] / 2**20:,.1f}",
            f"{row['state_bytes'] // row['lanes']:,}",
        ]
        for row in rows
    )
    header = "environment", "lanes", "steps/s", "compile s", "params MiB", "state B/lane"
    return format_table(header, lines, "<>>>>>")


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
    curves = []
    for name in dict.fromkeys(row["name"] for row in rows):
        points = sorted((r["lanes"], r["steps_per_second"]) for r in rows if r["name"] == name)
        curves.append(Curve(name, *np.array(points).T))
    axes = {"xscale": "log", "yscale": "log", "ylabel": "steps a second"}
    write_bytes(path, draw([Panel(describe(hardware), "lanes", curves, axes=axes)]))

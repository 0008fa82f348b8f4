"""`topojax bench`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import (
    Imports,
    Settings,
    parse_counts,
    parse_seeds,
    parse_settings,
    use_compilation_cache,
)

_LANES = "1,16,256,4096,65536"


def run(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Ids or map files; Decoys4-50 by default.")
    ] = None,
    bank: Annotated[Path | None, typer.Option(help="Measure this saved bank.")] = None,
    seeds: Annotated[str, typer.Option(help="The worlds of each id, such as 0-1023.")] = "0",
    lanes: Annotated[str | None, typer.Option(help="Lane counts.", show_default=_LANES)] = None,
    devices: Annotated[
        str | None,
        typer.Option(
            help="Counts of cores or accelerators.", show_default="1, 2, 4 and so on, and all"
        ),
    ] = None,
    levels: Annotated[
        str | None,
        typer.Option(help="Measure the endless levels of this family, such as chambers."),
    ] = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Compare every mode with the CPU, time it and PPO, and report."
        ),
    ] = False,
    seconds: Annotated[
        float, typer.Option(help="Time to measure each count for.", min=0, max=3600)
    ] = 1.0,
    out: Annotated[
        Path, typer.Option(help="Folder for bench.json and bench.png.", file_okay=False)
    ] = Path("runs/bench"),
    profile: Annotated[
        Path | None, typer.Option(help="Folder for a Perfetto trace.", file_okay=False)
    ] = None,
    compilation_cache: Annotated[
        bool, typer.Option(help="Reuse compiled programs; turn it off to time the compiler.")
    ] = True,
    settings: Settings = None,
    imports: Imports = None,
) -> None:
    """Measure steps a second against lanes and devices, with compile time and memory apart."""
    from topojax.io.progress import track
    from topojax.runs.devices import use_all_cores
    from topojax.runs.folder import claimed
    from topojax.throughput import sweep, trace
    from topojax.throughput.subjects import subjects

    counts = parse_counts("lanes", lanes or _LANES)
    given = parse_settings(settings, seed="--seeds", seeds="--seeds", worlds="ids or --bank")
    if compilation_cache:
        use_compilation_cache()
    use_all_cores()
    if check:
        if ids or bank or levels or given or profile or devices:
            raise ValueError(
                "--check has its own worlds and devices; leave out ids, --bank, --levels, --set, "
                "--devices and --profile"
            )
        with claimed(out, "bench", ["check.md"]):
            return _check(out, max(counts) if lanes else None, seconds)
    arranged = sweep.arrangements(counts, parse_counts("devices", devices) if devices else None)
    steppers = subjects(ids or [], bank, levels, parse_seeds(seeds), given)
    pending = (
        row
        for name in steppers
        for row in sweep.sweep(name, steppers[name], arranged, seconds, profile)
    )
    with claimed(out, "bench", ["bench.png"]):
        if not (rows := list(track(pending, len(steppers) * len(arranged), "Measuring"))):
            raise MemoryError("none of the lane counts fits in memory; use fewer lanes")
        print(sweep.describe(sweep.machine()), *(f"{k}={v!r}" for k, v in given.items()), sep="; ")
        print(sweep.table(rows))
        print("wrote", " and ".join(map(str, sweep.save(out, rows, given))))
    if profile is not None and (traces := sorted(profile.rglob(trace.FILE_NAME))):
        print(f"open {traces[-1]} in Perfetto")


def _check(out: Path, lanes: int | None, seconds: float) -> None:
    from topojax.throughput import check

    verdict = check.check(out, lanes, seconds)
    print(f"{verdict.text}\nwrote {out / check.REPORT}")
    if not verdict.passed:
        raise typer.Exit(1)

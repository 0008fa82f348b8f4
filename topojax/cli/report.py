"""`topojax report`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import Imports


def run(
    runs: Annotated[
        list[Path], typer.Argument(help="Directories of eval, explore, transfer or train runs.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="Where report.md and its pictures go; by default the first directory."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="Group and plot by this column, such as base or betti_1.")
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(help="Compare pairs in this column, such as frozen_length; repeatable."),
    ] = None,
    pool_weights: Annotated[
        bool,
        typer.Option("--pool-weights", help="Count policies that differ in weights as seeds."),
    ] = False,
    imports: Imports = None,
) -> None:
    """Compare finished runs: tables with intervals, paired tests, and curves."""
    from topojax.suite.reporting import FILES, report

    out = out or runs[0]
    print(report(runs, out, by=by, compare=compare or (), pool_weights=pool_weights))
    print(f"In {out}:", ", ".join(name for name in FILES if (out / name).exists()))

"""`topojax eval`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import (
    Imports,
    Protocol,
    Settings,
    parse_seeds,
    parse_settings,
    use_compilation_cache,
)


def run(
    policy: Annotated[str, typer.Argument(help="A run's folder or checkpoint, or 'pretrained'.")],
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="Ids or map files.", show_default="the run's held-out worlds"),
    ] = None,
    bank: Annotated[Path | None, typer.Option(help="A saved bank.")] = None,
    split: Annotated[str | None, typer.Option(help="A split's name, or a CSV of worlds.")] = None,
    seeds: Annotated[
        str | None, typer.Option(help="The worlds of each id, such as 0-9.", show_default="0")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(help="In each world.", show_default="100; 50 if consecutive")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to write to.", show_default="runs/eval-N")
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Also save the episodes as arrays.")
    ] = False,
    protocol: Protocol = "independent",
    seed: Annotated[int, typer.Option(help="Of the episodes.")] = 0,
    run: Annotated[int, typer.Option(help="Which of the run's seeds, from 0.")] = 0,
    settings: Settings = None,
    imports: Imports = None,
) -> None:
    """Play a trained policy in some worlds: results, a table by family, a GIF and a heat map."""
    from topojax.suite.eval_command import Where, evaluate_and_report

    given = parse_settings(settings, seed="--seeds or --seed", seeds="--seeds")
    where = Where(ids or [], bank, split, None if seeds is None else parse_seeds(seeds), given)
    use_compilation_cache()
    print(evaluate_and_report(policy, where, episodes, out, record, protocol, seed, run))

"""`topojax eval`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topojax.cli.arguments import (
    Imports,
    Protocol,
    Settings,
    parse_seeds,
    parse_settings,
    use_compilation_cache,
)
from topojax.io.printing import format_table

if TYPE_CHECKING:
    from topojax.suite.named_agents import AnyAgent

_FORMATS = "", "d", ".0f", ".1%", ".3f", ".1f"  # of the columns of `by_family`


def run(
    policy: Annotated[
        str,
        typer.Argument(
            help="A run's folder or checkpoint; searcher, pretrained, optimal, frontier, scripted "
            "or another built-in; or the name of an agent, or of a text agent, in a module of "
            "--import."
        ),
    ],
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
        int | None,
        typer.Option(help="In each world.", show_default="100; 50 if consecutive; 1 search"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to write to.", show_default="runs/eval-N")
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Also save the episodes as arrays.")
    ] = False,
    protocol: Protocol = "independent",
    lanes: Annotated[int | None, typer.Option(help="The most episodes at once.")] = None,
    seed: Annotated[int, typer.Option(help="Of the episodes.")] = 0,
    run: Annotated[int, typer.Option(help="Which of a training's runs, from 0.")] = 0,
    settings: Settings = None,
    imports: Imports = None,
) -> None:
    """Play an agent in some worlds: results, a table by family, a GIF and a heat map."""
    from topojax.bank import load_bank
    from topojax.evaluation.confusion import CONFUSION, Confusion
    from topojax.evaluation.results import by_family
    from topojax.evaluation.transcripts import TRANSCRIPTS
    from topojax.runs.folder import RUNS, new_numbered
    from topojax.suite import load_split, score
    from topojax.suite.named_agents import named_agent

    own = "agent", "worlds", "protocol", "episodes", "lanes", "out", "record"
    flags = {name: f"--{name}" for name in own} | {"seed": "--seeds or --seed", "seeds": "--seeds"}
    options = parse_settings(settings, **flags) | ({"seeds": parse_seeds(seeds)} if seeds else {})
    sources = {"ids": ids, "--bank": bank, "--split": split}
    if len(given := [name for name, source in sources.items() if source]) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    use_compilation_cache()
    named = named_agent(imported_agent(policy, imports), policy, run)
    worlds = load_split(split) if split else load_bank(bank) if bank else ids or None
    folder = out or new_numbered(RUNS, "eval-")
    try:
        rows = score(named, worlds, protocol, episodes, lanes, seed, folder, record, **options)
    finally:
        if not (out or any(folder.iterdir())):  # the run was refused
            folder.rmdir()
    lines = (
        ["-" if x is None else format(x, f) for x, f in zip(row.values(), _FORMATS, strict=True)]
        for row in by_family(rows)
    )
    print(
        format_table(["family", "worlds", "solved", "success", "return", "steps"], lines, "<>>>>>")
    )
    if "frozen_confusion" in rows[0]:
        header, *counts = Confusion.load(folder / CONFUSION).table()
        print(f"\n{format_table(header, counts, '<' + '>' * (len(header) - 1))}\n")
    shown = (path for path in folder.glob("[!.]*") if path.is_file() or path.name == TRANSCRIPTS)
    files = sorted(path.name for path in shown)
    print(f"In {folder}: {', '.join(files)}")


def imported_agent(name: str, imports: list[str] | None) -> "AnyAgent":
    """The member of that name of an imported module, or an instance of it; else the name itself."""
    from topojax.suite.named_agents import BUILT_IN

    for source in () if name in BUILT_IN or Path(name).exists() else imports or ():
        module = sys.modules[Path(source).stem if source.endswith(".py") else source]
        if (found := getattr(module, name, None)) is not None:
            return found() if isinstance(found, type) else found
    return name

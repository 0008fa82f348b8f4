"""`topojax transfer`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import (
    AcceptCodeChange,
    Imports,
    Protocol,
    parse_settings,
    use_compilation_cache,
)
from topojax.cli.eval import imported_agent


def run(
    out: Annotated[Path, typer.Option(help="The run's directory; an unfinished run resumes.")],
    method: Annotated[
        str,
        typer.Option(
            help="guided, ppo, rnd or icm; or, with no training, searcher, pretrained, frontier, "
            "go-explore, optimal or a run's folder; or an agent in a module of --import."
        ),
    ] = "ppo",
    group: Annotated[
        str, typer.Option(help="The worlds that share a network: family, unit or all.")
    ] = "family",
    steps: Annotated[
        int | None,
        typer.Option(
            help="Training steps for each train world.", show_default="100000; 40000 if guided"
        ),
    ] = None,
    train: Annotated[
        str, typer.Option(help="The split to learn on: a name, CSV or bank.")
    ] = "train",
    val: Annotated[str, typer.Option(help="The split that says when to stop.")] = "val",
    test: Annotated[str, typer.Option(help="The split that is read once, at the end.")] = "test",
    eval_episodes: Annotated[
        int | None, typer.Option(help="In each test world.", show_default="as for eval")
    ] = None,
    protocol: Protocol = "independent",
    fields: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A field of the method; repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The method's seed.")] = 0,
    imports: Imports = None,
    accept_code_change: AcceptCodeChange = False,
) -> None:
    """Learn on one split, stop on another, test on a third, and write OUT/results.csv."""
    from topojax.runs.devices import use_all_cores
    from topojax.suite import transfer
    from topojax.suite.named_agents import TRANSFER_METHODS, method_of
    from topojax.suite.settings import read_settings

    given = parse_settings(fields, seed="--seed", steps="--steps")
    use_compilation_cache()
    if method == "guided":
        use_all_cores()
    agent = imported_agent(method, imports)
    rows = transfer(
        method_of(agent, TRANSFER_METHODS, given) if given else agent,
        steps=steps,
        out=out,
        group=group,
        train=train,
        val=val,
        test=test,
        seed=seed,
        eval_episodes=eval_episodes,
        protocol=protocol,
        accept_code_change=accept_code_change,
    )
    solved = sum(row["frozen_solved"] or 0 for row in rows)
    success = sum(row["frozen_success"] or 0 for row in rows) / len(rows)
    seen = read_settings(out)[1].test_worlds_seen
    shared = f" {seen} of those worlds have the layout of a train or val world." if seen else ""
    print(
        f"{method}, frozen, won {success:.1%} of the episodes, and reached the goal in {solved} of "
        f"{len(rows)} test worlds.{shared} See {out / 'results.csv'}"
    )

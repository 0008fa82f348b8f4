"""`topojax explore`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import AcceptCodeChange, Imports, use_compilation_cache
from topojax.cli.eval import imported_agent


def run(
    method: Annotated[
        str,
        typer.Option(
            help="random, ppo, rnd, icm, go-explore, go-explore-phase1and2, topo-explore, "
            "frontier, searcher, icm-go-explore or wall-follower; or a Method in a module of "
            "--import."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The run's directory; an unfinished run resumes.")],
    split: Annotated[
        str, typer.Option(help="A name such as test or TopoJAX/test, a CSV, a bank or an id.")
    ] = "test",
    steps: Annotated[int, typer.Option(help="The most steps in each world.")] = 1_000_000,
    episodes: Annotated[int | None, typer.Option(help="The most episodes in each world.")] = None,
    eval_episodes: Annotated[
        int, typer.Option(help="Episodes of the frozen evaluation; 0 leaves it out.")
    ] = 100,
    seed: Annotated[int, typer.Option(help="The method's seed.")] = 0,
    batch: Annotated[
        int | None,
        typer.Option(help="Worlds under one vmap; by default 1 on each CPU core, or all on a GPU."),
    ] = None,
    coordinator: Annotated[
        str | None, typer.Option(help="HOST:PORT of process 0, for a run over several hosts.")
    ] = None,
    num_processes: Annotated[int | None, typer.Option(help="How many processes there are.")] = None,
    process_id: Annotated[int | None, typer.Option(help="Which of them this is, from 0.")] = None,
    imports: Imports = None,
    accept_code_change: AcceptCodeChange = False,
) -> None:
    """Run an exploration method in every world of a split, and write OUT/results.csv."""
    from topojax.runs.devices import join_processes
    from topojax.suite.exploration import explore
    from topojax.suite.named_agents import EXPLORE_METHODS, method_of

    if coordinator is None:
        use_compilation_cache()
    join_processes(coordinator, num_processes, process_id)
    rows = explore(
        method_of(imported_agent(method, imports), EXPLORE_METHODS),
        split,
        steps=steps,
        out=out,
        seed=seed,
        episodes=episodes,
        eval_episodes=eval_episodes,
        batch=batch,
        accept_code_change=accept_code_change,
    )
    solved = sum(row["solved"] or 0 for row in rows)
    coverage = sum(row["coverage"] or 0 for row in rows) / len(rows)
    print(
        f"{method} reached the goal in {solved} of {len(rows)} worlds and covered {coverage:.1%}; "
        f"see {out / 'results.csv'}"
    )

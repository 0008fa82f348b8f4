"""`topojax transfer`."""

from pathlib import Path
from typing import Annotated

import typer

from topojax.cli.arguments import use_compilation_cache


def run(
    out: Annotated[Path, typer.Option(help="The run's directory; an unfinished run resumes.")],
    method: Annotated[str, typer.Option(help="ppo, rnd or icm.")] = "ppo",
    group: Annotated[
        str, typer.Option(help="The worlds that share a network: family, unit or all.")
    ] = "family",
    steps: Annotated[int, typer.Option(help="Training steps for each train world.")] = 100_000,
    train: Annotated[str, typer.Option(help="The split to learn on: a name or a CSV.")] = "train",
    val: Annotated[str, typer.Option(help="The split that says when to stop.")] = "val",
    test: Annotated[str, typer.Option(help="The split that is read once, at the end.")] = "test",
    eval_episodes: Annotated[int, typer.Option(help="Episodes in each test world.")] = 100,
    seed: Annotated[int, typer.Option(help="The method's seed.")] = 0,
) -> None:
    """Learn on one split, stop on another, test on a third, and write OUT/results.csv."""
    from topojax.suite.generalisation import transfer

    use_compilation_cache()
    rows = transfer(
        method,
        steps=steps,
        out=out,
        group=group,
        train=train,
        val=val,
        test=test,
        seed=seed,
        eval_episodes=eval_episodes,
    )
    solved = sum(row["frozen_solved"] for row in rows)
    print(
        f"{method}, frozen, reached the goal in {solved} of {len(rows)} unseen worlds; "
        f"see {out / 'results.csv'}"
    )

"""`topojax train`."""

import gc
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from topojax.cli.arguments import (
    AcceptCodeChange,
    Imports,
    Settings,
    parse_seeds,
    parse_settings,
    use_compilation_cache,
)

if TYPE_CHECKING:
    from topojax.training.run import RunOptions

# Importing and tracing make many objects that last, which Python would examine again and again.
_YOUNG_OBJECTS = 100_000


def _option(text: str, default: str | bool = False, metavar: str | None = None) -> object:
    return typer.Option(help=text, show_default=default, metavar=metavar)


def run(
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="Ids or map files.", show_default="15×15 worlds of all six surfaces"),
    ] = None,
    out: Annotated[Path | None, _option("The run's folder.", "runs/NAME-N")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint, with its settings.")
    ] = False,
    bank: Annotated[Path | None, _option("A saved bank; a fifth of it is held out.")] = None,
    levels: Annotated[
        str | None,
        _option(
            "Endless levels in place of ids: chambers, maze, scatter, nested, corridor or mixed."
        ),
    ] = None,
    curriculum: Annotated[
        str | None, _option("learnability or replay: play the levels that teach most again.")
    ] = None,
    recipe: Annotated[
        str | None,
        _option("searcher: a map, a planner and no teacher. guided: a teacher in training."),
    ] = None,
    bonus: Annotated[str | None, _option("rnd or icm: a learnt reward for surprise.")] = None,
    seeds: Annotated[str | None, _option("Of the training worlds.", "0-399")] = None,
    heldout_seeds: Annotated[
        str | None, _option("Of the evaluation's worlds.", "1000000-1000099")
    ] = None,
    settings: Settings = None,
    steps: Annotated[
        int | None,
        _option(
            "Environment steps of each run.",
            "4000000, or 3000000 in the default worlds; more with more lanes",
        ),
    ] = None,
    lanes: Annotated[
        int | None, _option("Over all devices.", "256; 4096 for each accelerator")
    ] = None,
    network: Annotated[str | None, _option("mlp, gru or conv.", "mlp")] = None,
    ppo: Annotated[
        list[str] | None, _option("Any field of PPOConfig; repeatable.", metavar="KEY=VALUE")
    ] = None,
    seed: Annotated[int | None, _option("Of the weights and the lanes.", "0")] = None,
    runs: Annotated[int | None, _option("Train this many seeds under one vmap.", "1")] = None,
    sweep: Annotated[
        list[str] | None,
        _option("Values to try of a real field of PPOConfig; repeatable.", metavar="KEY=A,B"),
    ] = None,
    episodes: Annotated[int | None, _option("Of the evaluation.", "1000")] = None,
    log: Annotated[
        list[str] | None, _option("tensorboard or wandb, beside metrics.csv; repeatable.")
    ] = None,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Draw the loops of the visited cells in the GIF.")
    ] = False,
    checkpoint_seconds: Annotated[float, _option("The time between checkpoints.", True)] = 10,
    devices: Annotated[int | None, _option("Of each process.", "all")] = None,
    coordinator: Annotated[
        str | None, _option("Where process 0 listens, over several hosts.", metavar="HOST:PORT")
    ] = None,
    num_processes: Annotated[int | None, _option("Over all hosts.")] = None,
    process_id: Annotated[int | None, _option("This process's number, from 0.")] = None,
    imports: Imports = None,
    accept_code_change: AcceptCodeChange = False,
) -> None:
    """Train PPO, and evaluate it in layouts that it never saw, beside a random policy."""
    gc.set_threshold(_YOUNG_OBJECTS)

    from topojax.runs.devices import join_processes, use_all_cores
    from topojax.training.run import RunOptions

    named = {"steps": steps, "lanes": lanes, "network": network}
    given = {
        "ids": ids or None,
        "bank": bank,
        "seeds": None if seeds is None else parse_seeds(seeds),
        "heldout_seeds": None if heldout_seeds is None else parse_seeds(heldout_seeds),
        "levels": levels,
        "curriculum": curriculum,
        "recipe": recipe,
        "bonus": bonus,
        "episodes": episodes,
        "options": parse_settings(settings, seed="--seeds or --seed", seeds="--seeds"),
        "ppo": parse_settings(ppo) | {name: x for name, x in named.items() if x is not None},
        "seed": seed,
        "runs": runs,
        "sweep": _parse_sweep(sweep) if sweep else None,
    }
    if coordinator is None:
        use_compilation_cache()
        use_all_cores()
    join_processes(coordinator, num_processes, process_id)
    options = RunOptions(log or (), devices, checkpoint_seconds, True, accept_code_change)
    train_and_report(given, out, resume=resume, overlay=overlay, options=options)


def _parse_sweep(pairs: list[str]) -> dict[str, list[object]]:
    sweep: dict[str, list[object]] = {}
    for pair in pairs:
        key, _, values = pair.partition("=")
        for value in values.split(","):
            ((name, parsed),) = parse_settings([f"{key}={value}"]).items()
            sweep.setdefault(name, []).append(parsed)
    return sweep


def train_and_report(
    given: Mapping[str, object],
    out: Path | None = None,
    *,
    resume: bool = False,
    overlay: bool = False,
    options: "RunOptions | None" = None,
) -> dict[str, object]:
    """Do what `topojax train` does, and return the summary. `given` has fields of `Settings`."""
    from topojax.training import problem, saving, summary
    from topojax.training.run import Run, RunOptions
    from topojax.training.settings import settle

    options, ids = options or RunOptions(progress=True), given.get("ids")
    source = given.get("bank") or given.get("levels") or (ids[0] if isinstance(ids, list) else None)
    source = source or ("searcher" if given.get("recipe") == "searcher" else "surfaces")
    with saving.opened(out, str(source), resume) as folder:
        saved = saving.read_saved(folder)
        settings = settle(given, saved and saved.record.settings, options.devices)
        job = problem.job_of(settings)
        if overlay and not (job.worlds or settings.levels or settings.recipe):
            raise ValueError("--overlay draws the loops of a gridworld; leave it out for this id")
        run = Run(job, folder, options)
        if resume and not saved:
            run.say("There is no checkpoint to resume, so the run starts from the beginning.")
        run.say(f"Training in {job.description}. Writing to {folder}.")
        result, first = summary.finish(run), run.policies()[0]
        if run.leads and job.heldout:
            job.heldout.save_gif(folder / saving.GIF, first, overlay)
            print(summary.as_text(run))
    return result

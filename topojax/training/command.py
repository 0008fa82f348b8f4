"""`topojax train`, from its settings to its files: train or resume, evaluate, report."""

import json
import sys
import time
from collections import ChainMap
from collections.abc import Iterable, Mapping
from pathlib import Path

import jax
import msgspec
import numpy as np

from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.agents.storage import FILE_NAME
from topojax.core.types import PyTree
from topojax.evaluation import pictures
from topojax.evaluation.episodes import Episodes, play
from topojax.io.files import write_text
from topojax.io.optional import if_drawable
from topojax.io.printing import format_table
from topojax.render.animation import save_gif
from topojax.runs.folder import set_aside
from topojax.runs.logs import METRICS, checked_services
from topojax.training.naming import CURVE, FILM, LEVELS, SUMMARY, opened
from topojax.training.pictures import save_curves
from topojax.training.problem import Problem, Trial, pose_problem
from topojax.training.run import Record, Run
from topojax.training.settings import Settings, checked_seeds, require_same, settle
from topojax.training.trainer import require_interval, train_to_end

_TRIAL_SEED = 2**31 - 1  # every run meets the same episodes


def train_and_report(
    given: Mapping[str, PyTree],
    out: Path | None = None,
    *,
    resume: bool = False,
    overlay: bool = False,
    log: Iterable[str] = (),
    devices: int | None = None,
    checkpoint_seconds: float = 10,
    accept_code_change: bool = False,
) -> dict[str, PyTree]:
    """Do what `topojax train` does, and return the summary. `given` has fields of `Settings`."""
    require_interval(checkpoint_seconds)
    services, leads = checked_services(log), jax.process_index() == 0
    source = given.get("bank") or given.get("levels") or (given.get("ids") or ["surfaces"])[0]

    def say(text: str) -> None:
        if leads:
            print(text, file=sys.stderr, flush=True)

    with opened(out, source, resume) as (folder, saved):
        settings = settle(given, saved and saved.record.settings, devices)
        if saved:
            require_same(settings.plain(), saved.record.settings, folder)
        elif resume:
            say("There is no checkpoint to resume, so the run starts from the beginning.")
        problem = pose_problem(settings, saved and saved.checkpoint)
        if overlay and not (problem.trial.bank or settings.levels):
            raise ValueError("--overlay draws the loops of a gridworld; leave it out for this id")
        record = Record(settings.plain(), problem.fingerprint, identity=problem.identity)
        record = saved.continued_by(record, accept_code_change) if saved else record
        seeds = checked_seeds(settings.seed, settings.runs)
        run = Run(problem.algorithm, problem.params, seeds, record, saved, devices)
        if leads and saved and record.identity.accepted != saved.record.identity.accepted:
            set_aside(folder, [SUMMARY, FILM])  # they are of the earlier code
        say(f"{problem.description} Writing to {folder}.")
        if 0 < run.iterations < settings.ppo.iterations:
            say(f"Resuming at step {run.iterations * settings.ppo.batch:,}.")
        train_to_end(run, folder, services, checkpoint_seconds, progress=True)

        began, policies = time.perf_counter(), run.policies()
        scores, first = _judge(problem, policies, settings)
        summary = {"version": 1, **scores, **_facts(problem, settings, run)}
        summary["evaluation_seconds"] = time.perf_counter() - began
        if leads:
            save_curves(folder, run.history, settings.ppo.batch, summary)
            with if_drawable(FILM):
                _save_film(folder / FILM, problem.trial, first, overlay)
            write_text(folder / SUMMARY, json.dumps(summary, indent=2) + "\n")
            print(_verdict(summary, folder))
    return summary


def _judge(
    problem: Problem, policies: list[Policy], settings: Settings
) -> tuple[dict[str, PyTree], Episodes]:
    """The mean scores of the runs and of a random policy; each run's; and the first's episodes."""
    trial, key = problem.trial, jax.random.key(_TRIAL_SEED)
    warn_of_new_codes(policies[0], trial.env, trial.params)
    params = jax.device_put(trial.params)

    def played(policy: Policy, at_random: bool = False) -> Episodes:
        how = {
            "at_random": at_random,
            "watch": pictures.first_states,
            "most_watched": pictures.STEPS,
        }
        return play(policy, trial.env, params, key, settings.episodes, **how)  # type: ignore[arg-type]

    def means(group: str, episodes: Episodes) -> dict[str, float]:
        return {f"{group}_{name}": float(x.mean()) for name, x in episodes.figures.items()}

    group, first = "heldout" if trial.heldout else "train", played(policies[0])
    each = [means(group, episodes) for episodes in (first, *map(played, policies[1:]))]
    return {
        "heldout_success": None,
        "random_success": None,
        **{name: float(np.mean([run.get(name, 0) for run in each])) for name in ChainMap(*each)},
        **means("random", played(policies[0], at_random=True)),
        "runs": [{"seed": settings.seed + index, **run} for index, run in enumerate(each)],
    }, first


def _save_film(path: Path, trial: Trial, episodes: Episodes, overlay: bool) -> None:
    states, frames, params = episodes.watched, [], jax.device_put(trial.params)
    for lane, steps in enumerate(episodes.figures["length"][: pictures.EPISODES]):
        world = overlay and (trial.bank.world(int(states.world[0, lane])) if trial.bank else True)
        frames += list(pictures.frames_of(trial.env, params, states, lane, steps, world))
    save_gif(path, frames)


def _facts(problem: Problem, settings: Settings, run: Run) -> dict[str, object]:
    steps, trial, mesh = run.iterations * settings.ppo.batch, problem.trial, run.sharded.mesh
    return {
        "episodes": settings.episodes,
        "train_worlds": problem.worlds,
        "heldout_layouts": trial.bank and min(trial.worlds * trial.heldout, settings.episodes),
        "steps": steps,
        "train_seconds": run.record.seconds,
        "steps_per_second": steps * settings.runs / run.record.seconds,
        "devices": mesh.size,
        "device_kind": mesh.devices.flat[0].device_kind,
        "settings": run.record.settings,
        "accepted_code_changes": msgspec.to_builtins(run.record.identity.accepted),
    }


def _verdict(summary: Mapping[str, PyTree], out: Path) -> str:
    # Without numbered worlds there is nothing to withhold: the episodes are only newly drawn.
    labels = {
        "heldout": f"trained, {'held out' if summary['train_worlds'] else 'new episodes'}",
        "train": "trained, same layout",
        "random": "random",
    }
    rows = [
        [
            label,
            "-" if (success := summary.get(f"{group}_success")) is None else f"{success:.1%}",
            f"{summary[f'{group}_return']:.3f}",
            f"{summary[f'{group}_length']:.1f}",
        ]
        for group, label in labels.items()
        if f"{group}_return" in summary
    ]
    header = f"{summary['episodes']:,} episodes", "success", "return", "length"
    files = (n for n in (SUMMARY, METRICS, CURVE, LEVELS, FILM, FILE_NAME) if (out / n).exists())
    return (
        f"{format_table(header, rows, '<>>>')}\n"
        f"{summary['steps']:,} steps, at {summary['steps_per_second']:,.0f} a second\n"
        f"In {out}: {', '.join(files)}"
    )

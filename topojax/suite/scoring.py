"""`score`: any agent, frozen, in any worlds."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from topojax import checks
from topojax.agents.searcher.recipe import training_levels
from topojax.agents.storage import SEARCHER
from topojax.bank import Bank, build_bank
from topojax.core.environment import Environment
from topojax.env.options import split_options
from topojax.env.params import Params
from topojax.evaluation import pictures
from topojax.evaluation.confusion import CONFUSION, Confusion
from topojax.evaluation.conversations import TextAgent
from topojax.evaluation.episodes import WorldEpisodes
from topojax.evaluation.protocols import (
    USUAL_LANES,
    Evaluator,
    ScoreTable,
    WorldBatch,
    episodes_under,
    lone_batch,
)
from topojax.evaluation.recording import RECORDING, Capture, save_recording
from topojax.evaluation.results import FAMILIES, RESULTS, ResultRow, by_family, environment_row
from topojax.evaluation.transcripts import TRANSCRIPTS
from topojax.io.files import StrPath
from topojax.io.memory import require_memory
from topojax.io.optional import if_drawable
from topojax.io.progress import Progress
from topojax.io.tabular import write_csv
from topojax.levels import Sampler
from topojax.questions import Question
from topojax.registry import make_over, registration
from topojax.render.animation import save_gif
from topojax.runs.checkpoint import read_checkpoint
from topojax.runs.folder import PARTS, SETTINGS, Parts, set_aside
from topojax.runs.guard import plain
from topojax.suite import reporting
from topojax.suite.named_agents import AnyAgent, NamedAgent, named_agent
from topojax.suite.settings import fingerprint, horizons, key_for, opened
from topojax.suite.splits import AnyWorlds, Split, as_split, split_of_bank
from topojax.training.problem import fingerprint_of_worlds, made_from_levels, worlds_of
from topojax.worlds.recipe import IDS

GIF, HEAT_MAP = "policy.gif", "visits.png"
_FILES = RESULTS, FAMILIES, CONFUSION, GIF, HEAT_MAP, RECORDING
_SHOWCASE = "TopoJAX/TopKlein-50-v0"  # for an agent that has no worlds of its own


class _Unnumbered(NamedTuple):
    """Endless levels, or a registered environment. It has one row."""

    name: str
    env: Environment
    params: object


def score(
    agent: AnyAgent,
    worlds: AnyWorlds | Sampler | None,
    protocol: str = "independent",
    episodes: int | None = None,
    lanes: int | None = None,
    seed: int = 0,
    out: StrPath | None = None,
    record: bool = False,
    **options: object,
) -> list[ResultRow]:
    """Play a frozen agent in each of some worlds.

    If the agent raises, the exception has the rows of the finished worlds as `finished_rows`. With
    `out` they are saved too, and the same call goes on from there.

    Args:
        agent: a `Policy`; a `Method`; a built-in's name, such as "searcher", "frontier" or
            "optimal"; a run's folder; or a function. `agent(obs, first)` gets `(lanes, ...)`
            NumPy observations and `(lanes,)` bool, true where an episode has just begun, and
            returns an action for each lane. A text agent, `agent(conversations)`, gets a list of
            chats, each a list of dicts with a `role` and a `content`, and returns a reply to each.
        worlds: a split or its name, a CSV, a bank or its file, an id, or a list of ids or worlds.
            A sampler of levels, or the id of another environment, gets a single row. None stands
            for the worlds that a run held out.
        protocol: "independent" episodes each begin at the start with a blank memory. Through
            "consecutive" ones the memory lasts. A "search" is one episode of up to the world's
            free cells plus three horizons.
        episodes: in each world; by default 100, 50 if they are consecutive, and 1 search.
        lanes: the most episodes at once, and so the largest batch that a function gets. For a text
            agent it bounds only that batch.
        seed: of the episodes.
        out: a folder for `results.csv`, `families.csv`, `policy.gif` and `visits.png`; for a
            question's `confusion.csv`; and for a text agent's `transcripts`.
        record: also write every step to `out/episodes.npz`.
        **options: those of `make`. Ids also take `seeds`, which is `[0]` by default.

    Returns:
        The rows of `results.csv`: a dict for each world.
    """
    count, named = episodes_under(protocol, episodes), named_agent(agent, out)
    lanes = lanes if lanes is None else checks.integer("lanes", lanes, 1, 2**20)
    batch_size = lanes
    if isinstance(named.agent, TextAgent):  # a run may resume with smaller batches
        lanes = USUAL_LANES
    if checks.flag("record", record) and out is None:
        raise ValueError(f"record=True writes {RECORDING}; give a folder as out")
    if protocol == "search" and "max_steps" in options:
        raise ValueError("a search has a limit of its own; leave out max_steps")
    seeds = options.pop("seeds", None)
    subject = _subject(named, worlds, options, seeds)
    settings = {
        "benchmark": "eval",
        "method": named.name,
        "fields": plain({**named.fields, **options}),
        "steps": 0,
        "eval_episodes": count,
        "seed": checks.integer("seed", seed),
        "protocol": protocol,
    }
    if isinstance(subject, _Unnumbered):
        if protocol != "independent":
            raise ValueError(
                f"the protocol {protocol} needs numbered worlds, unlike {subject.name}"
            )
        batch = lone_batch(named.agent, subject[1:], count, lanes, key_for(seed, ""))
        settings |= {"worlds": subject.name, "world_count": 1}
        identity = named.identity(env=subject.env, params=subject.params)
    else:
        rules = split_options(named.options(options))[0]
        evaluator = Evaluator(subject.bank, protocol, count, rules, lanes)
        evaluator.require_fit(named.agent)
        settings |= {"worlds": fingerprint(subject), "world_count": len(subject)}
        identity = named.identity(options=rules, horizons=horizons(subject))
    with contextlib.ExitStack() as stack:
        parts = None
        if out:
            mended, files = named.may_be_mended(out) or None, (*_FILES, TRANSCRIPTS)
            parts = stack.enter_context(opened(out, settings, identity, mended, files))
        if isinstance(named.agent, TextAgent):
            boats = [w.boat for w in subject.bank.worlds] if isinstance(subject, Split) else [False]
            folder = parts.folder if parts else None
            stack.enter_context(named.agent.running(folder, batch_size, boats, count))
        if isinstance(subject, _Unnumbered):
            rows = [_play_unnumbered(subject.name, batch, parts, record)]
        else:
            rows = _play_split(named, subject, evaluator, seed, parts, record)
        if parts:
            write_csv(parts.folder / FAMILIES, by_family(rows))
    return rows


def set_aside_results(folder: Path, names: tuple[str, ...] = _FILES) -> None:
    """Finished results take their report along, and a copy of what a new report needs."""
    finished = (folder / RESULTS).exists()
    if (place := set_aside(folder, names + reporting.FILES * finished)) and finished:
        shutil.copy(folder / SETTINGS, place)


def _play_split(
    named: NamedAgent,
    split: Split,
    evaluator: Evaluator,
    seed: int,
    parts: Parts | None,
    record: bool,
) -> list[ResultRow]:
    table, every_row = ScoreTable(split.rows, evaluator, parts), range(len(split))
    steps = [parts.folder / PARTS / f"{row}.steps" for row in every_row] if parts and record else []
    if parts and record and (table.waiting or not (parts.folder / RECORDING).exists()):
        table.forget(row for row in every_row if not steps[row].exists())
    if is_text := isinstance(named.agent, TextAgent):
        table.forget(every_row)  # its transcripts are played again, in the same batches
    waiting, place = table.waiting, {row: place for place, row in enumerate(evaluator.order)}
    batches = evaluator.batches(named.agent, lambda row: key_for(seed, str(place[row])), waiting)
    if parts and waiting:
        batches = _captured(batches, waiting, Capture(record=record))
    if parts and waiting and not is_text:
        set_aside_results(parts.folder)
    table.play(
        batches, Progress(None if is_text else "Worlds", len(split), len(split) - len(waiting))
    )
    if parts and is_text:  # only now, so that a finished run stays one until it is replaced
        set_aside_results(parts.folder)
    if parts and record and not (parts.folder / RECORDING).exists():
        save_recording(parts.folder / RECORDING, [read_checkpoint(file).leaves for file in steps])
        for file in steps:
            file.unlink()
    rows = table.finish(named.agent)
    if parts and not waiting and not (parts.folder / HEAT_MAP).exists():  # stopped while drawing
        few, table = list(every_row[: pictures.EPISODES]), ScoreTable(split.rows, evaluator, None)
        batches = evaluator.batches(named.agent, lambda row: key_for(seed, ""), few)
        table.play(_captured(batches, few, Capture()), Progress(None, len(few)))
    if parts and table.drawn:
        _draw(parts.folder, split, batches, table.drawn, evaluator.protocol == "search")
    return rows


def _captured(batches: Sequence[WorldBatch], rows: list[int], capture: Capture) -> list[WorldBatch]:
    """With that `capture`, in which the first episodes of a few of the `rows` are drawn."""
    if capture.record:
        require_memory(
            "--record", sum(map(_bytes_to_record, batches)), "use fewer episodes or worlds"
        )
    shown = {rows[k] for k in np.linspace(0, len(rows) - 1, pictures.EPISODES).round().astype(int)}

    def captured(batch: WorldBatch) -> WorldBatch:
        lanes, drawn = batch.schedule.lanes, np.full(pictures.EPISODES, -1, np.int32)
        places = [place for place, row in enumerate(batch.rows) if row in shown]
        each = range(min(lanes, pictures.EPISODES // len(shown)))
        own = [place * lanes + lane for place in places for lane in each]
        drawn[: len(own)] = own
        return (
            batch._replace(capture=capture._replace(drawn=drawn))
            if own or capture.record
            else batch
        )

    return list(map(captured, batches))


def _bytes_to_record(batch: WorldBatch) -> int:
    """If all its episodes last as long as they may."""
    env, params = batch.schedule.env, batch.params()
    step = 64 + 2 * sum(spec.bounds[0].nbytes for spec in jax.tree.leaves(env.observation_spec))
    steps = len(batch.rows) * (env.step_limit(params) or batch.schedule.limit)
    if isinstance(params, Params) and params.tables and params.max_steps is None:
        worlds = np.unique((batch.resets.options or {}).get("world", 0))
        steps = min(steps, int(np.asarray(params.tables.horizon)[worlds].sum()))
    return 2 * batch.schedule.episodes * steps * step


def _draw(
    folder: Path,
    split: Split,
    batches: Sequence[WorldBatch],
    shown: Mapping[int, WorldEpisodes],
    mapped: bool,
) -> None:
    frames, titled = list[np.ndarray](), []
    for row, played in sorted(shown.items()):
        batch = next(batch for batch in batches if row in batch.rows)
        title = f"{split.rows[row]['unit']} #{split.rows[row]['seed']}"
        frames += pictures.captioned_frames(
            batch.schedule.env, batch.params(), played, title, mapped
        )
        titled.append((title, split.bank.world(row), played))
    save_gif(folder / GIF, frames)
    with if_drawable(HEAT_MAP):
        pictures.save_heat_maps(folder / HEAT_MAP, titled)


def _play_unnumbered(name: str, batch: WorldBatch, parts: Parts | None, record: bool) -> ResultRow:
    if parts:
        (batch,) = _captured([batch], [0], Capture(max_steps=pictures.STEPS, record=record))
    ((_, played),) = batch.play()
    row, question = environment_row(name, played), batch.schedule.env.unwrapped
    if isinstance(batch.agent, TextAgent):
        row |= batch.agent.columns(0)
    if parts:
        set_aside_results(parts.folder)
    if isinstance(question, Question):
        confusion = Confusion.of(question.answers, played.metrics)
        row["frozen_confusion"] = confusion.counts
        if parts:
            confusion.save(parts.folder / CONFUSION)
    if parts:
        if played.steps:
            save_recording(parts.folder / RECORDING, [played.steps])
        write_csv(parts.folder / RESULTS, [row])
        frames = pictures.captioned_frames(batch.schedule.env, batch.params(), played, name)
        save_gif(parts.folder / GIF, list(frames))
    return row


def _subject(
    named: NamedAgent, worlds: AnyWorlds | Sampler | None, options: dict[str, object], seeds: object
) -> Split | _Unnumbered:
    """The worlds asked for, or else the run's own."""
    run = named.run
    listed: list = list(worlds) if isinstance(worlds, list | tuple) else [worlds]
    if run and worlds is None and any(map(registration, run.ids)):
        listed = list(run.ids)
    by_id = isinstance(worlds, list | tuple) or (isinstance(worlds, str) and worlds in IDS)
    own = [name for name in listed if isinstance(name, str) and registration(name)]
    if seeds is not None and (own or not by_id):
        raise ValueError("seeds lists the worlds of a gridworld's id; leave it out")
    if not isinstance(seeds, Iterable | None):
        raise ValueError(f"seeds must be a list or a range, such as range(3), got {seeds!r}")
    if own and len(listed) > 1:
        raise ValueError(f"{own[0]} cannot be evaluated beside other ids; give it alone")
    if own:
        trained = run.options if run and run.ids == own else {}
        return _Unnumbered(own[0], *make_over(own[0], None, {**trained, **options}))
    if isinstance(worlds, Sampler):
        return _Unnumbered("levels", *make_over(worlds, None, named.options(options)))
    if run and run.levels and worlds is None:
        return _Unnumbered(run.levels, *made_from_levels(run.levels, {**run.options, **options}))
    if run and run.recipe == SEARCHER and worlds is None:
        return _Unnumbered("levels", *training_levels(**options))
    fields = split_options(options)[1]
    if fixed := sorted(options.keys() & {"autoreset", "next_world", "world_weights"}):
        raise ValueError(f"each world is played in turn, so {fixed[0]} cannot apply")
    if by_id:
        return split_of_bank(
            "worlds", build_bank(listed, [0] if seeds is None else seeds, **fields)
        )
    if fields:
        raise ValueError(f"these worlds are already chosen, so {', '.join(fields)} cannot apply")
    if worlds is not None or not named.trained_on:
        return as_split(_SHOWCASE if worlds is None else worlds)
    if not run:
        raise ValueError("this run was made from Python; name its worlds by ids, --bank or --split")
    trained_in, heldout = worlds_of(run)
    if fingerprint_of_worlds(trained_in) != named.trained_on:
        raise ValueError(
            f"the worlds of {run.bank or ', '.join(run.ids)} have changed since this run was "
            "trained, so those that it held out are unknown; restore them, or name worlds by "
            "ids, --bank or --split"
        )
    return split_of_bank("held out", Bank(heldout or trained_in))

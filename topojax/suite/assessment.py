"""`topojax eval`: a trained policy's results in each of some worlds, with pictures."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.core.environment import Environment
from topojax.core.timestep import TimeStep
from topojax.core.types import PyTree
from topojax.env.environment import Env
from topojax.evaluation import pictures, recording
from topojax.evaluation.episodes import PATIENCE, Episodes, play
from topojax.evaluation.runner import Frozen
from topojax.io.files import atomic_write
from topojax.io.memory import require_memory
from topojax.io.optional import if_drawable
from topojax.io.printing import format_table
from topojax.io.progress import Progress
from topojax.io.tabular import write_csv
from topojax.render.animation import save_gif, with_caption
from topojax.render.topology import visit_heatmap
from topojax.suite.results import RESULTS, result_row
from topojax.suite.settings import key_for
from topojax.suite.splits import Split, SplitRow
from topojax.wrappers.bonus import grid_state

FAMILIES, GIF, HEAT_MAP = "families.csv", "policy.gif", "visits.png"
_LANES = 400  # about as many run at once


class Subject(NamedTuple):
    """Where a policy is assessed. An environment that is not of a bank has no split."""

    name: str
    env: Environment[PyTree, PyTree]
    params: PyTree
    split: Split | None = None


@dataclasses.dataclass(frozen=True)
class _Watch:
    records: bool

    def __call__(
        self,
        env: Environment[PyTree, PyTree],
        state: PyTree,
        action: jax.Array,
        ts: TimeStep,
        params: PyTree,
    ) -> dict[str, PyTree]:
        if isinstance(env.unwrapped, Env) and params.tables is not None:
            drawn = grid_state(state)._replace(visits=None)
        else:
            drawn = pictures.first_states(env, state, action, ts, params)
        steps = recording.step_of(env, state, action, ts, params) if self.records else None
        return {"states": drawn, "steps": steps}


class _Keep:
    """Of a batch of worlds, the visits in each, and the states of only the lanes to be drawn."""

    def __init__(self, shape: tuple[int, int], places: np.ndarray, drawn: np.ndarray) -> None:
        self._places, self._drawn = places, drawn  # each lane's world in the batch; lanes
        self.visits = np.zeros((places[-1] + 1, *shape), int)

    def __call__(self, watched: dict[str, PyTree], live: np.ndarray) -> dict[str, PyTree]:
        x, y = watched["states"].xy
        np.add.at(self.visits, (np.broadcast_to(self._places, x.shape)[live], y[live], x[live]), 1)
        return watched | {"states": jax.tree.map(lambda a: a[:, self._drawn], watched["states"])}


def assess(
    policy: Policy, subject: Subject, episodes: int, seed: int, folder: Path, record: bool
) -> list[dict[str, PyTree]]:
    """Play `episodes` in each world, write the files, and return the rows of `results.csv`."""
    split, params = subject.split, jax.device_put(subject.params)
    warn_of_new_codes(policy, subject.env, params)
    count = len(split) if split else 1
    if record:
        limit = subject.env.step_limit(params) or PATIENCE
        steps = sum(row["horizon"] for row in split.rows) if split else limit
        needed = 2 * episodes * min(steps, count * limit) * recording.step_bytes(subject.env)
        require_memory("--record", needed, "use fewer episodes or worlds")
    shown = np.unique(np.linspace(0, count - 1, pictures.EPISODES).round().astype(int)).tolist()
    visits, rows, frames, kept = {}, {}, {}, {}
    filmed = dict.fromkeys(shown, min(episodes, pictures.EPISODES // len(shown)))
    subject = subject._replace(params=params)
    with Progress("Worlds", count) as progress:
        for world, played, stood in _each_world(policy, subject, episodes, seed, record, filmed):
            row = split.rows[world] if split else None
            rows[world] = _row(subject.name, row, played, int(np.count_nonzero(stood)))
            if world in shown:
                frames[world], visits[world] = _frames(subject, row, played, filmed[world]), stood
            if record:
                kept[world] = recording.episodes_of(played, world)
            progress.advance()
    table = [rows[world] for world in range(count)]
    save_gif(folder / GIF, [frame for world in shown for frame in frames[world]])
    if split:
        with if_drawable(HEAT_MAP):
            _save_heat_maps(folder / HEAT_MAP, split, dict(sorted(visits.items())))
    if record:
        recording.save(folder / recording.FILE_NAME, [kept[world] for world in range(count)])
    write_csv(folder / RESULTS, table)
    return table


def by_family(rows: Sequence[Mapping[str, PyTree]]) -> list[dict[str, PyTree]]:
    """The means of each family's rows, and then of all."""
    families = sorted({row["family"] for row in rows})
    groups = {name: [row for row in rows if row["family"] == name] for name in families}

    def total(members: Sequence[Mapping[str, PyTree]], column: str, count: int) -> float | None:
        figures = [row[column] for row in members]
        return None if None in figures else round(sum(figures) / count, 6)

    return [
        {
            "family": name,
            "worlds": len(members),
            "frozen_solved": total(members, "frozen_solved", 1),
        }
        | {name: total(members, name, len(members)) for name in ("frozen_success", "frozen_return")}
        for name, members in [*groups.items(), *[("all", rows)] * (len(groups) > 1)]
    ]


def family_table(families: Sequence[Mapping[str, PyTree]]) -> str:
    forms = {"worlds": "d", "frozen_solved": ".0f", "frozen_success": ".1%", "frozen_return": ".3f"}
    rows = (
        [row["family"], *("-" if row[n] is None else format(row[n], f) for n, f in forms.items())]
        for row in families
    )
    return format_table(["family", "worlds", "solved", "success", "return"], rows, "<>>>>")


def _each_world(
    policy: Policy,
    subject: Subject,
    episodes: int,
    seed: int,
    record: bool,
    filmed: Mapping[int, int],
) -> Iterator[tuple[int, Episodes, np.ndarray]]:
    """Each world's episodes, with the states of as many as are `filmed`, and its cells' visits.

    Worlds of like horizons share a batch, since it lasts as long as its longest episode.
    """
    (_, env, params, split), watch = subject, _Watch(record)
    if split is None:
        most = 2**31 if record else pictures.STEPS
        played = play(
            policy, env, params, key_for(seed, ""), episodes, watch=watch, most_watched=most
        )
        yield 0, played, np.zeros((0, 0), int)
        return
    order = np.argsort([row["horizon"] for row in split.rows], kind="stable").astype(np.int32)
    width = min(len(order), max(1, _LANES // episodes))
    places, numbers = np.divmod(np.arange(width * episodes), episodes)
    for first in range(0, len(order), width):
        worlds, key = np.resize(order[first : first + width], width), key_for(seed, str(first))
        drawn = numbers < np.array([filmed.get(world, 0) for world in worlds.tolist()])[places]
        keep, options = _Keep(params.extent[::-1], places, drawn), {"world": worlds[places]}
        batch = play(policy, env, params, key, len(places), options=options, watch=watch, keep=keep)
        for place, world in enumerate(order[first : first + width].tolist()):
            own, (across, down) = places == place, split.bank.world(world).size
            watched = {
                "states": _of_lanes(batch.watched["states"], own[drawn]),
                "steps": _of_lanes(batch.watched["steps"], own),
            }
            figures = {name: figure[own] for name, figure in batch.figures.items()}
            yield world, Episodes(figures, watched), keep.visits[place, :down, :across].copy()


def _of_lanes(steps: PyTree, lanes: np.ndarray) -> PyTree:
    return jax.tree.map(lambda leaf: leaf[:, lanes], steps)


def _row(name: str, row: SplitRow | None, played: Episodes, cells: int) -> dict[str, PyTree]:
    """A world's line of `results.csv`."""
    figures, episodes = played.figures, len(played.figures["length"])
    length = {"frozen_length": round(float(figures["length"].mean()), 3)}
    if row is None:
        success = float(figures["success"].mean()) if "success" in figures else None
        cut = {"frozen_cut": float(figures["cut"].mean())} if "cut" in figures else {}
        return (
            {
                "unit": name,
                "family": name,
                "frozen_solved": None if success is None else int(success > 0),
                "frozen_success": success,
                "frozen_return": round(float(figures["return"].mean()), 6),
            }
            | length
            | cut
        )
    totals = Frozen(figures["success"].sum(), figures["return"].sum(), cells)
    untrained = {"solved": None, "steps_to_goal": None, "steps": 0, "coverage": None}
    return result_row(row, episodes, totals, **untrained) | length


def _frames(
    subject: Subject, row: SplitRow | None, played: Episodes, count: int
) -> list[np.ndarray]:
    """The world's first `count` episodes, each under its name and its outcome."""
    frames, figures = [], played.figures
    for lane, steps in enumerate(figures["length"][:count].tolist()):
        won = figures["success"][lane] if "success" in figures else None
        outcome = (
            "goal" if won else f"return {figures['return'][lane]:.2f}" if won is None else "no goal"
        )
        caption = f"{_title(row) if row else subject.name}: {outcome} in {steps} steps"
        drawn = pictures.frames_of(
            subject.env, subject.params, played.watched["states"], lane, steps
        )
        frames += [with_caption(frame, caption) for frame in drawn]
    return frames


def _save_heat_maps(path: Path, split: Split, visits: Mapping[int, np.ndarray]) -> None:
    from matplotlib.figure import Figure

    columns = min(len(visits), 3)
    lines = -(-len(visits) // columns)
    figure = Figure(figsize=(5 * columns, 4.6 * lines), layout="constrained")
    for place, (world, counts) in enumerate(visits.items(), 1):
        ax = figure.add_subplot(lines, columns, place)
        visit_heatmap(split.bank.world(world), counts, ax)
        ax.set_title(_title(split.rows[world]), parse_math=False)
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=100)


def _title(row: SplitRow) -> str:
    return f"{row['unit']} #{row['seed']}"

"""The end of training: the scores of each run and arm, in `summary.json` and as a table."""

import json
from collections import ChainMap
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from topojax.env.terrain import present
from topojax.io.files import write_text
from topojax.io.printing import format_table
from topojax.runs.folder import set_aside
from topojax.training.pictures import save_curves
from topojax.training.run import Run
from topojax.training.saving import GIF, place_for_summary


def finish(run: Run) -> dict[str, object]:
    """Train to the end, and write the curves and the summary, which is returned."""
    file = place_for_summary(run.folder)
    earlier = run.saved.record if run.saved else run.record
    if run.leads and earlier.identity.accepted != run.record.identity.accepted:
        set_aside(run.folder, [file.name, GIF])  # they are of the earlier code
    run.advance(run.algorithm.config.iterations)
    summary = _summary(run)
    if run.leads:
        save_curves(run)
        write_text(file, json.dumps(summary, indent=2) + "\n")
    return summary


def _summary(run: Run) -> dict[str, object]:
    labels, heldout, mesh = run.job.labels, run.job.heldout, run.sharded.mesh
    scores = [_named("heldout" if heldout and heldout.unseen else "train", s) for s in run.scores]
    sweep = [name for name in labels[0] if name != "seed"]
    arms = [
        {**{name: labels[runs[0]][name] for name in sweep}, "runs": runs}
        | _mean([scores[number] for number in runs])
        | _named("recent", run.recent_means(runs))
        for runs in run.job.arms.values()
    ]
    return {
        "version": 1,
        "heldout_success": None,
        "random_success": None,
        **_mean(scores),
        **_named("random", run.random_score),
        "runs": [{**label, **score} for label, score in zip(labels, scores, strict=True)],
        "sweep": sweep,
        "arms": arms,
        "episodes": heldout and heldout.episodes,
        "train_worlds": run.job.worlds,
        "heldout_layouts": heldout and heldout.layouts and min(heldout.layouts, heldout.episodes),
        "steps": run.steps,
        "train_seconds": run.record.seconds,
        "steps_per_second": run.steps_per_second,
        "devices": mesh.size,
        "device_kind": mesh.devices.flat[0].device_kind,
        "settings": run.record.settings,
        "accepted_code_changes": msgspec.to_builtins(run.record.identity.accepted),
    }


def _named(group: str, score: Mapping[str, float]) -> dict[str, float]:
    return {f"{group}_{name}": figure for name, figure in score.items()}


def _mean(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([s.get(name, 0) for s in scores])) for name in ChainMap(*scores)}


def as_text(run: Run) -> str:
    """What `topojax train` prints: a row for each arm, and one for random actions."""
    heldout, scores = present(run.job.heldout), {}
    # Without numbered worlds there is nothing to withhold: the episodes are only newly drawn.
    where = "same layout" if not heldout.unseen else "held out" if heldout.bank else "new episodes"
    for arm, runs in run.job.arms.items():
        numbers = f"{runs[0]}-{runs[-1]}" if len(runs) > 1 else runs[0]
        name = f"{arm} (--run {numbers})" if arm else "trained"
        scores[f"{name}, {where}"] = _mean([run.scores[number] for number in runs])
    rows = [
        [
            name,
            f"{s['success']:.1%}" if "success" in s else "-",
            f"{s['return']:.3f}",
            f"{s['length']:.1f}",
        ]
        for name, s in (scores | {"random": run.random_score}).items()
    ]
    header = f"{heldout.episodes:,} episodes", "success", "return", "length"
    return (
        f"{format_table(header, rows, '<>>>')}\n"
        f"{run.steps:,} steps, at {run.steps_per_second:,.0f} a second\n"
        f"In {run.folder}: {', '.join(sorted(path.name for path in run.folder.glob('[!.]*')))}"
    )

"""The host's side of training: iterate, score, show progress, log, and keep a checkpoint."""

import dataclasses
import functools
import sys
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import msgspec
import numpy as np

from topojax.agents.outcomes import BROKEN_STEPS, TOTALS
from topojax.agents.policy import Policy, warn_of_new_codes
from topojax.agents.ppo import PPO
from topojax.agents.storage import FILE_NAME, describe_network, saved_codes
from topojax.core.static import replace
from topojax.env.environment import BROKEN_CAUSE
from topojax.io.progress import Progress
from topojax.runs.checkpoint import write_checkpoint
from topojax.runs.devices import fetch, in_any_process, meet, require_agreement
from topojax.runs.guard import Record
from topojax.runs.leaves import named_leaves
from topojax.runs.logs import SCORES, Label, Log, Logged, Step, checked_services, open_log
from topojax.runs.termination import EXIT_STATUS, Termination
from topojax.training.heldout import Heldout
from topojax.training.saving import read_saved
from topojax.training.sharded import Iterate, Sharded

_RECENT = 16  # iterations behind the score on show
_SHOWN = {"success": ".0%", "return": ".2f"}
_POINTS = 10  # of training, at which the policies are scored
_LOSSES = ("value_loss", "entropy", "kl", "extra_loss")


class Job(NamedTuple):
    """What is to be trained."""

    algorithm: PPO
    params: object
    record: Record
    labels: Sequence[Label]  # of the runs
    heldout: Heldout | None = None
    worlds: int | None = None  # trained on
    description: str = ""  # of where it trains

    @property
    def arms(self) -> dict[str, list[int]]:
        """The numbers of each arm's runs, under its swept values, such as "clip=0.1"."""
        arms: dict[str, list[int]] = {}
        for run, label in enumerate(self.labels):
            name = " ".join(f"{field}={x}" for field, x in label.items() if field != "seed")
            arms.setdefault(name, []).append(run)
        return arms


@dataclasses.dataclass
class RunOptions:
    """The arguments of `train` that have no effect on its result."""

    log: str | Iterable[str] = ()
    devices: int | None = None
    checkpoint_seconds: float = 10
    progress: bool = False
    accept_code_change: bool = False

    def __post_init__(self) -> None:
        self.services = checked_services(self.log)
        if not self.checkpoint_seconds >= 0:
            raise ValueError(
                f"--checkpoint-seconds must be at least 0, got {self.checkpoint_seconds}"
            )


class Run:
    """A job in a folder. It goes on from the checkpoint there, unless that is of another job.

    Checkpoints and scores fall between iterations, and an iteration depends on nothing else, so
    when they fall has no effect on the result. Process 0 alone writes, and shows progress.
    """

    def __init__(self, job: Job, folder: Path, options: RunOptions) -> None:
        self.job, self.folder, self.options = job, folder, options
        self.algorithm, self.record = job.algorithm, job.record
        self.leads = jax.process_index() == 0
        self.saved = saved = read_saved(folder)
        if saved:
            self.record = saved.continued_by(job.record, options.accept_code_change)
            self.algorithm = replace(job.algorithm, codes=saved_codes(saved.checkpoint))
        record = self.record
        require_agreement([record.settings | {"bank": None}, record.fingerprint, record.seconds])
        self.sharded = Sharded(self.algorithm, job.params, job.labels, options.devices)
        self._state = self.sharded.restore(saved.checkpoint) if saved else self.sharded.start()
        self._iterate: Iterate | None = None
        self._rows = saved.rows() if saved else []
        self._logged: list[Step] = []
        if not job.heldout and any(row.keys() & SCORES for row in self._rows):
            raise ValueError(f"{folder} holds held-out scores; pass the same heldout to resume it")
        if job.heldout:
            policy = self.policies()[0]
            warn_of_new_codes(policy, policy.prepare(job.heldout.env), job.heldout.params)

    @property
    def iterations(self) -> int:
        """How many are done."""
        return len(self._rows)

    @property
    def steps(self) -> int:
        """The environment steps that each run has taken."""
        return self.iterations * self.algorithm.config.batch

    @property
    def steps_per_second(self) -> float:
        return self.steps * len(self.job.labels) / self.record.seconds

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The metrics, each `(iterations, runs)`. A score is NaN where none was taken."""
        names = dict.fromkeys(name for row in self._rows for name in row)
        blank = np.full(len(self.job.labels), np.nan, np.float32)
        return {name: np.stack([row.get(name, blank) for row in self._rows]) for name in names}

    def policies(self) -> list[Policy]:
        """Each run's, as it stands."""
        weights, network = fetch(self._state.weights), self.algorithm.network
        return [
            Policy(network, jax.tree.map(lambda leaf, run=run: leaf[run].copy(), weights))
            for run in range(len(self.job.labels))
        ]

    def recent_means(self, runs: list[int] | slice = slice(None)) -> dict[str, float]:
        """The success and return of these runs in the last iterations, if episodes ended there."""
        rows = self._rows[-_RECENT:]
        names = [name for name in ("episodes", *_SHOWN) if name in rows[0]]
        totals = {name: float(np.sum([row[name][runs] for row in rows])) for name in names}
        episodes = totals.pop("episodes")
        return {name: total / episodes for name, total in totals.items() if episodes}

    def advance(self, until: int) -> None:
        """Go on to iteration `until`.

        After a SIGTERM to any process, all end the iteration, save, and raise `SystemExit`.
        """
        next_step, settings = self.steps + self.algorithm.config.batch, self.record.settings
        logged = Logged(self.folder, settings, self.job.labels, bool(self.saved), next_step)
        label = "Training" if self.options.progress and self.leads else None
        with (
            open_log(logged, self.options.services if self.leads else ()) as log,
            Progress(label, until, self.iterations) as progress,
        ):
            if not self._iterate:
                meet()
                if self.iterations == self.algorithm.config.iterations:
                    self._score_if_due()  # the code or the episodes may differ from last time
                self._save(log)
            if self.iterations >= until:
                return
            if not self._iterate:
                if self.iterations:
                    self.say(f"Resuming at step {self.steps:,}.")
                # The evaluation is compiled, for the random score, while the iteration is.
                self._iterate = self.sharded.compile(self._state, lambda: self.random_score)
            meet()
            self._loop(until, self._iterate, log, progress)

    def say(self, text: str) -> None:
        if self.leads and self.options.progress:
            print(text, file=sys.stderr, flush=True)

    @functools.cached_property
    def scores(self) -> list[dict[str, float]]:
        """Each run's full score. Ask for it only once training has ended."""
        heldout = self.job.heldout
        return [heldout.score(policy) if heldout else {} for policy in self.policies()]

    @functools.cached_property
    def random_score(self) -> dict[str, float]:
        return self.job.heldout.score(self.policies()[0], random=True) if self.job.heldout else {}

    def _loop(self, until: int, iterate: Iterate, log: Log, progress: Progress) -> None:
        saved_at = time.monotonic()
        with Termination() as termination:
            while self.iterations < until:
                self._iterate_once(iterate)
                means = (f", {name} {x:{_SHOWN[name]}}" for name, x in self.recent_means().items())
                progress.advance(note=f"{self.steps:,} steps{''.join(means)}")
                # Only the writer's clock counts: the others restart theirs before it has saved.
                due = self.leads and time.monotonic() - saved_at >= self.options.checkpoint_seconds
                due, ending = in_any_process(due, termination.requested)
                if due or ending or self.iterations == until:
                    self._save(log)
                    saved_at = time.monotonic()
                if ending:
                    raise SystemExit(EXIT_STATUS)

    def _iterate_once(self, iterate: Iterate) -> None:
        began = time.perf_counter()
        self._state, metrics = iterate(self._state)
        row = jax.tree.map(np.array, fetch(metrics))
        self.record.seconds += time.perf_counter() - began
        self._require_finite({name: row[name] for name in _LOSSES if name in row})
        if taken := row.keys() & {*self.job.labels[0], *SCORES}:
            raise ValueError(f"there is a column called {taken.pop()!r} already; rename the metric")
        if np.any(broken := row.get(BROKEN_STEPS, 0)):
            if np.all(broken == self.algorithm.config.batch):
                raise ValueError(f"there is nothing to learn from: {BROKEN_CAUSE}")
            warnings.warn(f"{BROKEN_CAUSE}. They count only as {BROKEN_STEPS}", stacklevel=1)
        self._rows.append(row)
        self._score_if_due()

    def _score_if_due(self) -> None:
        heldout, done, total = self.job.heldout, self.iterations, self.algorithm.config.iterations
        if heldout and heldout.unseen and done * _POINTS // total > (done - 1) * _POINTS // total:
            quick = (heldout.score(policy, quick=True) for policy in self.policies())
            scores = self.scores if done == total else list(quick)
            for metric, name in SCORES.items():
                self._rows[-1][metric] = np.array([s.get(name, np.nan) for s in scores], np.float32)

    def _save(self, log: Log) -> None:
        state = fetch(self._state)
        self._require_finite(named_leaves(state.weights, "the weight "))
        if self.leads:
            meta = {"network": describe_network(self.algorithm.network)}
            tree = state._asdict() | {"history": self.history}
            write_checkpoint(self.folder / FILE_NAME, tree, msgspec.to_builtins(self.record) | meta)
            for done, row in enumerate(self._rows[len(self._logged) :], len(self._logged) + 1):
                self._logged.append((done * self.algorithm.config.batch, _means(row)))
            log(self._logged)

    def _require_finite(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            if len(bad := np.argwhere(~np.isfinite(array))):
                label = ", ".join(f"{key}={x}" for key, x in self.job.labels[bad[0, 0]].items())
                raise ValueError(
                    f"training diverged after step {self.steps:,}: {name} is not finite for "
                    f"{label}. The last good checkpoint is kept, but resuming it would end the "
                    "same way. Check that rewards and observations are finite, and start a run in "
                    "another --out with a lower learning_rate or reward_scale"
                )


def _means(row: Mapping[str, np.ndarray]) -> list[dict[str, float | None]]:
    """Each run's metrics of an iteration, in which totals over episodes have become means."""
    columns = {}
    for name in sorted(row, key=lambda name: (name not in ("episodes", *TOTALS), name)):
        with np.errstate(invalid="ignore"):
            means = row[name] / row["episodes"] if name in TOTALS else row[name]
        columns[name] = [None if x != x else float(f"{x:.6g}") for x in means.tolist()]
    return [dict(zip(columns, run, strict=True)) for run in zip(*columns.values(), strict=True)]

"""The host's side of training: iterate, show progress, log, and keep a checkpoint."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import msgspec
import numpy as np

from topojax.agents.outcomes import TOTALS
from topojax.agents.policy import Policy
from topojax.agents.storage import FILE_NAME, describe_network
from topojax.core.types import PyTree
from topojax.io.container import FormatError
from topojax.io.progress import Progress
from topojax.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from topojax.runs.devices import fetch, in_any_process, meet, require_agreement
from topojax.runs.folder import Timer
from topojax.runs.identity import Identity
from topojax.runs.leaves import named_leaves
from topojax.runs.logs import Log, Logged, Row
from topojax.runs.termination import EXIT_STATUS, Termination
from topojax.training.sharded import Algorithm, Sharded

_HISTORY = "history/"  # in a checkpoint, each metric is `(iterations, runs)` under this
_RECENT = 16  # iterations behind the score on show
_LOSSES = ("value_loss", "entropy", "kl", "extra_loss")


class Record(msgspec.Struct):
    """The JSON of a training checkpoint, beside its `network`."""

    settings: dict[str, object]
    fingerprint: str  # of the worlds
    seconds: float = 0.0
    identity: Identity = msgspec.field(default_factory=Identity)


class Saved(NamedTuple):
    checkpoint: Checkpoint
    record: Record

    def continued_by(self, record: Record, accept_code_change: bool = False) -> Record:
        """`record`, with this run's past. It raises unless the two are of the same run."""
        earlier, folder = self.record, Path(self.checkpoint.path).parent
        others = record.identity.other_values(earlier.identity)
        if earlier.fingerprint != record.fingerprint and (not others or "params.worlds" in others):
            raise ValueError(
                f"cannot resume {folder}: its worlds are not the ones given now; restore the bank "
                "or file that it trained on, or choose another --out"
            )
        done = f"{len(self.checkpoint.leaves.get(_HISTORY + 'episodes', ()))} iterations"
        identity = record.identity.continuing(earlier.identity, folder, done, accept_code_change)
        return msgspec.structs.replace(record, seconds=earlier.seconds, identity=identity)


def read_saved(file: Path) -> Saved | None:
    if not file.exists():
        return None
    checkpoint = read_checkpoint(file)
    try:
        return Saved(checkpoint, msgspec.convert(checkpoint.meta, Record))
    except msgspec.ValidationError as error:
        raise FormatError(f"{file} holds no training run to go on with ({error})") from error


class Run:
    """A run of several seeds that is new, or goes on from `saved` with its `continued_by` record.

    Checkpoints fall between iterations, and an iteration depends on nothing else, so when they
    fall has no effect on the result.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        params: PyTree,
        seeds: Sequence[int],
        record: Record,
        saved: Saved | None,
        devices: int | None = None,
    ) -> None:
        self.algorithm, self.seeds, self.record = algorithm, seeds, record
        require_agreement([record.settings | {"bank": None}, record.fingerprint, record.seconds])
        self.sharded, self._iterate = Sharded(algorithm, params, seeds, devices), None
        self._resumed = saved is not None
        leaves = saved.checkpoint.leaves if saved else {}
        self._rows = {
            name.removeprefix(_HISTORY): list(rows)
            for name, rows in leaves.items()
            if name.startswith(_HISTORY)
        }
        if saved:
            self._state = self.sharded.restore(saved.checkpoint.tree(self.sharded.outline()))
        else:
            self._state = self.sharded.start()

    @property
    def iterations(self) -> int:
        """How many are done."""
        return len(self._rows.get("episodes", ()))

    @property
    def history(self) -> dict[str, np.ndarray]:
        """The metrics of `PPO.iterate`, each `(iterations, runs)`."""
        return {name: np.stack(rows) for name, rows in self._rows.items()}

    def policies(self) -> list[Policy]:
        """Each seed's, as it stands."""
        weights = fetch(self._state.weights)
        return [
            Policy(self.algorithm.network, jax.tree.map(lambda a, run=run: a[run].copy(), weights))
            for run in range(len(self.seeds))
        ]

    def log_to(self, folder: Path, services: Sequence[str]) -> Log:
        next_step = (self.iterations + 1) * self.algorithm.config.batch
        logged = Logged(self.record.settings, self.seeds, self._resumed, next_step)
        return Log(folder, services, logged)

    def advance(self, until: int, log: Log | None, seconds: float, progress: Progress) -> None:
        """Go on to iteration `until`, with a checkpoint in the log's folder every `seconds`.

        After a SIGTERM to any process, all end the iteration, save, and raise `SystemExit`.
        """
        if not self._iterate:
            meet()
            self._keep(log)
        if self.iterations >= until:
            return
        iterate = self._iterate = self._iterate or self.sharded.compile(self._state)  # type: ignore[assignment]
        meet()
        timer = Timer(seconds)
        with Termination() as termination:
            while self.iterations < until:
                began = time.perf_counter()
                self._state, metrics = iterate(self._state)
                self._add_row(fetch(metrics))
                self.record.seconds += time.perf_counter() - began
                progress.advance(note=self._recent_score())
                # Only the writer's clock counts: the others restart theirs before it has saved.
                due, ending = in_any_process(log is not None and timer.due, termination.requested)
                if due or ending or self.iterations == until:
                    self._keep(log)
                    timer.restart()
                if ending:
                    raise SystemExit(EXIT_STATUS)

    def _add_row(self, metrics: Mapping[str, np.ndarray]) -> None:
        self._require_finite({name: metrics[name] for name in _LOSSES if name in metrics})
        for name, row in metrics.items():
            self._rows.setdefault(name, []).append(np.array(row))

    def _keep(self, log: Log | None) -> None:
        state, history = fetch(self._state), self.history
        self._require_finite(named_leaves(state.weights, "the weight "))
        if log is not None:
            network = {"network": describe_network(self.algorithm.network)}
            meta = msgspec.to_builtins(self.record) | network
            write_checkpoint(log.folder / FILE_NAME, state._asdict() | {"history": history}, meta)
            log.write(metric_rows(history, self.algorithm.config.batch, self.seeds))

    def _recent_score(self) -> str:
        def total(name: str) -> float:
            return float(np.sum(self._rows[name][-_RECENT:]))

        steps = f"{self.iterations * self.algorithm.config.batch:,} steps"
        if not (episodes := total("episodes")):
            return steps
        success = f", success {total('success') / episodes:.0%}" if "success" in self._rows else ""
        return f"{steps}{success}, return {total('return') / episodes:.2f}"

    def _require_finite(self, arrays: Mapping[str, np.ndarray]) -> None:
        if bad := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise ValueError(
                f"training diverged after step {self.iterations * self.algorithm.config.batch:,}: "
                f"{bad[0]} is not finite. The last good checkpoint is kept, but resuming it would "
                "end the same way. Check that rewards and observations are finite, and start a "
                "run in another --out with a lower learning_rate or reward_scale"
            )


def metric_rows(history: Mapping[str, np.ndarray], batch: int, seeds: Sequence[int]) -> list[Row]:
    """A row for each iteration and seed, in which totals over episodes have become means."""
    if not history:
        return []
    episodes, columns = history["episodes"], {}
    for name in sorted(history, key=lambda name: name not in ("episodes", *TOTALS)):
        with np.errstate(invalid="ignore"):
            figures = history[name] / episodes if name in TOTALS else history[name]
        columns[name] = [None if x != x else float(f"{x:.6g}") for x in figures.ravel().tolist()]
    return [
        {"step": (index // len(seeds) + 1) * batch, "seed": seeds[index % len(seeds)]}
        | dict(zip(columns, figures, strict=True))
        for index, figures in enumerate(zip(*columns.values(), strict=True))
    ]

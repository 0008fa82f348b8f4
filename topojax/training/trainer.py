"""`train`, for any environment and network."""

import contextlib
import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import numpy as np

from topojax.agents import PPO, Policy, PPOConfig, Rollout, visible_codes
from topojax.agents.replay import Replay, ReplayPPO
from topojax.agents.storage import saved_codes
from topojax.agents.update import ExtraLoss, Metrics
from topojax.core.environment import Environment
from topojax.core.types import PyTree
from topojax.core.validation import check_environment
from topojax.env.params import Params
from topojax.io.files import StrPath
from topojax.io.progress import Progress
from topojax.runs.description import describe
from topojax.runs.folder import plain, stable_repr
from topojax.runs.logs import checked_services
from topojax.training.naming import opened
from topojax.training.pictures import save_curves
from topojax.training.run import Record, Run
from topojax.training.settings import checked_seeds, config_for_device, require_same


class Trained(NamedTuple):
    """What `train` returns.

    Attributes:
        policy: the policy of the first seed.
        policies: that of each seed.
        history: the metrics of `PPO.iterate` and your own, each `(iterations, runs)`.
        folder: where the checkpoint, `metrics.csv` and `learning_curve.png` are.
    """

    policy: Policy
    policies: list[Policy]
    history: dict[str, np.ndarray]
    folder: Path


def train(
    env: Environment[PyTree, PyTree],
    params: PyTree,
    config: PPOConfig | None = None,
    *,
    out: StrPath | None = None,
    resume: bool = False,
    network: nn.Module | None = None,
    extra_loss: ExtraLoss | None = None,
    metrics: Callable[[Rollout], Metrics] | None = None,
    curriculum: Replay | None = None,
    seed: int = 0,
    runs: int = 1,
    log: str | Iterable[str] = (),
    devices: int | None = None,
    checkpoint_seconds: float = 10,
    progress: bool = True,
    accept_code_change: bool = False,
) -> Trained:
    """Train PPO, with logs and checkpoints.

    Args:
        env: any environment, in any wrappers.
        params: its params.
        config: the hyperparameters. By default, those that suit the device.
        out: the run's folder; by default a new `runs/NAME-N`.
        resume: go on from the checkpoint in `out`, if there is one. Only `config.steps` may differ.
        network: your own Flax module; see the `module` of `PPO`.
        extra_loss: `extra_loss(minibatch)`, whose mean is added to PPO's loss.
        metrics: `metrics(rollout)` returns a dict of arrays, whose means are logged.
        curriculum: `Replay()`, for an environment made from a sampler of levels.
        seed: of the weights and the lanes.
        runs: train this many seeds under one `vmap`.
        log: "tensorboard", "wandb" or both, beside `metrics.csv`.
        devices: how many to spread the lanes over; by default, all.
        checkpoint_seconds: the time between checkpoints.
        progress: show progress on standard error.
        accept_code_change: resume although your classes or functions have changed.

    Returns:
        The trained policies and the history.
    """
    seeds, services = checked_seeds(seed, runs), checked_services(log)
    require_interval(checkpoint_seconds)
    config = config_for_device({}, devices=devices) if config is None else config
    codes = visible_codes(env, params, edited=curriculum is not None)
    ppo = PPO(env, config, codes, network, extra_loss, metrics)
    check_environment(ppo.env, params)
    if not isinstance(curriculum, Replay | None):
        raise ValueError(f"curriculum must be a Replay, such as Replay(), got {curriculum!r:.60}")
    given = {"env": ppo.env, "module": network, "curriculum": curriculum}
    settings = plain({"seed": seed, "runs": runs, "ppo": dataclasses.asdict(config)})
    settings |= {"extra_loss": extra_loss is not None, "metrics": metrics is not None}
    reprs = {name: stable_repr(part) for name, part in given.items()}
    identity = describe(**given, params=params, extra_loss=extra_loss, metrics=metrics)
    record = Record(reprs | settings, fingerprint_of(params), identity=identity)
    with opened(out, type(ppo.env.unwrapped).__name__, resume) as (folder, saved):
        if saved:
            _require_same_program(record, saved.record, folder)
            record = saved.continued_by(record, accept_code_change)
            ppo = dataclasses.replace(ppo, codes=saved_codes(saved.checkpoint))
        algorithm = ReplayPPO(ppo, curriculum) if curriculum else ppo
        run = Run(algorithm, params, seeds, record, saved, devices)
        train_to_end(run, folder, services, checkpoint_seconds, progress)
        if jax.process_index() == 0:
            save_curves(folder, run.history, config.batch, {})
    policies = run.policies()
    return Trained(policies[0], policies, run.history, folder)


def _require_same_program(now: Record, earlier: Record, folder: Path) -> None:
    if "ids" in earlier.settings:
        raise ValueError(f"{folder} was begun by topojax train; go on with topojax train --resume")
    # An identity says all that a repr does. Without one, what both reprs name must agree.
    settled = {
        name: earlier.settings.get(name)
        for name in ("env", "module", "curriculum")
        if earlier.identity.values or _agree(now.settings[name], earlier.settings.get(name))
    }
    require_same(now.settings | settled, earlier.settings, folder)


def _agree(first: object, second: object) -> bool:
    """Whether two reprs have the same classes, and the same values in the fields of both."""
    classes = [re.findall(r"(?:^|env=)(\w+)", str(text)) for text in (first, second)]
    fields = [re.findall(r"(\w+)=(\(.*?\)|[^,()]*)", str(text)) for text in (first, second)]
    shared = {name for name, _ in fields[0]} & {name for name, _ in fields[1]}
    values = [[field for field in each if field[0] in shared] for each in fields]
    return classes[0] == classes[1] and values[0] == values[1]


def train_to_end(
    run: Run, folder: Path, services: Sequence[str], seconds: float, progress: bool
) -> None:
    """Process 0 alone writes, and shows progress."""
    leads, total = jax.process_index() == 0, run.algorithm.config.iterations
    log = run.log_to(folder, services) if leads else None
    shown = Progress("Training" if progress and leads else None, total, run.iterations)
    with log or contextlib.nullcontext(), shown:
        run.advance(total, log, seconds, shown)


def require_interval(seconds: float) -> None:
    if not seconds >= 0:
        raise ValueError(f"--checkpoint-seconds must be at least 0, got {seconds}")


def fingerprint_of(params: PyTree) -> str:
    """A digest of any params. A bank's goes by its worlds, whose tables may change in a release."""
    if isinstance(params, Params):
        params = params.tables and params.tables.tag, params.sampler, params.p_slip
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(params):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()
